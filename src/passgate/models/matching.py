"""Say whether two requests ask the model the same thing, and if not, where they first differ."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, zip_longest
from typing import Any, NamedTuple

from passgate.host.keys import conceal
from passgate.models.masks import map_text
from passgate.models.wire import Json, dump

_UNSEEN = {"stream", "stream_options", "metadata", "user", "prompt_cache_key", "safety_identifier"}
"""Keys of a request that have no bearing on what the model says."""
_IDS = {"id", "call_id", "tool_call_id", "tool_use_id"}
_USER_DATA = {"input", "input_schema", "parameters", "schema", "args", "response"}
"""Objects under these keys are not the format's own, so an `id` or a null in them counts."""
_PORT = re.compile(r"(127\.0\.0\.1|localhost|\[::1\]):\d+")
MASKED = "<masked>"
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


def essence(request: Json, masks: Sequence[re.Pattern[str]]) -> Json:
    """A request without what may differ from one run to the next."""
    kept = {key: value for key, value in request.items() if key not in _UNSEEN}
    result: Json = masked(_numbered(kept, {}), masks)
    return result


def masked(value: Any, masks: Sequence[re.Pattern[str]]) -> Any:
    def hide(text: str) -> str:
        for mask in masks:
            text = mask.sub(MASKED, text)
        return _PORT.sub(r"\1:<port>", text)

    return map_text(value, hide)


def _in_order(items: list[Any]) -> list[Any]:
    """Tools that run side by side end in any order."""
    runs = groupby(items, key=lambda item: _answered(item) is not None)
    return [item for _, run in runs for item in sorted(run, key=lambda each: _answered(each) or "")]


def _answered(item: Any) -> str | None:
    """The call that a tool's result belongs to. None for anything else."""
    if not isinstance(item, dict):
        return None
    if isinstance(answer := item.get("functionResponse"), dict):
        return str(answer.get("id") or answer.get("name"))
    if str(item.get("type")).endswith("_call_output"):
        return str(item.get("call_id"))
    return str(item.get("tool_call_id") or item.get("tool_use_id") or "") or None


def _numbered(value: Any, numbers: dict[str, int]) -> Any:
    """Without nulls, and with ids numbered as they appear, which keeps what belongs together."""
    if isinstance(value, list):
        return _in_order([_numbered(each, numbers) for each in value])
    if not isinstance(value, dict):
        return value
    result: Json = {}
    for key, each in sorted(value.items()):
        if key in _IDS and isinstance(each, str):
            result[key] = f"<id {numbers.setdefault(each, len(numbers) + 1)}>"
        elif key in _USER_DATA and isinstance(each, dict):
            result[key] = each
        elif each is not None:
            result[key] = _numbered(each, numbers)
    return result


def differences(recorded: Any, sent: Any, place: str = "") -> Iterator[Difference]:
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
