"""Live calls to the configured upstreams, with bounded retries."""

import asyncio
import random
from collections.abc import Awaitable, Callable, Iterable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import httpx

from passgate.blame.refusals import Cause, Refusal
from passgate.host.keys import redact
from passgate.models.connections import Connections
from passgate.models.outgoing import Outgoing, poll
from passgate.models.prices import Tiers, priced, tiers_of
from passgate.models.receiving import Receiver, receive_other
from passgate.models.requests import Backend, Reply, Request, ServiceReply, ServiceRequest, Target
from passgate.models.throttle import Throttle
from passgate.models.waiting import Wait, Waits
from passgate.suite.endpoints import Endpoint

LONGEST_WAIT = 300
_FIRST_BACKOFF, _LONGEST_BACKOFF = 0.5, 8
_FIRST_POLL, _LONGEST_POLL = 0.05, 1
_JITTER = 0.25
_PATIENCE = 600
_QUEUED = Refusal(Cause.TRANSIENT, "the provider is limiting the rate of requests")
T = TypeVar("T")
Receive = Callable[[httpx.Response], Awaitable[T]]


class Provider:
    """One upstream, shared by all trials. Close it with `aclose`."""

    def __init__(self, endpoint: Endpoint, *, patience: float) -> None:
        """`patience` is the longest silence, in seconds, before a request is tried again."""
        self._endpoint = endpoint
        self._outgoing = Outgoing(endpoint)
        self._connections = Connections(self._outgoing.base, patience)
        self._throttle = Throttle()
        self._fatal: Refusal | None = None

    async def aclose(self) -> None:
        await self._connections.aclose()

    async def send(self, request: Request, waits: Waits) -> Reply:
        """Raises Refusal."""
        outgoing = self._outgoing.model_call(request)
        tiers = self._tiers(request.sent_to(self._endpoint.name))
        with waits.one((request.target.path, request.body)) as wait:
            receiver = Receiver(request, self._endpoint.secrets, wait)
            body, turn = await self._with_retries(outgoing, receiver.receive, wait)
            if turn.pending:
                if request.on_queued:
                    request.on_queued(body)
                body, turn = await self._finished(request, poll(outgoing, turn.pending), wait)
        usage = await priced(turn.usage, tiers, wait.deadline)
        return Reply(body, turn if usage is turn.usage else replace(turn, usage=usage))

    async def forward(self, request: ServiceRequest, waits: Waits) -> ServiceReply:
        """Raises Refusal."""
        outgoing = self._outgoing.other(request)
        needed = (request.target.path, request.target.query, request.content)
        with waits.one(None if request.is_probe else needed) as wait:
            receive = partial(receive_other, request, self._endpoint, wait)
            if request.is_probe:
                return await self._once(outgoing, receive)
            reply = await self._with_retries(outgoing, receive, wait, repeatable=request.only_reads)
        if reply.usage and reply.usage.tokens:
            usage = await priced(reply.usage, self._tiers(request.model), wait.deadline)
            return replace(reply, usage=usage)
        return reply

    async def _finished(self, request: Request, asking: httpx.Request, whole: Wait) -> Reply:
        # "Not yet" is no word from the model, so the polls must not end the request's silence.
        wait, pause = Wait(whole.deadline), _FIRST_POLL
        receiver = Receiver(request, self._endpoint.secrets, wait)
        while True:
            await asyncio.sleep(pause)
            reply = await self._with_retries(asking, receiver.receive, wait)
            if not reply.turn.pending:
                whole.heard()
                return reply
            pause = min(2 * pause, _LONGEST_POLL)

    def _tiers(self, model: str | None) -> Future[Tiers]:
        return tiers_of(model, self._endpoint.config, self._endpoint.base_url, self._endpoint.sdk)

    async def _with_retries(
        self, request: httpx.Request, receive: Receive[T], wait: Wait, *, repeatable: bool = True
    ) -> T:
        tries = 0
        while True:
            tries += 1
            try:
                return await self._throttled(request, receive, wait)
            except Refusal as refusal:
                if refusal.cause is not Cause.TRANSIENT:
                    raise
                too_late = wait.relayed or not (repeatable or refusal.crowded)
                if too_late or tries > self._endpoint.config.retries:
                    raise _given_up(refusal, tries) from None
                await _back_off(refusal, tries, wait)

    async def _throttled(self, request: httpx.Request, receive: Receive[T], wait: Wait) -> T:
        await self._wait_for_throttle(wait)
        generation = self._throttle.generation
        try:
            if self._fatal:
                raise self._fatal.with_traceback(None)
            wait.sent()
            reply = await self._once(request, receive)
            self._throttle.widen()
            return reply
        except Refusal as refusal:
            if refusal.cause is Cause.FATAL:
                self._fatal = refusal
            elif refusal.crowded:
                self._throttle.narrow(generation)
            raise
        finally:
            self._throttle.release()

    async def _once(self, request: httpx.Request, receive: Receive[T]) -> T:
        try:
            async with self._connections.send(request) as response:
                return await receive(response)
        except (httpx.HTTPError, OSError) as error:
            cause = redact(str(error), self._endpoint.secrets) or type(error).__name__
            message = f"the connection to {request.url.netloc.decode()} failed: {cause}"
            if "CERTIFICATE_VERIFY_FAILED" in cause:
                advice = "add its CA to the system's store, or name it in SSL_CERT_FILE"
                raise Refusal(Cause.FATAL, f"{message}; {advice}") from None
            raise Refusal(Cause.TRANSIENT, message) from None

    async def _wait_for_throttle(self, wait: Wait) -> None:
        if not self._throttle.try_acquire():
            trouble, wait.trouble = wait.trouble, wait.trouble or _QUEUED
            with wait.deadline.holding():
                await self._throttle.acquire()
            wait.trouble = trouble


