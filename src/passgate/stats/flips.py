"""The paired test: a trial against the one whose recording it started from.

If the change is harmless, the two are the same agent twice, alike up to the first request that
differs and independent after it. So a pair is as likely to go from pass to fail as the other way,
however flaky the task, its tools or its graders are.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from math import inf, sqrt
from statistics import NormalDist
from typing import NamedTuple, Self

from scipy.special import bdtr

from passgate.records import Tally
from passgate.stats.boundaries import look_levels
from passgate.stats.difference import MeanDifference
from passgate.stats.exact import at_most
from passgate.stats.measures import Measure
from passgate.stats.trials import Outcome, Outcomes, tally_of

MOST_TOUCHED = 0.6
"""Beyond this share of trials, a whole baseline is a steadier standard than single partners."""


class Flips(NamedTuple):
    pairs: int = 0
    lost: int = 0
    gained: int = 0
    unknown: int = 0
    """Errors whose partner failed, and so could have been gains."""

    @classmethod
    def total(cls, parts: Iterable["Flips"]) -> Self:
        return cls(*map(sum, zip(*parts, strict=True)))

    @property
    def net_loss(self) -> int:
        return self.lost - self.gained

    @property
    def p_value(self) -> float:
        """The exact one-sided sign test."""
        return float(bdtr(self.gained, self.lost + self.gained, 0.5))

    @property
    def running_p_value(self) -> float:
        """Raised so that it may be looked at after every pair, as `exact.running_p_value` is."""
        return min(1.0, self.p_value * (self.gained + 1) * (self.gained + 2))

    def with_errors_passing(self) -> Self:
        return self._replace(gained=self.gained + self.unknown)

    def difference(self, alpha: float) -> MeanDifference:
        """The last term under the root leaves room for flips too rare to have shown up."""
        z = NormalDist().inv_cdf(1 - alpha)
        variance = self.lost + self.gained - self.net_loss**2 / self.pairs
        mean, margin = -self.net_loss / self.pairs, sqrt(z**2 * variance + z**4) / self.pairs
        return MeanDifference(mean + 0.0, max(-1.0, mean - margin), min(1.0, mean + margin))


@dataclass(frozen=True)
class Pairing:
    before: Outcomes
    after: Outcomes
    rounds: int
    """The most that there can be."""

    def by_task(self, measure: Measure = Measure.PASSES) -> dict[str, Flips]:
        return {task: _flips(self._pairs(task), measure) for task in self.after}

    def flips(self, measure: Measure = Measure.PASSES) -> Flips:
        return _flips((pair for task in self.after for pair in self._pairs(task)), measure)

    def only(self, tasks: Iterable[str]) -> "Pairing":
        return Pairing(
            self.before, {t: self.after[t] for t in tasks if t in self.after}, self.rounds
        )

    def touched(self) -> set[str]:
        """The tasks with a trial that did not just repeat its partner."""
        return {
            task
            for task in self.after
            for then, now in self._pairs(task)
            if now.touched is not False or now[:2] != then[:2]
        }

    def partners(self, task: str) -> Tally:
        """The counts of those of the baseline's trials that the task's own were set against."""
        found = (then._replace(touched=None) for then, now in self._pairs(task) if now.graded)
        return tally_of(found)

    def _pairs(self, task: str) -> Iterator[tuple[Outcome, Outcome]]:
        both = zip(self.before.get(task, ()), self.after.get(task, ()), strict=False)
        return ((then, now) for then, now in both if then.graded and now.status)


def sign_levels(level: float, rounds: int) -> tuple[float, ...]:
    """For each look. No two rounds share a trial, as if the baseline had no end."""
    return look_levels(level, inf, rounds)


def pairing_for(
    before: Outcomes,
    after: Outcomes,
    level: float,
    most_rounds: int | None,
    *,
    tops_up: bool = False,
) -> Pairing | None:
    """None where the unpaired test is the stronger. No result of the change's has a say in that.

    `most_rounds` is given if the trials were chosen by looking at earlier ones, and then the first
    round decides.
    """
    after = {task: each for task, each in after.items() if before.get(task)}
    seen = [each for trials in after.values() for each in trials[: 1 if most_rounds else None]]
    if not seen or sum(
        each.touched is not False or not each.graded for each in seen
    ) > MOST_TOUCHED * len(seen):
        return None
    depths = {task: min(len(before[task]), most_rounds or len(after[task])) for task in after}
    passes = sum(e.passed for task, n in depths.items() for e in before[task][:n])
    rounds = max(depths.values())
    if tops_up and most_rounds:
        passes, rounds = passes * most_rounds // rounds, most_rounds
    last = sign_levels(level, rounds)[-1] if most_rounds else level
    return Pairing(before, after, rounds) if at_most(Flips(lost=passes).p_value, last) else None


def _flips(pairs: Iterable[tuple[Outcome, Outcome]], measure: Measure) -> Flips:
    graded = lost = gained = unknown = 0
    for then, now in pairs:
        was_good = measure.succeeds(then)
        if not now.graded:
            unknown += not was_good
            continue
        graded += 1
        if was_good != measure.succeeds(now):
            lost, gained = lost + was_good, gained + (not was_good)
    return Flips(graded, lost, gained, unknown)
