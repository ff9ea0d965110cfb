"""An agent's request as its upstream gets it: at the real address, with the real key."""

import re
from urllib.parse import quote

import httpx
from pydantic_core import to_json

from passgate.blame.refusals import Cause, Refusal
from passgate.errors import UsageError
from passgate.models.requests import (
    KEY_MARK,
    MODEL_IN_PATH,
    Request,
    ServiceRequest,
    Target,
    swapped,
)
from passgate.models.wire import Json
from passgate.suite.endpoints import Endpoint
from passgate.suite.model_config import KEY_HEADERS, Api, Sdk

ANTHROPIC_OUTPUT_LIMIT = 20_000
"""That format needs one. This leaves room to think, and is still answered without a stream."""

_AZURE_PATH = "/openai/"
_BEARER = ("authorization", "Bearer {}")
_KEY_HEADER = {
    Sdk.OPENAI: _BEARER,
    Sdk.ANTHROPIC: ("x-api-key", "{}"),
    Sdk.GEMINI: ("x-goog-api-key", "{}"),
    Sdk.AZURE: ("api-key", "{}"),
}
_V1 = r"/v1(?:(?:beta|alpha)\d?)?"
_VERSION = re.compile(rf"({_V1})?$")
_LOCATION = r"/projects/[^/]+/locations/[^/]+"
_VERTEX_BASE = re.compile(rf"(.*{_LOCATION})(?:/publishers/google)?")
_VERTEX_PREFIX = re.compile(rf"^{_V1}(?:{_LOCATION})?(?=/)")


def poll(sent: httpx.Request, identifier: str) -> httpx.Request:
    """Asks for the reply to `sent` that is made in the background."""
    path, mark, query = sent.url.raw_path.partition(b"?")
    below = b"/" + quote(identifier, safe="").encode()
    headers = [
        (name, v) for name, v in sent.headers.raw if not name.lower().startswith(b"content-")
    ]
    url = sent.url.copy_with(raw_path=path + below + mark + query)
    return httpx.Request("GET", url, headers=headers)


class Outgoing:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._sdk = endpoint.sdk
        self._headers = endpoint.headers
        try:
            self.base = httpx.URL(endpoint.base_url)
        except httpx.InvalidURL as error:
            raise UsageError(f"the base URL is unusable: {error}") from error
        self._folder = self.base.raw_path.decode().partition("?")[0].rstrip("/")
        self._last_url = ("", self.base)

    def model_call(self, request: Request) -> httpx.Request:
        """Raises Refusal if the upstream does not speak the request's format."""
        target, api = request.target, request.format.API
        if self._sdk and api.sdk is not (Sdk.OPENAI if self._sdk is Sdk.AZURE else self._sdk):
            message = (
                f"the agent speaks {api}, and the provider is configured for {self._sdk}; "
                f"set model.api or EVAL_PROVIDER to match, or add {api.sdk} to `providers`"
            )
            raise Refusal(Cause.UNSERVED, message, 400)
        body, path = dict(request.body), target.path
        if not path and api is Api.ANTHROPIC:
            body["max_tokens"] = ANTHROPIC_OUTPUT_LIMIT
        # Clients disagree on whether a base URL holds /v1.
        is_plain = api.sdk is not Sdk.GEMINI and re.fullmatch(r"(/v1)*/(?!openai/)[a-z/]+", path)
        if not path or (self._sdk and is_plain):
            path = request.format.PATH
        if request.sent_to(self._endpoint.name) == self._endpoint.name:
            path, body = self._named(path, body)
        params = self._endpoint.config.params
        if self._endpoint.name and api is Api.OPENAI_CHAT and (body | params).get("stream"):
            # Without this, a Chat stream does not say what it cost.
            options = body.get("stream_options") or {}
            if isinstance(options, dict):
                body["stream_options"] = options | {"include_usage": True}
        return self._request(target, path, to_json(body | params), "application/json")

    def other(self, request: ServiceRequest) -> httpx.Request:
        path, content = request.target.path, request.content
        if request.counts_tokens and isinstance(request.body, dict):
            path, body = self._named(path, request.body)
            content = to_json(body)
        elif not self._sdk:
            content = content.replace(KEY_MARK.encode(), self._endpoint.key.encode())
        return self._request(request.target, path, content, None)

    def _named(self, path: str, body: Json) -> tuple[str, Json]:
        if not (name := self._endpoint.name):
            return path, body
        renamed, in_path = MODEL_IN_PATH.subn(quote(name.removeprefix("models/"), safe=""), path)
        return renamed, body if in_path and "model" not in body else body | {"model": name}

    def _request(
        self, target: Target, path: str, content: bytes, kind: str | None
    ) -> httpx.Request:
        sdk, key, query = self._sdk, self._endpoint.key, target.query
        if sdk is Sdk.OPENAI and path.startswith(_AZURE_PATH):
            sdk = Sdk.AZURE
        headers = {"user-agent": "passgate"}
        if sdk:
            headers |= {"anthropic-version": "2023-06-01"} if sdk is Sdk.ANTHROPIC else {}
            headers |= {n: value for n, value in target.headers.items() if n not in KEY_HEADERS}
            query = "&".join(pair for pair in query.split("&") if KEY_MARK not in pair)
        else:
            for name, value in target.headers.items():
                if key or swapped(value, KEY_MARK, "") == value:
                    headers[name] = swapped(value, KEY_MARK, key)
            path, query = (each.replace(KEY_MARK, quote(key, safe=":")) for each in (path, query))
        if place := _BEARER if self._endpoint.config.auth else sdk and _KEY_HEADER[sdk]:
            headers[place[0]] = place[1].format(key)
        headers |= self._headers | ({"content-type": kind} if kind else {})
        query = "&".join(filter(None, [self.base.query.decode(), query]))
        url = self._url(self._below_base(sdk, path) + (f"?{query}" if query else ""))
        encoded = [
            (name.encode(), value.encode(errors="surrogateescape"))
            for name, value in headers.items()
        ]
        return httpx.Request(target.method, url, headers=encoded, content=content)

    def _below_base(self, sdk: Sdk | None, path: str) -> str:
        """A base URL may be written with or without the part that its clients add themselves."""
        folder = self._folder
        if sdk is Sdk.OPENAI:
            path = re.sub(r"^/v1(?=/)", "", path)
        elif sdk is Sdk.AZURE and path.startswith(_AZURE_PATH):
            folder = _VERSION.sub("", folder, count=1).removesuffix("/openai")
        elif sdk is Sdk.GEMINI and (vertex := _VERTEX_BASE.fullmatch(folder)):
            folder, path = vertex[1], _VERTEX_PREFIX.sub("", path)
            folder += "/publishers/google" * path.startswith("/models/")
        elif sdk and path.startswith("/v1"):
            folder = _VERSION.sub("", folder, count=1)
        return folder + path or "/"

    def _url(self, raw_path: str) -> httpx.URL:
        # Parsing one takes as long as the rest of a request, and most are the same as the last.
        if raw_path != self._last_url[0]:
            try:
                self._last_url = raw_path, self.base.copy_with(raw_path=raw_path.encode())
            except (httpx.InvalidURL, UnicodeError):
                raise Refusal(Cause.UNSERVED, "the request's path is not valid", 400) from None
        return self._last_url[1]
