"""What the suite no longer guards, or never could: harm there would show in no test."""

from passgate.gating.aligned import Aligned
from passgate.gating.reference import Reference
from passgate.records import Code, Finding, Run, Tally
from passgate.running.summary import tallies
from passgate.stats.falls import clearly_fell

MOST_LOST = 0.1
"""The share of the passing tasks that one change may take out of the gate. One always may go."""


def lost_cover(
    baseline: Aligned, reference: Reference, candidate: Run, alpha: float
) -> list[Finding]:
    """Tasks that passed and are gone under every name, or were edited so that both sides fail,
    and those that fail with nothing to hold them to."""
    passing = {task: tally for task, tally in baseline.tallies.items() if tally.passed}
    now = tallies(candidate)
    lost = [task for task in baseline.changes.removed if task in passing]
    lost += (
        task
        for task in reference.fresh.intersection(baseline.changes.changed, passing)
        if clearly_fell(passing[task], reference.counts[task], alpha)
        and _fails(reference.counts[task], passing[task])
        and _fails(now[task], passing[task])
    )
    failing = [task for task in reference.unguarded if (now[task].rate or 0) <= 0.5]
    lost += failing
    if not lost:
        return []
    too_much = len(lost) > max(1, MOST_LOST * len(passing))
    code = Code.TOO_MUCH_COVER_LOST if too_much else Code.COVER_LOST
    findings = [Finding.of(code, sorted(lost), passing=len(passing))]
    if waiting := [task for task in failing if task in reference.unreachable and now[task].failed]:
        findings.append(Finding.of(Code.BASE_AGENT_OUTAGE, sorted(waiting)))
    return findings


def unseen_calls(candidate: Run) -> list[Finding]:
    """An agent that has reported any call is known to report them."""
    blind = sorted(task for task, info in candidate.header.tasks.items() if info.blind)
    if not blind or candidate.has_calls:
        return []
    return [Finding.of(Code.NO_SOURCE_OF_CALLS, blind)]


def _fails(now: Tally, before: Tally) -> bool:
    return (now.rate or 0) <= (before.rate or 0) / 2
