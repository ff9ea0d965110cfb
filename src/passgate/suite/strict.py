"""The bases of what users and other programs write, and the kinds of value that they share."""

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

from passgate.records.metrics import LARGEST, NAME, NAME_LIMIT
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


class Foreign(BaseModel):
    """The part of another program's data that passgate reads. The rest is ignored."""

    model_config = ConfigDict(
        frozen=True, defer_build=True, coerce_numbers_to_str=True, protected_namespaces=()
    )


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


def root_of(info: ValidationInfo) -> Path | None:
    """The config file's folder, if the data came from a project."""
    root: Path | None = (info.context or {}).get("root")
    return root


def inside_workspace(path: str) -> str:
    parsed = PurePosixPath(path)
    if parsed.is_absolute() or ".." in parsed.parts:
        raise ValueError(f"the path {path!r} leaves the workspace")
    if not parsed.parts or "\0" in path:
        raise ValueError(f"{path!r} names no file in the workspace")
    return str(parsed)


def existing_folder(path: str, info: ValidationInfo) -> str:
    if (root := root_of(info)) and not (root / path).is_dir():
        raise ValueError(f"there is no folder {path!r}; paths start at the config file's folder")
    return path


def _existing_path(name: str, info: ValidationInfo) -> str:
    if (root := root_of(info)) and not ((root / name).is_file() or (root / name).is_dir()):
        cause = f"there is no file or folder {name!r}; paths start at the config file's folder"
        raise ValueError(cause)
    return name


def _existing_function(reference: str, info: ValidationInfo) -> str:
    file = Function.parse(reference).file
    may_be_built = bool(info.data and info.data.get("build"))
    if (root := root_of(info)) and not may_be_built and not (root / file).is_file():
        raise ValueError(f"there is no file {file!r}; paths start at the config file's folder")
    return reference


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"{pattern!r} is not a regular expression: {error}") from error
    if re.search(r"(?<!\\)\{\d{7,}(,\d*)?\}", pattern):
        raise ValueError(f"{pattern!r} asks for a million repeats or more")
    return pattern


class Margin(NamedTuple):
    """How far a number may be off: by an amount, or by a share of it."""

    amount: float = 0
    share: float = 0

    @classmethod
    def parse(cls, written: float | str) -> "Margin":
        if not isinstance(written, str):
            return cls(amount=written)
        return cls(share=float(written.removesuffix("%")) / 100)

    def at(self, value: float) -> float:
        return self.amount + self.share * abs(value)


def _tolerance(value: Any) -> Any:
    if isinstance(value, str) and re.fullmatch(r"\d{1,9}(\.\d+)? ?%", value.strip(), re.ASCII):
        return value.strip().replace(" ", "")
    if type(value) in (int, float) and 0 <= value < LARGEST:
        return value
    raise ValueError("a tolerance is a share such as 25%, or a number from 0 up")


def words(command: Any) -> Any:
    if isinstance(command, list):
        return [str(word) if type(word) is int else word for word in command]
    if not isinstance(command, str):
        return command
    split = shlex.split(command)
    if operator := next((word for word in split if word in {"&&", "||", "|", ";", ">", "<"}), ""):
        raise ValueError(f"{operator!r} needs a shell, and there is none; write [sh, -c, '...']")
    return split


WorkspacePath = Annotated[str, AfterValidator(inside_workspace)]
"""A path or glob that stays inside the workspace."""
Folder = Annotated[str, AfterValidator(existing_folder)]
"""A folder that exists, relative to the config file's."""
ExistingPath = Annotated[str, AfterValidator(_existing_path)]
"""A file or a folder, likewise."""
FunctionReference = Annotated[str, AfterValidator(_existing_function)]
"""`file.py:name`, where the file exists, or a `build` key that was read before may write it."""
Pattern = Annotated[str, AfterValidator(_compiles)]
Argv = Annotated[
    list[str],
    Field(min_length=1),
    BeforeValidator(words, json_schema_input_type=list[str | int] | str),
]
"""A command that is run without a shell. A string is split into words."""
Tolerance = Annotated[float | str, BeforeValidator(_tolerance)]
"""As it was written. `Margin.parse` reads it."""
Label = Annotated[str, Field(pattern=NAME, max_length=NAME_LIMIT)]
"""The name of a score or a slice."""
Variable = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]{0,63}$")]
"""The name of an environment variable."""
