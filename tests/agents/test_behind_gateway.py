"""A command agent behind the gateway: what is read off the wire, and whose fault an ending is."""

import pytest

from passgate.records import ErrorKind, Role, ToolCall, Usage
from support.agents import command_rig, step
from support.provider import HANG, KEY, FakeProvider, Say, fail, sse

ANSWER = "print(ask('hi')['content'])"
STREAM = "assert b'[DONE]' in post({'messages': [], 'stream': True}).read()"
CHUNK = 'data: {"choices": [{"delta": {"content": "a"}}]}\n\n'


def run(scratch, code, *replies, api="openai-chat", model=None, **options):
    rig = command_rig(scratch, code, model=model or {"retries": 1})
    with FakeProvider(*replies) as provider:
        return rig.live(provider.env(api), **options), provider.requests


def test_calls_results_and_the_transcript_are_read_off_the_wire(scratch):
    code = """
        messages = [{"role": "system", "content": "Be brief."}, "hi"]
        for content in ['{"n": 1}', "Error: no", "Errors are explained here"]:
            messages += [reply := ask(*messages), result(reply, content)]
        ask(*messages)
        print("bye")
    """
    attempt = command_rig(scratch, code, model={}).scripted(*[step("a", x=n) for n in range(4)])
    assert attempt.evidence.tools == [
        ToolCall(name="a", args={"x": 0}, result={"n": 1}),
        ToolCall(name="a", args={"x": 1}, result="Error: no", is_error=True),
        ToolCall(name="a", args={"x": 2}, result="Errors are explained here"),
        ToolCall(name="a", args={"x": 3}, is_error=True),
    ]
    roles = [Role.SYSTEM, Role.USER, *[Role.CALL, Role.RESULT] * 3, Role.CALL, Role.ASSISTANT]
    assert [message.role for message in attempt.evidence.transcript] == roles
    assert attempt.usage == Usage()


def test_the_configured_model_is_called_with_a_key_that_the_agent_never_holds(scratch):
    code = "ask('hi', top_p=1, seed=3); print(os.environ)"
    attempt, (seen,) = run(scratch, code, "done", model={"params": {"top_p": 0.5}})
    assert [seen.body[key] for key in ("model", "top_p", "seed")] == ["fake-model", 0.5, 3]
    assert seen.headers["authorization"] == f"Bearer {KEY}"
    assert "OPENAI_API_KEY" in attempt.evidence.response and KEY not in attempt.evidence.response
    assert attempt.usage == Usage(input_tokens=10, output_tokens=5)


def test_an_agent_that_never_calls_the_gateway_is_marked(scratch):
    silent = command_rig(scratch, "print('right')", model={}).scripted("right")
    assert (silent.error, silent.uncalled) == (None, True)


def test_a_format_that_the_provider_is_not_configured_for_is_named(scratch):
    attempt, seen = run(scratch, ANSWER, "done", api="anthropic")
    assert (attempt.error.kind, seen) == (ErrorKind.RUNNER, [])
    assert "speaks openai-chat" in attempt.error.message


def test_a_crash_on_a_path_that_is_not_served_is_explained(scratch):
    attempt, seen = run(scratch, "assert post({}, '/v1/rerank').status == 200", fail(404))
    assert "POST /v1/rerank was not served" in attempt.error.message
    assert len(seen) == 1


def test_the_agents_retries_do_not_multiply_ours(scratch):
    code = "print([post({'messages': []}).getheader('x-should-retry') for _ in range(3)])"
    attempt, seen = run(scratch, code, fail(503))
    assert (len(seen), attempt.error.kind) == (2, ErrorKind.PROVIDER)
    assert attempt.evidence.response == str(["false"] * 3)


@pytest.mark.parametrize(
    ("reply", "says"),
    [
        (Say("half", cut=True), "before its closing event"),
        (sse(CHUNK + 'data: {"error": {"message": "overloaded"}}\n\n'), "overloaded"),
        (sse(CHUNK + "event: error\ndata: gone\n\n"), "gone"),
        (sse(CHUNK + 'data: {"choi\n\n'), "not in the openai-chat format"),
    ],
)
def test_a_spoilt_stream_is_the_providers_fault_though_the_agent_crashes(scratch, reply, says):
    attempt, seen = run(scratch, STREAM, reply)
    assert (attempt.error.kind, attempt.failure, attempt.crashed) == (
        ErrorKind.PROVIDER,
        None,
        False,
    )
    assert says in attempt.error.message
    assert len(seen) == 1


def test_a_stream_that_fails_before_its_first_event_is_tried_again(scratch):
    attempt, _ = run(scratch, STREAM, sse('data: {"error": {"message": "busy"}}\n\n'), "done")
    assert (attempt.error, attempt.failure) == (None, None)


def test_waiting_out_a_rate_limit_stops_the_commands_clock(scratch):
    attempt, _ = run(scratch, ANSWER, fail(429, retry_after=1.1), "done", timeout=1)
    assert (attempt.evidence.response, attempt.failure, attempt.error) == ("done", None, None)


def test_a_timeout_while_the_provider_stalls_is_no_verdict(scratch):
    attempt, _ = run(scratch, ANSWER, HANG, timeout=1)
    assert (attempt.error.kind, attempt.failure, attempt.timed_out) == ("provider", None, True)


def test_the_agents_own_bad_request_fails_it_unless_it_recovers(scratch):
    reply = fail(400, "no such tool_call_id")
    swallowed, _ = run(scratch, "post({'messages': []})", reply)
    assert swallowed.error is None and "agent" in swallowed.failure
    recovered, _ = run(scratch, "post({'messages': []}); " + ANSWER, reply, "done")
    assert (recovered.evidence.response, recovered.failure, recovered.error) == ("done", None, None)


def test_a_crash_after_good_replies_is_the_agents(scratch):
    attempt, _ = run(scratch, ANSWER + "; 1 / 0", fail(500), "done")
    assert attempt.error is None and "ZeroDivisionError" in attempt.failure


def test_endless_requests_end_in_a_failure(scratch, monkeypatch):
    monkeypatch.setattr("passgate.models.session.REQUEST_LIMIT", 3)
    attempt = command_rig(scratch, "while True: ask('hi')", model={}).scripted()
    assert attempt.failure == "the agent made more than 3 requests"


def test_an_agent_that_retries_a_lost_cause_for_ever_is_ended(scratch, monkeypatch):
    monkeypatch.setattr("passgate.agents.dialogue.LAST_WORDS_SECONDS", 0.1)
    attempt, seen = run(scratch, "while True: post({'messages': []})", fail(401), timeout=3600)
    assert (attempt.error.fatal, attempt.failure, len(seen)) == (True, None, 1)
