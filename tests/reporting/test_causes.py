"""How the comment groups failures, and which lines of a trial it shows."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from passgate.records import (
    CheckResult,
    FileChange,
    ModelUse,
    Run,
    RunHeader,
    Split,
    TaskInfo,
    Turn,
)
from passgate.reporting import Format, render, trial_evidence
from passgate.reporting.comment import pull_request_comment
from passgate.reporting.diffs import hunks
from passgate.running.summary import summarize
from passgate.storage.runfile import collect
from passgate.suite.config import GatePolicy
from support.reports import (
    NOW,
    Rendered,
    compared,
    edited,
    judged,
    run,
    run_of,
    trial,
    with_evidence,
)

HEADER = RunHeader(source="live")


def in_sight(comparison):
    return pull_request_comment(now=NOW, comparison=comparison).partition("<details>")[0]


def broken(reasons, **header):
    before, after = (dict.fromkeys(reasons, letter * 10) for letter in "PF")
    return in_sight(compared(before, after, reasons=reasons, **header))


def test_tasks_that_fail_for_one_reason_are_grouped():
    paths = {f"t{n}": f"no file /tmp/passgate-0000000{n}/a" for n in range(6)}
    text = broken(paths | {"other": "too slow"})
    assert "**6 tasks, one reason.**" in text
    assert "Also `t3`, `t4`, `t5`" in text
    assert (
        text.count("\n- "),
        text.count("Commonest failure: `no file"),
        text.count("```diff"),
    ) == (2, 1, 2)


def test_one_long_wrong_answer_is_one_cause_and_a_short_one_is_not():
    def answered(answer):
        return broken({task: f'expected "{task}", got "{answer}"' for task in "ab"})

    assert "**2 tasks, one wrong answer.**" in answered("I cannot help with that.")
    assert "2 tasks," not in answered("0")


def test_grouping_says_nothing_of_a_holdout_tasks_reason():
    held = {"tasks": dict.fromkeys("bc", TaskInfo(split=Split.HOLDOUT))}
    texts = [broken({"a": "same", "b": b, "c": "same"}, **held) for b in ("same", "another")]
    assert texts[0] == texts[1]
    assert "**2 tasks that are held out.**" in texts[0]


def test_the_excerpt_is_of_a_trial_that_failed_for_the_reason_shown():
    trials = [trial("named", n, "F", e) for n, e in enumerate(["rare", *["usual"] * 9])]
    read = collect(HEADER, trials, examples=True)
    assert sum(bool(each.evidence) for each in read.trials) == 1
    text = in_sight(judged(run({"named": "P" * 10}), summarize(read, GatePolicy())))
    assert "+ Agent: the answer is usual, I think" in text
    assert "rare" not in text


def test_the_excerpt_is_of_the_check_that_failed_for_the_reason_shown():
    checks = [
        CheckResult(aspect=aspect, type="contains", state="failed", reason=reason, turn=turn)
        for aspect, reason, turn in [("outcome", "wrong", 1), ("constraints", "rude", 2)]
    ]
    talk = with_evidence("V", turns=[Turn(user="Hi", response="No")] * 2)
    both = edited(talk, checks=checks, reasons=["outcome: wrong", "constraints: rude"])
    text = in_sight(judged(run({"named": "P" * 10}), run_of(*[both] * 10)))
    violation, failure = text.split("#### What broke")
    assert ("Turn 2 of 2" in violation, "Turn 1 of 2" in failure) == (True, True)


def test_a_file_that_only_one_side_wrote_is_shown_as_text():
    files = {"a.md": FileChange(change="created", text="```\n@octocat\n::error::x\n")}
    wrote, idle = ({"files": each} for each in (files, {}))
    for before, after, caption in [
        (idle, wrote, "which a failed trial created"),
        (wrote, idle, "which a passing trial created (-) and a failed one did not"),
    ]:
        sides = with_evidence("P", **before), with_evidence("F", "see a.md", **after)
        text = in_sight(judged(*(run_of(*[side] * 10) for side in sides)))
        assert caption in text
        assert "@octocat" in text
        assert "@octocat" not in Rendered(text).prose


@pytest.mark.parametrize(
    ("before", "after", "told"),
    [
        (["big"], ["small"], "The model changed from `big` to `small`."),
        (["big"], ["big", "small"], "The agent now also calls the model `small`."),
        (["big", "small"], ["small"], "No trial called the model `big`, which the baseline used."),
        (["big"], ["big"], ""),
    ],
)
def test_a_change_of_model_is_named_under_the_verdict(before, after, told):
    def using(outcome, names):
        return edited(run({"named": outcome * 10}), models=[ModelUse(name=e) for e in names])

    text = in_sight(judged(using("P", before), using("F", after)))
    assert text.partition("####")[0].rpartition("explains.")[2].strip() == told


def test_the_terminal_has_the_comments_order():
    text = render(compared({"a": "P" * 10}, {"a": "F" * 10}), Format.TEXT, now=NOW)
    parts = ["Regression.", "What broke:", "| + Agent:", "What to do next:", "Statistics:"]
    assert sorted(parts, key=text.index) == parts


@given(*[st.lists(st.sampled_from("abc"), max_size=30)] * 2, st.integers(0, 3))
def test_a_diff_turns_the_old_text_into_the_new(old, new, context):
    found = hunks(*("".join(f"{e}\n" for e in lines) for lines in (old, new)), context)
    lines = [line for hunk in found for line in hunk]
    removed = {line.number for line in lines if line.sign == "-"}
    result = [text for number, text in enumerate(old, 1) if number not in removed]
    for line in lines:
        if line.sign == "+":
            result.insert(line.number - 1, line.text)
    assert result == new
    numbers = [line.number for line in lines if line.sign != "-"]
    assert numbers == sorted(set(numbers))


def test_a_broken_tasks_commonest_failure_comes_before_any_noise():
    after = run({"noisy": "PF" * 5, "named": "F" * 10})
    trials = [trial("named", n, "F", e) for n, e in enumerate(["rare", *["usual"] * 9])]
    named = summarize(Run(HEADER, trials), GatePolicy()).tasks["named"]
    after = edited(after, tasks=after.tasks | {"named": named})
    order = trial_evidence.by_importance(judged(run({"noisy": "PF" * 5, "named": "P" * 10}), after))
    assert [place[1:] for place in order][:6] == [
        *(("named", n) for n in (1, 0, 2, 3, 4)),
        ("noisy", 1),
    ]


def test_failures_keep_their_evidence_when_memory_runs_out(monkeypatch):
    monkeypatch.setattr(trial_evidence, "EVIDENCE_LIMIT", 3_000)
    trials = [trial(task, n, task, "why") for n in range(3) for task in "PF"]
    report = summarize(Run(HEADER, [each.slim() for each in trials]), GatePolicy())
    for only, kept in [((), "F"), (["P"], "P")]:
        filled = trial_evidence.with_trials(
            report, {trial_evidence.ReportSide.CANDIDATE: trials}, only
        )
        have = [e.task for task in filled.tasks.values() for e in task.trials if e.evidence]
        assert have == [kept] * 3
