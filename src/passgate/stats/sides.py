"""What every test looks at, and what it must be able to say."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from passgate.records import Finding, Purpose
from passgate.stats.flips import Pairing
from passgate.stats.measures import Measure, Share, shares, violates
from passgate.stats.pairs import Pair, paired
from passgate.stats.trials import Sample, Side, Slot, Tallies, Trials
from passgate.suite.config import GatePolicy


@dataclass(frozen=True)
class Sides:
    """Both samples have the same tasks."""

    trials: Trials
    baseline: Sample
    """The stored trials, or the base agent's in their place."""
    candidate: Sample
    policy: GatePolicy
    rounds: int | None
    """How many have been run, if the trials were chosen by looking at earlier ones."""
    pairing: Pairing | None
    tests_errors: bool
    """Whether both agents can be run side by side."""
    thin: int | None = None
    """How many trials of each task the baseline began with, if it is topped up."""

    @cached_property
    def pairs(self) -> dict[str, Pair]:
        return paired(self.baseline.tallies, self.candidate.tallies)

    @cached_property
    def shares(self) -> dict[Measure, Share]:
        before = violates(self.baseline.tallies)
        return shares(self.policy, baseline_violates=before, tests_errors=self.tests_errors)

    @property
    def most_rounds(self) -> int:
        return self.pairing.rounds if self.pairing else self.policy.max_rounds

    @property
    def needs_top_up(self) -> bool:
        """For the next round, which then costs twice as much."""
        return bool(self.thin and self.rounds and self.rounds >= self.thin)

    def retests(self, task: str) -> int:
        return len(self.trials.outcomes(Side.CANDIDATE, task, Purpose.RETEST))

    @cached_property
    def partners(self) -> Tallies:
        """The baseline's trials that the candidate's are set against. Unpaired, that is all."""
        found = {task: self.pairing.partners(task) for task in self.pairs} if self.pairing else {}
        return {**self.baseline.tallies, **{t: each for t, each in found.items() if each.graded}}

    @cached_property
    def violating(self) -> list[str]:
        """The tasks that break a hard constraint, and never did in the baseline."""
        return [
            task
            for task, after in self.candidate.tallies.items()
            if after.violations and not self.baseline.tallies[task].violations
        ]

    @cached_property
    def ungraded(self) -> list[str]:
        """The tasks that passed in the baseline, and have no graded trial now."""
        return [
            task
            for task, before in self.baseline.tallies.items()
            if before.passed and task not in self.pairs
        ]


Wanted = Mapping[str, int]
"""How many trials of the base agent each task is to have in all."""


class Drop(ABC):
    """What one block rests on, as a question for the base agent: has it fallen too?

    Each method gets the trials that it has run so far, of every task in `sides`.
    """

    sides: Sides
    accused: Sequence[str]
    """The tasks on which the blame rests."""
    metric: str | None = None
    """If it is about a metric, the base agent's trials stand in only with their values."""

    @abstractmethod
    def screen(self, base: Sample) -> Wanted | None:
        """Empty once the base agent clearly does as before, and None if it may not."""

    def scope(self, base: Sample) -> Sequence[str]:
        """The tasks on which its trials then stand in."""
        return self.accused

    @abstractmethod
    def top_up(self, base: Sample) -> Wanted:
        """Empty once those are enough to judge the change by."""

    @abstractmethod
    def fallen(self, base: Sample) -> Sequence[str]:
        """The tasks on which they show that it fell."""


class Test(ABC):
    """One way in which a change can be worse. `look.TESTS` lists them all."""

    sides: Sides
    needs_all_trials = True
    """Those of a run that was cut short may be just the quick ones."""

    @classmethod
    @abstractmethod
    def of(cls, sides: Sides) -> list[Self]:
        """As many as the policy asks for, which may be none."""

    @cached_property
    def blocks(self) -> list[Finding]:
        return self.find()

    @abstractmethod
    def find(self) -> list[Finding]:
        """The regressions that it finds within its part of `alpha`, by the graded trials."""

    def survives_errors(self) -> bool:
        """Whether they stand with every error counted in the change's favour."""
        return False

    @abstractmethod
    def drops(self) -> list[Drop]:
        """What to ask the base agent before they block."""

    def wanted(self, *, last: bool) -> list[Slot]:
        """Trials that it needs beside the rounds. `last` says that the gate would pass without."""
        return []

    def in_doubt(self) -> bool:
        """Whether another round is worth its cost."""
        return False

    def outages(self) -> list[Finding]:
        """Errors that could hide what it looks for."""
        return []

    def doubts(self) -> list[Finding]:
        """Why it could not have found anything, which is told only if all else would pass."""
        return []

    def remarks(self, blocks: Sequence[Finding]) -> list[Finding]:
        """What is told whatever the verdict. `blocks` are those of all tests."""
        return []
