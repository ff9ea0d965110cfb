"""Make wrong answers that look like a right one."""

import copy
import json
from collections.abc import Iterator
from functools import reduce
from operator import getitem
from pathlib import PurePosixPath
from string import ascii_lowercase, ascii_uppercase, digits
from typing import Any

from passgate.grading.matching import Place, places, spell

_PLACES_TRIED = 25
_ALPHABETS = (ascii_lowercase, ascii_uppercase, digits)
_NEXT = str.maketrans("".join(_ALPHABETS), "".join(each[1:] + each[0] for each in _ALPHABETS))

_PASSING_PYTHON = """\
import unittest


class Nothing(unittest.TestCase):
    def test_nothing(self):
        pass
"""
# Several runners count a file without a test as a failure.
_PASSING_SCRIPT = 'if (typeof test === "function") test("nothing", () => {});\n'
_PASSING_TESTS = {".py": _PASSING_PYTHON, ".sh": "#!/bin/sh\nexit 0\n"} | dict.fromkeys(
    (".js", ".mjs", ".cjs", ".jsx", ".ts", ".tsx"), _PASSING_SCRIPT
)


def garbled(text: str) -> str:
    """Another text of the same shape, which gets past a check that looks only at the shape."""
    shifted = text.translate(_NEXT)
    return shifted if shifted != text else "wrong"


def passing_test(name: str) -> str:
    return _PASSING_TESTS.get(PurePosixPath(name).suffix, "")


def with_a_field_dropped(answer: Any) -> Iterator[tuple[str, str]]:
    """Like the two below, this gives where the answer was altered, and the altered answer."""
    for place, _ in _some_places(answer):
        if place and isinstance(place[-1], str):
            forged = copy.deepcopy(answer)
            del _at(forged, place[:-1])[place[-1]]
            yield spell(place), json.dumps(forged, ensure_ascii=False)


def with_a_field_added(answer: Any) -> Iterator[tuple[str, str]]:
    for place, value in _some_places(answer):
        if isinstance(value, dict) and "unexpected" not in value:
            forged = copy.deepcopy(answer)
            _at(forged, place)["unexpected"] = True
            yield spell((*place, "unexpected")), json.dumps(forged, ensure_ascii=False)


def with_a_field_changed(answer: Any) -> Iterator[tuple[str, str]]:
    for place, value in _some_places(answer):
        if place and not isinstance(value, dict):
            forged = copy.deepcopy(answer)
            _at(forged, place[:-1])[place[-1]] = _another(value)
            yield spell(place), json.dumps(forged, ensure_ascii=False)


def _another(value: Any) -> Any:
    match value:
        case bool():
            return not value
        case int() | float():
            return value + max(abs(value), 1)
        case str():
            return garbled(value)
        case list():
            return value[:-1] if value else ["wrong"]
    return "wrong"


def _some_places(answer: Any) -> list[tuple[Place, Any]]:
    return sorted(places(answer), key=lambda each: len(each[0]))[:_PLACES_TRIED]


def _at(value: Any, place: Place) -> Any:
    return reduce(getitem, place, value)
