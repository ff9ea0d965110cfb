"""Put a run's trials into the table of trials."""

from collections.abc import Mapping

from passgate.records import ErrorKind, Purpose, Run, Status, Tally, Trial
from passgate.records.metrics import NO_VALUES, Values
from passgate.running.metrics import metrics_of
from passgate.stats.trials import Fault, Outcome, Series, Side, Slot, Trials
from passgate.suite.config import Config


def slot_of(trial: Trial) -> Slot:
    purpose = Purpose.ROUND if trial.purpose is Purpose.RETRY else trial.purpose
    number = trial.trial if trial.round is None else trial.round
    return Slot(Side.CANDIDATE, trial.task, purpose, number, trial.attempt)


def outcome_of(trial: Trial, values: Values = NO_VALUES) -> Outcome:
    reuse = trial.reuse
    return Outcome(
        trial.status,
        trial.violated,
        _fault(trial),
        touched=trial.touched or (False if trial.reused else None),
        replayed=bool(reuse and reuse.replies),
        values=values,
        models=tuple(
            (f"{use.provider} {use.name}", name) for use in trial.models for name in use.answered
        ),
        detail=trial.error.message if trial.error else "".join(trial.reasons[:1]),
    )


def table_of(runs: Mapping[Side, Run], config: Config | None = None) -> Trials:
    """With `config`, the trials have their metrics."""
    table = {}
    for side, run in runs.items():
        plan = run.header.plan
        planned = dict.fromkeys(task for task, _ in plan.slots()) if plan.shard else plan.tasks
        found: dict[Purpose, dict[str, dict[int, list[Outcome]]]] = {
            Purpose.ROUND: {task: {} for task in planned}
        }
        for slot, trial in sorted(((slot_of(e), e) for e in run.trials), key=lambda e: e[0][3:]):
            outcome = outcome_of(trial, metrics_of(trial, run.header, config) if config else {})
            own = found.setdefault(slot.purpose, {}).setdefault(trial.task, {})
            own.setdefault(slot.round, []).append(outcome)
            found[Purpose.ROUND].setdefault(trial.task, {})
        for task, count in run.missing().items():
            found[Purpose.ROUND][task] |= {-1 - n: [Outcome(None)] for n in range(count)}
        # Half of a pair that ran side by side says nothing.
        found.pop(Purpose.ERRORS, None)
        for purpose, tasks in found.items():
            table[side, purpose] = {task: Series(own.values()) for task, own in tasks.items()}
    return Trials(table)


def tallies(run: Run) -> Mapping[str, Tally]:
    return table_of({Side.CANDIDATE: run}).sample(Side.CANDIDATE).tallies


def _fault(trial: Trial) -> Fault | None:
    if trial.timed_out:
        return Fault.TIMEOUT
    if trial.status is not Status.ERROR:
        return Fault.CRASH if trial.crashed else None
    # One that was stored without its error may have had any.
    if trial.error is None or trial.error.kind is ErrorKind.GRADER:
        return Fault.UNGRADABLE if trial.ungradable else Fault.GRADER
    return {ErrorKind.PROVIDER: Fault.PROVIDER, ErrorKind.SERVER: Fault.SERVER}.get(
        trial.error.kind
    )
