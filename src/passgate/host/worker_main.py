"""The script that runs the user's Python functions: agents, tools and checks.

It runs under the user's interpreter, so it can import nothing outside the standard library, and
must work on Python 3.9. It reads one JSON request a line, and writes one JSON reply a line. A
request names a function and one of the `_JOBS`, or asks it to `fork` for a new trial. A reply holds
`value`, `unusable` or `raised`.
"""

from __future__ import annotations

import contextlib
import enum
import importlib.util
import inspect
import json
import os
import sys
import traceback
import typing
import warnings
from collections.abc import AsyncIterator, Iterator
from functools import cache
from pathlib import Path, PurePath
from typing import Any

if typing.TYPE_CHECKING:
    from passgate.host import fresh_main
else:
    import fresh_main

_OFFERED = ("prompt", "messages", "session")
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


class UnusableError(Exception):
    """Its message follows the function's name."""


@cache
def _module(file: Path) -> Any:
    """Imported as a part of the packages that it lies in, so that its relative imports work."""
    top, below = file, list[str]()
    while (top.parent / "__init__.py").is_file():
        top, below = top.parent, below if top.name == "__init__.py" else [top.stem, *below]
    sys.path.insert(0, str(top.parent))
    if top != file:
        # Last, so that a module of the package cannot hide an installed one of the same name.
        sys.path.append(str(file.parent))
    source, name = str(top if top == file else top / "__init__.py"), top.stem
    # The name may be taken by the standard library, or by a file in another folder.
    while name in sys.modules and getattr(sys.modules[name], "__file__", None) != source:
        name += "_"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, source)
        assert spec and spec.loader
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return importlib.import_module(".".join([name, *below]))


def _load(file: Path, name: str) -> Any:
    function = getattr(_module(file), name, None)
    if function is None:
        raise UnusableError(f"is not there: {file.name} has no function {name}")
    if not callable(function):
        raise UnusableError(
            f"is a {type(function).__name__}, and no function; write one that takes `prompt`, "
            "runs this, and returns the text of the answer"
        )
    return function


@cache
def _loop() -> Any:
    """One for all calls, as a client that a module keeps is bound to the first that uses it."""
    # Importing it takes as long as the rest of the start, and most checks and tools do without.
    import asyncio

    with warnings.catch_warnings(), contextlib.suppress(RuntimeError):
        warnings.simplefilter("ignore")
        # A module may have asked for it already.
        if not (loop := asyncio.get_event_loop()).is_closed():
            return loop
    asyncio.set_event_loop(loop := asyncio.new_event_loop())
    return loop


def _awaited(value: Any) -> Any:
    return _loop().run_until_complete(value) if inspect.isawaitable(value) else value


def _named(function: Any) -> list[inspect.Parameter]:
    parameters = inspect.signature(function).parameters.values()
    return [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]


def _call(function: Any, request: dict[str, Any]) -> Any:
    """Of a tool or a check."""
    args, kwargs = json.loads(request["arguments"], object_hook=View)
    value = _awaited(function(*args, **kwargs))
    return json.loads(json.dumps(value, default=_plain), parse_constant=str)


def _plain(value: Any) -> Any:
    """NumPy's numbers and truths have `item`."""
    return value.item() if getattr(value, "shape", None) == () else str(value)


def _describe(function: Any, _: dict[str, Any]) -> dict[str, Any]:
    hints, named = typing.get_type_hints(function), _named(function)
    return {
        "description": inspect.getdoc(function) or "",
        "parameters": {
            "type": "object",
            "properties": {each.name: _schema(hints.get(each.name)) for each in named},
            "required": [each.name for each in named if each.default is each.empty],
        },
    }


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


def _vet(function: Any, _: dict[str, Any]) -> str:
    """Whether it can be an agent."""
    _wanted(function)
    return ""


def _wanted(function: Any) -> list[tuple[inspect.Parameter, str]]:
    """An agent's parameters that get a value, each with the name of that value."""
    named = _named(function)
    wanted = [(each, each.name) for each in named if each.name in _OFFERED]
    others = [each for each in named if each.default is each.empty and each.name not in _OFFERED]
    has_input = any(name != "session" for _, name in wanted)
    if len(others) != (0 if has_input else 1):
        raise UnusableError(
            f"takes ({', '.join(each.name for each in named)}); it must take `prompt` or "
            "`messages`, may take `session`, and must need nothing else"
        )
    return [(each, "prompt") for each in others] + wanted


