"""The builtin agent, with tools that the provider runs."""

import pytest

from passgate.models.formats import chat
from passgate.models.ledger import Ledger
from support.agents import Rig
from support.provider import FakeProvider, Raw, Say

USE = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"query": "q"}}
FOUND = {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": []}
ITEM = {"type": "web_search_call", "id": "ws_1", "status": "completed", "action": {"query": "q"}}
LISTED = {"id": "srvtoolu_1", "function": {"name": "web_search", "arguments": '{"query": "q"}'}}


def searched(body):
    if "content" in body:
        body["content"][:0] = [USE, FOUND]
    elif "output" in body:
        body["output"].insert(0, ITEM)
    else:
        message = body["choices"][0]["message"]
        message["tool_calls"] = [LISTED, *message.get("tool_calls", ())]
        message["provider_specific_fields"] = {"web_search_results": [FOUND]}


def builtin(scratch, api, *replies, **agent):
    with FakeProvider(*replies) as fake:
        return Rig(scratch, {"agent": agent}).live(fake.env(api)), fake.requests


def calls(evidence):
    return [(call.name, call.is_error) for call in evidence.tools]


SENT = {"anthropic": USE, "openai-responses": ITEM, "openai-chat": LISTED}


@pytest.mark.parametrize("api", SENT)
def test_a_finished_search_is_owed_no_answer(scratch, api):
    attempt, seen = builtin(scratch, api, Say("Lyon", edit=searched), "another")
    assert (attempt.evidence.response, len(seen)) == ("Lyon", 1)
    assert calls(attempt.evidence) == [("web_search", False)]


@pytest.mark.parametrize("api", SENT)
def test_a_search_beside_a_call_goes_back_as_it_came(scratch, api):
    both = Say(calls=[("write_file", {"path": "a", "content": "b"})], edit=searched)
    attempt, seen = builtin(scratch, api, both, "done")
    assert calls(attempt.evidence) == [("web_search", False), ("write_file", False)]
    assert [each.call_id for each in seen[1].results] == ["id_1_0"]
    assert str(SENT[api]) in str(seen[1].body)


def test_a_paused_turn_goes_on_within_the_limit_of_turns(scratch):
    paused = Raw({"content": [USE], "stop_reason": "pause_turn"})
    rest = Say("Lyon", edit=lambda body: body["content"].insert(0, FOUND))
    attempt, seen = builtin(scratch, "anthropic", paused, rest)
    assert (attempt.evidence.response, calls(attempt.evidence)) == ("Lyon", [("web_search", False)])
    assert seen[1].body["messages"][-1] == {"role": "assistant", "content": [USE]}
    assert "out of turns" in builtin(scratch, "anthropic", paused, max_turns=2)[0].failure


def test_the_tools_that_google_runs_are_calls_too(scratch):
    def ran(body):
        candidate = body["candidates"][0]
        candidate["groundingMetadata"] = {"webSearchQueries": ["q"]}
        page = {"retrievedUrl": "u", "urlRetrievalStatus": "URL_RETRIEVAL_STATUS_ERROR"}
        candidate["urlContextMetadata"] = {"urlMetadata": [page]}
        candidate["content"]["parts"][:0] = [
            {"executableCode": {"code": "print(2)"}},
            {"codeExecutionResult": {"outcome": "OUTCOME_OK", "output": "2"}},
        ]

    attempt, seen = builtin(scratch, "gemini", Say("Lyon", edit=ran))
    assert (attempt.evidence.response, len(seen)) == ("Lyon", 1)
    made = [("google_search", False), ("url_context", True), ("code_execution", False)]
    assert calls(attempt.evidence) == made


def test_a_call_in_chats_older_form_is_seen():
    ledger, call = Ledger(), {"name": "refund", "arguments": "{}"}
    ledger.note(chat.read({"choices": [{"message": {"function_call": call}}]}))
    answer = {"role": "function", "name": "refund", "content": "done"}
    ledger.note_request(chat.history({"messages": [answer]}))
    assert calls(ledger.evidence()) == [("refund", False)]
