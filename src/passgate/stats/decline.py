"""Slow decline: whether the newest baseline is worse than the earlier ones by more than chance.

Baselines share trials through reuse, so they are never pooled. One test takes two of them, which
differ by less than it allows for if they share some. The other follows each trial's place through
all of them, which thin baselines need, and takes its variance from how those places differ.
"""

from collections.abc import Mapping, Sequence
from itertools import groupby
from math import sqrt
from statistics import fmean
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from passgate.stats.exact import at_most, suite_p_value
from passgate.stats.pairs import Pair, profile_of

Counts = Mapping[str, tuple[int, int]]
"""The passes and the graded trials of each task, by a name that changes when it is edited."""
Grades = Mapping[str, str]
"""By the same names, a letter for each trial in its place: `p`, `f`, or another for an error.
It is a capital if the trial was drawn for this baseline, in whole or in part."""


class Fall(NamedTuple):
    best: int
    """The place of the earlier baseline."""
    drop: float
    tasks: int
    p_value: float


def change(before: Counts, after: Counts) -> float | None:
    pairs = pairs_of(before, after).values()
    return round(fmean(pair.difference for pair in pairs), 14) + 0.0 if pairs else None


def slow_decline(
    earlier: Sequence[Counts],
    now: Counts,
    alpha: float,
    standing: int | None = None,
    grades: Sequence[Grades] = (),
) -> Fall | None:
    """`earlier` has the oldest first. A decline from the one at `standing` has been found before,
    and later baselines must not wear that away. `grades` are of `earlier` and then of `now`."""
    # Of baselines in a row that reuse left alike, the last is nearest to the cause.
    places = [list(alike)[-1] for _, alike in groupby(range(len(earlier)), earlier.__getitem__)]
    if not places:
        return None
    best = min(reversed(places), key=lambda place: _score(earlier[place], now))
    # One factor is for having picked the best, and the other for looking after every merge.
    strict = alpha / 2 / len(places) / (len(places) + 1)
    for place, level in ((best, strict), (standing, alpha / 2)):
        if place is not None:
            pairs = pairs_of(earlier[place], now)
            if at_most(p_value := suite_p_value(profile_of(pairs)), level):
                return Fall(place, -(change(earlier[place], now) or 0), len(pairs), p_value)
    if grades and grades[-1]:
        first, p_value = _steepest(grades)
        drop = -(change(earlier[first], now) or 0)
        if drop > 0 and at_most(p_value, strict):
            return Fall(first, drop, len(pairs_of(earlier[first], now)), p_value)
    return None


def _steepest(grades: Sequence[Grades]) -> tuple[int, float]:
    """The baseline from which the grades slope down most clearly, with that slope's p-value.

    The draws in one place have a slope, which is as likely up as down if nothing got worse,
    whatever they share. So the sum of the slopes is held to the sum of their squares.
    """
    sizes = {task: len(own) for task, own in grades[-1].items()}
    draws, passes, products = np.zeros((3, sum(sizes.values())))
    is_unseen, found = np.ones(len(draws), dtype=bool), []
    for place, each in reversed(list(enumerate(grades))):
        row = "".join(each.get(task, "")[:size].ljust(size) for task, size in sizes.items())
        letters, plain = (np.frombuffer(text.encode(), dtype="S1") for text in (row, row.lower()))
        passed, failed = (is_unseen & (plain == letter) for letter in (b"p", b"f"))
        products -= draws * passed
        draws, passes, is_unseen = draws + (passed | failed), passes + passed, letters != plain
        slopes = products + passes * (draws - 1) / 2
        spread = sqrt(slopes @ slopes)
        found.append((float(ndtr(slopes.sum() / spread)) if spread else 1.0, -place))
    p_value, latest = min(found[1:])
    return -latest, p_value


def pairs_of(before: Counts, after: Counts) -> dict[str, Pair]:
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
