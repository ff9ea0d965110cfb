"""The tool calls that an agent reports itself, in the file named by PASSGATE_EVIDENCE."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from passgate.errors import AgentFailure
from passgate.host.files import MEGABYTE
from passgate.host.json_text import as_text
from passgate.host.patterns import finds
from passgate.models.wire import as_value, parse, read_call
from passgate.records import Message, Role, ToolCall

VARIABLE = "PASSGATE_EVIDENCE"
SIZE_LIMIT = 8 * MEGABYTE
CALL_LIMIT = 10_000


def read_reported(path: Path) -> Iterator[ToolCall]:
    """Raises AgentFailure at the first thing wrong, after the calls before it."""
    if not path.is_file():
        return
    try:
        with path.open("rb") as file:
            content = file.read(SIZE_LIMIT + 1)
    except OSError as error:
        raise AgentFailure(f"the agent's {VARIABLE} cannot be read: {error.strerror}") from error
    if len(content) > SIZE_LIMIT:
        raise AgentFailure(f"the agent wrote more than {SIZE_LIMIT // MEGABYTE} MB to {VARIABLE}")
    lines = content.decode("utf-8-sig", errors="replace").split("\n")
    filled = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    for count, (number, line) in enumerate(filled):
        if count == CALL_LIMIT:
            raise AgentFailure(f"the agent wrote more than {CALL_LIMIT:,} calls to {VARIABLE}")
        try:
            yield _call(line)
        except ValueError as error:
            raise AgentFailure(f"line {number} of {VARIABLE} is no tool call: {error}") from error


def _call(line: str) -> ToolCall:
    fields = parse(line)
    if not isinstance(fields, dict) or not isinstance(fields.get("name"), str):
        raise ValueError("it must be a JSON object with a `name`")
    if not isinstance(fields.get("is_error"), bool | None):
        raise ValueError("`is_error` must be true or false")
    result = fields.get("result")
    if isinstance(result, str) and isinstance(value := as_value(result), dict | list):
        result = value
    args = read_call(None, None, fields.get("args")).args
    return ToolCall(
        name=fields["name"], args=args, result=result, is_error=bool(fields.get("is_error"))
    )


def flagged(calls: Sequence[ToolCall], patterns: Sequence[str]) -> list[ToolCall]:
    """Those whose result matches one of `agent.tool_error_patterns` have failed."""
    return [
        call.model_copy(update={"is_error": True})
        if any(finds(pattern, as_text(call.result)) for pattern in patterns)
        else call
        for call in calls
    ]


def merge(
    seen: Sequence[ToolCall], reported: Sequence[ToolCall]
) -> tuple[list[ToolCall], list[ToolCall]]:
    """The calls seen on the wire, as the agent reports them if it does, and its other calls."""
    others = list(reported)
    calls = []
    for call in seen:
        same = (i for i, o in enumerate(others) if (o.name, o.args) == (call.name, call.args))
        index = next(same, None)
        calls.append(call if index is None else others.pop(index))
    return calls, others


def transcribe(calls: Sequence[ToolCall]) -> Iterator[Message]:
    for call in calls:
        yield Message(role=Role.CALL, text=as_text(call.args), tool=call.name)
        result = as_text(call.result)
        yield Message(role=Role.RESULT, text=result, tool=call.name, is_error=call.is_error)
