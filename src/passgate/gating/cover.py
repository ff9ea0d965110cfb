"""What the suite no longer guards: harm there would show in no test."""

from passgate.gating.reference import Reference, unreachable
from passgate.gating.setup import Setup
from passgate.records import Code, Finding, Tally
from passgate.stats.falls import clearly_fell
from passgate.stats.trials import Side, Trials

MOST_LOST = 0.1
"""The share of the passing tasks that one change may take out of the gate. One always may go."""


def lost_cover(trials: Trials, setup: Setup, reference: Reference) -> list[Finding]:
    """Tasks that passed and are gone under every name, or were edited so that both sides fail,
    and those that fail with nothing to hold them to."""
    passing = {task: e for task, e in trials.sample(Side.STORED).tallies.items() if e.passed}
    now = trials.sample(Side.CANDIDATE).only(setup.tasks).tallies
    counts = reference.sample.tallies
    lost = [task for task in setup.removed if task in passing]
    lost += (
        task
        for task in reference.fresh.intersection(setup.edited, passing)
        if clearly_fell(passing[task], counts[task], setup.policy.alpha)
        and _fails(counts[task], passing[task])
        and _fails(now[task], passing[task])
    )
    failing = [task for task in reference.unguarded if (now[task].rate or 0) <= 0.5]
    lost += failing
    if not lost:
        return []
    too_much = len(lost) > max(1, MOST_LOST * len(passing))
    code = Code.TOO_MUCH_COVER_LOST if too_much else Code.COVER_LOST
    waiting = unreachable(trials, [task for task in failing if now[task].failed])
    return [Finding.of(code, sorted(lost), passing=len(passing)), *waiting]


def _fails(now: Tally, before: Tally) -> bool:
    return (now.rate or 0) <= (before.rate or 0) / 2
