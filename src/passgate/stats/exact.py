"""Exact one-sided tests of "the candidate is no worse".

If both sides are the same agent, then which of a task's pooled passes fell to the candidate is
a hypergeometric draw, whatever the task's true rate. Both tests rest on that alone.
"""

from collections import Counter
from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache
from math import ceil, exp, gcd, lcm, sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.fft import irfft, next_fast_len, rfft
from scipy.optimize import brentq
from scipy.special import gammaln

from passgate.stats.pairs import Pair, Profile

Floats = NDArray[np.float64]

ROUNDING = 1e-9
_FINEST_GRID = 4096
"""Steps to the spread of the suite's score. It bounds the work when trial counts are unequal."""
_FEW_TASKS = 8
"""Up to this many like tasks are quicker convolved directly than by an FFT of their own."""
_WINDOW = 9
"""In spreads. By Hoeffding's inequality less than 1e-17 of a distribution lies outside."""


def at_most(p_value: float, level: float) -> bool:
    """`<=`, where a p-value such as 1/20 may have been rounded up."""
    return p_value <= level * (1 + ROUNDING)


class Stratum(NamedTuple):
    """What a task's test takes as given."""

    base_trials: int
    trials: int
    passes: int

    @classmethod
    def of(cls, pair: Pair) -> "Stratum":
        return cls(pair.base_trials, pair.trials, pair.base_passed + pair.passed)

    @property
    def fewest(self) -> int:
        """The fewest passes that can fall to the candidate."""
        return max(0, self.passes - self.base_trials)

    @property
    def span(self) -> int:
        return min(self.trials, self.passes) - self.fewest


@lru_cache(maxsize=32768)
def _log_chances(stratum: Stratum) -> Floats:
    """Of each number of passes that the candidate can have, from the fewest up."""
    ours = stratum.fewest + np.arange(stratum.span + 1)
    theirs = stratum.passes - ours
    cells = [ours, stratum.trials - ours, theirs, stratum.base_trials - theirs]
    ways = -gammaln(np.array(cells) + 1.0).sum(axis=0)
    return np.asarray(ways - np.logaddexp.reduce(ways))


@lru_cache(maxsize=32768)
def attainable_p_values(stratum: Stratum) -> Floats:
    """Every p-value that a task's test can give, smallest first."""
    cumulative = np.cumsum(np.exp(_log_chances(stratum)))
    return np.asarray(cumulative / cumulative[-1])


@lru_cache(maxsize=65536)
def task_p_value(pair: Pair) -> float:
    """Fisher's exact test."""
    stratum = Stratum.of(pair)
    return float(attainable_p_values(stratum)[pair.passed - stratum.fewest])


def running_p_value(pair: Pair) -> float:
    """Fisher's test, raised so that it may be looked at after every trial of the candidate.

    Take the first trial at which Fisher's p-value falls to some level while the candidate has x
    passes. A better baseline gets there no later, and has more pooled passes when it does, so
    the pooled counts at which different baselines get there exclude each other, and the chances
    add up to that level at most. Giving x a share 1/((x+1)(x+2)) of the level covers every x.
    """
    return min(1.0, task_p_value(pair) * (pair.passed + 1) * (pair.passed + 2))


def suite_p_value(profile: Profile) -> float:
    """The chance of a mean difference as low as this one, given each task's pooled passes."""
    return _suite_p_value(tuple(profile.items()))


@lru_cache(maxsize=256)
def _suite_p_value(profile: tuple[tuple[Pair, int], ...]) -> float:
    strata: Counter[Stratum] = Counter()
    for pair, tasks in profile:
        stratum = Stratum.of(pair)
        if stratum.span:
            strata[stratum] += tasks
    if not strata:
        return 1.0
    steps = _grid_steps(strata)
    observed = 0
    for pair, tasks in profile:
        stratum = Stratum.of(pair)
        observed += tasks * round(steps.get(stratum, 0) * (pair.passed - stratum.fewest))
    return _SuiteScore(strata, steps).chance_of_at_most(observed)


def _grid_steps(strata: Counter[Stratum]) -> dict[Stratum, float]:
    """How far one pass moves the suite's score, which is the difference on a grid of integers.

    A pass that changes sides moves its task's difference by 1/trials + 1/base_trials. With equal
    counts every step is 1, and the score is the candidate's passes. Where the grid that fits all
    counts would be too fine, each task's score is rounded; the test of that score is still exact.
    """
    sizes = {stratum[:2] for stratum in strata}
    if len(sizes) == 1:
        return dict.fromkeys(strata, 1.0)
    moves = {size: Fraction(sum(size), size[0] * size[1]) for size in sizes}
    fitting = Fraction(
        gcd(*(move.numerator for move in moves.values())),
        lcm(*(move.denominator for move in moves.values())),
    )
    spread = _spread(strata, {stratum: float(moves[stratum[:2]]) for stratum in strata})
    unit = max(fitting, Fraction(spread / _FINEST_GRID))
    steps = {size: float(move / unit) for size, move in moves.items()}
    return {stratum: steps[stratum[:2]] for stratum in strata}


