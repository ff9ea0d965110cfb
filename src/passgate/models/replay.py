"""Answer from a recording of a trial's traffic."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from passgate.models import stand_ins
from passgate.models.backend import Backend
from passgate.models.faults import Cause, Refusal, refusal
from passgate.models.masks import map_text
from passgate.models.matching import ABSENT, Difference, differences, essence, masked
from passgate.models.recording import HTTP, Notation, is_of_service, only_reads, read_reply
from passgate.models.requests import Reply, Request, ServiceReply, ServiceRequest
from passgate.models.routing import calls_service
from passgate.models.wire import MISSHAPEN, Json
from passgate.records import Exchange
from passgate.suite.model_config import Api

_OK = 200
_BAD_REQUEST = 400
_ASKED = "the model that the agent asks for"
_OPTIONS = "the options"
_UNREADABLE = "a recorded reply cannot be read"
_FIRST_OUTPUT_LIMIT = 4096
"""Recordings of the builtin agent in Anthropic's format may hold this limit, which was ours."""


class _Recorded(NamedTuple):
    comparable: Json
    exchange: Exchange


class ReplayedModel(Backend):
    """Gives each recorded reply once, to a request that matches its own, in any order."""

    def __init__(
        self,
        exchanges: Sequence[Exchange],
        notation: Notation,
        masks: Sequence[re.Pattern[str]],
        services: Backend | None = None,
    ) -> None:
        """With `services`, only models and embeddings are replayed, and the rest goes there."""
        self._notation = notation
        self._masks = masks
        self._services = services
        if services:
            exchanges = [each for each in exchanges if not is_of_service(each)]
        recorded = [_Recorded(self._comparable(each), each) for each in exchanges]
        self._unused = [each for each in recorded if not each.exchange.setup]
        self._setup = [each for each in recorded if each.exchange.setup]
        self._recorded = len(self._unused)
        self.differences: list[Difference] = []
        """Of the first request that matched none, from the nearest recorded one."""

    @property
    def shortfall(self) -> str | None:
        if not self._unused:
            return None
        return f"the agent made {self._used} of the {self._recorded} recorded requests"

    async def send(self, request: Request) -> Reply:
        status, body = self._answer(request)
        if status != _OK:
            raise refusal(status, body, {})
        try:
            return Reply(body, request.format.read(body))
        except MISSHAPEN:
            raise Refusal(Cause.STALE, _UNREADABLE, _BAD_REQUEST) from None

    async def forward(self, request: ServiceRequest) -> ServiceReply:
        if request.counts_tokens:
            return stand_ins.token_count(request)
        if self._services and calls_service(request):
            return await self._services.forward(request)
        try:
            return read_reply(*self._answer(request))
        except MISSHAPEN:
            raise Refusal(Cause.STALE, _UNREADABLE, _BAD_REQUEST) from None

    @property
    def _used(self) -> int:
        return self._recorded - len(self._unused)

    def _answer(self, request: Request | ServiceRequest) -> tuple[int, Json]:
        ours = self._notation.exchange(request)
        sent = self._comparable(ours)
        for pool in (self._unused, self._setup):
            for index, (recorded, exchange) in enumerate(pool):
                if not _differences(recorded, sent):
                    # What sets a worker up may be needed again, but others that match come first.
                    del pool[index]
                    again = exchange.setup and (exchange.api != HTTP or only_reads(exchange))
                    pool += [_Recorded(recorded, exchange)] if again else []
                    return exchange.status, map_text(exchange.reply, self._notation.places.restore)
        if isinstance(request, ServiceRequest) and request.is_probe:
            raise Refusal(Cause.UNSERVED, f"the recording holds no {request.target}", 404)
        raise Refusal(Cause.STALE, self._explain(ours, sent), _BAD_REQUEST)

    def _comparable(self, exchange: Exchange) -> Json:
        request = exchange.request
        fields = {
            "the provider": exchange.provider or "model",
            "the wire format": str(exchange.api),
        }
        known = {_ASKED: exchange.asked, _OPTIONS: exchange.options}
        fields |= {
            key: masked(each, self._masks) for key, each in known.items() if each is not None
        }
        return fields | (masked if exchange.api == HTTP else essence)(request, self._masks)

    def _explain(self, ours: Exchange, sent: Json) -> str:
        number = self._used + 1
        is_other = ours.api == HTTP
        alike = [
            recorded
            for recorded, exchange in (*self._unused, *(self._setup if is_other else ()))
            if (exchange.api == HTTP) == is_other
        ]
        what = f"request {number}"
        what += f" ({ours.request['method']} {ours.request['path']})" if is_other else ""
        if not alike:
            return f"{what} is new: the recording holds {self._recorded}"
        nearest = min((_differences(recorded, sent) for recorded in alike), key=len)
        self.differences = self.differences or nearest
        return f"{what}: {nearest[0]}"


def _differences(recorded: Json, sent: Json) -> list[Difference]:
    return [each for each in differences(recorded, sent) if _counts(each, recorded)]


def _counts(difference: Difference, recorded: Json) -> bool:
    place, then, now = difference
    if place in ("model", _ASKED, _OPTIONS) and (then is ABSENT or now is ABSENT):
        return False
    if place == _ASKED:
        return bool(now != recorded.get("model"))
    is_anthropic = recorded["the wire format"] == Api.ANTHROPIC
    return not (is_anthropic and difference == ("max_tokens", _FIRST_OUTPUT_LIMIT, ABSENT))
