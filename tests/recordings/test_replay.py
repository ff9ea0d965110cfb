"""Record an agent against a provider, then replay it, changed or not, with no provider."""

import json
import re

import pytest

from passgate.recordings.matching import unordered_sorted as moved
from passgate.records import Usage
from support.agents import APIS, Rig, command_rig
from support.provider import KEY, FakeProvider, call, fail

AGENT = """
    first = ask("Count.")
    number = json.loads(first["tool_calls"][0]["function"]["arguments"])["n"]
    print(ask("Count.", first, result(first, str(number + 1)))["content"])
"""


def record(rig, *replies, api="openai-chat"):
    with FakeProvider(*replies) as provider:
        attempt = rig.live(provider.env(api), record=True)
    assert (attempt.failure, attempt.error) == (None, None)
    return attempt


def replay_changed(scratch, code):
    recorded = record(command_rig(scratch, AGENT, model={}), call("next", n=1), "two")
    return command_rig(scratch, code, model={}).replay(recorded)


@pytest.mark.parametrize("api", APIS)
def test_the_builtin_agent_replays_without_the_variables_that_chose_its_model(scratch, api):
    rig = Rig(scratch, {"agent": {}, "model": {"name": "overridden"}})
    rig.files = {"a": "one"}
    recorded = record(rig, call("read_file", path="a"), "done", api=api)
    replayed = rig.replay(recorded)
    assert (replayed.difference, replayed.shortfall, replayed.usage) == (None, None, Usage())
    assert replayed.evidence == recorded.evidence


def test_one_fixture_byte_is_stale_and_shown(scratch):
    rig = Rig(scratch, {"agent": {}})
    rig.files = {"a": "x" * 500 + "one"}
    recorded = record(rig, call("read_file", path="a"), "done")
    rig.files = {"a": "x" * 500 + "onE"}
    difference = rig.replay(recorded).difference
    assert difference.startswith('request 2: messages[2].content was "…xxx')
    assert 'xone", now "…x' in difference and difference.endswith('xonE"')


@pytest.mark.parametrize(
    ("change", "place"),
    [
        ({"agent": {"tools": ["shell"]}}, "tools[0]"),
        ({"agent": {"system": "New."}}, "messages[0]"),
        ({"model": {"name": "another"}}, "model"),
        ({"model": {"name": "m", "params": {"top_p": 1}}}, "top_p was absent"),
    ],
)
def test_a_change_in_the_config_is_stale(scratch, change, place):
    config = {"agent": {}, "model": {"name": "m"}}
    with FakeProvider("done") as provider:
        recorded = Rig(scratch, config).live(provider.env() | {"EVAL_MODEL": ""}, record=True)
    assert Rig(scratch, config).replay(recorded).difference is None
    assert f"request 1: {place}" in Rig(scratch, config | change).replay(recorded).difference


def test_a_refactor_is_the_same(scratch):
    attempt = replay_changed(scratch, AGENT.replace("number + 1", "1 + number"))
    assert (attempt.evidence.response, attempt.difference, attempt.failure) == ("two", None, None)


@pytest.mark.parametrize("code", ["1 / 0", AGENT.replace('["n"]', '["m"]')])
def test_a_crash_while_all_requests_matched_is_not_stale(scratch, code):
    attempt = replay_changed(scratch, code)
    assert (attempt.difference, attempt.crashed) == (None, True)


@pytest.mark.parametrize(
    ("code", "difference"),
    [
        (
            AGENT.replace("Count.", "Add."),
            'request 1: messages[0].content was "Count.", now "Add."',
        ),
        (AGENT + '    ask("More.")', "request 3 is new: the recording holds 2"),
    ],
)
def test_another_request_is_stale(scratch, code, difference):
    assert replay_changed(scratch, code).difference == difference


def test_fewer_requests_are_a_shortfall(scratch):
    attempt = replay_changed(scratch, 'ask("Count.")')
    assert attempt.difference is None
    assert attempt.shortfall == "the agent made 1 of the 2 recorded requests"


def test_requests_match_in_any_order_and_each_reply_is_given_once(scratch):
    code = "print(*[ask(word)['content'] for word in {!r}])"
    recorded = record(command_rig(scratch, code.format("aab"), model={}), "1", "2", "3")
    replayed = command_rig(scratch, code.format("baa"), model={}).replay(recorded)
    assert (replayed.evidence.response, replayed.difference) == ("3 1 2", None)


def test_paths_ports_ids_and_masked_text_do_not_differ(scratch):
    code = """
        import uuid
        said = f"{os.getcwd()} {sys.argv[0]} {os.environ['OPENAI_BASE_URL']} at {os.getpid()}."
        first = ask(said)
        first["tool_calls"][0]["id"] = uuid.uuid4().hex
        ask(said, first, result(first, "ok"), user=uuid.uuid4().hex)
        print(json.loads(first["tool_calls"][0]["function"]["arguments"])["path"])
    """
    rig = command_rig(scratch, code, model={})
    recorded = record(rig, lambda seen: call("open", path=seen.prompt.split()[0] + "/a"), KEY)
    kept = json.dumps([exchange.model_dump(exclude={"places"}) for exchange in recorded.exchanges])
    assert str(scratch.root.parent) not in kept and KEY not in kept
    assert "messages[0].content" in rig.replay(recorded).difference

    scratch.root = scratch.root.rename(scratch.root.with_name("moved"))
    rig = command_rig(scratch, code, model={}, replay={"mask": [r"at \d+"]})
    replayed = rig.replay(recorded)
    assert (replayed.difference, replayed.evidence.response) == (None, f"{rig.workspace}/a")


def test_an_overflow_that_the_agent_recovered_from_is_replayed_but_an_outage_is_not(scratch):
    code = "print(post({'messages': []}).status, ask('short')['content'])"
    rig = command_rig(scratch, code, model={})
    recorded = record(rig, fail(400, code="context_length_exceeded"), fail(503), "done")
    replayed = rig.replay(recorded)
    assert (replayed.evidence.response, replayed.failure) == ("400 done", None)


def test_a_mask_can_ignore_only_the_order():
    masks = [re.compile(r"(?P<unordered><\w>)")]
    assert moved("<b> <a>", masks) == moved("<a> <b>", masks) != moved("<a> <c>", masks)
