"""The failed trials that can be read without scripts, and the links that lead to trials."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from passgate.records import RunSummary
from passgate.reporting.document import (
    Block,
    Bullets,
    Excerpt,
    Line,
    Notice,
    Paragraph,
    Reason,
    Table,
    TaskName,
)
from passgate.reporting.page.markup import drawn
from passgate.reporting.page.reasons import trial_showing
from passgate.reporting.page.tasks import TaskView
from passgate.reporting.page.trials import Room, TrialViews
from passgate.reporting.trial_evidence import ReportSide

STEPS_LIMIT = 4_000_000
CHECKS_LIMIT = 6_000_000
"""Characters in all, past which a trial goes without. A browser lays all of them out at once."""


@dataclass(frozen=True)
class Examples:
    tasks: Mapping[str, TaskView]
    trials: dict[str, dict[int, str]] = field(default_factory=dict)
    """By task and by place, the HTML of each trial."""
    left_out: int = 0
    """Tasks for which there is no room."""

    def link(self, span: TaskName | Reason) -> tuple[str, bool] | None:
        """The address that it leads to, and whether that works without scripts."""
        task, place = _target(span, self.tasks)
        if task is None:
            return None
        trials = self.trials.get(task.id)
        return task.address(place), trials is not None and (place is None or place in trials)


def chosen_examples(
    trials: TrialViews, tasks: Mapping[str, TaskView], top: list[Block]
) -> Examples:
    """A trial of each task that is blamed or that `top` names, and of each reason it quotes."""
    quoted: dict[str, list[int]] = defaultdict(list)
    for span in (span for line in _lines(top) for span in line):
        if isinstance(span, TaskName | Reason):
            task, place = _target(span, tasks)
            if task and task.ways:
                quoted[task.id] += [place] if place else []
    is_run = isinstance(trials.report, RunSummary)
    wanted = [
        task
        for task in tasks.values()
        if task.standing.is_blamed or task.id in quoted or (is_run and task.ways)
    ]
    found: dict[str, dict[int, str]] = {}
    size = 0
    for task in wanted:
        if (room := Room.left(size, STEPS_LIMIT, CHECKS_LIMIT)) is Room.RESULT:
            break
        places = quoted.get(task.id) or [way.shown_by for way in task.ways[:1]]
        found[task.id] = {
            nth: drawn("trial", trials.of(ReportSide.CANDIDATE, task.id, nth, room))
            for nth in dict.fromkeys(places)
        }
        size += sum(map(len, [*found[task.id].values(), *(way.reason for way in task.ways)]))
    return Examples(tasks, found, len(wanted) - len(found))


def _target(
    span: TaskName | Reason, tasks: Mapping[str, TaskView]
) -> tuple[TaskView | None, int | None]:
    if isinstance(span, TaskName):
        return tasks.get(span.text), None
    task = tasks.get(span.task)
    return task, trial_showing(task.summary, span.text) if task and task.summary else None


def _lines(blocks: Iterable[Block]) -> Iterator[Line]:
    """Those in plain sight."""
    for block in blocks:
        match block:
            case Paragraph(line) | Notice(line):
                yield line
            case Bullets(items):
                yield from (e for item in items for e in item if not isinstance(e, Excerpt))
            case Table(_, rows):
                yield from (cell for row in rows for cell in row)
