"""Keep what comes of a trial's live requests."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from passgate.blame.refusals import Refusal
from passgate.host.keys import REDACTED, redact
from passgate.models.requests import Backend, Reply, Request, ServiceReply, ServiceRequest
from passgate.models.waiting import Waits
from passgate.models.wire import Event, Json, dump
from passgate.recordings.notation import Notation, written_reply
from passgate.recordings.renaming import Renaming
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
        renaming: Renaming,
        on_reply: Callable[[Exchange], None] | None,
    ) -> None:
        self._on_reply = on_reply
        self._backend = backend
        self._notation = notation
        self._waits = waits
        self._tape = tape
        self._renaming = renaming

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
            said = dump(reply.body) if events else ""
            if events and REDACTED not in said and redact(said, self._notation.keys) == said:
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
        # Only a model is sent the old values. The rest gets them once the trial has ended.
        clock = self._renaming.then() if isinstance(request, Request) else self._renaming.now()
        outcome: Json = {}
        try:
            yield outcome
        except asyncio.CancelledError:
            # Asking again until the reply comes in time would flatter the agent.
            if self._notation.is_reusable(request):
                outcome.update(reply={}, answered=False)
            raise
        finally:
            if outcome:
                outcome.update(
                    reply=self._notation.hidden(outcome["reply"]),
                    clock=clock,
                    created=int(time.time()),
                    start=round(start, 4),
                    seconds=max(round(self._waits.clock - start - 0.0001, 4), 0),
                )
                exchange = self._notation.exchange(request)
                outcome.update(places=self._notation.places.as_seen)
                exchange = exchange.model_copy(update=outcome)
                self._tape.put(place, exchange)
                if self._on_reply and exchange.answered and self._notation.is_reusable(request):
                    self._on_reply(exchange)
