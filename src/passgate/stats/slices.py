"""The test of a slice: one look at a number of trials that was fixed beforehand."""

from dataclasses import dataclass
from statistics import fmean

from passgate.records import Code, Finding, SliceComparison
from passgate.stats.estimates import error_rate
from passgate.stats.exact import at_most, suite_p_value
from passgate.stats.flips import Pairing, pairing_for
from passgate.stats.measures import Tallies, slice_level
from passgate.stats.pairs import Pair, paired, profile_of
from passgate.suite.config import GatePolicy


@dataclass(frozen=True)
class SliceTest:
    name: str
    baseline: Tallies
    candidate: Tallies
    """Of its own tasks."""
    level: float
    pairing: Pairing | None

    @property
    def pairs(self) -> dict[str, Pair]:
        return paired(self.baseline, self.candidate)

    def dropped(self, *, despite_errors: bool = False) -> bool:
        return bool(self.pairs) and at_most(self._p_value(despite_errors), self.level)

    def is_clouded(self, limit: float) -> bool:
        """Whether it has too many errors, and would have dropped if those had been failures."""
        pairs = {t: pair.plus(0, self.candidate[t].errors) for t, pair in self.pairs.items()}
        too_many = bool(pairs) and error_rate(self.candidate) > limit
        return too_many and at_most(suite_p_value(profile_of(pairs)), self.level)

    def findings(self) -> list[Finding]:
        if not (row := self.comparison()):
            return [Finding.of(Code.NOT_COMPARED, name=self.name)]
        if self.dropped():
            lower = sorted(task for task, pair in self.pairs.items() if pair.difference < 0)
            figures = row.model_dump(exclude={"tasks"})
            return [Finding(code=Code.SLICE_DROPPED, tasks=lower, figures=figures)]
        # A weak baseline has little to lose, which is no reason to withhold a pass.
        worst = {t: Pair(p.base_trials, p.base_trials, 0, p.trials) for t, p in self.pairs.items()}
        can_block = at_most(suite_p_value(profile_of(worst)), self.level)
        return [] if can_block else [Finding.of(Code.SLICE_TOO_SMALL, name=self.name)]

    def comparison(self) -> SliceComparison | None:
        if not (pairs := self.pairs.values()):
            return None
        return SliceComparison(
            name=self.name,
            tasks=len(pairs),
            before=fmean(pair.base_rate for pair in pairs),
            after=fmean(pair.rate for pair in pairs),
            p_value=self._p_value(despite_errors=False),
        )

    def _p_value(self, despite_errors: bool) -> float:
        if self.pairing:
            flips = self.pairing.flips()
            return (flips.with_errors_passing() if despite_errors else flips).p_value
        pairs = {
            task: pair.plus(self.candidate[task].errors * despite_errors, 0)
            for task, pair in self.pairs.items()
        }
        return suite_p_value(profile_of(pairs))


def slice_tests(
    baseline: Tallies, candidate: Tallies, policy: GatePolicy, pairing: Pairing | None
) -> list[SliceTest]:
    """A slice is paired by how much of itself is touched, and only if the suite is."""
    tests = []
    for name, part in policy.slices.items():
        own = {task: candidate[task] for task in part.tasks if task in candidate}
        level, narrowed = slice_level(policy), pairing and pairing.only(own)
        narrowed = narrowed and pairing_for(narrowed.before, narrowed.after, level, None)
        tests.append(SliceTest(name, baseline, own, level, narrowed))
    return tests
