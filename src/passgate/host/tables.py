"""Read delimited tables as spreadsheets save them, a row at a time."""

import csv
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, suppress
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import NamedTuple

from passgate.errors import InputError
from passgate.host.files import text_lines

SEPARATORS = ",;\t|"
TITLE_ROWS = 20
_HEADER_LINES = 200


class _Header(NamedTuple):
    separator: str
    names: list[str]
    start: int
    end: int
    """The lines that it takes, as a slice. A quoted name can hold a line break."""


def column_name(text: str) -> str:
    return " ".join(text.split()).casefold()


def column_for(name: str, columns: Collection[str]) -> str | None:
    """The column of that name, or else the one that `name` reaches into, as `a.b` does into `a`."""
    while name not in columns:
        name, dot, _ = name.rpartition(".")
        if not dot:
            return None
    return name


def read_table(
    path: Path, required: Collection[str], limit: int
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row that holds anything, with its line, keyed by `column_name`.

    The header is the first row that has all the `required` columns, which also settles the
    separator. Cells are returned as they were written.
    """
    csv.field_size_limit(limit)
    with closing(text_lines(path, limit)) as lines:
        top = list(islice(lines, TITLE_ROWS + _HEADER_LINES))
        header = _find_header(path, top, required)
        for name in filter(None, header.names):
            if header.names.count(name) > 1:
                raise InputError(path, f"the column {name!r} is there twice", header.start + 1)
        written = top[header.start : header.end]
        yield from _rows(path, chain(top[header.end :], lines), header, written)


def _rows(
    path: Path, lines: Iterable[str], header: _Header, written: list[str]
) -> Iterator[tuple[int, dict[str, str]]]:
    separator, names = header.separator, header.names
    # A space after the separator is part of the cell, unless the header is typed that way too.
    is_spaced = f"{separator} " in "".join(written)
    repeated = next(csv.reader(written, delimiter=separator, skipinitialspace=is_spaced))
    rows = csv.reader(lines, delimiter=separator, strict=True, skipinitialspace=is_spaced)
    line, width = header.end + 1, len(names)
    try:
        for cells in rows:
            if len(cells) > width and "".join(cells[width:]).strip():
                cause = f"the row has {len(cells)} cells, and the header has {width}"
                raise InputError(path, f"{cause}; a cell with {separator!r} needs quotes", line)
            # Files that were joined end to end have the header again.
            if "".join(cells).strip() and [cells[0].lstrip("\ufeff"), *cells[1:]] != repeated:
                yield line, dict(zip_longest(names, cells[:width], fillvalue=""))
            line = header.end + rows.line_num + 1
    except csv.Error as error:
        raise InputError(path, f"the row's quotes do not pair up ({error})", line) from error


def _find_header(path: Path, lines: list[str], required: Collection[str]) -> _Header:
    wanted = absent = {column_name(name) for name in required}
    for start, content in enumerate(lines[:TITLE_ROWS]):
        for separator in sorted(SEPARATORS, key=content.count, reverse=True):
            header = _row_at(lines, start, separator)
            missing = {name for name in wanted if column_for(name, header.names) is None}
            if not missing:
                return header
            absent = min(absent, missing, key=len)
    raise InputError(
        path,
        f"no header row with the columns {', '.join(sorted(wanted))} "
        f"in the first {TITLE_ROWS} lines (missing: {', '.join(sorted(absent))})",
    )


def _row_at(lines: list[str], start: int, separator: str) -> _Header:
    """It goes on past its line only if its quotes pair up, so a stray one swallows no rows."""
    end = start + 1
    whole = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True, strict=True)
    with suppress(csv.Error):
        next(whole)
        end = start + whole.line_num
    cells = next(csv.reader(lines[start:end], delimiter=separator, skipinitialspace=True))
    return _Header(separator, [column_name(cell) for cell in cells], start, end)
