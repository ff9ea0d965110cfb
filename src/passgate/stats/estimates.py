"""Figures for one run. Only the standard library is used, so that `run` stays small.

pass@k is the unbiased estimator of Chen et al. (2021), "Evaluating Large Language Models Trained
on Code"; pass^k is that of Yao et al. (2024), "tau-bench".
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from math import fsum, prod, sqrt
from statistics import NormalDist

from passgate.errors import UsageError
from passgate.records import Figures, Tally

RATE_CONFIDENCE = 0.95
_Z = NormalDist().inv_cdf((1 + RATE_CONFIDENCE) / 2)

Estimator = Callable[[int, int, int], float | None]


def pass_hat_k(passed: int, graded: int, k: int) -> float | None:
    """The chance that k trials all pass; None if there are fewer than k to judge by."""
    if k < 1:
        raise UsageError(f"k must be 1 or more, not {k}")
    if k > graded:
        return None
    return prod((passed - n) / (graded - n) for n in range(k)) if k <= passed else 0.0


def pass_at_k(passed: int, graded: int, k: int) -> float | None:
    """The chance that at least one of k trials passes; None if there are fewer than k."""
    all_fail = pass_hat_k(graded - passed, graded, k)
    return None if all_fail is None else 1 - all_fail


def rate_interval(passed: int, graded: int) -> tuple[float, float]:
    """Wilson's 95% interval for one task's pass rate."""
    return wilson(passed / graded, graded) if graded else (0.0, 1.0)


def error_rate(tallies: Mapping[str, Tally]) -> float:
    """The share of the trials that ran and stayed ungraded."""
    errors = sum(tally.errors for tally in tallies.values())
    if not errors:
        return 0.0
    return errors / (errors + sum(tally.graded for tally in tallies.values()))


def touched_error_rate(tallies: Mapping[str, Tally]) -> float:
    """Among the trials that left their recordings. Reused ones would hide an outage."""
    errors = sum(tally.touched_errors for tally in tallies.values())
    return errors / sum(tally.touched for tally in tallies.values()) if errors else 0.0


def has_outage(tallies: Mapping[str, Tally], max_error_rate: float) -> bool:
    """Without what a check cannot grade, which would be the same in another run."""
    passing = {
        task: tally.model_copy(
            update={
                "passed": tally.passed + tally.ungradable,
                "errors": tally.errors - tally.ungradable,
                "touched_errors": max(tally.touched_errors - tally.ungradable, 0),
            }
        )
        for task, tally in tallies.items()
        if tally.ungradable
    }
    tallies = {**tallies, **passing}
    return max(error_rate(tallies), touched_error_rate(tallies)) > max_error_rate


def usual_ks(trials: int) -> list[int]:
    """1, 2, 4 and so on, up to `trials`."""
    return [2**power for power in range(max(trials, 1).bit_length())]


def figures(tallies: Mapping[str, Tally], ks: Sequence[int] = ()) -> Figures:
    """Totals, and rates in which every task weighs the same."""
    counts = Counter((tally.passed, tally.graded) for tally in tallies.values() if tally.graded)
    ks = ks or usual_ks(min((graded for _, graded in counts), default=1))
    rate = _mean(pass_hat_k, counts, 1)
    return Figures(
        passed=sum(tally.passed for tally in tallies.values()),
        failed=sum(tally.failed for tally in tallies.values()),
        errors=sum(tally.errors for tally in tallies.values()),
        missing=sum(tally.missing for tally in tallies.values()),
        tasks=len(tallies),
        graded_tasks=counts.total(),
        pass_rate=rate,
        interval=None if rate is None else wilson(rate, _effective_trials(counts)),
        pass_at_k={str(k): _mean(pass_at_k, counts, k) for k in ks},
        pass_hat_k={str(k): _mean(pass_hat_k, counts, k) for k in ks},
    )


def _mean(estimator: Estimator, counts: Counter[tuple[int, int]], k: int) -> float | None:
    terms = []
    for (passed, graded), tasks in counts.items():
        value = estimator(passed, graded, k)
        if value is None:
            # A mean over the other tasks would describe another suite.
            return None
        terms.append(value * tasks)
    return fsum(terms) / counts.total() if terms else None


def _effective_trials(counts: Counter[tuple[int, int]]) -> float:
    """How many trials of one task would be as precise as the mean of these tasks' rates."""
    return counts.total() ** 2 / fsum(tasks / graded for (_, graded), tasks in counts.items())


def wilson(rate: float, trials: float) -> tuple[float, float]:
    pull = _Z**2 / trials
    centre = (rate + pull / 2) / (1 + pull)
    margin = sqrt(pull * rate * (1 - rate) + pull**2 / 4) / (1 + pull)
    return (0.0 if rate == 0 else centre - margin, 1.0 if rate == 1 else centre + margin)
