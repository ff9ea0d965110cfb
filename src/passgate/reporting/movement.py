"""Which tasks moved between two runs."""

from enum import StrEnum
from functools import partial

from passgate.records import Code, Comparison, Decision, TaskComparison, TaskSummary, Trial, Verdict
from passgate.records.wording import count
from passgate.reporting import causes, display
from passgate.reporting.causes import IN_PLAIN_SIGHT, FailingTask
from passgate.reporting.document import (
    Block,
    Bullets,
    Fold,
    Heading,
    Item,
    Line,
    Paragraph,
    Quote,
    Strong,
    Table,
    TaskName,
    fold,
    section,
)
from passgate.reporting.reproducing import reproducing_command
from passgate.reporting.sections import names
from passgate.reporting.steps import Ignored


class Movement(StrEnum):
    """Worst first. `lower` and `higher` are differences that chance alone could explain."""

    BROKEN = "broken"
    UNGRADED = "ungraded"
    LOWER = "lower"
    IMPROVED = "improved"
    HIGHER = "higher"
    SAME = "same"


Moves = list[tuple[TaskComparison, Movement]]


def moves(decision: Decision) -> Moves:
    """Every compared task, worst first."""
    edited = {task for each in decision.found(Code.EDITED_TASKS_FELL) for task in each.tasks}
    found = {
        **dict.fromkeys(decision.improved_tasks, Movement.IMPROVED),
        **dict.fromkeys(decision.ungraded_tasks, Movement.UNGRADED),
        **dict.fromkeys(edited, Movement.LOWER),
        **dict.fromkeys(decision.broken_tasks, Movement.BROKEN),
    }
    rank = {move: place for place, move in enumerate(Movement)}
    pairs = [(each, found.get(each.task) or _direction(each)) for each in decision.tasks]
    return sorted(pairs, key=lambda pair: rank[pair[1]])


def _direction(task: TaskComparison) -> Movement:
    if not task.difference:
        return Movement.SAME
    return Movement.LOWER if task.difference < 0 else Movement.HIGHER


def summary_of(comparison: Comparison, task: str) -> TaskSummary | None:
    return comparison.candidate.tasks.get(task) if comparison.candidate else None


def passing_trial(comparison: Comparison, task: str) -> Trial | None:
    """What a failed trial of the task is set against."""
    # The stored baseline saw another definition of a task that has changed since.
    changed = task in comparison.changes.changed
    runs = [None if changed else comparison.baseline, comparison.base_agent, comparison.candidate]
    found = (run.tasks[task].passing for run in runs if run and task in run.tasks)
    return next(filter(None, found), None)


def ignored_in(comparison: Comparison) -> Ignored:
    return Ignored.of(comparison.candidate, comparison.baseline, comparison.base_agent)


def violations(comparison: Comparison) -> list[Block]:
    cases = []
    for task in _violating(comparison.decision):
        summary = summary_of(comparison, task)
        times = summary.tally.violations if summary else 0
        result: Line = [f" broke a hard constraint in {count(times, 'trial')}"] if summary else []
        reason = summary.violation if summary else None
        cases.append(_case(comparison, task, result, ("Violation", reason), times))
    return causes.grouped("New constraint violations", cases, ignored_in(comparison))


def moved(comparison: Comparison) -> list[Block]:
    decision = comparison.decision
    found, ignored = _worse(decision)[0], ignored_in(comparison)
    # Many of the lower tasks are lower by chance, and would bury those that broke.
    apart = {Movement.LOWER} if decision.broken_tasks else set()
    worse = [_moved_case(comparison, task, move) for task, move in found if move not in apart]
    lower = [_moved_case(comparison, task, move) for task, move in found if move in apart]
    better: list[Item] = [
        [[TaskName(task.task), *_result(task, move)]]
        for task, move in moves(decision)
        if move is Movement.IMPROVED
    ]
    title = "What broke" if decision.verdict is Verdict.REGRESSION else "Tasks in doubt"
    praise = "What improved"
    if comparison.better:
        title, praise = "Where the base is better", "Where the variant is better"
    return [
        *causes.grouped(title, worse, ignored),
        *causes.grouped("Lower too, some perhaps by chance", lower, ignored, excerpts=0),
        *_under_the_floor(comparison, but={task.task for task, _ in found}),
        *drift(decision),
        *section(praise, better[:IN_PLAIN_SIGHT]),
        *fold("More of these", better[IN_PLAIN_SIGHT:]),
    ]


