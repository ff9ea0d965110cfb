"""Simulated suites, and what a change or a provider does to their pass rates."""

import csv
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit

from passgate.stats.belief import Belief


@dataclass(frozen=True)
class Suite:
    """Each task's true pass rate is drawn from a beta distribution of its own."""

    name: str
    wins: np.ndarray
    losses: np.ndarray

    def draw(self, random: np.random.Generator) -> np.ndarray:
        return random.beta(self.wins, self.losses)


def synthetic(name: str, tasks: int, wins: float, losses: float) -> Suite:
    return Suite(name, np.full(tasks, wins), np.full(tasks, losses))


SYNTHETIC = {
    suite.name: suite
    for suite in (
        synthetic("flaky-50", 50, 0.6, 0.7),
        synthetic("typical-100", 100, 0.3, 0.15),
        synthetic("steady-50", 50, 8.0, 0.2),
        synthetic("weak-60", 60, 0.15, 0.6),
        synthetic("small-12", 12, 1.5, 0.25),
        synthetic("even-15", 15, 9000, 1000),
        synthetic("large-500", 500, 0.5, 0.3),
    )
}


def measured(source: str) -> Suite:
    """From `FILE:AGENT`: that agent's rows in a table with the columns agent, task, outcome."""
    file, _, agent = source.rpartition(":")
    outcomes = defaultdict(list)
    with Path(file).open(newline="", encoding="utf-8-sig") as table:
        for row in csv.DictReader(table):
            if row["agent"] == agent:
                outcomes[row["task"]].append(row["outcome"] == "pass")
    if not outcomes:
        raise SystemExit(f"{file} has no row of the agent {agent!r}")
    counts = [(sum(trials), len(trials)) for trials in outcomes.values()]
    shapes = Belief.fit(counts).shapes(*np.array(counts, dtype=float).T)
    return Suite(f"{Path(file).stem}-{len(counts)}", *shapes)


Change = Callable[[np.ndarray], np.ndarray]


def unchanged(rates: np.ndarray) -> np.ndarray:
    return rates


def even_drop(drop: float) -> Change:
    """Every task loses the same share of its passes."""
    return lambda rates: rates * max(0.0, 1 - drop / rates.mean())


def flaky_drop(drop: float) -> Change:
    """Every task's odds fall by the same factor, so the flaky tasks take most of the drop."""
    return lambda rates: flaky_to(rates, max(rates.mean() - drop, 1e-6))


def flaky_to(rates: np.ndarray, mean: float) -> np.ndarray:
    odds = logit(rates.clip(1e-9, 1 - 1e-9))
    return expit(odds - brentq(lambda shift: expit(odds - shift).mean() - mean, -60, 60))


def first_task_at(rate: float) -> Change:
    return lambda rates: np.append(rate, rates[1:])


def best_tasks_fall(tasks: int, to: float) -> Change:
    def change(rates: np.ndarray) -> np.ndarray:
        changed = rates.copy()
        changed[np.argsort(-rates)[:tasks]] *= to
        return changed

    return change
