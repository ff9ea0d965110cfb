"""The gate as a library: its caller runs the trials."""

from collections.abc import Mapping, Sequence
from itertools import zip_longest
from operator import index

from passgate.errors import UsageError
from passgate.gating.loop import findings, wanted
from passgate.gating.setup import Setup
from passgate.records import Code, Decision, Finding, Status
from passgate.records.metrics import Values
from passgate.stats.trials import Fault, Outcome, Slot, Trials
from passgate.suite.config import GatePolicy

_STATUSES = {status.value: status for status in Status}


class SequentialGate:
    """Runs a round of all tasks, retests the suspects, and goes on only while in doubt.

    `baseline` gives each task's passes and trials; a task with no trials is never asked for.
    `violated` gives, for each task, how many of those trials broke a hard constraint. `values`
    gives, for `policy.metrics`, each task's list of what `record` takes as `values`.

        gate = SequentialGate({"named": (10, 10), "arrow": (7, 10)})
        while batch := gate.next_batch():
            for task in batch:
                gate.record(task, run(task))  # "pass", "fail" or "error"
        decision = gate.decision()
    """

    def __init__(
        self,
        baseline: Mapping[str, tuple[int, int]],
        policy: GatePolicy | None = None,
        *,
        violated: Mapping[str, int] | None = None,
        values: Mapping[str, Sequence[Values]] | None = None,
    ) -> None:
        stored = {
            task: _outcomes(task, baseline[task], (violated or {}).get(task, 0), values or {})
            for task in sorted(baseline)
        }
        self._left_out = [task for task, own in stored.items() if not own]
        self._setup = Setup([task for task, own in stored.items() if own], policy or GatePolicy())
        self._trials = Trials.of(stored)
        self._results: dict[Slot, Outcome | None] = {}
        self._awaited: dict[str, list[Slot]] = {}
        self._is_over = False

    def next_batch(self) -> list[str]:
        """The tasks to run once each; empty at the end. Asked again, those not yet recorded."""
        if not (self._awaited or self._is_over):
            self._trials += {slot: each for slot, each in self._results.items() if each}
            self._results = dict.fromkeys(wanted(self._trials, self._setup))
            self._is_over = not self._results
            for slot in self._results:
                self._awaited.setdefault(slot.task, []).append(slot)
        return list(self._awaited)

    def record(
        self, task: str, outcome: str, *, violation: bool = False, values: Values | None = None
    ) -> None:
        """Take one trial's outcome. `violation` says that it broke a hard constraint."""
        status = _STATUSES.get(outcome) if isinstance(outcome, str) else None
        if status is None:
            raise UsageError(f"an outcome is 'pass', 'fail' or 'error', not {outcome!r}")
        if task not in self._awaited:
            raise UsageError(
                f"no trial of task {task!r} is awaited: record one for each task of next_batch()"
            )
        self._take(task, Outcome(status, violation, values=values or {}))

    def stop(self, reason: str) -> None:
        """Ask for nothing more. Unless the answer is in, the verdict is then inconclusive."""
        while batch := self.next_batch():
            self._take(batch[0], Outcome(None, fault=Fault.REFUSED, detail=reason))

    def decision(self) -> Decision:
        """The verdict, once `next_batch` is empty."""
        if self.next_batch():
            raise UsageError(
                "no decision yet: record trials until next_batch() is empty, or call stop()"
            )
        left_out = [Finding.of(Code.NO_BASELINE_TRIALS, self._left_out)] if self._left_out else []
        return findings(self._trials, self._setup).decision(*left_out)

    def _take(self, task: str, outcome: Outcome) -> None:
        self._results[self._awaited[task].pop(0)] = outcome
        if not self._awaited[task]:
            del self._awaited[task]


def _outcomes(
    task: str, counts: tuple[int, int], violations: int, values: Mapping[str, Sequence[Values]]
) -> list[Outcome]:
    try:
        passed, trials = map(index, counts)
    except (TypeError, ValueError):
        passed, trials = -1, -1
    if not 0 <= passed <= trials:
        raise UsageError(
            f"the baseline of task {task!r} must be whole numbers (passes, trials) with "
            f"0 <= passes <= trials, not {counts!r}"
        )
    if violations not in range(trials + 1):
        raise UsageError(
            f"the violations of task {task!r} must be a whole number from 0 to its {trials} "
            f"trials, not {violations!r}"
        )
    return [
        Outcome(
            Status.PASS if n < passed else Status.FAIL, trials - n <= violations, values=own or {}
        )
        for n, own in zip_longest(range(trials), values.get(task, ())[:trials])
    ]
