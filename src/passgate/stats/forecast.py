"""What the gate can be expected to spend and to detect, from the baseline alone."""

from collections.abc import Mapping
from math import log
from statistics import NormalDist, harmonic_mean, median_low

import numpy as np
from scipy.special import ndtri

from passgate.errors import UsageError
from passgate.records import Forecast, Outlook
from passgate.stats.belief import Belief
from passgate.stats.boundaries import look_levels
from passgate.stats.measures import Measure, Share, shares
from passgate.stats.pairs import Pair
from passgate.stats.sequential import SequentialGate, checked_baseline
from passgate.stats.tasktests import MOST_TRIALS_OF_A_TASK, can_be_convicted
from passgate.suite.config import GatePolicy

POWER = 0.8
_MOST_ROUNDS = 100
_SIMULATED_TASKS = 20_000
"""Over all rehearsals of one outlook. Large suites vary little, and so need few."""
_PATHS = 2_000

Counts = list[tuple[int, int]]


def forecast(baseline: Mapping[str, tuple[int, int]], policy: GatePolicy) -> Forecast:
    """The same baseline always gives the same forecast."""
    counts = sorted(checked_baseline(baseline).values())
    if not counts:
        raise UsageError("the baseline has no graded trial to make a forecast from")
    alternatives = [
        _outlook(counts * 2, policy),
        _outlook([(2 * passed, 2 * trials) for passed, trials in counts], policy),
    ]
    if policy.max_rounds < _MOST_ROUNDS:
        rounds = min(2 * policy.max_rounds, _MOST_ROUNDS)
        alternatives.append(_outlook(counts, policy.model_copy(update={"max_rounds": rounds})))
    return Forecast(
        power=POWER,
        now=_outlook(counts, policy),
        alternatives=alternatives,
        reliable_tasks=_reliable(counts, policy),
    )


def _share(policy: GatePolicy) -> Share:
    return shares(policy, baseline_violates=False)[Measure.PASSES]


def _outlook(counts: Counts, policy: GatePolicy) -> Outlook:
    retests = _reliable(counts, policy) * (MOST_TRIALS_OF_A_TASK - 1)
    return Outlook(
        tasks=len(counts),
        baseline_trials=median_low(trials for _, trials in counts),
        max_rounds=policy.max_rounds,
        expected_trials=_expected_trials(counts, policy),
        most_trials=len(counts) * policy.max_rounds + retests,
        detectable_drop=_Model(counts, policy).detectable_drop(),
    )


def _reliable(counts: Counts, policy: GatePolicy) -> int:
    level = _share(policy).tasks / len(counts)
    return sum(can_be_convicted(Pair(*count, 0, 0), level) for count in counts)


def _expected_trials(counts: Counts, policy: GatePolicy) -> float:
    """By rehearsal: the real gate, on pass rates drawn to fit the baseline."""
    random = np.random.default_rng(0)
    shapes = Belief.fit(counts).shapes(*np.array(counts, dtype=np.float64).T)
    baseline = {str(number): count for number, count in enumerate(counts)}
    rehearsals = min(200, max(5, _SIMULATED_TASKS // len(counts)))
    spent = 0
    for _ in range(rehearsals):
        rates = dict(zip(baseline, random.beta(*shapes), strict=True))
        gate = SequentialGate(baseline, policy)
        while batch := gate.next_batch():
            spent += len(batch)
            for task, luck in zip(batch, random.random(len(batch)), strict=True):
                gate.record(task, "pass" if luck < rates[task] else "fail")
    return spent / rehearsals


class _Model:
    """The suite test's looks with normal noise: rehearsing every size of drop would be slow."""

    def __init__(self, counts: Counts, policy: GatePolicy) -> None:
        self._policy = policy
        self._belief = Belief.fit(counts)
        self._tasks = len(counts)
        self._base_trials = harmonic_mean([trials for _, trials in counts])
        wins, losses = self._belief.shapes(*np.array(counts, dtype=np.float64).T)
        rates = wins / (wins + losses)
        self._rate = float(rates.mean())
        self._square = float((rates * (wins + 1) / (wins + losses + 1)).mean())
        """The mean of the squared rates."""
        self._rounds = np.arange(1, policy.max_rounds + 1)
        noise = np.random.default_rng(0).standard_normal((_PATHS, policy.max_rounds + 1))
        self._baseline_noise = noise[:, :1] / np.sqrt(self._base_trials * self._tasks)
        self._noise = noise[:, 1:].cumsum(axis=1) / self._rounds / np.sqrt(self._tasks)

    def detectable_drop(self) -> float | None:
        missed, caught = 0.0, self._belief.suite_rate
        if not caught or self._power(caught) < POWER:
            return None
        while caught - missed > 0.0005:
            drop = (missed + caught) / 2
            missed, caught = (missed, drop) if self._power(drop) >= POWER else (drop, caught)
        return round(caught, 3)

    def _power(self, drop: float) -> float:
        alpha, detect = self._policy.alpha, self._policy.detect
        kept, rounds, base = 1 - self._belief.loss(drop), self._rounds, self._base_trials
        before, after = self._rate - self._square, kept * self._rate - kept**2 * self._square
        differences = -drop + np.sqrt(before) * self._baseline_noise + np.sqrt(after) * self._noise

        pooled = (base + kept * rounds) / (base + rounds)
        step = (1 / rounds + 1 / base) / self._tasks
        trials = base + rounds
        within = pooled * self._rate - pooled**2 * self._square
        within -= (base * before + rounds * after) / trials**2
        by_chance = np.sqrt(np.maximum(within, 0) * trials / (trials - 1) * step)
        levels = look_levels(_share(self._policy).suite, round(base, 1), len(rounds))
        blocks = differences < ndtri(levels) * by_chance - step / 2

        variance = (before / base + after / rounds) / self._tasks
        z = NormalDist().inv_cdf(1 - alpha)
        ruled_out = differences > z * np.sqrt(variance + (z / rounds / self._tasks) ** 2) - detect
        unlikely = differences > -log(2 * alpha) * variance / detect - detect / 2
        first = (blocks | (ruled_out & unlikely)).argmax(axis=1)
        return float(blocks[np.arange(_PATHS), first].mean())
