"""Find dates and times in text, and write another one in the same format."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from functools import cached_property, lru_cache
from typing import Literal

NEAR = timedelta(days=400)
"""From the clock. A warranty of one year is still near."""
_SHORT = 1000
EPOCH = datetime(1970, 1, 1)

_MONTHS = [
    *("January", "February", "March", "April", "May", "June", "July", "August", "September"),
    *("October", "November", "December"),
]
_WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]


def _named(field: str, names: list[str]) -> str:
    return rf"(?P<{field}>{'|'.join([*names, *(name[:3] for name in names)])})\b"


_MONTH, _WEEKDAY = _named("B", _MONTHS) + r"\.?", _named("A", _WEEKDAYS)
_YEAR, _DAY = r"(?P<Y>[12]\d{3})", r"(?P<d>\d\d?)(?P<o>st|nd|rd|th)?"
_NOON = r"\s?(?P<p>[AaPp])\.?[Mm]\b"
_SECONDS = r"(?P<S>\d\d)(?:(?:\.|,(?=\d{3}\b))(?P<f>\d{1,9}))?"
_TIME = rf"(?P<H>\d\d?):(?P<M>\d\d)(?::{_SECONDS})?(?:{_NOON})?"
_DATES = (
    rf"{_YEAR}[-/.年](?P<m>\d\d?)[-/.月](?P<d>\d\d?)日?",
    rf"(?P<d>\d\d?)\.(?P<m>\d\d?)\.{_YEAR}",
    rf"(?P<m>\d\d?)[-/](?P<d>\d\d?)[-/]{_YEAR}",
    r"(?P<m>\d\d?)/(?P<d>\d\d?)/(?P<y>\d\d)",
    rf"{_MONTH} +{_DAY}(?!:?\d)(?:,? +{_YEAR})?",
    rf"{_DAY}(?: of|\.)?[ -]{_MONTH}(?:,?[ -]{_YEAR})?",
)
_FORMATS = (
    rf"(?:{_WEEKDAY} )?{_MONTH} +{_DAY} {_TIME} (?:[A-Z]{{3,4}} |[+-]\d+ )?{_YEAR}",
    rf"{_YEAR}-(?P<m>\d\d)-(?P<d>\d\d)[T_ -](?=\d{{6}}|\d\d-\d\d-)"
    rf"(?P<H>\d\d)-?(?P<M>\d\d)-?{_SECONDS}",
    rf"(?P<d>\d\d)/{_MONTH}/{_YEAR}:{_TIME}",
    *(
        rf"(?:{_WEEKDAY},? (?:the )?)?{each}(?:(?:[T_]|,? (?:at |- )?){_TIME})?"
        rf"(?:(?: \(|,? ){_named('a', _WEEKDAYS)}(?!,? [\dA-Z]))?"
        for each in _DATES
    ),
    rf"(?:(?<=date\()|(?<=datetime\()){_YEAR}(?P<r>), (?P<m>\d\d?), (?P<d>\d\d?)"
    r"(?:, (?P<h>\d\d?), (?P<n>\d\d?)(?:, (?P<s>\d\d?)(?:, (?P<u>\d{1,6}))?)?)?",
    r"(?<!\d\.)(?P<Y>20\d\d)(?P<m>\d\d)(?P<d>\d\d)(?P<c>)"
    r"(?:[T_-]?(?P<H>\d\d)(?P<M>\d\d)(?P<S>\d\d)?)?(?![A-Ya-z])",
    r"(?<!\d\.)(?P<E>[12]\d{9})(?P<c>)(?:\.(?P<f>\d{1,9})|(?P<F>(?:\d{3}){1,3}))?(?![A-Za-z])",
    rf"{_MONTH},? {_YEAR}",
    r"(?P<Y>20\d\d)-(?P<m>0[1-9]|1[0-2])(?![\w-])",
    # Not a slice, a line and column, or Python's way of writing a duration.
    rf"(?<![:.])(?!0:\d\d:|(?<=\[)\d+:\d+\]){_TIME}",
    rf"(?<![:.])(?P<H>\d\d?){_NOON}",
    rf"(?P<A>{'|'.join(_WEEKDAYS)})\b",
    r"(?<![-.:])(?P<Y>20\d\d)\b(?![-.]\d)",
)
"""A group is named as in `strftime`. `o` is a day's "th", `E` counts seconds since 1970, `F` and
`u` are parts of a second, and `h`, `n` and `s` are not padded. `r` marks Python's own format, and
`c` what may be any number."""
_PATTERNS = [rf"{each}(?!\d)" for each in _FORMATS]
_CANDIDATE = re.compile(
    # The first character comes before all else, as `re` is quick only at finding that.
    r"[0-9ADFJMNOSTW](?:(?<![0-9A-Za-z].)|(?<=\\[nt].))"
    r"(?:(?<=\d)(?=\d{3}|\d?(?:[-/.:]\d|(?:\w\w)?(?: of|\.)?[ /-][A-Z]|\s?[AaPp]\.?[Mm]))"
    rf"|..(?<={'|'.join(name[:3] for name in (*_MONTHS, *_WEEKDAYS))}))"
)

Grain = Literal["year", "month", "weekday", "day"]


@dataclass(frozen=True)
class Moment:
    text: str
    start: int
    fields: tuple[tuple[str, int, int], ...]
    """Each with its place in `text`."""
    at: datetime
    """As a wall clock shows it. What the text leaves open is near the clock that it was read by."""
    grain: Grain | None
    """How much it says of the date."""
    unit: timedelta | None
    """The smallest step in which it gives the time, if it does."""
    swapped: "Moment | None" = None
    """The other reading of 01/02/2027."""

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def readings(self) -> list["Moment"]:
        return [self, self.swapped] if self.swapped else [self]

    @property
    def is_day_first(self) -> bool | None:
        """None unless it is written as 01/02/2027 is."""
        order = "".join(name for name, _, _ in self.fields if name in "dmYy")
        return {"dm": True, "md": False}.get(order[:2])

    @property
    def has_year(self) -> bool:
        return any(name in "YyE" for name, _, _ in self.fields)

    @property
    def has_weekday(self) -> bool:
        return any(name in "Aa" for name, _, _ in self.fields)

    @property
    def may_be_number(self) -> bool:
        return self.grain == "year" or any(name == "c" for name, _, _ in self.fields)

    @cached_property
    def time(self) -> timedelta:
        return time_of_day(self.at)

    def written(self, at: datetime, like: "Moment | None" = None) -> str:
        """`at` in this format. What that leaves open is written as in `like`."""
        olds, theirs = self._said, like._said if like else {}
        news = _fields(at, olds, theirs) | {name: theirs[name] for name in theirs.keys() & {"f"}}
        text = self.text
        for name, start, end in reversed(self.fields):
            if name == "d" and "B" in olds and text[start - 1 : start] == " ":
                # `ls` and `date` pad the day with a space.
                is_padded = text[start - 2 : start] == "  "
                start -= is_padded and len(news[name]) == 2
            text = text[:start] + news[name] + text[end:]
        return text

    def has_format_of(self, other: "Moment") -> bool:
        """Either may hide its padding, as December does."""
        digits = [len(each._said.get("f", "")) for each in (self, other)]
        # Zeros at the end of a fraction may be cut.
        return abs(digits[0] - digits[1]) <= 2 and any(
            one.written(two.at, two).split() == two.text.split()
            for one, two in ((self, other), (other, self))
        )

    @cached_property
    def _said(self) -> dict[str, str]:
        return {name: self.text[start:end] for name, start, end in self.fields}


def time_of_day(at: datetime) -> timedelta:
    return at - datetime.combine(at.date(), time())


@lru_cache(maxsize=512)
def moments(text: str, today: date) -> tuple[Moment, ...]:
    return tuple(_find(text, today, 0, len(text)))


def moment_at(text: str, place: int, today: date) -> Moment | None:
    """The one that holds the character at `place`, or ends just before it."""
    # A short text will be searched as a whole anyway.
    is_short = len(text) < _SHORT
    near = moments(text, today) if is_short else _find(text, today, max(place - 70, 0), place + 1)
    around = (each for each in near if each.start <= place <= each.end)
    return max(around, key=lambda each: each.end, default=None)


def _find(text: str, today: date, start: int, end: int) -> Iterator[Moment]:
    reached = 0
    for candidate in _CANDIDATE.finditer(text, start, end + 20):
        if reached <= (at := candidate.start()) < end:
            matches = filter(None, (each.match(text, at) for each in _compiled()))
            if found := next(filter(None, (_read(each, today) for each in matches)), None):
                reached = found.end
                yield found


@lru_cache
def _compiled() -> list[re.Pattern[str]]:
    """That takes long, and many runs meet no date."""
    return [re.compile(each) for each in _PATTERNS]


def _read(match: re.Match[str], today: date) -> Moment | None:
    first = match.start()
    spans = sorted((match.span(n), n) for n, text in match.groupdict().items() if text is not None)
    fields = tuple((name, start - first, end - first) for (start, end), name in spans)
    orders = [fields]
    if re.search(r"(?<![\d-])\d\d?[-/]\d\d?[-/]\d", match[0]):
        orders.append(tuple(({"m": "d", "d": "m"}.get(n, n), i, j) for n, i, j in fields))
    found = []
    for order in orders:
        with suppress(ValueError):
            found.append(_moment(match[0], first, order, today))
    if len(found) == 2 and found[0].at != found[1].at:
        return replace(found[0], swapped=found[1])
    return next(iter(found), None)


def _moment(text: str, start: int, fields: tuple[tuple[str, int, int], ...], today: date) -> Moment:
    """Raises ValueError if there is no such moment."""
    said = {name: text[begin:end] for name, begin, end in fields}
    digits = said.get("f") or said.get("F") or (said["u"].zfill(6) if "u" in said else "")
    micro = int(digits[:6].ljust(6, "0"))
    unit = timedelta(seconds=10 ** -len(digits[:6])) if said.keys() & {"S", "s", "E"} else None
    grain: Grain | None = "day"
    if "E" in said:
        at = EPOCH + timedelta(seconds=int(said["E"]), microseconds=micro)
    else:
        hour, minute, second = (
            int(said.get(one) or said.get(other) or 0) for one, other in ("Hh", "Mn", "Ss")
        )
        if "p" in said:
            hour = datetime.strptime(f"{hour}", "%I").hour + 12 * (said["p"] in "Pp")
        unit = unit or (timedelta(minutes=1) if said.keys() & {"H", "h"} else None)
        day, grain = _day(said, today)
        at = datetime.combine(day, time(hour, minute, second, micro))
    if "c" in said and abs(at.date() - today) > NEAR:
        raise ValueError(text)
    return Moment(text, start, fields, at, grain, unit)


def _day(said: dict[str, str], today: date) -> tuple[date, Grain | None]:
    year = int(said["Y"]) if "Y" in said else 2000 + int(said["y"]) if "y" in said else None
    month = _number(said["B"], _MONTHS) + 1 if "B" in said else int(said.get("m") or 0)
    if "d" in said and year:
        return date(year, month, int(said["d"])), "day"
    if "d" in said:
        days = []
        for each in range(today.year - 1, today.year + 2):
            with suppress(ValueError):
                days.append(date(each, month, int(said["d"])))
        return min(days, key=lambda day: abs(day - today)), "day"
    if year:
        return date(year, month or 1, 1), "month" if month else "year"
    if "A" in said:
        return today + timedelta((_number(said["A"], _WEEKDAYS) - today.weekday()) % 7), "weekday"
    return today, None


def _number(name: str, names: list[str]) -> int:
    return next(number for number, each in enumerate(names) if each.startswith(name))


def _width(*known: Sequence[str], usual: int) -> int:
    """By the first numbers that show whether they are padded."""
    shown = (len(e) for numbers in known for e in numbers if len(e) == 1 or e.startswith("0"))
    return next(shown, usual)


def _fields(at: datetime, olds: dict[str, str], like: dict[str, str]) -> dict[str, str]:
    """Each field of `at`, written as the old ones suggest, or else as those of `like`."""
    days, hours = ([[e.get(n, "") for n in names] for e in (olds, like)] for names in ("md", "H"))
    width = _width(*days, usual=1 if olds.keys() & {"B", "r"} else 2)
    hour = (at.hour % 12 or 12) if "p" in olds else at.hour
    hour_width = _width(*hours, usual=1 if "p" in olds else 2)
    noon, micro = "AP"[at.hour >= 12], f"{at.microsecond:06}"
    month, weekday = _MONTHS[at.month - 1], _WEEKDAYS[at.weekday()]
    name = next((e["B"] for e in (olds, like) if e.get("B", "May") != "May"), None)
    is_short = len(name) == 3 if name else len(olds.get("A", "long")) == 3 or "H" in olds
    return {
        **{"Y": str(at.year), "y": f"{at:%y}", "c": "", "r": "", "M": f"{at:%M}", "S": f"{at:%S}"},
        **{"h": str(at.hour), "n": str(at.minute), "s": str(at.second), "u": str(at.microsecond)},
        **{name: micro.ljust(9, "0")[: len(olds.get(name, ""))] for name in "fF"},
        **{name: weekday[: 3 if len(olds.get(name, "")) == 3 else None] for name in "Aa"},
        "B": month[: 3 if is_short else None],
        "m": str(at.month).zfill(width),
        "d": str(at.day).zfill(width),
        "o": {1: "st", 2: "nd", 3: "rd"}.get(at.day % 20 if at.day < 30 else at.day % 10, "th"),
        "H": str(hour).zfill(hour_width),
        "p": noon if olds.get("p", "").isupper() else noon.lower(),
        "E": str((at - EPOCH) // timedelta(seconds=1)),
    }
