"""Gate one commit: check it, recall what is known, measure if need be, and record the result."""

from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Protocol

from passgate.errors import GitHubError, PassgateError, SharedNameError
from passgate.github import page_link
from passgate.github.comment import CommentDraft, draft
from passgate.github.job import ActionJob
from passgate.github.results import Assessment, JobReport, result_after
from passgate.github.verdict_store import VerdictStore
from passgate.github.verdicts import CommitState, JobResult
from passgate.records import Amount, Bill, CheckReport, Code, Comparison, Finding, Verdict
from passgate.reporting.holdout import public_error
from passgate.verdict.decide import decide


class Work(Protocol):
    """Everything that reads or runs the change's code."""

    async def check(self) -> CheckReport | None:
        """Free. None if there is no suite to check, only results."""

    def agent_changed(self, check: CheckReport | None) -> bool: ...

    def adds_suite(self) -> bool:
        """Whether this is the change that brings passgate in, before which no baseline can be."""

    def has_baseline(self) -> bool: ...

    def measured(self) -> str | None:
        """Identifies what a verdict would be of. None if there is no baseline."""

    def can_replay_kept(self) -> bool:
        """Whether replays of the pull request's own trials can say if its agent is the same."""

    async def measure(self) -> Comparison | None:
        """Paid. None for a shard, whose trials a later job judges."""


async def assess(job: ActionJob, store: VerdictStore, work: Work) -> Assessment:
    """Writes nothing. Raises GitHubError if earlier verdicts cannot be read."""
    check, failure = None, None
    try:
        check = await work.check()
    except PassgateError as error:
        failure = error
    # Recalled only now, so that a verdict which landed during the check is not written over.
    entry = _recall(job, store, check)
    needs_label = job.inputs.results is None and job.change().number is not None
    found = Assessment(job.change().head, entry.result(), entry, check, needs_label=needs_label)
    if failure:
        return _stopped(found, failure)
    if check and not check.suite_is_sound:
        return replace(found, result=JobResult.CHECK_FAILED)
    try:
        _require_own(job, entry)
        return await _measure_if_asked(job, store, work, found)
    except PassgateError as error:
        return _stopped(found, error)


def record(job: ActionJob, store: VerdictStore, found: Assessment, now: datetime) -> JobReport:
    """Write the statuses and the comment. A refusal is a warning, and never changes the ending."""
    found = replace(found, entry=_noting_the_label(job, store, found.entry))
    earlier = store.sticky.report if store.sticky else None
    earlier = earlier and page_link.shown_again(job, earlier)
    found = _with_history(found, store)
    comment = draft(found, earlier, job.inputs.labels, now, page_link.first_address(job))
    warnings = (*store.unread_warnings(), *_write(store, found, comment))
    return JobReport(found.result, comment.text, warnings)


def _with_history(found: Assessment, store: VerdictStore) -> Assessment:
    """The comment knows of jobs whose artifacts are gone, and the artifact of cancelled ones."""
    marker, bill = store.sticky and store.sticky.marker, found.bill or Bill()
    before = max(bill.before, marker.paid if marker else Amount(), key=lambda each: each.trials)
    entries = [found.entry, *(marker.entries.values() if marker else ())]
    return replace(
        found,
        bill=bill.model_copy(update={"before": before}) if found.bill or before.trials else None,
        was_blocked=any(each.held_by for each in entries) or any(e.regressed for e in entries[1:]),
    )


def _recall(job: ActionJob, store: VerdictStore, check: CheckReport | None) -> CommitState:
    entry, accept = store.recall(), job.inputs.labels.accept
    if check:
        # A replay that ends in an error may have met an outage, which cannot be accepted.
        entry = entry.but(broken=not (check.passed or check.failures))
    carried = job.event.carries(accept)
    # The label's own run can have been cancelled by the event that started this one.
    if job.event.adds(accept) or (carried and entry.unlabelled):
        entry = entry.but(accepted=entry.clearable)
    if entry.accepted and (job.is_rerun or not carried):
        current = store.current()
        return entry.but(accepted=current.has(accept) if current else carried)
    return entry


def _noting_the_label(job: ActionJob, store: VerdictStore, entry: CommitState) -> CommitState:
    """A label that was there before the verdict accepts nothing, so its absence is remembered."""
    accept = job.inputs.labels.accept
    if not entry.clearable or entry.unlabelled or job.event.carries(accept):
        return entry
    with suppress(GitHubError):
        current = store.current()
        return entry.but(unlabelled=not (current and current.has(accept)))
    return entry


