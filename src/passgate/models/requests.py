"""What an agent asks of an upstream: a model call, or any other HTTP request."""

import base64
import hashlib
import re
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Protocol
from urllib.parse import unquote

from passgate.models.wire import Event, Json, ModelTurn, WireFormat, as_value, dump
from passgate.records import Usage
from passgate.suite.model_config import Api

KEY_MARK = "passgate-key-of-the-trial"
"""Stands where the agent put its throw-away key, until the real one takes its place."""
MODEL_IN_PATH = re.compile(r"(?<=/deployments/)[^/]+|(?<=/models/)[^/:]+(?=:)")
NOT_FORWARDED = frozenset(
    {
        *("host", "connection", "keep-alive", "upgrade", "te", "trailer", "expect"),
        *("transfer-encoding", "content-length", "content-encoding", "accept-encoding"),
        *("proxy-authorization", "proxy-connection", "cookie", "set-cookie", "date", "server"),
    }
)
"""Headers that belong to one connection, or would carry state from one trial to the next."""
READING_METHODS = ("GET", "HEAD", "OPTIONS")

_EMBEDDINGS = ("/embeddings", ":embedContent", ":batchEmbedContents")
_TOKEN_COUNTS = ("/count_tokens", ":countTokens", "/responses/input_tokens")
_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens")


@dataclass(frozen=True)
class Target:
    """All of a request but its body, as the agent sent it."""

    provider: str | None = None
    """The entry of `providers` that it is for; None for the config's `model`."""
    method: str = "POST"
    path: str = ""
    """Below the provider's address on the gateway, still encoded. Empty for passgate's own."""
    query: str = ""
    headers: Mapping[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"{self.method} {self.path}" + (f" of {self.provider}" if self.provider else "")

    def model(self, body: Any) -> str | None:
        found = MODEL_IN_PATH.search(self.path)
        name = unquote(found[0]) if found else isinstance(body, dict) and body.get("model")
        return name if name and isinstance(name, str) else None


@dataclass(frozen=True)
class Request:
    """A model call, before the configured model and parameters are put in."""

    format: WireFormat
    body: Json
    target: Target = Target()
    relay: Callable[[Event], Awaitable[None]] | None = None
    """Takes the events of a provider's stream as they arrive."""
    on_queued: Callable[[Json], None] | None = None
    """Takes what the provider first says to a request that it answers in the background."""

    @property
    def model(self) -> str | None:
        return self._agent or self.target.model(self.body)

    def sent_to(self, name: str | None) -> str | None:
        """The model that answers, if `name` is to replace the one that it asks for."""
        return self._agent or name or self.model

    @property
    def _agent(self) -> str | None:
        """One of Google's own, which takes the place of a model and cannot be given one."""
        agent = self.body.get("agent") if self.format.API is Api.GEMINI_INTERACTIONS else None
        return str(agent) if agent else None

    @property
    def tools(self) -> list[str]:
        """The names of those that it offers, in any format."""
        names = []
        for tool in _objects(self.body.get("tools")):
            declared = tool.get("functionDeclarations") or tool.get("function_declarations")
            for each in _objects(declared or tool.get("function") or tool):
                names.append(str(each.get("name") or each.get("type")))
        return names

    @property
    def must_call(self) -> list[str]:
        """The tools of which the model has to call one. Empty if it may answer in words."""
        choice = self.body.get("tool_choice")
        for config in _objects(self.body.get("toolConfig")):
            choice = config.get("functionCallingConfig")
        for config in _objects(self.body.get("generation_config")):
            choice = config.get("tool_choice")
            for allowed in _objects(isinstance(choice, dict) and choice.get("allowed_tools")):
                names = list(map(str, allowed.get("tools") or self.tools))
                return names if allowed.get("mode") == "any" else []
        for each in _objects(choice):
            named = next(iter(_objects(each.get("function"))), each).get("name")
            if forced := [named] if named else each.get("allowedFunctionNames"):
                return list(map(str, forced))
            choice = each.get("mode") or each.get("type")
        return self.tools if choice in ("required", "any", "ANY") else []

    @property
    def output_limit(self) -> int | None:
        configs = [self.body.get(key) for key in ("generationConfig", "generation_config")]
        settings = [self.body, *_objects(configs)]
        limits = (each.get(key) for each in settings for key in _LIMITS)
        return next((limit for limit in limits if isinstance(limit, int)), None)


def goes_on_from(body: Json) -> str | None:
    """The id of the reply that ends the conversation so far, if the provider keeps that."""
    previous = body.get("previous_response_id") or body.get("previous_interaction_id")
    return str(previous) if previous else None


def swapped(text: str, key: str, other: str) -> str:
    """With `other` in the place of `key`, also inside a header for basic authentication."""
    if text.startswith("Basic "):
        with suppress(ValueError):
            pair = base64.b64decode(text[6:]).replace(key.encode(), other.encode())
            return f"Basic {base64.b64encode(pair).decode()}"
    return text.replace(key, other)


def digest(text: str) -> str:
    """For what is compared and must not be kept, as it may hold a credential."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]


def header_digests(configured: Mapping[str, str]) -> dict[str, str]:
    """Of the config's headers as they are written, so a secret may be renewed."""
    return {f"the config's header {name}": digest(value) for name, value in configured.items()}


def _objects(value: Any) -> list[Json]:
    return [
        each for each in (value if isinstance(value, list) else [value]) if isinstance(each, dict)
    ]


class Reply(NamedTuple):
    body: Json
    turn: ModelTurn


@dataclass(frozen=True)
class ServiceRequest:
    """Anything but a model call: embeddings, reranking, a search."""

    target: Target
    content: bytes = b""
    is_probe: bool = False
    """A client looking around at a model's provider. Nothing is lost if that fails."""
    generates: bool = False
    """It may well be a model call, in a format that passgate cannot read."""

    @cached_property
    def body(self) -> Any:
        """Its JSON value, or else its text."""
        return as_value(self.content.decode(errors="backslashreplace"))

    @property
    def model(self) -> str | None:
        return self.target.model(self.body)

    @property
    def embeds(self) -> bool:
        return self.target.path.endswith(_EMBEDDINGS)

    @property
    def counts_tokens(self) -> bool:
        return self.target.path.endswith(_TOKEN_COUNTS)

    @property
    def only_reads(self) -> bool:
        """A service may act on any other request, even on one that it then fails to answer."""
        return self.embeds or self.counts_tokens or self.target.method in READING_METHODS


@dataclass(frozen=True)
class ServiceReply:
    status: int
    headers: Mapping[str, str]
    content: bytes
    usage: Usage | None = field(default_factory=Usage)
    reused: bool = False

    @classmethod
    def of(cls, value: Any) -> "ServiceReply":
        return cls(200, {"content-type": "application/json"}, dump(value).encode())


class Backend(Protocol):
    """Both methods raise Refusal."""

    async def send(self, request: Request) -> Reply: ...

    async def forward(self, request: ServiceRequest) -> ServiceReply: ...
