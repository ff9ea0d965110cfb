"""Tests in a CSV file, where a column is a variable unless its name starts with `__`."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from passgate.errors import InputError
from passgate.suite.foreign.promptfoo.assertions import is_type
from passgate.suite.foreign.promptfoo.parts import Part
from passgate.suite.foreign.promptfoo.reader import is_code, names_file

_TYPED = re.compile(
    r"(?P<type>[a-z0-9-]+?(:(cosine|dot|euclidean)|(?<=trajectory):[a-z-]+)?)"
    r"(\((?P<threshold>\d+(\.\d+)?)\))?(:(?P<value>.*))?",
    re.DOTALL,
)
_ALIASES = {"fn": "javascript", "eval": "javascript", "grade": "llm-rubric"}
_USUAL_THRESHOLD = 0.75
_TAKE_IT = ("answer-relevance", "context-faithfulness", "cost", "latency")
_SETTING = re.compile(r"__config:__expected(\d{0,4}):threshold")


def tests_in_rows(path: Path, text: str) -> Iterator[Part]:
    """As promptfoo does, it takes the first row for the header and a comma for the separator."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    rows, line = csv.reader(io.StringIO(text), strict=True), 1
    try:
        header = [name.strip() for name in next(rows, [])]
        _check_header(path, header)
        line = rows.line_num + 1
        for cells in rows:
            row, line = Part(None, path, line=line), rows.line_num + 1
            if not "".join(cells).strip():
                continue
            if "__expected" in cells:
                raise row.mistake("the header must be the first line of the file, and stand once")
            if len(cells) != len(header):
                raise row.mistake(
                    f"the row has {len(cells)} cells, and the first line has {len(header)}; that "
                    "must be the header, and a cell with a comma needs quotes"
                )
            yield row.having(_test(dict(zip(header, cells, strict=True)), row))
    except csv.Error as error:
        raise InputError(path, f"the row's quotes do not pair up ({error})", line) from error


def _check_header(path: Path, header: list[str]) -> None:
    seen = set[str]()
    for name in filter(None, header):
        if name in seen:
            raise InputError(path, f"the column {name!r} is there twice", 1)
        if re.search(r"[;\t|]", name):
            raise InputError(path, "promptfoo's columns are separated by commas", 1)
        # promptfoo takes it for a variable, and so checks nothing.
        if re.match(r"_{1,2}expected", name.lower()) and not name.startswith("__expected"):
            raise InputError(path, f"the column {name!r} must be written as __expected", 1)
        seen.add(name)


def _test(cells: dict[str, str], row: Part) -> dict[str, Any]:
    expected = (cell.strip() for name, cell in cells.items() if name.startswith("__expected"))
    test: dict[str, Any] = {"vars": {}, "options": {}}
    test["assert"] = [_assertion(cell) for cell in expected if cell]
    for name, cell in cells.items():
        if not name.startswith("__"):
            test["vars"][name] = cell
        elif not cell.strip():
            continue
        elif name in ("__prefix", "__suffix"):
            test["options"][name[2:]] = cell
        elif name in ("__description", "__providerOutput"):
            test[name[2:]] = cell
        elif name == "__threshold":
            test["threshold"] = _number(name, cell, row)
        elif setting := _SETTING.fullmatch(name):
            for assertion in test["assert"][int(setting[1] or 1) - 1 :][:1]:
                assertion["threshold"] = _number(name, cell, row)
        elif name.startswith("__metadata:"):
            test.setdefault("metadata", {})[name.partition(":")[2]] = cell
        elif not name.startswith(("__expected", "__metric")):
            test["vars"][name] = cell
    return test


def _number(name: str, cell: str, row: Part) -> float:
    if not re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*", cell, re.ASCII):
        raise row.mistake(f"{name}: expected a number such as 0.5, found {cell[:60]!r}")
    return float(cell)


def _assertion(cell: str) -> dict[str, Any]:
    if names_file(cell) and is_code(cell):
        return {"type": "python" if ".py" in cell else "javascript", "value": cell}
    found = _TYPED.fullmatch(cell)
    kind = found and (
        _ALIASES.get(found["type"], found["type"]) if found["value"] else found["type"]
    )
    if not (found and kind and is_type(kind)):
        return {"type": "equals", "value": cell}
    usual = _USUAL_THRESHOLD if kind.removeprefix("not-") in _TAKE_IT else None
    threshold = float(found["threshold"]) if found["threshold"] else usual
    return {
        "type": kind,
        "value": found["value"] and found["value"].strip(),
        "threshold": threshold,
    }
