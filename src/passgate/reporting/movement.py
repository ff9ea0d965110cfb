"""Which tasks moved between two runs."""

from enum import StrEnum

from passgate.records import Code, Comparison, Decision, TaskComparison, TaskSummary, Trial
from passgate.reporting import display
from passgate.reporting.causes import IN_PLAIN_SIGHT
from passgate.reporting.document import (
    Block,
    Fold,
    Item,
    Line,
    Paragraph,
    Quote,
    Table,
    TaskName,
    fold,
    section,
)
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


def labels(comparison: Comparison) -> tuple[str, str]:
    if comparison.candidate and comparison.candidate.header.variant:
        return "Base", "Variant"
    return "Baseline", "Candidate"


def improved(decision: Decision, title: str) -> list[Block]:
    items: list[Item] = [
        [[TaskName(e.task), f": passed {display.score(e.baseline)} → {display.score(e.candidate)}"]]
        for e, move in moves(decision)
        if move is Movement.IMPROVED
    ]
    return [*section(title, items[:IN_PLAIN_SIGHT]), *fold("More of these", items[IN_PLAIN_SIGHT:])]


def flaky(decision: Decision) -> list[Block]:
    if not decision.flaky_tasks:
        return []
    title = f"Flaky tasks ({len(decision.flaky_tasks):,})"
    return [Fold(title, [Paragraph(["These pass only sometimes: ", *names(decision.flaky_tasks)])])]


def every_task(decision: Decision, labels: tuple[str, str]) -> list[Block]:
    rows: list[list[Line]] = [
        [
            [Quote(task.task)],
            [display.score(task.baseline)],
            [display.score(task.candidate)],
            [] if move is Movement.SAME else [move],
        ]
        for task, move in moves(decision)
    ]
    table = Table(["Task", *labels, ""], rows)
    return [Fold(f"All compared tasks ({len(rows):,})", [table])] if rows else []
