"""A table with one trial in each row. It can be long, so its rows wait in a temporary file."""

import marshal
import os
import re
import tempfile
import unicodedata
import weakref
from collections.abc import Iterator
from itertools import groupby, pairwise
from operator import itemgetter
from pathlib import Path
from typing import Any

from passgate.errors import InputError
from passgate.host.files import MEGABYTE
from passgate.host.json_rows import Numeral, cell_text, read_json_rows
from passgate.host.tables import read_table
from passgate.importers.imported import ImportedGrade, Streamed
from passgate.importers.numbers import Cell, Columns, Readings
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
        self._order: list[tuple[int, int, str, int, int, int]] = []
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._size = 0
        weakref.finalize(self, self._file.raw.close)

    def add(
        self,
        line: int,
        task: str,
        trial: str,
        status: str,
        reason: str,
        further: dict[str, Readings],
    ) -> None:
        number = self.tasks.setdefault(task, len(self.tasks))
        self.graded |= status != "error"
        size = self._file.write(marshal.dumps((status, reason, further)))
        self._order.append((number, len(trial), trial, line, self._size, size))
        self._size += size

    def finish(self, path: Path) -> None:
        self._file.flush()
        self._order.sort()
        repeats = ((b[3], a) for a, b in pairwise(self._order) if a[2] and a[:3] == b[:3])
        if repeat := min(repeats, default=None):
            line, (number, _, trial, first, *_) = repeat
            cause = f"trial {trial!r} of task {list(self.tasks)[number]!r} is repeated"
            raise InputError(path, f"{cause}; it is already at line {first}", line)

    def trials(self, columns: Columns) -> Iterator[Trial]:
        spool = self._file.fileno()
        for task, (_, rows) in zip(self.tasks, groupby(self._order, itemgetter(0)), strict=True):
            for number, (_, _, _, _, offset, size) in enumerate(rows):
                status, reason, further = marshal.loads(os.pread(spool, size, offset))
                grade = ImportedGrade(_STATUSES[status], reason)
                yield grade.trial(task, number, **_details(columns.numbers(further)))


def recognises(results: Results) -> bool:
    head = results.head.lower()
    if head.startswith(("{", "[")):
        return not results.first_keys.isdisjoint(_COLUMNS)
    return not head.startswith(("<", "pk\3\4")) and any(column in head for column in _COLUMNS)


def read(results: Results, options: ImportOptions) -> Streamed:
    path, rows, columns = results.path, _Rows(), Columns()
    agents = _gather(results, options.agent, rows, columns)
    if not agents:
        raise InputError(path, "the table has no rows below its header")
    if "" in agents and len(agents) > 1:
        raise InputError(path, "the row names no agent, and other rows do", agents[""])
    choose(path, "agent", filter(None, agents), options.agent)
    rows.finish(path)
    columns.settle(path)
    return Streamed(list(rows.tasks), rows.trials(columns), rows.graded)


def _gather(results: Results, wanted: str | None, rows: _Rows, columns: Columns) -> dict[str, int]:
    """Gives each agent's first line."""
    path = results.path
    agents: dict[str, int] = {}
    table: Iterator[tuple[int, dict[str, Any]]] = (
        _json_rows(path) if results.first_keys else read_table(path, _COLUMNS, SIZE_LIMIT)
    )
    for count, (line, cells) in enumerate(table):
        if count == ROW_LIMIT:
            raise InputError(path, f"the table has more rows than the limit of {ROW_LIMIT:,}")
        agent, task, trial, outcome, reason = [cells.pop(name, "").strip() for name in _KNOWN]
        task, status = _task(path, line, task), _status(path, line, outcome)
        cells.pop("", None)
        agents.setdefault(agent, line)
        further = columns.add(line, cells)
        if not agent or wanted in (None, agent):
            rows.add(line, task, trial, status, reason, further)
    return agents


def _json_rows(path: Path) -> Iterator[tuple[int, dict[str, Cell]]]:
    for line, row in read_json_rows(path, SIZE_LIMIT):
        for column in _COLUMNS:
            if column not in row:
                raise InputError(path, f"the row has no {column!r}", line)
        try:
            for name, value in row.items():
                # JSON's own numbers leave no doubt about their decimal mark.
                is_number = isinstance(value, Numeral) and name not in _KNOWN
                row[name] = float(value) if is_number else cell_text(value)
        except ValueError as error:
            raise InputError(path, str(error), line) from error
        yield line, row


def _details(numbers: dict[str, float]) -> dict[str, Any]:
    """The numbers that are not spending are scores."""
    cost, tokens, seconds, calls = [numbers.pop(name, None) for name in SPENDING]
    # A table gives only the sum, and a usage has no place for one.
    is_known = tokens is not None or cost is not None
    return {
        "scores": numbers,
        "duration": seconds,
        "calls": None if calls is None else round(calls),
        "usage": Usage(input_tokens=round(tokens or 0), cost=cost) if is_known else None,
    }


def _task(path: Path, line: int, written: str) -> str:
    if written and written.isascii() and written.isprintable():
        return written
    # Ids that look the same must be the same, or one task is counted as two.
    task = re.sub(r"\s", " ", unicodedata.normalize("NFC", written))
    if _INVISIBLE.search(task):
        raise InputError(path, f"the task {task[:60]!r} holds an invisible character", line)
    if not task:
        raise InputError(path, "the row names no task", line)
    return task


def _status(path: Path, line: int, outcome: str) -> str:
    if outcome.lower() not in _STATUSES:
        cause = f"the outcome is {outcome[:60]!r}, and must be pass, fail or error"
        raise InputError(path, cause, line)
    return outcome.lower()
