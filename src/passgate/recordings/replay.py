"""Answer from a recording of a trial's traffic, for as long as the agent asks the same."""

import asyncio
import math
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from passgate.blame.refusals import Cause, Refusal, refusal
from passgate.host.json_text import map_text
from passgate.models import stand_ins
from passgate.models.formats import responses
from passgate.models.requests import Backend, Reply, Request, ServiceReply, ServiceRequest
from passgate.models.routing import calls_service
from passgate.models.waiting import Waits
from passgate.models.wire import MISSHAPEN, Event, Json
from passgate.recordings.lookup import Course, Lookup, Miss
from passgate.recordings.notation import (
    Notation,
    is_of_model,
    is_of_service,
    is_reusable,
    read_reply,
)
from passgate.recordings.recorder import Tape
from passgate.records import Exchange
from passgate.records.recording import STREAM

_OK = 200
_BAD_REQUEST = 400
IMPATIENT = "a reply that the agent no longer waits for"
_UNREADABLE = Miss("an unreadable reply", "a recorded reply cannot be read")
_STREAMING = Miss(STREAM, "the agent now asks for a stream that was not recorded")
_NO_ANSWER = Miss("a reply that was no answer", "the recorded reply to this request is no answer")
_OUTWAITED = Miss("a late reply", "the agent now waits for a reply that it gave up on before")


class ReplayedModel(Backend):
    def __init__(
        self,
        exchanges: Sequence[Exchange],
        notation: Notation,
        masks: Sequence[re.Pattern[str]],
        waits: Waits,
        tape: Tape,
        course: Course,
        *,
        live: Backend | None = None,
        services: Backend | None = None,
        paid: bool = False,
    ) -> None:
        """`live` gets all that is no model's work, and all from the first request that differs.

        Without it, such a request is refused, and only `services` can be called. Replies are `paid`
        if an earlier attempt at this very trial bought them.
        """
        if live:
            exchanges = list(filter(is_of_model, exchanges))
        elif services:
            exchanges = [each for each in exchanges if not is_of_service(each)]
        self._notation = notation
        self._tape = tape
        self._reused = not paid
        self._live = live
        self._services = services
        self._lookup = Lookup(exchanges, masks)
        self._pace = Pace(exchanges, waits)
        self._tools: dict[str, str] = {}
        self._course = course
        self.served: list[Exchange] = []
        """The models' replies, without those that set a worker up."""
        self.refused = False
        """The provider would not go on from its replies, as when their signatures have expired."""

    @property
    def shortfall(self) -> str | None:
        used, recorded = self._lookup.used, self._lookup.recorded
        if used == recorded:
            return None
        return f"the agent made {used} of the {recorded} recorded requests"

    async def send(self, request: Request) -> Reply:
        found = await self._find(request)
        if found is None:
            return await self._continue(request)
        body = self._reply(found)
        if found.status != _OK:
            raise refusal(found.status, body, {})
        try:
            turn = request.format.read(body)
        except MISSHAPEN:
            raise self._stale(_UNREADABLE) from None
        if found.in_real_time:
            await self._in_real_time(found, request)
        elif request.relay:
            for event in found.events or ():
                await request.relay(Event(*event))
        self._tools.update((call.id, call.name) for call in turn.calls)
        return Reply(body, replace(turn, usage=found.usage, reused=self._reused))

    async def forward(self, request: ServiceRequest) -> ServiceReply:
        if request.generates and (self._live or (self._services and calls_service(request))):
            # The model answers anew, so this is no longer the recorded trial.
            self._course.doubt = self._course.doubt or str(request.target)
        if self._live and not is_reusable(request):
            return await self._live.forward(request)
        if request.counts_tokens:
            return stand_ins.token_count(request)
        if self._services and calls_service(request):
            return await self._services.forward(request)
        found = await self._find(request)
        if found is None:
            assert self._live
            return await self._live.forward(request)
        if not found.reply:
            raise Refusal(Cause.UNSERVED, f"{request.target} was not served", found.status)
        try:
            reply = read_reply(found.status, self._reply(found))
        except MISSHAPEN:
            raise self._stale(_UNREADABLE) from None
        return replace(reply, usage=found.usage, reused=self._reused)

    async def _in_real_time(self, exchange: Exchange, request: Request) -> None:
        events: Sequence[tuple[str | None, str] | None] = [None]
        if request.relay and exchange.events:
            events = exchange.events
        doubt, self._course.doubt = self._course.doubt, IMPATIENT
        for event in events:
            await asyncio.sleep(exchange.seconds / len(events))
            if event and request.relay:
                await request.relay(Event(*event))
        self._course.doubt = doubt

    async def _continue(self, request: Request) -> Reply:
        assert self._live
        try:
            return await self._live.send(request)
        except Refusal as refused:
            self.refused |= bool(self.served) and refused.cause in (Cause.HISTORY, Cause.SETTINGS)
            raise

    async def _find(self, request: Request | ServiceRequest) -> Exchange | None:
        """None if it is to go live. Raises Refusal if it cannot."""
        if self._live and self._course.miss:
            self._pace.leave()
            return None
        ours = self._notation.exchange(request)
        found = self._lookup.take(ours)
        if found and STREAM not in found.unknown and ours.stream not in (None, found.stream):
            # The stream would have to be made up, and a real one has oddities to trip on.
            self._course.doubt = self._course.doubt or _STREAMING.step
            if self._live:
                return self._leave(_STREAMING)
        if found and isinstance(request, Request) and _is_no_answer(found, request):
            return self._leave(_NO_ANSWER)
        if found:
            # It is kept even if the agent's time runs out before it is served.
            place = self._tape.reserve()
            self._tape.put(place, found.model_copy(update={"setup": False, "maybe_setup": False}))
            if found.queued and isinstance(request, Request) and request.on_queued:
                request.on_queued(responses.unfinished(self._reply(found)))
            await self._pace.wait_for(found)
            if found.answered:
                self.served += [found] if is_reusable(request) and not found.setup else []
                return found
            self._tape.put(place, None)
        elif isinstance(request, ServiceRequest) and request.is_probe:
            self._course.doubt = self._course.doubt or str(request.target)
            raise Refusal(Cause.UNSERVED, f"the recording holds no {request.target}", 404)
        return self._leave(_OUTWAITED if found else self._lookup.explain(ours, self._tools))

    def _leave(self, miss: Miss) -> Exchange | None:
        """Gives None, as `_find` does, or raises Refusal."""
        stale = self._stale(miss)
        if self._live:
            return None
        raise stale

    def _stale(self, miss: Miss) -> Refusal:
        self._course.leave("agent", miss)
        self._pace.leave()
        return Refusal(Cause.STALE, miss.text, _BAD_REQUEST)

    def _reply(self, exchange: Exchange) -> Json:
        body: Json = map_text(exchange.reply, self._notation.places.restore)
        return body


