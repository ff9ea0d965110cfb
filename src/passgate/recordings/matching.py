"""Say whether two requests ask the model the same thing, and if not, where they first differ."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import zip_longest
from typing import Any, NamedTuple

from passgate.host.json_text import map_text
from passgate.host.keys import conceal
from passgate.models.requests import goes_on_from
from passgate.models.wire import Json, dump
from passgate.recordings.ordering import APPENDED, in_order
from passgate.recordings.pieces import said_in_pieces
from passgate.renaming.bodies import USER_DATA

UNSEEN = {
    "stream",
    "stream_options",
    "metadata",
    "client_metadata",
    "user",
    "prompt_cache_key",
    "safety_identifier",
}
"""Keys of a request that have no bearing on what the model says."""
_IDS = {"id", "call_id", "tool_call_id", "tool_use_id"}
CONVERSATION = ("messages", "input", "contents")
"""Only here are ids those of calls. Elsewhere one can name a stored prompt."""
_UNORDERED = "unordered"
"""What a mask with a group of this name finds is kept, and only its order is ignored."""
ABSENT: Any = object()
_BEFORE, _SHOWN = 30, 100


class Difference(NamedTuple):
    place: str
    recorded: Any
    sent: Any

    def __str__(self) -> str:
        start = 0
        recorded, sent = map_text(self.recorded, conceal), map_text(self.sent, conceal)
        if isinstance(recorded, str) and isinstance(sent, str):
            pairs = enumerate(zip_longest(recorded, sent))
            start = max(0, next((index for index, (old, new) in pairs if old != new), 0) - _BEFORE)
        return f"{self.place} was {_shown(recorded, start)}, now {_shown(sent, start)}"


def messages_of(request: Json) -> list[Any]:
    return next((request[key] for key in CONVERSATION if isinstance(request.get(key), list)), [])


def essence(request: Json, masks: Sequence[re.Pattern[str]]) -> Json:
    """A request without what the model never sees, and with what may move put in one order."""
    kept = {key: value for key, value in request.items() if key not in UNSEEN}
    talk = {key: kept.pop(key) for key in CONVERSATION if kept.get(key) is not None}
    if unordered := [mask for mask in masks if _UNORDERED in mask.groupindex]:
        kept = _sorted_enums(kept, unordered)
    # The calls that a chained request answers are not in it, so only their ids tell them apart.
    talk = in_order(_numbered(talk, None if goes_on_from(request) else {}), masks)
    # Gemini's clients send a streamed reply back in the pieces in which it came.
    for first, *others in said_in_pieces(talk):
        first["text"] += "".join(each["text"] for each in others)
        for each in others:
            each["text"] = ""
    result: Json = unordered_sorted(talk | _numbered(kept, None), masks)
    return result | {"the order of a schema's properties": list(_orders(kept))}


def _orders(value: Any) -> Iterator[list[str]]:
    """A model writes an object's fields in the order of its schema."""
    if isinstance(value, dict):
        if isinstance(properties := value.get("properties"), dict):
            yield list(properties)
        value = [value[key] for key in sorted(value)]
    for each in value if isinstance(value, list) else ():
        yield from _orders(each)


def hides(mask: re.Pattern[str]) -> bool:
    """The others only let what they find move."""
    return not {_UNORDERED, APPENDED} & mask.groupindex.keys()


def unordered_sorted(value: Any, masks: Sequence[re.Pattern[str]]) -> Any:
    for mask in masks:
        if _UNORDERED in mask.groupindex:
            value = map_text(value, partial(_sorted, mask))
    return value


def _sorted(mask: re.Pattern[str], text: str) -> str:
    found = iter(sorted(each[0] for each in mask.finditer(text)))
    return mask.sub(lambda _: next(found), text)


def _sorted_enums(value: Any, masks: Sequence[re.Pattern[str]], key: str = "") -> Any:
    """Those of which one mask finds every choice, whole."""
    if isinstance(value, dict):
        return {name: _sorted_enums(each, masks, name) for name, each in value.items()}
    if not isinstance(value, list):
        return value
    if key == "enum" and any(all(mask.fullmatch(str(e)) for e in value) for mask in masks):
        return sorted(value, key=str)
    return [_sorted_enums(each, masks) for each in value]


def _numbered(value: Any, numbers: dict[str, int] | None) -> Any:
    """Without nulls, and with ids numbered as they appear, which keeps what belongs together."""
    if isinstance(value, list):
        return [_numbered(each, numbers) for each in value]
    if not isinstance(value, dict):
        return value
    result: Json = {}
    for key, each in sorted(value.items()):
        if numbers is not None and key in _IDS and isinstance(each, str):
            result[key] = f"<id {numbers.setdefault(each, len(numbers) + 1)}>"
        elif key in USER_DATA and isinstance(each, dict):
            result[key] = each
        elif each is not None:
            result[key] = _numbered(each, numbers)
    return result


def differences(recorded: Any, sent: Any, place: str = "") -> Iterator[Difference]:
    if recorded is sent:
        return
    if isinstance(recorded, dict) and isinstance(sent, dict):
        for key in recorded | sent:
            below = f"{place}.{key}" if place else key
            yield from differences(recorded.get(key, ABSENT), sent.get(key, ABSENT), below)
    elif isinstance(recorded, list) and isinstance(sent, list):
        for index, (old, new) in enumerate(zip_longest(recorded, sent, fillvalue=ABSENT)):
            yield from differences(old, new, f"{place}[{index}]")
    elif recorded != sent or isinstance(recorded, bool) != isinstance(sent, bool):
        yield Difference(place, recorded, sent)


def _shown(value: Any, start: int) -> str:
    if value is ABSENT:
        return "absent"
    text = value if isinstance(value, str) else dump(value)
    part = "…" * (start > 0) + text[start : start + _SHOWN] + "…" * (len(text) > start + _SHOWN)
    return dump(part) if isinstance(value, str) else part
