"""Read the JSON values of a log, and check their shape."""

import gzip
import json
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from pydantic import ValidationError

from passgate.errors import InputError
from passgate.host.files import MEGABYTE, check_size, undecodable, unreadable
from passgate.suite.documents import explain
from passgate.suite.strict import Foreign

SIZE_LIMIT = 100 * MEGABYTE
_START = re.compile(r"\S")


Shape = TypeVar("Shape", bound=Foreign)


class Value(NamedTuple):
    """A piece of JSON, and where it stands."""

    data: Any
    path: Path
    line: int
    place: str = ""

    def has(self, *keys: str) -> bool:
        return isinstance(self.data, dict) and any(key in self.data for key in keys)

    def inner(self, data: Any, place: str) -> "Value":
        return Value(data, self.path, self.line, f"{self.place}{place}: ")

    def members(self, word: str) -> list["Value"]:
        """Those of a list, each at the place `word` with its number."""
        listed = self.data if isinstance(self.data, list) else []
        return [self.inner(each, f"{word} {n}") for n, each in enumerate(listed, start=1)]

    def mistake(self, cause: str) -> InputError:
        return InputError(self.path, self.place + cause, self.line)

    def shaped(self, shape: type[Shape]) -> Shape:
        try:
            return shape.model_validate(self.data)
        except ValidationError as error:
            raise self.mistake(explain(error)[1]) from error


def read_values(path: Path) -> Iterator[Value]:
    """One after another, which covers JSON, JSON Lines and a console's indented objects."""
    text, decoder = _text(path), json.JSONDecoder()
    line, counted, end = 1, 0, 0
    while start := _START.search(text, end):
        line, counted = line + text.count("\n", counted, start.start()), start.start()
        try:
            data, end = decoder.raw_decode(text, counted)
        except json.JSONDecodeError as error:
            cause = f"invalid JSON at column {error.colno}: {error.msg.removesuffix(' at')}"
            raise InputError(path, cause, error.lineno) from error
        except RecursionError as error:
            raise InputError(path, "invalid JSON: it is nested too deeply", line) from error
        except ValueError as error:
            raise InputError(path, f"invalid JSON: {error}", line) from error
        yield Value(data, path, line)


def _text(path: Path) -> str:
    check_size(path, SIZE_LIMIT)
    try:
        with path.open("rb") as file:
            is_packed = file.peek(2).startswith(b"\x1f\x8b")
            content = (gzip.GzipFile(fileobj=file) if is_packed else file).read(SIZE_LIMIT + 1)
        if len(content) > SIZE_LIMIT:
            raise InputError(path, f"it unpacks to over the limit of {SIZE_LIMIT // MEGABYTE} MB")
        return content.decode("utf-8-sig")
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(path, f"the gzip file is damaged: {error}") from error
    except OSError as error:
        raise unreadable(path, error) from error
    except UnicodeDecodeError as error:
        raise undecodable(path, error) from error
