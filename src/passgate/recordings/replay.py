"""Answer from a recording of a trial's traffic, for as long as the agent asks the same."""

import asyncio
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from passgate.blame.refusals import Cause, Refusal, refusal
from passgate.host.json_text import map_text
from passgate.models import stand_ins
from passgate.models.formats import BACKGROUND
from passgate.models.requests import Backend, Reply, Request, ServiceReply, ServiceRequest
from passgate.models.routing import calls_service
from passgate.models.waiting import Waits
from passgate.models.wire import MISSHAPEN, Event, Json, dump
from passgate.recordings.continuation import Continuation
from passgate.recordings.lookup import Course, Lookup, Miss
from passgate.recordings.notation import (
    HTTP,
    Notation,
    is_of_service,
    is_reusable,
    read_reply,
)
from passgate.recordings.pace import Pace
from passgate.recordings.recorder import Tape
from passgate.recordings.renaming import Renaming
from passgate.records import Exchange
from passgate.records.recording import STREAM

_OK = 200
_MADE = re.compile(r'"(?:id|name)":\s*"([^"]{8,})"')
_BAD_REQUEST = 400
IMPATIENT = "a reply that the agent no longer waits for"
_UNREADABLE = Miss("an unreadable reply", "a recorded reply cannot be read")
_STREAMING = Miss(STREAM, "the agent now asks for a stream that was not recorded")
_NO_ANSWER = Miss("a reply that was no answer", "the recorded reply to this request is no answer")
_OUTWAITED = Miss("a late reply", "the agent now waits for a reply that it gave up on before")


@dataclass(frozen=True)
class ReplayContext:
    """What all that serve one trial's agent have in common."""

    notation: Notation
    masks: Sequence[re.Pattern[str]]
    waits: Waits
    tape: Tape
    renaming: Renaming
    course: Course
    continuation: Continuation | None = None


