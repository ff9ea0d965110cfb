"""The tests of how often trials pass, and of how often they keep their hard constraints."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import ClassVar, Self

from passgate.records import Code, Finding, Purpose, Status
from passgate.stats.belief import Belief
from passgate.stats.difference import MeanDifference, estimate_difference
from passgate.stats.drift import SuiteDrop, TaskDrop, ViolationDrop
from passgate.stats.measures import Measure, violates
from passgate.stats.pairs import Pair, paired, profile_of, with_retests
from passgate.stats.sides import Drop, Sides, Test
from passgate.stats.significance import Looks, OneLook, RepeatedLooks, Significance
from passgate.stats.stopping import (
    HOPELESS,
    LIKELY,
    StopReason,
    reason_to_stop,
    reason_to_stop_paired,
)
from passgate.stats.tasktests import (
    MOST_TRIALS_OF_A_TASK,
    can_be_convicted,
    failures_to_convict,
    looks_broken,
)
from passgate.stats.trials import Fault, Side, Slot, Tallies
from passgate.suite.config import FULL_TRIALS

_RETEST_GROWTH = 4
"""Most suspects recover at their first retest. One that never passes gets several at a time."""


@dataclass(frozen=True)
class RateTest(Test):
    """A suite test, and a test of each task."""

    sides: Sides
    measure: ClassVar[Measure]

    @classmethod
    def of(cls, sides: Sides) -> list[Self]:
        return [cls(sides)] if sides.pairs and cls.measure in sides.shares else []

    @cached_property
    def pairs(self) -> dict[str, Pair]:
        return paired(self._baseline, self._candidate)

    @cached_property
    def retested(self) -> dict[str, Pair]:
        return with_retests(self.pairs, self._baseline, self._candidate)

    @cached_property
    def looks(self) -> Looks:
        sides, share = self.sides, self.sides.shares[self.measure]
        flips = sides.pairing.flips(self.measure) if sides.pairing else None
        if sides.rounds is None:
            return OneLook(sides.policy, share, flips=flips)
        if flips and sides.thin:
            # The rounds that untouched tasks were spared would have repeated the baseline's.
            spared = (max(sides.rounds - len(own), 0) for own in sides.candidate.outcomes.values())
            flips = flips._replace(pairs=flips.pairs + sum(spared))
        most = sides.most_rounds
        return RepeatedLooks(sides.policy, share, sides.rounds, most, sides.thin, flips=flips)

    @cached_property
    def found(self) -> Significance:
        return self.looks.examine(self.pairs, self.retested)

    def survives_errors(self) -> bool:
        pairs = {}
        for task, after in self._candidate.items():
            before = self._baseline[task]
            pair = Pair(before.passed, before.graded + before.errors, after.passed, after.graded)
            if pair.base_trials and pair.trials + after.errors:
                pairs[task] = pair.plus(after.errors, 0)
        flips = self.looks.flips and self.looks.flips.with_errors_passing()
        retested = with_retests(pairs, self._baseline, self._candidate)
        return replace(self.looks, flips=flips).examine(pairs, retested).regression

    def drops(self) -> list[Drop]:
        """Single tasks come first, as they take fewer trials to settle."""
        about, found = (self.sides, self.measure, self.retested), self.found
        singly: list[Drop] = [TaskDrop(*about, found.broken)] if found.broken else []
        return [*singly, SuiteDrop(*about)] if found.suite_dropped else singly

    def wanted(self, *, last: bool) -> list[Slot]:
        """A suspect that passes now and then can wait, as a further round may clear it."""
        suspects = [task for task in self._suspects if last or not self.retested[task].passed]
        trials, rounds = self.sides.trials, {}
        # The more tasks break together, the fewer failures convict each.
        rank = len(suspects) + len(self.found.broken)
        for task in suspects:
            pair, done = self.retested[task], trials.outcomes(Side.CANDIDATE, task, Purpose.RETEST)
            if not self._is_abandoned(task):
                grown = len(done) * (1 if pair.passed else _RETEST_GROWTH)
                needed = failures_to_convict(self._topped_up(pair), self._task_level * rank)
                if self.sides.thin and pair.trials < self.sides.thin:
                    needed = min(needed, self.sides.thin - pair.trials)
                rounds[task] = min(len(done) + max(1, min(grown, needed)), MOST_TRIALS_OF_A_TASK)
        return trials.lacking(Side.CANDIDATE, Purpose.RETEST, rounds)

    @property
    def is_leaning(self) -> bool:
        """Whether the suite test is near enough to a drop that more trials may well show one."""
        return self.found.p_value < HOPELESS

    def outages(self) -> list[Finding]:
        tasks = list(filter(self._is_abandoned, self._suspects))
        return [Finding.of(Code.RETESTS_ERRORED, tasks)] if tasks else []

    @cached_property
    def _baseline(self) -> Tallies:
        return self.measure.of(self.sides.baseline.tallies)

    @cached_property
    def _candidate(self) -> Tallies:
        return self.measure.of(self.sides.candidate.tallies)

    @property
    def _task_level(self) -> float:
        return self.looks.share.tasks / len(self.pairs)

    @cached_property
    def _suspects(self) -> list[str]:
        """The tasks that retests could yet show to be broken."""
        tasks = [
            task
            for task, pair in self.retested.items()
            if looks_broken(pair) and can_be_convicted(self._topped_up(pair), self._task_level)
            if task not in self.found.broken
        ]
        if not (pairing := self.sides.pairing):
            return tasks
        # A trial that fails as its recording did is no cause for a retest.
        flips = pairing.only(tasks).by_task(self.measure)
        return [
            task
            for task in tasks
            if task not in flips
            or flips[task].net_loss > 0
            or self.retested[task] != self.pairs[task]
        ]

    def _topped_up(self, pair: Pair) -> Pair:
        return pair.with_baseline_of(FULL_TRIALS) if self.sides.thin else pair

    def _is_abandoned(self, task: str) -> bool:
        last = self.sides.trials.outcomes(Side.CANDIDATE, task, Purpose.RETEST)[-1:]
        return any(e.status is Status.ERROR and e.fault is not Fault.UNGRADABLE for e in last)


class Passes(RateTest):
    measure = Measure.PASSES

    def find(self) -> list[Finding]:
        found = [Finding.of(Code.TASKS_BROKE, self.found.broken)] if self.found.broken else []
        if self.found.suite_dropped:
            figures = {"difference": self.difference.mean, "p_value": self.found.p_value}
            found.append(Finding.of(Code.SUITE_DROPPED, None, **figures))
        return found

    @cached_property
    def difference(self) -> MeanDifference:
        alpha, flips = self.sides.policy.alpha, self.looks.flips
        whole = (
            flips.difference(alpha) if flips else estimate_difference(profile_of(self.pairs), alpha)
        )
        return whole.given_drop(self.found.p_value, alpha) if self.found.suite_dropped else whole

    def in_doubt(self) -> bool:
        return self.reason_to_stop is None

    @cached_property
    def reason_to_stop(self) -> StopReason | None:
        reason, sides = self._reason_to_stop(), self.sides
        if not sides.thin or reason is StopReason.LAST_ROUND:
            return reason
        if not sides.pairing and self.found.p_value < (LIKELY if sides.needs_top_up else HOPELESS):
            # A thin baseline is the noisier standard, and the refresh takes the first rounds over.
            return None
        is_worth_it = self.is_leaning or not sides.needs_top_up
        return reason or (None if is_worth_it else StopReason.NOTHING_TO_GAIN)

    def _reason_to_stop(self) -> StopReason | None:
        looks, pairs = self.looks, self.pairs
        assert isinstance(looks, RepeatedLooks)
        if looks.flips:
            return reason_to_stop_paired(looks.flips, looks)
        if not looks.would_block(pairs, looks.rounds) and looks.can_block(pairs):
            # No result so far could have been significant, so a pass would mean nothing yet.
            return None
        belief = Belief.fit(pair[:2] for pair in pairs.values())
        return reason_to_stop(profile_of(pairs), belief, looks)

    def doubts(self) -> list[Finding]:
        looks, pairs = self.looks, self.pairs
        if not any(pair.base_passed for pair in pairs.values()):
            return [Finding.of(Code.NOTHING_PASSED)]
        if self.sides.pairing or looks.can_block(pairs):
            return []
        # A weak baseline has little to lose. That is no reason to withhold a pass, as long as
        # the same number of trials would have served a strong one.
        strong = {task: pair._replace(base_passed=pair.base_trials) for task, pair in pairs.items()}
        if self.difference.possible_drop < self.sides.policy.detect and looks.can_block(strong):
            return []
        if (needed := looks.trials_needed(pairs)) is None:
            return [Finding.of(Code.TOO_FEW_TRIALS, why="seldom-passes")]
        why = "more-trials" if self.sides.rounds is None else "more-rounds"
        return [Finding.of(Code.TOO_FEW_TRIALS, why=why, needed=needed)]

    def remarks(self, blocks: Sequence[Finding]) -> list[Finding]:
        compared, tasks = len(self.pairs), len(self._candidate)
        partly = Finding.of(Code.PARTLY_COMPARED, compared=compared, all=tasks)
        return [partly] if compared < tasks else []


class Violations(RateTest):
    measure = Measure.CONSTRAINTS

    @classmethod
    def of(cls, sides: Sides) -> list[Self]:
        return super().of(sides) if violates(sides.candidate.tallies) else []

    def find(self) -> list[Finding]:
        found = [Finding.of(Code.TASKS_VIOLATE, self.found.broken)] if self.found.broken else []
        if self.found.suite_dropped:
            before = self.measure.of(self.sides.partners)
            pairs = paired(before, self._candidate).values()
            rates = {
                "before": 1 - fmean(pair.base_rate for pair in pairs),
                "after": 1 - fmean(pair.rate for pair in pairs),
            }
            found.append(
                Finding.of(Code.VIOLATIONS_ROSE, None, **rates, p_value=self.found.p_value)
            )
        return found

    def in_doubt(self) -> bool:
        """A new violation keeps the gate going, for as long as the baseline needs no top-up."""
        return self.is_leaning or bool(self.sides.violating and not self.sides.needs_top_up)

    def remarks(self, blocks: Sequence[Finding]) -> list[Finding]:
        if not self.sides.violating or any(each.code is Code.TASKS_VIOLATE for each in blocks):
            return []
        why = "shown" if self.found.regression else "within-chance"
        return [Finding.of(Code.NEW_VIOLATIONS, self.sides.violating, why=why)]


@dataclass(frozen=True)
class FirstViolation(Test):
    """For a violation in a task that had none, where violations have no test. This rule is outside
    `alpha`."""

    sides: Sides
    needs_all_trials = False

    @classmethod
    def of(cls, sides: Sides) -> list[Self]:
        is_tested = sides.pairs and Measure.CONSTRAINTS in sides.shares
        return [cls(sides)] if sides.violating and not is_tested else []

    def find(self) -> list[Finding]:
        blocks = self.sides.policy.constraints == "block" and not violates(self._baseline)
        return [Finding.of(Code.FIRST_VIOLATION, self.sides.violating)] if blocks else []

    def survives_errors(self) -> bool:
        """Without a graded trial in the baseline, nothing shows that a violation is new."""
        return any(self._baseline[task].graded for task in self.sides.violating)

    def drops(self) -> list[Drop]:
        return [ViolationDrop(self.sides)]

    def remarks(self, blocks: Sequence[Finding]) -> list[Finding]:
        if any(each.code is Code.FIRST_VIOLATION for each in blocks):
            return []
        why = "warn" if self.sides.policy.constraints == "warn" else "shown"
        return [Finding.of(Code.NEW_VIOLATIONS, self.sides.violating, why=why)]

    @property
    def _baseline(self) -> Tallies:
        return self.sides.baseline.tallies
