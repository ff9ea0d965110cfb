"""Quote what an agent wrote in a reason, briefly and on one line."""

import json
import unicodedata
from collections.abc import Sequence
from itertools import takewhile
from statistics import median_low
from typing import Any

from passgate.host.keys import conceal
from passgate.records import ToolCall

_LISTED = 5
_QUOTED = 160
_SURELY_SHOWN = 70
_SEARCHED = 1_000_000
_PIECE = 3
"""Lines are as alike as they share runs of so many characters."""


def clip(text: str, length: int) -> str:
    text = conceal(text)
    short = text if len(text) <= length else text[:length] + "…"
    # JSON can spell half a surrogate pair, which no file can hold.
    return short.encode(errors="backslashreplace").decode()


def quote(value: Any, length: int = _QUOTED) -> str:
    """What cannot be seen is spelt out."""
    text = clip(json.dumps(value, ensure_ascii=False), length)
    return "".join(each if each.isprintable() else json.dumps(each)[1:-1] for each in text)


def quote_near(wanted: str, text: str, *, or_start: bool = False) -> str:
    """For a text that lacks `wanted`: all of it, or else the line that is most like that."""
    if len(text) <= _QUOTED:
        return quote(text)
    lines = conceal(text)[:_SEARCHED].splitlines()
    lacking = max(wanted.splitlines() or [""], key=lambda line: (line not in text, len(line)))
    pieces = {lacking[at : at + _PIECE] for at in range(min(len(lacking), _QUOTED) - _PIECE + 1)}
    shares = [sum(piece in line for piece in pieces) for line in lines]
    if max(shares) <= len(pieces) / 2:
        return quote(text) if or_start else "a long text with no line like that"
    line = lines[number := shares.index(max(shares))]
    start = max(median_low(line.index(e) for e in pieces if e in line) - _SURELY_SHOWN, 0)
    return f"{quote('…' * bool(start) + line[start:])} as the nearest, in line {number + 1:,}"


def contrast(expected: object, actual: object) -> str:
    """To follow the quotes of two texts, where those may not show how the texts differ."""
    if not (isinstance(expected, str) and isinstance(actual, str)):
        return ""
    expected, actual = conceal(expected), conceal(actual)
    at = sum(takewhile(bool, map(str.__eq__, expected, actual)))
    ours, theirs = expected[at : at + 1], actual[at : at + 1]
    if ours and theirs and not (ours + theirs).isascii():
        return f"; character {at + 1} is {_named(theirs)}, not {_named(ours)}"
    if at < _SURELY_SHOWN:
        return ""
    rest = f"expected {quote(expected[at:], 60)}, got {quote(actual[at:], 60)}"
    return f"; from character {at + 1} on, {rest}"


def _named(character: str) -> str:
    return unicodedata.name(character, f"U+{ord(character):04X}")


def quote_call(call: ToolCall) -> str:
    return f"{clip(call.name, 80)}({quote(call.args) if call.args else ''})"


def listing(items: Sequence[str]) -> str:
    more = f" and {len(items) - _LISTED} more" if len(items) > _LISTED else ""
    return ", ".join(items[:_LISTED]) + more
