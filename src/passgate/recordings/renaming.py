"""A trial that reuses replies has two sets of values: those that the provider saw, and its own."""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any

from passgate.host.json_text import map_text
from passgate.models.formats import FORMATS
from passgate.models.requests import Reply
from passgate.models.wire import MISSHAPEN, Event, Json, ModelTurn, WireFormat, as_value
from passgate.recordings.notation import HTTP, Places
from passgate.recordings.pieces import rewritten_stream
from passgate.records import Exchange
from passgate.records.recording import Clock, Dated
from passgate.renaming.bodies import rewritten, texts_in
from passgate.renaming.clocks import clock_now, is_another_day, is_of_clock, today_of
from passgate.renaming.dates import Dates
from passgate.renaming.match import Match
from passgate.renaming.moments import Moment, moments
from passgate.renaming.names import Names


class Renaming:
    def __init__(
        self, names: Names, zone_name: str | None = None, *, guesses: bool = False
    ) -> None:
        """With `guesses`, the dates that the model computed move with the calendar too."""
        self.names = names
        self.zone_name = zone_name
        self.guesses = guesses
        self.loaded: tuple[float, float] | None = None
        """When the agent's program started up."""
        self.recorded: Sequence[Exchange] = ()
        self._began = time.time()
        self._last: Clock | None = None
        self._behind = 0.0
        """The seconds by which the recording's clock is."""
        self._recorded_moments = cache(self._read_recorded)

    def now(self) -> Clock:
        now = clock_now(self.zone_name)
        return now.model_copy(update={"began": round(self._began, 2), "loaded": self.loaded})

    def then(self, now: Clock | None = None) -> Clock:
        """The clock as the provider has it. That goes on from the recording's, if it was shown."""
        now = now or self.now()
        if not (self._last and self.names.dates.has_moved):
            return now
        return self._last.model_copy(update={"now": round(now.now - self._behind, 2)})

    def match(self, recorded: Exchange, masks: Sequence[re.Pattern[str]] = ()) -> Match:
        return Match(self.names, recorded.clock, self.now(), masks)

    def go_on_from(self, served: Exchange) -> None:
        if served.clock and not served.setup:
            self._last = served.clock
            self._behind = time.time() - served.clock.now - served.seconds

    def for_agent(self, reply: Any, then: Clock | None, places: Places) -> Any:
        """`reply` has markers. What the provider has signed stays as it wrote it."""
        if self.names.renames or places.have_moved:
            reply = rewritten(reply, lambda text: self._forward(text, then, places))
        return map_text(reply, places.restore_earlier)

    def streamed(
        self,
        events: Sequence[Event],
        reply: Reply,
        wire: WireFormat,
        then: Clock | None,
        places: Places,
    ) -> tuple[Sequence[Event], Json | None]:
        """`events` add up to `reply`. With what they now add up to, if that is something else."""

        def change(text: str) -> str:
            return self._forward(places.hide(text), then, places)

        if not (events and (self.names.renames or places.have_moved)):
            return events, None
        if all(change(each) == each for each in (reply.turn.text, *texts_in(reply.body))):
            return events, None
        new = rewritten_stream(events, change)
        payloads = (as_value(each.data) for each in new)
        return new, wire.assemble([each if isinstance(each, dict) else {} for each in payloads])

    def cannot_rename(self, turn: ModelTurn | str, then: Clock | None) -> bool:
        return any(self.names.cannot_rename(each, then) for each in _words(turn))

    def back(self, text: str, now: Clock) -> tuple[str, bool]:
        """With whether that is sure."""
        return self.names.back(text, self.then(now), now, self._recorded_moments)

    def as_recorded(self, exchange: Exchange) -> Exchange:
        """One that went out with the agent's values, with those of the rest of its recording."""
        if not (self.names.renames and (now := exchange.clock)):
            return exchange
        request, reply = (
            rewritten(each, lambda text: self.back(text, now)[0], is_data=True)
            for each in (exchange.request, exchange.reply)
        )
        update = {"request": request, "reply": reply, "clock": self.then(now)}
        return exchange.model_copy(update=update)

    def _forward(self, text: str, then: Clock | None, places: Places) -> str:
        return places.restore(self.names.forward(text, then, guesses=self.guesses))

    def _read_recorded(self) -> list[Moment]:
        days = {
            text: today_of(each.clock)
            for each in self.recorded
            if each.clock and each.api != HTTP
            for text in texts_in(each.request)
        }
        return [r for text, day in days.items() for e in moments(text, day) for r in e.readings]


def dated_by(*conversations: Sequence[Exchange]) -> Dated | None:
    found = (each for exchanges in conversations for each in _computed(exchanges))
    return max(found, key=lambda each: (each.reach == "time", -each.clock.now), default=None)


def clock_dates(exchanges: Sequence[Exchange]) -> list[str]:
    """Where the requests say what day it is."""
    return [
        moment.text
        for each in exchanges
        if each.clock
        for text in texts_in(each.request)
        for moment in moments(text, today_of(each.clock))
        if moment.grain == "day" and not moment.unit and is_of_clock(moment, each.clock)
    ]


def is_outdated(dated: Dated | None, now: Clock) -> bool:
    return bool(dated and (dated.reach == "time" or is_another_day(dated.clock, now)))


def _computed(exchanges: Sequence[Exchange]) -> Iterator[Dated]:
    dates = Dates()
    for each in exchanges:
        if not (clock := each.clock) or each.api == HTTP:
            continue
        dates.keep(partial(texts_in, each.request), clock)
        with suppress(*MISSHAPEN):
            wire = next((e for api, e in FORMATS.items() if api == each.api), None)
            for text in _words(wire.read(each.reply) if wire else each.reply["text"]):
                for moment in moments(text, today_of(clock)):
                    if reach := dates.computed(moment, clock):
                        yield Dated(reach=reach, clock=clock)


def _words(turn: ModelTurn | str) -> Iterator[str]:
    """What the agent gets of a reply, without the model's reasoning."""
    yield turn if isinstance(turn, str) else turn.answer
    for call in () if isinstance(turn, str) else turn.calls:
        yield from texts_in(call.args, is_data=True)
