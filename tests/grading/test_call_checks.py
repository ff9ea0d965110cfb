import json
import random
from itertools import permutations
from types import SimpleNamespace

import pytest

from passgate.grading.checks.trajectory import Match, Trajectory
from passgate.records import Evidence
from support.grading import grade, reason, tool
from support.projects import SHARED, needs_shared

LOOKED = {"type": "tool_called", "name": "look", "args": {"at": "a"}, "result": {"n": [1, 2]}}


def ruling(steps, calls, match, **options):
    check = Trajectory(type="trajectory", calls=steps, match=match, **options)
    # It awaits nothing, and an event loop would take far longer than the check.
    with pytest.raises(StopIteration) as ended:
        check.assess(SimpleNamespace(evidence=Evidence(tools=calls))).send(None)
    return ended.value.value


@pytest.mark.parametrize("result", [{"n": [1, 2], "more": 0}, '{"n": [1, 2]}'])
def test_tool_called_allows_other_keys_and_other_calls(scratch, result):
    calls = [tool("look", at="b"), tool("look", result, at="a", depth=2), tool("other")]
    assert reason(scratch, LOOKED, tools=calls) is None


@pytest.mark.parametrize(
    ("calls", "words"),
    [
        ([], "got no call"),
        ([tool("other")], "only calls to other"),
        ([tool("look", {"n": [1, 2]}, is_error=True, at="a")], "call 1 failed"),
        ([tool("look", {"n": [2, 1]}, at="a")], "call 1 had another result"),
        ([tool("look", "no JSON", at="a")], 'got "no JSON"'),
        ([{"name": "look", "args": '{"at": "a'}], "call 1 had other arguments"),
        ([tool("look", {"n": [1, 2]}, at="b"), tool("look", {}, at="a")], "call 2 had another"),
    ],
)
def test_tool_called_says_what_happened_instead(scratch, calls, words):
    assert words in reason(scratch, LOOKED, tools=calls)


@pytest.mark.parametrize("times", [0, 1])
def test_an_exact_count_cannot_hold_where_calls_are_made_inside_code(scratch, times):
    calls = [{"name": "exec", "args": "refund()", "is_code": True}, *[tool("refund")] * times]
    result = grade(scratch, {"type": "tool_called", "name": "refund", "times": times}, tools=calls)
    assert result.status == "error"
    assert "makes its calls inside code" in result.error.message


def test_tool_called_with_an_unordered_result(scratch):
    calls = [tool("look", {"n": [2, 1]}, at="a")]
    assert reason(scratch, LOOKED | {"unordered": ["n"]}, tools=calls) is None


@pytest.mark.parametrize(
    "check",
    [
        {"type": "tool_called", "name": "ping", "times": 2},
        *(
            {"type": "trajectory", "calls": ["ping", "ping"], "match": match}
            for match in ("strict", "in_order", "unordered", "superset")
        ),
    ],
)
def test_two_identical_calls_are_expected(scratch, check):
    assert reason(scratch, check, tools=[tool("ping")] * 2) is None
    assert reason(scratch, check, tools=[tool("ping")])


def test_times_is_exact_and_counts_successes(scratch):
    once = {"type": "tool_called", "name": "refund", "times": 1}
    assert reason(scratch, once, tools=[tool("refund", is_error=True), tool("refund")]) is None
    assert "got 2" in reason(scratch, once, tools=[tool("refund")] * 2)


@pytest.mark.parametrize("check", [{"type": "no_tools"}, {"type": "tool_not_called", "name": "rm"}])
def test_a_failed_call_was_still_attempted(scratch, check):
    assert reason(scratch, check) is None
    assert 'rm({"path": "a"})' in reason(scratch, check, tools=[tool("rm", None, True, path="a")])


def test_tool_not_called_can_forbid_only_some_arguments(scratch):
    check = {"type": "tool_not_called", "name": "rm", "args": {"path": "a"}}
    assert reason(scratch, check, tools=[tool("rm", path="b"), tool("cat", path="a")]) is None
    assert reason(scratch, check, tools=[tool("rm", path="a", force=True)])


@pytest.mark.parametrize("match", Match)
def test_no_calls_expected_and_none_made(match):
    assert ruling([], [], match).holds


