"""What of a holdout task may be public, in reports, run files, recordings and errors.

The tables list the fields that are public. Any other field is withheld as far as it is about a
holdout task, so a field that is added to a record stays hidden until it is listed here.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from enum import Enum
from typing import Any, NamedTuple, Protocol, TypeVar

from passgate.errors import HoldoutError, InputError, PassgateError
from passgate.records import (
    CheckFinding,
    CheckReport,
    Comparison,
    Decision,
    Finding,
    Flip,
    Record,
    Refresh,
    Replayed,
    Reuse,
    RunHeader,
    RunSummary,
    Split,
    TaskComparison,
    TaskInfo,
    TaskSummary,
    Trial,
    TrialError,
)
from passgate.records.metrics import SPENDING
from passgate.records.reuse import commonest_steps

WITHHELD = "(withheld)"


class PublicFields(NamedTuple):
    shown: str
    marked: str = ""
    """Of these, a copy says only whether there was any text."""
    hidden: str = ""
    """The rest, where a verdict is made of the copy. A test has each new field put somewhere."""


FieldTable = Mapping[type[Record], PublicFields]

IN_REPORTS: FieldTable = {
    # The records of one task.
    TaskInfo: PublicFields("split", "skipped"),
    TaskSummary: PublicFields("tally seconds flip", "reason violation error over_budget skipped"),
    Flip: PublicFields("trials"),
    TaskComparison: PublicFields("task baseline candidate partners difference p_value"),
    CheckFinding: PublicFields("task kind severity", "message"),
    Replayed: PublicFields("task state", "detail"),
    # The records of all tasks. Their numbers are public, and need not be listed.
    RunHeader: PublicFields(
        "type suite commit model variant agent_version imported_from withheld settings masks"
    ),
    RunSummary: PublicFields("figures splits usage by_role paid models"),
    Decision: PublicFields("reasons baseline candidate metrics slices"),
    Finding: PublicFields("figures"),
    Comparison: PublicFields("suite config splits settings bill"),
    Refresh: PublicFields("suite branch reason decline bill"),
    CheckReport: PublicFields("suite fingerprint agreement touch settings"),
}

IN_RUN_FILES: FieldTable = {
    # A later job judges and stores these, so they keep the ids and all that a verdict needs.
    # A guess at a task's text could be tested against `wording`, so `own_header` puts that back.
    TaskInfo: PublicFields(
        "split tags scores blind setup imports case former", "skipped", "source wording"
    ),
    Trial: PublicFields(
        "type task trial purpose round attempt status outcome behavior constraints error crashed "
        "timed_out uncalled scores calls usage user_usage judge_usage carried models duration "
        "recorded reuse kept",
        "reasons agent_failure over_budget unserved",
        "checks evidence",
    ),
    TrialError: PublicFields("kind fatal repeats", "message"),
    Reuse: PublicFields(
        "before replies user_replies live_from refused number moved outdated paid saved",
        hidden="step difference edits",
    ),
}


class OfTask(Protocol):
    @property
    def task(self) -> str: ...


T = TypeVar("T")
R = TypeVar("R", bound=Record)
P = TypeVar("P", bound=OfTask)


def held_out(header: RunHeader) -> set[str]:
    return {task for task in header.tasks if _is_held_out(header, task)}


def public_header(header: RunHeader) -> RunHeader:
    tasks = {
        task: _stripped(info, IN_RUN_FILES) if _is_held_out(header, task) else info
        for task, info in header.tasks.items()
    }
    return header.model_copy(update={"tasks": tasks})


def own_header(public: RunHeader, infos: Mapping[str, TaskInfo]) -> RunHeader:
    """Undoes `public_header`, for a job that has the tasks that were run."""
    names = IN_RUN_FILES[TaskInfo].hidden.split()
    tasks = {
        task: public.info(task).model_copy(update={n: getattr(infos[task], n) for n in names})
        for task in held_out(public) & infos.keys()
    }
    return public.model_copy(update={"tasks": public.tasks | tasks})


def public_trial(header: RunHeader, trial: Trial) -> Trial:
    if not _is_held_out(header, trial.task):
        return trial
    # A `recorded` grade stands while the other tasks' replays do, but none shows this template.
    is_vouched_for = trial.recorded and not header.info(trial.task).wording
    return _stripped(trial.slim().model_copy(update={"recorded": is_vouched_for}), IN_RUN_FILES)


def public_recordings(header: RunHeader, recordings: Iterable[P]) -> Iterator[P]:
    """A recording is its task's text, so nothing of it can stay."""
    return (each for each in recordings if not _is_held_out(header, each.task))


def public_error(error: PassgateError) -> str:
    if not isinstance(error, HoldoutError):
        return str(error)
    cause = "a task that may be held out has a mistake here; run `passgate check` to see it"
    return str(InputError(error.path, cause, error.line))


