"""Tell from a provider's error whose fault it is, and whether to try again."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from enum import Enum, auto
from typing import Any

from passgate.errors import PassgateError
from passgate.host.json_text import as_text
from passgate.host.keys import conceal
from passgate.models.wire import Json, error_body

_QUOTE_LENGTH = 400
_BAD_GATEWAY = 502


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_SPENT = _any_of(
    "insufficient_quota",
    "billing_(not_active|error|hard_limit)",
    "credit.balance",
    "spend_limit",
    "specified (API|workspace API) usage limits",
)
_BAD_KEY = _any_of(
    "invalid.api.key", "api.key.(not valid|invalid)", "incorrect api key", "authentication_error"
)
_OVERFLOW = _any_of(
    "context.length.exceeded",
    "exceed.{0,40}context.(length|window|size|limit)",
    "context.(length|window|size).{0,20}exceeded",
    "maximum (context|prompt|model) length",
    "(prompt|input) is too long",
    "input token count.{0,40}exceeds",
    "request_too_large",
)
_BROKEN_CALL = _any_of("(failed to parse|error parsing) tool call", "tool_use_failed")
_BROKEN_HISTORY = _any_of(r"tool_(call|use)_id", r"\bcall_id", "tool_result", "no tool output")
_MODERATED = _any_of("moderation", "flagged")


class Cause(Enum):
    PASSING = auto()
    """The provider's trouble, which may be over by the next try."""
    OUTAGE = auto()
    """The provider's trouble, and no further try will be made."""
    FATAL = auto()
    """A spent quota or a refused key: no later request can succeed."""
    SETTINGS = auto()
    """The provider does not take this request, as with a wrong model name or parameter."""
    HISTORY = auto()
    """The request's tool calls and results do not pair up."""
    AGENT = auto()
    """An overflowing context, or a tool call that the server cannot parse."""
    UNSERVED = auto()
    """The back end is not set up for this format."""
    STALE = auto()
    """The recording holds no such request."""


class Refusal(PassgateError):
    """A request got no reply. `status` and `body` are what a command agent is sent instead."""

    def __init__(
        self, cause: Cause, message: str, status: int = _BAD_GATEWAY, body: Json | None = None
    ) -> None:
        super().__init__(message)
        self.cause = cause
        self.status = status
        self.body = body or error_body(message)
        self.wait: float | None = None
        """The seconds that the provider asked for before another try."""

    @property
    def recoverable(self) -> bool:
        """Whether the agent could get past it with another request, such as a shorter one."""
        return self.cause in (Cause.AGENT, Cause.HISTORY, Cause.SETTINGS)

    @property
    def crowded(self) -> bool:
        """Whether fewer requests at a time would help."""
        return self.cause is Cause.PASSING and self.status in (429, 529)


def refusal(status: int, content: Any, headers: Mapping[str, str]) -> Refusal:
    """For a reply that is an error. `content` is its JSON, or its text if it has none."""
    if isinstance(content, list) and content:
        content = content[0]
    wait = _wait(headers)
    cause, lead = _judge(status, as_text(content), wait)
    if cause is Cause.PASSING and headers.get("x-should-retry") == "false":
        cause = Cause.OUTAGE
    elif cause is Cause.SETTINGS and headers.get("x-should-retry") == "true":
        cause = Cause.PASSING
    message = f"{lead} (HTTP {status}): {quote(_message(content))}"
    body = content if isinstance(content, dict) else None
    error = Refusal(cause, message, status if status >= 400 else _BAD_GATEWAY, body)
    error.wait = wait
    return error


def refusal_within(payload: Json) -> Refusal | None:
    """For an error inside a 200: in its body, or in an event of its stream."""
    if not (error := _error_within(payload)):
        return None
    code = error.get("code") if isinstance(error, dict) else None
    status = code if type(code) is int and 400 <= code < 600 else _BAD_GATEWAY
    cause, lead = _judge(status, as_text(error), None)
    if cause is not Cause.AGENT and cause is not Cause.FATAL:
        cause, lead = Cause.PASSING, "the provider sent an error inside a 200 reply"
    body = {"type": "error", "error": error}
    return Refusal(cause, f"{lead}: {quote(_message(body))}", status, body)


def _error_within(payload: Json) -> Any:
    if payload.get("type") == "error":
        return payload.get("error") or payload
    for part in (payload, payload.get("response") or {}, *(payload.get("choices") or ())):
        if part.get("error"):
            return part["error"]
        if part.get("finish_reason") == "error" or part.get("status") in ("failed", "cancelled"):
            return {"message": "the reply ended in an error"}
    return None


def _judge(status: int, text: str, wait: float | None) -> tuple[Cause, str]:
    # These two come first, as their messages can quote whatever the model wrote.
    if _BROKEN_CALL.search(text):
        return Cause.AGENT, "the model wrote a tool call that the server could not parse"
    if status != 429 and _OVERFLOW.search(text):
        return Cause.AGENT, "the agent overflowed the model's context"
    if _SPENT.search(text) or (status == 402 and wait is None):
        return Cause.FATAL, "the provider's quota is spent"
    if status == 401 or (status == 403 and not _MODERATED.search(text)) or _BAD_KEY.search(text):
        return Cause.FATAL, "the provider refused the key"
    if status in (402, 408, 409, 429) or status >= 500:
        return Cause.PASSING, "the provider failed"
    if status in (400, 422) and _BROKEN_HISTORY.search(text):
        return Cause.HISTORY, "the provider refused the agent's tool calls and results"
    if status < 400 or status in (404, 405):
        return Cause.SETTINGS, "the provider has no such model or address; see its name and URL"
    return Cause.SETTINGS, "the provider refused the request; see the model's name and params"


def _message(content: Any) -> str:
    while isinstance(content, dict) and (inner := content.get("error") or content.get("message")):
        content = inner
    return as_text(content)


def quote(text: str) -> str:
    line = " ".join(conceal(text).split()) or "(empty)"
    return line if len(line) <= _QUOTE_LENGTH else line[:_QUOTE_LENGTH] + "…"


def _wait(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            return max(0.0, float(headers[name]) * unit)
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
