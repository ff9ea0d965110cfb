"""Gate one commit: check it, recall what is known, measure if need be, and record the result."""

from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Protocol

from passgate.errors import GitHubError, PassgateError
from passgate.github.comment import Draft, draft
from passgate.github.job import Job
from passgate.github.memory import Memory
from passgate.github.results import Assessment, Ending, result_after
from passgate.github.verdicts import Entry, JobResult
from passgate.records import CheckReport, Comparison


class Work(Protocol):
    """Everything that reads or runs the change's code."""

    async def check(self) -> CheckReport | None:
        """Free. None if there is no suite to check, only results."""

    def agent_changed(self) -> bool: ...

    async def measure(self) -> Comparison | None:
        """Paid. None for a shard, whose trials a later job judges."""


async def assess(job: Job, memory: Memory, work: Work) -> Assessment:
    """Writes nothing. Raises GitHubError if earlier verdicts cannot be read."""
    check, obstacle = None, None
    try:
        check = await work.check()
    except PassgateError as error:
        obstacle = error
    # Recalled only now, so that a verdict which landed during the check is not written over.
    entry = _recall(job, memory)
    needs_label = job.inputs.results is None and job.change().number is not None
    found = Assessment(job.change().head, entry.result(), entry, check, needs_label=needs_label)
    if obstacle:
        return _stopped(found, obstacle)
    if check and not check.passed:
        return replace(found, result=JobResult.CHECK_FAILED)
    if not entry.needs_trials:
        return found
    try:
        return await _measure_if_asked(job, memory, work, found)
    except PassgateError as error:
        return _stopped(found, error)


def record(job: Job, memory: Memory, found: Assessment, now: datetime) -> Ending:
    """Write the statuses and the comment. A refusal is a warning, and never changes the ending."""
    earlier = memory.sticky.report if memory.sticky else None
    text = draft(found, earlier, job.inputs.labels, now)
    return Ending(found.result, text.text, (*memory.blind_spots(), *_write(memory, found, text)))


def _recall(job: Job, memory: Memory) -> Entry:
    entry, accept = memory.recall(), job.inputs.labels.accept
    if job.event.adds(accept):
        entry = entry.but(accepted=entry.regressed)
    carried = job.event.carries(accept)
    if entry.accepted and (job.is_rerun or not carried):
        current = memory.current()
        return entry.but(accepted=current.has(accept) if current else carried)
    return entry


async def _measure_if_asked(job: Job, memory: Memory, work: Work, found: Assessment) -> Assessment:
    inputs = job.inputs
    asked = inputs.results is not None or job.event.carries(inputs.labels.live)
    if not asked:
        required = inputs.require_live and work.agent_changed()
        # A merge group has no labels, so there the requirement is itself the request.
        if not required or job.change().number:
            return replace(found, result=found.entry.result(live_required=required))
    comparison = await work.measure()
    if comparison is None:
        return replace(found, result=JobResult.MEASURED)
    entry = found.entry.but(verdict=comparison.decision.verdict)
    with suppress(GitHubError):
        # Without a concurrency group, another run can have settled this commit meanwhile.
        if (rival := memory.recall_head()).settled:
            entry = entry.merged(Entry(verdict=rival.verdict))
    stands = entry.verdict is comparison.decision.verdict
    return replace(
        found, result=entry.result(), entry=entry, comparison=comparison if stands else None
    )


def _stopped(found: Assessment, error: PassgateError) -> Assessment:
    return replace(found, result=result_after(error), problem=str(error))


def _write(memory: Memory, found: Assessment, text: Draft) -> list[str]:
    warnings = []
    is_news = found.comparison is not None
    try:
        memory.write_statuses(found.entry)
    except GitHubError as error:
        warnings.append(f"The commit status was not written (it needs statuses: write): {error}")
    try:
        memory.write_comment(text, found.entry, is_news=is_news)
        if warnings and is_news:
            memory.write_marker(found.entry)
    except GitHubError as error:
        warnings.append(f"The comment was not written (it needs pull-requests: write): {error}")
    if is_news and len(warnings) > 1:
        warnings.append("This verdict is recorded nowhere, so later runs will not know of it.")
    return warnings
