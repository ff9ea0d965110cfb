"""The messages in a span's attributes, as OpenTelemetry, OpenLLMetry, OpenInference and LangSmith
write them."""

import re
from typing import Any, NamedTuple

from passgate.drafting.bodies import read_body, read_reply
from passgate.drafting.conversation import Entry
from passgate.drafting.messages import entries_of
from passgate.drafting.reading import Value
from passgate.drafting.spans import Span
from passgate.models.wire import Json, as_value, parse

_FLAT = re.compile(
    r"\.(?P<number>\d{1,9})\.(?:message\.)?"
    r"(?:(?P<inner>(?:tool_calls|contents)\.\d{1,9}|function_call)[._])?"
    r"(?:tool_call\.|message_content\.)?(?:function\.)?(?P<name>.+?)(?:_json)?"
)


class _Side(NamedTuple):
    role: str
    whole: str
    """Holds the list of messages."""
    body: str
    """Holds what was sent or received, in LangSmith's spans."""
    flat: tuple[str, ...]
    """After each of these comes a message's number, and then one of its keys."""


_ASKED = _Side(
    "user", "gen_ai.input.messages", "gen_ai.prompt", ("gen_ai.prompt", "llm.input_messages")
)
_ANSWERED = _Side(
    "assistant",
    "gen_ai.output.messages",
    "gen_ai.completion",
    ("gen_ai.completion", "llm.output_messages"),
)


def exchange(span: Span) -> tuple[list[Entry], list[Entry]]:
    """What was asked, and what was answered."""
    asked, answered = _messages(span, _ASKED), _messages(span, _ANSWERED)
    is_whole = span.attributes.keys() >= {_ASKED.whole, _ANSWERED.whole}
    if span.is_cut and (asked.data or answered.data) and not is_whole:
        raise span.origin.mistake(
            "it reached the limit on attributes, so messages may be missing; raise "
            "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT, and record it again"
        )
    is_of_langsmith = span.attributes.get("langsmith.span.kind") == "llm"
    if is_of_langsmith and not asked.data and (body := _parsed(span, _ASKED.body)).data:
        return read_body(body), read_reply(_parsed(span, _ANSWERED.body))
    has_choices = span.attributes.get("gen_ai.request.choice.count", 1) != 1
    if has_choices and isinstance(answered.data, list):
        answered = answered._replace(data=answered.data[:1])
    return entries_of(asked), entries_of(answered)


def _messages(span: Span, side: _Side) -> Value:
    if span.attributes.get(side.whole) is not None:
        return _parsed(span, side.whole)
    found = (span.origin.inner(_unflattened(span, key, side.role), key) for key in side.flat)
    return next((each for each in found if each.data), span.origin._replace(data=[]))


def _parsed(span: Span, key: str) -> Value:
    written = span.attributes.get(key)
    try:
        return span.origin.inner(parse(written) if isinstance(written, str) else written, key)
    except ValueError as error:
        advice = "if it was cut short, raise OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT"
        raise span.origin.mistake(f"{key} is not JSON ({error}); {advice}") from error


def _unflattened(span: Span, lead: str, role: str) -> list[Json]:
    """As Chat Completions messages."""
    messages: dict[int, Json] = {}
    inner: dict[tuple[int, str], Json] = {}
    for key, value in span.attributes.items():
        if key.startswith(lead) and (found := _FLAT.fullmatch(key, len(lead))):
            number, name = int(found["number"]), found["name"]
            message = messages.setdefault(number, {"role": role})
            holder = inner.setdefault((number, found["inner"]), {}) if found["inner"] else message
            holder[name] = _content(value) if name == "content" else value
    for number, place in sorted(inner, key=lambda each: (len(each[1]), each[1])):
        key = "parts" if place.startswith("contents") else "tool_calls"
        before = messages[number].get(key)
        messages[number][key] = [
            *(before if isinstance(before, list) else ()),
            inner[number, place],
        ]
    return [each for _, each in sorted(messages.items()) if each["role"] != "thinking"]


def _content(text: Any) -> Any:
    """An attribute cannot hold a list of parts, or no content, so those are written as JSON."""
    value = as_value(text) if isinstance(text, str) else text
    is_parts = isinstance(value, list) and any(
        isinstance(part, dict) and part.get("type") in ("text", "tool_use", "tool_result")
        for part in value
    )
    return value if is_parts or value is None else text
