"""Read a YAML file, and report a mistake in it at its line."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError

from passgate.errors import InputError
from passgate.host.files import MEGABYTE, read_text
from passgate.suite import yaml_core

FILE_LIMIT = 5 * MEGABYTE

Place = Sequence[str | int]
Blame = Callable[[Place, str], InputError]
"""Makes the error for a cause at a place within some data, such as one task."""
Model = TypeVar("Model", bound=BaseModel)

_UNION_TAGS = ("[one]", "[each]")
"""pydantic puts these in an error's place, and they are no keys of the file."""
_ONLY_IN_JSON = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
"""Its strings may hold these as they are, and YAML's may not."""
_HINTS = {
    r"(?m)(^ *|[:-])\xa0": "a no-break space stands where a space should",
    r"(?m)^ *\t|\t$|[:-]\t": "YAML takes spaces here, not tabs",
    r"""(?<!["'])\{(root|workspace|prompt|base_url|\{)""": "text with { needs quotes",
    r": [^\[{'\"\n]*: .*\Z": "text with a colon and a space needs quotes",
}


class YamlFile:
    def __init__(self, path: Path, *, foreign: bool = False) -> None:
        """A `foreign` file is another tool's, and is read as leniently as that does."""
        self.path = path
        first, *others = _parse(path, foreign) or [yaml_core.Node(None, 1)]
        if others:
            cause = "a second YAML document starts here; a file holds one, which may list tasks"
            raise InputError(path, cause, others[0].line)
        self._root = first
        self.data: Any = first.value

    def mistake(self, place: Place, cause: str) -> InputError:
        return InputError(self.path, cause, self.line(place))

    def validate(
        self, model: type[Model], data: Any, place: Place, context: Mapping[str, Any]
    ) -> Model:
        """Validate `data`, which stands at `place` in this file."""
        return validated(model, data, context, lambda at, cause: self.mistake([*place, *at], cause))

    def line(self, place: Place) -> int:
        """The line of the deepest part of `place` that the file has."""
        line, node = self._root.line, self._root
        for step in place:
            line, node = node.children.get(step, (line, node))
        return line


def validated(model: type[Model], data: Any, context: Mapping[str, Any], blame: Blame) -> Model:
    try:
        return model.model_validate(data, context=context)
    except ValidationError as error:
        raise blame(*explain(error)) from error
    except OSError as error:
        raise blame([], f"a path cannot be used: {error.strerror}") from error


def _parse(path: Path, foreign: bool) -> list[yaml_core.Node]:
    text = read_text(path, FILE_LIMIT)
    if foreign and path.suffix.lower() == ".json":
        text = _ONLY_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", text.replace("\t", " "))
    try:
        return yaml_core.parse(text, foreign=foreign)
    except yaml_core.YamlMistake as error:
        raise InputError(path, str(error), error.line) from error
    except MarkedYAMLError as error:
        raise _syntax_error(path, text, error) from error
    except ReaderError as error:
        cause = f"invalid YAML: it holds the control character U+{error.character:04X}"
        raise InputError(path, cause, text.count("\n", 0, error.position) + 1) from error
    except (AssertionError, OverflowError, ValueError) as error:
        # How the library refuses an unknown %YAML version, and an escape past the end of Unicode.
        raise InputError(path, f"invalid YAML: {error}") from error


def _syntax_error(path: Path, text: str, error: MarkedYAMLError) -> InputError:
    mark = error.problem_mark or error.context_mark
    if path.suffix.lower() == ".json":
        return InputError(path, f"invalid JSON at column {mark.column + 1}", mark.line + 1)
    cause = f"invalid YAML: {error.problem}"
    if error.context_mark and error.context_mark.line != mark.line:
        cause += f" ({error.context} that starts at line {error.context_mark.line + 1})"
    # The parser often notices a mistake only on the next line.
    content = "\n".join(line[:1000] for line in text.split("\n")[: mark.line + 1][-2:])
    hint = next((hint for pattern, hint in _HINTS.items() if re.search(pattern, content)), None)
    return InputError(path, f"{cause}; {hint}" if hint else cause, mark.line + 1)


def explain(error: ValidationError) -> tuple[Place, str]:
    """Where the first mistake is, and what it is in plain words."""
    first = error.errors(include_url=False)[0]
    place = [step for step in first["loc"] if step not in _UNION_TAGS]
    named = place[:-1] if first["type"] == "missing" else place
    path = "".join(
        f"[{step}]" if isinstance(step, int) else f".{step}" for step in named if step != "[key]"
    )
    cause = f"{path.lstrip('.')}: {_cause(first)}" if path else _cause(first)
    if first["type"] == "at_key":
        place.append(first["ctx"]["key"])
    return place, cause


def _cause(error: ErrorDetails) -> str:
    found = error["input"]
    match error["type"]:
        case "at_key":
            return error["msg"]
        case "value_error":
            return str(error["ctx"]["error"])
        case "missing":
            return f"the key {error['loc'][-1]!r} is missing"
        case "model_type" | "dict_type":
            return f"expected keys with values, found {_describe(found)}"
        case "string_type" if isinstance(found, int | float):
            return f"expected text, found {found!r}; put it in quotes"
        case "string_type" if isinstance(found, dict | list):
            return f"expected text, found {_describe(found)}; put it in quotes"
        case "string_too_short":
            return "must not be empty"
        case "list_type":
            return f"expected a list, found {_describe(found)}; write [a, b], or a - before each"
        case "string_pattern_mismatch":
            # The value is left out: a key pasted into api_key_env must not reach a log.
            return f"must match {error['ctx']['pattern']}"
    return f"{error['msg'].removeprefix('Input ')}, found {_describe(found)}"


def _describe(value: object) -> str:
    if isinstance(value, dict | list):
        return "a list" if isinstance(value, list) else "keys with values"
    return "nothing" if value is None else f"{value!r:.60}"
