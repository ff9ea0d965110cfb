"""Tasks from the messages of other SDKs, and from logs that hold several sessions."""

import json

import pytest

ARGS, PAID = {"order": "A7"}, {"paid": 5}


def said(role, content, **more):
    return {"role": role, "content": content, **more}


def vercel(kind, call_id, name, **more):
    return {"type": kind, "toolCallId": call_id, "toolName": name, **more}


def invocation(call_id, name, result):
    return {"state": "result", "toolCallId": call_id, "toolName": name, "args": ARGS} | {
        "result": result
    }


def with_vercel(arguments, found, refused):
    return [
        said("user", [{"type": "text", "text": "Refund A7."}]),
        said("assistant", [vercel("tool-call", "a", "find", **arguments)]),
        said("tool", [vercel("tool-result", "a", "find", **found)]),
        said("assistant", [vercel("tool-call", "b", "refund", **arguments)]),
        said("tool", [vercel("tool-result", "b", "refund", **refused)]),
        said("assistant", [{"type": "reasoning", "text": "Hm."}, {"type": "text", "text": "No."}]),
    ]


def use(call_id, name):
    return {"toolUse": {"toolUseId": call_id, "name": name, "input": ARGS}}


def used(call_id, content, **more):
    return said("user", [{"toolResult": {"toolUseId": call_id, "content": [content], **more}}])


LANGCHAIN = [
    {"type": "human", "content": "Refund A7."},
    {"type": "ai", "content": "", "tool_calls": [{"id": "a", "name": "find", "args": ARGS}]},
    {"type": "tool", "content": json.dumps(PAID), "tool_call_id": "a", "status": "success"},
    {
        "type": "ai",
        "content": [{"type": "tool_use", "id": "b", "name": "refund", "input": ARGS}],
        "tool_calls": [{"id": "b", "name": "refund", "args": ARGS}],
    },
    {"type": "tool", "content": "Error: late", "tool_call_id": "b", "status": "error"},
    {"type": "ai", "content": "No."},
]
INVOCATIONS = [invocation("a", "find", PAID), invocation("b", "refund", "Error: late")]
ON_SCREEN = [
    {"type": "step-start"},
    {"type": "tool-find", "toolCallId": "a", "input": ARGS, "output": PAID},
    vercel("dynamic-tool", "b", "refund", input=ARGS, errorText="Error: late"),
    {"type": "source-url", "url": "https://example.com"},
    {"type": "text", "text": "No."},
]
ASKING = said("user", "Refund A7.")
LOGS = {
    "vercel": with_vercel(
        {"input": ARGS},
        {"output": {"type": "json", "value": PAID}},
        {"output": {"type": "error-text", "value": "Error: late"}},
    ),
    "vercel 4": with_vercel(
        {"args": ARGS}, {"result": PAID}, {"result": "Error: late", "isError": True}
    ),
    "vercel's interface": [ASKING, {"role": "assistant", "parts": ON_SCREEN}],
    "vercel 4's interface": [ASKING, said("assistant", "No.", toolInvocations=INVOCATIONS)],
    "bedrock": {
        "system": [{"text": "Be kind."}],
        "messages": [
            said("user", [{"text": "Refund A7."}, {"cachePoint": {"type": "default"}}]),
            said("assistant", [{"reasoningContent": {"reasoningText": {}}}, use("a", "find")]),
            used("a", {"json": PAID}),
            said("assistant", [use("b", "refund")]),
            used("b", {"text": "Error: late"}, status="error"),
        ],
        "output": {"message": said("assistant", [{"text": "No."}])},
    },
    "langchain": LANGCHAIN,
    "langchain's history": [{"type": each["type"], "data": each} for each in LANGCHAIN],
    "langchain's dump": [{"lc": 1, "type": "constructor", "kwargs": each} for each in LANGCHAIN],
}


@pytest.mark.parametrize("dialect", LOGS)
def test_every_dialect_gives_the_same_task(drafts, dialect):
    task = drafts.one(LOGS[dialect])
    assert (task.prompt, task.turns) == ("Refund A7.", [])
    assert [step.text for step in task.script] == [None, None, "No."]
    assert [(e.name, e.args, e.result, e.is_error) for e in task.samples[0].tools] == [
        ("find", ARGS, PAID, False),
        ("refund", ARGS, "Error: late", True),
    ]


@pytest.mark.parametrize(
    "reply",
    [
        said("assistant", "No."),
        {"choices": [{"message": said("assistant", "No.")}]},
    ],
)
def test_a_request_may_hold_its_reply(drafts, reply):
    assert drafts.story({"messages": [ASKING]} | reply) == [(["Refund A7."], [["No."]])]


def test_a_call_that_cannot_be_read_is_not_taken_for_words(drafts):
    log = [ASKING, said("assistant", [{"type": "tool-request", "name": "find"}])]
    assert "message 2: passgate does not read a 'tool-request' part" in drafts.refusal(log)


def mixed(label):
    speakers = ["user", "user", "assistant", "assistant"]
    return [said(role, text, **label(text[0])) for role, text in zip(speakers, TEXTS, strict=True)]


TEXTS = ["1?", "2?", "2.", "1."]
SESSIONS = mixed(lambda name: {"session_id": name})


@pytest.mark.parametrize(
    "log",
    [
        "".join(json.dumps(each) + "\n" for each in SESSIONS).encode(),
        {"messages": SESSIONS},
        mixed(lambda name: {"chatId": int(name), "sessionId": "same"}),
        mixed(lambda name: {"session": float(name)}),
        mixed(lambda name: {"metadata": {"thread_id": name}}),
    ],
)
def test_the_messages_of_several_sessions_are_parted(drafts, log):
    assert drafts.story(log) == [(["1?"], [["1."]]), (["2?"], [["2."]])]


def test_a_doubt_about_the_sessions_is_told(drafts):
    assert "message 5: the message has no 'session_id'" in drafts.refusal([*SESSIONS, ASKING])
    drafts.one(mixed(lambda name: {"ticket_id": name}))
    assert "messages that differ in 'ticket_id' are read as one conversation" in drafts.warnings
