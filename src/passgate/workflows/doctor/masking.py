"""Find a narrow pattern for text that no renaming settles. A wide one would hide a change."""

import re
from datetime import date
from typing import Any

from passgate.renaming.moments import moment_at

_WORD = r"\w+(?:[.:-]\w+)*"
_CONTEXT = re.compile(r"(?:[^\W\d]+[^\w\n]{1,5}){1,2}\w*?\Z|\W{1,5}\Z")


def masks_for(recorded: Any, sent: Any) -> list[str]:
    """For their first difference. None hides a date, or words that have no digit."""
    if not (isinstance(recorded, str) and isinstance(sent, str)):
        return []
    pairs = enumerate(zip(recorded, sent, strict=False))
    at = next((index for index, (old, new) in pairs if old != new), min(len(recorded), len(sent)))
    old, new = (_word_around(text, at) for text in (recorded, sent))
    moment = moment_at(recorded, at, date.today())
    if not (old and new and old.start() == new.start()) or (moment and not moment.may_be_number):
        return []
    context = _CONTEXT.search(recorded[: old.start()][-40:])
    if not (context and re.search(r"\d", old[0] + new[0])):
        return []
    is_number = all(re.fullmatch(r"[\d.]+", each[0]) for each in (old, new))
    return [re.escape(context[0]).replace(r"\ ", " ") + (r"[\d.]*\d" if is_number else _WORD)]


def _word_around(text: str, at: int) -> re.Match[str] | None:
    return next((e for e in re.finditer(_WORD, text) if e.start() <= at <= e.end()), None)
