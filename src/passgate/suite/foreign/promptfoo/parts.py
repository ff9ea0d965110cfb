"""A value in one of promptfoo's files, which knows its place."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from passgate.errors import InputError
from passgate.suite.documents import Place, YamlFile

_KINDS = {str: "text", list: "a list", dict: "keys with values", float: "a number"}


@dataclass(frozen=True)
class Part:
    value: Any
    path: Path
    document: YamlFile | None = None
    place: Place = ()
    line: int | None = None
    """Of a row, which has no `document`."""

    @classmethod
    def of(cls, document: YamlFile) -> Self:
        return cls(document.data, document.path, document)

    def __bool__(self) -> bool:
        return self.value is not None

    def __getitem__(self, key: str) -> "Part":
        """A key that is not there gives a part without a value."""
        return self._child(key, self.expect(dict, {}).get(key))

    def entries(self) -> dict[str, "Part"]:
        return {str(key): self._child(key, each) for key, each in self.expect(dict, {}).items()}

    def each(self) -> Iterator["Part"]:
        """The members of a list. Any other value stands for a list of itself."""
        if isinstance(self.value, list):
            yield from (self._child(index, each) for index, each in enumerate(self.value))
        elif self:
            yield self

    def expect(self, kind: type, default: Any = None) -> Any:
        """Its value, which is of that kind."""
        if not self and default is not None:
            return default
        if isinstance(self.value, kind) or (kind is float and type(self.value) is int):
            return self.value
        key = next((f"{step}: " for step in reversed(self.place) if isinstance(step, str)), "")
        found = f"{self.value!r:.60}" if self else "nothing"
        raise self.mistake(f"{key}expected {_KINDS[kind]}, found {found}")

    def having(self, value: Any) -> "Part":
        return replace(self, value=value)

    def mistake(self, cause: str) -> InputError:
        line = self.document.line(self.place) if self.document else self.line
        return InputError(self.path, cause, line)

    def _child(self, step: str | int, value: Any) -> "Part":
        child = Part(value, self.path, self.document, (*self.place, step), self.line)
        # A schema has references of its own.
        return child if "value" in child.place else child._referred()

    def _referred(self) -> "Part":
        """What a `$ref` leads to, as promptfoo's assertion templates use it."""
        if not (isinstance(self.value, dict) and isinstance(to := self.value.get("$ref"), str)):
            return self
        if not (self.document and to.startswith("#/")):
            raise self.mistake(f"$ref {to!r} must point into this file, as '#/templates/a' does")
        found, place = self.document.data, list[str | int]()
        for word in to[2:].split("/"):
            key = word.replace("~1", "/").replace("~0", "~")
            place.append(int(key) if isinstance(found, list) and key.isdecimal() else key)
            try:
                found = found[place[-1]]
            except (LookupError, TypeError):
                raise self.mistake(f"$ref {to!r} leads to nothing in this file") from None
        if isinstance(found, dict):
            if "$ref" in found:
                raise self.mistake(f"$ref {to!r} leads to another $ref; name its target here")
            found = found | {key: each for key, each in self.value.items() if key != "$ref"}
        return Part(found, self.path, self.document, place)
