import json

import pytest

from passgate.records import (
    CheckFinding,
    FindingKind,
    Fingerprints,
    Plan,
    Refresh,
    RefreshOutcome,
    Replayed,
    ReplayState,
    Reuse,
    Run,
    RunHeader,
    RunSummary,
    Severity,
    Split,
    SuiteChanges,
    TaskInfo,
    TaskSummary,
)
from passgate.reporting import Format, render
from passgate.reporting.comment import live_comment
from passgate.reporting.holdout import IN_REPORTS, IN_RUN_FILES, public_report
from passgate.running.summary import summarize
from passgate.suite.config import GatePolicy
from support.reports import NOW, checked, compared, edited, judged, run, trial

INFOS = {"secret-id": TaskInfo(split=Split.HOLDOUT, source="secret source"), "open": TaskInfo()}


def comparison():
    report = compared(
        {"secret-id": "P" * 10, "open": "P" * 10},
        {"secret-id": "V" * 9 + "E", "open": "F" * 10},
        reasons={"secret-id": "secret reason", "open": "open reason"},
        tasks=INFOS,
        plan=Plan(tasks=[*INFOS]),
        fingerprints=Fingerprints(suite="5eed", tasks=dict.fromkeys(INFOS, "f00d")),
        incomplete="secret-id stopped the run: secret cause",
    )
    tasks = report.candidate.tasks
    noted = edited(tasks["secret-id"], over_budget=["secret budget"], skipped=["secret check"])
    return edited(
        report,
        candidate=edited(report.candidate, tasks=tasks | {"secret-id": noted}),
        base_agent=report.baseline,
        decision=edited(report.decision, drifted_tasks=["secret-id"]),
        changes=SuiteChanges(changed=["secret-id"], remeasured=["secret-id"]),
        notes=["'secret-id' now expects a secret", "an open note"],
    )


def check():
    said = {"name": "secret name", "message": "secret message", "advice": "secret advice"}
    warning = {"kind": FindingKind.LEAK, "severity": Severity.WARNING}
    return checked(
        tasks=INFOS | {"secret-gone": INFOS["secret-id"]},
        findings=[
            CheckFinding(task="secret-id", **warning, **said),
            CheckFinding(message="untested: open, secret-id.", advice="test secret-id", **warning),
        ],
        replays=[Replayed(task="secret-id", state=ReplayState.BROKEN, detail="secret detail")],
        changes=SuiteChanges(new=["secret-id"], removed=["secret-gone"]),
    )


def summary():
    return comparison().candidate


def refresh():
    return Refresh(
        suite="default",
        outcome=RefreshOutcome.STORED,
        reason="Measured.",
        branch="passgate-baseline",
        summary=summary(),
        comparison=comparison(),
        notes=["secret-id has no recording"],
    )


@pytest.mark.parametrize(
    ("make", "form"),
    [(make, form) for make in (comparison, summary) for form in Format]
    + [(make, form) for make in (check, refresh) for form in ("text", "markdown", "json")],
)
def test_nothing_public_names_or_describes_a_holdout_task(make, form):
    public = render(make(), Format(form), now=NOW, public=True)
    assert "secret" not in public
    assert "(holdout " in public
    private = render(make(), Format(form), now=NOW)
    assert ("secret" in private) == (form != Format.MARKDOWN)


def test_holdout_tasks_count_and_the_others_keep_their_details():
    private, public = (
        json.loads(render(comparison(), Format.JSON, now=NOW, public=flag))
        for flag in (False, True)
    )
    for field in ("verdict", "difference", "baseline", "candidate", "splits"):
        assert public[field] == private[field]
    assert sorted(public["broken_tasks"]) == ["(holdout 1)", "open"]
    assert public["runs"]["candidate"]["results"]["open"]["reason"] == "open reason"
    assert "an open note" in public["notes"]


def test_the_comment_gives_the_splits_apart():
    text = live_comment(comparison(), NOW)
    assert "| Pass rate, dev | 100.0% on 13 tasks | 92.3% on 13 tasks |" in text
    assert "| Pass rate, holdout | 100.0% on 1 task | 0.0% on 1 task |" in text
    assert "`passgate run --live --split holdout --trials 3`" in text


def test_a_task_is_hidden_if_any_side_holds_it_out():
    held, plain = run({"secret-id": "PP"}, tasks=INFOS), run({"secret-id": "FF"})
    for report in (judged(held, plain), judged(plain, held)):
        assert "secret" not in live_comment(report, NOW)
    assert "secret" not in live_comment(now=NOW, comparison=judged(plain, plain), check=check())


def test_a_note_is_kept_if_an_id_is_only_part_of_a_word():
    report = edited(run({"a": "P"}, tasks={"a": INFOS["secret-id"]}), notes=["rate was capped"])
    assert "rate was capped" in render(report, Format.MARKDOWN, now=NOW)


def test_a_field_that_is_not_listed_is_hidden(monkeypatch):
    class WiderTask(TaskSummary):
        hint: str = ""

    class WiderRun(RunSummary):
        slowest: list[str]
        hints: dict[str, str]

    monkeypatch.setitem(IN_REPORTS, WiderTask, IN_REPORTS[TaskSummary])
    tasks = {task: WiderTask(tally={}, hint=f"{task} hint") for task in INFOS}
    more = {"tasks": tasks, "slowest": [*INFOS], "hints": dict.fromkeys(INFOS, "hint")}
    public = public_report(edited(comparison(), candidate=WiderRun(**dict(summary()) | more)))
    assert "secret" not in repr(public)
    assert (public.candidate.slowest, public.candidate.hints) == (
        ["(holdout 1)", "open"],
        {"open": "hint"},
    )
    assert public.candidate.tasks["open"].hint == "open hint"


@pytest.mark.parametrize("record", IN_RUN_FILES)
def test_each_field_of_a_run_file_is_shown_or_hidden_on_purpose(record):
    """One that is hidden by oversight takes its default in the job that gives the verdict."""
    assert sorted(" ".join(IN_RUN_FILES[record]).split()) == sorted(record.model_fields)


def test_totals_are_counted_again_without_a_holdout_tasks_words():
    trials = [
        edited(trial(task, 0, "P", ""), reuse=Reuse(live_from="agent", step=word), unserved=[word])
        for task, word in [("secret-id", "secret"), ("open", "plain")]
    ]
    private = summarize(Run(RunHeader(source="live", tasks=INFOS), trials), GatePolicy())
    assert private.reuse.steps == {"plain": 1, "secret": 1}
    public = public_report(edited(private, unserved={"plain": 1, "secret": 1}))
    assert public.reuse.steps == {"plain": 1, "a step of a holdout task": 1}
    assert public.unserved == {"plain": 1}


@pytest.mark.parametrize("task", ["1", "a", "default", "agent", "run", "live", "candidate"])
def test_an_id_that_is_also_a_plain_word_hides_nothing_else(task):
    def public(name):
        report = compared({name: "PP"}, {name: "PP"}, tasks={name: INFOS["secret-id"]})
        fields = json.loads(render(report, Format.JSON, now=NOW, public=True))
        return fields | {"tasks": sorted(fields["tasks"], key=str)}

    assert public(task) == public("secret-id")