async def _measure_if_asked(
    job: ActionJob, store: VerdictStore, work: Work, found: Assessment
) -> Assessment:
    inputs, entry = job.inputs, found.entry
    if (
        entry.settled
        and not entry.accepted
        and entry.of
        and work.measured() not in (None, entry.of)
    ):
        # A regression holds until a run passes.
        held_by = found.commit if entry.regressed else None
        entry = entry.but(verdict=None, of=None, held_by=held_by, reopened=entry.reopened + 1)
        if not held_by:
            found = replace(found, entry=entry)
    if not entry.needs_trials:
        return found
    number = job.event.merge_group and job.event.merge_group.pull_request
    check, asked = found.check, inputs.results is not None or job.event.carries(inputs.labels.live)
    # Replays also see packages and secrets, so digests decide only where there are none.
    if (same := store.measured_before(work.measured)) and not (asked and work.can_replay_kept()):
        commit, theirs = same
        if theirs.regressed or theirs.broken or not entry.broken:
            entry = entry.but(job=job.identity, verdict=theirs.verdict, of=theirs.of)
            return replace(found, result=entry.result(), entry=entry, same_as=commit)
    failed = check is not None and not check.passed
    spared = inputs.require_live == "unless-same" and check and check.touch and check.touch.same
    required = bool(inputs.require_live) and not (asked or spared) and _needs_verdict(work, check)
    if number and (asked or required or failed) and (queued := store.queued(number)):
        head, theirs = queued
        if theirs.accepted:
            accepted = CommitState(held_by=head, accepted=True)
            return replace(found, result=JobResult.ACCEPTED, entry=accepted)
        # Live trials cleared its replays there, and must do so here too.
        asked = asked or theirs.verdict is Verdict.PASS
    # A merge group has no labels, so there the requirement is itself the request.
    if not (asked or (required and not job.change().number)):
        result = found.entry.result(live_required=required)
        is_unmeasured = failed and not (found.entry.verdict or found.entry.regressed)
        return replace(found, result=JobResult.CHECK_FAILED if is_unmeasured else result)
    comparison = await work.measure()
    if comparison is None:
        return replace(found, result=JobResult.MEASURED)
    decision = comparison.decision
    if inputs.require_live and decision.verdict is Verdict.NO_BASELINE and not work.adds_suite():
        decision = decide([Finding.of(Code.BASELINE_REQUIRED)])
        comparison = comparison.model_copy(update={"decision": decision})
    entry = entry.but(
        job=job.identity,
        verdict=decision.verdict,
        acceptable=decision.acceptable and decision.verdict is Verdict.INCONCLUSIVE,
        of=work.measured() if decision.verdict in (Verdict.PASS, Verdict.REGRESSION) else None,
    )
    with suppress(GitHubError):
        # Without a concurrency group, another run can have settled this commit meanwhile.
        if (rival := store.recall_head()).settled:
            _require_own(job, rival)
            entry = entry.merged(rival.but(accepted=False))
    stands = entry.verdict is decision.verdict
    shown = comparison if stands else None
    return replace(
        found, result=entry.result(), entry=entry, comparison=shown, bill=comparison.bill
    )


def _needs_verdict(work: Work, check: CheckReport | None) -> bool:
    return work.agent_changed(check) and (work.has_baseline() or not work.adds_suite())


def _require_own(job: ActionJob, entry: CommitState) -> None:
    if entry.job not in (None, job.identity):
        raise SharedNameError("the verdict on this commit")


def _stopped(found: Assessment, error: PassgateError) -> Assessment:
    return replace(found, result=result_after(error), problem=public_error(error))


def _write(store: VerdictStore, found: Assessment, comment: CommentDraft) -> list[str]:
    warnings = []
    is_news = found.comparison is not None
    try:
        store.write_statuses(found.entry)
    except GitHubError as error:
        warnings.append(f"The commit status was not written (it needs statuses: write): {error}")
    try:
        paid = found.bill.in_all if found.bill else Amount()
        store.write_comment(comment, found.entry, paid, is_news=is_news)
        if warnings and is_news:
            store.write_marker(found.entry)
    except GitHubError as error:
        warnings.append(f"The comment was not written (it needs pull-requests: write): {error}")
    if is_news and len(warnings) > 1:
        warnings.append("This verdict is recorded nowhere, so later runs will not know of it.")
    return warnings
