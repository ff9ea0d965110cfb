"""Requests with `background: true`, which an agent asks for again by their id.

Each is one model call until it is finished, so it is read, counted and recorded once. The gateway
answers the agent's polls itself, as the provider may no longer know a reply that is replayed.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from urllib.parse import parse_qsl, unquote

from passgate.models.formats import BACKGROUND
from passgate.models.requests import Reply, Request, Target
from passgate.models.wire import MISSHAPEN, Event, Json, parse, path_end


def is_background(request: Request) -> bool:
    return request.format.API in BACKGROUND and request.body.get("background") is True


class BackgroundReply:
    def __init__(self, request: Request, start: Callable[[Request], asyncio.Task[Reply]]) -> None:
        self._request = request
        self.format = BACKGROUND[request.format.API]
        self._first: Json = {}
        self._events: list[Event] = []
        self._known = asyncio.Event()
        if request.relay:
            self.task = start(replace(request, relay=self._relay))
        else:
            self.task = start(replace(request, on_queued=self._queued))
        self.task.add_done_callback(self._ended)

    def is_at(self, target: Target, ending: str = "") -> bool:
        path = f"{path_end(self.format)}/{self._first.get('id')}{ending}"
        same = target.provider == self._request.target.provider
        return same and unquote(target.path).endswith(path) and not self.task.cancelled()

    async def first(self) -> Json:
        """Waits only until the reply has an id. Raises Refusal."""
        await self._known.wait()
        return self._first or self.latest()

    def latest(self) -> Json:
        """Raises Refusal."""
        return self.task.result().body if self.task.done() else self._first

    async def events(self, query: str) -> list[Event]:
        """The rest of the stream, for an agent that takes it up again. Raises Refusal."""
        reply = await asyncio.shield(self.task)
        events = self._events or list(self.format.events(reply.body))
        asked, own = self.format.RESUMES_BY
        with suppress(*MISSHAPEN):
            marks = [each.data and str(parse(each.data).get(own)) for each in events]
            return events[marks.index(dict(parse_qsl(query))[asked]) + 1 :]
        return events

    def _queued(self, body: Json) -> None:
        self._first = self._first or body
        self._known.set()

    async def _relay(self, event: Event) -> None:
        assert self._request.relay
        self._events.append(event)
        if not self._first:
            with suppress(*MISSHAPEN):
                self._queued(self.format.announced(parse(event.data)))
        await self._request.relay(event)

    def _ended(self, task: asyncio.Task[Reply]) -> None:
        self._queued({} if task.cancelled() or task.exception() else task.result().body)