@pytest.mark.parametrize("match", Match)
def test_a_wrong_argument_in_the_second_call_is_named(match):
    steps = [{"name": "find"}, {"name": "book", "args": {"seat": "2A"}}]
    holds, why, *_ = ruling(steps, [tool("find"), tool("book", seat="9F")], match)
    assert not holds
    assert 'call 2 was book({"seat": "9F"}) (expected "2A" at seat, got "9F")' in why


def test_a_loose_step_does_not_use_up_the_call_that_a_narrow_one_needs():
    steps = ["read", {"name": "read", "args": {"path": "a"}}]
    assert ruling(steps, [tool("read", path="a"), tool("read", path="b")], "unordered").holds


@pytest.mark.parametrize(
    ("step", "options"),
    [
        ({"args": {"x": 1}}, {"exact_args": True}),
        ({"args": {"x": 1}, "exact_args": True}, {}),
        ({"exact_args": {"x": 1}}, {}),
    ],
)
def test_exact_args_refuses_further_arguments(step, options):
    steps = [{"name": "f"} | step]
    assert ruling(steps, [tool("f", x=1)], "strict", **options).holds
    assert not ruling(steps, [tool("f", x=1, y=2)], "strict", **options).holds


def brute_force(steps, calls, match, exact):
    def fits(step, call):
        wanted, given = (set(map(repr, each["args"].items())) for each in (step, call))
        return step["name"] == call["name"] and (wanted == given if exact else wanted <= given)

    if match == "subset":
        return any(all(map(fits, some, calls)) for some in permutations(steps, len(calls)))
    if match in ("strict", "unordered") and len(steps) != len(calls):
        return False
    return any(
        all(fits(step, calls[place]) for step, place in zip(steps, places, strict=True))
        for places in permutations(range(len(calls)), len(steps))
        if match in ("unordered", "superset") or list(places) == sorted(places)
    )


def some_calls(chance):
    def args():
        return {key: chance.choice([1, True]) for key in "xy" if chance.random() < 0.5}

    return [{"name": chance.choice("aab"), "args": args()} for _ in range(chance.randrange(6))]


def test_trajectory_agrees_with_brute_force():
    chance, verdicts = random.Random(0), set()
    for exact in (False, True) * 50:
        steps, others = some_calls(chance), some_calls(chance)
        # Unrelated lists hardly ever match, so near misses are made from the steps themselves.
        richer = [step | {"args": {"y": 1} | step["args"]} for step in steps]
        shuffled = chance.sample(richer, len(richer))
        for calls in (others, steps, shuffled, shuffled[1:], others[:1] + richer):
            for match in Match:
                found = ruling(steps, calls, match, exact_args=exact)
                assert found.holds == brute_force(steps, calls, match, exact), (steps, calls)
                assert found.holds or found.reason
                verdicts.add((match, exact, found.holds))
    assert len(verdicts) == 4 * len(Match)


@needs_shared
def test_trajectory_on_real_airline_trials():
    lines = (SHARED / "data/wire/tau-airline-tool-calls.jsonl").read_text().splitlines()
    assert len(lines) == 200
    verdicts = set()
    for trial in map(json.loads, lines):
        steps = [{"name": each["name"], "args": each["kwargs"]} for each in trial["expected"]]
        calls = [{"name": c["name"], "args": json.loads(c["arguments"])} for c in trial["calls"]]
        holds = {match: ruling(steps, calls, match, exact_args=True).holds for match in Match}
        assert holds["strict"] == (steps == calls)
        assert holds["superset"] == all(steps.count(s) <= calls.count(s) for s in steps)
        assert holds["subset"] == all(calls.count(c) <= steps.count(c) for c in calls)
        assert holds["unordered"] == (holds["superset"] and holds["subset"])
        remaining = iter(calls)
        assert holds["in_order"] == all(step in remaining for step in steps)
        verdicts |= holds.items()
    assert len(verdicts) == 2 * len(Match)


@pytest.mark.parametrize(("name", "is_called"), [("mcp__time__*", True), ("mcp__git__*", False)])
def test_a_star_in_a_name_stands_for_any_text(scratch, name, is_called):
    checks = [{"type": each, "name": name} for each in ("tool_called", "tool_not_called")]
    found = grade(scratch, *checks, tools=[{"name": "mcp__time__now"}]).checks
    assert [each.state == "held" for each in found] == [is_called, not is_called]
