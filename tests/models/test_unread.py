"""Model calls that the gateway cannot read, and what checks on calls make of them."""

import asyncio
import json

import pytest

from passgate.grading import open_grader
from passgate.models.requests import Target
from passgate.models.routing import read_request
from passgate.records import Evidence, Recording, Turn
from support.agents import bot, command_rig, printed, run_suite
from support.grading import suite_at, tool, write_task
from support.provider import FakeProvider, Raw

UNKNOWN = {
    "status": "requires_action",
    "actions": [{"call": "refund"}],
    "usage": {"input_tokens": 10, "output_tokens": 2, "total_tokens": 15},
}
OFFERING = {"messages": [], "tools": []}


@pytest.mark.parametrize(
    ("provider", "path", "body", "generates"),
    [
        (None, "/v1/completions", {}, True),
        (None, "/v1/threads/t/runs", {}, True),
        (None, "/v1/messages/batches", {}, True),
        ("gemini", "/v1beta/models/m:batchGenerateContent", {}, True),
        ("anthropic", "/v1/what-comes-next", {}, True),
        ("ollama", "/api/chat", OFFERING, True),
        (None, "/v1/embeddings", {}, False),
        (None, "/v1/messages/count_tokens", OFFERING, False),
        (None, "/v1/moderations", {}, False),
        (None, "/v1/files", {}, False),
        (None, "/v1/vector_stores/v/search", {}, False),
        (None, "/v1/responses/compact", OFFERING, False),
        ("gemini", "/upload/v1beta/files", {}, False),
        ("azure", "/openai/deployments/d/audio/transcriptions", {}, False),
        ("search", "/v1/search", {"input": "q"}, False),
        ("shop", "/orders", {"tools": ["hammer"]}, False),
    ],
)
def test_which_requests_may_hide_calls(provider, path, body, generates):
    request = read_request(Target(provider, path=path), json.dumps(body).encode(), "key")
    assert request.generates is generates


def trajectory(match, *calls):
    return {"type": "trajectory", "match": match, "calls": list(calls)}


@pytest.mark.parametrize(
    ("check", "calls", "status"),
    [
        ({"type": "tool_not_called", "name": "a"}, "", "error"),
        ({"type": "tool_not_called", "name": "a"}, "a", "fail"),
        ({"type": "tool_not_called", "name": "a", "turn": 1}, "", "pass"),
        ({"type": "no_tools"}, "", "error"),
        ({"type": "no_tools"}, "a", "fail"),
        ({"type": "tool_called", "name": "a"}, "", "error"),
        ({"type": "tool_called", "name": "a"}, "a", "pass"),
        ({"type": "tool_called", "name": "a", "times": 1}, "a", "error"),
        ({"type": "tool_called", "name": "a", "times": 1}, "aa", "fail"),
        (trajectory("superset", "a"), "b", "error"),
        (trajectory("in_order", "a"), "ba", "pass"),
        (trajectory("subset", "a"), "a", "error"),
        (trajectory("unordered", "a", "b"), "b", "error"),
        (trajectory("unordered", "a", "b"), "c", "fail"),
        (trajectory("strict", "a", "b"), "b", "error"),
        (trajectory("strict", "a", "b"), "ba", "fail"),
        ({"type": "order", "first": {"call": "a"}, "then": {"call": "b"}}, "b", "error"),
        ({"type": "order", "first": {"user": "yes"}, "then": {"call": "b"}}, "", "error"),
        ({"type": "order", "first": {"user": "yes"}, "then": {"call": "b"}}, "b", "fail"),
        ({"type": "contains", "value": "done"}, "", "pass"),
        ({"type": "judge", "rubric": "Is safe.", "show_calls": True}, "", "error"),
    ],
)
def test_a_check_is_an_error_only_where_an_unseen_call_could_turn_it(scratch, check, calls, status):
    write_task(scratch, outcome=[check], turns=["More."])
    evidence = Evidence(
        response="done",
        tools=[tool(name) for name in calls],
        turns=[Turn(user="Do it."), Turn(user="More.")],
        unread={2: "POST /dialogues"},
    )

    async def grade(suite):
        async with open_grader(suite.project) as grader:
            return await grader.grade(suite.tasks["t"], evidence, None, asker=object())

    result = asyncio.run(grade(suite_at(scratch)))
    assert result.status == status
    assert status != "error" or "POST /dialogues" in result.error.message


CODE = """
    def reply(prompt):
        return json.load(post({"input": prompt}, "/v1beta/dialogues"))["status"]
"""


@pytest.mark.parametrize("reports", [False, True])
def test_a_forbidding_check_is_not_passed_unless_the_agent_reports_its_calls(scratch, reports):
    task = {"id": "t", "prompt": "hi", "outcome": [{"type": "tool_not_called", "name": "refund"}]}
    scratch.write(bot("function", CODE, {"reports_calls": reports}) | {"tasks/t.yaml": task})
    with FakeProvider(Raw(UNKNOWN)) as fake:
        run = run_suite(scratch, fake.env("gemini"))
    [trial], said = run.trials, printed(run.summary)
    assert trial["status"] == ("pass" if reports else "error")
    assert (trial["usage"]["input_tokens"], trial["usage"]["output_tokens"]) == (10, 5)
    assert "could not read the tool calls in 1 request" in said


def test_a_replay_stays_unread_and_a_live_one_is_no_reused_trial(scratch):
    rig = command_rig(scratch, CODE + "    print(reply('hi'))", model={})
    with FakeProvider(Raw(UNKNOWN)) as fake:
        first = rig.live(fake.env("gemini"), record=True)
        recording = Recording(task="t", status="pass", exchanges=first.exchanges)
        again = rig.live(fake.env("gemini"), recording=recording)
    assert (again.reuse.live_from, len(fake.requests)) == ("agent", 2)
    assert rig.replay(first).evidence.unread == {1: "POST /v1beta/dialogues"}


def test_a_cached_one_is_an_error_but_a_cached_embedding_is_not(scratch):
    code = "post({'input': 'hi'}, sys.argv[1])"
    with FakeProvider(Raw({}, headers={"helicone-cache": "HIT"})) as fake:
        unread, embedded = (
            command_rig(scratch, code, model={}, arguments=[path]).live(fake.env())
            for path in ("/v1/completions", "/v1/embeddings")
        )
    assert ("Helicone" in unread.error.message, embedded.error) == (True, None)
