"""Go on live from recorded replies, in the values that the provider has seen.

It is sent the recorded start to the letter, since it may have signed its reasoning over that.
"""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

from passgate.blame.refusals import Cause, Refusal
from passgate.host.json_text import map_text
from passgate.models.requests import Backend, Reply, Request, ServiceReply, ServiceRequest
from passgate.models.wire import Event, Json, dump
from passgate.recordings.lookup import Course
from passgate.recordings.matching import CONVERSATION, UNSEEN, messages_of
from passgate.recordings.notation import Places
from passgate.recordings.ordering import CACHE_MARK
from passgate.recordings.pieces import said_in_pieces, take_changed
from passgate.recordings.renaming import Renaming
from passgate.renaming.bodies import rewritten

_AS_SENT = {*UNSEEN, "model"}
_STILL_THERE = Event(None, "")
_BAD_REQUEST = 400


class _Sent(NamedTuple):
    by_agent: Json
    to_provider: Json


class Continuation(Backend):
    def __init__(self, live: Backend, renaming: Renaming, course: Course, places: Places) -> None:
        self._live = live
        self._renaming = renaming
        self._course = course
        self._places = places
        self._sent: list[_Sent] = []
        """The last request of each conversation."""

    def note(self, by_agent: Json, to_provider: Json) -> None:
        """Both have markers."""
        self._sent = [each for each in self._sent if not _goes_on(by_agent, each.by_agent)]
        self._sent.append(_Sent(by_agent, to_provider))

    async def forward(self, request: ServiceRequest) -> ServiceReply:
        return await self._live.forward(request)

    async def send(self, request: Request) -> Reply:
        if not self._sent:
            return await self._live.send(request)
        ours = map_text(request.body, self._places.hide)
        theirs = self._for_provider(ours)
        body = map_text(theirs, self._places.restore_earlier)
        reply = await self._answer(replace(request, body=body))
        self.note(ours, theirs)
        return reply

    async def _answer(self, request: Request) -> Reply:
        renaming, places, relay = self._renaming, self._places, request.relay
        held: list[Event] = []

        async def hold(event: Event) -> None:
            # A value can lie across any two events.
            held.append(event)
            assert relay
            await relay(_STILL_THERE)

        names = renaming.names
        holds = bool(relay and (names.renames or names.loose or places.have_moved))
        reply = await self._asked(replace(request, relay=hold) if holds else request)
        then = renaming.then()
        if renaming.cannot_rename(reply.turn, then):
            raise _withheld(reply, self._course.outdate())
        events, body = renaming.streamed(held, reply, request.format, then, places)
        body = body or renaming.for_agent(map_text(reply.body, places.hide), then, places)
        if relay and holds:
            for event in events or request.format.events(body):
                await relay(event)
        return Reply(body, replace(request.format.read(body), usage=reply.turn.usage))

    async def _asked(self, request: Request) -> Reply:
        try:
            reply = await self._live.send(request)
        except Refusal as refusal:
            self._course.refused |= refusal.is_of_request
            raise
        if "thinking_dropped" in dump(reply.body.get("input_transformations")):
            self._course.refused = True
            message = "the provider dropped the recorded thinking"
            raise _withheld(reply, Refusal(Cause.STALE, message, _BAD_REQUEST))
        return reply

    def _for_provider(self, request: Json) -> Json:
        now = self._renaming.now()

        def back(text: str) -> str:
            old, is_sure = self._renaming.back(text, now)
            if not is_sure:
                raise self._course.outdate()
            return old

        found = (each for each in self._sent if _goes_on(request, each.by_agent))
        start = max(found, key=lambda each: len(messages_of(each.by_agent)), default=None)
        body = {}
        for key, value in request.items():
            known = (e for e in self._sent if e.by_agent.get(key) == value and key in e.to_provider)
            if key in _AS_SENT:
                body[key] = value
            elif key in CONVERSATION and isinstance(value, list):
                sent, recorded = map(messages_of, start or ({}, {}))
                rest = _rest(key, value[len(sent) :], back)
                body[key] = _with_marks_of(value[: len(sent)], sent, recorded) + rest
            elif same := next(known, None):
                body[key] = same.to_provider[key]
            else:
                body[key] = rewritten(value, back, key)
        return body


def _withheld(reply: Reply, refusal: Refusal) -> Refusal:
    refusal.paid = reply.turn.usage
    return refusal


def _goes_on(request: Json, earlier: Json) -> bool:
    start = messages_of(earlier)
    own = messages_of(request)[: len(start)]
    return bool(start) and (own == start or _unmarked(own) == _unmarked(start))


def _unmarked(value: Any) -> Any:
    """An agent moves its cache mark to the last message, whose text it puts in a block for that."""
    if isinstance(value, dict):
        return {key: _unmarked(each) for key, each in value.items() if key != CACHE_MARK}
    if not isinstance(value, list):
        return value
    match plain := [_unmarked(each) for each in value]:
        case [{"type": "text", "text": str(text), **others}] if not others:
            return text
    return plain


def _with_marks_of(now: Any, sent: Any, recorded: Any) -> Any:
    """`recorded` is what the provider got for `sent`, from which `now` differs only in marks."""
    if now == sent:
        return recorded
    if all(isinstance(each, dict) for each in (now, sent, recorded)):
        kept = {
            key: _with_marks_of(now.get(key), sent.get(key), each)
            for key, each in recorded.items()
            if key != CACHE_MARK
        }
        return kept | {key: now[key] for key in now.keys() & {CACHE_MARK}}
    if all(isinstance(each, list) for each in (now, sent, recorded)) and len(now) == len(recorded):
        return list(map(_with_marks_of, now, sent, recorded))
    if isinstance(now, list) and isinstance(recorded, str):
        return [now[0] | {"text": recorded}]
    return _unmarked(recorded) if isinstance(now, str) else recorded


def _rest(key: str, messages: list[Any], back: Callable[[str], str]) -> list[Any]:
    messages, texts = deepcopy(messages), []
    for run in said_in_pieces({key: messages}):
        texts += take_changed([(each, "text") for each in run], back)
    rest: list[Any] = rewritten(messages, back)
    for part, text in zip(chain(*said_in_pieces({key: rest})), texts, strict=True):
        part["text"] = text
    return rest
