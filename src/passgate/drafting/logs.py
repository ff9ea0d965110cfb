"""Find the conversations in a chat log or a trace, which are told apart by content."""

import logging
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from passgate.drafting.bodies import KEYS, chains, read_chain
from passgate.drafting.conversation import Conversation, Entry, conversation_of
from passgate.drafting.messages import is_message, read_messages
from passgate.drafting.reading import Value, read_values
from passgate.drafting.sessions import sessions
from passgate.drafting.spans import is_trace, spans_of
from passgate.drafting.traces import NO_CONTENT, logs_of
from passgate.errors import InputError
from passgate.records.wording import count
from passgate.suite.tasks import MOST_TURNS

_KNOWN = (
    "passgate drafts from the messages of OpenAI, Anthropic, Gemini, Bedrock, LangChain and the "
    "Vercel AI SDK (a list, or a request's body), from OpenTelemetry spans, and from its own run "
    "files"
)
log = logging.getLogger(__name__)

Log = Callable[[], list[Entry]]
"""It is read only if it is wanted, so that a mistake in another does not stand in its way."""


def read_conversations(path: Path, wanted: int | None) -> Iterator[tuple[str, Conversation]]:
    """Each comes with what sets its id apart from those of the others in the file."""
    logs = dict(enumerate(_logs(path), start=1))
    if wanted and wanted not in logs:
        held = count(len(logs), "conversation")
        raise InputError(path, f"there is no conversation {wanted}; the file holds {held}")
    chosen = [wanted] if wanted else list(logs)
    usable = 0
    for number in chosen:
        suffix, place = (f"-{number}", f", conversation {number}") if len(logs) > 1 else ("", "")
        conversation = conversation_of(_read(path, logs[number]), path.name + place)
        if not (flaw := _flaw(conversation)):
            usable += 1
            yield suffix, conversation
        elif len(chosen) == 1:
            raise InputError(path, f"conversation {number} {flaw}")
        else:
            log.warning("%s: conversation %d %s, and is left out", path, number, flaw)
    if not usable:
        raise InputError(path, "none of its conversations can be a task")


def _read(path: Path, entries: Log) -> list[Entry]:
    try:
        return entries()
    except RecursionError as error:
        raise InputError(path, "a message is nested too deeply") from error


def _flaw(conversation: Conversation) -> str | None:
    if len(conversation.turns) > 1 + MOST_TURNS:
        return f"has {len(conversation.turns):,} turns, over a task's limit of {1 + MOST_TURNS}"
    return None if conversation.turns else "has no message of the user"


def _logs(path: Path) -> list[Log]:
    values = [each for value in read_values(path) for each in _unlisted(value)]
    if not values:
        raise InputError(path, f"the file is empty. {_KNOWN}")
    if is_trace(values[0]):
        if logs := logs_of(spans_of(values)):
            return [entries.copy for entries in logs]
        raise InputError(path, NO_CONTENT)
    if _is_single(values[0]):
        return [partial(read_messages, each) for each in sessions(values)]
    if not (values[0].has(*KEYS) or isinstance(values[0].data, list)):
        raise values[0].mistake(f"the format is unknown. {_KNOWN}")
    if len(values) == 1 and len(parted := sessions(_listed_messages(values[0]))) > 1:
        return [partial(read_messages, each) for each in parted]
    return [partial(read_chain, chain) for chain in chains(values)]


def _unlisted(value: Value) -> list[Value]:
    """A list of conversations or of spans is the same as one on each line."""
    items = value.members("item")
    return items if isinstance(value.data, list) and not any(map(_is_single, items)) else [value]


def _listed_messages(value: Value) -> list[Value]:
    listed = value.data["messages"] if value.has("messages") else value.data
    return value._replace(data=listed).members("message")


def _is_single(value: Value) -> bool:
    """A request that holds its reply can have a role too."""
    return is_message(value) and not value.has("messages")
