"""Tasks from the formats that have no chat messages."""

import pytest

from passgate.models.formats import FORMATS
from passgate.models.results import read_result
from passgate.models.wire import Call

CALLS = [Call("a", "find", {"order": "A7"}), Call("b", "refund", {})]
RESULTS = [read_result("a", '{"paid": 5}'), read_result("b", "Error: too late")]
ASKING = {"role": "user", "content": "Refund A7."}
STORY = [(["Refund A7."], [["Let me see.", "find", "refund"], ["Too late."]])]


def outcomes(task):
    return [(each.name, each.args, each.is_error) for each in task.samples[0].tools]


@pytest.mark.parametrize("wire", FORMATS.values(), ids=FORMATS)
def test_what_is_sent_in_any_format_of_the_gateway_can_be_drafted_from(drafts, wire):
    steps = wire.follow_up(wire.compose("r", "Let me see.", CALLS), RESULTS)
    messages = [ASKING, *steps, {"role": "assistant", "content": "Too late."}]
    body = wire.request("Be brief.", messages, ())
    [listed] = [each for each in body.values() if isinstance(each, list)]
    assert drafts.story(listed) == drafts.story(body) == STORY
    assert "The system prompt is left out" in drafts.text
    task = drafts.one(body)
    assert outcomes(task) == [("find", {"order": "A7"}, False), ("refund", {}, True)]
    assert task.samples[0].tools[0].result == {"paid": 5}


@pytest.mark.parametrize(
    ("api", "key"),
    [
        ("openai-responses", "previous_response_id"),
        ("gemini-interactions", "previous_interaction_id"),
    ],
)
def test_a_chain_of_requests_with_their_replies_is_one_conversation(drafts, api, key):
    wire = FORMATS[api]
    first = wire.compose("1", "Let me see.", CALLS)
    log = [
        first | {"input": "Refund A7."},
        wire.compose("2", "Hello.", []) | {"input": "Hi."},
        wire.compose("3", "Too late.", [])
        | {"input": wire.follow_up(first, RESULTS)[-2:], key: "1"},
    ]
    assert drafts.story(log) == [*STORY, (["Hi."], [["Hello."]])]


def test_googles_objects_are_read_as_its_client_dumps_them(drafts):
    from google.genai.types import Content, Part

    picture = Part.from_bytes(data=b"x", mime_type="image/png")
    history = [
        Content(role="user", parts=[Part(text="What is this?"), picture]),
        Content(role="model", parts=[Part(text="Hm.", thought=True), Part(text="A ")]),
        Content(
            role="model", parts=[Part(text="cat."), Part.from_function_call(name="t", args={})]
        ),
        Content(role="user", parts=[Part.from_function_response(name="t", response={"output": 1})]),
    ]
    task = drafts.one([each.model_dump(mode="json") for each in history])
    assert (task.prompt, task.script[0].text) == ("What is this?\n[inlineData]", "A cat.")
    assert task.samples[0].tools[0].result == 1


def test_the_providers_own_tools_are_calls_and_reasoning_is_left_out(drafts):
    asked = {"type": "user_input", "content": [{"type": "text", "text": "News?"}]}
    steps = [
        {"type": "thought", "signature": "x"},
        {"type": "google_search_call", "id": "s", "arguments": {"queries": ["news"]}},
        {"type": "google_search_result", "call_id": "s", "result": []},
    ]
    task = drafts.one({"input": "News?", "steps": [asked, *steps]})
    assert (task.prompt, outcomes(task)) == (
        "News?",
        [("google_search", {"queries": ["news"]}, False)],
    )
    search = {"type": "web_search_call", "id": "w", "status": "completed", "action": {"q": "x"}}
    task = drafts.one({"input": "News?", "output": [{"type": "reasoning"}, search]})
    assert outcomes(task) == [("web_search", {"q": "x"}, False)]


@pytest.mark.parametrize(
    ("log", "message"),
    [
        ({"input": 3}, "log:1: this is no request"),
        ([ASKING, {"type": "user_input", "content": 3}], "log:1: message 2: this is no item"),
        ([ASKING, {"type": "user_input", "content": [{"type": "text", "text": 3}]}], "no item"),
        ({"contents": [{"role": "model", "parts": [{"functionCall": {}}]}]}, "message 1: this is"),
    ],
)
def test_a_mistake_is_named(drafts, log, message):
    assert message in drafts.refusal(log)
