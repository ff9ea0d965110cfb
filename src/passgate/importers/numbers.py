"""Read the columns of a table that hold numbers, as spreadsheets save them."""

import logging
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from operator import countOf
from pathlib import Path

from passgate.records.metrics import LARGEST, SPENDING

_COUNTS = ("tokens", "tool_calls")
_NO_VALUE = re.compile(r"(?i)|[-\u2013\u2014]|n/?a|null|none|[-+]?(nan|inf|infinity)|#\S+[!?]|#n/a")
_SIGNS = str.maketrans({"\u2212": "-", "\u2019": "'"} | dict.fromkeys("\xa0\u2009\u202f", " "))
_CURRENCIES = "$€£¥ "
_SPELLINGS = {
    mark: re.compile(
        rf"(?P<whole>[-+]?(?:[1-9]\d{{0,2}}(?:[{other} ']\d{{3}})+|\d*))"
        rf"(?:[{mark}](?P<fraction>\d*))?(?P<power>[eE][-+]?\d+)?(?P<percent> ?%)?",
        re.ASCII,
    )
    for mark, other in ((".", ","), (",", "."))
}
"""By the decimal mark."""
_PLAIN = re.compile(r"(?![1-9]\d{0,2}\.\d{3}$)\d+(?:\.\d+)?", re.ASCII)
"""The usual cell: digits, with a point that cannot stand for thousands."""
_BATCH = 256
log = logging.getLogger(__name__)

Cell = str | float
Place = tuple[int, str]
"""A cell's line and its text."""
Readings = tuple[float | None, float | None]
"""A cell's number if the decimal mark is a point, and if it is a comma."""


@dataclass
class _Reading:
    """What one decimal mark makes of a column."""

    numbers: int = 0
    total: float = 0
    whole: bool = True
    misfit: Place | None = None
    """The first cell that is no number."""

    def add(
        self, lines: Sequence[int], cells: Sequence[Cell], read: Sequence[float | None]
    ) -> None:
        numbers = [each for each in read if each is not None]
        self.numbers += len(numbers)
        self.total += sum(numbers)
        self.whole = self.whole and all(map(float.is_integer, numbers))
        if len(numbers) < len(read) and not self.misfit:
            self.misfit = _place(lines, cells, read.index(None))


@dataclass
class _Column:
    """It takes in its cells a batch at a time, which is several times as quick as one by one."""

    readings: dict[str, _Reading] = field(
        default_factory=lambda: {mark: _Reading() for mark in _SPELLINGS}
    )
    cells: int = 0
    numbers: int = 0
    """By either mark."""
    mark_matters: bool = False
    with_comma: Place | None = None
    waiting: list[tuple[int, Cell, float | None, float | None]] = field(default_factory=list)

    @property
    def marks(self) -> list[str]:
        """Those under which every cell is a number."""
        return [mark for mark, reading in self.readings.items() if not reading.misfit]

    def take_in(self) -> None:
        if not self.waiting:
            return
        lines, cells, points, commas = zip(*self.waiting, strict=True)
        self.waiting.clear()
        self.cells += len(cells)
        self.numbers += len(cells) - countOf(zip(points, commas, strict=True), (None, None))
        self.mark_matters |= points != commas
        self.readings["."].add(lines, cells, points)
        self.readings[","].add(lines, cells, commas)
        if not self.with_comma:
            found = (at for at, cell in enumerate(cells) if isinstance(cell, str) and "," in cell)
            self.with_comma = next((_place(lines, cells, at) for at in found), None)


class Columns:
    """Shown every row, it settles each column's decimal mark. Then it picks the rows' numbers."""

    def __init__(self) -> None:
        self._columns: defaultdict[str, _Column] = defaultdict(_Column)
        self._picks: dict[str, tuple[str, int, float]] = {}
        """For each column that is kept: its usual name, its reading and its least value."""

    def add(self, line: int, cells: Mapping[str, Cell]) -> dict[str, Readings]:
        """The readings of the cells that have a value."""
        found = {}
        for name, cell in cells.items():
            if readings := (cell, cell) if isinstance(cell, float) else _read(cell):
                found[name] = readings
                column = self._columns[name]
                column.waiting.append((line, cell, *readings))
                if len(column.waiting) == _BATCH:
                    column.take_in()
        return found

    def settle(self, path: Path) -> None:
        """A column in doubt is left out, and never refuses a table."""
        for column in self._columns.values():
            column.take_in()
        proven = {each.marks[0] for each in self._columns.values() if len(each.marks) == 1}
        for name, column in self._columns.items():
            usual = "tool_calls" if name == "tool calls" else name
            if mark := _mark(path, usual, column, proven):
                self._picks[name] = usual, ".,".index(mark), 0 if usual in SPENDING else -LARGEST

    def numbers(self, row: Mapping[str, Readings]) -> dict[str, float]:
        numbers = {}
        for name, readings in row.items():
            if pick := self._picks.get(name):
                usual, at, least = pick
                if (number := readings[at]) is not None and least <= number <= LARGEST:
                    numbers[usual] = number
        return numbers


def _place(lines: Sequence[int], cells: Sequence[Cell], at: int) -> Place:
    return lines[at], str(cells[at]).strip()[:60]


def _read(cell: str) -> Readings | None:
    """None for a cell without a value."""
    if _PLAIN.fullmatch(cell):
        number = float(cell)
        return number, None if "." in cell else number
    text = cell.strip()
    return None if _NO_VALUE.fullmatch(text) else (_number(text, "."), _number(text, ","))


def _number(cell: str, mark: str) -> float | None:
    found = _SPELLINGS[mark].fullmatch(cell.translate(_SIGNS).strip(_CURRENCIES))
    if not found or not (found["whole"].lstrip("+-") or found["fraction"]):
        return None
    whole = re.sub(r"[., ']", "", found["whole"])
    number = float(f"{whole}.{found['fraction'] or 0}{found['power'] or ''}")
    return number / 100 if found["percent"] else number


def _mark(path: Path, name: str, column: _Column, proven: set[str]) -> str | None:
    """`proven` are the decimal marks that the table's clear columns use."""
    marks, readings = column.marks, column.readings
    if not marks:
        if name in SPENDING or 2 * column.numbers >= column.cells:
            best = max(readings.values(), key=lambda reading: reading.numbers)
            _warn(path, name, best.misfit, "is no number like the others")
        return None
    if len(marks) == 1 or not column.mark_matters:
        return marks[0]
    if name in _COUNTS and (whole := [mark for mark in marks if readings[mark].whole]):
        return max(whole, key=lambda mark: readings[mark].total)
    if len(proven) == 1:
        return min(proven)
    if not column.with_comma:
        return "."
    cause = "may hold a decimal comma or thousands; write it with a point"
    _warn(path, name, column.with_comma, cause)
    return None


def _warn(path: Path, name: str, place: Place | None, cause: str) -> None:
    assert place
    line, cell = place
    log.warning("%s:%d: the column %r is left out, as %r %s", path, line, name[:60], cell, cause)
