"""A loopback server that stands where an agent expects its providers."""

import asyncio
import re
import secrets
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from aiohttp import web
from pydantic_core import to_json

from passgate.blame.refusals import Cause, Refusal, error_body
from passgate.errors import RunnerError
from passgate.host.files import MEGABYTE
from passgate.host.rooms import Tunnel
from passgate.models.background import BackgroundReply, is_background
from passgate.models.formats import BACKGROUND
from passgate.models.requests import Reply, Request, ServiceRequest, Target, goes_on_from
from passgate.models.routing import Routes, is_probe, read_request, require_servable
from passgate.models.session import Session
from passgate.models.wire import Event, Json, Result, Said, WireFormat, dump
from passgate.records import Role
from passgate.suite.model_config import KEY_HEADERS

REQUEST_SIZE_LIMIT = 32 * MEGABYTE
_KEY_PREFIX = "sk-passgate-"
_HOST = "127.0.0.1"
_LAST_EVENTS_SECONDS = 1
_MORE = re.compile(r"include(?!_input=false)")
"""A poll for what only the provider can add."""
T = TypeVar("T")


@dataclass
class _Serving:
    session: Session
    in_flight: set[asyncio.Task[Any]] = field(default_factory=set)
    jobs: list[BackgroundReply] = field(default_factory=list)
    histories: dict[str, list[Said | Result]] = field(default_factory=dict)
    """By the id of a reply, what a request that goes on from it need not repeat."""

    def start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self.in_flight.add(task)
        task.add_done_callback(self.in_flight.discard)
        return task

    def ask(self, request: Request) -> asyncio.Task[Reply]:
        return self.start(_converse(self, request))


class Gateway:
    """For one process of the agent, which runs one trial at a time.

    Each has a port of its own, so that even a request without the key is known to be that trial's.
    """

    def __init__(self, routes: Routes) -> None:
        self.url = ""
        """Without /v1."""
        self.key = _KEY_PREFIX + secrets.token_hex(16)
        self.overran = False
        """Whether the agent has gone on with requests after a trial."""
        self._routes = routes
        self._trial: _Serving | None = None
        self.tunnel: Tunnel | None = None
        """For an agent in a network of its own."""

    @asynccontextmanager
    async def serving(self, session: Session) -> AsyncIterator[None]:
        """Requests go to `session` until the block ends."""
        trial = self._trial = _Serving(session)
        try:
            yield
            if trial.in_flight:
                # An agent may stop reading a stream before the event that holds the usage.
                await asyncio.wait(trial.in_flight, timeout=_LAST_EVENTS_SECONDS)
        finally:
            self._trial = None
            self.overran |= bool(trial.in_flight)
            for task in trial.in_flight:
                task.cancel()
            await asyncio.gather(*trial.in_flight, return_exceptions=True)

    async def handle(self, http: web.BaseRequest) -> web.StreamResponse:
        trial = self._trial
        target = self._routes.target(http.method, http.raw_path, http.headers, self.key)
        # A key that is still there is an earlier trial's, whose port this was.
        stray = any(_KEY_PREFIX in target.headers.get(name, "") for name in KEY_HEADERS)
        if trial is None or stray:
            self.overran |= not (stray or is_probe(target) or self._routes.ignores(target))
            return _refuse(_trial_is_over())
        if self._routes.ignores(target):
            trial.session.report(target)
            return _refuse(Refusal(Cause.UNSERVED, f"{target} is in agent.ignore_paths", 404))
        try:
            require_servable(target)
            request = read_request(target, await _content(http), self.key)
        except Refusal as refusal:
            _note(trial.session, target, refusal)
            return _refuse(refusal)
        if trial is not self._trial:
            return _refuse(_trial_is_over())
        if isinstance(request, ServiceRequest):
            for job in trial.jobs:
                if target.method == "GET" and job.is_at(target) and not _MORE.search(target.query):
                    return await _poll(job, target, _Stream(http, job.format, {}))
                if job.is_at(target, "/cancel"):
                    job.task.cancel()
            return await _forward(trial, request)
        stream = _Stream(http, request.format, request.body)
        streamed = request.body.get("stream") or target.path.endswith(":streamGenerateContent")
        return await _answer(
            trial, replace(request, relay=stream.relay if streamed else None), stream
        )


def _trial_is_over() -> Refusal:
    return Refusal(Cause.UNSERVED, "passgate's gateway takes a key only while its trial lasts", 401)


def _note(session: Session, target: Target, refusal: Refusal) -> None:
    if is_probe(target):
        session.refuse_probe(target)
    else:
        session.called = True
        session.refuse(target, refusal, for_good=not refusal.recoverable)


