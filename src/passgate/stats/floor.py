"""The test of `gate.floor`. It looks at the change's trials alone, so no reference can excuse it.

Tasks with different pass rates vary less than as many trials at their mean rate (Hoeffding, 1956),
so the binomial test holds for every suite.
"""

from dataclasses import dataclass
from functools import cached_property
from math import ceil, fsum
from statistics import fmean

from scipy.special import bdtr

from passgate.records import Code, Finding, Purpose
from passgate.stats.estimates import figures, has_outage
from passgate.stats.exact import ROUNDING, at_most
from passgate.stats.flips import sign_levels
from passgate.stats.measures import floor_level
from passgate.stats.stopping import LIKELY
from passgate.stats.trials import Side, Slot, Tallies, Trials
from passgate.suite.config import GatePolicy


@dataclass(frozen=True)
class Floor:
    tallies: Tallies
    """Of every task, whether or not the baseline has it. Retests do not count."""
    floor: float
    policy: GatePolicy
    most_rounds: int | None = None
    """If the trials were chosen by looking at earlier ones."""

    @cached_property
    def blocks(self) -> bool:
        level = floor_level(self.policy)
        if self.most_rounds:
            level = sign_levels(level, max(self._rounds, self.most_rounds))[self._rounds - 1]
        return at_most(self._p_value, level)

    def findings(self, baseline: Tallies | None = None) -> list[Finding]:
        """`baseline` only says whether the shortfall is new."""
        rates = {task: each.passed / each.graded for task, each in self._graded.items()}
        if not rates or (rate := fmean(rates.values())) >= self.floor - ROUNDING:
            return []
        shown = {"rate": rate, "floor": self.floor, "p_value": self._p_value}
        if not self.blocks:
            return [Finding.of(Code.FLOOR_UNSURE, None, **shown)]
        lower = sorted((task for task in rates if rates[task] < self.floor), key=rates.__getitem__)
        before = figures(baseline or {}, [1]).pass_rate
        if before is None or before >= self.floor - ROUNDING:
            return [Finding.of(Code.BELOW_FLOOR, lower, **shown, why="shown")]
        return [Finding.of(Code.BELOW_FLOOR, lower, **shown, why="baseline-too", before=before)]

    def wanted(self, trials: Trials, *, free_rounds: int | None) -> list[Slot]:
        """Past `free_rounds`, the base agent must answer each trial, which doubles its cost."""
        if not (self.most_rounds and self._graded) or self.blocks:
            return []
        if has_outage(self.tallies, self.policy.max_error_rate):
            return []
        due = self._rounds + (min(self._counts.values()) == self._rounds)
        is_cheap = not free_rounds or due <= free_rounds
        is_open = self._p_value < LIKELY or (is_cheap and not self._is_ruled_out)
        if not is_open or due > self.most_rounds:
            return []
        return trials.lacking(Side.CANDIDATE, Purpose.ROUND, dict.fromkeys(self._counts, due))

    @cached_property
    def _graded(self) -> Tallies:
        return {task: each for task, each in self.tallies.items() if each.graded}

    @cached_property
    def _counts(self) -> dict[str, int]:
        counts = {task: e.graded + e.errors + e.missing for task, e in self.tallies.items()}
        return {task: count for task, count in counts.items() if count}

    @cached_property
    def _rounds(self) -> int:
        """As many as nine tasks in ten have, so that one with few trials cannot blunt the test."""
        counts = sorted(self._counts.values()) or [1]
        return counts[len(counts) // 10]

    @property
    def _trials(self) -> int:
        return self._rounds * len(self._counts)

    @cached_property
    def _passes(self) -> int:
        """Among `_trials`. Errors, and trials that a task lacks, count in the change's favour."""
        failures = fsum(
            self.tallies[task].failed * min(1, self._rounds / count)
            for task, count in self._counts.items()
        )
        return ceil(self._trials - failures - ROUNDING)

    @cached_property
    def _p_value(self) -> float:
        return float(bdtr(self._passes, self._trials, self.floor))

    @property
    def _is_ruled_out(self) -> bool:
        """Whether the pass rate is clearly not as much as `detect` below the floor."""
        worst = max(self.floor - self.policy.detect, self.floor / 2)
        return bool(bdtr(self._trials - self._passes, self._trials, 1 - worst) <= self.policy.alpha)
