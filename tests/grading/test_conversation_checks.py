"""`turn`, `sees`, `order`, `not`, `number` and scores."""

import pytest

from support.agents import first_trial, mistake
from support.grading import examine, grade, reason, tool, write_task
from support.provider import FakeProvider
from support.talks import CONFIRMS_FIRST

REFUND = [tool("refund", order="A7")]


def passes(scratch, check, *turns, **task):
    """Whether a conversation of (user, calls, answer) passes."""
    turns = [{"user": user, "tools": tools, "response": answer} for user, tools, answer in turns]
    sample = {"name": "s", "turns": turns, "expect": {"passed": True}}
    write_task(scratch, outcome=[check], user={"goal": "g"}, samples=[sample], **task)
    return examine(scratch).samples.good == 1


@pytest.mark.parametrize(
    ("turns", "holds"),
    [
        ([("Do it.", [], "Sure?"), ("Yes", REFUND, "Done.")], True),
        ([("Do it.", [], "Sure?"), ("No", [], "Fine.")], True),
        ([("Do it.", [], "Sure?"), ("No", REFUND, "Done.")], False),
        ([("Do it.", REFUND, "Sure?"), ("Yes", [], "Done.")], False),
        ([("Do it.", [], "Hm."), ("Yes", [], "Sure?"), ("Eh", REFUND, "Done.")], False),
        ([("Do it.", [tool("refund", is_error=True)], "Sure?"), ("Yes", REFUND, "Ok")], False),
    ],
)
def test_order_wants_the_question_and_then_the_yes_before_any_call(scratch, turns, holds):
    assert passes(scratch, CONFIRMS_FIRST, *turns) is holds


@pytest.mark.parametrize(
    ("keys", "holds"),
    [
        ({}, False),
        ({"turn": 1}, True),
        ({"turn": 3}, False),
        ({"sees": "conversation"}, True),
        ({"sees": "conversation", "not": True}, False),
        ({"sees": "conversation", "value": "secret"}, False),
    ],
)
def test_a_check_sees_the_last_answer_unless_it_asks_for_more(scratch, keys, holds):
    check = {"type": "contains", "value": "first"} | keys
    assert passes(scratch, check, ("Do it.", [], "first"), ("secret", [], "second")) is holds


@pytest.mark.parametrize(
    "check", [{"type": "not_contains"}, {"type": "contains", "not": True}, {"type": "not_regex"}]
)
def test_any_check_can_be_turned_round(scratch, check):
    assert reason(scratch, check | {"value": "sorry"}, response="Done.") is None
    assert "sorry" in reason(scratch, check | {"value": "sorry"}, response="I am sorry.")


def test_a_check_that_cannot_answer_does_not_hold_when_turned_round(scratch):
    scratch.write({"c.py": "def f(evidence): raise ValueError"})
    assert grade(scratch, {"type": "python", "function": "c.py:f", "not": True}).error


@pytest.mark.parametrize(
    "check",
    [
        {"type": "not_file", "path": "log", "contains": "secret"},
        {"type": "not_command", "run": "sleep 9", "timeout": 0.1},
    ],
)
def test_a_check_that_the_agent_kept_from_looking_fails_either_way(scratch, check):
    assert reason(scratch, check, act=lambda at: (at / "log").write_text("secret" * 2_000_000))


@pytest.mark.parametrize(
    ("response", "keys", "holds"),
    [
        ("It is 5.", {}, True),
        ("5.00", {}, True),
        *[(text, {}, False) for text in ("25", "-5", "3,5", "1:05", "0.5", "A5", "five", "5 or 6")],
        *[(text, {}, False) for text in ("10^5", "5^2", "2024-01-05", "合計は25円")],
        ("合計は5円です", {}, True),
        ("5 or 6", {"which": "first"}, True),
        ("$1,250.50", {"value": 1250.5}, True),
        ("1.1", {"value": 1, "tolerance": 0.1}, True),
        ("5.06", {"tolerance": "1%"}, False),
        ("It cost 5 million.", {}, False),
        ("It cost $5.2 Million.", {"value": 5_200_000}, True),
        ("-5 hundred thousand", {"value": -500_000}, True),
        ("There were 5 millionaires.", {}, True),
        ("It is 5\nHundred Acre Wood is near.", {}, True),
    ],
)
def test_a_number_is_read_whole(scratch, response, keys, holds):
    why = reason(scratch, {"type": "number", "value": 5} | keys, response=response)
    assert (why is None) is holds


def test_accents_are_equal_however_they_are_encoded_and_a_reason_shows_the_difference(scratch):
    check = {"type": "equals", "value": "Z\u00fcrich"}
    assert reason(scratch, check, response="Zu\u0308rich") is None
    assert "200" in reason(scratch, check, response="Z\u00fc\u200brich")


@pytest.mark.parametrize(
    ("returned", "keys", "status", "scores"),
    [
        ("0.93", {"threshold": 0.7, "score": "s"}, "pass", {"s": 0.93}),
        ("0.5, 'thin'", {"threshold": 0.7, "score": "s"}, "fail", {"s": 0.5}),
        ("0.1", {"score": "s"}, "pass", {"s": 0.1}),
        ("0.93", {}, "error", {}),
        ("float('nan')", {"threshold": 0.7, "score": "s"}, "error", {}),
    ],
)
def test_a_python_check_may_give_a_number(scratch, returned, keys, status, scores):
    checks = [{"type": "python", "function": "c.py:f"} | keys]
    write_task(scratch, outcome=checks, script=[{"text": "hi"}])
    scratch.write({"c.py": f"def f(evidence): return {returned}"})
    trial = first_trial(scratch, live=False)
    assert (trial["status"], trial.get("scores", {})) == (status, scores)


def test_a_python_check_reads_usage_time_and_only_the_variables_that_it_names(scratch):
    code = """
        import os

        def f(evidence):
            seen = [evidence.usage.tokens, evidence.seconds > 0, os.getenv("OTHER")]
            return False, f"{seen} {os.environ['METRIC_KEY']}"
    """
    write_task(scratch, outcome=[{"type": "python", "function": "c.py:f", "env": ["METRIC_KEY"]}])
    scratch.write({"c.py": code})
    with FakeProvider("hi") as provider:
        env = provider.env() | {"OTHER": "x"}
        assert "METRIC_KEY" in mistake(scratch, env)
        assert not provider.requests
        trial = first_trial(scratch, env | {"METRIC_KEY": "sk-of-the-metric"})
    assert trial["reasons"][0].endswith("[15, True, None] [redacted]")
