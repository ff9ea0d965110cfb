"""Whether a number that each trial has, such as its cost, got worse than is tolerated.

Each trial is set against one of the baseline's of the same task, and gives an *excess*: how much
worse it is than that one's value plus the tolerance. The test bets on the excesses being positive
(Waudby-Smith and Ramdas, 2024). They are cut off at a bound, so no outlier wins much, and where
the bet is no better than fair it multiplies its stake by 1/p with chance p at most, however skewed
the values are and however often it is looked at (Ville, 1939).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import exp, inf, log
from statistics import fmean
from typing import Self

import numpy as np

from passgate.records import Code, Finding, MetricComparison
from passgate.records.metrics import SPENDING, worse_sign
from passgate.stats.drift import STEADY, repeats
from passgate.stats.exact import Floats
from passgate.stats.measures import metric_level
from passgate.stats.sides import Drop, Sides, Test, Wanted
from passgate.stats.trials import Sample
from passgate.suite.strict import Margin

_STAKES = np.array([0.15, 0.4, 0.7, 0.95])
_BOUNDS = (1, 0.3)
"""Of the largest excess. The first suits large changes, and the second small ones."""
_BETS = len(_STAKES) * len(_BOUNDS)
_PARTS = (0.05, 0.25)
_LARGEST_RATIO = 10
_STANDARD_ERRORS = 2
"""Standard errors by which the total must be too high, where a few tasks account for it."""
_LARGE = {"cost": Margin(share=0.5), "tokens": Margin(share=0.5), "seconds": Margin(1, 0.5)}
"""A rise that is told even if `gate.metrics` does not name it."""


@dataclass(frozen=True)
class Metric:
    name: str
    sides: list[tuple[list[float], list[float]]]
    """For each task that has it on both sides, the baseline's values and the candidate's."""
    pairs: Floats
    starts: list[int]
    """Where each task's pairs begin."""
    lacking: int
    """The candidate's graded trials that have no value, in tasks whose baseline has one."""
    lost: list[tuple[int, int]]
    """For each task whose baseline always has a value, the passes without one and all passes."""
    is_new: bool
    """Only the candidate has it."""

    @classmethod
    def of(cls, name: str, baseline: Sample, candidate: Sample) -> "Metric":
        sides, starts, lacking, lost, seen = [], [], 0, [], False
        pairs: list[tuple[float, float]] = []
        for task, now in candidate.tallies.items():
            then, since = (
                [each.values if each.graded else {} for each in side.values[task]]
                for side in (baseline, candidate)
            )
            before, after = ([e[name] for e in side if name in e] for side in (then, since))
            sides += [(before, after)] if before and after else []
            lacking += now.graded - len(after) if before else 0
            if before and len(before) == sum(map(bool, then)):
                lost.append((max(now.passed - len(after), 0), now.passed))
            seen |= bool(after)
            both = zip(then, since, strict=False)
            if own := [(old[name], new[name]) for old, new in both if name in old and name in new]:
                starts.append(len(pairs))
                pairs += own
        is_new = seen and not sides
        return cls(name, sides, np.array(pairs).reshape(-1, 2), starts, lacking, lost, is_new)

    @cached_property
    def means(self) -> tuple[float, float]:
        before, after = (fmean(fmean(each[side]) for each in self.sides) for side in (0, 1))
        return before, after

    def is_beyond(self, margin: Margin) -> bool:
        before, after = self.means
        worse_by = (after - before) * worse_sign(self.name)
        return worse_by > margin.at(before) + 1e-9 * abs(before)

    def p_value(self, margin: Margin) -> float:
        if not len(excesses := self._excesses(margin)):
            return 1.0
        on_some = _on_some_tasks(excesses, self.starts) if self._is_far_beyond(margin) else -inf
        return _p_value(_on_all_tasks(excesses), on_some)

    def is_worse(self, margin: Margin, level: float) -> bool:
        """Many small losses can win the bet while a few large gains make up for them."""
        return bool(self.sides) and self.is_beyond(margin) and self.p_value(margin) <= level

    def is_in_doubt(self, margin: Margin, level: float) -> bool:
        """Whether more trials may well show that it is worse."""
        if not len(self.pairs):
            return False
        if any(lost for lost, _ in self.lost):
            return True
        excesses = self._excesses(margin)
        error = excesses.std() / np.sqrt(len(excesses))
        return bool(
            self.is_beyond(margin) or excesses.mean() + error > 1e-9 or self.is_scant(level)
        )

    def has_gaps(self, limit: float) -> bool:
        """Values that the change took away, as a model without a price does, may be the worst."""
        lost, passes = (sum(each[place] for each in self.lost) for place in (0, 1))
        return lost > limit * passes or any(1 < lost == passes for lost, passes in self.lost)

    def is_scant(self, level: float) -> bool:
        """Whether not even the worst values could have shown anything."""
        return (
            not len(self.pairs) or _p_value(_on_all_tasks(np.ones(len(self.pairs))), -inf) > level
        )

    def comparison(self) -> MetricComparison:
        before, after = self.means
        return MetricComparison(name=self.name, before=before, after=after, pairs=len(self.pairs))

    def finding(self, code: Code, **figures: float | str) -> Finding:
        before, after = self.means
        return Finding(
            code=code, figures={"name": self.name, "before": before, "after": after, **figures}
        )

    def _is_far_beyond(self, margin: Margin) -> bool:
        before, after = self.pairs.T
        worse_by = (after - before) * worse_sign(self.name)
        tasks = np.split(worse_by - margin.amount - margin.share * np.abs(before), self.starts[1:])
        variance = sum(e.var(ddof=1) / len(e) if len(e) > 1 else e[0] ** 2 for e in tasks)
        return bool(sum(each.mean() for each in tasks) > _STANDARD_ERRORS * np.sqrt(variance))

    def _excesses(self, margin: Margin) -> Floats:
        """From -1 to 1."""
        before, after = self.pairs.T
        allowed = margin.amount + margin.share * np.abs(before)
        if self.name in SPENDING:
            ratios = np.log((after + 1e-12) / (before + allowed + 1e-12))
            return np.asarray(np.clip(ratios / log(_LARGEST_RATIO), -1, 1))
        widest = np.ptp(self.pairs) + allowed.max() if len(before) else 0
        return np.asarray((before - allowed - after) / (widest or 1))


