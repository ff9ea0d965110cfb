"""Top a thin baseline up with trials of the base agent, as far as the change's trials need it.

A round that lacks a reference trial gets one. A task that still looks broken when it has had as
many trials as the baseline gets a full baseline in one step, since the test of a task allows for
many looks at the change's trials, but not for many baselines.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from passgate.gating.proof import prove
from passgate.gating.reference import Reference, unreachable
from passgate.gating.setup import Setup, Steps
from passgate.records import Code, Finding, Purpose, Tally
from passgate.stats.drift import FEWEST_STAND_INS
from passgate.stats.falls import collapsed_tasks
from passgate.stats.look import Look
from passgate.stats.measures import Measure
from passgate.stats.pairs import Pair, paired, with_retests
from passgate.stats.rates import Passes, Violations
from passgate.stats.tasktests import RELIABLE, looks_broken
from passgate.stats.trials import Fault, Sample, Side, Trials, tally_of
from passgate.suite.config import FULL_TRIALS


class ToppedUp(NamedTuple):
    reference: Reference
    short: frozenset[str] = frozenset()
    """The tasks that did not get their trials."""
    is_widely_short: bool = False
    """They are too many for the suite test to do without."""
    unproven: Finding | None = None
    drifted: Sequence[str] = ()
    """The tasks on which the proven base agent has collapsed since the baseline."""

    def doubts(self, look: Look) -> list[Finding]:
        """For a look that does not block: whether it might have with those trials."""
        trials, tests = look.sides.trials, [*look.all(Passes), *look.all(Violations)]
        short = self.short.intersection(look.sides.pairs)
        needed = {task for test in tests for task in short if _is_suspect(test.retested[task])}
        if not (needed or (self.is_widely_short and any(test.is_leaning for test in tests))):
            return []
        if (stop := trials.stop(Side.BASE)) and stop.fault is Fault.CAPPED:
            return [Finding.of(Code.CAP_REACHED, reason=stop.detail)]
        doubt = Finding.of(Code.BASELINE_TOO_THIN, sorted(needed), why="no-base-agent")
        if self.unproven and trials.series(Side.BASE, Purpose.PROOF):
            doubt = self.unproven.model_copy(update={"code": doubt.code, "tasks": doubt.tasks})
        return unreachable(trials, needed or short) or [doubt]


def topped_up(trials: Trials, setup: Setup, reference: Reference) -> Steps[ToppedUp]:
    if not setup.thin:
        return ToppedUp(reference)
    before = reference.sample
    had = trials.series(Side.BASE, Purpose.TOP_UP).keys() & before.tallies
    due = _lacking(trials, reference)
    if not (tasks := sorted({*had, *due})):
        return ToppedUp(reference)
    ours = trials.sample(Side.CANDIDATE).only(tasks).tallies
    # A base agent that shares a broken package with the change would lower the bar.
    if unproven := (yield from prove(trials, ours, setup.policy.alpha)):
        return ToppedUp(reference, frozenset(due), _has_rounds_past(trials, setup.thin), unproven)
    # Once drift is in question, other trials of the base agent decide.
    asked = trials.series(Side.BASE, Purpose.DRIFT)
    if setup.policy.drift:
        yield trials.lacking(Side.BASE, Purpose.TOP_UP, {t: due[t] for t in due if t not in asked})
    more = trials.sample(Side.BASE, Purpose.TOP_UP).only(tasks).tallies
    short = frozenset(t for t in due if t not in asked and 2 * more[t].graded <= due[t])
    is_wide = len(short) > setup.policy.max_error_rate * len(due)
    is_wide &= _has_rounds_past(trials, setup.thin)
    answered = {task: each for task, each in more.items() if each.graded >= FEWEST_STAND_INS}
    drifted = collapsed_tasks(before.tallies, answered, setup.policy.alpha)
    sample = before.replaced_by(_pooled(trials, before.only(tasks)))
    # Their stored passes would keep the whole suite in doubt up to the last round.
    sample = sample.replaced_by(trials.sample(Side.BASE, Purpose.TOP_UP).only(drifted))
    return ToppedUp(replace(reference, sample=sample), short, is_wide, drifted=drifted)


def _has_rounds_past(trials: Trials, size: int) -> bool:
    return any(len(own) > size for own in trials.sample(Side.CANDIDATE).outcomes.values())


def _lacking(trials: Trials, reference: Reference) -> dict[str, int]:
    """How many trials each task is to get in all."""
    before, ours = reference.sample.tallies, trials.sample(Side.CANDIDATE)
    retested = {task: ours.tallies[task] for task in trials.series(Side.CANDIDATE, Purpose.RETEST)}
    due = {task: len(own) for task, own in ours.outcomes.items() if task in before}
    for task in _suspects(before, retested):
        due[task] = max(due[task], FULL_TRIALS)
    return {
        task: more
        for task, count in due.items()
        if before[task].graded and task not in reference.outdated
        if (more := count - before[task].graded - before[task].errors) > 0
    }


def _suspects(before: Mapping[str, Tally], retested: Mapping[str, Tally]) -> set[str]:
    found = set[str]()
    for measure in Measure:
        then, now = (
            measure.of({t: before[t] for t in retested if t in before}),
            measure.of(retested),
        )
        pairs = with_retests(paired(then, now), then, now)
        found.update(task for task, pair in pairs.items() if _is_suspect(pair))
    return found


def _is_suspect(pair: Pair) -> bool:
    return pair.trials >= pair.base_trials and pair.base_rate >= RELIABLE and looks_broken(pair)


def _pooled(trials: Trials, before: Sample) -> Sample:
    """Those beyond the change's rounds answer its retests, which the suite test must not see."""
    tallies, outcomes, values = {}, {}, {}
    for task, own in before.outcomes.items():
        more = [each for each in trials.outcomes(Side.BASE, task, Purpose.TOP_UP) if each.graded]
        rounds = max(len(trials.outcomes(Side.CANDIDATE, task)) - len(own), 0)
        outcomes[task], values[task] = (
            [*own, *more[:rounds]],
            [*before.values[task], *more[:rounds]],
        )
        tally, added = before.tallies[task], tally_of(more[:rounds], more[rounds:])
        tallies[task] = Tally(**{name: count + getattr(added, name) for name, count in tally})
    return Sample(tallies, outcomes, values)
