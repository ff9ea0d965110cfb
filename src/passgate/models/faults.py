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
from passgate.models.wire import BROKEN_CALL, Json, error_body

NO_SUCH_MODEL = "the provider has no such model or address; see its name and URL"

_QUOTE_LENGTH = 400
_BAD_GATEWAY = 502


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_SPENT_CODE = _any_of(
    "insufficient_quota", "billing_(not_active|error|hard_limit)", "credit_balance", "spend_limit"
)
_SPENT = _any_of("credit balance is", "specified (API|workspace API) usage limits")
_BUDGET = _any_of(
    r"\bbudget_exceeded\b", r"\bExceededBudget\b", "budget has been exceeded", "crossed budget"
)
"""LiteLLM's words. From a service they could be about the agent's own business."""
_BAD_KEY_CODE = _any_of("invalid_api_key", "api_key_invalid", "authentication_error")
_BAD_KEY = _any_of("(invalid|incorrect) api key", "api key (not valid|invalid|expired)")
_FILTER_CODE = _any_of("content_filter", "content_policy", "invalid_prompt", "ResponsibleAI")
_OVERFLOW_CODE = _any_of("context_length_exceeded", "request_too_large")
_OVERFLOW = _any_of(
    r"\bcontext_length_exceeded\b",
    "exceed.{0,40}context[ _](length|window|size|limit)",
    "context (length|window|size).{0,20}exceeded",
    "maximum (context|prompt|model) length",
    "(prompt|input) is too long",
    "input token count.{0,40}exceeds",
)
_BROKEN_CALL = _any_of("(failed to parse|error parsing) tool call", r"\btool_use_failed\b")
_BROKEN_HISTORY = _any_of(
    r"\btool_(call|use)_ids?\b", r"\bcall_id", r"\btool_result\b", "no tool output"
)
_OF_ACCESS = _any_of("key|token|credential|authenticat|signature|quota|rate.?limit|subscri")
_MODERATED = _any_of("moderation", "flagged")
_DELAY = re.compile(r'"retryDelay": "(\d+(?:\.\d+)?)s"')
_CODE_KEYS = ("type", "code", "status", "error_code", "reason")
_STATUSES = {"rate_limit": 429, "RESOURCE_EXHAUSTED": 429, "overloaded": 529}
"""For the codes of errors inside a 200."""
_ENDED_IN_ERROR = ("error", "insufficient_system_resource")


class Cause(Enum):
    TRANSIENT = auto()
    """The provider's trouble, which may be over by the next try."""
    OUTAGE = auto()
    """The provider's trouble, and no further try will be made."""
    FATAL = auto()
    """A spent quota, a refused key or a proxy's cache: no later request can succeed."""
    SETTINGS = auto()
    """The provider does not take this request, as with a wrong model name or parameter."""
    HISTORY = auto()
    """The request's tool calls and results do not pair up."""
    AGENT = auto()
    """An overflowing context, a filtered request, or a tool call that cannot be parsed."""
    UNSERVED = auto()
    """The gateway has nowhere to send the request."""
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
        return self.cause is Cause.TRANSIENT and self.status in (429, 529)


def says_spent(text: str) -> bool:
    """Whether a provider's error says that a quota or a budget is spent."""
    return any(words.search(text) for words in (_SPENT_CODE, _SPENT, _BUDGET))


def refusal(status: int, content: Any, headers: Mapping[str, str]) -> Refusal:
    """For a reply that is an error. `content` is its JSON, or its text if it has none."""
    if isinstance(content, list) and content:
        content = content[0]
    wait = _wait(headers, content)
    cause, lead = _over_budget(content) or _classify(status, content, wait)
    if cause is Cause.TRANSIENT and headers.get("x-should-retry") == "false":
        cause = Cause.OUTAGE
    elif cause is Cause.SETTINGS and headers.get("x-should-retry") == "true":
        cause = Cause.TRANSIENT
    message = f"{lead} (HTTP {status}): {quote(_message(content))}"
    body = content if isinstance(content, dict) else None
    error = Refusal(cause, message, status if status >= 400 else _BAD_GATEWAY, body)
    error.wait = wait
    return error


