"""The offline check: test the graders, then replay the baseline's recordings."""

from dataclasses import replace

from passgate.gating.aligned import Aligned, Baseline
from passgate.gating.base_commit import BaseCommit
from passgate.gating.survey import Replay, Survey, surveyed
from passgate.gating.unwatched import has_changed
from passgate.records import (
    CheckFinding,
    CheckReport,
    CheckState,
    FindingKind,
    Plan,
    Replayed,
    ReplayState,
    Reuse,
    Run,
    Severity,
    Source,
    Status,
)
from passgate.running.fixtures import require_fixtures
from passgate.running.scheduling import for_each
from passgate.running.suites import header_for
from passgate.suite.suite import Suite
from passgate.workflows.check.graders import examine_graders


async def check(
    suite: Suite,
    *,
    strict: bool = False,
    base: str | None = None,
    fetch: bool = False,
    live: bool = False,
) -> CheckReport:
    """Without `fetch` or `live` it stays off the network, and uses the baseline that git has."""
    require_fixtures(suite, fetch=fetch or live)
    start = BaseCommit(suite.project, base, fetch=fetch)
    baseline = start.baseline() if _has_store(suite) else None
    report = await examine_graders(suite, strict=strict, live=live)
    if not (baseline and baseline.run.has_calls):
        report = report.model_copy(update={"findings": report.findings + _blind(suite, strict)})
    if baseline is None:
        return report
    # Without a base commit, a mask that has just been written is to be tried out.
    held = replace(suite, project=start.held(baseline)) if base else suite
    return await _against_baseline(report, held, baseline, start)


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


async def _against_baseline(
    report: CheckReport, suite: Suite, baseline: Baseline, start: BaseCommit
) -> CheckReport:
    header = header_for(suite, Source.LIVE, Plan(tasks=list(suite.tasks)))
    aligned = Aligned(baseline, Run(header, []))
    changes = aligned.changes
    findings, is_live = list(report.findings), aligned.run.header.source is Source.LIVE
    async with surveyed(suite, aligned) as survey:
        found = await states(survey, set(changes.changed), suite.config.run.concurrency)
        touch = survey.touch(header)[0] if is_live else None
        if touch and not touch.same and start.commit and not start.touches_agent(suite):
            touch = touch.model_copy(update={"unwatched": await has_changed(survey, start.commit)})
    findings += (
        _finding(Severity.FAILURE, f"could not be replayed: {why}", task)
        for task, why in found.items()
        if isinstance(why, str)
    )
    if suite.project.has_model and is_live:
        message = "it was not replayed, as the baseline has no recording of it"
        if any(each.recorded for each in aligned.run.trials) and not aligned.recordings:
            message = "it was not replayed, as this clone lacks the recordings; --fetch gets them"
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
            "touch": touch,
            "changes": changes,
            "settings": aligned.settings,
        }
    )


def _finding(severity: Severity, message: str, task: str) -> CheckFinding:
    return CheckFinding(kind=FindingKind.REPLAY, severity=severity, task=task, message=message)


_OUTDATED = "its recorded replies no longer fit the day, even for the agent that got them"
FIRST_REPEATS = 20
"""With 1,000 trials and a grader that fails half the time, one check in 4,000 sees so many."""
LATER_REPEATS = 2
"""Once one flip is sure the check has failed, and the others only need naming."""


async def states(survey: Survey, edited: set[str], concurrency: int) -> dict[str, Replayed | str]:
    """Text is why a replay itself went wrong, which says nothing about the agent."""
    broken: dict[str, Replay] = {}

    async def confirm(task: str) -> None:
        for replay in () if task in survey.outdated else survey.replays[task]:
            # A stricter check fails the old answer without the agent's code being at fault.
            excused = task in edited and not replay.result.trial.agent_failure
            if replay.flipped and not excused and await repeats(replay):
                broken[task] = replay
                return

    async def repeats(replay: Replay) -> bool:
        for done in range(FIRST_REPEATS):
            if broken and done >= LATER_REPEATS:
                break
            if not (await survey.again(replay.recording)).flipped:
                return False
        return True

    await for_each(survey.replays, confirm, concurrency)
    return {
        task: Replayed(task=task, state=ReplayState.STALE, detail=_OUTDATED)
        if task in survey.outdated
        else _state(task, replays, broken.get(task), edited=task in edited)
        for task, replays in survey.replays.items()
    }


def _state(
    task: str, replays: list[Replay], broken: Replay | None, *, edited: bool
) -> Replayed | str:
    if broken:
        return Replayed(task=task, state=ReplayState.BROKEN, detail=_reasons(broken))
    stale: list[Replayed] = []

    def note(detail: str, left: Reuse | None = None) -> None:
        step, edits = (left.step, left.edits) if left else (None, [])
        stale.append(
            Replayed(task=task, state=ReplayState.STALE, detail=detail, step=step, edits=edits)
        )

    for replay in replays:
        result, reuse = replay.result, replay.result.trial.reuse
        difference = result.difference or (reuse and reuse.difference)
        states = {check.state for check in result.trial.checks}
        if (
            result.trial.status is Status.ERROR
            and not difference
            and states != {CheckState.SKIPPED}
        ):
            return _reasons(replay)
        if replay.flipped and edited:
            lead = "the task has changed, and the recorded answer no longer passes"
            note(f"{lead}: {_reasons(replay)}")
        elif replay.flipped:
            note(f"a trial that passed fails now and then: {_reasons(replay)}")
        elif detail := difference or result.shortfall:
            note(detail, reuse if difference else None)
        elif result.is_outdated and replay.is_worse:
            note(f"a reply no longer fits the day, so this may be nothing: {_reasons(replay)}")
    return stale[0] if stale else Replayed(task=task, state=ReplayState.SAME)


def _reasons(replay: Replay) -> str:
    return "; ".join(replay.result.trial.reasons)
