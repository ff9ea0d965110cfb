"""Replies that come with a 200 and are no answer, or no new one, and budgets that are spent."""

import asyncio
from contextlib import aclosing

import pytest

from passgate.blame.refusals import Cause, Refusal, is_answer, refusal, refusal_within
from passgate.errors import ProviderError
from passgate.host.deadline import Deadline
from passgate.models.asking import open_asker
from passgate.models.formats import FORMATS, chat, gemini
from passgate.models.provider import Provider
from passgate.models.requests import Request, Target
from passgate.models.waiting import Waits
from passgate.suite.endpoints import Endpoint
from passgate.suite.model_config import ModelConfig
from support.agents import Rig, run_suite
from support.grading import write_task
from support.provider import KEY, FakeProvider, Say, fail

every_format = pytest.mark.parametrize("api", FORMATS)
plain_and_streamed = pytest.mark.parametrize("streamed", [False, True])
EMPTY = Say("", usage=(0, 0))


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr("passgate.models.provider._FIRST_BACKOFF", 0)


def endpoint(fake, api):
    return Endpoint(ModelConfig(api=api, retries=1), "m", fake.url, KEY)


def send(api, streamed, *replies):
    """The turn or the refusal, the events that the agent got, and the number of tries."""
    wire, events = FORMATS[api], []
    body, path = wire.request(None, [{"role": "user", "content": "hi"}], ()), wire.PATH
    if wire is gemini:
        path = path.replace(":g", ":streamG") if streamed else path
    else:
        body["stream"] = streamed

    async def relay(event):
        events.append(event)

    async def run(fake):
        request = Request(wire, body, Target(path=path), relay if streamed else None)
        async with aclosing(Provider(endpoint(fake, api), patience=30)) as provider:
            try:
                return (await provider.send(request, Waits(Deadline(30)))).turn
            except Refusal as refused:
                return refused

    with FakeProvider(*replies) as fake:
        return asyncio.run(run(fake)), events, len(fake.requests)


def ending(reason, text=""):
    return Say(text, edit=lambda body: body["candidates"][0].update(finishReason=reason))


@every_format
@plain_and_streamed
def test_an_empty_reply_without_tokens_is_tried_again_unseen(api, streamed):
    turn, events, tries = send(api, streamed, EMPTY, "done")
    assert (turn.text, tries) == ("done", 2)
    assert not any("reply_1" in each.data for each in events)


@every_format
@pytest.mark.parametrize(("streamed", "usage"), [(False, (0, 0)), (True, (0, 0)), (False, None)])
def test_empty_replies_end_as_the_providers_error(api, streamed, usage):
    refused, events, tries = send(api, streamed, Say("", usage=usage))
    assert (refused.cause, events, tries) == (Cause.OUTAGE, [], 2)
    assert "empty" in str(refused)


@every_format
@pytest.mark.parametrize(("streamed", "usage"), [(False, (10, 0)), (True, (10, 0)), (True, None)])
def test_a_model_may_read_the_request_and_say_nothing(api, streamed, usage):
    turn, events, tries = send(api, streamed, Say("", usage=usage))
    assert (turn.text, turn.failure, bool(events), tries) == ("", None, streamed, 1)


def test_a_scripts_empty_reply_is_an_answer_in_its_replay_too(scratch):
    rig = Rig(scratch, {"agent": {}})
    scripted = rig.scripted(record=True)
    replayed = rig.replay(scripted)
    assert (scripted.error, replayed.error, replayed.difference) == (None, None, None)
    assert replayed.reuse.replies == 1


def test_only_stop_is_an_answer_of_gemini():
    from google.genai.types import FinishReason  # It takes a second, which collecting need not.

    for reason in [*(each.value for each in FinishReason), "NEW", None]:
        turn = gemini.read({"candidates": [{"finishReason": reason}]})
        assert [turn.failure, turn.fault].count(None) == (2 if reason == "STOP" else 1), reason


@plain_and_streamed
@pytest.mark.parametrize("reason", ["OTHER", "MALFORMED_RESPONSE"])
def test_geminis_own_trouble_is_tried_again(streamed, reason):
    assert send("gemini", streamed, ending(reason), "done")[0].text == "done"
    refused, _, _ = send("gemini", streamed, ending(reason, "half an ans"))
    assert (refused.cause, reason in str(refused)) == (Cause.OUTAGE, True)


@plain_and_streamed
@pytest.mark.parametrize("reason", ["LANGUAGE", "TOO_MANY_TOOL_CALLS", "CONTINUATION"])
def test_the_models_trouble_is_a_failure_and_is_not_drawn_again(streamed, reason):
    turn, _, tries = send("gemini", streamed, ending(reason), "done")
    assert (bool(turn.failure), tries) == (True, 1)


