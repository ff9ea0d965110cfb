"""Translated assertions grade as promptfoo's do."""

import asyncio

import pytest

from passgate.errors import InputError
from passgate.grading import open_grader
from passgate.grading.check import Spent
from passgate.records import Evidence, Usage
from support.grading import suite_at, write_task
from support.promptfoo import case, load
from support.provider import FakeProvider

NAMED = {"type": "object", "required": ["name"]}
FILES = {"own.py": "def get_assert(output, context):\n    return output == context['config']['is']"}


def that(kind, value=None, **keys):
    return {"type": kind, "value": value} | keys


def statuses(scratch, test, answers, spent=None, env=None):
    load(scratch, [test], FILES)
    suite = suite_at(scratch, env)
    [task] = suite.loaded

    async def run():
        async with open_grader(suite.project, [task] if env else ()) as grader:
            found = [Evidence(response=each) for each in answers]
            return [(await grader.grade(task, each, None, spent=spent)).status for each in found]

    return asyncio.run(run())


def a_set(*members, **keys):
    return {"type": "assert-set", "assert": [that("contains", each) for each in members]} | keys


@pytest.mark.parametrize(
    ("assertion", "good", "bad"),
    [
        (that("equals", 4.0), ["4"], ["4.0"]),
        (that("equals", {"a": [1]}), ['{"a": [1]}'], ['{"a": [2]}', "a"]),
        (that("not-equals", {"a": 1}), ["no JSON"], ['{"a":1}']),
        (that("icontains", "{{q}}"), ["oh HI"], ["oh"]),
        (that("contains-any", "a, b"), ["b"], ["A"]),
        (that("not-icontains-any", ["a", "b"]), ["c"], ["B"]),
        (that("not-contains-all", ["a", "b"]), ["a"], ["b a"]),
        (that("starts-with", "a.("), ["a.(b"], ["x\na.(", "ab("]),
        (that("regex", r"^\d+$"), ["12"], ["٣", "12\nx"]),
        (that("regex", r"(?<c>[\w[])\k<c>[^]"), ["[[\nx"], ["ééx"]),
        (that("regex", r"\Ab|caf\b"), ["Ab", "café"], ["b"]),
        (that("word-count", {"min": 2, "max": 3}), ["a b", "a\nb  c"], ["abc", "a b c d"]),
        (that("is-json"), ["[1]", "7"], ["```json\n{}\n```"]),
        (that("is-json", "required: [name]"), ['{"name": 1}'], ["{}"]),
        (that("contains-json"), ['See {"a": 1}.', "{a: 1, // note\n b: 2"], ["[1]", "none"]),
        (that("contains-json", NAMED), ['{"a": 1} {"name": 1}'], ['{"a": {"name": 1}}']),
        (that("python", "json.loads(output)['a'] == 1"), ['{"a": 1}'], ['{"a": 2}', "raises"]),
        (that("not-python", "int(output) > 1"), ["1"], ["2", "raises"]),
        (that("python", "len(output) / 4", threshold=0.5), ["ab"], ["a"]),
        (that("python", "if context['vars']['q'] in output:\n  return 1"), ["Hi"], ["Ho"]),
        (that("python", "{'pass': output == 'a', 'score': 1, 'reason': ''}"), ["a"], ["b"]),
        (that("python", "file://own.py", config={"is": "a"}), ["a"], ["b"]),
        (a_set("a", "b"), ["ab"], ["a"]),
        (a_set("a", "b", "c", threshold=0.6), ["ab"], ["c"]),
    ],
)
def test_an_assertion(scratch, assertion, good, bad):
    found = statuses(scratch, case(checks=[assertion]), good + bad)
    assert found == ["pass"] * len(good) + ["fail"] * len(bad)


def test_a_threshold_weighs_scores_and_a_set_gives_its_mean(scratch):
    checks = [
        a_set("a", "b", weight=2),
        that("contains-all", ["c", "d"]),
        that("not-contains", "e"),
    ]
    answers = ["a", "abe", "ace", "c"]
    found = statuses(scratch, case(checks=checks, threshold=0.5), answers)
    assert found == ["pass", "pass", "fail", "fail"]


def test_a_missing_module_is_no_fault_of_the_agent(scratch):
    checks = [that("python", "import no_such_module\nreturn True")]
    assert statuses(scratch, case(checks=checks), ["a"]) == ["error"]


@pytest.mark.parametrize(
    ("kind", "spent", "status"),
    [
        ("latency", Spent(seconds=0.002), "pass"),
        ("latency", Spent(seconds=0.003), "fail"),
        ("not-latency", Spent(seconds=0.003), "pass"),
        ("cost", Spent(Usage(input_tokens=1, cost=2)), "pass"),
        ("cost", Spent(Usage(input_tokens=1, cost=3)), "fail"),
        ("cost", Spent(Usage(input_tokens=1)), "error"),
    ],
)
def test_limits_of_time_and_cost(scratch, kind, spent, status):
    assert statuses(scratch, case(checks=[that(kind, threshold=2)]), ["a"], spent) == [status]


@pytest.mark.parametrize(
    ("test", "lowest"),
    [
        (case(checks=[that("llm-rubric", "greets {{q}}")]), 4),
        (case(checks=[that("g-eval", ["greets {{q}}"], threshold=0.9)]), 5),
        (case(checks=[that("factuality", "greets {{q}}")]), 4),
        (case(checks=[that("llm-rubric", "greets Hi"), that("contains", "x")], threshold=0.25), 3),
    ],
)
def test_the_judge_grades_what_a_model_would(scratch, test, lowest):
    with FakeProvider(*(f'{{"score": {score}}}' for score in (lowest, lowest - 1))) as judge:
        assert statuses(scratch, test, ["a", "b"], env=judge.env()) == ["pass", "fail"]
    assert "greets Hi" in judge.requests[0].system
    assert statuses(scratch, test, ["a"]) == ["error"]


@pytest.mark.parametrize(
    ("check", "message"),
    [
        ({"type": "group", "checks": [{"type": "no_tools"}]}, "reads no calls or files"),
        ({"type": "group", "checks": [{"type": "unchanged", "paths": ["a"]}]}, "calls or files"),
        ({"type": "group", "checks": [that("equals", "a")], "weights": [1, 2]}, "one weight for"),
        ({"type": "spends"}, "either seconds or cost"),
        ({"type": "assertion"}, "either function or code"),
    ],
)
def test_their_checks_refuse_keys_that_do_not_fit(scratch, check, message):
    with pytest.raises(InputError, match=message):
        suite_at(write_task(scratch, outcome=[check]))
