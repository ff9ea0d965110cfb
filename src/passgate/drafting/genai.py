"""The messages in a span's `gen_ai` attributes."""

import re
from typing import Any

from passgate.drafting.conversation import Entry
from passgate.drafting.messages import entries_of
from passgate.drafting.spans import Span
from passgate.models.wire import as_value, parse

_FLAT = re.compile(
    r"gen_ai\.(prompt|completion)\.(\d{1,9})\.(?:(tool_calls\.\d{1,9}|function_call)\.)?(.+)"
)


def asked(span: Span) -> list[Entry]:
    return _entries(span, "gen_ai.input.messages", "prompt")


def answered(span: Span) -> list[Entry]:
    return _entries(span, "gen_ai.output.messages", "completion")


def _entries(span: Span, key: str, older: str) -> list[Entry]:
    messages = span.attributes.get(key)
    if messages is None:
        key, messages = f"gen_ai.{older}", _unflattened(span.attributes, older)
    elif isinstance(messages, str):
        try:
            messages = parse(messages)
        except ValueError as error:
            advice = "if it was cut short, raise OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT"
            raise span.origin.mistake(f"{key} is not JSON ({error}); {advice}") from error
    has_choices = span.attributes.get("gen_ai.request.choice.count", 1) != 1
    if older == "completion" and has_choices and isinstance(messages, list):
        messages = messages[:1]
    return entries_of(span.origin.inner(messages, key))


def _unflattened(attributes: dict[str, Any], side: str) -> list[dict[str, Any]]:
    """As Chat Completions messages."""
    usual = "user" if side == "prompt" else "assistant"
    messages: dict[int, dict[str, Any]] = {}
    calls: dict[int, dict[str, dict[str, Any]]] = {}
    for key, value in attributes.items():
        if (found := _FLAT.fullmatch(key)) and found[1] == side:
            number, call, name = int(found[2]), found[3], found[4].removeprefix("function.")
            message = messages.setdefault(number, {"role": usual})
            holder = calls.setdefault(number, {}).setdefault(call, {}) if call else message
            holder[name] = _content(value) if name == "content" else value
    for number, named in calls.items():
        ordered = (named[key] for key in sorted(named, key=lambda key: (len(key), key)))
        messages[number]["tool_calls"] = [{"id": c.get("id"), "function": c} for c in ordered]
    return [each for _, each in sorted(messages.items()) if each["role"] != "thinking"]


def _content(text: Any) -> Any:
    """An attribute cannot hold a list of parts, or no content, so those are written as JSON."""
    value = as_value(text) if isinstance(text, str) else text
    is_parts = isinstance(value, list) and any(
        isinstance(part, dict) and part.get("type") in ("text", "tool_use", "tool_result")
        for part in value
    )
    return value if is_parts or value is None else text
