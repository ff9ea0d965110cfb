"""Replies as real providers give them."""

import json

import pytest

from passgate.blame.refusals import Cause, refusal
from passgate.models.formats import responses
from passgate.records import ErrorKind
from support.agents import Rig, command_rig
from support.provider import FakeProvider, Raw, call, fail, sse


def builtin(scratch, *replies, api="openai-chat", **model):
    rig = Rig(scratch, {"agent": {}, "model": {"retries": 1} | model})
    with FakeProvider(*replies) as provider:
        return rig.live(provider.env(api)), provider.requests, rig


def chat(reason="stop", usage=None, **message):
    return Raw({"choices": [{"message": message, "finish_reason": reason}], "usage": usage})


def events(*payloads):
    return sse("".join(f"data: {json.dumps(each)}\n\n" for each in payloads))


def test_a_lack_of_resources_is_tried_again_and_is_the_providers(scratch):
    attempt, seen, _ = builtin(scratch, chat("insufficient_system_resource", content=""))
    assert (attempt.error.kind, len(seen)) == (ErrorKind.PROVIDER, 2)


def test_a_reply_that_is_cut_off_fails_and_its_call_is_not_run(scratch):
    function = {"name": "write_file", "arguments": '{"path": "a", "content": "b"}'}
    attempt, _, rig = builtin(
        scratch, chat("length", tool_calls=[{"id": "1", "function": function}])
    )
    assert "cut off" in attempt.failure
    assert list(rig.workspace.iterdir()) == []


def test_a_refusal_fails(scratch):
    assert "refused" in builtin(scratch, chat(content=None, refusal="No."))[0].failure


def test_reasoning_is_not_the_answer(scratch):
    assert builtin(scratch, "<think>Paris? No.</think>Lyon")[0].evidence.response == "Lyon"


def test_the_builtin_agent_leaves_anthropics_models_room_to_think(scratch):
    assert builtin(scratch, "done", api="anthropic")[1][0].body["max_tokens"] == 20_000


def test_the_builtin_agent_speaks_gemini(scratch):
    attempt, seen, _ = builtin(scratch, call("shell", command="echo hi"), "done", api="gemini")
    assert (attempt.evidence.response, seen[1].results[0].text.strip()) == ("done", "hi")
    assert seen[0].path == "/v1beta/models/fake-model:generateContent"


def test_a_filtered_request_is_sent_once(scratch):
    attempt, seen, _ = builtin(scratch, fail(400, "it was filtered", code="content_filter"))
    assert ("content filter" in attempt.failure, len(seen)) == (True, 1)


def test_thinking_that_only_the_total_holds_is_output(scratch):
    usage = {"prompt_tokens": 9, "completion_tokens": 1, "total_tokens": 103}
    assert builtin(scratch, chat(content="a", usage=usage))[0].usage.output_tokens == 94


def test_cache_writes_have_their_own_price(scratch):
    usage = {"input_tokens": 0, "output_tokens": 0, "cache_creation_input_tokens": 1_000_000}
    reply = Raw({"content": [{"type": "text", "text": "a"}], "usage": usage})
    price = {"input": 4, "output": 1}
    assert builtin(scratch, reply, api="anthropic", price=price)[0].usage.cost == 5


def test_geminis_delay_is_read_from_the_body():
    error = {"status": "RESOURCE_EXHAUSTED", "details": [{"retryDelay": "37s"}]}
    refused = refusal(429, [{"error": error}], {})
    assert (refused.cause, refused.wait) == (Cause.TRANSIENT, 37)


def test_a_tools_name_in_a_message_is_no_spent_quota():
    error = {"type": "invalid_request_error", "message": "Invalid schema for get_credit_balance"}
    assert refusal(400, {"error": error}, {}).cause is Cause.SETTINGS


def test_a_rate_limit_at_the_start_of_a_stream_is_waited_out(scratch):
    failed = {"status": "failed", "error": {"code": "rate_limit_exceeded", "message": "slow down"}}
    limited = events(
        {"type": "response.created", "response": {"status": "in_progress", "output": []}},
        {"type": "response.failed", "response": failed},
    )
    code = "print(post({'input': 'hi', 'stream': True}, '/v1/responses').read().decode())"
    with FakeProvider(limited, "done") as provider:
        attempt = command_rig(scratch, code, model={}).live(provider.env("openai-responses"))
    assert (attempt.error, attempt.evidence.response.count("event: response.created")) == (None, 1)


def test_a_stream_of_parts_that_lacks_its_last_line_is_read(scratch):
    delta = {"content": [{"type": "text", "text": "Lyon"}]}
    reply = events(
        {"choices": [{"delta": delta}]}, {"choices": [{"delta": {}, "finish_reason": "stop"}]}
    )
    attempt, _, _ = builtin(scratch, reply)
    assert (attempt.evidence.response, attempt.error) == ("Lyon", None)


@pytest.mark.parametrize(
    ("item", "failed"),
    [
        ({"type": "shell_call_output", "output": [{"outcome": {"exit_code": 0}}]}, False),
        ({"type": "shell_call_output", "output": [{"outcome": {"exit_code": 1}}]}, True),
        ({"type": "apply_patch_call_output", "status": "failed", "output": "no match"}, True),
        ({"type": "apply_patch_call_output", "status": "completed", "output": "Error: x"}, False),
    ],
)
def test_the_results_of_openais_own_tools(item, failed):
    (result,) = responses.history({"input": [item | {"call_id": "1"}]})
    assert result.is_error is failed