def _winnings(excesses: Floats) -> Floats:
    """The logarithm of what each bet makes of its stake, for each pair."""
    cut = np.array([np.clip(excesses / bound, -1, 1) for bound in _BOUNDS])
    return np.asarray(np.log1p(_STAKES[:, None, None] * cut).reshape(_BETS, -1))


def _mean(logarithms: Floats) -> Floats:
    """That of the first axis, as a logarithm too."""
    return np.asarray(np.logaddexp.reduce(logarithms, axis=0) - log(len(logarithms)))


def _on_all_tasks(excesses: Floats) -> float:
    return float(_mean(_winnings(excesses).sum(axis=1)))


def _on_some_tasks(excesses: Floats, starts: list[int]) -> float:
    """Each task is bet on with only a part of the stake, so those that held lose little."""
    by_task = np.add.reduceat(_winnings(excesses), starts, axis=1)
    hedged = [np.logaddexp(log(1 - part), log(part) + by_task).sum(axis=1) for part in _PARTS]
    return float(_mean(np.concatenate(hedged)))


def _p_value(*bets: float) -> float:
    return exp(min(0.0, -float(_mean(np.array(bets)))))


@dataclass(frozen=True)
class MetricTest(Test):
    """Of one that `gate.metrics` names."""

    sides: Sides
    metric: Metric

    @classmethod
    def of(cls, sides: Sides) -> list[Self]:
        names = sides.policy.metrics if sides.pairs else ()
        return [cls(sides, Metric.of(name, sides.baseline, sides.candidate)) for name in names]

    def find(self) -> list[Finding]:
        is_worse = self.metric.is_worse(self._margin, self._level)
        return (
            [self.metric.finding(Code.METRIC_WORSE, tolerance=self._tolerance)] if is_worse else []
        )

    def drops(self) -> list[Drop]:
        return [_MetricDrop(self.sides, self.metric)]

    def in_doubt(self) -> bool:
        return self.metric.is_in_doubt(self._margin, self._level)

    def doubts(self) -> list[Finding]:
        why = self._why_unmeasured()
        return [Finding.of(Code.METRIC_UNMEASURED, name=self.metric.name, why=why)] if why else []

    def remarks(self, blocks: Sequence[Finding]) -> list[Finding]:
        metric = self.metric
        if metric.is_new:
            return [Finding.of(Code.NOT_COMPARED, name=metric.name)]
        if self.blocks or self._why_unmeasured() or not metric.is_beyond(self._margin):
            return []
        return [metric.finding(Code.METRIC_UNSURE, tolerance=self._tolerance)]

    def comparison(self) -> MetricComparison:
        tested = {"tolerance": self._tolerance, "p_value": self.metric.p_value(self._margin)}
        return self.metric.comparison().model_copy(update=tested)

    def _why_unmeasured(self) -> str | None:
        metric = self.metric
        if metric.is_new:
            return None
        if not metric.sides or metric.lacking > len(metric.pairs):
            return "no-values"
        if metric.has_gaps(self.sides.policy.max_error_rate):
            return "values-lost"
        is_scant = metric.is_beyond(self._margin) and metric.is_scant(self._level)
        return "too-few-values" if is_scant else None

    @property
    def _tolerance(self) -> float | str:
        return self.sides.policy.metrics[self.metric.name]

    @property
    def _margin(self) -> Margin:
        return Margin.parse(self._tolerance)

    @property
    def _level(self) -> float:
        return metric_level(self.sides.policy)


class _MetricDrop(Drop):
    def __init__(self, sides: Sides, metric: Metric) -> None:
        self.sides = sides
        self.metric = metric.name
        self.accused = list(sides.pairs)
        self._worse_by = metric.means[1] - metric.means[0]

    def screen(self, base: Sample) -> Wanted | None:
        assert self.metric
        if lacking := repeats(self.sides, base, self.accused, retests=False):
            return lacking
        theirs = Metric.of(self.metric, self.sides.baseline, base)
        is_steady = (
            not theirs.sides or (theirs.means[1] - theirs.means[0]) / self._worse_by <= STEADY
        )
        return {} if is_steady else None

    def top_up(self, base: Sample) -> Wanted:
        return {}

    def fallen(self, base: Sample) -> list[str]:
        return []


def ungated(sides: Sides) -> list[Metric]:
    """Those that `gate.metrics` does not name, which are only compared."""
    trials = (each for own in sides.candidate.outcomes.values() for each in own)
    names = {name for each in trials for name in each.values} - sides.policy.metrics.keys()
    found = (Metric.of(name, sides.baseline, sides.candidate) for name in sorted(names))
    return [each for each in found if each.sides]


def large_rises(metrics: Sequence[Metric], alpha: float) -> list[Finding]:
    return [
        metric.finding(Code.METRIC_ROSE)
        for metric in metrics
        if metric.name in _LARGE and metric.is_beyond(_LARGE[metric.name])
        if metric.p_value(Margin()) <= alpha / len(_LARGE)
    ]
