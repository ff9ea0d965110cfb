"""The gate as a library: it runs only as many trials as its verdict needs."""

from collections.abc import Collection, Mapping, Sequence
from operator import index

from passgate.errors import UsageError
from passgate.records import Code, Decision, Finding
from passgate.records.metrics import Values
from passgate.stats.batches import shared_tally
from passgate.stats.rounds import Rounds
from passgate.suite.config import GatePolicy
from passgate.verdict.decide import decide


class SequentialGate(Rounds):
    """Runs a round of all tasks, retests the suspects, and goes on only while in doubt.

    `baseline` gives each task's passes and trials; a task with no trials is never asked for.
    `violated` gives, for each task, how many of those trials broke a hard constraint. If it only
    names the tasks, any of their trials may have, so violations on them never block. `values`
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
        violated: Mapping[str, int] | Collection[str] = (),
        values: Mapping[str, Sequence[Values]] | None = None,
    ) -> None:
        checked = checked_baseline(baseline)
        self._left_out = sorted(baseline.keys() - checked.keys())
        counts = _checked_violations(violated, checked)
        tallies = {
            task: shared_tally(passed=passed, failed=trials - passed, violations=counts[task])
            for task, (passed, trials) in checked.items()
        }
        for task in tallies.keys() & (values := values or {}):
            tallies[task] = tallies[task].model_copy(update={"values": values[task]})
        super().__init__(tallies, policy or GatePolicy())

    def decision(self) -> Decision:
        """The verdict, once `next_batch` is empty or `stop` was called."""
        weighed = self.weigh(self._baseline)
        if self._left_out:
            weighed = weighed.plus(Finding.of(Code.NO_BASELINE_TRIALS, self._left_out))
        return decide(weighed.findings, weighed.statistics)


def _checked_violations(
    violated: Mapping[str, int] | Collection[str], baseline: Mapping[str, tuple[int, int]]
) -> dict[str, int]:
    if not isinstance(violated, Mapping):
        named = set(violated)
        return {task: trials * (task in named) for task, (_, trials) in baseline.items()}
    for task, (_, trials) in baseline.items():
        if violated.get(task, 0) not in range(trials + 1):
            raise UsageError(
                f"the violations of task {task!r} must be a whole number from 0 to its {trials} "
                f"trials, not {violated[task]!r}"
            )
    return {task: int(violated.get(task, 0)) for task in baseline}


def checked_baseline(baseline: Mapping[str, tuple[int, int]]) -> dict[str, tuple[int, int]]:
    """The tasks that have a trial, in the order of their ids."""
    checked = {}
    for task in sorted(baseline):
        try:
            passed, trials = map(index, baseline[task])
        except (TypeError, ValueError):
            passed, trials = -1, -1
        if not 0 <= passed <= trials:
            raise UsageError(
                f"the baseline of task {task!r} must be whole numbers (passes, trials) with "
                f"0 <= passes <= trials, not {baseline[task]!r}"
            )
        if trials:
            checked[task] = (passed, trials)
    return checked
