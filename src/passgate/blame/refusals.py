"""Tell from a provider's error whose fault it is, and whether to try again."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from enum import Enum, auto
from typing import Any

from passgate.blame.texts import Text
from passgate.errors import PassgateError
from passgate.host.json_text import as_text
from passgate.host.keys import conceal
from passgate.records import Usage

NO_SUCH_MODEL = "the provider has no such model or address; see its name and URL"
QUOTA_SPENT = "the provider's quota is spent"
REFUSED = "the provider refused"
"""Like the two above, it starts an error that does not pass by itself."""

BROKEN_CALL = "the model wrote a tool call that the server could not parse"

Json = dict[str, Any]

_QUOTE_LENGTH = 400
_BAD_GATEWAY = 502


_DELAY = re.compile(r'"retryDelay": "(\d+(?:\.\d+)?)s"')
_CODE_KEYS = ("type", "code", "status", "error_code", "reason")
_STATUSES = {
    "rate_limit": 429,
    "RESOURCE_EXHAUSTED": 429,
    "too_many_requests": 429,
    "quota_exceeded": 429,
    "authentication": 401,
    "overloaded": 529,
    "invalid_": 400,
    "INVALID_ARGUMENT": 400,
    "not_found": 404,
}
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
        self.paid: Usage | None = None
        """For a reply that came, and is withheld from the agent."""

    @property
    def recoverable(self) -> bool:
        """Whether the agent could get past it with another request, such as a shorter one."""
        return self.cause in (Cause.AGENT, Cause.HISTORY, Cause.SETTINGS)

    @property
    def is_of_request(self) -> bool:
        """Whether the provider found fault with what it was sent, be it inside a 200."""
        is_invalid = self.status in (400, 404, 422) or Text.SIGNATURE.is_in(str(self))
        return self.cause in (Cause.HISTORY, Cause.SETTINGS) or (
            self.cause is Cause.OUTAGE and is_invalid
        )

    @property
    def crowded(self) -> bool:
        """Whether fewer requests at a time would help."""
        return self.cause is Cause.TRANSIENT and self.status in (429, 529)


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
        return has_reason and not Text.OF_ACCESS.is_in(as_text(content))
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
    if payload.get("event_type") == "interaction.status_update":
        # A later event gives the reason.
        return None
    inner = (payload.get(key) or {} for key in ("response", "interaction"))
    for part in (*_outputs(payload), payload, *inner, *(payload.get("choices") or ())):
        if part.get("error"):
            return part["error"]
        if (reason := part.get("finish_reason")) in _ENDED_IN_ERROR:
            return {"message": f"the reply ended with the reason {reason}"}
        if part.get("status") in ("failed", "cancelled"):
            return next(iter(part.get("errors") or ()), {"message": "the reply ended in an error"})
    return None


def _outputs(payload: Json) -> list[Json]:
    """The steps of an Interaction that can hold an error of the model's."""
    steps = payload["steps"] if isinstance(payload.get("steps"), list) else [payload.get("step")]
    return [each for each in steps if isinstance(each, dict) and each.get("type") == "model_output"]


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
    """Only of a model's provider. From a service, the words could be about the agent's business."""
    spent = Text.BUDGET.is_in(f"{_codes(error)} {_message(error)}")
    return (Cause.FATAL, "the provider's budget is spent") if spent else None


def _classify(status: int, error: Any, wait: float | None) -> tuple[Cause, str]:
    codes, text = _codes(error), as_text(error)
    # A proxy wraps its provider's code in a message, and these statuses quote no request.
    own_codes, codes = codes, codes + (text if status in (401, 402, 429) else "")
    if Text.SPENT_CODE.is_in(codes):
        return Cause.FATAL, QUOTA_SPENT
    if Text.BAD_KEY_CODE.is_in(codes):
        return Cause.FATAL, f"{REFUSED} the key"
    is_filtered = Text.FILTER_CODE.is_in(codes) or Text.BLOCKED_CODE.is_in(own_codes)
    if is_filtered or (status == 403 and Text.MODERATED.is_in(text)):
        return Cause.AGENT, "the provider's content filter refused the request"
    if Text.MISWRITTEN_CODE.is_in(own_codes):
        return Cause.AGENT, "the model gave no usable reply"
    if Text.BROKEN_CALL.is_in(text):
        return Cause.AGENT, BROKEN_CALL
    if status != 429 and (Text.OVERFLOW_CODE.is_in(codes) or Text.OVERFLOW.is_in(text)):
        return Cause.AGENT, "the agent overflowed the model's context"
    if Text.SPENT.is_in(text) or (status == 402 and wait is None):
        return Cause.FATAL, QUOTA_SPENT
    if status in (401, 403) or Text.BAD_KEY.is_in(text):
        return Cause.FATAL, f"{REFUSED} the key"
    if status in (402, 408, 409, 429) or status >= 500:
        return Cause.TRANSIENT, "the provider failed"
    if status in (400, 422) and Text.BROKEN_HISTORY.is_in(text):
        return Cause.HISTORY, f"{REFUSED} the agent's tool calls and results"
    if status < 400 or status in (404, 405):
        return Cause.SETTINGS, NO_SUCH_MODEL
    return Cause.SETTINGS, f"{REFUSED} the request; see the model's name and params"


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


def error_body(message: str) -> Json:
    """An error in a shape that the clients of every format understand, plain or as an event."""
    error = {"type": "api_error", "code": "passgate", "message": message}
    return {"type": "error", "event_type": "error", "message": message, "error": error}
