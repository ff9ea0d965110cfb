"""Change a text that lies in pieces, in a stream or in a reply that was sent back as it came."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import groupby
from typing import Any

from passgate.models.wire import Event, Json, as_value, dump
from passgate.renaming.bodies import is_sealed, rewritten

_PIECES = {"delta", "content", "text", "refusal", "arguments", "partial_json"}
_INDEXES = ("index", "output_index", "content_index")
_Piece = tuple[Json, str]
"""An object, and the key of the piece in it."""


def rewritten_stream(events: Sequence[Event], change: Callable[[str], str]) -> list[Event]:
    """In as many pieces, which are cut where they were."""
    payloads = [as_value(each.data) for each in events]
    changed = [as_value(each.data) for each in events]
    runs: dict[object, list[_Piece]] = defaultdict(list)
    for payload in changed:
        for run, piece in _pieces(payload, (), is_delta=False):
            runs[run].append(piece)
    texts = {run: iter(take_changed(pieces, change)) for run, pieces in runs.items()}
    # Most events repeat the same few texts around their piece.
    changed = list(map(partial(rewritten, change=cache(change)), changed))
    for payload in changed:
        for run, (holder, key) in _pieces(payload, (), is_delta=False):
            holder[key] = next(texts[run])
    return [
        event if new == old else Event(event.name, dump(new))
        for event, old, new in zip(events, payloads, changed, strict=True)
    ]


def said_in_pieces(request: Json) -> Iterator[list[Json]]:
    """Each run of Gemini's parts in which the model's text goes on."""
    contents = request.get("contents")
    parts = (
        part if isinstance(each, dict) and each.get("role") == "model" else None
        for each in (contents if isinstance(contents, list) else ())
        for part in (each.get("parts") if isinstance(each, dict) else None) or [None]
    )
    for is_text, run in groupby(parts, _is_text):
        if is_text and len(pieces := [each for each in run if each]) > 1:
            yield pieces


def _recut(pieces: Sequence[str], text: str) -> list[str]:
    cut, at = [], 0
    for each in pieces[:-1]:
        cut.append(text[at : at + len(each)])
        at += len(each)
    return [*cut, text[at:]]


def take_changed(pieces: Sequence[_Piece], change: Callable[[str], str]) -> list[str]:
    """Their changed texts. It leaves them empty."""
    texts = [holder[key] for holder, key in pieces]
    for holder, key in pieces:
        holder[key] = ""
    return _recut(texts, change("".join(texts)))


def _is_text(part: Any) -> bool:
    return isinstance(part, dict) and isinstance(part.get("text"), str) and not part.get("thought")


def _pieces(
    value: Any, run: tuple[object, ...], *, is_delta: bool
) -> Iterator[tuple[object, _Piece]]:
    """Each with what it has in common with the others of its text."""
    for each in value if isinstance(value, list) else [value]:
        if not isinstance(each, dict) or is_sealed("", each):
            continue
        own = (*run, *(str(each.get(key) or 0) for key in _INDEXES))
        for key, below in each.items():
            if isinstance(below, str) and key in _PIECES and (is_delta or key == "delta"):
                yield (*own, key), (each, key)
            elif isinstance(below, dict | list) and not is_sealed(key, below) and key != "args":
                yield from _pieces(
                    below, (*own, key), is_delta=is_delta or key in ("delta", "parts")
                )
