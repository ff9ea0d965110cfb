"""Write a trial's traffic down, the same way for keeping it and for comparing it."""

import base64
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote_plus

from pydantic_core import from_json, to_json

from passgate.host.json_text import map_text
from passgate.host.keys import redact
from passgate.models import routing
from passgate.models.requests import (
    KEY_MARK,
    Request,
    ServiceReply,
    ServiceRequest,
    Target,
    digest,
    header_digests,
)
from passgate.models.wire import Json, dump
from passgate.records import Exchange
from passgate.suite.model_config import KEY_HEADERS

HTTP = "http"
"""The `api` of an exchange that is no model call."""
_FEATURE_HEADER = re.compile(r"(?!x-stainless)(?:.*-(?:beta|features?)|anthropic-version)")
_INCIDENTAL = re.compile(
    r"^(accept|content-type|x-stainless)|user-agent|client|sdk|trace|baggage|date|timestamp"
    r"|(request|correlation)-?id|idempotency|nonce|auth|key|token|secret|signature"
)
"""Headers that describe the client, differ in every request, or may hold a credential."""
_VOLATILE = re.compile(
    r"^(accept|content-type$|user-agent$|x-stainless-(?!.*timeout)|x-goog-api-client$|sec-fetch-)"
    r"|trace|baggage|^x-(b3|datadog)-|-date$|timestamp|idempotency|nonce|signature"
    r"|(request|correlation|invocation|session|conversation|thread|window)[-_]?id"
    r"|session-affinity|turn-metadata"
)
"""Headers that cannot bear on a model's reply. A client's time limit can cut it off."""
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
IN_EFFECT = ("address", "model")
"""The keys of an exchange's `upstream` that the EVAL_ variables set, and so are unknown offline."""
_BOUNDARY = re.compile(r'boundary="?([^";]+)')


_MARKER = re.compile(r"<passgate:(workspace|root|session)>")


class Places:
    """Swaps one trial's paths for markers that are the same in every trial, and back."""

    def __init__(self, folder: PathLike[str], root: Path, session: str) -> None:
        workspace = Path(folder)
        self._paths = {"workspace": str(workspace), "root": str(root), "session": session}
        self._names = {path: name for name, path in self._paths.items()}
        self._names[str(workspace.resolve())] = "workspace"
        self._earlier: dict[str, str] = {}
        self._shown: set[str] = set()

    @property
    def have_moved(self) -> bool:
        return any(path != self._paths[name] for name, path in self._earlier.items())

    @property
    def as_seen(self) -> dict[str, str]:
        """Those that have been in the traffic, as the provider has them."""
        return {name: self._earlier.get(name, self._paths[name]) for name in sorted(self._shown)}

    def go_on_from(self, earlier: Mapping[str, str]) -> None:
        """The provider has seen these, and keeps seeing them."""
        for name in earlier.keys() & self._paths.keys() - self._earlier.keys():
            self._earlier[name] = earlier[name]
            self._names.setdefault(earlier[name], name)
            self._shown.add(name)

    def shown_in(self, json_text: str) -> bool:
        return any(to_json(path).decode()[1:-1] in json_text for path in self._names)

    def hide(self, text: str) -> str:
        if not any(path in text for path in self._names):
            return text
        paths = "|".join(map(re.escape, sorted(self._names, key=len, reverse=True)))
        # A path must not be part of a longer name, but may follow an escape in nested JSON.
        return re.sub(rf"(?:(?<![\w.])|(?<=\\[nt]))(?:{paths})(?![\w-])", self._marker, text)

    def restore(self, text: str) -> str:
        return _MARKER.sub(lambda found: self._paths[found[1]], text)

    def restore_earlier(self, text: str) -> str:
        return _MARKER.sub(lambda found: (self._paths | self._earlier)[found[1]], text)

    def _marker(self, path: re.Match[str]) -> str:
        self._shown.add(name := self._names[path[0]])
        return f"<passgate:{name}>"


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
    address: str | None = None
    """A digest of `model`'s address, in a live run."""
    reused: Collection[str] = ()
    """The `providers` that only read."""
    headers: Mapping[str | None, Mapping[str, str]] = field(default_factory=dict)
    """Those that the config file adds for each provider."""

    def is_reusable(self, request: Request | ServiceRequest) -> bool:
        if isinstance(request, Request) or request.embeds:
            return True
        return request.target.provider in self.reused and routing.calls_service(request)

    def exchange(self, request: Request | ServiceRequest) -> Exchange:
        """Without its reply."""
        target = request.target
        if isinstance(request, ServiceRequest):
            return Exchange(
                api=HTTP,
                provider=target.provider,
                asked=request.model if request.embeds else None,
                options=self.hidden(self._service_options(request)),
                upstream=self._upstream(request) if request.embeds else {},
                reusable=self.is_reusable(request) and not request.embeds,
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
            upstream=self._upstream(request),
            stream=dump(request.body.get("stream_options")) if request.relay else None,
            request=self.hidden(body | params),
            reply={},
        )

    def _upstream(self, request: Request | ServiceRequest) -> dict[str, str]:
        target = request.target
        found = header_digests(self.headers.get(target.provider, {}))
        if target.provider:
            found["base_url"] = digest(self.addresses.get(target.provider, ""))
        elif self.address is not None:
            found.update(zip(IN_EFFECT, (self.address, self.name or ""), strict=True))
        for name, value in target.headers.items():
            if name not in KEY_HEADERS and not _VOLATILE.search(name):
                # Any of them can hold a credential.
                found[f"header {name}"] = digest(_UUID.sub("<uuid>", self.hidden(value)))
        return found

    def _service_options(self, request: ServiceRequest) -> dict[str, str] | None:
        target = request.target
        if not routing.calls_service(request):
            return None
        headers = {n: value for n, value in target.headers.items() if not _INCIDENTAL.search(n)}
        headers |= header_digests(self.headers.get(target.provider, {}))
        return {"base_url": self.addresses.get(target.provider or "", "")} | headers

    def hidden(self, value: Any) -> Any:
        """A copy. Most have nothing to hide, which one look at their JSON shows."""
        with suppress(ValueError):
            whole = to_json(value).decode()
            if not self.places.shown_in(whole) and redact(whole, self.keys) == whole:
                return from_json(whole)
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
    return not is_reusable(exchange) and routing.calls_service(_request_of(exchange))


def is_reusable(exchange: Exchange) -> bool:
    """A model's work is, and what a service gives that only reads."""
    return exchange.api != HTTP or exchange.reusable or is_embedding(exchange)


def is_embedding(exchange: Exchange) -> bool:
    return exchange.api == HTTP and _request_of(exchange).embeds


def is_probe(exchange: Exchange) -> bool:
    return exchange.api == HTTP and routing.is_probe(_request_of(exchange).target)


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
