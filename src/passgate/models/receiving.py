"""Read a provider's reply, plain or streamed, and let no error pass for an answer."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import aclosing, suppress
from typing import TypeVar

import httpx
from httpx_sse import EventSource, ServerSentEvent

from passgate.blame.refusals import Cause, Refusal, is_answer, quote, refusal, refusal_within
from passgate.host.json_text import as_text
from passgate.host.keys import redact
from passgate.models.caches import require_fresh
from passgate.models.requests import (
    KEY_MARK,
    NOT_FORWARDED,
    Reply,
    Request,
    ServiceReply,
    ServiceRequest,
    swapped,
)
from passgate.models.waiting import Wait
from passgate.models.wire import MISSHAPEN, Event, Json, as_value, dump, parse
from passgate.records import Usage
from passgate.suite.endpoints import Endpoint

_DRAIN_SECONDS = 0.05
T = TypeVar("T")


class Receiver:
    """For all tries of one request. The keys are taken out of all that it hands on."""

    def __init__(self, request: Request, keys: Sequence[str], wait: Wait) -> None:
        self._request = request
        self._keys = keys
        self._wait = wait

    async def receive(self, response: httpx.Response) -> Reply:
        """Raises Refusal."""
        require_fresh(response)
        if response.is_success and "text/event-stream" in response.headers.get("content-type", ""):
            async with aclosing(EventSource(response).aiter_sse()) as events:
                return await self._stream(events)
        content = as_value(redact((await response.aread()).decode(errors="replace"), self._keys))
        if not response.is_success:
            raise refusal(response.status_code, content, response.headers)
        reply = self._answer(content)
        self._wait.heard()
        return reply

    async def _stream(self, events: AsyncIterator[ServerSentEvent]) -> Reply:
        wire = self._request.format
        payloads: list[Json] = []
        held: list[Event] = []
        async for each in events:
            name = None if each.event == "message" else each.event
            event = Event(name, redact(each.data, self._keys))
            payload = self._checked(as_value(event.data)) if event.data.startswith("{") else {}
            if name == "error":
                self._checked({"type": "error", "error": as_value(event.data) or "no message"})
            payloads.append(payload)
            if event.data and name != "ping":
                self._wait.heard()
            held.append(event)
            if wire.closes(event, payload):
                break
            # Until the agent has had some of the reply, an error can still be tried again.
            if self._wait.relayed or not self._reads(wire.is_blank, payload):
                await self._relay(held)
        else:
            if not any(self._reads(wire.finishes, payload) for payload in payloads):
                message = "the provider's stream ended before its closing event"
                raise Refusal(Cause.TRANSIENT, message)
        reply = self._answer(self._assembled(payloads), streamed=True)
        await self._relay(held)
        await _drain(events)
        return reply

    async def _relay(self, events: list[Event]) -> None:
        while events and self._request.relay:
            self._wait.relayed = True
            await self._request.relay(events.pop(0))

    def _reads(self, read: Callable[[Json], T], payload: Json) -> T:
        try:
            return read(payload)
        except MISSHAPEN:
            raise _unreadable(self._request, payload) from None

    def _assembled(self, payloads: list[Json]) -> object:
        try:
            whole = self._request.format.assemble(payloads)
        except MISSHAPEN:
            raise _unreadable(self._request, payloads) from None
        # The key may have come in pieces.
        return parse(redact(dump(whole), self._keys))

    def _answer(self, content: object, *, streamed: bool = False) -> Reply:
        body = self._checked(content)
        turn = self._reads(self._request.format.read, body)
        if turn.pending:
            return Reply(body, turn)
        if turn.fault:
            raise Refusal(Cause.TRANSIENT, turn.fault)
        # A model that chose to say nothing has read the request. Not every stream counts tokens.
        has_read = turn.usage.tokens if turn.usage else streamed
        if not (turn.text or turn.calls or turn.failure or has_read):
            raise Refusal(Cause.TRANSIENT, "the provider's reply is empty, and counts no tokens")
        return Reply(body, turn)

    def _checked(self, content: object) -> Json:
        if not isinstance(content, dict):
            raise _unreadable(self._request, content)
        if error := self._reads(refusal_within, content):
            raise error
        return content


async def receive_other(
    request: ServiceRequest, endpoint: Endpoint, wait: Wait, response: httpx.Response
) -> ServiceReply:
    """The reply to a request that is no model call. Raises Refusal."""
    if request.generates:
        require_fresh(response)
    status, keys = response.status_code, endpoint.secrets
    basic = request.target.headers.get("authorization", "")
    if basic.startswith("Basic ") and endpoint.key:
        keys.append(swapped(basic, KEY_MARK, endpoint.key).removeprefix("Basic "))
    content = redact((await response.aread()).decode("latin-1"), keys).encode("latin-1")
    body = as_value(content.decode(errors="replace"))
    is_of_models = endpoint.sdk or request.embeds
    if not (response.is_success or (is_answer(status, body) and not is_of_models)):
        raise refusal(status, body, response.headers)
    error = body.get("error") if is_of_models and isinstance(body, dict) else None
    if within := refusal_within({"error": error}):
        raise within
    if request.embeds and not isinstance(body, dict | list):
        raise Refusal(Cause.TRANSIENT, f"the provider's reply is not JSON: {quote(as_text(body))}")
    wait.heard()
    headers = {
        name: redact(value, keys)
        for name, value in response.headers.items()
        if name not in NOT_FORWARDED
    }
    return ServiceReply(status, headers, content, _usage(request, body))


def _usage(request: ServiceRequest, body: object) -> Usage | None:
    usage = body.get("usage") if request.model and isinstance(body, dict) else None
    if isinstance(usage, dict):
        counts = {key: each for key, each in usage.items() if isinstance(each, int)}
        for key in ("prompt_tokens", "input_tokens", "total_tokens"):
            if key in counts:
                output = counts.get("output_tokens", 0), counts.get("total_tokens", 0) - counts[key]
                return Usage(input_tokens=counts[key], output_tokens=max(output))
    return None if request.embeds or request.generates else Usage()


def _unreadable(request: Request, content: object) -> Refusal:
    message = f"the provider's reply is not in the {request.format.API} format"
    return Refusal(Cause.TRANSIENT, f"{message}: {quote(as_text(content))}")


async def _drain(events: AsyncIterator[ServerSentEvent]) -> None:
    """A connection can be used again only if its reply was read to the end."""
    with suppress(TimeoutError, httpx.HTTPError):
        async with asyncio.timeout(_DRAIN_SECONDS):
            async for _ in events:
                pass
