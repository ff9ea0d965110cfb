"""Match what was expected with what happened, and say where they first differ."""

from collections import deque
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from passgate.grading.phrases import composed
from passgate.grading.quoting import contrast, quote
from passgate.records import ToolCall
from passgate.suite.strict import mistake_at
from passgate.suite.suggestions import suggest

Place = tuple[str | int, ...]
WHOLE = "$"
"""In `unordered`, a list that is the whole value."""


@dataclass(frozen=True)
class Matcher:
    unordered: Collection[str] = ()
    """Lists to compare as multisets, each named by its key or by its dotted path."""
    extra_keys: bool = False

    def difference(self, expected: Any, actual: Any, place: Place = ()) -> str | None:
        if isinstance(expected, dict) and isinstance(actual, dict):
            return self._of_objects(expected, actual, place)
        if isinstance(expected, list) and isinstance(actual, list):
            return self._of_lists(expected, actual, place)
        if isinstance(expected, str) and isinstance(actual, str):
            expected, actual = composed(expected), composed(actual)
        # To Python, True equals 1.
        if expected == actual and isinstance(expected, bool) == isinstance(actual, bool):
            return None
        where = contrast(expected, actual)
        return f"expected {quote(expected)}{_at(place)}, got {quote(actual)}{where}"

    def _of_objects(
        self, expected: dict[str, Any], actual: dict[str, Any], place: Place
    ) -> str | None:
        expected, actual = ({composed(k): v for k, v in e.items()} for e in (expected, actual))
        for key, value in expected.items():
            if key not in actual:
                return f"expected {quote(value)}{_at((*place, key))}, but the key is missing"
            if found := self.difference(value, actual[key], (*place, key)):
                return found
        if not self.extra_keys and (extra := actual.keys() - expected.keys()):
            return f"expected no other key{_at(place)}, got {quote(min(extra))}"
        return None

    def _of_lists(self, expected: list[Any], actual: list[Any], place: Place) -> str | None:
        any_order = any(name in self.unordered for name in _names(place))
        if len(expected) == len(actual):
            if not any_order:
                found = (
                    self.difference(item, actual[index], (*place, index))
                    for index, item in enumerate(expected)
                )
                return next(filter(None, found), None)
            options = [
                [n for n, got in enumerate(actual) if not self.difference(item, got, (*place, n))]
                for item in expected
            ]
            if len(pair_up(options)) == len(expected):
                return None
        order = " in any order" if any_order else ""
        return f"expected {quote(expected)}{order}{_at(place)}, got {quote(actual)}"


def places(value: Any, place: Place = ()) -> Iterator[tuple[Place, Any]]:
    """The value and everything inside it, parents first."""
    yield place, value
    if isinstance(value, dict | list):
        for step, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from places(child, (*place, step))


def spell(place: Place) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in place)
    return "".join(steps).removeprefix(".")


def require_lists(unordered: Collection[str], *values: Any) -> None:
    """For validators: a misspelt name would silently leave a list ordered."""
    known = {
        name
        for value in values
        for place, inner in places(value)
        if isinstance(inner, list)
        for name in _names(place)
    }
    for name in unordered:
        if name not in known:
            raise mistake_at("unordered", f"{name!r} names no list; {suggest(name, known)}")


def _names(place: Place) -> tuple[str, ...]:
    if not place:
        return (WHOLE,)
    if isinstance(place[-1], int):
        return ()
    return place[-1], ".".join(step for step in place if isinstance(step, str))


def _at(place: Place) -> str:
    return f" at {spell(place)}" if place else ""


def pair_up(options: Sequence[Sequence[int]]) -> dict[int, int]:
    """A largest pairing of left with right items, where left `i` may take any of `options[i]`.

    Taking the first that fits is not enough: a loose expectation could use up the only item
    that a narrower one accepts. So each left item looks for an augmenting path (Kuhn, 1955).
    """
    pairs: dict[int, int] = {}
    owners: dict[int, int] = {}
    for start in range(len(options)):
        right, wanted_by = _path_to_free_item(start, options, owners)
        while right is not None:
            left = owners[right] = wanted_by[right]
            given_up = pairs.get(left)
            pairs[left] = right
            right = given_up
    return pairs


def _path_to_free_item(
    start: int, options: Sequence[Sequence[int]], owners: dict[int, int]
) -> tuple[int | None, dict[int, int]]:
    wanted_by: dict[int, int] = {}
    queue = deque([start])
    while queue:
        left = queue.popleft()
        for right in options[left]:
            if right not in wanted_by:
                wanted_by[right] = left
                if right not in owners:
                    return right, wanted_by
                queue.append(owners[right])
    return None, wanted_by


def is_named(call: ToolCall, pattern: str) -> bool:
    return call.name == pattern or ("*" in pattern and fnmatchcase(call.name, pattern))
