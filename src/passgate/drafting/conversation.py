"""A conversation in the shape of a task: turns of the user, each with the model's replies."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from passgate.models.wire import Call, Result, Said
from passgate.records import Role, Split, ToolCall


class LoggedReply(NamedTuple):
    text: str
    calls: list[Call]


Entry = Said | LoggedReply | Result
"""What a log holds, in its order. A `Said` is the user's or the system's."""


@dataclass
class LoggedStep:
    text: str = ""
    calls: list[ToolCall] = field(default_factory=list)


@dataclass
class LoggedTurn:
    user: str
    steps: list[LoggedStep] = field(default_factory=list)
    response: str = ""
    """What the user got, which an agent may have made out of the model's last words."""

    @property
    def calls(self) -> list[ToolCall]:
        return [call for step in self.steps for call in step.calls]

    @property
    def is_answered(self) -> bool:
        return bool(self.steps) and not self.steps[-1].calls

    def add(self, text: str, calls: list[ToolCall]) -> None:
        """A step without calls ends a script's turn, so what follows one is joined to it."""
        if self.is_answered:
            text = _joined(self.steps.pop().text, text)
        self.steps.append(LoggedStep(text, calls))


@dataclass
class Conversation:
    source: str
    history: list[dict[str, str]] = field(default_factory=list)
    turns: list[LoggedTurn] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What whoever edits the draft should know."""
    split: Split = Split.DEV


def conversation_of(entries: Iterable[Entry], source: str) -> Conversation:
    conversation = Conversation(source)
    turns, notes = conversation.turns, conversation.notes
    opening = LoggedTurn("")
    waiting: list[tuple[str, LoggedStep, int]] = []
    for entry in entries:
        if isinstance(entry, Result):
            if not _answer(waiting, entry):
                notes.append("A tool's result that belongs to no call is left out.")
        elif isinstance(entry, LoggedReply):
            turn = turns[-1] if turns else opening
            if not turns and entry.text:
                conversation.history.append({"role": "assistant", "content": entry.text})
            calls = [ToolCall(name=c.name, args=c.args, is_error=True) for c in entry.calls]
            if turns or calls:
                turn.add(entry.text if turns else "", calls)
            if calls:
                # Logs repeat ids, and a result belongs to the latest reply that has its id.
                waiting[:0] = [(c.id, turn.steps[-1], n) for n, c in enumerate(entry.calls)]
        elif entry.role is Role.SYSTEM:
            notes.append("The system prompt is left out, as it belongs to the agent.")
        elif turns and not turns[-1].steps:
            turns[-1].user = _joined(turns[-1].user, entry.text)
            notes.append("Messages that the user sent in a row are joined into one turn.")
        else:
            turns.append(LoggedTurn(entry.text))
    if turns and opening.steps:
        turns[0].steps[:0] = opening.steps
        notes.append("Calls from before the user's first message are moved into turn 1.")
    for turn in turns:
        turn.response = turn.steps[-1].text if turn.is_answered else ""
    return conversation


def _answer(waiting: list[tuple[str, LoggedStep, int]], result: Result) -> bool:
    for place, (call_id, step, number) in enumerate(waiting):
        call = step.calls[number]
        has_ids = call_id and result.call_id
        fits = call_id == result.call_id if has_ids else result.name in (None, call.name)
        if fits:
            outcome = {"result": result.value, "is_error": result.is_error}
            step.calls[number] = call.model_copy(update=outcome)
            del waiting[place]
            return True
    return False


def _joined(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))
