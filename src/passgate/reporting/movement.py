"""Which tasks moved between two runs, why, and how to see it for oneself."""

import math
import shlex
from enum import StrEnum

from passgate.records import Code, Comparison, Decision, Source, TaskComparison, TaskSummary
from passgate.records.wording import count
from passgate.reporting import display
from passgate.reporting.document import (
    Block,
    Bullets,
    Command,
    Fold,
    Heading,
    Line,
    Paragraph,
    Quote,
    Strong,
    Table,
    fold,
    section,
)
from passgate.reporting.inert import code
from passgate.reporting.sections import names

IN_PLAIN_SIGHT = 10
LONGEST_COMMAND = 500


class Move(StrEnum):
    """Worst first. `lower` and `higher` are differences that chance alone could explain."""

    BROKEN = "broken"
    UNGRADED = "ungraded"
    LOWER = "lower"
    IMPROVED = "improved"
    HIGHER = "higher"
    SAME = "same"


def moves(decision: Decision) -> list[tuple[TaskComparison, Move]]:
    """Every compared task, worst first."""
    edited = {task for each in decision.found(Code.EDITED_TASKS_FELL) for task in each.tasks}
    found = {
        **dict.fromkeys(decision.improved_tasks, Move.IMPROVED),
        **dict.fromkeys(decision.ungraded_tasks, Move.UNGRADED),
        **dict.fromkeys(edited, Move.LOWER),
        **dict.fromkeys(decision.broken_tasks, Move.BROKEN),
    }
    rank = {move: place for place, move in enumerate(Move)}
    pairs = [(each, found.get(each.task) or _direction(each)) for each in decision.tasks]
    return sorted(pairs, key=lambda pair: rank[pair[1]])


def _direction(task: TaskComparison) -> Move:
    if not task.difference:
        return Move.SAME
    return Move.LOWER if task.difference < 0 else Move.HIGHER


def summary_of(comparison: Comparison, task: str) -> TaskSummary | None:
    return comparison.candidate.tasks.get(task) if comparison.candidate else None


def violations(comparison: Comparison) -> list[Block]:
    items = []
    decision = comparison.decision
    more_often = (task for each in decision.found(Code.TASKS_VIOLATE) for task in each.tasks)
    for task in dict.fromkeys([*more_often, *decision.violating_tasks]):
        item: list[Line] = [[Quote(task)]]
        if summary := summary_of(comparison, task):
            broke = summary.tally.violations
            item[0].append(f" broke a hard constraint in {count(broke, 'trial')}")
            item += _why("Violation", summary.violation, summary)
            item += _reproduction(comparison, task, broke)
        items.append(item)
    return _first_in_sight("New constraint violations", items)


def moved(comparison: Comparison) -> list[Block]:
    """Drops that chance could explain are in plain sight only where they add up to a verdict."""
    decision = comparison.decision
    shown = {Move.BROKEN, Move.UNGRADED, Move.IMPROVED}
    if decision.suite_dropped:
        shown.add(Move.LOWER)
    violating = set(decision.violating_tasks)
    main, noise = [], []
    for task, move in moves(decision):
        if move is Move.LOWER and task.task in violating:
            continue  # Listed with the violations.
        if move in shown or task.task in decision.ungraded_tasks:
            main.append(_item(comparison, task, move))
        elif move is Move.LOWER:
            noise.append(_item(comparison, task, move)[:2])
    return [
        *_first_in_sight("Tasks that moved", main),
        *drift(decision),
        *_noise(noise),
    ]


def _noise(items: list[list[Line]]) -> list[Block]:
    """In a large suite many tasks are lower by chance, so only the lowest are named."""
    more = len(items) - IN_PLAIN_SIGHT
    lowest = items[:IN_PLAIN_SIGHT]
    if more > 0:
        lowest.append([[f"and {more:,} more"]])
    return [Fold(f"Lower, but within chance ({len(items):,})", [Bullets(lowest)])] if items else []


def _first_in_sight(title: str, items: list[list[Line]]) -> list[Block]:
    return [*section(title, items[:IN_PLAIN_SIGHT]), *fold("More of these", items[IN_PLAIN_SIGHT:])]


def _item(comparison: Comparison, task: TaskComparison, move: Move) -> list[Line]:
    scores = f": passed {display.score(task.baseline)} → {display.score(task.candidate)}"
    label = move.value if move is Move.LOWER else Strong(move.value)
    item: list[Line] = [[Quote(task.task), " ", label, scores]]
    summary = summary_of(comparison, task.task)
    if not summary or move is Move.IMPROVED:
        return item
    if move is Move.UNGRADED:
        why, times = _why("Error", summary.error, summary), summary.tally.errors
    else:
        why = _why("Commonest failure", summary.reason, summary)
        times = summary.tally.failed + summary.tally.retests_failed
    return item + why + _reproduction(comparison, task.task, times)


def _why(label: str, reason: str | None, summary: TaskSummary) -> list[Line]:
    return [[f"{label}: ", Quote(reason)]] if reason and not summary.withheld else []


def _reproduction(comparison: Comparison, task: str, times: int) -> list[Line]:
    command = reproducing_command(comparison, task, times)
    return [["Reproduce: ", Command(command)]] if command else []


def reproducing_command(comparison: Comparison, task: str, times: int) -> str | None:
    """It asks for enough trials to expect, twice, a fault that was seen so many `times`."""
    run = comparison.candidate
    if run is None or run.header.imported_from:
        return None
    _, graded = display.passes_and_graded(run.tasks[task].tally)
    words = ["passgate", "run"]
    words += ["--live"] if run.header.source is Source.LIVE else []
    words += ["--config", comparison.config] if comparison.config else []
    words += ["--variant", run.header.variant] if run.header.variant else []
    words += ["--split", "holdout"] if run.tasks[task].withheld else ["--task", task]
    words += ["--trials", str(min(max(math.ceil(2 * graded / max(times, 1)), 3), 20))]
    command = shlex.join(words)
    # A command that had to be altered to be shown would select no task.
    return command if len(command) <= LONGEST_COMMAND and command in code(command) else None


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
