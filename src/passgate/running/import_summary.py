"""Sum up another tool's trials without keeping them."""

from array import array
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import groupby
from operator import attrgetter
from statistics import fmean

from passgate.records import Run, RunHeader, RunSummary, Status, Tally, TaskSummary, Trial, Usage
from passgate.running.summary import commonest, counted_reasons, problems_of, split_figures
from passgate.stats.estimates import figures
from passgate.suite.config import GatePolicy

_STATUSES = (Status.PASS, Status.FAIL, Status.ERROR)
_USAGES_HELD = 1000


class ImportSummary:
    """What `summarize` gives, from trials that pass through. Each task's must come together.

    Another tool's trials have no checks, retries or recordings, so running totals are enough.
    """

    def __init__(self, header: RunHeader) -> None:
        self._header = header
        self._tasks = dict.fromkeys(header.plan.tasks, TaskSummary(tally=Tally()))
        self._usages: list[Usage | None] = [Usage()]
        self._seconds = array("d")

    def counting(self, trials: Iterable[Trial]) -> Iterator[Trial]:
        shared_tally, seconds, usages = cache(Tally), self._seconds, self._usages
        for task, group in groupby(trials, key=attrgetter("task")):
            statuses = dict.fromkeys(_STATUSES, 0)
            failures, errors, start = [], [], len(seconds)
            for trial in group:
                statuses[trial.status] += 1
                usages.append(trial.usage)
                if len(usages) > _USAGES_HELD:
                    usages[:] = [Usage.total(usages)]
                if trial.status is Status.FAIL:
                    failures.append(trial.reasons)
                if trial.error:
                    errors.append(f"{trial.error.kind}: {trial.error.message}")
                if trial.duration is not None:
                    seconds.append(trial.duration)
                yield trial
            passed, failed, errored = statuses.values()
            reasons = counted_reasons(failures) if failures else {}
            self._tasks[task] = TaskSummary(
                tally=shared_tally(passed=passed, failed=failed, errors=errored),
                seconds=fmean(seconds[start:]) if len(seconds) > start else None,
                reason=next(iter(reasons), None),
                reasons=reasons,
                error=commonest(errors),
            )

    def summary(self, policy: GatePolicy) -> RunSummary:
        header, tasks, seconds = self._header, self._tasks, self._seconds
        usage = Usage.total(self._usages)
        counts = {task: each.tally for task, each in tasks.items()}
        totals = figures(counts)
        return RunSummary(
            header=header,
            figures=totals,
            splits=split_figures(counts, header),
            tasks=tasks,
            trials=totals.passed + totals.failed + totals.errors,
            usage=usage,
            by_role={"agent": usage, "user": Usage(), "judge": Usage()},
            paid=usage,
            seconds=sum(seconds) if seconds else None,
            problems=problems_of(Run(header, []), totals, counts, policy),
        )