def is_answer(status: int, content: Any) -> bool:
    """Whether a service's error, such as "not found", is the agent's to deal with."""
    if status == 403:
        # Only a reason that is about the request tells it from a refused key.
        reasons = content.values() if isinstance(content, dict) else ()
        has_reason = any(isinstance(each, dict) or " " in str(each) for each in reasons)
        return has_reason and not _OF_ACCESS.search(as_text(content))
    if not 400 <= status < 500:
        return status == 304
    return status not in (402, 408, 429) and _classify(status, content, None)[0] is not Cause.FATAL


def refusal_within(payload: Json) -> Refusal | None:
    """For an error inside a 200: in its body, or in an event of its stream."""
    if not (error := _error_within(payload)):
        return None
    code = error.get("code") if isinstance(error, dict) else None
    named = (status for word, status in _STATUSES.items() if word in _codes(error))
    status = code if type(code) is int and 400 <= code < 600 else next(named, _BAD_GATEWAY)
    cause, lead = _over_budget(error) or _classify(status, error, None)
    if cause is not Cause.AGENT and cause is not Cause.FATAL:
        cause, lead = Cause.TRANSIENT, "the provider sent an error inside a 200 reply"
    body = {"type": "error", "error": error}
    refused = Refusal(cause, f"{lead}: {quote(_message(body))}", status, body)
    refused.wait = _wait({}, error)
    return refused


def _error_within(payload: Json) -> Any:
    if payload.get("type") == "error":
        return payload.get("error") or payload
    for part in (payload, payload.get("response") or {}, *(payload.get("choices") or ())):
        if part.get("error"):
            return part["error"]
        if (reason := part.get("finish_reason")) in _ENDED_IN_ERROR:
            return {"message": f"the reply ended with the reason {reason}"}
        if part.get("status") in ("failed", "cancelled"):
            return {"message": "the reply ended in an error"}
    return None


def _codes(error: Any, depth: int = 5) -> str:
    """The fields that programs are meant to read. A message can quote whatever the agent sent."""
    if not depth or not isinstance(error, dict | list):
        return ""
    fields = error.items() if isinstance(error, dict) else enumerate(error)
    return " ".join(
        each if key in _CODE_KEYS and isinstance(each, str) else _codes(each, depth - 1)
        for key, each in fields
    )


def _over_budget(error: Any) -> tuple[Cause, str] | None:
    spent = _BUDGET.search(f"{_codes(error)} {_message(error)}")
    return (Cause.FATAL, "the provider's budget is spent") if spent else None


def _classify(status: int, error: Any, wait: float | None) -> tuple[Cause, str]:
    codes, text = _codes(error), as_text(error)
    # A proxy wraps its provider's code in a message, and these statuses quote no request.
    codes += text if status in (401, 402, 429) else ""
    if _SPENT_CODE.search(codes):
        return Cause.FATAL, "the provider's quota is spent"
    if _BAD_KEY_CODE.search(codes):
        return Cause.FATAL, "the provider refused the key"
    if _FILTER_CODE.search(codes) or (status == 403 and _MODERATED.search(text)):
        return Cause.AGENT, "the provider's content filter refused the request"
    if _BROKEN_CALL.search(text):
        return Cause.AGENT, BROKEN_CALL
    if status != 429 and (_OVERFLOW_CODE.search(codes) or _OVERFLOW.search(text)):
        return Cause.AGENT, "the agent overflowed the model's context"
    if _SPENT.search(text) or (status == 402 and wait is None):
        return Cause.FATAL, "the provider's quota is spent"
    if status in (401, 403) or _BAD_KEY.search(text):
        return Cause.FATAL, "the provider refused the key"
    if status in (402, 408, 409, 429) or status >= 500:
        return Cause.TRANSIENT, "the provider failed"
    if status in (400, 422) and _BROKEN_HISTORY.search(text):
        return Cause.HISTORY, "the provider refused the agent's tool calls and results"
    if status < 400 or status in (404, 405):
        return Cause.SETTINGS, NO_SUCH_MODEL
    return Cause.SETTINGS, "the provider refused the request; see the model's name and params"


def _message(content: Any) -> str:
    while isinstance(content, dict) and (inner := content.get("error") or content.get("message")):
        content = inner
    return as_text(content)


def quote(text: str) -> str:
    line = " ".join(conceal(text).split()) or "(empty)"
    return line if len(line) <= _QUOTE_LENGTH else line[:_QUOTE_LENGTH] + "…"


def _wait(headers: Mapping[str, str], content: Any) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            return max(0.0, float(headers[name]) * unit)
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    delay = _DELAY.search(as_text(content))
    return float(delay[1]) if delay else None
