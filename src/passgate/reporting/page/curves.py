"""Curves laid out for an SVG: pass@k and pass^k by k."""

from collections.abc import Mapping
from dataclasses import dataclass

from passgate.records import Tally
from passgate.reporting.display import percent
from passgate.stats.estimates import figures

LARGEST_K = 16
WIDTH, HEIGHT = 360, 150
"""Of the plotting area. The template adds the margins."""


@dataclass(frozen=True)
class ChartPoint:
    x: float
    y: float
    label: str
    marked: bool = False


@dataclass(frozen=True)
class Chart:
    name: str
    meaning: str
    ticks: dict[str, float]
    """The place of each label on the horizontal axis."""
    curves: dict[str, list[ChartPoint]]
    width: int = WIDTH
    height: int = HEIGHT
    axis: str = "k"


def charts(sides: Mapping[str, Mapping[str, Tally]]) -> list[Chart]:
    """Each curve goes as far as its side's trials allow."""
    if all(_reach(tallies) < 2 for tallies in sides.values()):
        return []  # The only point would be the pass rate.
    estimates = {
        label: figures(tallies, range(1, _reach(tallies) + 1))
        for label, tallies in sides.items()
        if _reach(tallies)
    }
    any_try = {label: each.pass_at_k for label, each in estimates.items()}
    every_try = {label: each.pass_hat_k for label, each in estimates.items()}
    return [
        _chart("pass@k", "at least one of k tries passes", any_try),
        _chart("pass^k", "all of k tries pass", every_try),
    ]


def _reach(tallies: Mapping[str, Tally]) -> int:
    fewest = min((tally.graded for tally in tallies.values() if tally.graded), default=0)
    return min(fewest, LARGEST_K)


def _chart(name: str, meaning: str, sides: Mapping[str, Mapping[str, float | None]]) -> Chart:
    largest = max(map(len, sides.values()))
    ticks = {str(k): round(WIDTH * (k - 0.5) / largest, 1) for k in range(1, largest + 1)}
    curves = {
        label: [
            ChartPoint(ticks[k], round(HEIGHT * (1 - rate), 1), f"k = {k}: {percent(rate)}")
            for k, rate in rates.items()
            if rate is not None
        ]
        for label, rates in sides.items()
    }
    return Chart(name, meaning, ticks, curves)
