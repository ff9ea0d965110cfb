"""The values of a test's variables."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from passgate.suite.foreign.promptfoo.nunjucks import as_json, as_text, names_in
from passgate.suite.foreign.promptfoo.parts import Part
from passgate.suite.foreign.promptfoo.reader import Reader, is_code, names_file

_PLAIN = re.compile(r"\{\{\s*(\w+)\s*\}\}", re.ASCII)
_PASSES = 5
_NOT_TEXT = (".pdf", ".png", ".jpg", ".jpeg", ".gif", ".webp", ".svg", ".mp3", ".wav", ".mp4")


class Variables:
    def __init__(self, reader: Reader, written: Mapping[str, Part]) -> None:
        self._reader = reader
        self._written = written
        self.made_by_code = {name for name, part in written.items() if _is_made(part.value)}
        """They have no value, which matters only where one is used."""
        self.files: dict[str, Path] = {}
        self.loaded = {
            name: self._load(name, part)
            for name, part in written.items()
            if name not in self.made_by_code
        }
        """With the text of each file in place of its name."""
        self.values = dict(self.loaded)
        """With plain mentions of each other filled in. Assertions see these."""
        for _ in range(_PASSES):
            for name, value in self.values.items():
                if isinstance(value, str) and "{{" in value:
                    self.values[name] = self._with_next(name, value)

    def require(self, names: Iterable[str]) -> None:
        if made := self.made_by_code and self.made_by_code & self.reached(names):
            cause = f"the variable {min(made)!r} is made by code, which passgate does not run as it"
            raise self._written[min(made)].mistake(f"{cause} loads; give its text")

    def for_prompt(self, names: Iterable[str]) -> dict[str, Any]:
        """There a value is a template itself, unless it needs a variable that is missing."""
        found = dict(self.values)
        for name in found.keys() & names:
            value = found[name]
            if isinstance(value, str) and names_in(value) - {"env"} <= found.keys():
                found[name] = self._reader.render(self._written[name].having(value), self.values)
        return found

    def reached(self, names: Iterable[str]) -> set[str]:
        """Those of the names that it has, and all that their values mention."""
        found, pending = set[str](), list(names)
        while pending:
            if (name := pending.pop()) in self._written and name not in found:
                found.add(name)
                pending += (
                    names_in(value) if isinstance(value := self.loaded.get(name), str) else ()
                )
        return found

    def _with_next(self, name: str, value: str) -> str:
        found = _PLAIN.search(value)
        if not (found and found[1] in self.values):
            return value
        value = value.replace(found[0], as_text(self.values[found[1]]), 1)
        self._reader.spend(self._written[name], len(value))
        return value

    def _load(self, name: str, part: Part) -> Any:
        value = part.value
        if names_file(value):
            self.files[name] = path = self._reader.paths(part)[0]
            if path.suffix.lower() in _NOT_TEXT:
                raise part.mistake(f"the variable {name!r} is no text, and a prompt must be")
            is_yaml = path.suffix in (".yaml", ".yml")
            value = as_json(self._reader.data(path).value) if is_yaml else self._reader.text(path)
            value = value.strip()
        self._reader.spend(part, len(value if isinstance(value, str) else as_json(value)))
        return value.removesuffix("\n") if isinstance(value, str) else value


def _is_made(value: Any) -> bool:
    if names_file(value):
        return is_code(value) and not value.endswith((".rb", ".go", ".sh"))
    return isinstance(value, str) and value.startswith("package:")
