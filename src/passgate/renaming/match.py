"""Try one request against a recorded one, and note what would be renamed if it is taken."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from datetime import date
from functools import lru_cache, partial
from itertools import product
from typing import Any

from passgate.records.recording import Clock
from passgate.renaming import values
from passgate.renaming.bodies import holds_data, is_number, is_sealed, texts_in
from passgate.renaming.clocks import is_of_clock, keeps_distance, today_of
from passgate.renaming.moments import Moment, moment_at, moments
from passgate.renaming.names import Names
from passgate.renaming.values import SHORTEST_ID, Span

Ends = tuple[int, int]
"""Where the old text and the new one go on after a value that may differ."""
RENAMED_ELSEWHERE = " (renamed elsewhere)"
"""Marks an id that is the same on both sides, and should not be."""


class Match:
    def __init__(
        self, names: Names, then: Clock | None, now: Clock, masks: Sequence[re.Pattern[str]]
    ) -> None:
        """Without `then`, the recording's clock is unknown, and its dates must be equal."""
        self._names = names
        self._then = then
        self._now = now
        self._old_day, self._new_day = today_of(then or now), today_of(now)
        self._masks = masks
        self._has_ids = bool(names.volatile or names.learns or masks)
        self._ids: dict[str, str] = {}
        self._old_ids: dict[str, str] = {}
        self._unchanged: set[str] = set()
        self._loose: set[str] = set()
        self._marks: set[str] = set()
        self._moved: list[tuple[Moment, Moment]] = []
        self._texts: dict[tuple[str, str], set[int]] = {}
        """With the starts of the old text's moments that moved."""
        self._parts: dict[object, tuple[Any, Any]] = {}
        self._equal: list[tuple[Any, str, bool]] = []
        self._examples: dict[str, tuple[str, str]] = {}

    def request(self, old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
        """As `aligned`. Most of a request has matched in the one before, and is passed over."""

        def part(place: object, one: Any, other: Any, key: str) -> Any:
            if self._names.parts.get(place) == (one, other):
                return other
            self._parts[place] = one, other
            return self.aligned(one, other, key)

        found = dict(old)
        for key in (key for key in old if key in new):
            if isinstance(old[key], list) and isinstance(new[key], list):
                both = enumerate(zip(old[key], new[key], strict=False))
                found[key] = [part((key, number), *each, "") for number, each in both]
                found[key] += old[key][len(new[key]) :]
            else:
                found[key] = part(key, old[key], new[key], key)
        return found

    def aligned(self, old: Any, new: Any, key: str = "", is_data: bool = False) -> Any:
        """`old`, with the values of `new` wherever they may differ."""
        if not is_data and is_sealed(key, old):
            return old
        if old == new and not self._has_ids:
            self._equal.append((old, key, is_data))
        elif isinstance(old, str) and isinstance(new, str):
            return self.text(old, new)
        elif is_number(old) and is_number(new) and old != new:
            one, other = f"{key}: {old}", f"{key}: {new}"
            return new if self.text(one, other, masked=False) == other else old
        elif isinstance(old, list) and isinstance(new, list):
            both = zip(old, new, strict=False)
            return [*(self.aligned(*each, "", is_data) for each in both), *old[len(new) :]]
        elif isinstance(old, dict) and isinstance(new, dict):
            if is_data := is_data or holds_data(key, old):
                old = self._with_keys_of(new, old)
            return {
                name: self.aligned(each, new[name], name, is_data) if name in new else each
                for name, each in old.items()
            }
        return old

    def text(self, old: str, new: str, *, masked: bool = True) -> str:
        """`new` up to the first difference that counts, and `old` from there."""
        if (old, new) in self._names.texts or (old, new) in self._texts:
            return new
        moved, i, j = len(self._moved), 0, 0
        while True:
            same = _shared(old, i, new, j)
            is_over = (i + same, j + same) == (len(old), len(new))
            place = i + same, j + same
            ends = None if is_over else self._value(old, place[0], new, place[1], masked=masked)
            if self._has_ids and (word := self._renamed_in(old[i : i + same])):
                return new[:j] + old[i:].replace(word, word + RENAMED_ELSEWHERE, 1)
            if is_over:
                self._texts[old, new] = {each.start for each, _ in self._moved[moved:]}
                return new
            if not ends or ends == place:
                return new[:j] + old[i:]
            i, j = ends

    @property
    def has_learned(self) -> bool:
        return not self._marks <= self._names.volatile

    def take(self) -> None:
        names, clock = self._names, self._then
        for old, new in self._ids.items():
            names.rename(old, new)
        names.volatile |= self._marks
        names.unchanged |= self._unchanged
        names.loose |= self._loose
        names.texts.update(self._texts)
        names.parts |= self._parts
        names.examples = self._examples | names.examples
        for (old, new), moved in self._texts.items():
            names.originals[new] = old
            if clock:
                names.dates.keep(partial(list, [old]), clock, moved)
        if clock:
            for one, other in self._moved:
                names.move(one, other, clock)
            for each in self._equal:
                names.dates.keep(partial(texts_in, *each), clock)

    def _with_keys_of(self, new: dict[str, Any], old: dict[str, Any]) -> dict[str, Any]:
        if old.keys() == new.keys() or len(old) != len(new):
            return old
        return {self.text(one, other): old[one] for one, other in zip(old, new, strict=True)}

    def _renamed_in(self, stretch: str) -> str | None:
        """An id that has another name elsewhere, in a stretch that is the same on both sides."""
        words = values.words_of(stretch)
        self._unchanged |= words
        taken = self._names.ids, self._names.old_ids, self._ids, self._old_ids
        return next((each for ids in taken if ids for each in ids.keys() & words), None)

    def _value(self, old: str, i: int, new: str, j: int, *, masked: bool) -> Ends | None:
        """For the first difference from there on. No mask has a say on a date."""
        one, other = moment_at(old, i, self._old_day), moment_at(new, j, self._new_day)
        if one and other and one.text != other.text and i - one.start == j - other.start:
            if self._follows(one, other):
                return one.end, other.end
            if not one.may_be_number:
                return None
        first, second = values.duration_at(old, i), values.duration_at(new, j)
        if first and second and first.text != second.text:
            may_differ = self._varies(values.duration_mark(first), "a duration", first, second)
        else:
            first, second = values.word_at(old, i), values.word_at(new, j)
            may_differ = bool(first and second and self._is_id(first, i, second, j))
        if first and second and may_differ:
            return first.end, second.end
        ends = _mask_ends(self._masks, old, i, new, j) if masked else None
        is_masked = ends and self._is_masked(Span(old, i, ends[0]), Span(new, j, ends[1]))
        return ends if is_masked else None

    def _follows(self, old: Moment, new: Moment) -> bool:
        for one, other in product(old.readings, new.readings):
            if one.has_format_of(other) and (
                self._keeps_distance(one, other) or self._names.dates.renamed(one) == [other.at]
            ):
                self._moved.append((one, other))
                self._examples.setdefault("a time" if one.unit else "a date", (one.text, new.text))
                return True
        return False

    def _keeps_distance(self, old: Moment, new: Moment) -> bool:
        if not (self._then and keeps_distance(old, new, self._then, self._now)):
            return False
        if new.at.second or new.at.microsecond or is_of_clock(new, self._now):
            return True
        # Somebody may have moved a deadline by just as many days as have passed.
        return self._names.is_in_files(old.text) or not self._names.is_in_files(new.text)

    def _varies(self, mark: str, kind: str, old: Span, new: Span) -> bool:
        if not (self._names.learns or mark in self._names.volatile):
            return False
        self._marks.add(mark)
        self._examples.setdefault(kind, (old.text, new.text))
        return True

    def _is_id(self, old: Span, i: int, new: Span, j: int) -> bool:
        if old.text == new.text or i - old.start != j - new.start:
            return False
        if self._names.is_renamed(old.text, new.text):
            return True
        if not (cores := values.id_in(old, new)):
            return False
        may_differ = (
            self._names.is_renamed(*cores)
            or values.is_free_port(old, new)
            or self._varies(values.id_mark(cores[0]), "an id", old, new)
        )
        return may_differ and self._rename(*cores) and self._rename(old.text, new.text)

    def _rename(self, old: str, new: str) -> bool:
        """One to one."""
        names = self._names
        if known := self._ids.get(old) or names.ids.get(old):
            return known == new
        taken = names.old_ids, self._old_ids
        kept = names.unchanged, self._unchanged
        if any(new in each for each in (*taken, *kept)) or any(old in each for each in kept):
            return False
        self._ids[old], self._old_ids[new] = new, old
        return True

    def _is_masked(self, old: Span, new: Span) -> bool:
        """Both start at a difference, and end with their masks."""
        ones, others = _moments_in(old, self._old_day), _moments_in(new, self._new_day)
        if len(ones) != len(others) or not all(
            one.text == other.text or self._follows(one, other)
            for one, other in zip(ones, others, strict=True)
        ):
            return False
        firsts, seconds = _words_in(old, ones), _words_in(new, others)
        if len(firsts) != len(seconds):
            gone = {each.text for each in firsts} - {each.text for each in seconds}
            self._loose.update(filter(values.may_be_id, gone))
            return True
        return all(map(self._is_masked_word, firsts, seconds))

    def _is_masked_word(self, old: Span, new: Span) -> bool:
        words = old.text, new.text
        if old.text == new.text or values.duration_at(old.whole, old.start):
            return True
        if cores := values.id_in(old, new):
            return self._rename(*cores) and self._rename(*words)
        if not any(map(values.may_be_id, words)):
            return True
        if min(map(len, words)) >= SHORTEST_ID and "." not in old.text:
            return self._rename(*words)
        self._loose.add(old.text)
        return True


def _shared(old: str, i: int, new: str, j: int) -> int:
    """How many characters both have from there on."""
    at, most, step = 0, min(len(old) - i, len(new) - j), 64
    while at < most and old[i + at : i + at + step] == new[j + at : j + at + step]:
        at, step = at + step, step * 2
    if at >= most:
        return most
    one, other = old[i + at : i + at + step], new[j + at : j + at + step]
    return at + bisect_left(range(step), True, key=lambda n: one[: n + 1] != other[: n + 1])


def _mask_ends(masks: Sequence[re.Pattern[str]], old: str, i: int, new: str, j: int) -> Ends | None:
    for mask in masks:
        one, other = _around(mask, old, i), _around(mask, new, j)
        if one and other and (one.end(), other.end()) != (i, j):
            return one.end(), other.end()
    return None


def _around(mask: re.Pattern[str], text: str, place: int) -> re.Match[str] | None:
    found = _all(mask, text)
    before = bisect_right(found, place, key=re.Match.start)
    return found[before - 1] if before and place <= found[before - 1].end() else None


@lru_cache(maxsize=64)
def _all(mask: re.Pattern[str], text: str) -> list[re.Match[str]]:
    return list(mask.finditer(text))


def _moments_in(span: Span, today: date) -> list[Moment]:
    """A bare year is as likely any other number."""
    found = (each for each in moments(span.whole, today) if each.grain != "year")
    return [each for each in found if each.start < span.end and span.start < each.end]


def _words_in(span: Span, dates: Sequence[Moment]) -> list[Span]:
    """The words that reach into it, and are no part of a date."""
    first = values.word_at(span.whole, span.start)
    found = []
    for each in values.WORD.finditer(span.whole, first.start if first else span.start):
        if each.start() >= span.end:
            break
        is_date = any(e.start < each.end() and each.start() < e.end for e in dates)
        if not is_date:
            found.append(Span(span.whole, *each.span()))
    return found