def _under_the_floor(comparison: Comparison, *, but: set[str]) -> list[Block]:
    """They need not have moved at all."""
    cases = []
    for task in (t for each in comparison.decision.found(Code.BELOW_FLOOR) for t in each.tasks):
        if task not in but and (summary := summary_of(comparison, task)):
            result: Line = [f": passed {display.score(summary.tally)}"]
            cases.append(_case(comparison, task, result, ("Commonest failure", summary.reason)))
    return causes.grouped("Tasks under the floor", cases, ignored_in(comparison))


def noise(comparison: Comparison) -> list[Block]:
    """In a large suite many tasks are lower by chance, so only the lowest are named."""
    lower = _worse(comparison.decision)[1]
    items = [causes.in_brief(_moved_case(comparison, *each)) for each in lower[:IN_PLAIN_SIGHT]]
    if (more := len(lower) - IN_PLAIN_SIGHT) > 0:
        items.append([[f"and {more:,} more"]])
    return [Fold(f"Lower, but within chance ({len(lower):,})", [Bullets(items)])] if lower else []


def _violating(decision: Decision) -> list[str]:
    more_often = (task for each in decision.found(Code.TASKS_VIOLATE) for task in each.tasks)
    return [*dict.fromkeys([*more_often, *decision.violating_tasks])]


def _worse(decision: Decision) -> tuple[Moves, Moves]:
    """Those to show, and the noise. A drop within chance is shown if it adds up to a verdict."""
    shown = {
        Movement.BROKEN,
        Movement.UNGRADED,
        *([Movement.LOWER] if decision.suite_dropped else []),
    }
    blamed = (t for e in decision.found(Code.SLICE_DROPPED, Code.ERRORS_ROSE) for t in e.tasks)
    named, violating = {*decision.ungraded_tasks, *blamed}, set(_violating(decision))
    main: Moves = []
    chance: Moves = []
    for task, move in moves(decision):
        if move is Movement.LOWER and task.task in violating:
            continue  # Listed with the violations.
        if move in shown or task.task in named:
            main.append((task, move))
        elif move is Movement.LOWER:
            chance.append((task, move))
    return main, chance


def _result(task: TaskComparison, move: Movement) -> Line:
    scores = f": passed {display.score(task.baseline)} → {display.score(task.candidate)}"
    return [" ", move.value if move is Movement.LOWER else Strong(move.value), scores]


def _moved_case(comparison: Comparison, task: TaskComparison, move: Movement) -> FailingTask:
    summary, result = summary_of(comparison, task.task), _result(task, move)
    if summary is None:
        return FailingTask(task.task, result)
    if move is Movement.UNGRADED:
        return _case(comparison, task.task, result, ("Error", summary.error), summary.tally.errors)
    return _case(comparison, task.task, result, ("Commonest failure", summary.reason))


def _case(
    comparison: Comparison,
    task: str,
    result: Line,
    why: tuple[str, str | None],
    times: int | None = None,
) -> FailingTask:
    command = partial(reproducing_command, comparison.candidate, task, comparison.config, times)
    summary, passing = summary_of(comparison, task), passing_trial(comparison, task)
    return FailingTask(task, result, summary, *why, passing, command)


def drift(decision: Decision) -> list[Block]:
    if not decision.drifted_tasks:
        return []
    line: Line = [
        "The base commit's agent, run just now, fell too on ",
        *names(decision.drifted_tasks),
        ". The provider has changed: refresh the baseline with `--force`.",
    ]
    return [Heading("Drift"), Paragraph(line)]


def flaky(decision: Decision) -> list[Block]:
    if not decision.flaky_tasks:
        return []
    title = f"Flaky tasks ({len(decision.flaky_tasks):,})"
    return [
        Fold(title, [Bullets([[["These pass only sometimes: ", *names(decision.flaky_tasks)]]])])
    ]


def every_task(decision: Decision, labels: tuple[str, str]) -> list[Block]:
    rows: list[list[Line]] = [
        [
            [Quote(task.task)],
            [display.score(task.baseline)],
            [display.score(task.candidate)],
            [move],
        ]
        for task, move in moves(decision)
    ]
    table = Table(["Task", *labels, ""], rows)
    return [Fold(f"All compared tasks ({len(rows):,})", [table])] if rows else []
