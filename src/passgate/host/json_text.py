"""Between text and the JSON values that other programs wrote."""

import hashlib
import json
import re
from collections.abc import Callable
from typing import Any

_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


def parse_json(text: str) -> Any:
    """Raises ValueError: a `JSONDecodeError`, where the mistake has a place."""
    try:
        value = json.loads(text)
        if _SURROGATE.search(text):
            # JavaScript can cut a string inside an emoji, and half of one cannot be written again.
            value = json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    except RecursionError as error:
        raise ValueError("it is nested too deeply") from error
    return value


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def json_digest(value: Any) -> str:
    """Stored fingerprints and ids are made of it, so its values must never change."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def map_text(value: Any, change: Callable[[str], str]) -> Any:
    """A JSON value with `change` applied to every string in it."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list):
        return [map_text(each, change) for each in value]
    if isinstance(value, dict):
        return {change(key): map_text(each, change) for key, each in value.items()}
    return value
