"""The offline check: test the graders, then replay the baseline's recordings."""

from passgate.gating.aligned import Aligned, Baseline
from passgate.gating.base_commit import BaseCommit
from passgate.records import (
    CheckFinding,
    CheckReport,
    FindingKind,
    Plan,
    Recording,
    Replayed,
    ReplayState,
    Run,
    Severity,
    Source,
    Status,
)
from passgate.running.replay import replay
from passgate.running.runner import TrialResult
from passgate.running.suites import header_for
from passgate.suite.suite import Suite
from passgate.workflows.check.graders import examine_graders


async def check(
    suite: Suite, *, strict: bool = False, base: str | None = None, fetch: bool = False
) -> CheckReport:
    """Without `fetch` it stays off the network, and uses the baseline that git already has."""
    baseline = _baseline(suite, base, fetch=fetch)
    report = await examine_graders(suite, strict=strict)
    if not (baseline and baseline.run.has_calls):
        report = report.model_copy(update={"findings": report.findings + _blind(suite, strict)})
    return await _against_baseline(report, suite, baseline) if baseline else report


def _baseline(suite: Suite, base: str | None, *, fetch: bool) -> Baseline | None:
    project = suite.project
    remotes = (project.git.ask("remote") or "").split()
    has_store = project.git.commit() and (not remotes or suite.config.baseline.remote in remotes)
    return BaseCommit(project, base, fetch=fetch).baseline() if has_store else None


def _blind(suite: Suite, strict: bool) -> list[CheckFinding]:
    return [
        CheckFinding(
            kind=FindingKind.CALLS,
            severity=Severity.FAILURE if strict else Severity.WARNING,
            task=task,
            message="it checks tool calls, but passgate cannot see this agent's calls",
            advice=(
                "Configure a `model`, or have the agent write its calls to PASSGATE_EVIDENCE and "
                "set `agent.reports_calls: true`."
            ),
        )
        for task, info in suite.infos().items()
        if info.blind
    ]


async def _against_baseline(report: CheckReport, suite: Suite, baseline: Baseline) -> CheckReport:
    header = header_for(suite, Source.REPLAY, Plan(tasks=list(suite.tasks)))
    aligned = Aligned(baseline, Run(header, []))
    changes = aligned.changes
    findings, replays = list(report.findings), []
    if suite.project.has_model and aligned.run.header.source is Source.LIVE:
        results = await replay(suite, aligned.recordings)
        for task, result in results.items():
            edited = task in changes.changed
            if replayed := _classify(result, aligned.recordings[task], edited=edited):
                replays.append(replayed)
            else:
                message = f"could not be replayed: {'; '.join(result.trial.reasons)}"
                findings.append(_finding(Severity.FAILURE, message, task))
        if unrecorded := len(suite.tasks) - len(results):
            message = (
                f"Tasks that were not replayed, as the baseline has no recording: {unrecorded}."
            )
            findings.append(_finding(Severity.NOTE, message))
    # With the removed tasks, so that a report can still withhold those that were held out.
    removed = {task: aligned.run.header.info(task) for task in changes.removed}
    return report.model_copy(
        update={
            "tasks": removed | report.tasks,
            "findings": findings,
            "replays": replays,
            "changes": changes,
            "settings": aligned.settings,
        }
    )


def _classify(result: TrialResult, recording: Recording, *, edited: bool) -> Replayed | None:
    """None if the replay itself went wrong, which says nothing about the agent."""
    trial = result.trial
    if result.difference:
        return Replayed(task=trial.task, state=ReplayState.STALE, detail=result.difference)
    if trial.status is Status.ERROR:
        return None
    if trial.status is Status.PASS or recording.status is not Status.PASS:
        if result.shortfall:
            return Replayed(task=trial.task, state=ReplayState.STALE, detail=result.shortfall)
        return Replayed(task=trial.task, state=ReplayState.SAME)
    reason = "; ".join(trial.reasons)
    if edited and not trial.agent_failure:
        # A stricter check fails the old answer without the agent's code being at fault.
        detail = f"the task has changed, and the recorded answer no longer passes: {reason}"
        return Replayed(task=trial.task, state=ReplayState.STALE, detail=detail)
    return Replayed(task=trial.task, state=ReplayState.BROKEN, detail=reason)


def _finding(severity: Severity, message: str, task: str | None = None) -> CheckFinding:
    return CheckFinding(kind=FindingKind.REPLAY, severity=severity, task=task, message=message)
