"""Messages as Chat Completions, Anthropic and OpenTelemetry write them. Their keys do not clash."""

import re
from collections.abc import Iterable, Iterator
from typing import Annotated, Any

from pydantic import AliasChoices, BeforeValidator, Field, field_validator, model_validator

from passgate.drafting.conversation import Entry, LoggedReply
from passgate.drafting.dialects import usual_message, usual_parts
from passgate.drafting.items import is_item, read_item
from passgate.drafting.reading import Value
from passgate.host.json_text import as_text
from passgate.models.results import read_result
from passgate.models.wire import MISSHAPEN, Call, Result, Said, read_call
from passgate.records import Role
from passgate.suite.strict import Foreign

_ROLES = {
    "system": Role.SYSTEM,
    "developer": Role.SYSTEM,
    "user": Role.USER,
    "human": Role.USER,
    "assistant": Role.ASSISTANT,
    "ai": Role.ASSISTANT,
    "model": Role.ASSISTANT,
    "tool": Role.RESULT,
    "function": Role.RESULT,
}
_WORDS = {"text", "input_text", "output_text", "refusal"}
_UNSPOKEN = re.compile(
    r"(redacted.)?(thinking|reasoning)(Content)?|cachePoint|step-start|(source|data|tool-approval)-.+"
    r"|source"
)
_ABOUT_A_CALL = re.compile(r"(?i)tool|function|call")
_CALLS = ("tool_use", "tool_call")
_RESULTS = ("tool_result", "tool_call_response")
"""Tools that the provider runs have a prefix, as in `server_tool_use`."""


def _either(*keys: str) -> Any:
    return Field(default=None, validation_alias=AliasChoices(*keys))


class _LoggedPart(Foreign):
    type: str
    id: str | None = _either("tool_use_id", "id")
    name: str | None = None
    arguments: Any = _either("input", "arguments", "args")
    content: Any = _either("text", "refusal", "content", "response", "result")
    is_error: bool | None = None


class _LoggedFunction(Foreign):
    name: str = Field(min_length=1)
    arguments: Any = _either("arguments", "input", "args")


class _LoggedCall(Foreign):
    id: str | None = None
    function: _LoggedFunction = Field(validation_alias=AliasChoices("function", "custom"))

    @model_validator(mode="before")
    @classmethod
    def _may_be_flat(cls, data: Any) -> Any:
        is_flat = isinstance(data, dict) and "name" in data and "custom" not in data
        return {"function": data} | data if is_flat else data


class _LoggedMessage(Foreign):
    role: Role
    content: Any = None
    parts: list[Any] | None = None
    refusal: str | None = None
    tool_calls: list[_LoggedCall] | None = _either("tool_calls", "toolCalls")
    function_call: _LoggedFunction | None = None
    tool_call_id: str | None = _either("tool_call_id", "toolCallId")
    name: str | None = None
    status: Any = None

    @field_validator("role", mode="before")
    @classmethod
    def _is_known(cls, role: Any) -> Role:
        if not isinstance(role, str) or role.lower() not in _ROLES:
            raise ValueError(f"{role!r:.60} is none of {', '.join(_ROLES)}")
        return _ROLES[role.lower()]

    def calls(self) -> Iterator[Call]:
        for call in self.tool_calls or []:
            yield read_call(call.id, call.function.name, call.function.arguments)
        if self.function_call:
            yield read_call(None, self.function_call.name, self.function_call.arguments)


class _Content(Foreign):
    content: Annotated[list[_LoggedPart], BeforeValidator(usual_parts)]


def is_message(value: Value) -> bool:
    return value._replace(data=usual_message(value.data)).has("role") or is_item(value.data)


def entries_of(messages: Value) -> list[Entry]:
    if not isinstance(messages.data, list):
        raise messages.mistake("expected a list of messages")
    return read_messages(messages.members("message"))


def read_messages(values: Iterable[Value]) -> list[Entry]:
    entries: list[Entry] = []
    for value in values:
        if not is_item(value.data):
            entries += _read_message(value)
            continue
        try:
            read = list(read_item(value.data))
        except MISSHAPEN:
            raise value.mistake("this is no item of Responses, Gemini or Interactions") from None
        # These formats cut one reply into several items.
        match entries[-1:], read[:1]:
            case [LoggedReply() as start], [LoggedReply() as rest]:
                read[0] = LoggedReply(start.text + rest.text, start.calls + rest.calls)
                entries.pop()
        entries += read
    return entries


def _read_message(value: Value) -> Iterator[Entry]:
    message = value._replace(data=usual_message(value.data)).shaped(_LoggedMessage)
    content = message.parts or message.content
    if message.role is Role.RESULT and message.parts is None and not _holds_results(content):
        is_error = message.status == "error" or None
        yield _result(message.tool_call_id, message.name, content, is_error)
        return
    parts = value._replace(data={"content": content}).shaped(_Content).content
    texts, calls = [message.refusal or ""], list[Call]()
    for part in parts:
        if part.type.endswith(_CALLS):
            if not part.name:
                raise value.mistake(f"a {part.type!r:.60} part has no name")
            calls.append(read_call(part.id, part.name, part.arguments))
        elif part.type.endswith(_RESULTS):
            if calls:
                yield from _spoken(message.role, texts, calls)
                texts, calls = [], []
            yield _result(part.id, part.name, part.content, part.is_error)
        elif part.type in _WORDS:
            texts.append("" if part.content is None else as_text(part.content))
        elif not _UNSPOKEN.fullmatch(part.type):
            # In brackets, a call would look like words that the model said.
            if _ABOUT_A_CALL.search(part.type):
                raise value.mistake(f"passgate does not read a {part.type!r:.60} part")
            texts.append(f"[{part.type}]")
    # Some logs have each call both among the parts and beside them.
    ids = {call.id for call in calls if call.id}
    calls += (call for call in message.calls() if call.id not in ids)
    yield from _spoken(message.role, texts, calls)


def _holds_results(content: Any) -> bool:
    """Otherwise the content of a tool's message is its result."""
    kinds = (str(part["type"]) for part in usual_parts(content))
    return any(kind == "tool_result" or kind.startswith("tool-approval") for kind in kinds)


def _spoken(role: Role, texts: list[str], calls: list[Call]) -> Iterator[Entry]:
    # Anthropic cuts a sentence into parts at each citation, whereas a user's parts stand apart.
    text = ("" if role is Role.ASSISTANT else "\n").join(filter(None, texts))
    if calls or role is Role.ASSISTANT:
        yield LoggedReply(text, calls)
    elif text:
        yield _result(None, None, text) if role is Role.RESULT else Said(role, text)


def _result(
    call_id: str | None, name: str | None, content: Any, is_error: bool | None = None
) -> Result:
    is_words = isinstance(content, list) and all(
        isinstance(part, dict) and isinstance(part.get("text"), str) and "type" in part
        for part in content
    )
    text = content if content is None or (is_words and content) else as_text(content)
    return read_result(call_id, text, is_error)._replace(name=name)
