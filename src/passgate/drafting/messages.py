"""Messages as Chat Completions, Anthropic and OpenTelemetry write them. Their keys do not clash."""

from collections.abc import Iterable, Iterator
from typing import Annotated, Any

from pydantic import AliasChoices, BeforeValidator, Field, field_validator

from passgate.drafting.conversation import Entry, LoggedReply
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
    "assistant": Role.ASSISTANT,
    "tool": Role.RESULT,
    "function": Role.RESULT,
}
_WORDS = {"text", "input_text", "output_text", "refusal"}
_THOUGHTS = {"thinking", "redacted_thinking", "reasoning"}
_CALLS = ("tool_use", "tool_call")
_RESULTS = ("tool_result", "tool_call_response")
"""Tools that the provider runs have a prefix, as in `server_tool_use`."""


def _either(*keys: str) -> Any:
    return Field(default=None, validation_alias=AliasChoices(*keys))


class _LoggedPart(Foreign):
    type: str
    id: str | None = _either("tool_use_id", "id")
    name: str | None = None
    arguments: Any = _either("input", "arguments")
    content: Any = _either("text", "refusal", "content", "response", "result")
    is_error: bool | None = None


class _LoggedFunction(Foreign):
    name: str = Field(min_length=1)
    arguments: Any = _either("arguments", "input")


class _LoggedCall(Foreign):
    id: str | None = None
    function: _LoggedFunction = Field(validation_alias=AliasChoices("function", "custom"))


def _as_parts(content: Any) -> Any:
    each = content if isinstance(content, list) else [content]
    return [
        part if isinstance(part, dict) and "type" in part else {"type": "text", "text": part}
        for part in each
    ]


class _LoggedMessage(Foreign):
    role: Role
    content: Any = None
    parts: list[_LoggedPart] | None = None
    refusal: str | None = None
    tool_calls: list[_LoggedCall] | None = None
    function_call: _LoggedFunction | None = None
    tool_call_id: str | None = None
    name: str | None = None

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
    content: Annotated[list[_LoggedPart], BeforeValidator(_as_parts)]


def entries_of(messages: Value) -> list[Entry]:
    if not isinstance(messages.data, list):
        raise messages.mistake("expected a list of messages")
    numbered = enumerate(messages.data, start=1)
    return read_messages(messages.inner(data, f"message {number}") for number, data in numbered)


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
    message = value.shaped(_LoggedMessage)
    if message.role is Role.RESULT and message.parts is None:
        yield _result(message.tool_call_id, message.name, message.content)
        return
    parts = (
        message.parts or value._replace(data={"content": message.content}).shaped(_Content).content
    )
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
        elif part.type not in _THOUGHTS:
            texts.append(f"[{part.type}]")
    yield from _spoken(message.role, texts, [*calls, *message.calls()])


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
