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
    Severity,
    Split,
    SuiteChanges,
    TaskInfo,
)
from passgate.reporting import Format, render
from passgate.reporting.comment import pull_request_comment
from support.reports import NOW, checked, compared, edited, judged, run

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
    text = pull_request_comment(now=NOW, comparison=comparison())
    assert "| Pass rate, dev | 100.0% on 13 tasks | 92.3% on 13 tasks |" in text
    assert "| Pass rate, holdout | 100.0% on 1 task | 0.0% on 1 task |" in text
    assert "`passgate run --live --split holdout --trials 3`" in text


def test_a_task_is_hidden_if_any_side_holds_it_out():
    held, plain = run({"secret-id": "PP"}, tasks=INFOS), run({"secret-id": "FF"})
    for report in (judged(held, plain), judged(plain, held)):
        assert "secret" not in pull_request_comment(now=NOW, comparison=report)
    assert "secret" not in pull_request_comment(
        now=NOW, comparison=judged(plain, plain), check=check()
    )


def test_a_note_is_kept_if_an_id_is_only_part_of_a_word():
    report = edited(run({"a": "P"}, tasks={"a": INFOS["secret-id"]}), notes=["rate was capped"])
    assert "rate was capped" in render(report, Format.MARKDOWN, now=NOW)
