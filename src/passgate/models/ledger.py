"""Turn a conversation into evidence: its transcript, and each call paired with its result."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

from passgate.host.json_text import as_text
from passgate.host.patterns import finds
from passgate.models.wire import Result, Said, Turn, as_value
from passgate.records import Evidence, Message, Role, ToolCall

Entry = Said | Result | Turn


class Ledger:
    def __init__(self) -> None:
        self._requests: list[list[Entry]] = []
        self._seen: Counter[tuple[str, str]] = Counter()

    def note(self, *entries: Entry) -> None:
        self._requests.append(list(entries))

    def note_request(self, history: Iterable[Said | Result]) -> list[Entry]:
        """Note what no earlier request held. The reply belongs at the end of the returned list."""
        counts: Counter[tuple[str, str]] = Counter()
        new: list[Entry] = []
        for entry in history:
            key = (
                entry.role if isinstance(entry, Said) else entry.call_id or entry.name or "",
                entry.text,
            )
            counts[key] += 1
            if counts[key] > self._seen[key]:
                new.append(entry)
        self._seen |= counts
        self._requests.append(new)
        return new

    def evidence(self, answer: str | None = None, error_patterns: Sequence[str] = ()) -> Evidence:
        """`answer` is that of an agent which ended well, and so may have given structured output.

        Raises RunnerError if a pattern takes too long.
        """
        pairing = _Pairing(error_patterns)
        for entries in self._requests:
            for entry in entries:
                pairing.add(entry)
        outputs = [] if answer is None else pairing.take_outputs(answer)
        return Evidence(tools=pairing.calls, outputs=outputs, transcript=pairing.transcript)


class _Open(NamedTuple):
    """A call that has had no result."""

    call: int
    message: int
    must_call: Sequence[str]


class _Pairing:
    def __init__(self, error_patterns: Sequence[str]) -> None:
        self._error_patterns = error_patterns
        self.calls: list[ToolCall] = []
        self.transcript: list[Message] = []
        self._unanswered: dict[str, list[_Open]] = {}

    def add(self, entry: Entry) -> None:
        if isinstance(entry, Result):
            self._answer(entry)
        elif isinstance(entry, Turn):
            self._turn(entry)
        elif entry.text:
            self.transcript.append(Message(role=entry.role, text=entry.text))

    def take_outputs(self, answer: str) -> list[ToolCall]:
        """Takes out of `calls` those that were only the form of an answer."""
        outputs: dict[int, ToolCall] = {}
        for each in sorted(chain.from_iterable(self._unanswered.values())):
            call = self.calls[each.call]
            if _is_output(call, each.must_call, answer):
                outputs[each.call] = ToolCall(name=call.name, args=call.args)
                self.transcript[each.message] = Message(
                    role=Role.ASSISTANT, text=as_text(call.args)
                )
        self.calls = [call for index, call in enumerate(self.calls) if index not in outputs]
        return list(outputs.values())

    def _turn(self, turn: Turn) -> None:
        self.add(Said(Role.ASSISTANT, turn.text))
        for call in turn.calls:
            waiting = _Open(len(self.calls), len(self.transcript), turn.must_call)
            self._unanswered.setdefault(call.id, []).append(waiting)
            self.calls.append(ToolCall(name=call.name, args=call.args, is_error=True))
            self.transcript.append(Message(role=Role.CALL, text=as_text(call.args), tool=call.name))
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
            for each in waiting:
                if result.name in (None, self.calls[each.call].name):
                    waiting.remove(each)
                    return self._complete(each.call, result)
        return None

    def _complete(self, index: int, result: Result) -> None:
        name, args = self.calls[index].name, self.calls[index].args
        failed = result.is_error or any(finds(each, result.text) for each in self._error_patterns)
        self.calls[index] = ToolCall(name=name, args=args, result=result.value, is_error=failed)
        self.transcript.append(
            Message(role=Role.RESULT, text=result.text, tool=name, is_error=failed)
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
