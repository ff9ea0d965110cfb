"""Tools that run side by side end in any order. Write a request as if they always ended in one."""

import re
from collections.abc import Callable, Sequence
from itertools import groupby, takewhile
from operator import itemgetter
from typing import Any

from passgate.models.wire import Json

APPENDED = "appended"
"""A mask with a group of this name finds a note that the agent puts after its last result."""
CACHE_MARK = "cache_control"
_HOLDERS = {"messages", "input", "contents", "content", "parts"}
"""The keys on the way from a request down to its tools' results."""


def in_order(value: Any, masks: Sequence[re.Pattern[str]]) -> Any:
    if isinstance(value, dict):
        return {
            key: in_order(each, masks) if key in _HOLDERS and isinstance(each, list) else each
            for key, each in value.items()
        }
    if not isinstance(value, list):
        return value
    finders = [mask for mask in masks if APPENDED in mask.groupindex]
    ordered: list[Any] = []
    for are_results, run in groupby(value, key=lambda item: bool(_answered(item))):
        items = [in_order(each, masks) for each in run]
        if are_results and len(items) > 1:
            items = _sorted(items, finders)
        elif ordered and not are_results:
            notes = list(takewhile(lambda item: _is_note(item, finders), items))
            trimmed = [note | {"text": note["text"].strip()} for note in notes]
            items[: len(notes)] = _by(itemgetter("text"), trimmed)
        ordered += items
    return ordered


def _is_note(item: Any, finders: Sequence[re.Pattern[str]]) -> bool:
    text = item.get("text") if isinstance(item, dict) else None
    return isinstance(text, str) and any(mask.fullmatch(text.strip()) for mask in finders)


def _answered(item: Any) -> str:
    """The call that a tool's result belongs to. Empty for anything else."""
    if not isinstance(item, dict):
        return ""
    if isinstance(answer := item.get("functionResponse"), dict):
        return str(answer.get("id") or answer.get("name"))
    if str(item.get("type")).endswith(("_call_output", "function_result")):
        return str(item.get("call_id"))
    return str(item.get("tool_call_id") or item.get("tool_use_id") or "")


def _by(order: Callable[[Json], str], blocks: list[Json]) -> list[Json]:
    """Sorted. A cache mark is put on whichever block came last, so it stays in its place."""
    return [
        {key: value for key, value in block.items() if key != CACHE_MARK}
        | {key: value for key, value in there.items() if key == CACHE_MARK}
        for block, there in zip(sorted(blocks, key=order), blocks, strict=True)
    ]


def _sorted(results: list[Json], finders: Sequence[re.Pattern[str]]) -> list[Json]:
    """Notes are put on whichever result came last, so they stay at the end."""
    by_call = _by(_answered, results)
    notes: list[str] = []
    bare = [each | {"content": _take_notes(each, finders, notes)} for each in by_call]
    if not notes:
        return by_call
    bare[-1]["content"] += [{"type": "text", "text": note} for note in sorted(notes)]
    return bare


def _take_notes(result: Json, finders: Sequence[re.Pattern[str]], notes: list[str]) -> list[Any]:
    """The result's blocks without the notes at their end, which are added to `notes`.

    An agent trims the result that it appends to, so all are trimmed.
    """
    content = result.get("content") or []
    blocks = list(content) if isinstance(content, list) else [{"type": "text", "text": content}]
    while blocks and isinstance(blocks[-1], dict) and isinstance(blocks[-1].get("text"), str):
        block = blocks.pop()
        text = block["text"].strip()
        for found in reversed([each for mask in finders for each in mask.finditer(text)]):
            if found[0] and found.end() == len(text):
                notes.append(found[0])
                text = text[: found.start()].rstrip()
        if text:
            return [*blocks, block | {"text": text}]
    return blocks
