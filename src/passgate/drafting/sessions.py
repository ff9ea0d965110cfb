"""Part a log of single messages by the conversations that they name."""

import logging
import re
from collections.abc import Sequence

from passgate.drafting.reading import Value

_KEYS = [
    re.compile(rf"(?i){word}[ _-]?(id|uuid)?")
    for word in ("conv(ersation)?", "thread", "chat", "dialog(ue)?", "session")
]
"""The first that a log has counts, as a conversation can outlast a session."""
_ANY_ID = re.compile(r".*([_-]id|Id|ID)")
log = logging.getLogger(__name__)


def sessions(messages: Sequence[Value]) -> list[list[Value]]:
    """In the order in which they began."""
    labels = [_labels(each) for each in messages]
    names = list(dict.fromkeys(name for each in labels for name in each))
    key = next((name for pattern in _KEYS for name in names if pattern.fullmatch(name)), None)
    if messages and not key:
        _warn_of_other_ids(messages[0], labels)
    if not key or len({each[key] for each in labels if key in each}) == 1:
        return [list(messages)]
    found: dict[str, list[Value]] = {}
    for message, own in zip(messages, labels, strict=True):
        if key not in own:
            raise message.mistake(f"the message has no {key!r}, by which the others are parted")
        found.setdefault(own[key], []).append(message)
    return list(found.values())


def _labels(message: Value) -> dict[str, str]:
    data = message.data if isinstance(message.data, dict) else {}
    inner = data["metadata"] if isinstance(data.get("metadata"), dict) else {}
    # A data frame writes whole numbers with a point, if their column has a gap.
    found = {
        name: int(each) if isinstance(each, float) and each.is_integer() else each
        for name, each in (inner | data).items()
    }
    return {name: str(each) for name, each in found.items() if isinstance(each, str | int)}


def _warn_of_other_ids(first: Value, labels: Sequence[dict[str, str]]) -> None:
    """An id that groups the messages may be a turn's as well as a conversation's."""
    for name in filter(_ANY_ID.fullmatch, labels[0]):
        ids = {each.get(name) for each in labels}
        if None not in ids and 1 < len(ids) < len(labels):
            advice = "to part them by it, rename it to session_id"
            cause = f"messages that differ in {name[:60]!r} are read as one conversation"
            log.warning("%s: %s; %s", first.path, cause, advice)
            return
