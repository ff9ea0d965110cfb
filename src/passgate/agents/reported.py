"""The tool calls that an agent reports itself, in the file named by PASSGATE_EVIDENCE."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from passgate.errors import AgentFailure
from passgate.host.files import MEGABYTE
from passgate.host.json_text import as_text
from passgate.host.patterns import finds
from passgate.models.wire import as_value, parse, read_call
from passgate.records import ToolCall

VARIABLE = "PASSGATE_EVIDENCE"
SIZE_LIMIT = 8 * MEGABYTE
CALL_LIMIT = 10_000


class Reports:
    """Those of one trial. The file is emptied for each turn."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.calls: list[ToolCall] = []
        self.failure: str | None = None
        self._empty()

    def collect(self, turn: int) -> None:
        try:
            for call in read_reported(self._path):
                self.calls.append(call.model_copy(update={"turn": turn}))
        except AgentFailure as unreadable:
            self.failure = self.failure or str(unreadable)
        self._empty()

    def _empty(self) -> None:
        with suppress(OSError):
            if self._path.is_file() and self._path.stat().st_size:
                self._path.write_bytes(b"")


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
    """All calls, as the agent reports them if it does, and those that only it reports.

    One of the latter comes before the next reported call that was seen on the wire.
    """
    others = dict(enumerate(reported))
    places: list[int | None] = []
    for call in seen:
        key = call.name, call.args, call.turn
        same = (i for i, each in others.items() if (each.name, each.args, each.turn) == key)
        places.append(index := next(same, None))
        if index is not None:
            del others[index]
    calls, waiting = [], deque(others)
    for call, index in zip(seen, places, strict=True):
        while index is not None and waiting and waiting[0] < index:
            calls.append(reported[waiting.popleft()])
        calls.append(call if index is None else reported[index])
    return calls + [reported[index] for index in waiting], list(others.values())
