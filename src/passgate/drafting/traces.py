"""Piece conversations together from spans, each of which holds one request and its reply."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from passgate.drafting.attributes import exchange
from passgate.drafting.conversation import Entry, LoggedReply
from passgate.drafting.spans import Span
from passgate.host.json_text import as_text
from passgate.models.results import read_result
from passgate.models.wire import Result, Said
from passgate.records import Role

NO_CONTENT = (
    "no span has a message of a user in the attributes that passgate reads: "
    "gen_ai.input.messages, gen_ai.prompt.N.*, OpenInference's llm.input_messages.N.*, or "
    "LangSmith's gen_ai.prompt. If it was recorded without content, record it again: set "
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY and "
    "OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental for OpenTelemetry's own "
    "instrumentations, TRACELOOP_TRACE_CONTENT=true for OpenLLMetry, or include_content=True "
    "for pydantic-ai"
)
_KIND_KEYS = (
    "gen_ai.operation.name",
    "llm.request.type",
    "traceloop.span.kind",
    "openinference.span.kind",
)
_DEEPEST = 200
"""Also ends the walk where parents form a loop."""


class _TracedRequest(NamedTuple):
    span: Span
    asked: list[Entry]
    answered: list[Entry]


@dataclass(eq=False)
class _Thread:
    entries: list[Entry]
    last: Span


def logs_of(spans: Sequence[Span]) -> list[list[Entry]]:
    """In the order in which they began. Empty if no message was captured."""
    threads: list[_Thread] = []
    by_words: dict[tuple[str | None, int], list[_Thread]] = defaultdict(list)
    by_session: dict[str, _Thread] = {}
    for span, inputs, outputs in _requests(spans):
        name = _conversation(span)
        replies = [
            place for place, each in enumerate(inputs, start=1) if isinstance(each, LoggedReply)
        ]
        seen = replies[-1] if replies else 0
        # A request repeats all that went before it, and a retry repeats the request.
        if earlier := by_words[name, _words(inputs)] or by_words[name, _words(inputs[:seen])]:
            thread = earlier.pop()
            thread.entries = inputs + outputs
        elif (latest := by_session.get(name or span.trace)) and _goes_on(latest, span, inputs):
            thread = latest
            by_words[name, _words(thread.entries)].remove(thread)
            thread.entries += inputs[seen:] + outputs
        else:
            threads.append(thread := _Thread(inputs + outputs, span))
        thread.last, by_session[name or span.trace] = span, thread
        by_words[name, _words(thread.entries)].append(thread)
    results = {(span.trace, each.call_id): each for span in spans if (each := _result(span))}
    logs = [[*thread.entries, *_last_results(thread, results)] for thread in threads]
    return [log for log in logs if any(isinstance(each, Said) and _is_talk(each) for each in log)]


def _requests(spans: Sequence[Span]) -> list[_TracedRequest]:
    """Not those that a tool made, and not an agent's span that only sums up those below it."""
    by_id = {(span.trace, span.id): span for span in spans}
    requests, above = [], set[tuple[str, str]]()
    for span in sorted(by_id.values(), key=lambda span: span.start):
        lineage = list(_lineage(span, by_id))
        if any(map(_is_aside, lineage)):
            continue
        request = _TracedRequest(span, *exchange(span))
        if any(map(_is_talk, request.asked)):
            requests.append(request)
            above |= {(each.trace, each.id) for each in lineage[1:]}
    return [each for each in requests if (each.span.trace, each.span.id) not in above]


def _lineage(span: Span, by_id: dict[tuple[str, str], Span]) -> Iterator[Span]:
    for _ in range(_DEEPEST):
        yield span
        if (parent := by_id.get((span.trace, span.parent or ""), span)) is span:
            return
        span = parent


def _is_aside(span: Span) -> bool:
    kinds = ("execute_tool", "tool", "embeddings", "embedding")
    return any(str(span.attributes.get(key)).lower() in kinds for key in _KIND_KEYS)


def _is_talk(entry: Entry) -> bool:
    return not (isinstance(entry, Said) and entry.role is Role.SYSTEM)


def _conversation(span: Span) -> str | None:
    name = span.attributes.get("gen_ai.conversation.id")
    return as_text(name) if name else None


def _words(entries: Sequence[Entry]) -> int:
    """Without what agents rewrite between requests: the system prompt, ids and old results."""
    return hash(
        tuple(
            (each.text.strip(), repr([call[1:] for call in getattr(each, "calls", [])]))
            for each in entries
            if _is_talk(each) and not isinstance(each, Result)
        )
    )


def _goes_on(thread: _Thread, span: Span, inputs: list[Entry]) -> bool:
    """For an agent that sends only the latest messages, or leaves the rest with the provider."""
    if replies := [each for each in inputs if isinstance(each, LoggedReply)]:
        return _words(replies[-1:]) == _words(thread.entries[-1:])
    return isinstance(next(filter(_is_talk, inputs)), Result) or span.trace != thread.last.trace


def _result(span: Span) -> Result | None:
    call_id, content = (span.attributes.get(f"gen_ai.tool.call.{key}") for key in ("id", "result"))
    return None if content is None else read_result(call_id, as_text(content))


def _last_results(thread: _Thread, results: dict[tuple[str, str], Result]) -> list[Result]:
    """No request shows the results of the last calls, but the tools' own spans may."""
    last = thread.entries[-1]
    keys = (
        [(thread.last.trace, call.id) for call in last.calls]
        if isinstance(last, LoggedReply)
        else []
    )
    return [results[key] for key in keys if key in results]
