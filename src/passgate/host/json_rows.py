"""Read rows that are JSON objects: one on each line, or all in one array."""

import json
import re
from collections.abc import Iterator
from contextlib import closing
from functools import lru_cache
from pathlib import Path
from typing import Any

from passgate.errors import InputError
from passgate.host.files import read_text, text_lines
from passgate.host.tables import column_name

_ONE_OBJECT = "each line must hold one JSON object, or the file one array of them"
_BLANK = re.compile(r"\s*")
_HALF_A_CHARACTER = re.compile("[\ud800-\udfff]")


class Numeral(str):
    """A number as it was written, so that 19.90 stays 19.90."""


_DECODER = json.JSONDecoder(parse_float=Numeral, parse_int=Numeral)


def read_json_rows(path: Path, limit: int) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each row with its line, keyed by `column_name`. Only an array is held in memory whole."""
    with closing(text_lines(path, limit)) as lines:
        is_array = next(filter(None, map(str.strip, lines)), "").startswith("[")
    for line, row in _in_array(path, limit) if is_array else _on_lines(path, limit):
        if not isinstance(row, dict):
            raise InputError(path, _ONE_OBJECT, line)
        cells = dict(zip(_column_names(tuple(row)), row.values(), strict=True))
        if len(cells) < len(row):
            raise InputError(path, "two keys differ only in letter case or spaces", line)
        yield line, cells


@lru_cache(maxsize=64)
def _column_names(keys: tuple[str, ...]) -> list[str]:
    return [column_name(_whole(key)) for key in keys]


def parse_cell(text: str) -> Any:
    """With numbers as written. Raises ValueError."""
    try:
        return _DECODER.decode(text)
    except RecursionError as error:
        raise ValueError("it is nested too deeply") from error


def cell_text(cell: Any) -> str:
    """Raises ValueError. Null is how data frames write an empty cell."""
    if cell is None:
        return ""
    try:
        return _whole(cell if isinstance(cell, str) else _as_json(cell))
    except RecursionError as error:
        raise ValueError("a cell is nested too deeply") from error


def problem(error: ValueError) -> str:
    """Without the parser's own line, which is not the file's."""
    if isinstance(error, json.JSONDecodeError):
        return f"{error.msg.removesuffix(' at')} at character {error.colno}"
    return str(error)


def _as_json(value: Any) -> str:
    if isinstance(value, dict):
        pairs = (f"{_as_json(key)}: {_as_json(each)}" for key, each in value.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_as_json, value))}]"
    return value if isinstance(value, Numeral) else json.dumps(value, ensure_ascii=False)


def _whole(text: str) -> str:
    # JavaScript can cut a string inside an emoji, and half of one cannot be written again.
    return str(text) if text.isascii() else _HALF_A_CHARACTER.sub("?", str(text))


def _on_lines(path: Path, limit: int) -> Iterator[tuple[int, Any]]:
    for line, text in enumerate(text_lines(path, limit), start=1):
        try:
            if text.strip():
                yield line, parse_cell(text.rstrip())
        except ValueError as error:
            cause = f"invalid JSON: {problem(error)}; {_ONE_OBJECT}"
            raise InputError(path, cause, line) from error


def _in_array(path: Path, limit: int) -> Iterator[tuple[int, Any]]:
    """Taken apart here, because the parser does not say on which line a row starts."""
    text = read_text(path, limit)
    line, counted, at = 1, 0, _skip_blanks(text, text.index("[") + 1)
    try:
        while not text.startswith("]", at):
            line, counted = line + text.count("\n", counted, at), at
            row, at = _DECODER.raw_decode(text, at)
            yield line, row
            at = _skip_blanks(text, at)
            if not text.startswith((",", "]"), at):
                raise json.JSONDecodeError("Expecting ',' or ']'", text, at)
            at = _skip_blanks(text, at + (text[at] == ","))
        if (rest := _skip_blanks(text, at + 1)) < len(text):
            raise json.JSONDecodeError("Extra data", text, rest)
    except json.JSONDecodeError as error:
        cause = f"invalid JSON: {problem(error)}; {_ONE_OBJECT}"
        raise InputError(path, cause, error.lineno) from error
    except RecursionError as error:
        raise InputError(path, "invalid JSON: it is nested too deeply", line) from error


def _skip_blanks(text: str, at: int) -> int:
    blank = _BLANK.match(text, at)
    assert blank
    return blank.end()
