"""Take the paths and the id that differ from trial to trial out of model traffic."""

import re
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic_core import to_json

_MARKER = re.compile(r"<passgate:(workspace|root|session)>")


def map_text(value: Any, change: Callable[[str], str]) -> Any:
    """A JSON value with `change` applied to every string in it."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list):
        return [map_text(each, change) for each in value]
    if isinstance(value, dict):
        return {change(key): map_text(each, change) for key, each in value.items()}
    return value


class Places:
    """Swaps one trial's paths for markers that are the same in every trial, and back."""

    def __init__(self, workspace: Path, root: Path, session: str) -> None:
        self._paths = {"workspace": str(workspace), "root": str(root), "session": session}
        self._names = {path: name for name, path in self._paths.items()}
        self._names[str(workspace.resolve())] = "workspace"

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        paths = "|".join(map(re.escape, sorted(self._names, key=len, reverse=True)))
        # A path must not be part of a longer name, but may follow an escape in nested JSON.
        return re.compile(rf"(?:(?<![\w.])|(?<=\\[nt]))(?:{paths})(?![\w-])")

    def shown_in(self, json_text: str) -> bool:
        return any(to_json(path).decode()[1:-1] in json_text for path in self._names)

    def hide(self, text: str) -> str:
        if not any(path in text for path in self._names):
            return text
        return self._pattern.sub(lambda found: f"<passgate:{self._names[found[0]]}>", text)

    def restore(self, text: str) -> str:
        return _MARKER.sub(lambda found: self._paths[found[1]], text)
