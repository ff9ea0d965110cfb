"""Quote what an agent wrote in a reason, briefly and on one line."""

import json
from collections.abc import Sequence
from typing import Any

from passgate.host.keys import conceal
from passgate.records import ToolCall

_LISTED = 5


def clip(text: str, length: int) -> str:
    text = conceal(text)
    short = text if len(text) <= length else text[:length] + "…"
    # JSON can spell half a surrogate pair, which no file can hold.
    return short.encode(errors="backslashreplace").decode()


def quote(value: Any, length: int = 160) -> str:
    return clip(json.dumps(value, ensure_ascii=False), length)


def quote_call(call: ToolCall) -> str:
    return f"{clip(call.name, 80)}({quote(call.args) if call.args else ''})"


def listing(items: Sequence[str]) -> str:
    more = f" and {len(items) - _LISTED} more" if len(items) > _LISTED else ""
    return ", ".join(items[:_LISTED]) + more