def _answer(function: Any, request: dict[str, Any]) -> str:
    """Of an agent."""
    wanted, needs = _wanted(function), request["needs"]
    if needs and not any(name in needs for _, name in wanted):
        raise UnusableError(f"must take `{'` or `'.join(needs)}` to follow this conversation")
    given = [(each, request[name]) for each, name in wanted]
    value = function(
        *(value for each, value in given if each.kind is each.POSITIONAL_ONLY),
        **{each.name: value for each, value in given if each.kind is not each.POSITIONAL_ONLY},
    )
    value = _awaited(value)
    if isinstance(value, AsyncIterator):
        value = iter(_awaited(_collect(value)))
    return "".join(map(_text, value if isinstance(value, Iterator) else [value]))


async def _collect(pieces: AsyncIterator[Any]) -> list[Any]:
    return [piece async for piece in pieces]


def _text(value: Any) -> str:
    if isinstance(value, enum.Enum):
        value = value.value
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False, default=_data)


def _data(value: Any) -> Any:
    import dataclasses
    import datetime
    import decimal
    import uuid

    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, (datetime.date, datetime.time, decimal.Decimal, uuid.UUID, PurePath)):
        return str(value)
    names = (
        [each.name for each in dataclasses.fields(value)] if dataclasses.is_dataclass(value) else []
    )
    if names and not any(name.startswith("_") for name in names):
        return {name: getattr(value, name) for name in names}
    # A framework's result holds the whole conversation, in which a check would find anything.
    raise UnusableError(f"returned a {type(value).__name__}; it must return text or JSON data")


_JOBS = {"call": _call, "describe": _describe, "vet": _vet, "answer": _answer}


def _raised(error: BaseException, root: Path) -> dict[str, str]:
    while type(error).__name__.endswith("ExceptionGroup"):
        error = error.exceptions[0]  # type: ignore[attr-defined]
    files = [
        (os.path.relpath(each.filename, root), each.lineno)
        for each in traceback.extract_tb(error.__traceback__)
        if each.filename != __file__
    ]
    own = [
        each
        for each in files
        if not each[0].startswith(("..", "<")) and "site-packages" not in each[0]
    ]
    where = f" ({own[-1][0]}, line {own[-1][1]})" if own else ""
    if (
        isinstance(error, FileNotFoundError)
        and error.filename
        and (root / str(error.filename)).exists()
    ):
        where += "; it is called in the trial's workspace, so start its paths at __file__"
    return {
        "raised": type(error).__name__,
        "message": str(error),
        "where": where,
        "traceback": traceback.format_exc(),
    }


def _reply(request: dict[str, Any], root: Path) -> dict[str, Any]:
    function = None
    try:
        function = _load(root / request["file"], request["name"])
        os.chdir(request.get("workspace", root))
        os.environ.update(request.get("env", {}))
        return {"value": _JOBS[request["job"]](function, request)}
    except UnusableError as error:
        return {"unusable": str(error)}
    except BaseException as error:
        if isinstance(error, SystemExit) and request["job"] in ("vet", "answer"):
            # An agent's exit code means what a command's does.
            is_code = error.code is None or isinstance(error.code, int)
            print("" if is_code else error.code, file=sys.stderr, flush=True)
            os._exit(int(error.code or 0) if is_code else 1)
        return _raised(error, root) | {"loaded": function is not None}
    finally:
        os.chdir(root)
        for name in request.get("env", ()):
            os.environ.pop(name, None)


def _serve() -> None:
    # The pipes stay ours: what the user's code prints goes to the error output.
    requests, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    root = Path.cwd()
    sys.path[0] = str(root)
    fresh_main.watch_seeds()
    forks = None
    for line in requests:
        request = json.loads(line)
        if request["job"] == "vet":
            # Frameworks look for it as they are imported.
            _loop()
        forks = forks or fresh_main.Forks()
        if request["job"] == "fork":
            reply = {"value": forks.next_trial()}
        else:
            sys.argv = [str(root / request["file"])]
            reply = _reply(request, root)
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    _serve()
