"""Keep what comes of a trial's live requests."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from passgate.blame.refusals import Refusal
from passgate.host.keys import REDACTED
from passgate.models.requests import Backend, Reply, Request, ServiceReply, ServiceRequest
from passgate.models.waiting import Waits
from passgate.models.wire import Event, Json, dump
from passgate.recordings.notation import Notation, is_reusable, written_reply
from passgate.records import Exchange


class Tape:
    """A trial's exchanges in the order of their requests, so that quick replies get no lead."""

    def __init__(self) -> None:
        self._places: list[Exchange | None] = []

    @property
    def exchanges(self) -> list[Exchange]:
        return [each for each in self._places if each]

    def reserve(self) -> int:
        self._places.append(None)
        return len(self._places) - 1

    def put(self, place: int, exchange: Exchange | None) -> None:
        self._places[place] = exchange


class Recorder(Backend):
    """Passes requests on, and keeps what came of them."""

    def __init__(
        self,
        backend: Backend,
        notation: Notation,
        waits: Waits,
        tape: Tape,
        on_reply: Callable[[Exchange], None] | None = None,
    ) -> None:
        self._on_reply = on_reply
        self._backend = backend
        self._notation = notation
        self._waits = waits
        self._tape = tape

    async def send(self, request: Request) -> Reply:
        events: list[Event] = []
        queued: list[Json] = []

        async def relay(event: Event) -> None:
            events.append(event)
            assert request.relay
            await request.relay(event)

        def on_queued(body: Json) -> None:
            queued.append(body)
            assert request.on_queued
            request.on_queued(body)

        watched = replace(
            request, relay=request.relay and relay, on_queued=request.on_queued and on_queued
        )
        with self._keeping(request) as outcome:
            try:
                reply = await self._backend.send(watched)
            except Refusal as refused:
                # An agent that recovered from a refusal must meet it in a replay too.
                if refused.recoverable:
                    outcome.update(status=refused.status, reply=refused.body)
                raise
            outcome.update(reply=reply.body, usage=reply.turn.usage, queued=bool(queued))
            if (
                events
                and self._notation.hidden(reply.body) == reply.body
                and REDACTED not in dump(reply.body)
            ):
                outcome.update(events=[tuple(each) for each in events])
        return reply

    async def forward(self, request: ServiceRequest) -> ServiceReply:
        if request.counts_tokens:
            return await self._backend.forward(request)
        with self._keeping(request) as outcome:
            try:
                reply = await self._backend.forward(request)
            except Refusal as refused:
                if request.is_probe:
                    outcome.update(status=refused.status, reply={}, setup=True)
                raise
            outcome.update(status=reply.status, reply=written_reply(reply), usage=reply.usage)
            outcome.update(setup=request.is_probe)
        return reply

    @contextmanager
    def _keeping(self, request: Request | ServiceRequest) -> Iterator[Json]:
        """The request is kept if the block gives it a reply, or if the agent gives up on it."""
        place, start = self._tape.reserve(), self._waits.clock
        outcome: Json = {}
        try:
            yield outcome
        except asyncio.CancelledError:
            # Asking again until the reply comes in time would flatter the agent.
            if is_reusable(request):
                outcome.update(reply={}, answered=False)
            raise
        finally:
            if outcome:
                outcome.update(
                    reply=self._notation.hidden(outcome["reply"]),
                    created=int(time.time()),
                    start=round(start, 4),
                    seconds=max(round(self._waits.clock - start - 0.0001, 4), 0),
                )
                exchange = self._notation.exchange(request).model_copy(update=outcome)
                self._tape.put(place, exchange)
                if self._on_reply and exchange.answered and is_reusable(request):
                    self._on_reply(exchange)
