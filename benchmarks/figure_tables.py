"""The simulated tables of docs/figures.md and the README: each cell's simulation and margin."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from statistics import fmean, stdev
from typing import NamedTuple

from gate_histories import MERGES
from scipy import stats

from passgate.suite.config import FULL_TRIALS

Z = 1.96
PUBLISHED = "published"
"""Stands for a suite: the pull requests are divided among those shaped like published results."""
TRIAL_DOLLARS = 0.05


class Simulation(NamedTuple):
    """A row of `gate.py`."""

    table: str
    row: str
    pulls: int
    suite: str = "flaky-50"
    baseline_trials: int | None = None
    constraints: str = "test"

    @property
    def changes(self) -> int:
        """In one pull, which may be a history."""
        return MERGES if self.table == "merges" else 1


Columns = dict[str, list[float]]


def margin(values: Sequence[float]) -> float:
    return stats.t.ppf(0.975, len(values) - 1) * stdev(values) / math.sqrt(len(values))


def share(values: Sequence[float], changes: int) -> str:
    """The margin is the longer arm of Wilson's interval, so it is not zero at 0% or 100%.

    A history's changes share a suite, so the spread between histories counts if it is wider.
    """
    rate, n = fmean(values), len(values) * changes
    middle = (rate + Z**2 / (2 * n)) / (1 + Z**2 / n)
    half = Z * math.sqrt(rate * (1 - rate) / n + Z**2 / (4 * n**2)) / (1 + Z**2 / n)
    arm = max(abs(middle - rate) + half, margin(values) if changes > 1 else 0)
    digits = int(arm < 0.025)
    return f"{rate * 100:.{digits}f}±{arm * 100:.{digits}f}%"


def mean(values: Sequence[float], _changes: int) -> str:
    digits = int(fmean(values) < 20)
    arm = math.ceil(margin(values) * 10**digits) / 10**digits
    return f"{fmean(values):.{digits}f}±{arm:.{digits}f}"


def dollars(trials: Sequence[float], _changes: int) -> str:
    return f"${fmean(trials) * TRIAL_DOLLARS:.0f}±{margin(trials) * TRIAL_DOLLARS:.0f}"


class Cell(NamedTuple):
    simulation: Simulation
    column: str = "blocked"
    shown: Callable[[Sequence[float], int], str] = share


class Grid(NamedTuple):
    heads: Sequence[str]
    rows: dict[str, list[Cell]]
    sample: str | None = "changes"
    """What one of a cell's sample is. Without it, the size is not shown."""

    def simulations(self) -> set[Simulation]:
        return {cell.simulation for cells in self.rows.values() for cell in cells}

    def markdown(self, results: Callable[[Simulation], Columns | None]) -> str:
        def size(cells: list[Cell]) -> int:
            found = results(cells[0].simulation) or {}
            return len(found.get(cells[0].column, ())) * cells[0].simulation.changes

        def text(cell: Cell) -> str:
            if not (found := results(cell.simulation)):
                return "not measured"
            return cell.shown(found[cell.column], cell.simulation.changes)

        [(usual, _)] = Counter(map(size, self.rows.values())).most_common(1)
        lines = [f"| {' | '.join(self.heads)} |", "|---" + "|--:" * (len(self.heads) - 1) + "|"]
        for label, cells in self.rows.items():
            own = f" (n={size(cells):,})" if self.sample and size(cells) != usual else ""
            lines.append(f"| {label}{own} | {' | '.join(map(text, cells))} |")
        return "\n".join([*lines, "", f"n={usual:,} {self.sample}."] if self.sample else lines)


HARMLESS = Simulation("merges", "prompt edits", 100)
HARMLESS_TOOL = Simulation("merges", "tool changes", 50)
PULLS = 300
FIVE = Simulation("edits", "5-point drop", PULLS)
TEN = Simulation("edits", "10-point drop", PULLS)
BREAKS = Simulation("edits", "a task, 99% to 0", PULLS)
DRIFT = Simulation("drift", "10-point drift, harmless", PULLS)

