"""Slow decline: whether the newest baseline is worse than the best of the earlier ones.

Baselines share trials through reuse, so they are never pooled. Two that share some differ by less
than the test allows for, which only makes it cautious.
"""

from collections.abc import Mapping, Sequence
from itertools import groupby
from math import sqrt
from statistics import fmean
from typing import NamedTuple

from passgate.stats.exact import at_most, suite_p_value
from passgate.stats.pairs import Pair, profile_of

Counts = Mapping[str, tuple[int, int]]
"""The passes and the graded trials of each task, by a name that changes when it is edited."""


class Fall(NamedTuple):
    best: int
    """The place of the earlier baseline."""
    drop: float
    tasks: int
    p_value: float


def change(before: Counts, after: Counts) -> float | None:
    pairs = _pairs(before, after).values()
    return round(fmean(pair.difference for pair in pairs), 14) + 0.0 if pairs else None


def slow_decline(
    earlier: Sequence[Counts], now: Counts, alpha: float, standing: int | None = None
) -> Fall | None:
    """`earlier` has the oldest first. A decline from the one at `standing` has been found before,
    and later baselines must not wear that away."""
    # Of baselines in a row that reuse left alike, the last is nearest to the cause.
    places = [list(alike)[-1] for _, alike in groupby(range(len(earlier)), earlier.__getitem__)]
    if not places:
        return None
    best = min(reversed(places), key=lambda place: _score(earlier[place], now))
    # One factor is for having picked the best, and the other for looking after every merge.
    strict = alpha / 2 / len(places) / (len(places) + 1)
    for place, level in ((best, strict), (standing, alpha / 2)):
        if place is not None:
            pairs = _pairs(earlier[place], now)
            if at_most(p_value := suite_p_value(profile_of(pairs)), level):
                return Fall(place, -(change(earlier[place], now) or 0), len(pairs), p_value)
    return None


def _pairs(before: Counts, after: Counts) -> dict[str, Pair]:
    return {task: Pair(*before[task], *now) for task, now in after.items() if task in before}


def _score(before: Counts, after: Counts) -> float:
    """The difference in standard errors, which is enough to choose by."""
    difference = variance = 0.0
    for task in before.keys() & after.keys():
        (base_passed, base_trials), (passed, trials) = before[task], after[task]
        rate = (base_passed + passed) / (base_trials + trials)
        difference += passed / trials - base_passed / base_trials
        variance += rate * (1 - rate) * (1 / trials + 1 / base_trials)
    return round(difference / sqrt(variance), 9) if variance else 0.0