class ReplayedModel(Backend):
    def __init__(
        self,
        exchanges: Sequence[Exchange],
        context: ReplayContext,
        *,
        live: Backend | None = None,
        services: Backend | None = None,
        paid: bool = False,
    ) -> None:
        """`live` gets all that is not reusable, and all from the first request that differs.

        Without it, such a request is refused, and only `services` can be called. Replies are `paid`
        if an earlier attempt at this very trial, or an earlier gate, bought them.
        """
        self._context, self._notation, self._renaming = context, context.notation, context.renaming
        # A service's replies are reused once a refresh has recorded them for that.
        self._called = {each.provider for each in exchanges if is_of_service(each)}
        if live or services:
            exchanges = [each for each in exchanges if self._serves(each, is_live=bool(live))]
        self._reused = not paid
        self._live = live
        self._services = services
        self._lookup = Lookup(exchanges, context.masks, context.renaming)
        self._pace = Pace(exchanges, context.waits)
        self._tools: dict[str, str] = {}
        self._made: dict[str, str] = {}
        """The ids of what the agent has made at a model's provider, each with its request."""
        self._course = Course() if paid else context.course
        self.served: list[Exchange] = []
        """The reusable replies, without those that set a worker up."""

    @property
    def has_left(self) -> bool:
        return self._course.miss is not None

    @property
    def shortfall(self) -> str | None:
        used, recorded = self._lookup.used, self._lookup.recorded
        if used == recorded:
            return None
        return f"the agent made {used} of the {recorded} recorded requests"

    async def send(self, request: Request) -> Reply:
        found = await self._find(request)
        if found is None:
            assert self._live
            return await self._live.send(request)
        renaming, wire = self._renaming, request.format
        body = self._reply(found)
        if found.status != _OK:
            raise refusal(found.status, body, {})
        events: Sequence[Event] = [Event(*each) for each in found.events or () if request.relay]
        try:
            places = self._notation.places
            said = map_text(found.reply, places.restore_earlier) if events else found.reply
            recorded = Reply(said, wire.read(said))
            is_outdated = renaming.cannot_rename(recorded.turn, found.clock)
            events, whole = renaming.streamed(events, recorded, wire, found.clock, places)
            turn = wire.read(body := whole or body)
        except MISSHAPEN:
            raise self._stale(_UNREADABLE) from None
        if is_outdated and self._live:
            raise self._context.course.outdate()
        self._course.outdated |= is_outdated
        await self._relay(found, events, request)
        self._tools.update((call.id, call.name) for call in turn.calls)
        return Reply(body, replace(turn, usage=found.usage, reused=self._reused))

    async def forward(self, request: ServiceRequest) -> ServiceReply:
        is_reused = self._notation.is_reusable(request)
        is_reused &= request.embeds or request.target.provider not in self._called
        calls = self._live or (self._services if calls_service(request) else None)
        if calls and not is_reused:
            if request.generates:
                # The model answers anew, so this is no longer the recorded trial.
                self._course.doubt = self._course.doubt or str(request.target)
            return await calls.forward(request)
        if request.counts_tokens:
            return stand_ins.token_count(request)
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
        if not (is_reused or request.only_reads or calls_service(request)):
            made = _MADE.findall(reply.content.decode(errors="replace"))
            self._made |= dict.fromkeys(made[:1], str(request.target))
        return replace(reply, usage=found.usage, reused=self._reused)

    def _serves(self, exchange: Exchange, *, is_live: bool) -> bool:
        if exchange.reusable:
            return exchange.provider in self._notation.reused
        return is_reusable(exchange) or not (is_live or is_of_service(exchange))

    async def _relay(self, exchange: Exchange, events: Sequence[Event], request: Request) -> None:
        doubt = self._course.doubt
        self._course.doubt = IMPATIENT if exchange.in_real_time else doubt
        steps: Sequence[Event | None] = [*events] if events else [None]
        for event in steps:
            if exchange.in_real_time:
                await asyncio.sleep(exchange.seconds / len(steps))
            if event and request.relay:
                await request.relay(event)
        if self._course.doubt == IMPATIENT and exchange.in_real_time:
            self._course.doubt = None if doubt == IMPATIENT else doubt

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
            tape, place = self._context.tape, self._context.tape.reserve()
            tape.put(place, found.model_copy(update={"setup": False, "maybe_setup": False}))
            self._go_on_from(found, ours)
            if found.queued and isinstance(request, Request) and request.on_queued:
                request.on_queued(BACKGROUND[request.format.API].unfinished(self._reply(found)))
            await self._pace.wait_for(found)
            if found.answered:
                self.served += [found] if is_reusable(found) and not found.setup else []
                return found
            tape.put(place, None)
        elif isinstance(request, ServiceRequest) and request.is_probe:
            self._course.doubt = self._course.doubt or str(request.target)
            raise Refusal(Cause.UNSERVED, f"the recording holds no {request.target}", 404)
        return self._leave(_OUTWAITED if found else self._lookup.explain(ours, self._tools))

    def _go_on_from(self, found: Exchange, ours: Exchange) -> None:
        self._renaming.go_on_from(found)
        self._notation.places.go_on_from(found.places)
        if found.api != HTTP and self._context.continuation:
            self._context.continuation.note(ours.request, found.request)
        if found.api != HTTP and self._made and not self._course.doubt:
            # A live trial makes another, such as a conversation, and goes live where it names that.
            said = dump(ours.request)
            self._course.doubt = next((by for e, by in self._made.items() if e in said), None)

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
        body: Json = self._renaming.for_agent(exchange.reply, exchange.clock, self._notation.places)
        return body


def _is_no_answer(exchange: Exchange, request: Request) -> bool:
    """What a live run would not accept is not accepted from a recording either."""
    with suppress(*MISSHAPEN):
        turn = request.format.read(exchange.reply)
        return bool(turn.fault or turn.pending)
    return False
