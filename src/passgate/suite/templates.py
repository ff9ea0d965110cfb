"""Make tasks from the rows of a spreadsheet."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import Field, JsonValue, model_validator

from passgate.errors import InputError
from passgate.host.files import MEGABYTE
from passgate.host.json_rows import cell_text, parse_cell, problem, read_json_rows
from passgate.host.json_text import parse_json
from passgate.host.tables import column_for, column_name, read_table
from passgate.suite.strict import Strict, mistake_at

ROWS_LIMIT = 20 * MEGABYTE

_PLACEHOLDER = re.compile(r"\{\{(?P<column>[^{}|]+)(?:\|(?P<filter>[^{}]*))?\}\}")
_LITERAL = re.compile(r"\s*\|\s*literal(?=\s*\}\}\Z)")
_JSON = {".json", ".jsonl", ".ndjson"}
_NOT_TABLES = {".xlsx", ".xls", ".ods", ".numbers"}
_FOR_BRACES = "to keep {{x}} as text, write {{x | literal}}"


class TaskTemplate(Strict):
    rows: str = Field(max_length=255)
    """A CSV, JSON Lines or JSON file of up to 20 MB, relative to the config file's folder."""
    template: dict[str, JsonValue]
    """A task in which {{column}} stands for a cell's exact text, and {{column | json}}, alone in a
    value, for its value as JSON. {{order.items.0}} reaches into a cell's JSON, and {{name |
    literal}} gives the text {{name}}. A cell is never read as YAML or as a template."""

    @model_validator(mode="after")
    def _can_be_filled(self) -> Self:
        if (suffix := Path(self.rows).suffix.lower()) in _NOT_TABLES:
            raise mistake_at("rows", f"a {suffix} file is not read; save it as CSV or JSON Lines")
        if not any(_placeholders(self.template)):
            raise mistake_at("template", 'the template uses no column, as id: "{{id}}" does')
        for found in _placeholders(self.template):
            if found["filter"] is not None and found["filter"].strip() != "json":
                raise mistake_at(
                    "template", f"in {found[0]!r}, only json or literal can follow the |"
                )
        return self

    def expand(self, path: Path) -> Iterator[tuple[int, Any]]:
        """The data of one task for each row of `path`, with the row's line."""
        columns = {column_name(found["column"]) for found in _placeholders(self.template)}
        rows = (
            read_json_rows(path, ROWS_LIMIT)
            if path.suffix.lower() in _JSON
            else _table_rows(path, columns)
        )
        line = 0
        for line, row in rows:
            try:
                yield line, _fill(self.template, row)
            except ValueError as error:
                raise InputError(path, str(error), line) from error
        if not line:
            raise InputError(path, "the file has no rows to make tasks of")


def _table_rows(path: Path, columns: set[str]) -> Iterator[tuple[int, dict[str, str]]]:
    try:
        yield from read_table(path, columns, ROWS_LIMIT)
    except InputError as error:
        if error.cause.startswith("no header row"):
            raise InputError(path, f"{error.cause}; {_FOR_BRACES}") from error
        raise


def _placeholders(template: Any) -> Iterator[re.Match[str]]:
    if isinstance(template, str):
        yield from (e for e in _PLACEHOLDER.finditer(template) if not _LITERAL.search(e[0]))
    elif isinstance(template, dict | list):
        for part in [*template, *template.values()] if isinstance(template, dict) else template:
            yield from _placeholders(part)


def _fill(template: Any, row: Mapping[str, Any]) -> Any:
    """Filling happens after the YAML is parsed, and once, so a cell is never read as syntax."""
    if isinstance(template, dict):
        return {_fill_text(key, row): _fill(value, row) for key, value in template.items()}
    if isinstance(template, list):
        return [_fill(value, row) for value in template]
    if not isinstance(template, str):
        return template
    whole = _PLACEHOLDER.fullmatch(template)
    if whole and whole["filter"] and not _LITERAL.search(template):
        return _value(column_name(whole["column"]), row)
    return _fill_text(template, row)


def _fill_text(template: str, row: Mapping[str, Any]) -> str:
    def filled(found: re.Match[str]) -> str:
        literal, is_literal = _LITERAL.subn("", found[0])
        return literal if is_literal else cell_text(_cell(column_name(found["column"]), row))

    return _PLACEHOLDER.sub(filled, template)


def _cell(name: str, row: Mapping[str, Any]) -> Any:
    """`a.b` is the column of that name, or else the key or the index `b` in the JSON of `a`."""
    cell: Any = row
    rest = name
    while (key := column_for(rest, cell)) is not None:
        if key == rest:
            return cell[key]
        cell, rest = _entries(cell[key]), rest[len(key) + 1 :]
    raise ValueError(f"the row has no {name!r}; {_FOR_BRACES}")


def _entries(cell: Any) -> dict[str, Any]:
    try:
        value = parse_cell(cell) if isinstance(cell, str) else cell
    except ValueError:
        return {}
    if isinstance(value, list):
        return {str(index): each for index, each in enumerate(value)}
    entries = value if isinstance(value, dict) else {}
    named = {column_name(key): each for key, each in entries.items()}
    if len(named) < len(entries):
        raise ValueError("two keys differ only in letter case or spaces")
    return named


def _value(name: str, row: Mapping[str, Any]) -> Any:
    cell = _cell(name, row)
    try:
        return None if cell is None else parse_json(cell_text(cell))
    except ValueError as error:
        raise ValueError(f"the cell {name!r} is not JSON: {problem(error)}") from error
