"""Which single tasks moved, allowing for how many were tested."""

from collections import Counter
from functools import lru_cache

import numpy as np

from passgate.stats.exact import (
    ROUNDING,
    Stratum,
    at_most,
    attainable_p_values,
    running_p_value,
    task_p_value,
)
from passgate.stats.pairs import Pair, Pairs

RELIABLE = 2 / 3
"""The baseline pass rate from which a failure is worth a retest."""
MOST_TRIALS_OF_A_TASK = 30
"""Retests end here. It takes 27 failures to convict one of 50 tasks on a baseline of 3 trials."""


class TaskTests:
    """Fisher's test of every task of a finished run.

    Most tasks cannot give a small p-value however their passes fall, so a correction for the
    number of tasks would be far too strict. This one adds up the chances that they really have.
    """

    def __init__(self, pairs: Pairs) -> None:
        self._p_values = {task: task_p_value(pair) for task, pair in pairs.items()}
        strata: Counter[Stratum] = Counter()
        for pair, tasks in Counter(pairs.values()).items():
            strata[Stratum.of(pair)] += tasks
        values = [attainable_p_values(stratum) for stratum in strata]
        chances = [
            tasks * (each - np.concatenate(([0.0], each[:-1])))
            for each, tasks in zip(values, strata.values(), strict=True)
        ]
        order = np.argsort(np.concatenate(values))
        self._attainable = np.concatenate(values)[order]
        self._flukes = np.cumsum(np.concatenate(chances)[order])

    def flukes(self, p_value: float) -> float:
        """How many tasks are expected to reach `p_value` by luck alone."""
        reached = np.searchsorted(self._attainable, p_value * (1 + ROUNDING), side="right")
        return float(self._flukes[reached - 1])

    def risk(self, level: float) -> float:
        """How much of `level` the tests can really use up."""
        within = self._flukes[self._flukes <= level * (1 + ROUNDING)]
        if not within.size:
            return 0.0
        # Tasks that tie are flagged together or not at all.
        candidates = map(self.flukes, self._attainable[: within.size][::-1])
        return next((risk for risk in candidates if at_most(risk, level)), 0.0)

    def any_moved(self, level: float) -> bool:
        return at_most(self.flukes(min(self._p_values.values())), level)

    def moved(self, level: float) -> list[str]:
        """The longest list in which no more than a share `level` is expected to be flukes."""
        ranked = sorted((p, task) for task, p in self._p_values.items() if at_most(p, level))
        while ranked and not at_most(self.flukes(ranked[-1][0]), level * len(ranked)):
            ranked.pop()
        return sorted(task for _, task in ranked)


def broken_so_far(pairs: Pairs, level: float) -> list[str]:
    """The tasks that broke, where trials go on until the answer is clear.

    The step-up rule of Benjamini and Hochberg (1995): it names any task of an unchanged suite
    with chance `level` at most, and needs fewer retests of each when many broke together.
    """
    fallen = ((task, pair) for task, pair in pairs.items() if task_p_value(pair) < level)
    ranked = sorted((running_p_value(pair), task) for task, pair in fallen)
    while ranked and not at_most(ranked[-1][0], level * len(ranked) / len(pairs)):
        ranked.pop()
    return sorted(task for _, task in ranked)


@lru_cache(maxsize=4096)
def can_be_convicted(pair: Pair, level: float) -> bool:
    """Whether a reliable task would reach `level` if it failed every retest that it has left."""
    left = MOST_TRIALS_OF_A_TASK - pair.trials
    return (
        pair.base_rate >= RELIABLE
        and left > 0
        and at_most(running_p_value(pair.plus(0, left)), level)
    )


@lru_cache(maxsize=4096)
def failures_to_convict(pair: Pair, level: float) -> int:
    """In a row, from now on. All that it has left, if those would not do."""
    left = MOST_TRIALS_OF_A_TASK - pair.trials
    enough = (n for n in range(left) if at_most(running_p_value(pair.plus(0, n)), level))
    return next(enough, left)


def looks_broken(pair: Pair) -> bool:
    return 2 * pair.passed * pair.base_trials < pair.base_passed * pair.trials
