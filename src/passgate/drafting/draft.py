"""Write conversations as tasks, with comments that say what to edit."""

import json
import logging
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from passgate.drafting.conversation import Conversation, LoggedStep, LoggedTurn
from passgate.drafting.redacting import Redactor
from passgate.drafting.yaml_text import carried, comment, entry, list_item
from passgate.errors import InputError
from passgate.host.files import MEGABYTE
from passgate.host.json_text import as_text
from passgate.host.keys import REDACTED
from passgate.models.wire import Json
from passgate.records import Split, ToolCall
from passgate.suite.documents import FILE_LIMIT

_PHRASE = re.compile(r"\S.{0,59}(?!\S)|\S{1,60}")
_ADVICE = {
    "outcome": "Replace this with what a right answer must hold.",
    "behavior": "These are the calls that were made. In a failure they are what went wrong:\n"
    "correct them, or forbid one with tool_not_called under constraints.\n"
    "Keep only the calls and arguments that matter, and add an outcome for the answer.",
    "script": "The model's replies as they were. Correct them to what should have happened.",
    "samples": "What happened. If it was a failure, expect passed: false, and edit the checks\n"
    "until `passgate check` agrees.",
}
log = logging.getLogger(__name__)


def draft(path: Path, named: Iterable[tuple[str, Conversation]], redactor: Redactor) -> list[str]:
    """The YAML of a task for each id and conversation."""
    keyed, size = [], 0
    for name, conversation in named:
        keyed.append((_keys(name, conversation, redactor), conversation))
        # Writing YAML is slow, and JSON tells at once when there is far too much.
        size += len(json.dumps(keyed[-1][0], ensure_ascii=False, separators=(",", ":")))
        _check_size(path, size, len(keyed))
    tasks = [_written(task, conversation, redactor) for task, conversation in keyed]
    _check_size(path, len(task_file(tasks).encode()), len(tasks))
    if redactor.found:
        log.warning("%s: keys were replaced with %s", path, REDACTED)
    return tasks


def task_file(tasks: list[str]) -> str:
    return tasks[0] if len(tasks) == 1 else "\n".join(map(list_item, tasks))


def _check_size(path: Path, size: int, tasks: int) -> None:
    if size > FILE_LIMIT:
        cause = f"the draft would be over a task file's limit of {FILE_LIMIT // MEGABYTE} MB"
        advice = "choose one with --conversation" if tasks > 1 else "shorten the conversation"
        raise InputError(path, f"{cause}; {advice}")


def _keys(name: str, conversation: Conversation, redactor: Redactor) -> Json:
    turns = conversation.turns
    has_calls = any(turn.calls for turn in turns)
    return {
        "id": name,
        "source": conversation.source,
        "split": conversation.split.value if conversation.split is Split.HOLDOUT else None,
        "history": conversation.history,
        "prompt": turns[0].user,
        "turns": [turn.user for turn in turns[1:]],
        "outcome": None if has_calls else [_answer_check(turns, redactor)],
        "behavior": list(_call_checks(turns)),
        "script": [_step(step) for turn in turns for step in _script(turn)],
        "samples": [_sample(turns)],
    }


def _written(task: Json, conversation: Conversation, redactor: Redactor) -> str:
    turns = conversation.turns
    notes = (" ".join(redactor.text(note).split())[:300] for note in conversation.notes)
    advice = _ADVICE | {"prompt": "\n".join(dict.fromkeys(notes))}
    if open_turns := [str(n) for n, turn in enumerate(turns, start=1) if not turn.is_answered]:
        advice["script"] += f'\nNo answer ended turn {", ".join(open_turns)}, so text: "" does.'
    return "".join(
        (comment(advice[key]) if advice.get(key) else "") + entry(key, redactor.value(value))
        for key, value in task.items()
        if value
    )


def _answer_check(turns: list[LoggedTurn], redactor: Redactor) -> Json:
    for number, turn in reversed(list(enumerate(turns, start=1))):
        # The stump of a key that was cut could not be recognised afterwards.
        if phrase := _PHRASE.search(redactor.text(turn.response)):
            where = {"turn": number} if number < len(turns) else {}
            return {"type": "contains", **where, "value": phrase[0].strip()}
    return {"type": "regex", "value": r"\S"}


def _call_checks(turns: list[LoggedTurn]) -> Iterator[Json]:
    """Not `tool_called`, which would fail the script wherever a logged call failed."""
    for number, turn in enumerate(turns, start=1):
        if turn.calls:
            calls = [
                call if isinstance(call.get("args"), dict) else {"name": call["name"]}
                for call in map(_call, turn.calls)
            ]
            yield {"type": "trajectory", **({"turn": number} if turns[1:] else {}), "calls": calls}


def _script(turn: LoggedTurn) -> list[LoggedStep]:
    return turn.steps if turn.is_answered else [*turn.steps, LoggedStep()]


def _step(step: LoggedStep) -> Json:
    text: Json = {"text": step.text} if step.text or not step.calls else {}
    return text | ({"calls": [_call(call) for call in step.calls]} if step.calls else {})


def _call(call: ToolCall) -> Json:
    args = carried(call.args) if isinstance(call.args, dict) else as_text(call.args or "")
    return {"name": call.name or "unnamed"} | ({"args": args} if args else {})


def _sample(turns: list[LoggedTurn]) -> Json:
    logged = [
        ({"tools": [_answered(call) for call in turn.calls]} if turn.calls else {})
        | {"response": turn.response}
        for turn in turns
    ]
    passes = any(turn.calls or turn.response.strip() for turn in turns)
    evidence = {"turns": logged} if logged[1:] else logged[0]
    return {"name": "as it happened", "expect": {"passed": passes}} | evidence


def _answered(call: ToolCall) -> Json:
    result = {} if call.result is None else {"result": carried(call.result)}
    return _call(call) | result | ({"is_error": True} if call.is_error else {})
