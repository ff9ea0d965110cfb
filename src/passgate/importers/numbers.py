"""Read the columns of a table that hold numbers, as spreadsheets save them."""

import logging
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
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
log = logging.getLogger(__name__)

Cell = str | float
Place = tuple[int, str]
"""A cell's line and its text."""


@dataclass
class _Reading:
    """What one decimal mark makes of a column."""

    numbers: int = 0
    total: float = 0
    whole: bool = True
    misfit: Place | None = None
    """The first cell that is no number."""


@dataclass
class _Column:
    readings: dict[str, _Reading] = field(
        default_factory=lambda: {mark: _Reading() for mark in _SPELLINGS}
    )
    cells: int = 0
    numbers: int = 0
    """By either mark."""
    mark_matters: bool = False
    with_comma: Place | None = None

    @property
    def marks(self) -> list[str]:
        """Those under which every cell is a number."""
        return [mark for mark, reading in self.readings.items() if not reading.misfit]

    def add(self, line: int, cell: Cell) -> None:
        numbers = [_read(cell, mark) for mark in self.readings]
        place = line, str(cell)[:60]
        self.cells += 1
        self.numbers += numbers != [None, None]
        self.mark_matters |= numbers[0] != numbers[1]
        if "," in str(cell):
            self.with_comma = self.with_comma or place
        for reading, number in zip(self.readings.values(), numbers, strict=True):
            if number is None:
                reading.misfit = reading.misfit or place
            else:
                reading.numbers += 1
                reading.total += number
                reading.whole &= number.is_integer()


class Columns:
    """Shown every row, it settles each column's decimal mark. Then it reads the rows' numbers."""

    def __init__(self) -> None:
        self._columns: defaultdict[str, _Column] = defaultdict(_Column)
        self._marks: dict[str, str | None] = {}

    def add(self, line: int, cells: Mapping[str, Cell]) -> None:
        for name, cell in cells.items():
            if isinstance(cell, float):
                self._columns[name].add(line, cell)
            elif not _NO_VALUE.fullmatch(text := cell.strip()):
                self._columns[name].add(line, text)

    def settle(self, path: Path) -> None:
        """A column in doubt is left out, and never refuses a table."""
        proven = {each.marks[0] for each in self._columns.values() if len(each.marks) == 1}
        for name, column in self._columns.items():
            self._marks[name] = _mark(path, _usual(name), column, proven)

    def numbers(self, cells: Mapping[str, Cell]) -> dict[str, float]:
        read = (
            (_usual(name), _read(cell, mark))
            for name, cell in cells.items()
            if (mark := self._marks.get(name))
        )
        return {
            name: number
            for name, number in read
            if number is not None and (0 if name in SPENDING else -LARGEST) <= number <= LARGEST
        }


def _usual(name: str) -> str:
    return "tool_calls" if name == "tool calls" else name


def _read(cell: Cell, mark: str) -> float | None:
    return cell if isinstance(cell, float) else _number(cell.strip(), mark)


@lru_cache(maxsize=1024)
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
