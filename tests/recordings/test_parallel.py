"""Results of tools that ran side by side, written as Claude Code sends them."""

import re
from itertools import permutations

import pytest

from passgate.records import Exchange
from passgate.suite.presets import preset
from support.lookups import lookup_in

MASKS = [re.compile(each) for each in preset("claude-code").masks]
IMAGE = {"type": "image", "source": {"data": "AAAA"}}
EMPTY = "<system-reminder>Warning: the file is empty.</system-reminder>"
RESULTS = {
    "a": "  indented\t",
    "b": [{"type": "text", "text": "A subagent's report."}],
    "c": EMPTY,
    "d": [IMAGE],
}
RULES = ("Rule one.", "Rule two.")


def note(text):
    return f"<system-reminder>\n{text}\n</system-reminder>"


def appended(content, notes):
    if isinstance(content, str):
        return "\n\n".join([content.strip(), *notes])
    blocks = [*content, *({"type": "text", "text": each} for each in notes)]
    return [e | {"text": e["text"] + "\n"} if "text" in e else e for e in blocks[:-1]] + blocks[-1:]


def request(order="abcd", rules=RULES, cached=True, **changed):
    contents = RESULTS | changed
    results = [{"type": "tool_result", "tool_use_id": e, "content": contents[e]} for e in order]
    if rules:
        results[-1]["content"] = appended(results[-1]["content"], [note(each) for each in rules])
    if cached:
        results[-1]["cache_control"] = {"type": "ephemeral"}
    calls = [{"type": "tool_use", "id": each, "name": each, "input": {}} for each in sorted(order)]
    messages = [{"role": "assistant", "content": calls}, {"role": "user", "content": results}]
    return Exchange(api="anthropic", request={"messages": messages}, reply={})


def matches(recorded, sent, masks=MASKS):
    return lookup_in([recorded], masks).take(sent) is not None


def test_they_match_whichever_ends_last():
    for order in permutations("abcd"):
        for rules in permutations(RULES):
            assert matches(request(), request(order, rules)), (order, rules)


@pytest.mark.parametrize(
    "change",
    [
        {"rules": ("Rule one.", "Rule 2.")},
        {"rules": RULES[:1]},
        {"rules": RULES * 2},
        {"rules": ()},
        {"cached": False},
        {"a": "in dented"},
        {"a": EMPTY, "c": RESULTS["a"]},
        {"a": RESULTS["a"] + EMPTY, "c": ""},
        {"a": note(RULES[0]) + RESULTS["a"], "rules": RULES[1:]},
        {"d": [IMAGE, IMAGE]},
    ],
)
def test_a_change_to_a_result_or_a_note_is_seen_in_any_order(change):
    for order in permutations("abcd"):
        assert not matches(request(), request(order, **change)), order


def test_notes_and_white_space_are_exact_where_nothing_can_have_moved_them():
    assert not matches(request("a"), request("a", RULES[::-1]))
    assert not matches(request(rules=()), request(rules=(), a="indented"))
    assert not matches(request(), request("dcba"), masks=[])
    assert matches(request(rules=()), request("dcba", ()), masks=[])


def test_the_result_that_changed_is_named_and_not_one_that_moved():
    miss = lookup_in([request()], MASKS).explain(request("dcab", c="Full."), {e: e for e in "abcd"})
    assert miss.step == "the result of c"


def test_notes_may_also_follow_the_results_as_blocks_of_their_own():
    def following(order, rules):
        sent = request(order, rules=(), cached=False)
        blocks = appended([], [note(each) for each in rules])
        blocks[-1]["cache_control"] = {"type": "ephemeral"}
        sent.request["messages"][-1]["content"] += blocks
        return sent

    assert matches(following("abcd", RULES), following("dcba", RULES[::-1]))
    assert not matches(following("abcd", RULES), following("dcba", ("Rule 2.", RULES[0])))
