"""What a provider's error means."""

import time
from email.utils import formatdate

import pytest

from passgate.blame.refusals import Cause, Refusal, is_answer, quote, refusal, refusal_within

TRANSIENT, OUTAGE, FATAL = Cause.TRANSIENT, Cause.OUTAGE, Cause.FATAL
SETTINGS, HISTORY, AGENT = Cause.SETTINGS, Cause.HISTORY, Cause.AGENT


def said(message="it failed", **fields):
    return {"error": {"message": message, **fields}}


@pytest.mark.parametrize(
    ("status", "content", "cause", "words"),
    [
        *((each, said(), TRANSIENT, f"HTTP {each}") for each in (408, 409, 429, 500, 503, 529)),
        *((each, said(), SETTINGS, "no such model") for each in (307, 399, 404, 405)),
        *((each, said(), SETTINGS, "and params") for each in (400, 407, 410, 422, 499)),
        *((each, said(), FATAL, "refused the key") for each in (401, 403)),
        (400, [said("no such field")], SETTINGS, "params (HTTP 400): no such field"),
        (502, "", TRANSIENT, "(empty)"),
        (402, said(), FATAL, "quota"),
        (429, said(type="insufficient_quota"), FATAL, "quota"),
        (429, said(details={"error_code": "enforced_spend_limit_reached"}), FATAL, "quota"),
        (429, said("upstream said insufficient_quota"), FATAL, "quota"),
        (400, said("you sent insufficient_quota"), SETTINGS, "params"),
        (400, said("Your credit balance is too low"), FATAL, "quota"),
        (400, said("Budget has been exceeded"), FATAL, "budget"),
        (400, said(code="invalid_api_key"), FATAL, "key"),
        (400, said("API key not valid"), FATAL, "key"),
        (400, said(code="content_filter"), AGENT, "filter"),
        (403, said("Your input was flagged"), AGENT, "filter"),
        (400, said("Your input was flagged"), SETTINGS, "params"),
        (500, said("Failed to parse tool call arguments"), AGENT, "could not parse"),
        (413, said(type="request_too_large"), AGENT, "overflowed"),
        (400, said("prompt is too long: 200001 tokens > 200000 maximum"), AGENT, "overflowed"),
        (500, said("Context size has been exceeded."), AGENT, "overflowed"),
        (429, said("prompt is too long"), TRANSIENT, "failed"),
        (400, said("no such tool_call_id"), HISTORY, "tool calls and results"),
        (422, said("no such tool_call_id"), HISTORY, "tool calls and results"),
        (404, said("no such tool_call_id"), SETTINGS, "no such model"),
    ],
)
def test_an_error_has_this_cause(status, content, cause, words):
    found = refusal(status, content, {})
    assert (found.cause, found.status) == (cause, status if status >= 400 else 502)
    assert words in str(found)


@pytest.mark.parametrize("key", ["type", "code", "status", "error_code", "reason", "param"])
def test_only_the_fields_for_programs_hold_a_code(key):
    found = refusal(400, said(**{key: "content_filter"}), {})
    assert found.cause is (SETTINGS if key == "param" else AGENT)


@pytest.mark.parametrize(
    ("status", "headers", "cause"),
    [
        (503, {"x-should-retry": "false"}, OUTAGE),
        (400, {"x-should-retry": "true"}, TRANSIENT),
        (401, {"x-should-retry": "true"}, FATAL),
        (402, {"retry-after": "0"}, TRANSIENT),
    ],
)
def test_a_provider_may_say_whether_to_try_again(status, headers, cause):
    assert refusal(status, said(), headers).cause is cause


@pytest.mark.parametrize(
    ("headers", "content", "seconds"),
    [
        ({"retry-after-ms": "250", "retry-after": "9"}, said(), 0.25),
        ({"retry-after": "9"}, said(retryDelay="2.5s"), 9),
        ({"retry-after": "-1"}, said(), 0),
        ({"retry-after": formatdate(1_000_060, usegmt=True)}, said(), 60),
        ({"retry-after": "soon"}, said(retryDelay="2.5s"), 2.5),
        ({}, said(), None),
    ],
)
def test_the_wait_that_it_asks_for_is_read(monkeypatch, headers, content, seconds):
    monkeypatch.setattr(time, "time", lambda: 1_000_000)
    assert refusal(429, content, headers).wait == seconds


@pytest.mark.parametrize(
    ("payload", "expected"),
    [
        (said(code=503), (TRANSIENT, 503)),
        (said(code=400), (TRANSIENT, 400)),
        (said(code=600), (TRANSIENT, 502)),
        (said("maximum context length is 4096", code=400), (AGENT, 400)),
        (said(code="insufficient_quota"), (FATAL, 502)),
        (said(type="rate_limit_error"), (TRANSIENT, 429)),
        (said(status="RESOURCE_EXHAUSTED"), (TRANSIENT, 429)),
        ({"type": "error", "code": "overloaded_error"}, (TRANSIENT, 529)),
        ({"choices": [{"finish_reason": "error"}]}, (TRANSIENT, 502)),
        ({"choices": [{"finish_reason": "insufficient_system_resource"}]}, (TRANSIENT, 502)),
        ({"response": {"status": "failed"}}, (TRANSIENT, 502)),
        ({"status": "cancelled"}, (TRANSIENT, 502)),
        ({"error": None, "status": "completed", "choices": [{"finish_reason": "stop"}]}, None),
    ],
)
def test_an_error_inside_a_200_is_found(payload, expected):
    found = refusal_within(payload)
    assert (found and (found.cause, found.status)) == expected


@pytest.mark.parametrize(
    ("status", "content", "expected"),
    [
        (403, {"message": "Invalid API key"}, False),
        (403, {"message": "Forbidden"}, False),
        (403, "<h1>Access denied</h1>", False),
        (403, {"message": "That order is another customer's"}, True),
        (400, said("API key not valid"), False),
        (400, said("Budget has been exceeded"), True),
        *((status, said(), True) for status in (304, 400, 404, 409, 499)),
        *((status, said(), False) for status in (302, 401, 402, 408, 429, 500)),
    ],
)
def test_a_services_answer_is_told_from_its_refusal(status, content, expected):
    assert is_answer(status, content) is expected


def test_only_another_request_or_fewer_at_once_can_help_with_these():
    assert {each for each in Cause if Refusal(each, "").recoverable} == {AGENT, HISTORY, SETTINGS}
    pairs = ((cause, status) for cause in Cause for status in (429, 503, 529))
    crowded = [pair for pair in pairs if Refusal(pair[0], "", pair[1]).crowded]
    assert crowded == [(TRANSIENT, 429), (TRANSIENT, 529)]


def test_a_quote_is_cut_after_400_characters():
    assert [quote("x" * length) for length in (400, 401)] == ["x" * 400, "x" * 400 + "…"]
