"""Whether a date or a time follows a trial's clock."""

import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

from passgate.records.recording import Clock
from passgate.renaming.moments import EPOCH, Grain, Moment

DAY = timedelta(days=1)
_ZONE_STEP, _FARTHEST_ZONE = timedelta(minutes=15), timedelta(hours=15)
_SLACK = timedelta(seconds=2)
"""A database's clock is not quite the machine's."""


def clock_now(zone_name: str | None) -> Clock:
    now, zone = round(time.time(), 2), None
    with suppress(KeyError, ValueError, OSError):
        zone = ZoneInfo(zone_name) if zone_name else None
    ahead = datetime.fromtimestamp(now, UTC).astimezone(zone).utcoffset() or timedelta()
    return Clock(began=now, now=now, zone=round(ahead.total_seconds()), zone_name=zone_name)


def today_of(clock: Clock) -> date:
    return _wall(clock.now, clock.zone).date()


def is_another_day(then: Clock, now: Clock) -> bool:
    return any(_wall(then.now, a).date() != _wall(now.now, b).date() for a, b in _zones(then, now))


def keeps_distance(old: Moment, new: Moment, then: Clock, now: Clock) -> bool:
    """Whether `new` is to the clock of `now` what `old` was to that of `then`."""
    if old.unit and any(_fits(old, new, *shifts) for shifts in _shifts(then, now)):
        return True
    if not old.grain or old.time != new.time:
        return False
    days = _days(then, now)
    # Where the zones disagree, today's date shows which of them the agent uses.
    if own := [
        each for each in days if day_key(old.grain, each[0]) == day_key(old.grain, old.at.date())
    ]:
        return any(day_key(old.grain, day) == day_key(old.grain, new.at.date()) for _, day in own)
    return old.grain == "day" and any(old.at + (b - a) == new.at for a, b in days)


def is_of_clock(moment: Moment, clock: Clock) -> bool:
    """Whether it says what day or time it is."""
    if moment.grain:
        key = day_key(moment.grain, moment.at.date())
        return any(key == day_key(moment.grain, day) for day, _ in _days(clock, clock))
    return is_time_of(moment, clock)


def _wall(seconds: float, zone: int | None) -> datetime:
    return EPOCH + timedelta(seconds=seconds + (zone or 0))


def _zones(then: Clock, now: Clock) -> set[tuple[int | None, int | None]]:
    """An agent tells the time in UTC or in its machine's zone."""
    # One that the change sets is no other machine's, but a change to what the agent says.
    is_alike = then.zone is not None and then.zone_name == now.zone_name
    return {(0, 0), (then.zone if is_alike else now.zone, now.zone)}


def _spans(then: Clock, now: Clock) -> Iterator[tuple[tuple[float, float], tuple[float, float]]]:
    """The times in which the agent can have looked at the clock."""
    yield (then.began, then.now), (now.began, now.now)
    if then.loaded or now.loaded:
        yield then.loaded or (then.began, then.now), now.loaded or (now.began, now.now)


def _days(then: Clock, now: Clock) -> set[tuple[date, date]]:
    return {
        (_wall(one, old).date(), _wall(other, new).date())
        for old, new in _zones(then, now)
        for spans in _spans(then, now)
        for one, other in zip(*spans, strict=True)
    }


def _shifts(then: Clock, now: Clock) -> Iterator[tuple[timedelta, timedelta]]:
    """The least and the most by which a reading of the clock can have moved."""
    for old, new in _zones(then, now):
        for (first, last), (start, end) in _spans(then, now):
            yield _wall(start, new) - _wall(last, old), _wall(end, new) - _wall(first, old)


def _fits(old: Moment, new: Moment, least: timedelta, most: timedelta) -> bool:
    slack = _SLACK + (old.unit or timedelta())
    past = new.at - old.at - least + slack
    return timedelta() <= (past if old.grain else past % DAY) <= most - least + 2 * slack


def may_be_now(moment: Moment, clock: Clock) -> bool:
    """Whether it can be a reading of the clock, in any zone."""
    if not (moment.unit and moment.grain == "day"):
        return bool(moment.unit) and is_time_of(moment, clock)
    past = moment.at - _wall(clock.began, 0) + _SLACK + moment.unit
    window = timedelta(seconds=clock.now - clock.began) + moment.unit + 2 * _SLACK
    is_now = past % _ZONE_STEP <= window or is_time_of(moment, clock)
    return is_now and abs(past) <= _FARTHEST_ZONE


def is_time_of(moment: Moment, clock: Clock) -> bool:
    """Whether its time of day is one at which the trial ran, on whatever day."""
    slack = _SLACK + (moment.unit or timedelta())
    return any(
        (moment.at - _wall(start, zone) + slack) % DAY
        <= timedelta(seconds=end - start) + slack + _SLACK
        for zone in {0, clock.zone}
        for (start, end), _ in _spans(clock, clock)
    )


def set_back(moment: Moment, then: Clock, now: Clock) -> datetime:
    """A reading of the clock `now` as one of `then`, without rounding it down twice."""
    ages = ((_wall(now.now, zone) - moment.at) % DAY for zone in {0, now.zone})
    cut_off = min(moment.unit or timedelta(), *ages)
    return moment.at + cut_off - timedelta(seconds=now.now - then.now)


def day_key(grain: Grain, day: date) -> object:
    keys = {"year": day.year, "month": (day.year, day.month), "weekday": day.weekday(), "day": day}
    return keys[grain]