def _is_no_answer(exchange: Exchange, request: Request) -> bool:
    """What a live run would not accept is not accepted from a recording either."""
    with suppress(*MISSHAPEN):
        turn = request.format.read(exchange.reply)
        return bool(turn.fault or turn.pending)
    return False


_PATIENCE = 1.0
"""Real seconds for an agent to do again what it did while it waited for a reply."""
_POLL = 0.002


class Pace:
    """Requests that ran side by side share their time, and are answered in the recorded order."""

    def __init__(self, exchanges: Sequence[Exchange], waits: Waits) -> None:
        self._waits = waits
        self._own = [each for each in exchanges if not each.setup]
        self._asked: set[int] = set()
        self._done: set[int] = set()
        self._reached = 0.0
        """The time in the recording up to which the agent has been charged."""
        self._in_step = True

    def leave(self) -> None:
        """The agent no longer follows the recording, so nothing in it is waited for."""
        self._own = []

    async def wait_for(self, exchange: Exchange) -> None:
        """For one that got no reply, this ends only if the agent is now more patient."""
        began = time.monotonic()
        self._asked.add(id(exchange))
        try:
            while self._in_step and not exchange.setup and self._awaits_others(exchange):
                self._in_step = time.monotonic() - began < min(exchange.seconds, _PATIENCE)
                await asyncio.sleep(_POLL)
            start = max(exchange.start, self._reached) if self._in_step else exchange.start
            self._reached = max(self._reached, 0 if exchange.setup else exchange.end)
            start = exchange.end if exchange.in_real_time else start
            await self._waits.skip(max(exchange.end - start - (time.monotonic() - began), 0))
            if not exchange.setup:
                self._waits.set_clock(self._reached + _POLL)
        finally:
            self._done.add(id(exchange))
        if not exchange.answered:
            await (self._waits.skip(math.inf) if self._waits.is_late else asyncio.sleep(_PATIENCE))

    def _awaits_others(self, exchange: Exchange) -> bool:
        return any(
            id(other) not in (self._done if other.end < exchange.end else self._asked)
            for other in self._own
            if other.start < exchange.end and exchange.start < other.end
        )
