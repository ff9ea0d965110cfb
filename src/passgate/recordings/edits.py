"""Which words a change has edited in what the model is told."""

import re
from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from itertools import islice

from passgate.host.keys import conceal
from passgate.records import Edit

MOST_EDITS = 3
_PIECE = re.compile(r"[\u2e80-\ud7ff]|[^\s\u2e80-\ud7ff]+|\s+")
"""A word or the space between two. In a script that has no spaces, each character is a word."""
_CONTEXT = 16
"""Pieces on each side of an edit."""
_GAP = 5
"""Edits with no more pieces than this between them read better as one."""
_WINDOW = 500
"""Pieces that are searched for the place where the texts agree again."""
_LONGEST = 400


def count_words(text: str) -> int:
    return sum(not each.isspace() for each in _PIECE.findall(text))


def edits(old: str, new: str, aligned: Callable[[str, str], str]) -> list[Edit]:
    """The first few. `aligned` gives the old text the new one's ids and dates, which are no edits,
    up to the first difference that counts."""
    return list(islice(_edits(conceal(old), conceal(new), aligned), MOST_EDITS))


def _edits(old: str, new: str, aligned: Callable[[str, str], str]) -> Iterator[Edit]:
    while (old := aligned(old, new)) != new:
        then, now = _PIECE.findall(old), _PIECE.findall(new)
        start = _shared(then, now)
        before, then, now = now[:start], then[start:], now[start:]
        i, j, same = _agree_again(then, now)
        yield Edit(
            before=_end_of(before),
            old=_start_of(then[:i], i),
            new=_start_of(now[:j], j),
            after=_start_of(now[j : j + same], _CONTEXT),
        )
        old, new = "".join(then[i:]), "".join(now[j:])


def _agree_again(then: list[str], now: list[str]) -> tuple[int, int, int]:
    """Where in each they do, and for how many pieces."""
    same = _shared(then[::-1], now[::-1])
    then, now = then[: len(then) - same], now[: len(now) - same]
    runs = SequenceMatcher(None, then[:_WINDOW], now[:_WINDOW]).get_matching_blocks()
    return next((each for each in runs if each.size > _GAP), (len(then), len(now), same))


def _shared(one: list[str], other: list[str]) -> int:
    unequal = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(unequal, min(len(one), len(other)))


def _start_of(pieces: list[str], most: int) -> str:
    text = "".join(pieces[:most])[:_LONGEST]
    return text + "…" * (text != "".join(pieces))


def _end_of(pieces: list[str]) -> str:
    text = "".join(pieces[-_CONTEXT:])[-_LONGEST:]
    return "…" * (text != "".join(pieces)) + text
