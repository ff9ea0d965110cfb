"""Tasks that fail: a small table with their reasons, one excerpt, and a fold with the rest."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import islice

from passgate.records import Aspect, TaskSummary, Trial
from passgate.records.wording import count
from passgate.reporting.document import (
    Block,
    Item,
    Line,
    Paragraph,
    Quote,
    Reason,
    ShellCommand,
    Table,
    TaskName,
    fold,
    joined,
)
from passgate.reporting.excerpt import Captioned, excerpt
from passgate.reporting.steps import Ignored

IN_PLAIN_SIGHT = 5
WAYS_IN_SIGHT = 2
MOST_REASONS = 10
"""Of one task, in the fold."""
WITH_EXCERPTS = 5

_WHAT_IT_GOT = re.compile(r"(?s)(?<=expected)(.*?)[,;] (?:got|but) .*")
"""Trials that miss one expectation fail in one way, whatever each answered instead."""


@dataclass(frozen=True)
class FailingTask:
    task: str
    scores: list[str]
    """One for each column of the table."""
    summary: TaskSummary | None = None
    remark: Line = field(default_factory=list)
    """Why it is listed, where its reasons alone would not say."""
    first: str | None = None
    """The reason that matters most, if that is not the commonest."""
    passing: Trial | None = None
    """What its failed trial is set against."""
    command: Callable[[], str | None] = lambda: None
    """The one that reproduces it."""

    @property
    def withheld(self) -> bool:
        return bool(self.summary and self.summary.withheld)

    @property
    def reasons(self) -> list[str]:
        if not self.summary or self.withheld:
            return []
        first = self.first or ""
        known = sorted(self.summary.reasons, key=lambda reason: not reason.endswith(first))
        if first and not any(reason.endswith(first) for reason in known):
            return [first, *known]
        return known or [*filter(None, [self.summary.error])]


def table(columns: Sequence[str], cases: Sequence[FailingTask], ignored: Ignored) -> list[Block]:
    """`cases` come worst first."""
    shown = cases[: IN_PLAIN_SIGHT + (len(cases) == IN_PLAIN_SIGHT + 1)]
    rows: list[list[Line]] = []
    for case in shown:
        scores: list[Line] = [[score] for score in case.scores]
        rows.append([[TaskName(case.task)], *scores, _why(case, ignored)])
    if more := len(cases) - len(shown):
        rows.append([[f"and {more:,} more"], *([] for _ in columns), []])
    return [Table(["Task", *columns, "Why"], rows)] if rows else []


def in_a_cell(reason: str, task: str) -> Reason:
    """Most reasons are of the outcome, so only the others say of what they are."""
    return Reason(reason.removeprefix(f"{Aspect.OUTCOME}: "), task)


def one_excerpt(cases: Sequence[FailingTask], ignored: Ignored) -> list[Block]:
    """Of the first task that has one."""
    for case in cases[:WITH_EXCERPTS]:
        if found := _excerpt(case, ignored):
            return [Paragraph(["From ", TaskName(case.task), ". ", *found[0]]), found[1]]
    return []


def in_full(
    title: str, cases: Sequence[FailingTask], ignored: Ignored, excerpts: int = WITH_EXCERPTS
) -> list[Block]:
    items: list[Item] = []
    for place, case in enumerate(cases):
        lines: list[Line] = [[TaskName(case.task), f": passed {' → '.join(case.scores)}"]]
        lines += [case.remark] if case.remark else []
        lines += (_with_times(case, reason) for reason in case.reasons[:MOST_REASONS])
        if (more := len(case.reasons) - MOST_REASONS) > 0:
            lines.append([f"and {count(more, 'more reason')}"])
        shown = (place < excerpts and _excerpt(case, ignored)) or ()
        command = case.command() if place < excerpts else None
        last: list[Line] = [["Reproduce: ", ShellCommand(command)]] if command else []
        items.append([*lines, *_flip(case), *shown, *last])
    return fold(title, items)


def _why(case: FailingTask, ignored: Ignored) -> Line:
    if case.withheld:
        return joined([case.remark, ["Held out, so its reasons are withheld."]], " ")
    ways: dict[str, str] = {}
    for reason in case.reasons:
        ways.setdefault(_WHAT_IT_GOT.sub(r"\1", ignored.hide(reason)), reason)
    parts: list[Line] = [
        [in_a_cell(reason, case.task)] for reason in islice(ways.values(), WAYS_IN_SIGHT)
    ]
    parts += [[f"and {more:,} more"]] if (more := len(ways) - WAYS_IN_SIGHT) > 0 else []
    return joined([case.remark, joined(parts, "; ")], " ")


def _with_times(case: FailingTask, reason: str) -> Line:
    times = case.summary.reasons.get(reason) if case.summary else None
    return [f"In {count(times, 'trial')}: " if times else "", Quote(reason)]


def _excerpt(case: FailingTask, ignored: Ignored) -> Captioned | None:
    """Of a trial that failed for the reason that is shown first, without its other failures."""
    if not (case.summary and case.reasons):
        return None
    reason = case.reasons[0]
    for trial in filter(None, [case.summary.failing, *case.summary.trials]):
        if reason in trial.reasons and trial.evidence and trial.graded:
            checks = [e for e in trial.checks if f"{e.aspect}: {e.reason}".endswith(reason)]
            alone = trial.model_copy(update={"reasons": [reason], "checks": checks})
            return excerpt(alone, case.passing, ignored)
    return None


def _flip(case: FailingTask) -> list[Line]:
    """With reuse: where trials whose recordings had passed left those recordings."""
    if not (flip := case.summary and case.summary.flip):
        return []
    line: Line = [f"From pass to fail in {count(flip.trials, 'trial')}"]
    if flip.step and flip.difference:
        line += [", first differing at ", Quote(flip.step), ": ", Quote(flip.difference)]
    else:
        line.append("." if case.withheld or flip.step else ", with no new request to the model.")
    return [line]
