"""`stop_after`, for every type of agent."""

import pytest

from support.agents import as_json, bot, checked, first_trial, mistake, refreshed
from support.provider import FakeProvider, call

LOOP = """
TOOLS = [{"type": "function", "function": {"name": "look", "parameters": {"type": "object"}}}]

def reply(prompt):
    ask({"role": "system", "content": "Route."}, prompt)
    messages = [prompt]
    while (said := ask(*messages, tools=TOOLS)).get("tool_calls"):
        messages += [said, result(said, "seen")]
    return said["content"]
"""


def task(tool, **keys):
    check = {"type": "tool_called", "name": tool, "times": keys.get("stop_after", 1)}
    return {"id": "a", "prompt": "Look.", "behavior": [check], "stop_after": 1} | keys


def endless(seen):
    return call("look") if seen.body.get("tools") else "Routed."


@pytest.mark.parametrize("replies", [1, 2])
@pytest.mark.parametrize("kind", ["command", "function", "http"])
def test_it_pays_for_so_many_replies_of_the_main_model_and_replays(scratch, kind, replies):
    files = bot(kind, LOOP, baseline={"trials": 2})
    scratch.git("init", "-q", "-b", "main")
    scratch.commit(files | {"tasks/a.yaml": task("look", stop_after=replies)})
    with FakeProvider(endless) as provider:
        scratch.env |= provider.env()
        summary = as_json(refreshed(scratch).summary)
    assert (summary["passed"], summary["trials"]) == (2, 2)
    with_tools = [bool(each.body.get("tools")) for each in provider.requests]
    assert (with_tools.count(True), with_tools.count(False)) == (2 * replies, 2)
    assert [each.state for each in checked(scratch).replays] == ["same"]


def test_the_builtin_agent_is_graded_on_what_it_did_and_last_said(scratch):
    written = task("write_file", turns=["And?"])
    written["outcome"] = [{"type": "file", "path": "a", "equals": "b"}]
    scratch.write({"passgate.yaml": {"agent": {"tools": ["write_file"]}}, "tasks/a.yaml": written})
    reply = call("write_file", path="a", content="b")
    reply.text = "Writing."
    with FakeProvider(reply) as provider:
        scratch.env |= provider.env()
        trial = first_trial(scratch)
    assert (trial["status"], trial["evidence"]["response"]) == ("pass", "Writing.")
    assert len(provider.requests) == 1


def test_it_is_refused_where_no_reply_can_be_counted(scratch):
    agent = {"type": "command", "command": ["cat"]}
    scratch.write({"passgate.yaml": {"agent": agent}, "tasks/a.yaml": task("look")})
    assert "must be behind the gateway" in mistake(scratch, live=False)
