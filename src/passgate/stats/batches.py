"""Handing out trials in batches, taking their outcomes, and asking again after an error."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache

from passgate.errors import UsageError
from passgate.records import Code, Finding, Purpose, Status, Tally
from passgate.records.metrics import Values
from passgate.stats.outcomes import Outcome

ATTEMPTS = 4
"""At one trial, before it counts as ungraded."""

_STATUSES = {status.value: status for status in Status}


@dataclass(slots=True)
class _RunningTally:
    passed: int = 0
    failed: int = 0
    errors: int = 0
    violations: int = 0
    retests_passed: int = 0
    retests_failed: int = 0
    retest_violations: int = 0
    touched: int = 0
    touched_errors: int = 0
    outcomes: list[Outcome | None] = field(default_factory=list)
    values: list[Values] = field(default_factory=list)
    """Both are of each round."""


@lru_cache(maxsize=4096)
def shared_tally(**counts: int) -> Tally:
    """Most tasks have the same few counts, and records are slow to build."""
    return Tally(**counts)


class Batches(ABC):
    """Asks for trials until `_plan` wants no more.

    Nothing is decided in the middle of a batch, so the order of its outcomes cannot matter.
    """

    def __init__(self, tasks: Iterable[str]) -> None:
        self._counts = {task: _RunningTally() for task in tasks}
        self._pending: dict[str, Purpose] = {}
        self._batch: dict[str, Purpose] = {}
        self._errors_in_a_row: Counter[str] = Counter()
        self._abandoned: set[str] = set()
        """Tasks whose retest stayed ungraded."""
        self._finished = False
        self._stopped: Finding | None = None

    @property
    def stopped(self) -> Finding | None:
        """What ended it before it had its answer."""
        return self._stopped

    def next_batch(self) -> list[str]:
        """The tasks to run once each; empty at the end. Asked again, those not yet recorded."""
        self._advance()
        return [] if self._finished else list(self._pending)

    def purpose(self, task: str) -> Purpose:
        """Why the current batch holds a trial of `task`."""
        if task not in self._batch:
            raise UsageError(f"task {task!r} is not in the current batch")
        return self._batch[task]

    def record(
        self,
        task: str,
        outcome: str,
        *,
        violation: bool = False,
        touched: bool | None = None,
        values: Values | None = None,
        final: bool = False,
    ) -> None:
        """Take one trial's outcome. `violation` says that it broke a hard constraint.

        For a trial that started from a recording, `touched` says whether it went live.
        `values` are its metrics. An error that is `final` gets no further attempt.
        """
        status = _STATUSES.get(outcome) if isinstance(outcome, str) else None
        if status is None:
            raise UsageError(f"an outcome is 'pass', 'fail' or 'error', not {outcome!r}")
        if task not in self._pending:
            raise UsageError(
                f"no trial of task {task!r} is awaited: record one for each task of next_batch()"
            )
        purpose = self._pending.pop(task)
        counts = self._counts[task]
        counts.violations += violation
        counts.retest_violations += violation and purpose is Purpose.RETEST
        if status is Status.ERROR:
            self._note_error(task, purpose, touched=bool(touched), final=final)
            return
        self._errors_in_a_row.pop(task, None)
        if purpose is Purpose.RETEST:
            counts.retests_passed += status is Status.PASS
            counts.retests_failed += status is Status.FAIL
            return
        counts.passed += status is Status.PASS
        counts.failed += status is Status.FAIL
        counts.touched += bool(touched)
        counts.outcomes.append(Outcome(status is Status.PASS, not violation, touched is False))
        counts.values.append(values or {})

    def stop(self, reason: str, *, outage: bool = True) -> None:
        """Ask for nothing more. Trials of the current batch may still be recorded.

        Without `outage`, it is a limit that running again would reach too.
        """
        self._advance()
        if not self._finished:
            self._finished = True
            self._stopped = Finding.of(Code.STOPPED if outage else Code.CAP_REACHED, reason=reason)

    @abstractmethod
    def _plan(self) -> dict[str, Purpose]:
        """The next batch, now that every earlier trial is graded or given up on."""

    def _advance(self) -> None:
        if self._pending or self._finished:
            return
        again: dict[str, Purpose] = {
            task: Purpose.RETRY if purpose is Purpose.ROUND else purpose
            for task, purpose in self._batch.items()
            if task in self._errors_in_a_row
        }
        self._batch = again or self._plan()
        self._pending = dict(self._batch)
        self._finished = not self._batch

    def _note_error(self, task: str, purpose: Purpose, *, touched: bool, final: bool) -> None:
        self._errors_in_a_row[task] += 1
        if self._errors_in_a_row[task] < ATTEMPTS and not final:
            return
        del self._errors_in_a_row[task]
        if purpose is Purpose.RETEST:
            self._abandoned.add(task)
        else:
            counts = self._counts[task]
            counts.errors += 1
            counts.touched += touched
            counts.touched_errors += touched
            counts.outcomes.append(None)
            counts.values.append({})

    def _require_end(self) -> None:
        self._advance()
        if not self._finished:
            raise UsageError(
                "no decision yet: record trials until next_batch() is empty, or call stop()"
            )

    def _tallies(self) -> dict[str, Tally]:
        """After a stop, a trial that awaits its retry is an error, and one never run is missing."""
        tallies = {}
        for task, counts in self._counts.items():
            in_round = self._batch.get(task) in (Purpose.ROUND, Purpose.RETRY)
            errored = in_round and task in self._errors_in_a_row
            tallies[task] = shared_tally(
                passed=counts.passed,
                failed=counts.failed,
                errors=counts.errors + errored,
                missing=int(in_round and task in self._pending and not errored),
                violations=counts.violations,
                retests_passed=counts.retests_passed,
                retests_failed=counts.retests_failed,
                retest_violations=counts.retest_violations,
                touched=counts.touched,
                touched_errors=counts.touched_errors,
            )
            if any(counts.values):
                tallies[task] = tallies[task].model_copy(update={"values": tuple(counts.values)})
        return tallies
