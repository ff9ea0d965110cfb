"""A table with one trial in each row."""

import re
import unicodedata
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from passgate.errors import InputError
from passgate.host.files import MEGABYTE
from passgate.host.tables import read_table
from passgate.importers.imported import Imported, ImportedGrade
from passgate.importers.options import ImportOptions, choose
from passgate.importers.reading import Results
from passgate.records import Status

NAME = "table"
DESCRIPTION = "a CSV table with the columns task and outcome"
SIZE_LIMIT = 20 * MEGABYTE
ROW_LIMIT = 200_000

_COLUMNS = ("task", "outcome")
_INVISIBLE = re.compile(r"[\x00-\x1f\x7f\u200b\ufeff]")
_STATUSES = {"passed": Status.PASS, "failed": Status.FAIL} | {each.value: each for each in Status}


@dataclass(frozen=True)
class _Row:
    line: int
    agent: str
    task: str
    trial: str
    outcome: ImportedGrade


def recognises(results: Results) -> bool:
    # Without its zeros, UTF-16 shows the names too, and so gets told what is wrong with it.
    head = results.head.lower().replace(b"\0", b"")
    is_structured = head.startswith((b"{", b"[", b"<", b"pk\3\4"))
    return not is_structured and any(column.encode() in head for column in _COLUMNS)


def read(results: Results, options: ImportOptions) -> Imported:
    path = results.path
    table = islice(read_table(path, _COLUMNS, SIZE_LIMIT), ROW_LIMIT + 1)
    rows = [_row(path, line, cells) for line, cells in table]
    if len(rows) > ROW_LIMIT:
        raise InputError(path, f"the table has more rows than the limit of {ROW_LIMIT:,}")
    if not rows:
        raise InputError(path, "the table has no rows below its header")
    if any(row.agent for row in rows):
        if unnamed := next((row for row in rows if not row.agent), None):
            raise InputError(path, "the row names no agent, and other rows do", unnamed.line)
        agent = choose(path, "agent", (row.agent for row in rows), options.agent)
        rows = [row for row in rows if row.agent == agent]
    _refuse_repeats(path, rows)
    imported = Imported()
    for row in rows:
        imported.expect(row.task)
    for row in sorted(rows, key=lambda row: (len(row.trial), row.trial)):
        imported.add(row.task, row.outcome)
    return imported


def _row(path: Path, line: int, cells: dict[str, str]) -> _Row:
    agent, task, trial, outcome, reason = (
        cells.get(column, "").strip() for column in ("agent", "task", "trial", "outcome", "reason")
    )
    # Ids that look the same must be the same, or one task is counted as two.
    task = re.sub(r"\s", " ", unicodedata.normalize("NFC", task))
    if _INVISIBLE.search(task):
        raise InputError(path, f"the task {task[:60]!r} holds an invisible character", line)
    if not task:
        raise InputError(path, "the row names no task", line)
    if outcome.lower() not in _STATUSES:
        cause = f"the outcome is {outcome[:60]!r}, and must be pass, fail or error"
        raise InputError(path, cause, line)
    return _Row(line, agent, task, trial, ImportedGrade(_STATUSES[outcome.lower()], reason))


def _refuse_repeats(path: Path, rows: list[_Row]) -> None:
    lines: dict[tuple[str, str], int] = {}
    for row in rows:
        first = lines.setdefault((row.task, row.trial), row.line)
        if row.trial and first != row.line:
            cause = f"trial {row.trial!r} of task {row.task!r} is repeated; it is already at line"
            raise InputError(path, f"{cause} {first}", row.line)
