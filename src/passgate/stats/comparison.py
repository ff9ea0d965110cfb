"""The figures of a comparison. No verdict rests on them."""

from collections.abc import Sequence

from passgate.records import Figures, Statistics, TaskComparison
from passgate.stats.estimates import figures, usual_ks
from passgate.stats.look import Look
from passgate.stats.metrics import MetricTest
from passgate.stats.pairs import Pair
from passgate.stats.rates import Passes
from passgate.stats.sides import Sides
from passgate.stats.slices import SliceTest
from passgate.stats.tasktests import TaskTests
from passgate.stats.trials import Tallies


def statistics(look: Look, ks: Sequence[int] = ()) -> Statistics:
    sides, passes = look.sides, next(iter(look.all(Passes)), None)
    both = (sides.partners, sides.candidate.tallies)
    fewest = [min(side[task].graded for task in sides.pairs) for side in both if sides.pairs]
    ks = ks or usual_ks(max(fewest, default=1))
    counts = Statistics(
        ungraded_tasks=sides.ungraded,
        violating_tasks=sides.violating,
        baseline=_figures(sides, both[0], ks),
        candidate=_figures(sides, both[1], ks),
        tasks=_rows(sides, passes),
    )
    if not passes:
        return counts
    found, difference, improved = passes.found, passes.difference, _improved(sides)
    moved = {*improved, *found.broken}
    flaky = [
        task
        for task, pair in passes.retested.items()
        if 0 < pair.base_passed < pair.base_trials or 0 < pair.passed < pair.trials
        if task not in moved
    ]
    gated = [test.comparison() for test in look.all(MetricTest) if test.metric.sides]
    return counts.model_copy(
        update={
            "difference": difference.mean,
            "interval": (difference.low, difference.high),
            "confidence": 1 - 2 * sides.policy.alpha,
            "possible_drop": difference.possible_drop,
            "p_value": found.p_value,
            "paired": sides.pairing is not None,
            "suite_dropped": found.suite_dropped,
            "broken_tasks": found.broken,
            "improved_tasks": improved,
            "flaky_tasks": flaky,
            "metrics": gated + [metric.comparison() for metric in look.ungated],
            "slices": [row for test in look.all(SliceTest) if (row := test.comparison())],
        }
    )


def _figures(sides: Sides, tallies: Tallies, ks: Sequence[int]) -> Figures:
    """Both rates cover the same tasks, or errors on the hardest would look like a rise."""
    whole = figures(tallies, ks)
    if len(sides.pairs) in (0, len(tallies)):
        return whole
    compared = figures({task: tallies[task] for task in sides.pairs}, ks)
    rates = ("pass_rate", "interval", "pass_at_k", "pass_hat_k")
    return whole.model_copy(update={name: getattr(compared, name) for name in rates})


def _rows(sides: Sides, passes: Passes | None) -> list[TaskComparison]:
    rows = []
    for task, after in sides.candidate.tallies.items():
        pair = passes.retested.get(task) if passes else None
        # Retests are held to the whole baseline.
        whole = sides.baseline.tallies[task]
        before = sides.partners[task] if pair == sides.pairs.get(task) else whole
        rows.append(
            TaskComparison(
                task=task,
                baseline=whole,
                candidate=after,
                partners=None if before == whole else before,
                difference=pair.rate - (before.rate or 0) if pair else None,
                p_value=passes.looks.p_value(pair) if passes and pair else None,
            )
        )
    return sorted(rows, key=lambda row: (row.difference or 0.0, row.p_value or 0.0))


def _improved(sides: Sides) -> list[str]:
    """Praise blocks nothing, so it is held to the interval's looser standard."""
    # Had the errors gone the other way, the rise might be gone.
    cautious: dict[str, Pair] = {
        task: pair.plus(0, sides.candidate.tallies[task].errors).swapped()
        for task, pair in sides.pairs.items()
    }
    return TaskTests(cautious).moved(2 * sides.policy.alpha)
