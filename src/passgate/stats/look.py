"""One look at both sides: what the tests find, and which of the change's trials they still need."""

from collections.abc import Sequence
from functools import cached_property
from typing import TypeVar

from passgate.records import Code, Finding, Purpose
from passgate.stats.errors import Errors
from passgate.stats.estimates import error_rate, has_outage, touched_error_rate
from passgate.stats.metrics import Metric, MetricTest, large_rises, ungated
from passgate.stats.rates import FirstViolation, Passes, Violations
from passgate.stats.sides import Drop, Sides, Test
from passgate.stats.slices import SliceTest
from passgate.stats.stopping import StopReason
from passgate.stats.trials import Fault, Side, Slot

TESTS: tuple[type[Test], ...] = (Errors, FirstViolation, Passes, Violations, SliceTest, MetricTest)
"""A new test is a subclass of `Test`, a part of `alpha` in `measures`, and its name here."""

T = TypeVar("T", bound=Test)


class Look:
    def __init__(self, sides: Sides, gaps: Sequence[Finding] = ()) -> None:
        """`gaps` say that a run is incomplete, and then it proves nothing."""
        self.sides = sides
        self._gaps = list(gaps)
        self.tests = [test for kind in TESTS for test in kind.of(sides)]

    def all(self, kind: type[T]) -> list[T]:
        return [test for test in self.tests if isinstance(test, kind)]

    def wanted(self) -> list[Slot]:
        """A round of all tasks, retests of the suspects, and further rounds only while in doubt."""
        sides, tasks = self.sides, self.sides.candidate.tallies
        if not any(sides.candidate.outcomes.values()):
            # A slice runs all of its rounds before anything is looked at.
            fixed = sides.policy.fixed_rounds()
            return self._rounds({task: fixed.get(task, 1) for task in tasks})
        if sides.rounds is None:
            # Trials that were fixed beforehand are not retested.
            return [slot for test in self.all(Errors) for slot in test.wanted(last=True)]
        if (slots := self._beside_rounds(last=False)) or any(test.blocks for test in self.tests):
            return slots
        return self._next_round() or self._beside_rounds(last=True)

    @cached_property
    def blocks(self) -> list[Finding]:
        return [finding for test in self._blocking for finding in test.blocks]

    def drops(self) -> list[Drop]:
        return [drop for test in self._blocking for drop in test.drops()]

    def findings(self) -> list[Finding]:
        sides, blocks = self.sides, self.blocks
        if not sides.candidate.tallies:
            return [*self._gaps, Finding.of(Code.NOTHING_IN_COMMON)]
        doubts = self._gaps + self._outages
        if any(test.blocks for test in self.all(Errors)):
            doubts = list(self._gaps)
        if not blocks and any(test.blocks for test in self.tests):
            doubts.append(Finding.of(Code.UNCONFIRMED_DROP))
        elif not (blocks or doubts or self._is_cut_short):
            doubts = [each for test in self.tests for each in test.doubts()] or [self._no_drop()]
        remarks = [each for test in self.tests for each in test.remarks(blocks)]
        remarks += large_rises(self.ungated, sides.policy.alpha)
        return [*blocks, *doubts, *(each for each in remarks if each not in doubts)]

    def ending(self, *, below_floor: bool) -> list[Finding]:
        """Why a gate that ran its own trials ran no more."""
        sides = self.sides
        # The floor needs the tasks that have no baseline too.
        needed = None if sides.policy.floor else sides.candidate.tallies
        if stop := sides.trials.stop(Side.CANDIDATE, needed):
            code = Code.CAP_REACHED if stop.fault is Fault.CAPPED else Code.STOPPED
            return [Finding.of(code, reason=stop.detail)]
        reasons = (test.reason_to_stop for test in self.all(Passes) if not self._outages)
        if not (why := StopReason.CLEAR if self.blocks or below_floor else next(reasons, None)):
            return []
        tallies = sides.candidate.tallies.values()
        return [
            Finding.of(
                Code.ROUNDS_RUN,
                rounds=sides.rounds or 0,
                retests=sum(each.retests_passed + each.retests_failed for each in tallies),
                detect=sides.policy.detect / (2 if sides.pairing else 1),
                why=why.value,
            )
        ]

    @cached_property
    def ungated(self) -> list[Metric]:
        return ungated(self.sides)

    def _beside_rounds(self, *, last: bool) -> list[Slot]:
        return list(dict.fromkeys(slot for test in self.tests for slot in test.wanted(last=last)))

    def _next_round(self) -> list[Slot]:
        sides, tasks = self.sides, self.sides.candidate.tallies
        if (
            sides.rounds is None
            or sides.rounds >= sides.most_rounds
            or has_outage(tasks, sides.policy.max_error_rate)
            or not any(test.in_doubt() for test in self.tests)
        ):
            return []
        recorded, rounds = sides.trials.sample(Side.STORED).outcomes, sides.rounds
        if sides.pairing:
            touched = sides.pairing.touched() if sides.thin else ()
            tasks = {t: tasks[t] for t in tasks if len(recorded[t]) > rounds or t in touched}
        return self._rounds(dict.fromkeys(tasks, rounds + 1))

    def _rounds(self, rounds: dict[str, int]) -> list[Slot]:
        return self.sides.trials.lacking(Side.CANDIDATE, Purpose.ROUND, rounds)

    @cached_property
    def _blocking(self) -> list[Test]:
        return [
            test
            for test in self.tests
            if test.blocks and not (self._gaps or (self._is_cut_short and test.needs_all_trials))
            # Errors need not strike at random.
            if not self._hidden or test.survives_errors()
        ]

    @cached_property
    def _is_cut_short(self) -> bool:
        return any(tally.missing for tally in self.sides.candidate.tallies.values())

    @cached_property
    def _hidden(self) -> list[Finding]:
        """Errors that leave too little of the rounds to judge by."""
        sides, limit = self.sides, self.sides.policy.max_error_rate
        ours = sides.candidate.tallies
        rates = {"candidate": error_rate(ours), "baseline": error_rate(sides.baseline.tallies)}
        found = [
            Finding.of(Code.TOO_MANY_ERRORS, side=side, rate=rate, limit=limit)
            for side, rate in rates.items()
            if rate > limit
        ]
        if not found and (rate := touched_error_rate(ours)) > limit:
            found.append(Finding.of(Code.TOUCHED_TRIALS_ERRORED, rate=rate, limit=limit))
        found = found or [each for test in self.all(SliceTest) for each in test.outages()]
        if not sides.pairs:
            found.append(Finding.of(Code.NOTHING_GRADED))
        # Whatever stopped the run accounts for the tasks that it never reached.
        elif reached := [task for task in sides.ungraded if not ours[task].missing]:
            found.append(Finding.of(Code.UNGRADED_TASKS, reached))
        return found

    @cached_property
    def _outages(self) -> list[Finding]:
        found, tallies = self._hidden, self.sides.candidate.tallies.values()
        of_baseline = [each for each in found if each.figures.get("side") == "baseline"]
        errors = sum(each.errors for each in tallies)
        if found != of_baseline and 0 < errors == sum(each.ungradable for each in tallies):
            # Running again would not help, so that is a doubt and no outage.
            found = [*of_baseline, *(test.check_errored() for test in self.all(Errors))]
        others = (test for test in self.tests if not isinstance(test, SliceTest))
        return found + [each for test in others for each in test.outages()]

    def _no_drop(self) -> Finding:
        found = self.all(Passes)[0].difference
        return Finding.of(Code.NO_DROP, difference=found.mean, possible_drop=found.possible_drop)