def _spread(strata: Counter[Stratum], steps: dict[Stratum, float]) -> float:
    """The scale in Hoeffding's inequality: a hypergeometric count is a sum of `span` coins."""
    return sqrt(sum(tasks * each.span * steps[each] ** 2 for each, tasks in strata.items()))


class _SuiteScore:
    """The distribution of the sum of the tasks' scores: a convolution, done by FFT.

    An FFT cannot resolve chances under 1e-16. So the distribution is first tilted, each score's
    chance times exp(tilt * score), until the observed score is a typical one, and the tilt is
    taken out again afterwards.
    """

    def __init__(self, strata: Counter[Stratum], steps: dict[Stratum, float]) -> None:
        self._tasks = np.array(list(strata.values()))
        self._sizes = np.array([stratum.span + 1 for stratum in strata])
        self._starts = np.cumsum(self._sizes) - self._sizes
        self._logs = np.concatenate([_log_chances(stratum) for stratum in strata])
        passes = np.arange(len(self._logs)) - self._starts.repeat(self._sizes)
        step = np.repeat([steps[stratum] for stratum in strata], self._sizes)
        self._scores = np.rint(passes * step).astype(np.int64)
        self._highest = int(self._tasks @ self._scores[self._starts + self._sizes - 1])
        # Rounding moves each task's score by up to half a step.
        self._window = ceil(_WINDOW * (_spread(strata, steps) + sqrt(strata.total())))

    def chance_of_at_most(self, observed: int) -> float:
        if observed >= self._highest:
            return 1.0
        tilt = self._tilt_towards(observed + 0.5)
        chances, log_scale = self._tilted(tilt)
        size = next_fast_len(min(self._highest + 1, self._window), real=True)
        first = 0 if size > self._highest else max(0, round(self._mean(tilt)) - size // 2)
        scores = np.arange(first, min(observed + 1, first + size))
        tail = self._convolved(chances, size)[scores % size] @ np.exp(tilt * (observed - scores))
        return min(1.0, max(0.0, float(tail)) * exp(log_scale - tilt * observed))

    def _tilted(self, tilt: float) -> tuple[Floats, float]:
        """Each stratum's tilted chances, and the log of all that they were divided by."""
        logs = self._logs + tilt * self._scores
        peaks = np.maximum.reduceat(logs, self._starts)
        weights = np.exp(logs - peaks.repeat(self._sizes))
        totals = np.add.reduceat(weights, self._starts)
        return weights / totals.repeat(self._sizes), float(self._tasks @ (peaks + np.log(totals)))

    def _mean(self, tilt: float) -> float:
        chances, _ = self._tilted(tilt)
        return float(self._tasks @ np.add.reduceat(chances * self._scores, self._starts))

    def _tilt_towards(self, score: float) -> float:
        gentle, steep = 0.0, -_WINDOW / self._window
        if self._mean(gentle) <= score:
            return gentle
        while self._mean(steep) > score:
            gentle, steep = steep, steep * 4
        return float(
            brentq(lambda tilt: self._mean(tilt) - score, steep, gentle, xtol=0.5 / self._window)
        )

    def _convolved(self, chances: Floats, size: int) -> Floats:
        """The chance of each total, modulo `size`."""
        spectrum = np.ones(size // 2 + 1, dtype=np.complex128)
        for chunk, times in self._chunks(chances, size // 8):
            folded = np.bincount(np.arange(len(chunk)) % size, chunk, size)
            spectrum *= rfft(folded) ** times
        return np.asarray(irfft(spectrum, size))

    def _chunks(self, chances: Floats, length: int) -> Iterator[tuple[Floats, int]]:
        """Distributions, and how often each is added. Short ones are joined, to save FFTs."""
        joined = np.ones(1)
        for start, size, tasks in zip(self._starts, self._sizes, self._tasks, strict=True):
            part = slice(start, start + size)
            single = np.bincount(self._scores[part], chances[part]).astype(np.float64)
            if tasks > _FEW_TASKS or len(single) * tasks > length:
                yield single, int(tasks)
                continue
            for _ in range(tasks):
                joined = np.convolve(joined, single)
            if len(joined) > length:
                yield joined, 1
                joined = np.ones(1)
        yield joined, 1
