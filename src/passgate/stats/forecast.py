"""What the gate can be expected to spend and to detect, from the baseline alone."""

from collections.abc import Mapping, Sequence
from math import log
from statistics import NormalDist, harmonic_mean, median_low

import numpy as np
from scipy.special import ndtri

from passgate.errors import UsageError
from passgate.records import Forecast, Outlook, Purpose, Tally
from passgate.records.metrics import Values
from passgate.stats.belief import Belief
from passgate.stats.boundaries import look_levels
from passgate.stats.measures import Measure, Share, shares
from passgate.stats.outcomes import Outcome
from passgate.stats.pairs import Pair
from passgate.stats.rounds import Rounds
from passgate.stats.sequential import SequentialGate, checked_baseline
from passgate.stats.tasktests import MOST_TRIALS_OF_A_TASK, can_be_convicted
from passgate.suite.config import GatePolicy

POWER = 0.8
_MOST_ROUNDS = 100
_SIMULATED_TASKS = 20_000
"""Over all rehearsals of one outlook. Large suites vary little, and so need few."""
_PATHS = 2_000

Counts = list[tuple[int, int]]
ByTask = Mapping[str, Sequence[Values]]


def forecast(
    baseline: Mapping[str, tuple[int, int]], policy: GatePolicy, values: ByTask | None = None
) -> Forecast:
    """The same baseline always gives the same forecast. `values` are for `policy.metrics`."""
    ranked = sorted(checked_baseline(baseline).items(), key=lambda entry: entry[1])
    counts = [count for _, count in ranked]
    seen = [(values or {}).get(task, ()) for task, _ in ranked]
    # Rehearsals know a task by its place.
    slices = {
        name: part.model_copy(
            update={"tasks": [str(n) for n, (task, _) in enumerate(ranked) if task in part.tasks]}
        )
        for name, part in policy.slices.items()
    }
    policy = policy.model_copy(update={"slices": slices})
    if not counts:
        raise UsageError("the baseline has no graded trial to make a forecast from")
    doubled = [(2 * passed, 2 * trials) for passed, trials in counts]
    alternatives = [
        _outlook(counts * 2, policy, seen * 2),
        _outlook(doubled, policy, [[*each, *each] for each in seen]),
    ]
    if policy.max_rounds < _MOST_ROUNDS:
        rounds = min(2 * policy.max_rounds, _MOST_ROUNDS)
        longer = policy.model_copy(update={"max_rounds": rounds})
        alternatives.append(_outlook(counts, longer, seen))
    return Forecast(
        power=POWER,
        now=_outlook(counts, policy, seen),
        alternatives=alternatives,
        reliable_tasks=_reliable(counts, policy),
    )


def rehearse_reuse(
    baseline: Mapping[str, tuple[int, int]],
    touched: Mapping[str, float],
    policy: GatePolicy,
    values: ByTask | None = None,
) -> tuple[float, float]:
    """The trials that a harmless change takes, and how many of them are paid for.

    `touched` is the share of each task's trials that leave their recordings.
    """
    random, tasks = np.random.default_rng(0), sorted(baseline)
    counts = [baseline[task] for task in tasks]
    shapes = Belief.fit(counts).shapes(*np.array(counts, dtype=np.float64).T)
    seen = {task: tuple((values or {}).get(task, ())) for task in tasks}
    tallies = {t: Tally(passed=p, failed=n - p, values=seen[t]) for t, (p, n) in baseline.items()}
    rehearsals = _rehearsals(len(tasks), policy)
    spent = paid = 0
    for _ in range(rehearsals):
        rates = dict(zip(tasks, random.beta(*shapes), strict=True))
        partners = {
            task: [Outcome(bool(place < passed)) for place in random.permutation(trials)]
            for task, (passed, trials) in zip(tasks, counts, strict=True)
        }
        gate, unused = Rounds(tallies, policy, partners), {t: iter(partners[t]) for t in tasks}
        stored = {task: iter(seen[task]) for task in tasks}
        while batch := gate.next_batch():
            spent += len(batch)
            for task, (path, luck) in zip(batch, random.random((len(batch), 2)), strict=True):
                recorded = (
                    None if gate.purpose(task) is Purpose.RETEST else next(unused[task], None)
                )
                live = recorded is None or path < touched[task]
                passed = recorded.passed if recorded and not live else luck < rates[task]
                same = next(stored[task], None) if recorded else None
                own = _drawn(seen[task], random) if live else same
                gate.record(task, "pass" if passed else "fail", touched=bool(live), values=own)
                paid += bool(live)
    return spent / rehearsals, paid / rehearsals


def _drawn(values: Sequence[Values], random: np.random.Generator) -> Values | None:
    return values[int(random.integers(len(values)))] if values else None


def _rehearsals(tasks: int, policy: GatePolicy) -> int:
    """A look at metrics takes much longer than one at counts."""
    return max(5, min(200, _SIMULATED_TASKS // tasks) // (8 if policy.metrics else 1))


def _share(policy: GatePolicy) -> Share:
    return shares(policy, baseline_violates=False)[Measure.PASSES]


def _outlook(counts: Counts, policy: GatePolicy, seen: list[Sequence[Values]]) -> Outlook:
    retests = _reliable(counts, policy) * (MOST_TRIALS_OF_A_TASK - 1)
    further = sum(rounds - policy.max_rounds for rounds in policy.fixed_rounds().values())
    return Outlook(
        tasks=len(counts),
        baseline_trials=median_low(trials for _, trials in counts),
        max_rounds=policy.max_rounds,
        expected_trials=_expected_trials(counts, policy, seen),
        most_trials=len(counts) * policy.max_rounds + further + retests,
        detectable_drop=_Model(counts, policy).detectable_drop(),
    )


def _reliable(counts: Counts, policy: GatePolicy) -> int:
    level = _share(policy).tasks / len(counts)
    return sum(can_be_convicted(Pair(*count, 0, 0), level) for count in counts)


def _expected_trials(counts: Counts, policy: GatePolicy, seen: list[Sequence[Values]]) -> float:
    """By rehearsal: the real gate, on pass rates drawn to fit the baseline."""
    random = np.random.default_rng(0)
    shapes = Belief.fit(counts).shapes(*np.array(counts, dtype=np.float64).T)
    baseline = {str(number): count for number, count in enumerate(counts)}
    values = {str(number): each for number, each in enumerate(seen) if each}
    rehearsals = _rehearsals(len(counts), policy)
    spent = 0
    for _ in range(rehearsals):
        rates = dict(zip(baseline, random.beta(*shapes), strict=True))
        gate = SequentialGate(baseline, policy, values=values)
        while batch := gate.next_batch():
            spent += len(batch)
            for task, luck in zip(batch, random.random(len(batch)), strict=True):
                own = _drawn(values.get(task, ()), random)
                gate.record(task, "pass" if luck < rates[task] else "fail", values=own)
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
