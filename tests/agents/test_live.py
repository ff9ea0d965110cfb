"""The builtin agent against a provider on loopback: requests, usage, quirks and whose fault."""

import asyncio
import itertools
import json
import socket

import pytest

from passgate.agents import Assignment, open_agent
from passgate.errors import MissingKeyError
from passgate.models import connections
from passgate.records import ErrorKind, Source, Usage
from passgate.suite.loading import load_project
from support.agents import APIS, Rig
from support.provider import HANG, KEY, FakeProvider, Raw, Say, call, fail


def run(scratch, *replies, api="openai-chat", model=None, **options):
    rig = Rig(scratch, {"agent": {"system": "Be brief."}, "model": model or {}})
    rig.files = {"a": "one"}
    with FakeProvider(*replies) as provider:
        return rig.live(provider.env(api), **options), provider.requests


def chat(message, **choice):
    return Raw({"choices": [{"message": message, **choice}]})


@pytest.mark.parametrize("api", APIS)
def test_a_tool_call_goes_round_in_each_format(scratch, api):
    model = {"params": {"top_p": 0.5}, "price": {"input": 1000, "output": 2000}}
    replies = call("read_file", path="a"), "done"
    attempt, (first, second) = run(scratch, *replies, api=api, model=model)
    assert (attempt.evidence.response, attempt.evidence.tools[0].result) == ("done", "one")
    assert attempt.usage == Usage(input_tokens=20, output_tokens=10, cost=0.04)
    assert (first.format.API, first.system, first.prompt) == (api, "Be brief.", "Do it.")
    assert (first.body["model"], first.body["top_p"]) == ("fake-model", 0.5)
    assert "temperature" not in first.body
    assert KEY in first.headers["x-api-key" if api == "anthropic" else "authorization"]
    assert [(result.call_id, result.text) for result in second.results] == [("id_1_0", "one")]


def test_a_live_run_needs_the_key_first(scratch):
    with pytest.raises(MissingKeyError, match="EVAL_API_KEY"):
        Rig(scratch, {"agent": {}}).live()


def test_missing_usage_is_unknown_and_not_zero(scratch):
    assert run(scratch, call("read_file", path="a"), Say("done", usage=None))[0].usage is None


def test_every_trial_reaches_the_provider(scratch):
    with FakeProvider("right", "wrong", "right", "wrong") as provider:
        attempts = Rig(scratch, {"agent": {}}).attempts(Source.LIVE, provider.env(), count=4)
    assert sorted(each.evidence.response for each in attempts) == ["right"] * 2 + ["wrong"] * 2
    assert [len(seen.body["messages"]) for seen in provider.requests] == [1] * 4


def test_odd_arguments_and_ids_all_stay_in_the_evidence(scratch):
    arguments = ["", None, '{"path": "a', {"path": "a"}, "[1]"]
    calls = [
        {"id": "", "function": {"name": "read_file", "arguments": each}, "signature": "kept"}
        for each in arguments
    ]
    attempt, seen = run(scratch, chat({"tool_calls": calls}, finish_reason="stop"), "done")
    tools = attempt.evidence.tools
    assert [each.args for each in tools] == [{}, {}, '{"path": "a', {"path": "a"}, "[1]"]
    assert [each.is_error for each in tools] == [True, True, True, False, True]
    repeated = seen[1].body["messages"][2]["tool_calls"]
    assert [each["id"] for each in repeated] == [result.call_id for result in seen[1].results]
    assert len({each["id"] for each in repeated} - {""}) == 5
    assert {each["function"]["arguments"] for each in repeated} == {"{}", '{"path": "a"}'}
    assert {each["signature"] for each in repeated} == {"kept"}


@pytest.mark.parametrize("reason", [None, "something_new"])
def test_an_unknown_finish_reason_is_tolerated(scratch, reason):
    attempt, _ = run(scratch, chat({"content": "cut \ud83d"}, finish_reason=reason))
    assert (attempt.evidence.response, attempt.error) == ("cut ?", None)


def test_rate_limits_are_waited_out_off_the_agents_clock(scratch):
    limited = fail(429, retry_after=0.6)
    attempt, seen = run(scratch, limited, limited, "done", timeout=1)
    assert (attempt.evidence.response, attempt.failure, attempt.error) == ("done", None, None)
    assert all(later.at - earlier.at >= 0.6 for earlier, later in itertools.pairwise(seen))


@pytest.mark.parametrize(
    ("reply", "tries", "says"),
    [
        (fail(503), 2, "HTTP 503"),
        (Raw({"error": {"code": 502, "message": "upstream died"}}), 2, "200 reply: upstream died"),
        (Raw("<html>Welcome</html>"), 2, "not in the openai-chat format: <html>"),
        (Raw({"choices": []}), 2, "not in the openai-chat format"),
        (Say("half", cut=True), 2, "connection"),
        (Raw([{"error": {"message": "no such field"}}], 400), 1, "params (HTTP 400): no such"),
        (Raw("", 307, {"location": "/v1/elsewhere/chat/completions"}), 1, "HTTP 307"),
        (Raw("", 503, {"x-should-retry": "false"}), 1, "HTTP 503"),
        (fail(429, retry_after=301), 1, "a wait of 301 s, more than 300 s"),
    ],
)
def test_these_are_the_providers_fault(scratch, monkeypatch, reply, tries, says):
    monkeypatch.setattr("passgate.models.provider._FIRST_BACKOFF", 0)
    attempt, seen = run(scratch, reply, model={"retries": 1})
    assert (attempt.error.kind, attempt.error.fatal) == (ErrorKind.PROVIDER, False)
    assert says in attempt.error.message
    assert (len(seen), attempt.failure) == (tries, None)