class _Stream:
    """The reply to a request for a stream. It starts with the first event."""

    def __init__(self, http: web.BaseRequest, wire: WireFormat, body: Json) -> None:
        self.started = False
        self.response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        self._http = http
        self._wire = wire
        self._body = body

    async def relay(self, event: Event) -> None:
        with suppress(ConnectionError):
            for each in self._wire.relayed(event, self._body):
                if not self.started:
                    self.started = True
                    await self.response.prepare(self._http)
                await self.response.write(each.encode())


async def _forward(trial: _Serving, request: ServiceRequest) -> web.StreamResponse:
    try:
        reply = await trial.start(trial.session.forward(request))
    except Refusal as refusal:
        return _refuse(refusal)
    return web.Response(body=reply.content, status=reply.status, headers=reply.headers)


async def _answer(trial: _Serving, request: Request, stream: _Stream) -> web.StreamResponse:
    job = BackgroundReply(request, trial.ask) if is_background(request) else None
    task = job.task if job else trial.ask(request)
    trial.jobs += [job] if job else []
    try:
        if job and not request.relay:
            return _json(await job.first())
        reply = await asyncio.shield(task)
    except asyncio.CancelledError:
        # The agent hung up. What it has begun to read is still evidence, and is paid for.
        if not stream.started:
            task.cancel()
        raise
    except Refusal as refusal:
        if not stream.started:
            return _refuse(refusal)
        await stream.relay(Event("error", dump(error_body(str(refusal)) | refusal.body)))
        return stream.response
    if not request.relay:
        return _json(reply.body)
    if not stream.started:
        for event in request.format.events(reply.body):
            await stream.relay(event)
    return stream.response


async def _poll(job: BackgroundReply, target: Target, stream: _Stream) -> web.StreamResponse:
    try:
        if "stream=true" not in target.query:
            return _json(job.latest())
        for event in await job.events(target.query):
            await stream.relay(event)
    except Refusal as refusal:
        return _refuse(refusal)
    return stream.response


async def _converse(trial: _Serving, request: Request) -> Reply:
    session, ledger = trial.session, trial.session.ledger
    # Without the earlier part, a user who says the same again would seem to have said it once.
    earlier = trial.histories.get(goes_on_from(request.body) or "", ())
    history = [*earlier, *request.format.history(request.body)]
    entries, turn = ledger.note_request(history), ledger.turn
    try:
        reply = await session.send(request)
    except asyncio.CancelledError:
        if is_background(request):
            # The provider goes on without the agent, and runs its own tools.
            ledger.unread[turn] = f"{request.target} in the background, which was left unfinished"
        raise
    entries.append(replace(reply.turn, must_call=request.must_call))
    if request.format.API in BACKGROUND:
        said = (each for each in history if isinstance(each, Result) or each.role is Role.USER)
        trial.histories[str(reply.body.get("id"))] = list(said)
    return reply


async def _content(http: web.BaseRequest) -> bytes:
    content = bytearray()
    try:
        async for chunk in http.content.iter_any():
            content += chunk
            if len(content) > REQUEST_SIZE_LIMIT:
                limit = f"requests of up to {REQUEST_SIZE_LIMIT // MEGABYTE} MB"
                raise Refusal(Cause.UNSERVED, f"passgate's gateway takes {limit}", 413)
    except web.RequestPayloadError:
        raise Refusal(Cause.UNSERVED, "the request's body cannot be decoded", 400) from None
    return bytes(content)


def _json(body: Json, status: int = 200) -> web.Response:
    return web.Response(body=to_json(body), status=status, content_type="application/json")


def _refuse(refusal: Refusal) -> web.Response:
    response = _json(refusal.body, refusal.status)
    response.headers["x-should-retry"] = "false"
    return response


@asynccontextmanager
async def open_gateway(routes: Routes | None = None) -> AsyncIterator[Gateway]:
    gateway = Gateway(routes or Routes())
    server = web.Server(gateway.handle, access_log=None, handler_cancellation=True)
    runner = web.ServerRunner(server, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, _HOST, 0, backlog=1024).start()
        except OSError as error:
            raise RunnerError(f"the gateway cannot listen on {_HOST}: {error}") from error
        gateway.url = f"http://{_HOST}:{runner.addresses[0][1]}"
        gateway.tunnel = Tunnel(
            runner.addresses[0][1], lambda sock: web.SockSite(runner, sock).start()
        )
        yield gateway
    finally:
        await runner.cleanup()
