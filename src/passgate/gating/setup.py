"""What a gate knows before its first trial, and how it sets a reference against the change."""

from collections.abc import Collection, Generator, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from passgate.records import Code, Finding
from passgate.stats.flips import Pairing, pairing_for
from passgate.stats.look import Look
from passgate.stats.measures import Measure, shares, violates
from passgate.stats.sides import Sides
from passgate.stats.trials import Sample, Side, Slot, Trials
from passgate.suite.config import FULL_TRIALS, GatePolicy

T = TypeVar("T")

Steps = Generator[list[Slot], None, T]
"""A rule that reads the table from its start. It yields the trials that it lacks at each step,
which is mostly none, and returns what it concludes from those that there are."""


@dataclass(frozen=True)
class Setup:
    tasks: Sequence[str]
    """The change's, whether or not the baseline has them."""
    policy: GatePolicy = field(default_factory=GatePolicy)
    edited: Collection[str] = ()
    collapsed: Collection[str] = ()
    """The baseline may have caught these at a bad moment."""
    removed: Collection[str] = ()
    baseline_trials: int = FULL_TRIALS
    thin: int | None = None
    """How many trials of each task the baseline has, if the base agent is to top it up."""
    reuses: bool = False
    """The change's rounds start from the recordings of the stored trials."""
    is_finished: bool = False
    """The change's rounds are in the table already, and it gets no more."""
    is_sequential: bool = True
    """Those were chosen by looking at earlier ones."""
    has_base: bool = False
    """The base agent can be asked for trials."""
    is_live: bool = True
    """A provider has a part in the results, and so can have changed."""
    gaps: Sequence[Finding] = ()
    """What is known to be incomplete about either run."""

    def pairing(self, trials: Trials, baseline: Sample) -> Pairing | None:
        """Chosen once, whoever stands in for `baseline` later."""
        if not self.reuses:
            return None
        share = shares(self.policy, baseline_violates=violates(baseline.tallies))[Measure.PASSES]
        most = self.policy.max_rounds if self.is_sequential else None
        ours = trials.sample(Side.CANDIDATE).outcomes
        return pairing_for(baseline.outcomes, ours, share.suite, most, tops_up=bool(self.thin))

    def look(
        self,
        trials: Trials,
        baseline: Sample,
        pairing: Pairing | None,
        without: Collection[str] = (),
    ) -> Look:
        """A gate runs no rounds of a task that nothing could be compared with."""
        tasks = sorted(
            task
            for task, tally in baseline.tallies.items()
            if (tally.graded or self.is_finished) and task not in without
        )
        baseline, ours = baseline.only(tasks), trials.sample(Side.CANDIDATE).only(tasks)
        pairing = pairing and replace(pairing.only(tasks), before=baseline.outcomes)
        sides = Sides(
            trials,
            baseline,
            ours,
            self.policy,
            rounds=self._rounds(ours),
            pairing=pairing if pairing and pairing.flips().pairs else None,
            tests_errors=self.has_base and self.is_live,
            thin=self.thin,
        )
        return Look(sides, [*self.gaps, *(_missing(sides) if self.is_finished else ())])

    def _rounds(self, ours: Sample) -> int | None:
        retested = any(each.retests_passed or each.retests_failed for each in ours.tallies.values())
        if not (self.is_sequential or retested):
            return None
        fixed = self.policy.fixed_rounds()
        usual = (len(own) for task, own in ours.outcomes.items() if task not in fixed)
        return max(max(usual, default=self.policy.max_rounds), 1)


def _missing(sides: Sides) -> Iterable[Finding]:
    for side, sample in (("candidate", sides.candidate), ("baseline", sides.baseline)):
        if missing := sum(tally.missing for tally in sample.tallies.values()):
            yield Finding.of(Code.MISSING_TRIALS, side=side, trials=missing)