BY_SUITE = {
    "Harmless prompt edit blocked": Cell(HARMLESS),
    "Its gate's rounds": Cell(HARMLESS, "gate", mean),
    "With its merge": Cell(HARMLESS, "in all", mean),
    "Blocked under a 10-point drift": Cell(DRIFT),
    "5-point drop caught": Cell(FIVE),
    "10-point drop caught": Cell(TEN),
    "That gate's rounds": Cell(TEN, "rounds", mean),
    "One task, 99% to 0, caught": Cell(BREAKS),
    "80% to 0": Cell(Simulation("edits", "a task, 80% to 0", PULLS)),
    "100% to 50%": Cell(Simulation("edits", "a task, 100% to 50%", PULLS)),
    "Harmless tool change blocked": Cell(HARMLESS_TOOL),
    "Its rounds, with its merge": Cell(HARMLESS_TOOL, "in all", mean),
    "Its 5-point drop caught": Cell(Simulation("reuse", "5 points, repeats 0", PULLS)),
}
HEADLINE = {
    "A harmless prompt edit is blocked": Cell(HARMLESS),
    "The same, by a 5-point threshold on one round": Cell(HARMLESS, "5 points x1"),
    "It is blocked while the provider drifts by 10 points": Cell(DRIFT),
    "A 10-point drop is caught": Cell(TEN),
    "A 5-point drop": Cell(FIVE),
    "One task that falls from 99% to 0": Cell(BREAKS),
    "From 80% to 0": BY_SUITE["80% to 0"],
    "From 100% to 50%": BY_SUITE["100% to 50%"],
    "Rounds for a harmless prompt edit and its merge": Cell(HARMLESS, "in all", mean),
    "For a change to one tool": Cell(HARMLESS_TOOL, "in all", mean),
}
MONTH = Simulation("month", "a month", 20)
A_MONTH = {
    "Gates of prompt edits": Cell(MONTH, "prompt gates", mean),
    "Their merges": Cell(MONTH, "prompt merges", mean),
    "Gates of tool changes": Cell(MONTH, "tool gates", mean),
    "Merges of those": Cell(MONTH, "tool merges", mean),
    "In all, with the expired baselines": Cell(MONTH, "in all", mean),
    f"At ${TRIAL_DOLLARS} a trial": Cell(MONTH, "trials", dollars),
    "Rounds if the base agent cannot be proven": Cell(
        MONTH._replace(baseline_trials=FULL_TRIALS), "in all", mean
    ),
}
BESIDE_RULES = {
    "Harmless": HARMLESS,
    "Harmless, 10-point drift": DRIFT,
    "5-point drop": FIVE,
    "10-point drop": TEN,
    "One task, 99% to 0": BREAKS,
}
FEWER = 200
TROUBLES = {
    "Harmless, 20-point drift": Simulation("drift", "20-point drift, harmless", FEWER),
    "Harmless, drift kills one task": Simulation("drift", "one task dies, harmless", FEWER),
    "Harmless tool change, 10-point drift": Simulation(
        "reuse", "harmless, 10-point drift, repeats 0.5", FEWER
    ),
    "10-point drop, 10-point drift": Simulation("drift", "10-point drift, 10-point drop", FEWER),
    "Harmless, burst of provider faults": Simulation("errors", "a burst of provider faults", FEWER),
    "Harmless, burst of timeouts": Simulation("errors", "a burst of own timeouts", FEWER),
    "Timeouts rise from 0 to 20%": Simulation("errors", "own timeouts, none then 20%", FEWER),
    "Harmless, 0.5% violations": Simulation("violations", "0.5% on both sides", FEWER),
    "The same, 12 tasks, `constraints: block`": Simulation(
        "violations", "0.5% on both sides", FEWER, "small-12", constraints="block"
    ),
    "Violations rise from 0 to 2%": Simulation("violations", "none, then 2%", FEWER),
    "From 0 to 10%": Simulation("violations", "none, then 10%", FEWER),
}
ADDED = {
    "Harmless": Simulation("metrics", "harmless", FEWER),
    "Tokens rise by half": Simulation("metrics", "tokens +50%, 50 tasks", FEWER),
    "Tokens double": Simulation("metrics", "tokens doubled, 50 tasks", FEWER),
    "The score falls by 0.15": Simulation("metrics", "score -0.15, 50 tasks", FEWER),
    "Three of 20 tasks fall from 95% to 55%": Simulation(
        "metrics", "3 critical of 20 fall to 55%", FEWER
    ),
    "The same, without their slice": Simulation("metrics", "the same, without a slice", FEWER),
    "At the floor": Simulation("floor", "at the floor, alike, all touched", FEWER),
    "10 points below it": Simulation("floor", "10 points below, all touched", FEWER),
    "The same, 12 tasks": Simulation("floor", "10 points below, all touched", FEWER, "small-12"),
}
DECLINES = {
    "Seven 2-point drops": ("the same, all touched", "seven 2-point drops"),
    "50 harmless merges": ("the same, all fresh", "50 harmless merges"),
}


def by_suite(cells: dict[str, Cell], suites: dict[str, str], sample: str | None) -> Grid:
    rows = {
        label: [cell._replace(simulation=cell.simulation._replace(suite=e)) for e in suites]
        for label, cell in cells.items()
    }
    return Grid(["", *suites.values()], rows, sample)


def by_column(simulations: dict[str, Simulation], columns: dict[str, str]) -> Grid:
    rows = {
        label: [Cell(each, column, mean if column == "rounds" else share) for column in columns]
        for label, each in simulations.items()
    }
    return Grid(["Change", *columns.values()], rows)


SIZES = {"small-12": "12 tasks", "flaky-50": "50 tasks", "typical-100": "100 tasks"}
SUITES = {
    "small-12": "12 tasks",
    "even-15": "15 at 90%",
    "flaky-50": "50 tasks",
    "typical-100": "100 tasks",
    PUBLISHED: "Published",
}
RULES = {"5 points x1": "Threshold, 1 round", "5 points x5": "5 rounds", "paired t x5": "t-test"}
GRIDS = {
    "headline": by_suite(HEADLINE, SIZES, None),
    "blocks": by_suite(BY_SUITE, SUITES, "changes"),
    "rules": by_column(BESIDE_RULES, {"blocked": "passgate"} | RULES),
    "month": by_suite(A_MONTH, {e: SIZES[e] for e in ("small-12", "typical-100")}, "months"),
    "troubles": by_column(
        TROUBLES, {"blocked": "Blocked", "inconclusive": "Inconclusive", "rounds": "Rounds"}
    ),
    "added": by_column(ADDED, {"blocked": "Blocked", "rounds": "Rounds"}),
    "decline": Grid(
        ["Warned of", "Prompt edits", "Tool changes"],
        {
            label: [Cell(Simulation("decline", row, FEWER), "warned") for row in rows]
            for label, rows in DECLINES.items()
        },
        "histories",
    ),
}
