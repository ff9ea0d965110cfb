"""The offline check: test the graders, then replay the baseline's recordings."""

from dataclasses import replace

from passgate.gating.aligned import Aligned, Baseline
from passgate.gating.base_commit import BaseCommit
from passgate.gating.survey import surveyed
from passgate.records import (
    CheckFinding,
    CheckReport,
    FindingKind,
    Plan,
    Replayed,
    Run,
    Severity,
    Source,
)
from passgate.running.suites import header_for
from passgate.suite.suite import Suite
from passgate.workflows.check.graders import examine_graders
from passgate.workflows.check.replays import states


async def check(
    suite: Suite,
    *,
    strict: bool = False,
    base: str | None = None,
    fetch: bool = False,
    live: bool = False,
) -> CheckReport:
    """Without `fetch` or `live` it stays off the network, and uses the baseline that git has."""
    start = BaseCommit(suite.project, base, fetch=fetch)
    baseline = start.baseline() if _has_store(suite) else None
    report = await examine_graders(suite, strict=strict, live=live)
    if not (baseline and baseline.run.has_calls):
        report = report.model_copy(update={"findings": report.findings + _blind(suite, strict)})
    if baseline is None:
        return report
    # Without a base commit, a mask that has just been written is to be tried out.
    held = replace(suite, project=start.held(baseline)) if base else suite
    return await _against_baseline(report, held, baseline)


def _has_store(suite: Suite) -> bool:
    project = suite.project
    remotes = (project.git.ask("remote") or "").split()
    return bool(project.git.commit()) and (not remotes or suite.config.baseline.remote in remotes)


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
    header = header_for(suite, Source.LIVE, Plan(tasks=list(suite.tasks)))
    aligned = Aligned(baseline, Run(header, []))
    changes = aligned.changes
    findings, is_live = list(report.findings), aligned.run.header.source is Source.LIVE
    async with surveyed(suite, aligned) as survey:
        found = await states(survey, set(changes.changed), suite.config.run.concurrency)
    findings += (
        _finding(Severity.FAILURE, f"could not be replayed: {why}", task)
        for task, why in found.items()
        if isinstance(why, str)
    )
    if suite.project.has_model and is_live:
        message = "it was not replayed, as the baseline has no recording of it"
        findings += (
            _finding(Severity.NOTE, message, task) for task in suite.tasks if task not in found
        )
    # With the removed tasks, so that a report can still withhold those that were held out.
    removed = {task: aligned.run.header.info(task) for task in changes.removed}
    return report.model_copy(
        update={
            "tasks": removed | report.tasks,
            "findings": findings,
            "replays": [each for each in found.values() if isinstance(each, Replayed)],
            "touch": survey.touch(header)[0] if is_live else None,
            "changes": changes,
            "settings": aligned.settings,
        }
    )


def _finding(severity: Severity, message: str, task: str) -> CheckFinding:
    return CheckFinding(kind=FindingKind.REPLAY, severity=severity, task=task, message=message)