@pytest.mark.parametrize(
    ("choice", "kind"),
    [
        ({"finish_reason": "function_call_filter: MALFORMED_FUNCTION_CALL"}, "failure"),
        ({"finish_reason": "content_filter: OTHER"}, "failure"),
        ({"finish_reason": "stop", "native_finish_reason": "MALFORMED_RESPONSE"}, "fault"),
        ({"provider_specific_fields": {"native_finish_reason": "OTHER"}}, "fault"),
        ({"finish_reason": "eos", "native_finish_reason": "STOP"}, None),
    ],
)
def test_geminis_reasons_count_in_the_chat_format_too(choice, kind):
    turn = chat.read({"choices": [choice | {"message": {}}]})
    assert [each for each in ("failure", "fault") if getattr(turn, each)] == [kind] * bool(kind)


def test_a_recorded_reply_that_was_no_answer_is_not_served(scratch):
    rig = Rig(scratch, {"agent": {}, "model": {"api": "gemini"}})
    with FakeProvider("done") as fake:
        recorded = rig.live(fake.env("gemini"), record=True)
    recorded.exchanges[0].reply["candidates"][0]["finishReason"] = "OTHER"
    assert "is no answer" in rig.replay(recorded).difference


@pytest.mark.parametrize(
    ("header", "value", "proxy"),
    [
        ("x-litellm-cache-key", "6b86d8cb", "LiteLLM"),
        ("Helicone-Cache", "HIT", "Helicone"),
        ("x-portkey-cache-status", "SEMANTIC HIT", "Portkey"),
        ("cf-aig-cache-status", "HIT", "Cloudflare"),
        ("X-OpenRouter-Cache-Status", "HIT", "OpenRouter"),
        ("x-bt-cached", "HIT", "Braintrust"),
        ("X-Cache-Status", "Hit", "x-cache-status"),
        ("Cache-Status", "Edge; hit; ttl=30", "cache-status"),
    ],
)
def test_a_cached_reply_names_its_cache(header, value, proxy):
    refused, _, tries = send("openai-chat", False, Say("done", headers={header: value}))
    assert (refused.cause, tries) == (Cause.FATAL, 1)
    assert proxy in str(refused) and "To turn the cache off" in str(refused)


@every_format
def test_a_cached_stream_never_reaches_the_agent(api):
    refused, events, _ = send(api, True, Say("done", headers={"helicone-cache": "HIT"}))
    assert (refused.cause, events) == (Cause.FATAL, [])


def test_a_miss_and_a_cache_of_prompts_are_fresh():
    headers = {
        "cf-cache-status": "DYNAMIC",
        "x-portkey-cache-status": "SEMANTIC MISS",
        "x-cache": "Miss from cloudfront",
        "x-prompt-cache": "hit",
        "x-litellm-cache-key": "",
    }
    assert send("openai-chat", False, Say("done", headers=headers))[0].text == "done"


BUDGETS = [
    (400, {"type": "budget_exceeded", "message": "Ask the AI team."}),
    (429, {"type": "budget_exceeded", "message": "User: a, exceeded budget for model=m"}),
    (400, {"type": None, "message": "OpenAIException - Budget has been exceeded! Max budget: 1"}),
    (400, {"type": "auth_error", "message": "ExceededBudget: End User=a over budget."}),
    (429, {"message": "No deployments available - crossed budget: Exceeded budget for m"}),
]


@pytest.mark.parametrize(("status", "error"), BUDGETS)
def test_a_spent_budget_is_fatal(status, error):
    assert refusal(status, {"error": error}, {}).cause is Cause.FATAL
    assert refusal_within({"error": error}).cause is Cause.FATAL


def test_other_budgets_stop_nothing():
    thinking = {"error": {"message": "max_tokens must exceed thinking.budget_tokens"}}
    assert refusal(400, thinking, {}).cause is Cause.SETTINGS
    assert is_answer(400, {"error": {"code": "budget_exceeded", "message": "The trip is too dear"}})


TROUBLES = {
    "empty": (EMPTY, False),
    "cache": (Say("5", headers={"x-litellm-cache-key": "a"}), True),
    "budget": (fail(429, type="budget_exceeded"), True),
}


@pytest.mark.parametrize("word", TROUBLES)
def test_the_judge_and_the_user_are_held_to_the_same(word):
    async def ask(fake):
        async with open_asker(endpoint(fake, "openai-chat"), 1) as asker:
            await asker.ask("Grade.", "Text.")

    reply, fatal = TROUBLES[word]
    with FakeProvider(reply) as fake, pytest.raises(ProviderError, match=word) as raised:
        asyncio.run(ask(fake))
    assert raised.value.fatal is fatal


@pytest.mark.parametrize("word", ["cache", "budget"])
def test_the_run_stops_and_says_why(scratch, word):
    config = {"run": {"concurrency": 1}}
    write_task(scratch, config, outcome=[{"type": "not_contains", "value": "secret"}])
    with FakeProvider("fine", TROUBLES[word][0]) as fake:
        summary = run_suite(scratch, fake.env(), trials=9).summary
    assert (len(fake.requests), word in " ".join(summary.problems)) == (2, True)
