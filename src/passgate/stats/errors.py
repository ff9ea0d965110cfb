"""The test of timeouts and grader errors, which a change can cause as easily as a provider.

Where they are more frequent than in the baseline, both agents run those tasks side by side, so
that a bad minute at the provider falls on both. Rate limits and server errors are left out.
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
from passgate.stats.exact import at_most, suite_p_value
from passgate.stats.flips import Flips
from passgate.stats.measures import errors_level
from passgate.stats.pairs import Pair, profile_of
from passgate.stats.sides import Drop, Sides, Test
from passgate.stats.trials import TESTED, Fault, Outcome, Side, Slot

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
        figures = {"after": len(ours), "before": len(theirs), "all": len(pairs)}
        return [Finding.of(Code.ERRORS_ROSE, self._losing, why=why, **figures)]

    def drops(self) -> list[Drop]:
        """The base agent has been asked already."""
        return []

    def survives_errors(self) -> bool:
        return True

    @property
    def excuses_timeouts(self) -> bool:
        """Side by side, nothing showed them to be the change's own."""
        return bool(self._asked) and not (self.blocks or self._base_is_unfit)

    def wanted(self, *, last: bool = False) -> list[Slot]:
        if not self.sides.tests_errors or self.blocks or self._is_cleared or self._has_failed:
            return []
        asked = self._asked.total()
        is_due = asked or self._are_more_frequent or (last and self._leave_too_little)
        if not is_due or asked >= max(MOST_PAIRS, 4 * len(self._asked)):
            return []
        tasks = self._losing or list(self._asked or self._faulty)
        more = max(
            ceil(max(min(asked, MOST_PAIRS - asked), FIRST_PAIRS) / len(tasks)), FEWEST_ROUNDS
        )
        rounds = {task: self._asked[task] + more for task in tasks}
        ours = self.sides.trials.lacking(Side.CANDIDATE, Purpose.ERRORS, rounds)
        # They take turns to go first.
        pairs = ((slot, slot._replace(side=Side.BASE)) for slot in ours)
        return [slot for n, pair in enumerate(pairs) for slot in (pair[::-1] if n % 2 else pair)]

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
            figures = {"trials": faults[Fault.TIMEOUT], "all": self._attempts}
            found.append(Finding.of(Code.TIMEOUTS_UNEXPLAINED, sorted(self._faulty), **figures))
        return found

    def check_errored(self) -> Finding:
        erred = [
            (t, e) for t, own in self._faulty.items() for e in own if e.fault is not Fault.TIMEOUT
        ]
        details = {task: each.detail for task, each in erred}
        figures: dict[str, int | float | str] = {"trials": len(erred), "all": self._attempts}
        return Finding(
            code=Code.CHECK_ERRORED, tasks=sorted(details), figures=figures, details=details
        )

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
        pairs = {
            task: Pair(*_clean(self._stored[task]), *_clean(own))
            for task, own in self._ours.items()
            if own and self._stored[task]
        }
        return at_most(suite_p_value(profile_of(pairs)), self.sides.policy.alpha)

    @property
    def _leave_too_little(self) -> bool:
        """To judge by. That is not called an outage untested, as it might never pass."""
        sides = self.sides
        last = (each for own in sides.candidate.outcomes.values() for each in own)
        remain = any(e.fault in (Fault.TIMEOUT, Fault.GRADER) and not e.graded for e in last)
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
        return spare >= 0 and self._flips.net_loss <= spare / _PAIRS_FOR_A_SLIP and not self.blocks

    @property
    def _has_failed(self) -> bool:
        """Most pairs told nothing."""
        return 2 * self._flips.pairs < self._asked.total()

    @property
    def _base_is_unfit(self) -> bool:
        """That was for want of a base agent that works, and running again would not help."""
        theirs = [each for task in self._asked for each in self._side_by_side(Side.BASE, task)]
        passing = (Fault.PROVIDER, Fault.CAPPED, *TESTED)
        unfit = sum(
            e.fault not in passing and (bool(e.fault) or e.status is Status.ERROR) for e in theirs
        )
        return 2 * unfit > len(theirs)


def _clean(attempts: Sequence[Outcome]) -> tuple[int, int]:
    return sum(each.fault not in TESTED for each in attempts), len(attempts)


def _flips(pairs: Iterable[tuple[Outcome, Outcome]]) -> Flips:
    kinds = Counter((ours.fault in TESTED, theirs.fault in TESTED) for ours, theirs in pairs)
    return Flips(kinds.total(), lost=kinds[True, False], gained=kinds[False, True])
