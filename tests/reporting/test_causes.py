"""Which reasons the comment gives, and which lines of a trial it shows."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from passgate.records import (
    CheckResult,
    Edit,
    FileChange,
    ModelUse,
    Reuse,
    Run,
    RunHeader,
    Split,
    TaskInfo,
    Turn,
)
from passgate.reporting import Format, render, trial_evidence
from passgate.reporting.comment import live_comment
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
    return live_comment(comparison, NOW).partition("<details>")[0]


def broken(reasons, **header):
    before, after = (dict.fromkeys(reasons, letter * 10) for letter in "PF")
    return in_sight(compared(before, after, reasons=reasons, **header))


def failing_for(*reasons):
    trials = [edited(trial("named", 0, "F", ""), reasons=each) for each in reasons]
    return judged(run({"named": "P" * 10}), run_of(*trials))


def test_a_task_that_fails_in_several_ways_has_every_reason():
    wrong, idle, rude = 'outcome: expected "7", got "1"', "behavior: no call", "constraints: rude"
    report = failing_for(*[[wrong, idle]] * 5, *[[wrong.replace("1", "2")]] * 3, [rude], [idle])
    text = live_comment(report, NOW)
    assert '| 0/10 | `expected "7", got "1"`; `behavior: no call`; and 1 more |' in text
    assert f"In 5 trials: `{wrong}`<br>In 6 trials: `{idle}`<br>In 3 trials: " in text
    assert f"In 1 trial: `{rude}`" in text
    assert rude in render(report.candidate, Format.JSON, now=NOW)
    assert idle in render(report.candidate, Format.TEXT, now=NOW)
    assert rude in render(report, Format.JUNIT, now=NOW)


def leaving(**reuse):
    left = Reuse(before="pass", **reuse)
    return judged(
        run({"named": "P" * 10}), run_of(*[edited(trial("named", 0, "F", "no"), reuse=left)] * 10)
    )


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ("the system prompt", " after the system prompt changed."),
        ("the result of @octocat", " after the result of `@octocat` changed."),
        ("a new request", ", first differing at `a new request`."),
        (None, ", with no new request to the model."),
    ],
)
def test_the_first_line_says_where_the_failed_trials_left_their_recordings(step, cause):
    assert in_sight(leaving(step=step)).splitlines()[0].endswith(cause)


def test_an_edited_prompt_is_the_one_excerpt_and_stays_text():
    words = [("Ask.", "```\n@octocat " + "word " * 80), (" ", "\n")]
    edits = [Edit(place="the system prompt", old=old, new=new) for old, new in words]
    text = in_sight(leaving(step="the system prompt", edits=edits))
    assert text.count("diff\n") == 1
    assert "- Ask.\n+ ``` @octocat word" in text
    assert 'word …\n- " "\n+ "\\n"' in text
    assert "@octocat" not in Rendered(text).prose


def test_no_edit_is_blamed_alone_while_there_are_others():
    places = [f"the description of {tool}" for tool in "abbbb"]
    edits = [Edit(place=place, new=f"word{number}") for number, place in enumerate(places)]
    text = live_comment(leaving(step=places[0], edits=edits), NOW)
    top, _, folded = text.partition("<details>")
    assert "after the description of `a` and the description of `b` changed." in top
    assert "(1 more edit in the details)" in top
    assert "  [the description of b]\n+ word1" in top
    assert ("word4" in top, "word4" in folded) == (False, True)


def test_a_line_that_a_long_file_lacks_is_shown_in_its_place_and_as_no_deletion():
    old = [f"line {number}" for number in range(300)]
    passing, failing = [*old[:200], "retry = 5", *old[200:]], ["# Edited", *old]
    sides = [
        with_evidence(
            letter,
            'expected a.cfg to hold "retry = 5"',
            files={"a.cfg": FileChange(change="modified", text="\n".join(lines))},
            originals={"a.cfg": "\n".join(old)},
        )
        for letter, lines in (("P", passing), ("F", failing))
    ]
    text = in_sight(judged(*(run_of(*[side] * 10) for side in sides)))
    assert "lacks what a passing one wrote (!)" in text
    assert "  line 199\n! retry = 5\n  line 200" in text


def test_the_table_says_nothing_of_a_holdout_tasks_reason():
    held = {"tasks": dict.fromkeys("bc", TaskInfo(split=Split.HOLDOUT))}
    texts = [broken({"a": "same", "b": b, "c": "same"}, **held) for b in ("same", "another")]
    assert texts[0] == texts[1]
    assert texts[0].count("Held out, so its reasons are withheld.") == 2


def test_the_excerpt_is_of_a_trial_that_failed_for_the_reason_shown():
    trials = [trial("named", n, "F", e) for n, e in enumerate(["rare", *["usual"] * 9])]
    read = collect(HEADER, trials, examples=True)
    assert sum(bool(each.evidence) for each in read.trials) == 1
    text = in_sight(judged(run({"named": "P" * 10}), summarize(read, GatePolicy())))
    assert "+ Agent: the answer is usual, I think" in text
    assert "rare, I think" not in text


def test_the_excerpt_is_of_the_check_that_failed_for_the_reason_shown():
    checks = [
        CheckResult(aspect=aspect, type="contains", state="failed", reason=reason, turn=turn)
        for aspect, reason, turn in [("outcome", "wrong", 1), ("constraints", "rude", 2)]
    ]
    talk = with_evidence("V", turns=[Turn(user="Hi", response="No")] * 2)
    both = edited(talk, checks=checks, reasons=["outcome: wrong", "constraints: rude"])
    text = in_sight(judged(run({"named": "P" * 10}), run_of(*[both] * 10)))
    assert "Broke a hard constraint in 10 trials. `constraints: rude`; `wrong`" in text
    assert "Turn 2 of 2" in text


def test_a_file_that_only_one_side_wrote_is_shown_as_text():
    files = {"a.md": FileChange(change="created", text="```\n@octocat\n::error::x\n")}
    wrote, idle = ({"files": each} for each in (files, {}))
    for before, after, caption in [
        (idle, wrote, "which a failed trial created"),
        (wrote, idle, "which in a failed trial lacks what a passing one wrote (!)"),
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
def test_a_change_of_model_is_named_in_the_first_line(before, after, told):
    def using(outcome, names):
        return edited(run({"named": outcome * 10}), models=[ModelUse(name=e) for e in names])

    text = in_sight(judged(using("P", before), using("F", after)))
    assert text.splitlines()[0].rpartition("points.")[2].strip() == told


def test_the_terminal_has_the_comments_order():
    text = render(compared({"a": "P" * 10}, {"a": "F" * 10}), Format.TEXT, now=NOW)
    parts = ["Regression.", "Passed before", "| + Agent:", "Next step.", "Statistics:"]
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
