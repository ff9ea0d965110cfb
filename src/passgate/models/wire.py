"""What the wire formats have in common."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from pydantic_core import from_json

from passgate.host.json_text import as_text
from passgate.records import Role, Usage
from passgate.suite.model_config import Api

Json = dict[str, Any]

MISSHAPEN = (AttributeError, LookupError, TypeError, ValueError)
"""What a format's functions raise for JSON that does not have the format's shape."""

CUT_OFF = "the model's reply was cut off at its limit of output tokens"
REFUSED = "the model refused to answer"
FILTERED = "the provider's content filter stopped the model's reply"

_REASONING = re.compile(r"\A(?:\s*<think>.*?(?:</think>|\Z)|(?:(?!<think>).)*?</think>)\s*", re.S)
"""Some chat templates write the opening tag themselves, so that the reply lacks it."""


class ToolSpec(NamedTuple):
    name: str
    description: str
    parameters: Json


class Said(NamedTuple):
    role: Role
    text: str


class Call(NamedTuple):
    id: str
    name: str
    args: Any
    """A JSON object, or the text as the model wrote it if that was no object."""
    hosted: bool = False
    """The provider runs it, so the agent owes no result."""


class Result(NamedTuple):
    call_id: str
    text: str
    value: Any
    """What checks see of `text`."""
    is_error: bool
    name: str | None = None
    """The tool's, in a format whose calls may have no id."""
    args: Any = None
    """Likewise its call's, which tell apart the calls of subagents that run side by side."""


@dataclass(frozen=True)
class ModelTurn:
    """One reply of the model."""

    text: str
    calls: Sequence[Call]
    usage: Usage | None
    results: Sequence[Result] = ()
    """Of the tools that the provider itself ran."""
    failure: str | None = None
    """How the model gave out, if the reply says that it did."""
    fault: str | None = None
    """Why the reply is no answer, where that is the provider's doing."""
    pending: str | None = None
    """The id of a reply that the provider is still making in the background."""
    paused: bool = False
    """The model goes on once the reply is sent back to it."""
    must_call: Sequence[str] = ()
    """The tools of which its request made it call one."""
    reused: bool = False

    @property
    def answer(self) -> str:
        """The text without the reasoning that some servers leave in it."""
        return _REASONING.sub("", self.text) if "think>" in self.text else self.text


class Event(NamedTuple):
    """A server-sent event."""

    name: str | None
    data: str

    @classmethod
    def typed(cls, name: str, /, **fields: Any) -> "Event":
        return cls(name, dump({"type": name, **fields}))

    def encode(self) -> bytes:
        if not (self.name or self.data):
            # It only keeps the connection busy, and every client reads past it.
            return b"\n"
        head = f"event: {self.name}\n" if self.name else ""
        data = self.data.replace("\n", "\ndata: ")
        return f"{head}data: {data}\n\n".encode()


class WireFormat(Protocol):
    """What each module in `formats` provides."""

    API: Api
    PATH: str
    """Of a request, below the provider's base URL."""

    def request(self, system: str | None, messages: list[Json], tools: Sequence[ToolSpec]) -> Json:
        """A request's body, without the model's name."""

    def follow_up(self, reply: Json, results: Sequence[Result]) -> list[Json]:
        """The messages that repeat a reply, and answer in order its calls that are not hosted."""

    def history(self, request: Json) -> Iterator[Said | Result]:
        """All that a request tells the model, apart from the model's own turns."""

    def read(self, reply: Json) -> ModelTurn: ...

    def compose(self, identifier: str, text: str, calls: Sequence[Call]) -> Json:
        """The reply of a model that says `text` and makes `calls`."""

    def events(self, reply: Json) -> Iterator[Event]:
        """A whole reply as a stream."""

    def relayed(self, event: Event, request: Json) -> list[Event]:
        """What the agent that sent `request` gets for an event of its stream."""

    def is_blank(self, payload: Json) -> bool:
        """Whether an event only frames a reply, and holds nothing of it."""

    def closes(self, event: Event, payload: Json) -> bool:
        """Whether a stream is complete with this event."""

    def finishes(self, payload: Json) -> bool:
        """Whether a stream that has had this event is complete, should it end unclosed."""

    def assemble(self, payloads: Sequence[Json]) -> Json:
        """The plain reply that a stream's events add up to."""


class BackgroundFormat(WireFormat, Protocol):
    """One in which a reply can be made in the background, and asked for by its id."""

    RESUMES_BY: tuple[str, str]
    """The query's key that names the last event that the agent has had, and the event's own."""

    def unfinished(self, reply: Json) -> Json:
        """As it was before the model had written anything."""

    def announced(self, payload: Json) -> Json:
        """The unfinished reply in the event that opens a stream."""


def path_end(wire: WireFormat) -> str:
    """Without the version, on which clients disagree, as they do on who writes it."""
    return re.sub(r"^/v1\w*", "", wire.PATH)


def parse(text: str | bytes) -> Any:
    """JSON that can be written to a run file again. Raises ValueError."""
    try:
        return from_json(text, allow_inf_nan=False)
    except (ValueError, TypeError):
        # Text that was cut in the middle of an emoji is valid JSON, but has no UTF-8 form.
        try:
            whole = dump(json.loads(text)).encode(errors="replace")
        except RecursionError:
            raise ValueError("the JSON is nested too deeply") from None
        return from_json(whole, allow_inf_nan=False)


def dump(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def as_value(text: str) -> Any:
    """The JSON value that `text` holds, or else `text`."""
    try:
        return parse(text)
    except ValueError:
        return text


def read_call(identifier: Any, name: Any, arguments: Any, *, hosted: bool = False) -> Call:
    """Servers send arguments as JSON text, as an object, empty, or not at all."""
    text = "" if arguments is None else as_text(arguments)
    args = as_value(text.strip() or "{}")
    args = args if isinstance(args, dict) else text
    return Call(str(identifier or ""), str(name or ""), args, hosted)


def text_of(content: Any) -> str:
    """The text of a message's content, which is a string or a list of typed parts."""
    if content is None:
        return ""
    if isinstance(content, list) and all(isinstance(p, dict) and "type" in p for p in content):
        return "".join(part.get("text") or part.get("refusal") or "" for part in content)
    return as_text(content)


def valid_arguments(arguments: Any) -> str:
    """Arguments to repeat to the server. Some refuse a history unless they are an object's text."""
    if isinstance(arguments, str) and isinstance(as_value(arguments), dict):
        return arguments
    return dump(arguments if isinstance(arguments, dict) else {})


def halves(text: str) -> list[str]:
    """Pieces for a stream: more than one, so that an agent's joining of them is exercised."""
    middle = len(text) // 2
    return [piece for piece in (text[:middle], text[middle:]) if piece]


def ended_with(reason: str) -> str:
    return f"the provider ended the reply with the reason {reason:.60}"
