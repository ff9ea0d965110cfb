"""Find the JSON objects within a text, as leniently as promptfoo does."""

import json
import re
from contextlib import suppress
from typing import Any

from ruamel.yaml.error import YAMLError

from passgate.grading.json_text import NotJson
from passgate.grading.quoting import quote
from passgate.suite import yaml_core

LONGEST = 100_000
MOST_TRIES = 200

_BRACE = re.compile(r"[{}]")
_COMMENT = re.compile(r'("(?:\\.|[^"\\\n])*+")|(?<!:)//')


def objects_in(text: str) -> list[Any]:
    """The outermost ones. Raises NotJson if there is none."""
    found: list[Any] = []
    position = misses = 0
    while (start := text.find("{", position)) >= 0 and misses < MOST_TRIES:
        try:
            value, position = json.JSONDecoder().raw_decode(text, start)
        except (ValueError, RecursionError):
            misses += 1
            value, length = _loosely(text[start : start + LONGEST])
            position = start + length
        if value is not None:
            found.append(value)
    if not found:
        raise NotJson(f"expected a JSON object within the response, got {quote(text)}")
    return found


def _loosely(text: str) -> tuple[Any, int]:
    """As YAML, with comments allowed and open braces closed. It gives the length that it took."""
    depth = 0
    for brace in _BRACE.finditer(text):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            text = text[: brace.end()]
            break
    closed = _COMMENT.sub(lambda found: found[1] or "#", text) + "}" * depth
    with suppress(ValueError, YAMLError, OverflowError):
        return yaml_core.parse(closed, foreign=True)[0].value, len(text)
    return None, 1
