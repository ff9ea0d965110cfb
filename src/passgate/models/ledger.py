"""Turn a conversation into evidence: its transcript, and each call paired with its result."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from itertools import chain, takewhile
from typing import NamedTuple

from passgate.host.json_text import as_text
from passgate.host.patterns import finds
from passgate.models.results import read_result
from passgate.models.wire import ModelTurn, Result, Said, as_value
from passgate.records import Evidence, Message, Role, ToolCall

Entry = Said | Result | ModelTurn


class Ledger:
    def __init__(self) -> None:
        self.turn = 1
        """Of the conversation."""
        self.unread: dict[int, str] = {}
        self._requests: list[tuple[int, list[Entry]]] = []
        self._seen: Counter[tuple[str, str]] = Counter()

    def note(self, *entries: Entry) -> None:
        self._requests.append((self.turn, list(entries)))

    def note_request(self, history: Iterable[Said | Result]) -> list[Entry]:
        """Note what no earlier request held. The reply belongs at the end of the returned list."""
        counts: Counter[tuple[str, str]] = Counter()
        new: list[Entry] = []
        for entry in history:
            key: tuple[str, str]
            if isinstance(entry, Said):
                key = entry.role, entry.text
            else:
                key = entry.call_id or f"{entry.name} {entry.args}", entry.text
            counts[key] += 1
            if counts[key] > self._seen[key]:
                new.append(entry)
        self._seen |= counts
        self._requests.append((self.turn, new))
        return new

    @property
    def has_reply(self) -> bool:
        return any(isinstance(each, ModelTurn) for each in self._entries())

    def opening(self) -> list[str]:
        """What the agent told its model before it had run any tool."""
        first = takewhile(lambda each: not isinstance(each, Result), self._entries())
        return [each.text for each in first if isinstance(each, Said)]

    def last_words(self) -> str:
        """The model's, in this turn."""
        entries = (each for turn, noted in self._requests if turn == self.turn for each in noted)
        answers = [each.answer for each in entries if isinstance(each, ModelTurn) and each.answer]
        return answers[-1].strip() if answers else ""

    def evidence(
        self,
        answers: Sequence[str] = (),
        error_patterns: Sequence[str] = (),
        noise: Sequence[str] = (),
    ) -> Evidence:
        """`answers` are those of the turns that ended well, and may have been structured output.

        Raises RunnerError if a pattern takes too long.
        """
        log = _CallLog(error_patterns, noise)
        for turn, entries in self._requests:
            log.turn = turn
            for entry in entries:
                log.add(entry)
        outputs = log.take_outputs(answers)
        return Evidence(
            tools=log.calls, outputs=outputs, transcript=log.transcript, unread=self.unread
        )

    def _entries(self) -> Iterator[Entry]:
        return (each for _, noted in self._requests for each in noted)


def transcribe(calls: Iterable[ToolCall]) -> Iterator[Message]:
    """The steps of calls that no traffic shows."""
    for call in calls:
        yield Message(role=Role.CALL, text=as_text(call.args), tool=call.name, turn=call.turn)
        result = as_text(call.result)
        yield Message(
            role=Role.RESULT, text=result, tool=call.name, is_error=call.is_error, turn=call.turn
        )


class _Open(NamedTuple):
    """A call that has had no result."""

    call: int
    message: int
    must_call: Sequence[str]


class _CallLog:
    def __init__(self, error_patterns: Sequence[str], noise: Sequence[str]) -> None:
        self.turn = 1
        self._noise = noise
        self._error_patterns = error_patterns
        self.calls: list[ToolCall] = []
        self.transcript: list[Message] = []
        self._unanswered: dict[str, list[_Open]] = {}

    def add(self, entry: Entry) -> None:
        if isinstance(entry, Result):
            self._answer(entry)
        elif isinstance(entry, ModelTurn):
            self._turn(entry)
        elif entry.text:
            self.transcript.append(Message(role=entry.role, text=entry.text, turn=self.turn))

    def take_outputs(self, answers: Sequence[str]) -> list[ToolCall]:
        """Takes out of `calls` those that were only the form of an answer."""
        outputs: dict[int, ToolCall] = {}
        for each in sorted(chain.from_iterable(self._unanswered.values())):
            call = self.calls[each.call]
            if any(_is_output(call, each.must_call, e) for e in answers[call.turn - 1 : call.turn]):
                outputs[each.call] = ToolCall(name=call.name, args=call.args, turn=call.turn)
                self.transcript[each.message] = Message(
                    role=Role.ASSISTANT, text=as_text(call.args), turn=call.turn
                )
        self.calls = [call for index, call in enumerate(self.calls) if index not in outputs]
        return list(outputs.values())

    def _turn(self, turn: ModelTurn) -> None:
        self.add(Said(Role.ASSISTANT, turn.text))
        for call in turn.calls:
            waiting = _Open(len(self.calls), len(self.transcript), turn.must_call)
            self._unanswered.setdefault(call.id, []).append(waiting)
            self.calls.append(
                ToolCall(name=call.name, args=call.args, is_error=True, turn=self.turn)
            )
            self.transcript.append(
                Message(role=Role.CALL, text=as_text(call.args), tool=call.name, turn=self.turn)
            )
        for result in turn.results:
            self._answer(result)

    def _answer(self, result: Result) -> None:
        # Where the model gave no id, the agent may have made one up. A result for a call that the
        # model never made, as in a few-shot prompt, is no evidence.
        if result.call_id:
            lists = [self._unanswered.get(result.call_id, self._unanswered.get("", []))]
        else:
            lists = [
                self._unanswered.get("", []),
                *(self._unanswered.values() if result.name else ()),
            ]
        for waiting in lists:
            for each in sorted(waiting, key=lambda e: self.calls[e.call].args != result.args):
                if result.name in (None, self.calls[each.call].name):
                    waiting.remove(each)
                    return self._complete(each.call, result)
        return None

    def _complete(self, index: int, result: Result) -> None:
        call = self.calls[index]
        text = reduce(lambda text, noise: re.sub(noise, "", text), self._noise, result.text)
        if text != result.text:
            result = result._replace(text=text, value=read_result("", text).value)
        failed = result.is_error or any(finds(each, result.text) for each in self._error_patterns)
        self.calls[index] = call.model_copy(update={"result": result.value, "is_error": failed})
        self.transcript.append(
            Message(
                role=Role.RESULT, text=result.text, tool=call.name, is_error=failed, turn=call.turn
            )
        )


def _is_output(call: ToolCall, must_call: Sequence[str], answer: str) -> bool:
    """Frameworks ask for structured output as a tool, which they never run or answer."""
    if not isinstance(call.args, dict):
        return False
    # pydantic-ai and smolagents have a name for it, and LangChain uses that of the schema's class.
    if call.name.startswith(("final_result", "final_answer")):
        return True
    if must_call and (len(must_call) == 1 or call.name[:1].isupper()):
        return True
    return bool(call.args) and as_value(answer) == call.args
