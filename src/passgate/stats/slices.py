"""The test of a slice: one look at a number of trials that was fixed beforehand."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Self

from passgate.records import Code, Finding, SliceComparison
from passgate.stats.drift import SuiteDrop
from passgate.stats.estimates import error_rate
from passgate.stats.exact import at_most, suite_p_value
from passgate.stats.flips import Pairing, pairing_for
from passgate.stats.measures import Measure, slice_level
from passgate.stats.pairs import Pair, paired, profile_of, with_retests
from passgate.stats.sides import Drop, Sides, Test
from passgate.stats.trials import Tallies


@dataclass(frozen=True)
class SliceTest(Test):
    sides: Sides
    name: str

    @classmethod
    def of(cls, sides: Sides) -> list[Self]:
        return [cls(sides, name) for name in sides.policy.slices if sides.pairs]

    def find(self) -> list[Finding]:
        if not ((row := self.comparison()) and at_most(row.p_value, self._level)):
            return []
        lower = sorted(task for task, pair in self._pairs.items() if pair.difference < 0)
        figures = row.model_dump(exclude={"tasks"})
        return [Finding(code=Code.SLICE_DROPPED, tasks=lower, figures=figures)]

    def survives_errors(self) -> bool:
        if self._pairing:
            return at_most(self._pairing.flips().with_errors_passing().p_value, self._level)
        return self._drops_if(passes=1, failures=0)

    def drops(self) -> list[Drop]:
        pairs = with_retests(self._pairs, self.sides.baseline.tallies, self._candidate)
        return [SuiteDrop(self.sides, Measure.PASSES, pairs)]

    def outages(self) -> list[Finding]:
        """If it has too many errors, and would have dropped if those had been failures."""
        rate, limit = error_rate(self._candidate), self.sides.policy.max_error_rate
        if not (self._pairs and rate > limit and self._drops_if(passes=0, failures=1)):
            return []
        return [Finding.of(Code.SLICE_ERRORED, name=self.name, rate=rate, limit=limit)]

    def doubts(self) -> list[Finding]:
        # A weak baseline has little to lose, which is no reason to withhold a pass.
        worst = {t: Pair(p.base_trials, p.base_trials, 0, p.trials) for t, p in self._pairs.items()}
        can_block = not worst or at_most(suite_p_value(profile_of(worst)), self._level)
        return [] if can_block else [Finding.of(Code.SLICE_TOO_SMALL, name=self.name)]

    def remarks(self, blocks: Sequence[Finding]) -> list[Finding]:
        return [] if self._pairs else [Finding.of(Code.NOT_COMPARED, name=self.name)]

    def comparison(self) -> SliceComparison | None:
        if not (pairs := self._pairs):
            return None
        pairing = self._pairing
        return SliceComparison(
            name=self.name,
            tasks=len(pairs),
            before=fmean(pair.base_rate for pair in pairs.values()),
            after=fmean(pair.rate for pair in pairs.values()),
            p_value=pairing.flips().p_value if pairing else suite_p_value(profile_of(pairs)),
        )

    @property
    def _level(self) -> float:
        return slice_level(self.sides.policy)

    @cached_property
    def _candidate(self) -> Tallies:
        tallies, tasks = self.sides.candidate.tallies, self.sides.policy.slices[self.name].tasks
        return {task: tallies[task] for task in tasks if task in tallies}

    @cached_property
    def _pairs(self) -> dict[str, Pair]:
        return paired(self.sides.baseline.tallies, self._candidate)

    @cached_property
    def _pairing(self) -> Pairing | None:
        """A slice is paired by how much of itself is touched, and only if the suite is."""
        own = self.sides.pairing and self.sides.pairing.only(self._candidate)
        return own and pairing_for(own.before, own.after, self._level, None)

    def _drops_if(self, *, passes: int, failures: int) -> bool:
        """With each error counted as so many."""
        pairs = {
            task: pair.plus(passes * errors, failures * errors)
            for task, pair in self._pairs.items()
            for errors in [self._candidate[task].errors]
        }
        return at_most(suite_p_value(profile_of(pairs)), self._level)
