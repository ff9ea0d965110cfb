"""The script that a worker runs, under the user's interpreter.

It can import neither passgate nor anything else outside the standard library, and must work on
Python 3.9. It reads one JSON request a line, and writes one JSON reply a line.
"""

from __future__ import annotations

import importlib.util
import inspect
import json
import os
import sys
import typing
from functools import cache
from pathlib import Path
from typing import Any

_JSON_TYPES = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    list: "array",
    dict: "object",
    type(None): "null",
}


class View(dict):  # type: ignore[type-arg]
    """A dict whose keys can also be read as attributes."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None


@cache
def _module(file: str) -> Any:
    path = Path(file)
    sys.path.insert(0, str(path.parent))
    name = path.stem if path.stem not in sys.modules else f"{path.stem}_{len(sys.modules)}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _schema(hint: Any) -> dict[str, Any]:
    origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    if hint is None:
        return {}
    if origin is typing.Literal:
        return {"enum": list(arguments)}
    if origin is list:
        return {"type": "array", "items": _schema(arguments[0]) if arguments else {}}
    if origin is typing.Union or getattr(origin, "__name__", "") == "UnionType":
        return {"anyOf": [_schema(argument) for argument in arguments]}
    return {"type": _JSON_TYPES[origin]} if origin in _JSON_TYPES else {}


def _describe(function: Any) -> dict[str, Any]:
    hints = typing.get_type_hints(function)
    named = [
        parameter
        for parameter in inspect.signature(function).parameters.values()
        if parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
    ]
    return {
        "description": inspect.getdoc(function) or "",
        "parameters": {
            "type": "object",
            "properties": {each.name: _schema(hints.get(each.name)) for each in named},
            "required": [each.name for each in named if each.default is each.empty],
        },
    }


def _plain(value: Any) -> Any:
    """NumPy's numbers and truths have `item`."""
    return value.item() if getattr(value, "shape", None) == () else str(value)


def _answer(request: dict[str, Any], root: Path) -> dict[str, Any]:
    try:
        os.chdir(root)
        function = getattr(_module(request["file"]), request["name"])
        if "cwd" not in request:
            return {"value": _describe(function)}
        os.chdir(request["cwd"])
    except BaseException as error:
        return {"unusable": f"{type(error).__name__}: {error}"}
    try:
        value = function(*request["args"], **request["kwargs"])
        if inspect.iscoroutine(value):
            import asyncio

            value = asyncio.run(value)
        return {"value": json.loads(json.dumps(value, default=_plain), parse_constant=str)}
    except BaseException as error:
        return {"raised": f"{type(error).__name__}: {error}"}


def _serve() -> None:
    # The user's code may print or read; it gets the null device, and the pipes stay ours.
    requests, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    null = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(null, stream)
    root = Path.cwd()
    sys.path[0] = str(root)
    for line in requests:
        print(
            json.dumps(_answer(json.loads(line, object_hook=View), root)), file=replies, flush=True
        )


if __name__ == "__main__":
    _serve()
