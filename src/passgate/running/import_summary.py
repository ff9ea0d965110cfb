"""Sum up another tool's trials without keeping them."""

from array import array
from collections import Counter
from collections.abc import Iterable
from functools import cache
from itertools import groupby
from statistics import fmean

from passgate.records import Run, RunHeader, RunSummary, Status, Tally, TaskSummary, Trial, Usage
from passgate.running.summary import commonest, problems_of, split_figures
from passgate.stats.estimates import figures
from passgate.suite.config import GatePolicy


def summarize_imported(
    header: RunHeader, trials: Iterable[Trial], policy: GatePolicy
) -> RunSummary:
    """What `summarize` gives, without keeping the trials. Each task's must come together.

    Another tool's trials have no checks, retries or recordings, so running totals are enough.
    """
    tasks = dict.fromkeys(header.plan.tasks, TaskSummary(tally=Tally()))
    shared_tally = cache(Tally)
    usage: Usage | None = Usage()
    seconds = array("d")
    for task, group in groupby(trials, key=lambda trial: trial.task):
        statuses: Counter[Status] = Counter()
        reasons, errors, start = [], [], len(seconds)
        for trial in group:
            statuses[trial.status] += 1
            usage = Usage.total([usage, trial.usage])
            if trial.status is Status.FAIL:
                reasons += trial.reasons[:1]
            if trial.error:
                errors.append(f"{trial.error.kind}: {trial.error.message}")
            if trial.duration is not None:
                seconds.append(trial.duration)
        passed, failed, errored = (statuses[status] for status in Status)
        tasks[task] = TaskSummary(
            tally=shared_tally(passed=passed, failed=failed, errors=errored),
            seconds=fmean(seconds[start:]) if len(seconds) > start else None,
            reason=commonest(reasons),
            error=commonest(errors),
        )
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
