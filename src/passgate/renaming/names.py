"""What one trial has renamed: from the values that the provider saw to the agent's, and back."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from passgate.records.recording import Clock
from passgate.renaming.clocks import is_of_clock, is_time_of, today_of
from passgate.renaming.dates import Dates, Pair
from passgate.renaming.moments import Moment, moments

_WORD_START = re.compile(r"(?<![0-9A-Za-z])|(?<=\\[nt])")
"""It may follow an escape in nested JSON."""
_HEX = re.compile(r"[0-9a-f-]{16,}")
_SHORT_FORMS = (7, 8, 12)
"""To which people and models cut a hash or a UUID."""


class _Edit(NamedTuple):
    start: int
    end: int
    text: str


class Names:
    def __init__(
        self,
        volatile: set[str] | None = None,
        *,
        learns: bool = False,
        is_in_files: Callable[[str], bool] = lambda text: False,
    ) -> None:
        """`volatile` marks what varied in a replay of the unchanged agent. If this trial is such a
        replay, it `learns`, and adds to them. `is_in_files` looks for a text in the repository."""
        self.volatile = set() if volatile is None else volatile
        self.learns = learns
        self.is_in_files = is_in_files
        self.ids: dict[str, str] = {}
        self.old_ids: dict[str, str] = {}
        self.unchanged: set[str] = set()
        """The words that were the same on both sides, and so cannot be renamed."""
        self.loose: set[str] = set()
        """Masked numbers that differ, and are too short to be renamed."""
        self.texts: set[tuple[str, str]] = set()
        self.parts: dict[object, tuple[object, object]] = {}
        """The texts that have matched, and by their places the last such parts of a request."""
        self.originals: dict[str, str] = {}
        """For each of the agent's texts and moments, the provider's."""
        self.dates = Dates()
        self._spelled: dict[str, str] = {}
        """How the agent writes each moment that has moved. One day may not show its padding."""
        self.examples: dict[str, tuple[str, str]] = {}
        """Of each kind of value that differed, the first."""
        self._orders: set[bool | None] = set()
        """Whether the dates that have moved put the day first."""
        self._forward: dict[str, str] = {}
        self._back: dict[str, str] = {}

    @property
    def renames(self) -> bool:
        return bool(self._forward or self.dates.has_moved)

    def rename(self, old: str, new: str) -> None:
        self.ids[old], self.old_ids[new] = new, old
        forms = [(old, new)]
        if _HEX.fullmatch(old):
            forms += [(old.upper(), new.upper()), (old.replace("-", ""), new.replace("-", ""))]
            forms += ((old[:length], new[:length]) for length in _SHORT_FORMS)
        for one, other in forms:
            self._forward.setdefault(one, other)
            self._back.setdefault(other, one)

    def move(self, old: Moment, new: Moment, then: Clock) -> None:
        self.dates.add(Pair(old, new.at), then)
        if old.text != new.text:
            self.originals.setdefault(new.text, old.text)
            self._spelled.setdefault(old.text, new.text)
            self._orders |= {e.is_day_first for e in (old, new) if e.at.day != e.at.month}

    def is_renamed(self, old: str, new: str) -> bool:
        return self._forward.get(old) == new

    def forward(self, text: str, then: Clock | None, *, guesses: bool = False) -> str:
        """With `guesses`, a date that the model computed moves with the calendar too."""
        edits = list(_occurrences(text, self._forward))
        if then and self.dates.has_moved:
            for moment in moments(text, today_of(then)):
                reading, values = self._renamed(moment)
                if reach := guesses and self.dates.computed(moment, then):
                    values = [moment.at + (self.dates.time if reach == "time" else self.dates.days)]
                if len(values) == 1 and values[0] != reading.at and moment.grain != "year":
                    new = self._spelled.get(moment.text) or reading.written(values[0])
                    edits.append(_Edit(moment.start, moment.end, new))
                    self.originals.setdefault(new, moment.text)
        if (new := _edited(text, edits)) != text:
            self.originals.setdefault(new, text)
        return new

    def cannot_rename(self, text: str, then: Clock | None) -> bool:
        """Whether this text of a model's would be wrong for the agent, whatever is done to it."""
        if any(_occurrences(text, dict.fromkeys(self.loose, ""))):
            return True
        if not (then and self.dates.has_moved):
            return False
        for moment in moments(text, today_of(then)):
            reach = self.dates.computed(moment, then)
            is_unsure = len(self._renamed(moment)[1]) > 1 and moment.grain != "year"
            is_unsure |= self.dates.was_picked(moment) and not is_of_clock(moment, then)
            if is_unsure or reach == "time" or (reach and self.dates.days):
                return True
        return False

    def back(
        self, text: str, then: Clock, now: Clock, recorded: Callable[[], Sequence[Moment]]
    ) -> tuple[str, bool]:
        """One of the agent's texts as the provider is to see it, and whether that is sure."""
        if text in self.originals:
            return self.originals[text], True
        edits, is_sure = list(_occurrences(text, self._back)), True
        for moment in moments(text, today_of(now)) if self.dates.has_moved else ():
            if moment.grain in (None, "day"):
                old = self._original(moment, then, now, recorded)
                edits.append(_Edit(moment.start, moment.end, old or moment.text))
                is_sure &= old is not None
            else:
                self.dates.add(Pair(moment, moment.at), then)
        return _edited(text, edits), is_sure

    def _original(
        self, moment: Moment, then: Clock, now: Clock, recorded: Callable[[], Sequence[Moment]]
    ) -> str | None:
        olds = [(e, self.dates.original(e, then, now, recorded)) for e in self._readings(moment)]
        reading, at = next(((e, at) for e, at in olds if at and at != e.at), olds[0])
        old = self.originals.get(moment.text)
        if at and not old:
            old = reading.written(at) if at != reading.at else moment.text
        is_rough = self.dates.days and not (moment.unit and is_time_of(moment, now))
        if moment.grain and is_rough and self._is_fixed(reading):
            # If it also looks like one that moves, nothing says which it is here.
            old = (
                moment.text if old in (None, moment.text) and not is_of_clock(moment, now) else None
            )
        if not old or moment.text in self.originals:
            return old
        for found in moments(old, today_of(then))[:1]:
            day = (at or reading.at).date()
            self.move(next((e for e in found.readings if e.at.date() == day), found), reading, then)
        return old

    def _is_fixed(self, moment: Moment) -> bool:
        return self.dates.is_fixed(moment.at.date()) or self.is_in_files(moment.text)

    def _readings(self, moment: Moment) -> list[Moment]:
        return [e for e in moment.readings if e.is_day_first in self._orders] or moment.readings

    def _renamed(self, moment: Moment) -> tuple[Moment, list[datetime]]:
        readings = ((each, self.dates.renamed(each)) for each in self._readings(moment))
        return next((each for each in readings if each[1]), (moment, []))


def _occurrences(text: str, names: Mapping[str, str]) -> Iterator[_Edit]:
    for old, new in names.items():
        at = text.find(old)
        while at >= 0:
            end = at + len(old)
            if _WORD_START.match(text, at) and not text[end : end + 1].isalnum():
                yield _Edit(at, end, new)
            at = text.find(old, end)


def _edited(text: str, edits: list[_Edit]) -> str:
    """Of two that overlap, the one that starts first or is longer is made."""
    parts, at = [], 0
    for start, end, new in sorted(edits, key=lambda each: (each.start, -each.end)):
        if start >= at:
            parts += [text[at:start], new]
            at = end
    return "".join([*parts, text[at:]])
