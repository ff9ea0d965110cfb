"""The script that keeps an agent's function warm, under the user's interpreter.

It can import nothing outside the standard library, and must work on Python 3.9. It writes one line
of JSON once the function is loaded, and then one for each line that it reads.
"""

from __future__ import annotations

import asyncio
import dataclasses
import datetime
import decimal
import enum
import importlib.util
import inspect
import json
import os
import sys
import traceback
import uuid
from collections.abc import AsyncIterator, Iterator
from pathlib import Path, PurePath
from typing import Any

_OFFERED = ("prompt", "messages", "session")


class UnusableError(Exception):
    """Its message follows the function's name."""


def _load(file: Path, name: str) -> Any:
    folder, parts = file.parent, [] if file.stem == "__init__" else [file.stem]
    while (folder / "__init__.py").is_file():
        folder, parts = folder.parent, [folder.name, *parts]
    sys.path.insert(0, str(folder))
    if folder != file.parent:
        # Last, so that a module of the package cannot hide an installed one of the same name.
        sys.path.append(str(file.parent))
        module = importlib.import_module(".".join(parts))
    else:
        key = file.stem if file.stem not in sys.modules else f"{file.stem}_of_agent"
        spec = importlib.util.spec_from_file_location(key, file)
        assert spec and spec.loader
        module = sys.modules[key] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
    if not callable(getattr(module, name, None)):
        raise UnusableError(f"is not there: {file.name} has no function {name}")
    return getattr(module, name)


def _wanted(function: Any) -> list[tuple[inspect.Parameter, str]]:
    """Its parameters that get a value, each with the name of that value."""
    kinds = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    named = [
        each for each in inspect.signature(function).parameters.values() if each.kind not in kinds
    ]
    wanted = [(each, each.name) for each in named if each.name in _OFFERED]
    others = [each for each in named if each.default is each.empty and each.name not in _OFFERED]
    has_input = any(name != "session" for _, name in wanted)
    if len(others) != (0 if has_input else 1):
        raise UnusableError(
            f"takes ({', '.join(each.name for each in named)}); it must take `prompt` or "
            "`messages`, may take `session`, and must need nothing else"
        )
    return [(each, "prompt") for each in others] + wanted


def _call(function: Any, request: dict[str, Any], loop: asyncio.AbstractEventLoop) -> str:
    wanted, needs = _wanted(function), request["needs"]
    if needs and not any(name in needs for _, name in wanted):
        raise UnusableError(f"must take `{'` or `'.join(needs)}` to follow this conversation")
    given = [(each, request[name]) for each, name in wanted]
    value = function(
        *(value for each, value in given if each.kind is each.POSITIONAL_ONLY),
        **{each.name: value for each, value in given if each.kind is not each.POSITIONAL_ONLY},
    )
    if inspect.isawaitable(value):
        value = loop.run_until_complete(value)
    if isinstance(value, AsyncIterator):
        value = iter(loop.run_until_complete(_collect(value)))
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


def _trouble(error: BaseException, root: Path) -> dict[str, str]:
    if isinstance(error, UnusableError):
        return {"unusable": str(error)}
    if isinstance(error, SystemExit):
        is_code = error.code is None or isinstance(error.code, int)
        print("" if is_code else error.code, file=sys.stderr, flush=True)
        os._exit(int(error.code or 0) if is_code else 1)
    text = str(error)
    frames = traceback.extract_tb(error.__traceback__)
    files = [
        (os.path.relpath(each.filename, root), each.lineno)
        for each in frames
        if each.filename != __file__
    ]
    own = [
        each
        for each in files
        if not each[0].startswith(("..", "<")) and "site-packages" not in each[0]
    ]
    if own:
        text += f" ({own[-1][0]}, line {own[-1][1]})"
    if (
        isinstance(error, FileNotFoundError)
        and error.filename
        and (root / str(error.filename)).exists()
    ):
        text += "; it is called in the trial's workspace, so start its paths at __file__"
    return {"raised": text, "kind": type(error).__name__, "traceback": traceback.format_exc()}


def _serve(file: Path, name: str) -> None:
    # The pipes stay ours: what the user's code prints goes to the error output.
    requests, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    root = Path.cwd()
    sys.path[0], sys.argv = str(root), [str(file)]
    # One loop for all trials, as a client that a module keeps is bound to the first that uses it.
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    try:
        function = _load(file, name)
        _wanted(function)
    except BaseException as error:
        print(json.dumps(_trouble(error, root)), file=replies, flush=True)
        requests.read()
        return
    print(json.dumps({"answer": ""}), file=replies, flush=True)
    for line in requests:
        request = json.loads(line)
        try:
            os.chdir(request["workspace"])
            reply = {"answer": _call(function, request, loop)}
        except BaseException as error:
            reply = _trouble(error, root)
        os.chdir(root)
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    _serve(Path(sys.argv[1]), sys.argv[2])
