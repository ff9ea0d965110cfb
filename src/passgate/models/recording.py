"""Write a trial's traffic down, the same way for keeping it and for comparing it."""

import base64
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl, unquote_plus

from passgate.host.keys import redact
from passgate.models.backend import Backend
from passgate.models.faults import Refusal
from passgate.models.masks import Places, map_text
from passgate.models.requests import KEY_MARK, Reply, Request, ServiceReply, ServiceRequest, Target
from passgate.models.routing import calls_service
from passgate.models.wire import Json, dump
from passgate.records import Exchange

HTTP = "http"
"""The `api` of an exchange that is no model call."""
_FEATURE_HEADER = re.compile(r"(?!x-stainless)(?:.*-(?:beta|features?)|anthropic-version)")
_INCIDENTAL = re.compile(
    r"^(accept|content-type|x-stainless)|user-agent|client|sdk|trace|baggage|date|timestamp"
    r"|(request|correlation)-?id|idempotency|nonce|auth|key|token|secret|signature"
)
"""Headers that describe the client, differ in every request, or may hold a credential."""
_BOUNDARY = re.compile(r'boundary="?([^";]+)')


@dataclass(frozen=True)
class Notation:
    places: Places
    keys: Sequence[str]
    params: Mapping[str | None, Json]
    """What the config file puts into each provider's requests."""
    addresses: Mapping[str, str]
    """Of `providers`."""
    name: str | None = None
    """`model.name`."""
    name_is_known: bool = True
    """A name from EVAL_MODEL is not, as an offline run lacks that variable."""

    def exchange(self, request: Request | ServiceRequest) -> Exchange:
        """Without its reply."""
        target = request.target
        if isinstance(request, ServiceRequest):
            return Exchange(
                api=HTTP,
                provider=target.provider,
                options=self.hidden(self._service_options(request)),
                request=self.hidden(_other(request)),
                reply={},
            )
        params = self.params.get(target.provider, {})
        own = {f"its own {key}": dump(request.body.get(key)) for key in params if target.path}
        body = {key: value for key, value in request.body.items() if key != "model"}
        if target.provider or self.name_is_known:
            name = (not target.provider and self.name) or request.model
            body |= {"model": name} if name else {}
        return Exchange(
            api=request.format.API,
            provider=target.provider,
            asked=request.model,
            options=self.hidden(_options(target) | own),
            request=self.hidden(body | params),
            reply={},
        )

    def _service_options(self, request: ServiceRequest) -> dict[str, str] | None:
        target = request.target
        if not calls_service(request):
            return None
        headers = {n: value for n, value in target.headers.items() if not _INCIDENTAL.search(n)}
        return {"base_url": self.addresses.get(target.provider or "", "")} | headers

    def hidden(self, value: Any) -> Any:
        return map_text(value, lambda text: self.places.hide(redact(text, self.keys)))


def _options(target: Target) -> dict[str, str]:
    query = {
        f"?{n}": value for n, value in parse_qsl(target.query) if n != "alt" and value != KEY_MARK
    }
    return query | {n: value for n, value in target.headers.items() if _FEATURE_HEADER.fullmatch(n)}


def _other(request: ServiceRequest) -> Json:
    target, body = request.target, request.body
    if boundary := _BOUNDARY.search(target.headers.get("content-type", "")):
        body = str(body).replace(boundary[1], "<boundary>")
    query = [unquote_plus(pair) for pair in target.query.split("&") if pair]
    query.sort(key=lambda pair: pair.partition("=")[0])
    return {"method": target.method, "path": target.path, "query": query, "body": body}


def only_reads(exchange: Exchange) -> bool:
    return exchange.api == HTTP and _request_of(exchange).only_reads


def is_of_service(exchange: Exchange) -> bool:
    return exchange.api == HTTP and calls_service(_request_of(exchange))


def _request_of(exchange: Exchange) -> ServiceRequest:
    method, path = (str(exchange.request.get(key)) for key in ("method", "path"))
    return ServiceRequest(Target(exchange.provider, method, path))


def written_reply(reply: ServiceReply) -> Json:
    try:
        return {"headers": dict(reply.headers), "text": reply.content.decode()}
    except UnicodeDecodeError:
        return {"headers": dict(reply.headers), "base64": base64.b64encode(reply.content).decode()}


def read_reply(status: int, written: Json) -> ServiceReply:
    text = written.get("text")
    content = base64.b64decode(written["base64"]) if text is None else text.encode()
    return ServiceReply(status, written["headers"], content)


class Recorder(Backend):
    """Passes requests on, and keeps what came of them."""

    def __init__(self, backend: Backend, notation: Notation) -> None:
        self._backend = backend
        self._notation = notation
        self.exchanges: list[Exchange] = []

    async def send(self, request: Request) -> Reply:
        try:
            reply = await self._backend.send(request)
        except Refusal as refused:
            # An agent that recovered from a refusal must meet it in a replay too.
            if refused.recoverable:
                self._keep(request, refused.status, refused.body)
            raise
        self._keep(request, 200, reply.body)
        return reply

    async def forward(self, request: ServiceRequest) -> ServiceReply:
        reply = await self._backend.forward(request)
        if not request.counts_tokens:
            self._keep(request, reply.status, written_reply(reply), setup=request.is_probe)
        return reply

    def _keep(
        self, request: Request | ServiceRequest, status: int, reply: Json, *, setup: bool = False
    ) -> None:
        outcome = {"status": status, "reply": self._notation.hidden(reply), "setup": setup}
        self.exchanges.append(self._notation.exchange(request).model_copy(update=outcome))
