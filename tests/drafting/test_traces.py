"""Tasks from OpenTelemetry spans. Real instrumentations wrote those in `traces/`."""

import gzip
import json
from pathlib import Path

import pytest

TRACES = Path(__file__).parent / "traces"
ECHO = '{"refund":{"refunded":"a"}}'


def recorded(name):
    return (TRACES / f"{name}.json.gz").read_bytes()


def said(role, text):
    return {"role": role, "parts": [{"type": "text", "content": text}]}


def span(number, asked, answer=None, trace="t", parent=None, **attributes):
    """`asked` alternates between the user and the assistant, and ends with the user."""
    roles = ["user", "assistant"] * len(asked)
    inputs = [*map(said, roles, reversed(asked))][::-1]
    attributes["gen_ai.input.messages"] = json.dumps(inputs)
    if answer:
        attributes["gen_ai.output.messages"] = json.dumps([said("assistant", answer)])
    return {
        "name": "chat",
        "context": {"trace_id": trace, "span_id": str(number)},
        "parent_id": parent,
        "start_time": f"2026-01-05T10:00:{number:02}Z",
        "attributes": attributes,
    }


@pytest.mark.parametrize("form", ["otlp", "console"])
@pytest.mark.parametrize(
    ("name", "answers", "order"),
    [
        ("pydantic-ai", [ECHO, ECHO], "a"),
        ("openllmetry-parts", ["Refunded.", "Welcome."], "A7"),
        ("openllmetry-flat", ["Refunded.", "Welcome."], "A7"),
    ],
)
def test_real_traces(drafts, name, answers, order, form):
    """The tool of the pydantic-ai agent runs another agent, whose talk is not the user's."""
    task = drafts.one(recorded(f"{name}.{form}"))
    assert (task.prompt, task.turns) == ("Refund A7.", ["Thanks!"])
    assert [step.text for step in task.script] == [None, *answers]
    [call] = task.samples[0].turns[0].tools
    assert (call.name, call.args, call.result) == ("refund", {"order": order}, {"refunded": order})


@pytest.mark.parametrize(
    "name",
    [
        "langsmith-openai.otlp",
        "langsmith-responses.console",
        "langsmith-anthropic.console",
        "langsmith-langchain.otlp",
        "phoenix-openai.otlp",
        "phoenix-responses.console",
        "phoenix-anthropic.console",
    ],
)
def test_real_traces_of_langsmith_and_phoenix(drafts, name):
    task = drafts.one(recorded(name))
    assert (task.prompt, task.turns) == ("Refund A7.", ["Thanks!"])
    first = "Let me see." if "anthropic" in name else None
    assert [step.text for step in task.script] == [first, "Refunded.", "Welcome."]
    [call] = task.samples[0].turns[0].tools
    assert (call.name, call.args, call.result) == ("refund", {"order": "A7"}, {"refunded": "A7"})


@pytest.mark.parametrize("form", ["otlp", "console"])
def test_a_span_that_lost_attributes_is_refused(drafts, form):
    assert "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT" in drafts.refusal(recorded(f"phoenix-dropped.{form}"))


def flat(number, attributes):
    texts = {f"gen_ai.prompt.{n}.content": f"{number}" for n in range(attributes)}
    return span(number, "", trace=str(number)) | {"attributes": texts}


def test_a_full_span_is_read_if_the_limit_was_raised_or_its_messages_are_whole(drafts):
    assert len(drafts.tasks([flat(1, 128), flat(2, 129)])) == 2
    others = {f"key{number}": 1 for number in range(126)}
    assert drafts.one(span(1, "a", "b", **others)).prompt == "a"


def test_messages_in_other_attributes_are_not_called_missing(drafts):
    unread = span(1, "a") | {"attributes": {"ai.prompt.messages": json.dumps([said("user", "a")])}}
    assert "in the attributes that passgate reads: gen_ai.input.messages" in drafts.refusal(unread)


def test_a_reply_in_an_unknown_format_is_refused_and_a_missing_one_is_not(drafts):
    asked = {"langsmith.span.kind": "llm", "gen_ai.prompt": '{"input": "a"}'}
    assert drafts.story(span(1, "") | {"attributes": asked}) == [(["a"], [[""]])]
    odd = span(1, "") | {"attributes": asked | {"gen_ai.completion": '{"said": "b"}'}}
    assert "gen_ai.completion: this is no reply of a format" in drafts.refusal(odd)


def test_a_trace_without_content_says_how_to_capture_it(drafts):
    assert "CAPTURE_MESSAGE_CONTENT" in drafts.refusal(recorded("no-content.otlp"))


def test_the_last_result_comes_from_the_tools_span(drafts):
    export = json.loads(gzip.decompress(recorded("pydantic-ai.otlp")))
    [scope] = export["resourceSpans"][0]["scopeSpans"]
    scope["spans"] = [scope["spans"][0], *(s for s in scope["spans"] if "tool" in s["name"])]
    assert drafts.one(export).samples[0].tools[0].result == {"refunded": "a"}


SESSION = {"gen_ai.conversation.id": "s"}
TWO_TURNS = [(["a", "c"], [["b"], ["d"]])]
CASES = {
    "out of order": ([span(2, "abc", "d"), span(1, "a", "b")], TWO_TURNS),
    "a retry": ([span(1, "a"), span(2, "a", "b"), span(3, "abc"), span(4, "abc", "d")], TWO_TURNS),
    "a window": ([span(1, "a", "b"), span(2, "bc", "d")], TWO_TURNS),
    "kept by the provider": (
        [span(1, "a", "b", **SESSION), span(2, "c", "d", "u", **SESSION)],
        TWO_TURNS,
    ),
    "an agent's summary": ([span(1, "c", "d"), span(2, "abc", "d", parent="1")], TWO_TURNS),
    "two users who begin alike": (
        [span(1, "a", "b"), span(2, "a", "b", "u"), span(3, "abc", "d"), span(4, "abc", "d", "u")],
        TWO_TURNS * 2,
    ),
    "a guardrail": (
        [span(1, "a", "b"), span(2, "x", "y"), span(3, "abc", "d")],
        [*TWO_TURNS, (["x"], [["y"]])],
    ),
    "its own parent": ([span(1, "abc", "d", parent="1")], TWO_TURNS),
}


@pytest.mark.parametrize("case", CASES)
def test_requests_are_pieced_together(drafts, case):
    spans, expected = CASES[case]
    assert drafts.story(spans) == expected


def test_messages_may_be_structured_and_in_an_event(drafts):
    def pairs(**values):
        return {"kvlistValue": {"values": [{"key": k, "value": v} for k, v in values.items()]}}

    part = pairs(type={"stringValue": "text"}, content={"stringValue": "a"})
    message = pairs(role={"stringValue": "user"}, parts={"arrayValue": {"values": [part]}})
    attribute = {"key": "gen_ai.input.messages", "value": {"arrayValue": {"values": [message]}}}
    spans = [{"traceId": "t", "spanId": "1", "events": [{"attributes": [attribute]}]}]
    assert drafts.one({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}).prompt == "a"


def test_an_attribute_that_was_cut_is_named(drafts):
    cut = span(1, "a") | {"attributes": {"gen_ai.input.messages": '[{"role": "us'}}
    assert "log:1: span 'chat': gen_ai.input.messages is not JSON" in drafts.refusal(cut)
