"""Tell what kind of value lies where two texts differ: an id, a path, a port or a duration."""

import hashlib
import re
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

SHORTEST_ID = 6
UUID = re.compile(r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
WORD = re.compile(
    rf"\\[nt]|{UUID.pattern}|\d+(?:\.\d+)+|[A-Za-z0-9+/]{{16,}}={{1,2}}"
    rf"|(?:(?!{UUID.pattern})[A-Za-z0-9_-])+"
)
_LONGEST_WORD = 2000
_DURATION = re.compile(
    r"(?:0:\d\d:|\d+m)?\d+(?:\.\d+)?(?:e-\d+)?"
    r"(?P<unit> ?(?:[nµμum]?s|(?:milli)?sec(?:ond)?s?|min(?:ute)?s?)\b)?"
)
_BEFORE_DURATION = re.compile(
    r"(?i)(?:time|duration|elapsed|latency|took|second|millis|_m?s\b|(?-i:Ms\b))\w*\W{1,6}\Z"
)
_IN_TEMPORARY = re.compile(r"(?i)(?:/te?mp\b|/var/folders/)\S*\Z")
_BEFORE_PORT = re.compile(r"(?i)(?:[\w\]]:|port\W{1,4})\Z")
_BEFORE_LOOPBACK_PORT = re.compile(r"(?:127\.0\.0\.1|localhost|\[::1\]):\Z")
_BEFORE_ID = re.compile(
    r"(?i)(?:(?:\b|_|(?-i:(?=[A-Z])))(?:id|no|nr|pid|pin|key|ref|code|number|reference|confirmation"
    r"|order|ticket|booking|invoice)(?: is)?\W{1,6}|[#/])\Z"
)
_SHORTEST_BARE_NUMBER = 10
_FIRST_FREE_PORT = 20_000
_RANDOM = re.compile(r"\d|[a-z][A-Z].*[a-z][A-Z]|[a-z][A-Z]{2}|\A[a-f]+\Z")
_WITH_DIGIT = re.compile(r"[\w.-]*\d[\w.-]*(?: ?(?:ms|s)\b)?")


class Span(NamedTuple):
    """A part of a text."""

    whole: str
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.whole[self.start : self.end]

    def follows(self, pattern: re.Pattern[str]) -> bool:
        return pattern.search(self.whole[max(self.start - 200, 0) : self.start]) is not None


def word_at(text: str, place: int) -> Span | None:
    """The one that holds the character at `place`, or ends just before it."""
    start = max(text.rfind(" ", 0, place), text.rfind('"', 0, place), place - _LONGEST_WORD, 0)
    found = None
    for each in WORD.finditer(text, start, place + _LONGEST_WORD):
        if each.start() > place:
            break
        found = Span(text, *each.span()) if each.end() >= place else None
    return found


@lru_cache(maxsize=512)
def words_of(text: str) -> frozenset[str]:
    """Those that could be ids."""
    return frozenset(
        [*re.findall(r"[\w-]{6,}", text), *(UUID.findall(text) if "-" in text else ())]
    )


def may_be_id(word: str) -> bool:
    return bool(re.search(r"\d", word) or (len(word) >= SHORTEST_ID and _RANDOM.search(word)))


def id_in(old: Span, new: Span) -> tuple[str, str] | None:
    """The parts of two words that can be two draws of one id, temporary name or port."""
    words = old.text, new.text
    if all(each.isdecimal() and 1024 <= int(each[:6]) < 2**16 for each in words):
        return words if old.follows(_BEFORE_PORT) else None
    is_temporary = old.follows(_IN_TEMPORARY)
    one, other = cores = _cores(*words)
    if min(map(len, cores)) < SHORTEST_ID:
        one, other = cores = words
        if not is_temporary and _letters(one) != _letters(other):
            return None
    if is_temporary:
        return cores if min(map(len, cores)) >= SHORTEST_ID else None
    is_recased = (one.islower() and other.isupper()) or (one.isupper() and other.islower())
    is_as_long = abs(len(one) - len(other)) <= (one + other).isdecimal()
    is_long = min(map(len, cores)) >= SHORTEST_ID and "." not in one + other
    is_random = any(map(_RANDOM.search, cores))
    if old.text.isdecimal() and len(one) < _SHORTEST_BARE_NUMBER:
        # The model may compare or add up amounts.
        is_random = old.follows(_BEFORE_ID)
    return cores if is_long and is_as_long and is_random and not is_recased else None


def is_free_port(old: Span, new: Span) -> bool:
    """One on loopback that the system or passgate picked."""
    is_high = all(
        each.text.isdecimal() and int(each.text) >= _FIRST_FREE_PORT for each in (old, new)
    )
    return is_high and old.follows(_BEFORE_LOOPBACK_PORT)


def duration_at(text: str, place: int) -> Span | None:
    for each in _DURATION.finditer(text, max(place - 30, 0), place + 40):
        found = Span(text, *each.span())
        is_apart = not text[max(found.start - 1, 0) : found.start].isalnum()
        if is_apart and found.start <= place <= found.end:
            is_one = each["unit"] or ":" in each[0] or found.follows(_BEFORE_DURATION)
            return found if is_one and not text[found.end : found.end + 1].isalpha() else None
    return None


def id_mark(text: str) -> str:
    """Under which a recording notes that it varies."""
    return _digest(text)


def duration_mark(duration: Span) -> str:
    """By its place in a text that may differ in other numbers, as its value says nothing."""
    parts = duration.whole[: duration.start], duration.whole[duration.end :]
    return "~" + _digest("\0".join(_WITH_DIGIT.sub("", each) for each in parts))


def is_of_duration(mark: str) -> bool:
    return mark.startswith("~")


def _cores(old: str, new: str) -> tuple[str, str]:
    """Without the words that both begin or end with, such as `order_`."""
    if UUID.fullmatch(old):
        return old, new
    lead = re.match(r"(?:[A-Za-z]+[_-])*(?:[A-Za-z]{3})?", _lead(old, new))
    tail = re.match(r"(?:[A-Za-z]+[_-])*", _lead(old[::-1], new[::-1]))
    assert lead and tail
    return old[lead.end() : len(old) - tail.end()], new[lead.end() : len(new) - tail.end()]


def _lead(one: str, other: str) -> str:
    return "".join(a for a, _ in takewhile(lambda e: e[0] == e[1], zip(one, other, strict=False)))


def _letters(word: str) -> str:
    return re.sub(r"\d", "", word)


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=6).hexdigest()
