"""A table with one trial in each row. It can be long, so its rows wait in a temporary file."""

import marshal
import re
import tempfile
import unicodedata
import weakref
from collections.abc import Iterator, Mapping
from itertools import groupby, pairwise
from operator import itemgetter
from pathlib import Path
from typing import Any

from passgate.errors import InputError, RunnerError
from passgate.host.files import MEGABYTE
from passgate.host.json_rows import Numeral, cell_text, read_json_rows
from passgate.host.tables import read_table
from passgate.importers.imported import ImportedGrade, Streamed
from passgate.importers.numbers import Cell, Columns
from passgate.importers.options import ImportOptions, choose
from passgate.importers.reading import Results
from passgate.records import Status, Trial, Usage
from passgate.records.metrics import SPENDING

NAME = "table"
DESCRIPTION = "a CSV or JSON Lines table with the columns task and outcome"
SIZE_LIMIT = 200 * MEGABYTE
ROW_LIMIT = 200_000

_COLUMNS = ("task", "outcome")
_KNOWN = ("agent", "task", "trial", "outcome", "reason")
_INVISIBLE = re.compile(r"[\x00-\x1f\x7f\u200b\ufeff]")
_STATUSES = {"passed": Status.PASS, "failed": Status.FAIL} | {each.value: each for each in Status}


class _Rows:
    """One agent's rows. Only what puts them in order stays in memory."""

    def __init__(self) -> None:
        self.tasks: dict[str, int] = {}
        self.graded = False
        self._order: list[tuple[int, int, str, int, int]] = []
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._size = 0
        weakref.finalize(self, self._file.raw.close)

    def add(
        self, line: int, task: str, trial: str, grade: ImportedGrade, further: dict[str, Cell]
    ) -> None:
        number = self.tasks.setdefault(task, len(self.tasks))
        self.graded |= grade.status is not Status.ERROR
        self._order.append((number, len(trial), trial, line, self._size))
        self._size += self._file.write(marshal.dumps((grade.status.value, grade.reason, further)))

    def finish(self, path: Path) -> None:
        self._file.flush()
        self._order.sort()
        repeats = ((b[3], a) for a, b in pairwise(self._order) if a[2] and a[:3] == b[:3])
        if repeat := min(repeats, default=None):
            line, (number, _, trial, first, _) = repeat
            cause = f"trial {trial!r} of task {list(self.tasks)[number]!r} is repeated"
            raise InputError(path, f"{cause}; it is already at line {first}", line)

    def trials(self, columns: Columns) -> Iterator[Trial]:
        for task, (_, rows) in zip(self.tasks, groupby(self._order, itemgetter(0)), strict=True):
            for number, (*_, offset) in enumerate(rows):
                self._file.seek(offset)
                status, reason, further = marshal.load(self._file)
                grade = ImportedGrade(Status(status), reason)
                yield grade.trial(task, number, **_details(columns.numbers(further)))


def recognises(results: Results) -> bool:
    # Without its zeros, UTF-16 shows the names too, and so gets told what is wrong with it.
    head = results.head.lower().replace(b"\0", b"")
    if head.startswith((b"{", b"[")):
        return not results.first_keys.isdisjoint(_COLUMNS)
    is_other = head.startswith((b"<", b"pk\3\4"))
    return not is_other and any(column.encode() in head for column in _COLUMNS)


def read(results: Results, options: ImportOptions) -> Streamed:
    path, columns = results.path, Columns()
    try:
        rows = _Rows()
        agents = _gather(results, options.agent, rows, columns)
        if not agents:
            raise InputError(path, "the table has no rows below its header")
        if "" in agents and len(agents) > 1:
            raise InputError(path, "the row names no agent, and other rows do", agents[""])
        choose(path, "agent", filter(None, agents), options.agent)
        rows.finish(path)
    except OSError as error:
        raise RunnerError(f"no temporary file can be written: {error.strerror}") from error
    columns.settle(path)
    return Streamed(list(rows.tasks), rows.trials(columns), rows.graded)


def _gather(results: Results, wanted: str | None, rows: _Rows, columns: Columns) -> dict[str, int]:
    """Gives each agent's first line."""
    path = results.path
    agents: dict[str, int] = {}
    table: Iterator[tuple[int, Mapping[str, Cell]]] = (
        _json_rows(path) if results.first_keys else read_table(path, _COLUMNS, SIZE_LIMIT)
    )
    for count, (line, cells) in enumerate(table):
        if count == ROW_LIMIT:
            raise InputError(path, f"the table has more rows than the limit of {ROW_LIMIT:,}")
        agent, task, trial, outcome, reason = (str(cells.get(name, "")).strip() for name in _KNOWN)
        task, grade = _task(path, line, task), ImportedGrade(_status(path, line, outcome), reason)
        further = {name: cell for name, cell in cells.items() if name and name not in _KNOWN}
        agents.setdefault(agent, line)
        columns.add(line, further)
        if not agent or wanted in (None, agent):
            rows.add(line, task, trial, grade, further)
    return agents


def _json_rows(path: Path) -> Iterator[tuple[int, dict[str, Cell]]]:
    for line, row in read_json_rows(path, SIZE_LIMIT):
        if absent := next((column for column in _COLUMNS if column not in row), None):
            raise InputError(path, f"the row has no {absent!r}", line)
        try:
            yield line, {name: _cell(name, value) for name, value in row.items()}
        except ValueError as error:
            raise InputError(path, str(error), line) from error


def _cell(name: str, value: Any) -> Cell:
    """JSON's own numbers leave no doubt about their decimal mark."""
    return float(value) if isinstance(value, Numeral) and name not in _KNOWN else cell_text(value)


def _details(numbers: dict[str, float]) -> dict[str, Any]:
    details = {
        "scores": {name: value for name, value in numbers.items() if name not in SPENDING},
        "duration": numbers.get("seconds"),
        "calls": round(numbers["tool_calls"]) if "tool_calls" in numbers else None,
    }
    if numbers.keys() & {"tokens", "cost"}:
        # A table gives only the sum, and a usage has no place for one.
        tokens = round(numbers.get("tokens", 0))
        return details | {"usage": Usage(input_tokens=tokens, cost=numbers.get("cost"))}
    return details


def _task(path: Path, line: int, written: str) -> str:
    # Ids that look the same must be the same, or one task is counted as two.
    task = re.sub(r"\s", " ", unicodedata.normalize("NFC", written))
    if _INVISIBLE.search(task):
        raise InputError(path, f"the task {task[:60]!r} holds an invisible character", line)
    if not task:
        raise InputError(path, "the row names no task", line)
    return task


def _status(path: Path, line: int, outcome: str) -> Status:
    if outcome.lower() not in _STATUSES:
        cause = f"the outcome is {outcome[:60]!r}, and must be pass, fail or error"
        raise InputError(path, cause, line)
    return _STATUSES[outcome.lower()]
