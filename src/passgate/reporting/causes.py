"""Tasks that fail, grouped by their reason, each group with an excerpt and a command."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from passgate.records import Flip, TaskSummary, Trial
from passgate.records.wording import count
from passgate.reporting.document import (
    Block,
    Item,
    Line,
    Quote,
    ShellCommand,
    Strong,
    TaskName,
    fold,
    section,
)
from passgate.reporting.excerpt import excerpt
from passgate.reporting.sections import names
from passgate.reporting.steps import Ignored

IN_PLAIN_SIGHT = 10
WITH_EXCERPTS = 5
TASKS_IN_FULL = 4
"""Of one group. The others are only named."""

_WHAT_IT_GOT = re.compile(r'[,;] got ("[^"].{11,})')
"""Tasks expect different things, but one long wrong answer to all of them has one cause."""
_VALUES = re.compile(r'"(?:\\.|[^"\\])*"|\d+')


@dataclass(frozen=True)
class FailingTask:
    """One task, and what is wrong with it."""

    task: str
    result: Line
    """What follows its name."""
    summary: TaskSummary | None = None
    label: str = "Commonest failure"
    reason: str | None = None
    passing: Trial | None = None
    """What its failed trial is set against."""
    command: Callable[[], str | None] = lambda: None
    """The one that reproduces it."""

    @property
    def withheld(self) -> bool:
        return bool(self.summary and self.summary.withheld)

    @property
    def line(self) -> Line:
        return [TaskName(self.task), *self.result]


def grouped(
    title: str, cases: Sequence[FailingTask], ignored: Ignored, excerpts: int = WITH_EXCERPTS
) -> list[Block]:
    """`cases` come worst first, and a group stands where its first one would."""
    groups: dict[Hashable, list[FailingTask]] = {}
    causes = [_cause(case, ignored) for case in cases]
    sharing = Counter(causes)
    for case, cause in zip(cases, causes, strict=True):
        step = _step(case) if sharing[cause] == 1 else None
        groups.setdefault(step or cause, []).append(case)
    items = [
        _item(group, ignored, with_excerpt=place < excerpts)
        for place, group in enumerate(groups.values())
    ]
    return [*section(title, items[:IN_PLAIN_SIGHT]), *fold("More of these", items[IN_PLAIN_SIGHT:])]


def in_brief(case: FailingTask) -> Item:
    return [case.line, *_why(case), *_flip([case])]


def _cause(case: FailingTask, ignored: Ignored) -> Hashable:
    if case.withheld:
        return None  # Held-out tasks are one group, which says nothing of their reasons.
    if not case.reason:
        return case.task
    reason = ignored.hide(case.reason)
    answer = _WHAT_IT_GOT.search(reason)
    return case.label, answer[1] if answer else reason


def _step(case: FailingTask) -> Hashable:
    """Reasons that differ only in their values have one cause if they follow one changed step."""
    step = case.summary and case.summary.flip and case.summary.flip.step
    if not (step and case.reason) or case.withheld:
        return None
    return case.label, step, _VALUES.sub("", case.reason)


def _item(group: list[FailingTask], ignored: Ignored, *, with_excerpt: bool) -> Item:
    first = group[0]
    lines = [first.line, *_why(first)] if len(group) == 1 else _together(group, ignored)
    item = [*lines, *_flip(group), *(_excerpt(group, ignored) if with_excerpt else ())]
    command = first.command()
    return [*item, ["Reproduce: ", ShellCommand(command)]] if command else item


def _excerpt(group: list[FailingTask], ignored: Ignored) -> Item:
    """Of the first task that has one."""
    for case in group:
        if (trial := _example(case)) and (found := excerpt(trial, case.passing, ignored)):
            caption, lines = found
            whose: Line = ["From ", TaskName(case.task), ". "] if len(group) > 1 else []
            return [whose + caption, lines]
    return []


def _together(group: list[FailingTask], ignored: Ignored) -> list[Line]:
    first, tasks = group[0], count(len(group), "task")
    reasons = [*{ignored.hide(case.reason or ""): case.reason or "" for case in group}.values()]
    lines: list[Line]
    if first.withheld:
        lines = [[Strong(f"{tasks} that are held out."), " Their reasons are withheld."]]
    elif len(reasons) == 1:
        lines = [[Strong(f"{tasks}, one reason."), f" {first.label}: ", Quote(reasons[0])]]
    else:
        same_answer = len({_cause(case, ignored) for case in group}) == 1
        lines = [[Strong(f"{tasks}, one {'wrong answer' if same_answer else 'cause'}.")]]
    in_full = group if len(group) <= TASKS_IN_FULL else group[: TASKS_IN_FULL - 1]
    for case in in_full:
        lines.append(
            [*case.line, ", ", Quote(case.reason or "")] if len(reasons) > 1 else case.line
        )
    rest = [case.task for case in group[len(in_full) :]]
    return [*lines, ["Also ", *names(rest, TaskName)]] if rest else lines


def _why(case: FailingTask) -> list[Line]:
    return [[f"{case.label}: ", Quote(case.reason)]] if case.reason and not case.withheld else []


def _example(case: FailingTask) -> Trial | None:
    """A trial that failed for the reason that is shown, without its other failures."""
    if not (case.summary and (reason := case.reason)):
        return None
    for trial in filter(None, [case.summary.failing, *case.summary.trials]):
        reasons = [text for text in trial.reasons if text.endswith(reason)]
        if reasons and trial.evidence and trial.graded:
            checks = [e for e in trial.checks if f"{e.aspect}: {e.reason}".endswith(reason)]
            return trial.model_copy(update={"reasons": reasons, "checks": checks})
    return None


def _flip(group: list[FailingTask]) -> list[Line]:
    """With reuse: where trials whose recordings had passed left those recordings."""
    flips: list[Flip] = [e.summary.flip for e in group if e.summary and e.summary.flip]
    if not flips:
        return []
    first = flips[0]
    trials = sum(each.trials for each in flips if each.step == first.step)
    line: Line = [f"From pass to fail in {count(trials, 'trial')}"]
    if first.step and first.difference:
        line += [", first differing at ", Quote(first.step), ": ", Quote(first.difference)]
    else:
        line.append("." if group[0].withheld else ", with no new request to the model.")
    return [line]
