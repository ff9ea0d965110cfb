"""Take the paths and the id that differ from trial to trial out of model traffic."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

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
        paths = "|".join(map(re.escape, sorted(self._names, key=len, reverse=True)))
        # A path must not be part of a longer name, but may follow an escape in nested JSON.
        self._pattern = re.compile(rf"(?:(?<![\w.])|(?<=\\[nt]))(?:{paths})(?![\w-])")

    def hide(self, text: str) -> str:
        return self._pattern.sub(lambda found: f"<passgate:{self._names[found[0]]}>", text)

    def restore(self, text: str) -> str:
        return _MARKER.sub(lambda found: self._paths[found[1]], text)
