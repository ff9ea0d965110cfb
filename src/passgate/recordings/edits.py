"""Which words a change has edited in what the model is told."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from passgate.host.keys import conceal
from passgate.models.wire import Result, Said
from passgate.records import Edit, Role
from passgate.records.reuse import DESCRIPTION, INSTRUCTIONS, MOST_EDITS, SYSTEM_PROMPT

_PIECE = re.compile(r"\s+|[\u2e80-\ud7ff]|\S+?(?=[\s\u2e80-\ud7ff]|(?<=[.!?>])[A-Z#<]|\Z)")
"""A word or the space between two. In a script that has no spaces, each character is a word, and
the blocks of a prompt follow each other without one."""
_CONTEXT = 16
"""Pieces on each side of an edit."""
_RUN, _SURE_RUN = 6, 40
"""Equal pieces by which the texts agree again. The longer an edit, the likelier a short run is
chance."""
_LONGEST = 400

Aligned = Callable[[str, str], str]
"""Gives an old text the new one's ids and dates, up to the first difference that counts."""


def count_words(text: str) -> int:
    return sum(not each.isspace() for each in _PIECE.findall(text))


def prose_of(said: Sequence[Said | Result], tools: Any) -> dict[str, str]:
    """A request's, by place. Each is whole, so a block that is added shifts no other."""

    def by(role: Role) -> str:
        return "\n".join(each.text for each in said if isinstance(each, Said) and each.role is role)

    found = {SYSTEM_PROMPT: by(Role.SYSTEM), INSTRUCTIONS: by(Role.USER)}
    for name, text in _descriptions(tools, None):
        found[DESCRIPTION + name] = f"{found.get(DESCRIPTION + name, '')}\n{text}".lstrip()
    return found


def _descriptions(value: Any, tool: str | None) -> Iterator[tuple[str, str]]:
    """Of each tool and of its parameters, in any wire format."""
    if isinstance(value, dict):
        tool = tool or (name if isinstance(name := value.get("name"), str) else None)
        if tool:
            yield tool, text if isinstance(text := value.get("description"), str) else ""
        value = list(value.values())
    for each in value if isinstance(value, list) else ():
        yield from (pair for pair in _descriptions(each, tool) if pair[1] or not tool)


def edits(old: Mapping[str, str], new: Mapping[str, str], aligned: Aligned) -> list[Edit]:
    """The first few, with one of each place before a second of any."""
    places = [place for place in new if place in old and old[place] != new[place]]
    by_place = [
        list(islice(_edits(place, conceal(old[place]), conceal(new[place]), aligned), MOST_EDITS))
        for place in places
    ]
    turns = sorted((nth, at) for at, own in enumerate(by_place) for nth in range(len(own)))
    return [by_place[at][nth] for at, nth in sorted(each[::-1] for each in turns[:MOST_EDITS])]


def _edits(place: str, old: str, new: str, aligned: Aligned) -> Iterator[Edit]:
    while (old := aligned(old, new)) != new:
        then, now = _PIECE.findall(old), _PIECE.findall(new)
        start = _shared(then, now)
        before, then, now = now[:start], then[start:], now[start:]
        i, j = _agree_again(then, now)
        yield Edit(
            place=place,
            before=_end_of(before),
            old=_start_of(then[:i], i),
            new=_start_of(now[:j], j),
            after=_start_of(now[j : j + _shared(then[i:], now[j:])], _CONTEXT),
        )
        old, new = "".join(then[i:]), "".join(now[j:])


def _agree_again(then: list[str], now: list[str]) -> tuple[int, int]:
    """The nearest places at which they do, or else those from which they end alike."""
    same = _shared(then[::-1], now[::-1])
    best = ends = len(then) - same, len(now) - same
    starts = {tuple(now[j : j + _RUN]): j for j in reversed(range(ends[1] - _RUN + 1))}
    for i in range(ends[0] - _RUN + 1):
        if i >= sum(best):
            break
        if (j := starts.get(tuple(then[i : i + _RUN]))) is not None and i + j < sum(best):
            needed = min(i, j, _SURE_RUN)
            best = (i, j) if then[i : i + needed] == now[j : j + needed] else best
    return best


def _shared(one: list[str], other: list[str]) -> int:
    unequal = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(unequal, min(len(one), len(other)))


def _start_of(pieces: list[str], most: int) -> str:
    text = "".join(pieces[:most])[:_LONGEST]
    return text + "…" * (text != "".join(pieces))


def _end_of(pieces: list[str]) -> str:
    text = "".join(pieces[-_CONTEXT:])[-_LONGEST:]
    return "…" * (text != "".join(pieces)) + text