class Providers:
    """All upstreams of one agent. Close it with `aclose`."""

    def __init__(self, endpoints: Iterable[Endpoint]) -> None:
        self._providers = {each.provider: Provider(each, patience=_PATIENCE) for each in endpoints}

    def for_trial(self, waits: Waits) -> Backend:
        return LiveModel(self._providers, waits)

    async def aclose(self) -> None:
        for provider in self._providers.values():
            await provider.aclose()


@dataclass(frozen=True)
class LiveModel(Backend):
    providers: Mapping[str | None, Provider]
    waits: Waits

    async def send(self, request: Request) -> Reply:
        return await self._provider(request.target).send(request, self.waits)

    async def forward(self, request: ServiceRequest) -> ServiceReply:
        return await self._provider(request.target).forward(request, self.waits)

    def _provider(self, target: Target) -> Provider:
        if target.provider not in self.providers:
            message = f"no upstream is configured for {target}; add it as `model` or to `providers`"
            raise Refusal(Cause.UNSERVED, message, 404)
        return self.providers[target.provider]


async def _back_off(refusal: Refusal, tries: int, wait: Wait) -> None:
    seconds = refusal.wait
    if seconds is None:
        seconds = min(_FIRST_BACKOFF * 2 ** (tries - 1), _LONGEST_BACKOFF)
    elif seconds > LONGEST_WAIT:
        message = f"{refusal}; it asks for a wait of {seconds:.0f} s, more than {LONGEST_WAIT} s"
        raise Refusal(Cause.OUTAGE, message, refusal.status)
    wait.failed(refusal)
    with wait.deadline.holding():
        await asyncio.sleep(seconds * random.uniform(1, 1 + _JITTER))


def _given_up(refusal: Refusal, tries: int) -> Refusal:
    message = f"{refusal} (tried {tries} times)" if tries > 1 else str(refusal)
    return Refusal(Cause.OUTAGE, message, refusal.status)
