"""Sum up a run for a report."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

from passgate.records import (
    Aspect,
    CheckState,
    Figures,
    Flip,
    ModelUse,
    Purpose,
    Run,
    RunHeader,
    RunSummary,
    Savings,
    Split,
    Status,
    Tally,
    TaskSummary,
    Trial,
    Usage,
)
from passgate.records.reuse import commonest_steps
from passgate.records.wording import NEVER_CALLED
from passgate.running.outcomes import tallies
from passgate.stats.estimates import error_rate, figures, touched_error_rate
from passgate.suite.config import GatePolicy

_MOST_UNSERVED = 10


def summarize(run: Run, policy: GatePolicy, ks: Sequence[int] = ()) -> RunSummary:
    counts, by_task = tallies(run), _by_task(run)
    durations = [trial.duration for trial in run.trials if trial.duration is not None]
    totals = figures(counts, ks)
    unserved = Counter(sorted(request for trial in run.trials for request in trial.unserved))
    return RunSummary(
        header=run.header,
        figures=totals,
        splits=split_figures(counts, run.header, ks),
        tasks={task: _task(by_task[task], tally) for task, tally in counts.items()},
        trials=len(run.trials),
        usage=Usage.total(each for trial in run.trials for each in trial.usages),
        by_role={
            role: Usage.total(trial.usages[place] for trial in run.trials)
            for place, role in enumerate(("agent", "user", "judge"))
        },
        paid=Usage.total(trial.paid for trial in run.trials),
        reuse=_savings(run.trials),
        models=ModelUse.totals(use for trial in run.trials for use in trial.models),
        unserved=dict(unserved.most_common(_MOST_UNSERVED)),
        seconds=sum(durations) if durations else None,
        problems=problems_of(run, totals, counts, policy),
    )


def split_figures(
    counts: Mapping[str, Tally], header: RunHeader, ks: Sequence[int] = ()
) -> dict[Split, Figures]:
    parts: dict[Split, dict[str, Tally]] = {split: {} for split in Split}
    for task, tally in counts.items():
        parts[header.info(task).split][task] = tally
    return {split: figures(part, ks) for split, part in parts.items() if part}


def _by_task(run: Run) -> dict[str, list[Trial]]:
    grouped: dict[str, list[Trial]] = defaultdict(list)
    for trial in run.trials:
        grouped[trial.task].append(trial)
    return grouped


def _task(trials: Sequence[Trial], tally: Tally) -> TaskSummary:
    failures = [trial for trial in trials if trial.status is Status.FAIL]
    checks = [check for trial in trials for check in trial.checks]
    durations = [trial.duration for trial in trials if trial.duration is not None]
    reasons = counted_reasons([trial.reasons for trial in failures])
    reason = next(iter(reasons), None)
    examples = [trial for trial in trials if trial.evidence]
    failing = [trial for trial in examples if trial.status is Status.FAIL]
    return TaskSummary(
        tally=tally,
        seconds=fmean(durations) if durations else None,
        reason=reason,
        reasons=reasons,
        violation=commonest(
            check.reason
            for check in checks
            if check.aspect is Aspect.CONSTRAINTS and check.state is CheckState.FAILED
        ),
        error=commonest(
            f"{each.error.kind}: {each.error.message}" for each in trials if each.error
        ),
        over_budget=next((trial.over_budget for trial in trials if trial.over_budget), []),
        skipped=sorted(
            {f"{each.type}: {each.reason}" for each in checks if each.state is CheckState.SKIPPED}
        ),
        flip=_flip(trials),
        passing=next((trial for trial in examples if trial.status is Status.PASS), None),
        failing=min(failing, key=lambda trial: trial.reasons[:1] != [reason], default=None),
        trials=sorted(trials, key=lambda trial: trial.trial),
    )


def counted_reasons(failures: Sequence[Sequence[str]]) -> dict[str, int]:
    """From each failed trial's. The commonest first reason leads, as the example trial has it."""
    lead = commonest(reasons[0] for reasons in failures if reasons)
    counts = Counter(text for reasons in failures for text in set(reasons))
    return dict(sorted(counts.items(), key=lambda item: (item[0] != lead, -item[1], item[0])))


def commonest(texts: Iterable[str]) -> str | None:
    counts = Counter(texts)
    # Ties go by the text, so that the order in which trials ended does not show.
    return min(counts, key=lambda text: (-counts[text], text), default=None)


def problems_of(
    run: Run, totals: Figures, counts: Mapping[str, Tally], policy: GatePolicy
) -> list[str]:
    problems = [run.header.incomplete] if run.header.incomplete else []
    if error_rate(counts) > policy.max_error_rate:
        graded = totals.passed + totals.failed
        problems.append(
            f"Only {graded} of {graded + totals.errors} trials were graded; "
            f"gate.max_error_rate allows {policy.max_error_rate:.0%} to be errors."
        )
    elif (rate := touched_error_rate(counts)) > policy.max_error_rate:
        problems.append(
            f"{rate:.0%} of the trials that needed the provider were not graded; "
            f"gate.max_error_rate allows {policy.max_error_rate:.0%} to be errors."
        )
    plan = run.header.plan
    # A part of the suite may rightly need no model, and a gate has its baseline to go by.
    is_whole = run.header.fingerprints.tasks.keys() <= counts.keys() and not plan.sequential
    if is_whole and run.avoids_gateway:
        problems.append(NEVER_CALLED)
    if totals.missing:
        problems.append(f"Planned trials that were never run: {totals.missing:,}.")
    return problems


def _savings(trials: Sequence[Trial]) -> Savings | None:
    """None if no trial started from a recording."""
    # One that ran beside the base agent was made to leave its recording.
    own = [trial for trial in trials if trial.purpose is not Purpose.ERRORS]
    reuses = [trial.reuse for trial in own if trial.reuse]
    if not reuses:
        return None
    reused = sum(not each.live_from for each in reuses)
    continued = sum(bool(each.live_from and each.replies) for each in reuses)
    return Savings(
        touched=len(reuses) - reused,
        reused=reused,
        continued=continued,
        fresh=len(trials) - reused - continued,
        saved=Usage.total(trial.reuse.saved for trial in trials if trial.reuse),
        steps=commonest_steps(own),
    )


def _flip(trials: Iterable[Trial]) -> Flip | None:
    """Of one task's trials."""
    flipped = [
        (trial, trial.reuse)
        for trial in sorted(trials, key=lambda trial: trial.trial)
        if trial.purpose not in (Purpose.ERRORS, Purpose.SPARE)
        if trial.reuse and (trial.reuse.before, trial.status) == (Status.PASS, Status.FAIL)
    ]
    if not flipped:
        return None
    reasons = Counter(tuple(trial.reasons[:1]) for trial, _ in flipped)
    trial, reuse = max(flipped, key=lambda pair: reasons[tuple(pair[0].reasons[:1])])
    reason = next(iter(trial.reasons), None)
    return Flip(
        trials=len(flipped),
        step=reuse.step,
        difference=reuse.difference,
        edits=reuse.edits,
        reason=reason,
    )
