"""Find narrow patterns for text that differs from run to run. A wide one would hide a change."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from passgate.models.wire import dump
from passgate.recordings.matching import MASKED, masked
from passgate.records import Recording, Volatile

_TIMESTAMP = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d([.,]\d+)?)?(Z|[+-]\d\d:?\d\d)?"
_KNOWN = (_TIMESTAMP, r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", r"\b\d\d?:\d\d:\d\d(\.\d+)?")
_DAYS = r"((Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? )?"
_MONTHS = "(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*"
_DATES = (
    _TIMESTAMP,
    r"\d{4}-\d\d-\d\d",
    rf"{_DAYS}{_MONTHS} \d\d?,? \d{{4}}",
    rf"{_DAYS}\d\d? {_MONTHS},? \d{{4}}",
    r"\d\d?[./]\d\d?[./]\d{4}",
)
_WORD = r"\w+(?:[.:-]\w+)*"
_CONTEXT = re.compile(r"(?:\w+[^\w\n]{1,5}){1,2}\w*?\Z|\W{1,5}\Z")
_MOST_MASKS = 10


def masks_for(recorded: Any, sent: Any) -> list[str]:
    """Those that make the two the same; none if that cannot be done."""
    masks: list[str] = []
    while isinstance(recorded, str) and isinstance(sent, str) and len(masks) < _MOST_MASKS:
        if recorded == sent:
            return masks
        if (mask := _for_first_difference(recorded, sent)) is None or mask in masks:
            break
        masks.append(mask)
        recorded, sent = (re.sub(mask, MASKED, text) for text in (recorded, sent))
    return []


def _for_first_difference(recorded: str, sent: str) -> str | None:
    pairs = enumerate(zip(recorded, sent, strict=False))
    at = next((index for index, (old, new) in pairs if old != new), min(len(recorded), len(sent)))
    for pattern in (*_KNOWN, _WORD):
        old, new = (_around(pattern, text, at) for text in (recorded, sent))
        if not (old and new and old.start() == new.start()):
            continue
        if pattern is not _WORD:
            return pattern
        # Words without a digit are what a changed prompt is made of.
        context = _CONTEXT.search(recorded[: old.start()].rpartition(MASKED)[2][-40:])
        if context and re.search(r"\d", old[0] + new[0]):
            is_number = all(re.fullmatch(r"[\d.]+", each[0]) for each in (old, new))
            return re.escape(context[0]).replace(r"\ ", " ") + (r"[\d.]*\d" if is_number else _WORD)
    return None


def _around(pattern: str, text: str, at: int) -> re.Match[str] | None:
    return next(
        (each for each in re.finditer(pattern, text) if each.start() <= at <= each.end()), None
    )


def of_today(recording: Recording, masks: Sequence[str]) -> list[Volatile]:
    """Today's date is the same in two runs, and another tomorrow."""
    requests = [each.request for each in recording.exchanges]
    text = dump(masked(requests, [re.compile(mask) for mask in masks]))
    found = []
    for pattern in _DATES:
        if today := next(
            (each[0] for each in re.finditer(pattern, text) if _is_today(each[0])), None
        ):
            found.append(
                Volatile(difference=f"a request holds today's date: {today}", masks=[pattern])
            )
            text = re.sub(pattern, MASKED, text)
    return found


def _is_today(text: str) -> bool:
    numbers = sorted(int(each) for each in re.findall(r"\d+", text)[:3])
    now = datetime.now(UTC)
    return any(
        numbers == sorted([day.year, day.day, *([] if f"{day:%b}" in text else [day.month])])
        for day in (now, now.astimezone())
    )
