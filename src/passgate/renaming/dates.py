"""A trial's dates and times, as the provider saw them and as the agent now has them."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import date, datetime, timedelta
from typing import NamedTuple

from passgate.records.recording import Clock, Reach
from passgate.renaming.clocks import (
    DAY,
    day_key,
    is_of_clock,
    is_time_of,
    keeps_distance,
    may_be_now,
    set_back,
    today_of,
)
from passgate.renaming.moments import NEAR, Grain, Moment, moments, time_of_day

_MINUTE = timedelta(minutes=1)
_NOTABLY_LATER = timedelta(minutes=10)
_GRAINS: tuple[Grain, ...] = ("day", "weekday", "month")


class Pair(NamedTuple):
    then: Moment
    now: datetime

    @property
    def has_moved(self) -> bool:
        return self.then.at != self.now


class Dates:
    """Of the requests so far."""

    def __init__(self) -> None:
        self.has_moved = False
        self.days = timedelta()
        """By which the agent's calendar is ahead of the provider's."""
        self.time = timedelta()
        """The same of its clock, if a time has moved."""
        self._days: dict[object, set[date]] = defaultdict(set)
        self._times: dict[int, list[Pair]] = defaultdict(list)
        self._before: dict[datetime, datetime] = {}
        self._unread: list[tuple[Callable[[], Iterable[str]], Collection[int], Clock]] = []
        self._read: set[str] = set()
        self._weekdays: set[int] = set()
        """Those that they name without a date."""
        self._shown: set[Reach] = set()
        """What they have told the model of the clock."""

    @property
    def is_later(self) -> bool:
        """By enough to matter to a reply that the refresh's own replay got right."""
        return bool(self.days) or abs(self.time) >= _NOTABLY_LATER

    def add(self, pair: Pair, clock: Clock) -> None:
        then, now = pair
        is_clocks = is_of_clock(then, clock) and then.grain not in ("year", "month")
        for grain in _GRAINS if then.grain == "day" else filter(None, [then.grain]):
            # The weekday of a date that moves is the model's own work, unless it was told.
            if grain != "weekday" or then.has_weekday or not (pair.has_moved or is_clocks):
                self._days[grain, day_key(grain, then.at.date())].add(now.date())
        if then.unit:
            self._times[then.time // _MINUTE].append(pair)
        is_now = may_be_now(then, clock)
        self._shown |= {"day"} if then.grain and (is_clocks or is_now) else set()
        self._shown |= {"time"} if is_now else set()
        if then.grain == "weekday" and not (pair.has_moved or is_clocks):
            self._weekdays.add(then.at.weekday())
        if pair.has_moved:
            self.has_moved = True
            self._before[now] = then.at
            self.time = self.time or (now - then.at) * is_now
            if then.grain in ("day", "weekday"):
                self.days = self.days or now.date() - then.at.date()

    def keep(
        self, texts: Callable[[], Iterable[str]], clock: Clock, moved: Collection[int] = ()
    ) -> None:
        """All of their moments but those that start at `moved`. Most are never looked for."""
        self._unread.append((texts, moved, clock))

    def renamed(self, moment: Moment) -> list[datetime]:
        """What it may stand for now. Several if the requests had it both fixed and moving."""
        self._read_all()
        day, grain = moment.at.date(), moment.grain
        days = sorted(self._days.get((grain, day_key(grain, day)), ())) if grain else [day]
        if grain and grain != "day":
            days = list({day_key(grain, each): each for each in days}.values())
        same = sorted(self._at_time_of(moment), key=lambda each: each.then.text != moment.text)
        times = {
            each.then.time == time_of_day(each.now): each.now.time() for each in reversed(same)
        }
        return [
            datetime.combine(each, time)
            for each in days
            for time in (times.values() or [moment.at.time()])
        ]

    def computed(self, moment: Moment, clock: Clock) -> Reach | None:
        """How long it holds, if the model may have worked it out from the clock."""
        if moment.grain == "year" or abs(moment.at.date() - today_of(clock)) > NEAR:
            return None
        is_held = any(map(self.renamed, moment.readings))
        if moment.unit and "time" in self._shown and not self._at_time_of(moment):
            return "time"
        # A provider may tell its model the date, but a part of one is mostly about other things.
        is_whole = moment.has_year and moment.grain == "day"
        return "day" if not is_held and (is_whole or "day" in self._shown) else None

    def was_picked(self, moment: Moment) -> bool:
        """Whether the model may have chosen a moving date for a weekday that was asked for."""
        moves = any(each.date() != moment.at.date() for each in self.renamed(moment))
        return moment.grain == "day" and moves and moment.at.weekday() in self._weekdays

    def is_fixed(self, day: date) -> bool:
        self._read_all()
        return day in self._days.get(("day", day), ())

    def original(
        self, moment: Moment, then: Clock, now: Clock, recorded: Callable[[], Sequence[Moment]]
    ) -> datetime | None:
        """What the provider is told for it. None if it may as well be fixed as follow the clock.

        `recorded` are the moments of the whole recording, which show that for most.
        """
        at, grain = moment.at, moment.grain
        if moment.unit and at in self._before:
            return self._before[at]
        is_exact = bool(moment.unit and moment.unit < _MINUTE and at.second + at.microsecond)
        is_today = bool(grain and is_of_clock(moment, now))
        if (is_exact or is_today) and moment.unit and is_time_of(moment, now):
            return set_back(moment, then, now)
        distance = abs(at.date() - today_of(now))
        if not grain or distance > NEAR or not (self.days or (is_exact and distance <= DAY)):
            return at
        alike = [each for each in recorded() if each.grain == "day"]
        if is_exact:
            for each in (each for each in alike if each.unit):
                if each.at == at or keeps_distance(each, moment, then, now):
                    return each.at
            if distance <= DAY:
                return None
        days = {each.at.date() for each in alike}
        is_fixed, follows = at.date() in days, is_today or at.date() - self.days in days
        return None if is_fixed == follows else at - self.days * follows

    def _at_time_of(self, moment: Moment) -> list[Pair]:
        if not (unit := moment.unit):
            return []
        held = self._times.get(moment.time // _MINUTE, ())
        return [each for each in held if each.then.time - each.then.time % unit == moment.time]

    def _read_all(self) -> None:
        while self._unread:
            texts, moved, clock = self._unread.pop()
            for text in texts() if moved else set(texts()) - self._read:
                self._read.update([] if moved else [text])
                for each in moments(text, today_of(clock)):
                    for reading in () if each.start in moved else each.readings:
                        self.add(Pair(reading, reading.at), clock)