def test_the_longest_wait_is_still_waited_out(scratch, monkeypatch):
    monkeypatch.setattr("passgate.models.provider.LONGEST_WAIT", 0.01)
    assert run(scratch, fail(429, retry_after=0.01), "done")[0].evidence.response == "done"


def test_a_provider_that_is_not_there_is_an_error(scratch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        model = {"name": "m", "base_url": f"http://127.0.0.1:{closed.getsockname()[1]}"}
        rig = Rig(scratch, {"agent": {}, "model": model | {"retries": 0}})
        assert "connection to 127.0.0.1" in rig.live({"EVAL_API_KEY": KEY}).error.message


def test_a_refused_history_is_the_providers_error_as_the_builtin_agent_did_not_write_it(scratch):
    attempt, seen = run(scratch, call("read_file", path="a"), fail(400, "tool_call_id is wrong"))
    assert (attempt.error.kind, attempt.error.fatal) == (ErrorKind.PROVIDER, False)
    assert "tool calls and results" in attempt.error.message
    assert (len(seen), attempt.failure) == (2, None)


def test_a_refused_key_is_fatal_and_not_retried(scratch):
    attempt, seen = run(scratch, fail(401, f"Incorrect API key provided: {KEY}"))
    assert (attempt.error.fatal, len(seen)) == (True, 1)
    assert KEY not in attempt.error.message


def test_an_overflow_is_the_agents_fault_and_is_not_retried(scratch):
    attempt, seen = run(scratch, fail(500, "Context size has been exceeded."))
    assert (attempt.error, len(seen), "overflowed" in attempt.failure) == (None, 1, True)


@pytest.mark.parametrize(
    ("replies", "says"),
    [
        ([call("read_file", path="a"), HANG], "had sent nothing"),
        (
            [Raw("", 504, {"retry-after": "0"}, delay=0.2), call("shell", command="sleep 9")],
            "failed replies took",
        ),
    ],
)
def test_an_outage_that_eats_the_time_limit_is_no_verdict(scratch, replies, says):
    attempt, _ = run(scratch, *replies, timeout=1)
    assert (attempt.error.kind, attempt.failure) == (ErrorKind.PROVIDER, None)
    assert (says in attempt.error.message, attempt.timed_out) == (True, HANG in replies)


def test_an_agent_that_loops_until_its_time_is_up_fails(scratch):
    attempt, _ = run(scratch, Say(calls=[("read_file", {"path": "a"})], delay=0.4), timeout=1.5)
    assert (attempt.failure, attempt.error) == ("the agent timed out after 1.5 s", None)
    assert attempt.timed_out


def test_concurrency_backs_off_under_a_rate_limit(scratch):
    def two_at_a_time(seen):
        return fail(429, retry_after=0.01) if provider.in_flight > 2 else Say("done", delay=0.05)

    rig = Rig(scratch, {"agent": {}, "model": {"retries": 8}})
    with FakeProvider(two_at_a_time) as provider:
        attempts = rig.attempts(Source.LIVE, provider.env(), count=12)
    assert [attempt.evidence.response for attempt in attempts] == ["done"] * 12


def test_a_key_that_the_provider_repeats_goes_no_further(scratch):
    attempt, _ = run(scratch, f"your key is {KEY}", record=True)
    assert attempt.evidence.response == "your key is [redacted]"
    assert KEY not in repr(attempt)


def test_a_reply_may_be_32_mb_long(scratch, monkeypatch):
    assert connections.REPLY_LIMIT == 32 * 2**20
    monkeypatch.setattr(connections, "REPLY_LIMIT", 2**20)
    text = json.dumps({"choices": [{"message": {"content": "done"}}]})
    assert run(scratch, Raw(text.ljust(2**20)))[0].evidence.response == "done"
    attempt, seen = run(scratch, Raw(text.ljust(2**20 + 1)))
    assert (attempt.error.message, len(seen)) == ("the provider's reply is longer than 1 MB", 1)


def test_a_cancelled_attempt_ends_at_once_and_leaves_the_agent_usable(scratch):
    async def cancel_one(provider):
        project = load_project(scratch.root / "passgate.yaml", provider.env())
        assignment = Assignment("Do it.", scratch.root, 60)
        async with open_agent(project, Source.LIVE) as agent:
            hanging = asyncio.create_task(agent.attempt(assignment))
            while not provider.requests:
                await asyncio.sleep(0.01)
            hanging.cancel()
            await asyncio.wait([hanging])
            return hanging.cancelled(), (await agent.attempt(assignment)).evidence.response

    scratch.write({"passgate.yaml": {"agent": {}}})
    with FakeProvider(HANG, "done") as provider:
        assert asyncio.run(cancel_one(provider)) == (True, "done")


def test_a_list_price_is_found_by_a_command_that_starts_afresh(scratch):
    task = {"id": "t", "prompt": "Hi", "outcome": [{"type": "no_tools"}]}
    scratch.write({"passgate.yaml": {"agent": {}}, "tasks/t.yaml": task})
    with FakeProvider(Say("Hello", usage=(1_000_000, 0))) as provider:
        env = provider.env(model="gpt-4o-mini")
        scratch.passgate("run", "--live", "--out", "r", env=env, expect=0, fresh=True)
    assert scratch.trials("r")[0]["usage"]["cost"] == pytest.approx(0.15)
