"""The offline check: test the graders, then replay the baseline's recordings."""

from passgate.records import (
    CheckFinding,
    CheckReport,
    FindingKind,
    Plan,
    Run,
    Severity,
    Source,
)
from passgate.suite.suite import Suite
from passgate.workflows.baseline_choice import store_for
from passgate.workflows.comparing import setting_changes, suite_changes
from passgate.workflows.graders import examine_graders
from passgate.workflows.replay import classify, replay
from passgate.workflows.stored import Stored, nearest
from passgate.workflows.suites import header_for


async def check(
    suite: Suite, *, strict: bool = False, base: str | None = None, fetch: bool = False
) -> CheckReport:
    """Without `fetch` it stays off the network, and uses the baseline that git already has."""
    stored = _baseline(suite, base, fetch=fetch)
    report = await examine_graders(suite, strict=strict)
    return await _against_baseline(report, suite, stored) if stored else report


def _baseline(suite: Suite, base: str | None, *, fetch: bool) -> Stored | None:
    project = suite.project
    remotes = (project.git.ask("remote") or "").split()
    has_store = project.git.commit() and (not remotes or suite.config.baseline.remote in remotes)
    if not has_store:
        return None
    return nearest(project, store_for(project, base, fetch=fetch), base, fetch=fetch)


async def _against_baseline(report: CheckReport, suite: Suite, stored: Stored) -> CheckReport:
    baseline = stored.run()
    header = header_for(suite, Source.REPLAY, Plan(tasks=list(suite.tasks)))
    changes = suite_changes(baseline, Run(header, []))
    if suite.selection:
        changes = changes.model_copy(update={"removed": []})
    findings, replays = list(report.findings), []
    if suite.project.has_model and stored.entry.source is Source.LIVE:
        recordings = {
            task: each for task, each in stored.recordings().items() if task in suite.tasks
        }
        for task, outcome in (await replay(suite, recordings)).items():
            replayed = classify(outcome, recordings[task], task_changed=task in changes.changed)
            if replayed:
                replays.append(replayed)
            else:
                message = f"could not be replayed: {'; '.join(outcome.trial.reasons)}"
                findings.append(_finding(Severity.FAILURE, message, task))
        if unrecorded := len(suite.tasks) - len(recordings):
            message = (
                f"Tasks that were not replayed, as the baseline has no recording: {unrecorded}."
            )
            findings.append(_finding(Severity.NOTE, message))
    return report.model_copy(
        update={
            # With the removed tasks, so that a report can still withhold those that were held out.
            "tasks": {task: baseline.header.info(task) for task in changes.removed} | report.tasks,
            "findings": findings,
            "replays": replays,
            "changes": changes,
            "settings": setting_changes(baseline.header.settings, header.settings),
        }
    )


def _finding(severity: Severity, message: str, task: str | None = None) -> CheckFinding:
    return CheckFinding(kind=FindingKind.REPLAY, severity=severity, task=task, message=message)
