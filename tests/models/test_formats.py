"""Reading and writing the wire formats."""

import json

import httpx
import pytest
from httpx_sse import EventSource
from hypothesis import given, settings
from hypothesis import strategies as st

from passgate.models.formats import FORMATS, anthropic, chat, responses
from passgate.models.ledger import Ledger
from passgate.models.results import read_result
from passgate.models.wire import Call, Event, Result
from passgate.records import Usage
from support.projects import SHARED, needs_shared

WIRE = SHARED / "data/wire"
LLAMA = {"chat_completions": chat, "responses": responses, "messages": anthropic}


def assemble(wire, stream):
    response = httpx.Response(200, headers={"content-type": "text/event-stream"}, content=stream)
    events = [Event(each.event, each.data) for each in EventSource(response).iter_sse()]
    payloads = [{} if event.data == "[DONE]" else json.loads(event.data) for event in events]
    closing = [wire.closes(*pair) for pair in zip(events, payloads, strict=True)]
    assert not any(closing[:-1]) and (closing[-1] or wire.finishes(payloads[-1]))
    return wire.assemble(payloads)


def streamed(wire, reply):
    return assemble(wire, b"".join(event.encode() for event in wire.events(reply)))


def overheard(wire, exchanges):
    ledger = Ledger()
    for request, reply in exchanges:
        ledger.note_request(wire.history(request)).append(wire.read(reply))
    return ledger.evidence().tools


@needs_shared
@pytest.mark.parametrize("name", LLAMA)
def test_real_replies_give_the_right_call_and_usage_plain_and_streamed(name):
    wire = LLAMA[name]
    plain = wire.read(json.loads((WIRE / f"llama-cpp-{name}.json").read_text()))
    stream = wire.read(assemble(wire, (WIRE / f"llama-cpp-{name}.sse").read_bytes()))
    for turn in plain, stream:
        assert [call[1:3] for call in turn.calls] == [("inspect_file", {"file": "sample.ts"})]
    assert plain.usage == Usage(input_tokens=168, output_tokens=34, cached_tokens=167)
    assert stream.usage == (None if wire is chat else plain.usage)


@needs_shared
@pytest.mark.parametrize(
    ("name", "calls", "tokens"),
    [
        ("tool-error", [("get_weather", True, True)], 656 + 74 + 760 + 63),
        ("tool-use", [("get_weather", False, True), ("get_weather", True, False)], 1709),
        (
            "server-and-client-tool",
            [
                ("code_execution", True, False),
                ("get_weather", False, True),
                ("get_weather", True, False),
            ],
            3182 + 237,
        ),
    ],
)
def test_real_anthropic_exchanges(name, calls, tokens):
    recorded = json.loads((WIRE / f"anthropic-{name}.json").read_text())
    tools = overheard(anthropic, [(each["request"], each["response"]) for each in recorded])
    assert [(call.name, call.is_error, call.result is not None) for call in tools] == calls
    assert sum(anthropic.read(each["response"]).usage.tokens for each in recorded) == tokens
    for each in recorded:
        assert streamed(anthropic, each["response"]) == each["response"]


@needs_shared
def test_real_chat_transcripts_pair_every_call_with_its_result():
    for trial in json.loads((WIRE / "openai-tau-airline-task13.json").read_text()):
        messages = trial["traj"]
        ends = [*messages, {"role": "assistant"}]
        exchanges = [
            ({"messages": messages[:index]}, {"choices": [{"message": message}]})
            for index, message in enumerate(ends)
            if message["role"] == "assistant"
        ]
        results = [message for message in messages if message["role"] == "tool"]
        assert [(call.name, call.is_error) for call in overheard(chat, exchanges)] == [
            (result["name"], result["content"].startswith("Error:")) for result in results
        ]


@pytest.mark.parametrize("wire", FORMATS.values())
@settings(max_examples=30)
@given(st.text(), st.lists(st.dictionaries(st.text(), st.text() | st.integers()), max_size=3))
def test_a_reply_survives_being_streamed(wire, text, arguments):
    calls = [Call(f"id{number}", "tool", args) for number, args in enumerate(arguments)]
    reply = wire.compose("reply", text, calls)
    turn = wire.read(streamed(wire, reply))
    if wire is FORMATS["gemini"]:  # Its calls have no ids.
        calls = [call._replace(id="") for call in calls]
    assert (turn.text, turn.calls) == (text, calls)


def test_thinking_survives_being_streamed_and_is_sent_back():
    thinking = {"type": "thinking", "thinking": "Let me see.", "signature": "abc"}
    reply = anthropic.compose("reply", "", [Call("a", "tool", {})])
    reply["content"].insert(0, thinking)
    repeated, _ = anthropic.follow_up(streamed(anthropic, reply), [read_result("a", "ok")])
    assert repeated["content"] == reply["content"]


@pytest.mark.parametrize("index", [{}, {"index": 0}])
def test_chat_calls_are_kept_apart_without_a_usable_index(index):
    pieces = [
        {"id": "a", "function": {"name": "one", "arguments": '{"x"'}},
        {"id": "", "function": {"arguments": ": 1}"}},
        {"id": "b", "function": {"name": "two", "arguments": {"y": 2}}},
    ]
    chunks = [{"choices": [{"delta": {"tool_calls": [piece | index]}}]} for piece in pieces]
    calls = chat.read(chat.assemble(chunks)).calls
    assert calls == [Call("a", "one", {"x": 1}), Call("b", "two", {"y": 2})]


def test_results_pair_with_calls_that_have_no_id():
    reply = chat.compose("reply", "", [Call("", "tool", {})])
    own, blank = [{"role": "tool", "tool_call_id": id_, "content": "ok"} for id_ in ("own", "")]
    requests = [[], [own], [own, blank], [own, blank, blank]]
    calls = overheard(chat, [({"messages": messages}, reply) for messages in requests])
    assert [call.is_error for call in calls] == [False, False, False, True]


def test_tools_that_the_provider_runs_are_calls_too():
    search = {"type": "web_search_call", "id": "w", "status": "completed", "action": {"q": "x"}}
    remote = {"type": "mcp_call", "id": "m", "name": "ask", "arguments": "{}", "error": "down"}
    calls = overheard(responses, [({"input": "hi"}, {"output": [search, remote]})])
    assert [(c.name, c.args, c.is_error) for c in calls] == [
        ("web_search", {"q": "x"}, False),
        ("ask", {}, True),
    ]


@pytest.mark.parametrize(
    ("content", "is_error"),
    [
        ("Error: no such file", True),
        ("ValueError('bad')", True),
        ("Traceback (most recent call last):", True),
        ("An error occurred while running the tool.", True),
        ('{"error": "no"}', True),
        ([{"type": "text", "text": '{"isError": true}'}], True),
        ('{"error": null, "rows": 3}', False),
        ("Error handling, a guide", False),
        ("3 passed, 1 error: see above", False),
    ],
)
def test_a_tool_error_is_recognised_without_a_flag(content, is_error):
    assert read_result("id", content).is_error is is_error


def test_results_without_ids_go_to_the_calls_of_their_own_conversation():
    wire, ledger, replies = FORMATS["gemini"], Ledger(), {}
    for part in "abc":
        replies[part] = wire.compose("r", "", [Call("", "run", {"part": part})])
        ledger.note(wire.read(replies[part]))
    for part, text in [("c", "Error: no"), ("b", "fine"), ("a", "fine")]:
        messages = wire.follow_up(replies[part], [Result("", text, text, False)])
        ledger.note_request(wire.history({"contents": messages}))
    assert [call.is_error for call in ledger.evidence().tools] == [False, False, True]
