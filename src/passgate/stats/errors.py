"""The test of timeouts, grader errors and MCP servers that fail, all of which a change can cause.

Where they are more frequent than in the baseline, both agents run those tasks side by side, so
that a bad minute at the provider falls on both. Rate limits and server errors are left out.

The test can convict, or leave the other tests to judge. It never turns a failure into a pass.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from math import ceil
from typing import Self

from passgate.records import Code, Finding, Purpose, Status
from passgate.stats.estimates import has_outage
from passgate.stats.exact import at_most, suite_p_value, task_p_value
from passgate.stats.flips import Flips
from passgate.stats.measures import errors_level
from passgate.stats.pairs import Pair, profile_of
from passgate.stats.sides import Drop, Sides, Test
from passgate.stats.trials import TESTED, Fault, Outcome, Outcomes, Side, Slot, Tallies

FEWEST_ROUNDS = 2
FIRST_PAIRS, FEWEST_PAIRS, MOST_PAIRS = 12, 24, 120
"""The first can convict. Errors in a fifth of trials go unseen in the second once in 200 times."""

_PAIRS_FOR_A_SLIP = 16
"""So many further pairs make up for an error that only the change had."""


@dataclass(frozen=True)
class Errors(Test):
    sides: Sides
    needs_all_trials = False

    @classmethod
    def of(cls, sides: Sides) -> list[Self]:
        return [] if TESTED.isdisjoint(sides.trials.faults) else [cls(sides)]

    def find(self) -> list[Finding]:
        if not at_most(self._flips.running_p_value, errors_level(self.sides.policy)):
            return []
        pairs = list(chain.from_iterable(self._pairs.values()))
        ours, theirs = (
            [e.fault for e in side if e.fault in TESTED] for side in zip(*pairs, strict=True)
        )
        timeouts = ours.count(Fault.TIMEOUT)
        why = "timeouts" if timeouts == len(ours) else "both" if timeouts else "grader-errors"
        why = "servers" if Fault.SERVER in ours else why
        figures = {"after": len(ours), "before": len(theirs), "all": len(pairs)}
        return [Finding.of(Code.ERRORS_ROSE, self._losing, why=why, **figures)]

    def drops(self) -> list[Drop]:
        """The base agent has been asked already."""
        return []

    def survives_errors(self) -> bool:
        return True

    @property
    def open_timeouts(self) -> Finding | None:
        """Of those that count as failures, if nothing showed them to be the change's own."""
        tasks = [task for task, own in self._faulty.items() for each in own if each.graded]
        if not (tasks and self._asked) or self.blocks or self._base_is_unfit:
            return None
        return self._unexplained(tasks)

    @property
    def shared(self) -> Tallies:
        """The base agent's trials, if it also has more errors than the baseline. A package that
        both agents use could be the cause, and trying the trials again would hide that."""
        theirs = self.sides.trials.sample(Side.BASE, Purpose.ERRORS)
        ungraded = {
            t: [e for e in own if e.fault not in TESTED or not e.graded]
            for t, own in theirs.outcomes.items()
        }
        is_shared = self._is_cleared and more_errors(
            self._stored, ungraded, self.sides.policy.alpha
        )
        return theirs.tallies if is_shared else {}

    def wanted(self, *, last: bool = False) -> list[Slot]:
        if not self.sides.tests_errors or self.blocks or self._has_failed:
            return []
        asked = self._asked.total()
        if asked and self._untested:
            tasks, pairs = self._untested, FEWEST_PAIRS
        else:
            is_due = asked or self._are_more_frequent or (last and self._leave_too_little)
            if not is_due or self._is_cleared or asked >= max(MOST_PAIRS, 4 * len(self._asked)):
                return []
            tasks = self._losing or list(self._asked or self._faulty)
            pairs = max(min(asked, MOST_PAIRS - asked), FIRST_PAIRS)
        more = max(ceil(pairs / len(tasks)), FEWEST_ROUNDS)
        rounds = {task: self._asked[task] + more for task in tasks}
        ours = self.sides.trials.lacking(Side.CANDIDATE, Purpose.ERRORS, rounds)
        # They take turns to go first.
        both = ((slot, slot._replace(side=Side.BASE)) for slot in ours)
        return [slot for n, pair in enumerate(both) for slot in (pair[::-1] if n % 2 else pair)]

    def in_doubt(self) -> bool:
        """A check that always raised now and then must not leave a harmless change ungraded."""
        tallies = self.sides.candidate.tallies
        ungradable = sum(tally.ungradable for tally in tallies.values())
        limit = self.sides.policy.max_error_rate * sum(
            e.graded + e.errors for e in tallies.values()
        )
        hides = ungradable > limit or any(tallies[task].ungradable for task in self.sides.ungraded)
        return hides and self._graders_erred_before

    def outages(self) -> list[Finding]:
        failed = [
            task
            for task in sorted(self._asked if self._has_failed and not self.blocks else ())
            if any(each.fault is Fault.PROVIDER for each in self._side_by_side(Side.BASE, task))
        ]
        return [Finding.of(Code.BASE_AGENT_OUTAGE, failed)] if failed else []

    def remarks(self, blocks: Sequence[Finding]) -> list[Finding]:
        faults = Counter(
            each.fault for own in self._faulty.values() for each in own if not each.graded
        )
        unexplained = not self._is_cleared and self._are_more_frequent
        found = [Finding.of(Code.ERRORS_CLEARED)] if self._is_cleared else []
        # One is enough where the baseline has none, as that check can be mended once and for all.
        is_new = faults[Fault.UNGRADABLE] and not self._graders_erred_before
        if is_new or (unexplained and faults.keys() - {Fault.TIMEOUT}):
            found.append(self.check_errored())
        if unexplained and faults[Fault.TIMEOUT] and not self.blocks:
            timeouts = (
                t for t, own in self._faulty.items() for e in own if e.fault is Fault.TIMEOUT
            )
            found.append(self._unexplained(list(timeouts)))
        return found

    def _unexplained(self, tasks: Sequence[str]) -> Finding:
        """`tasks` has one entry for each trial that timed out."""
        figures = {"trials": len(tasks), "all": self._attempts}
        return Finding.of(Code.TIMEOUTS_UNEXPLAINED, sorted(set(tasks)), **figures)

    def check_errored(self) -> Finding:
        erred = [
            (t, e) for t, own in self._faulty.items() for e in own if e.fault is not Fault.TIMEOUT
        ]
        details = {task: each.detail for task, each in erred}
        figures: dict[str, int | float | str] = {"trials": len(erred), "all": self._attempts}
        is_server = any(each.fault is Fault.SERVER for _, each in erred)
        code = Code.SERVER_FAILED if is_server else Code.CHECK_ERRORED
        return Finding(code=code, tasks=sorted(details), figures=figures, details=details)

    def _tried(self, side: Side, task: str) -> list[Outcome]:
        """Every attempt counts, so that drawing a trial again hides nothing."""
        both = (
            self.sides.trials.series(side, p).get(task) for p in (Purpose.ROUND, Purpose.RETEST)
        )
        return [e for own in both if own for e in own.attempts() if e.graded or e.fault in TESTED]

    @cached_property
    def _ours(self) -> dict[str, list[Outcome]]:
        return {task: self._tried(Side.CANDIDATE, task) for task in self.sides.candidate.tallies}

    @cached_property
    def _stored(self) -> dict[str, list[Outcome]]:
        return {task: self._tried(Side.STORED, task) for task in self._ours}

    @property
    def _attempts(self) -> int:
        return sum(map(len, self._ours.values()))

    @cached_property
    def _faulty(self) -> dict[str, list[Outcome]]:
        found = {task: [e for e in own if e.fault in TESTED] for task, own in self._ours.items()}
        return {task: own for task, own in found.items() if own}

    @cached_property
    def _graders_erred_before(self) -> bool:
        faults = {each.fault for own in self._stored.values() for each in own}
        return not faults.isdisjoint({Fault.GRADER, Fault.UNGRADABLE})

    @cached_property
    def _are_more_frequent(self) -> bool:
        return more_errors(self._stored, self._ours, self.sides.policy.alpha)

    @cached_property
    def _untested(self) -> list[str]:
        """The tasks that have become a case for the test since it began."""
        ours = {task: own for task, own in self._ours.items() if task not in self._asked}
        is_due = more_errors(self._stored, ours, self.sides.policy.alpha)
        return [task for task in ours if is_due and task in self._faulty]

    @property
    def _leave_too_little(self) -> bool:
        """To judge by. That is not called an outage untested, as it might never pass."""
        sides = self.sides
        last = (each for own in sides.candidate.outcomes.values() for each in own)
        remain = any(e.fault in TESTED - {Fault.UNGRADABLE} and not e.graded for e in last)
        limit = sides.policy.max_error_rate
        return remain and (bool(sides.ungraded) or has_outage(sides.candidate.tallies, limit))

    @cached_property
    def _asked(self) -> Counter[str]:
        ours = self.sides.trials.series(Side.CANDIDATE, Purpose.ERRORS)
        return Counter({task: len(own.rounds) for task, own in ours.items()})

    def _side_by_side(self, side: Side, task: str) -> list[Outcome]:
        return self.sides.trials.outcomes(side, task, Purpose.ERRORS)

    @cached_property
    def _pairs(self) -> dict[str, list[tuple[Outcome, Outcome]]]:
        """The change's trial and the base agent's. One that crashed had no chance to time out."""
        return {
            task: [
                pair
                for pair in zip(
                    self._side_by_side(Side.CANDIDATE, task),
                    self._side_by_side(Side.BASE, task),
                    strict=False,
                )
                if all(e.fault in TESTED or (e.graded and not e.fault) for e in pair)
            ]
            for task in self._asked
        }

    @cached_property
    def _flips(self) -> Flips:
        return _flips(chain.from_iterable(self._pairs.values()))

    @property
    def _losing(self) -> list[str]:
        return sorted(task for task, pairs in self._pairs.items() if _flips(pairs).net_loss > 0)

    @property
    def _is_cleared(self) -> bool:
        spare = self._flips.pairs - FEWEST_PAIRS
        is_even = spare >= 0 and self._flips.net_loss <= spare / _PAIRS_FOR_A_SLIP
        return is_even and not (self.blocks or self._untested)

    @property
    def _has_failed(self) -> bool:
        """Most pairs told nothing. A stall gets a second chance, as it may have passed."""
        asked, graded = self._asked.total(), sum(map(len, self._pairs.values()))
        return 2 * graded < asked or (asked > 2 * FEWEST_PAIRS and 4 * self._flips.pairs < asked)

    @property
    def _base_is_unfit(self) -> bool:
        """That was for want of a base agent that works, and running again would not help."""
        theirs = [each for task in self._asked for each in self._side_by_side(Side.BASE, task)]
        passing = (Fault.PROVIDER, Fault.CAPPED, *TESTED)
        unfit = sum(
            e.fault not in passing and (bool(e.fault) or e.status is Status.ERROR) for e in theirs
        )
        return 2 * unfit > len(theirs)


def more_errors(before: Outcomes, after: Outcomes, level: float) -> bool:
    """Whether timeouts and grader errors have become more frequent, in all or in any one task."""
    pairs = {
        task: Pair(*_clean(before[task]), *_clean(own))
        for task, own in after.items()
        if own and before.get(task)
    }
    singly = any(at_most(task_p_value(each), level / len(pairs)) for each in pairs.values())
    return singly or (bool(pairs) and at_most(suite_p_value(profile_of(pairs)), level))


def _clean(attempts: Sequence[Outcome]) -> tuple[int, int]:
    return sum(each.fault not in TESTED for each in attempts), len(attempts)


def _flips(pairs: Iterable[tuple[Outcome, Outcome]]) -> Flips:
    """A pair in which both had an error tells nothing."""
    kinds = Counter((ours.fault in TESTED, theirs.fault in TESTED) for ours, theirs in pairs)
    return Flips(
        kinds.total() - kinds[True, True], lost=kinds[True, False], gained=kinds[False, True]
    )
