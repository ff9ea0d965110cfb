"""Look into a file of results, and check the shape of what is read from it."""

import json
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ConfigDict, ValidationError
from pydantic.alias_generators import to_camel

from passgate.errors import InputError
from passgate.host.files import MEGABYTE, read_text, unreadable
from passgate.host.json_text import parse_json
from passgate.host.tables import column_name
from passgate.suite.documents import explain
from passgate.suite.strict import Foreign

JSON_LIMIT = 200 * MEGABYTE
HEAD_LENGTH = 64 * 1024


Shape = TypeVar("Shape", bound=Foreign)


class Camel(Foreign):
    model_config = ConfigDict(alias_generator=to_camel)


class Results:
    """A file or folder whose format is not known yet. What one importer reads, the next reuses."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @cached_property
    def head(self) -> str:
        """The first characters that are not blank; none for a folder."""
        if self.path.is_dir():
            return ""
        try:
            with self.path.open(encoding="utf-8-sig", errors="replace") as file:
                return file.read(HEAD_LENGTH).lstrip()
        except OSError as error:
            raise unreadable(self.path, error) from error

    @cached_property
    def first_keys(self) -> set[str]:
        """Of the JSON object that it starts with, alone or in an array, if that is a short one."""
        text = self.head.removeprefix("[").lstrip()
        try:
            first = json.JSONDecoder().raw_decode(text)[0]
        except (ValueError, RecursionError):
            return set()
        return set(map(column_name, first)) if isinstance(first, dict) else set()

    def mentions(self, *keys: str) -> bool:
        """Whether it looks like JSON with one of `keys`. Far quicker than parsing a large file."""
        return self.head.startswith("{") and any(f'"{key}"' in self._text for key in keys)

    @cached_property
    def json(self) -> Any:
        return _parse(self.path, self._text)

    @cached_property
    def _text(self) -> str:
        return read_text(self.path, JSON_LIMIT)


def read_json(path: Path) -> Any:
    return _parse(path, read_text(path, JSON_LIMIT))


def _parse(path: Path, text: str) -> Any:
    try:
        return parse_json(text)
    except json.JSONDecodeError as error:
        cause = f"invalid JSON at column {error.colno}: {error.msg.removesuffix(' at')}"
        if error.msg == "Extra data":
            cause += "; JSON Lines must be a run file, or a table with the keys task and outcome"
        raise InputError(path, cause, error.lineno) from error
    except ValueError as error:
        raise InputError(path, f"invalid JSON: {error}") from error


def shaped(shape: type[Shape], data: Any, path: Path, what: str) -> Shape:
    try:
        return shape.model_validate(data)
    except ValidationError as error:
        raise InputError(path, f"cannot be read as {what}: {explain(error)[1]}") from error