def public_report(report: T, *others: object) -> T:
    """It hides the tasks that any of the reports holds out, under one alias in all of them."""
    splits = [split for each in (report, *others) for split in _splits(each)]
    hidden = {task for task, split in splits if split is Split.HOLDOUT}
    if not (hidden and type(report) in IN_REPORTS):
        return report
    copy: T = _ReportFilter(hidden, {task for task, _ in splits} - hidden).copy(report)
    return copy


def _is_held_out(header: RunHeader, task: str) -> bool:
    return header.info(task).split is Split.HOLDOUT


def _splits(report: object) -> Iterator[tuple[str, Split]]:
    match report:
        case CheckReport():
            yield from ((task, info.split) for task, info in report.tasks.items())
        case RunSummary(header=header):
            yield from ((task, header.info(task).split) for task in {*header.tasks, *report.tasks})
        case Comparison() | Refresh():
            yield from (split for _, part in report for split in _splits(part))


def _stripped(record: R, table: FieldTable) -> R:
    """A holdout task's record, built afresh from its public fields."""
    shown, marked, _ = table.get(type(record), PublicFields(""))
    fields: dict[str, Any] = {}
    for name in shown.split():
        value = getattr(record, name)
        fields[name] = _stripped(value, table) if type(value) in table else value
    for name in marked.split():
        if (value := getattr(record, name)) is not None:
            fields[name] = value and ([WITHHELD] if isinstance(value, list) else WITHHELD)
    return type(record)(**fields)


class _ReportFilter:
    def __init__(self, held_out: set[str], others: set[str]) -> None:
        self._aliases = {task: f"(holdout {n})" for n, task in enumerate(sorted(held_out), 1)}
        self._others = others

    def copy(self, value: Any) -> Any:
        """A value is about the task that is its key, or its `task`, or that its text names."""
        match value:
            case Enum():
                return value
            case str():
                return self._text(value)
            case list() | tuple():
                return type(value)(map(self.copy, value))
            case dict():
                return dict(self._items(value))
            case Record() if task := getattr(value, "task", None):
                return self._held_out(value, task) if task in self._aliases else value
            case Record():
                shown = IN_REPORTS.get(type(value), PublicFields("")).shown.split()
                fields = {name: self.copy(each) for name, each in value if name not in shown}
                return self._with_totals(value, value.model_copy(update=fields))
        return value

    def _items(self, items: dict[Any, Any]) -> Iterator[tuple[Any, Any]]:
        for key, value in items.items():
            if key in self._others:
                yield key, value
            elif key not in self._aliases:
                yield self.copy(key), self.copy(value)
            elif isinstance(value, Record):
                yield self._aliases[key], self._held_out(value, key)

    def _held_out(self, record: Record, task: str) -> Record:
        facts = {"task": self._aliases[task], "withheld": True, "split": Split.HOLDOUT}
        known = facts.keys() & type(record).model_fields
        return _stripped(record, IN_REPORTS).model_copy(update={key: facts[key] for key in known})

    def _text(self, text: str) -> str:
        """Free text that names a holdout task is likely to say more about it, so it all goes."""
        if text in self._others or text in self._aliases:
            return self._aliases.get(text, text)
        for task, alias in self._aliases.items():
            if task in text and re.search(rf"(?<![\w-]){re.escape(task)}(?![\w-])", text):
                return f"{alias}: {WITHHELD}"
        return text

    def _with_totals(self, private: Record, public: Record) -> Record:
        """Steps, paths and the names of scores can hold a task's words, but name no task."""
        totals: dict[str, Any] = {}
        if isinstance(private, RunSummary) and isinstance(public, RunSummary):
            requests = Counter(sorted(e for trial in _trials(public) for e in trial.unserved))
            totals["unserved"] = dict(requests.most_common(len(private.unserved)))
            if private.reuse:
                steps = commonest_steps(
                    _stripped(trial, IN_RUN_FILES) if trial.task in self._aliases else trial
                    for trial in _trials(private)
                )
                totals["reuse"] = private.reuse.model_copy(update={"steps": steps})
        elif isinstance(public, Comparison) and public.candidate:
            names = {*SPENDING, *(e for trial in _trials(public.candidate) for e in trial.scores)}
            # The config names the gated metrics, so those are no secret.
            metrics = [
                e for e in public.decision.metrics if e.tolerance is not None or e.name in names
            ]
            totals["decision"] = public.decision.model_copy(update={"metrics": metrics})
        return public.model_copy(update=totals)


def _trials(run: RunSummary) -> Iterator[Trial]:
    return (trial for summary in run.tasks.values() for trial in summary.trials)
