"""The paired test: a trial against the one whose recording it started from.

If the change is harmless, the two are the same agent twice, alike up to the first request that
differs and independent after it. So a pair is as likely to go from pass to fail as the other way,
however flaky the task, its tools or its graders are.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from math import inf, sqrt
from statistics import NormalDist
from typing import NamedTuple, Self

from scipy.special import bdtr

from passgate.records import Tally
from passgate.stats.batches import shared_tally
from passgate.stats.boundaries import look_levels
from passgate.stats.difference import Difference
from passgate.stats.exact import at_most
from passgate.stats.measures import Measure
from passgate.stats.outcomes import Outcome, Outcomes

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

    def with_errors_passing(self) -> Self:
        return self._replace(gained=self.gained + self.unknown)

    def difference(self, alpha: float) -> Difference:
        """The last term under the root leaves room for flips too rare to have shown up."""
        z = NormalDist().inv_cdf(1 - alpha)
        variance = self.lost + self.gained - self.net_loss**2 / self.pairs
        mean, margin = -self.net_loss / self.pairs, sqrt(z**2 * variance + z**4) / self.pairs
        return Difference(mean + 0.0, max(-1.0, mean - margin), min(1.0, mean + margin))


@dataclass(frozen=True)
class Pairing:
    before: Outcomes
    after: Outcomes
    rounds: int
    """The most that there can be."""

    def by_task(self, measure: Measure = Measure.PASSES) -> dict[str, Flips]:
        return {task: _flips(tuple(self._pairs(task)), measure) for task in self.after}

    def flips(self, measure: Measure = Measure.PASSES) -> Flips:
        return Flips.total(self.by_task(measure).values())

    def only(self, tasks: Iterable[str]) -> "Pairing":
        return Pairing(
            self.before, {t: self.after[t] for t in tasks if t in self.after}, self.rounds
        )

    def partners(self, task: str) -> Tally:
        """The counts of those of the baseline's trials that the task's own were set against."""
        found = [then for then, now in self._pairs(task) if now]
        passed, kept = sum(each.passed for each in found), sum(each.kept for each in found)
        return shared_tally(passed=passed, failed=len(found) - passed, violations=len(found) - kept)

    def _pairs(self, task: str) -> Iterator[tuple[Outcome, Outcome | None]]:
        both = zip(self.before.get(task, ()), self.after.get(task, ()), strict=False)
        return ((then, now) for then, now in both if then)


def sign_levels(level: float, rounds: int) -> tuple[float, ...]:
    """For each look. No two rounds share a trial, as if the baseline had no end."""
    return look_levels(level, inf, rounds)


def pairing_for(
    before: Outcomes, after: Outcomes, level: float, most_rounds: int | None
) -> Pairing | None:
    """None where the unpaired test is the stronger. No result of the change's has a say in that.

    `most_rounds` is given if the trials were chosen by looking at earlier ones, and then the first
    round decides.
    """
    after = {task: each for task, each in after.items() if before.get(task)}
    seen = [each for trials in after.values() for each in trials[: 1 if most_rounds else None]]
    if not seen or sum(not (each and each.reused) for each in seen) > MOST_TOUCHED * len(seen):
        return None
    depths = {task: min(len(before[task]), most_rounds or len(after[task])) for task in after}
    passes = sum(bool(e and e.passed) for task, n in depths.items() for e in before[task][:n])
    rounds = max(depths.values())
    last = sign_levels(level, rounds)[-1] if most_rounds else level
    return Pairing(before, after, rounds) if at_most(Flips(lost=passes).p_value, last) else None


@lru_cache(maxsize=8192)
def _flips(pairs: tuple[tuple[Outcome, Outcome | None], ...], measure: Measure) -> Flips:
    def good(outcome: Outcome | None) -> bool | None:
        return outcome and (outcome.passed if measure is Measure.PASSES else outcome.kept)

    kinds = Counter((good(then), good(now)) for then, now in pairs)
    graded = sum(now is not None for _, now in pairs)
    return Flips(graded, kinds[True, False], kinds[False, True], kinds[False, None])
