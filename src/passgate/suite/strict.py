"""The base of everything that users write in YAML, and the kinds of value that they share."""

import re
import shlex
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, NamedTuple

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    model_validator,
)
from pydantic_core import PydanticCustomError

from passgate.suite.suggestions import suggest


class Strict(BaseModel):
    """Refuses unknown keys, and suggests the one that was probably meant."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if isinstance(data, dict):
            known = [field.alias or name for name, field in cls.model_fields.items()]
            for key in data:
                if key not in known:
                    raise mistake_at(key, f"unknown key {key!r}; {suggest(str(key), known)}")
        return data


def mistake_at(key: object, cause: str) -> PydanticCustomError:
    """An error to raise from a validator, which the loader reports at the line of `key`."""
    return PydanticCustomError("at_key", "{cause}", {"key": key, "cause": cause})


class Function(NamedTuple):
    file: str
    name: str

    @classmethod
    def parse(cls, reference: str) -> "Function":
        file, _, name = reference.rpartition(":")
        if not file.endswith(".py") or not name.isidentifier():
            raise ValueError(f"{reference!r} does not name a function as file.py:name does")
        return cls(file, name)


def _root(info: ValidationInfo) -> Path | None:
    root: Path | None = (info.context or {}).get("root")
    return root


def _inside_workspace(path: str) -> str:
    parsed = PurePosixPath(path)
    if parsed.is_absolute() or ".." in parsed.parts:
        raise ValueError(f"the path {path!r} leaves the workspace")
    if not parsed.parts or "\0" in path:
        raise ValueError(f"{path!r} names no file in the workspace")
    return str(parsed)


def _existing_folder(path: str, info: ValidationInfo) -> str:
    if (root := _root(info)) and not (root / path).is_dir():
        raise ValueError(f"there is no folder {path!r}; paths start at the config file's folder")
    return path


def _existing_function(reference: str, info: ValidationInfo) -> str:
    file = Function.parse(reference).file
    may_be_built = bool(info.data and info.data.get("build"))
    if (root := _root(info)) and not may_be_built and not (root / file).is_file():
        raise ValueError(f"there is no file {file!r}; paths start at the config file's folder")
    return reference


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"{pattern!r} is not a regular expression: {error}") from error
    return pattern


def _words(command: Any) -> Any:
    if isinstance(command, list):
        return [str(word) if type(word) is int else word for word in command]
    if not isinstance(command, str):
        return command
    words = shlex.split(command)
    if operator := next((word for word in words if word in {"&&", "||", "|", ";", ">", "<"}), ""):
        raise ValueError(f"{operator!r} needs a shell, and there is none; write [sh, -c, '...']")
    return words


WorkspacePath = Annotated[str, AfterValidator(_inside_workspace)]
"""A path or glob that stays inside the workspace."""
Folder = Annotated[str, AfterValidator(_existing_folder)]
"""A folder that exists, relative to the config file's."""
FunctionReference = Annotated[str, AfterValidator(_existing_function)]
"""`file.py:name`, where the file exists, or a `build` key that was read before may write it."""
Pattern = Annotated[str, AfterValidator(_compiles)]
Argv = Annotated[
    list[str],
    Field(min_length=1),
    BeforeValidator(_words, json_schema_input_type=list[str | int] | str),
]
"""A command that is run without a shell. A string is split into words."""
Variable = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]{0,63}$")]
"""The name of an environment variable."""
