"""Each limit at its boundary, and each key of the tables by which traffic is read."""

import asyncio

import pytest

from passgate.blame.refusals import BROKEN_CALL, Refusal
from passgate.models.formats import anthropic, chat, responses
from passgate.models.meter import Account, Meter
from passgate.models.requests import Request, ServiceRequest, Target
from passgate.models.results import read_result
from passgate.models.script import ScriptedModel
from passgate.models.session import Session
from passgate.models.usage import read_usage
from passgate.models.wire import CUT_OFF, FILTERED, REFUSED
from passgate.records import Role, Run, RunHeader, Trial
from passgate.running.summary import summarize
from passgate.suite.config import Config, GatePolicy
from support.agents import command_rig
from support.provider import FakeProvider, Raw


def request(**body):
    return Request(chat, {"messages": []} | body, Target(path="/v1/chat/completions"))


def test_a_trial_may_make_a_thousand_requests():
    async def send(count):
        for _ in range(count):
            await session.send(request())

    session = Session(ScriptedModel([]))
    asyncio.run(send(1000))
    with pytest.raises(Refusal, match="more than 1,000 requests"):
        asyncio.run(send(1))


def test_ten_unserved_requests_are_named_for_a_trial_and_for_a_run():
    session, names = Session(ScriptedModel([])), [f"POST /{each}" for each in "abcdefghijk"]
    for name in names:
        session.report(Target(path=name.removeprefix("POST ")))
    trial = Trial(task="a", trial=0, status="pass", unserved=names)
    summary = summarize(Run(RunHeader(source="live"), [trial]), GatePolicy())
    assert session.unserved == list(summary.unserved) == names[:10]


def test_the_meter_keeps_four_of_each_and_two_hundred_characters():
    meter, account = Meter(Config(agent={}, model={"params": {"seed": 0}})), Account()
    for number in range(5):
        system = {"role": "system", "content": str(number)}
        meter.count(request(model="m" * 201, seed=number, messages=[system]))
        account.answered_as({"model": str(number) * 201})
    [use] = meter.uses(paid=True)
    assert (use.name, use.own, len(use.prompts)) == ("m" * 200, {"seed": list("0123")}, 4)
    assert account.answered == [each * 200 for each in "0123"]


@pytest.mark.parametrize(("tokens", "fails"), [(5, False), (6, True)])
def test_a_reply_of_up_to_five_tokens_is_meant_to_be_cut_off(scratch, tokens, fails):
    cut = Raw({"choices": [{"message": {"content": "yes"}, "finish_reason": "length"}]})
    with FakeProvider(cut) as fake:
        attempt = command_rig(scratch, f"ask('hi', max_tokens={tokens})", model={}).live(fake.env())
    assert (attempt.failure == CUT_OFF, attempt.error) == (fails, None)


def test_the_limit_of_output_is_read_under_each_of_its_names():
    names = ["max_tokens", "max_completion_tokens", "max_output_tokens", "n"]
    assert [request(**{name: 5}).output_limit for name in names] == [5, 5, 5, None]
    assert request(generationConfig={"maxOutputTokens": 5}).output_limit == 5


@pytest.mark.parametrize(("length", "kind"), [(100_000, list), (100_001, str)])
def test_a_result_is_read_as_python_up_to_a_length(length, kind):
    assert type(read_result("a", repr(["x" * (length - 4)])).value) is kind


@pytest.mark.parametrize(
    ("method", "path", "embeds", "counts", "reads"),
    [
        *(
            ("POST", path, True, False, True)
            for path in ("/v1/embeddings", "/m:embedContent", "/m:batchEmbedContents")
        ),
        *(
            ("POST", path, False, True, True)
            for path in ("/messages/count_tokens", "/m:countTokens", "/responses/input_tokens")
        ),
        *((method, "/a", False, False, True) for method in ("GET", "HEAD", "OPTIONS")),
        *((method, "/embeddings/a", False, False, False) for method in ("POST", "PUT", "DELETE")),
    ],
)
def test_which_requests_only_read(method, path, embeds, counts, reads):
    found = ServiceRequest(Target(method=method, path=path))
    assert (found.embeds, found.counts_tokens, found.only_reads) == (embeds, counts, reads)


IN, OUT, HOUR = "input_tokens_details", "output_tokens_details", "ephemeral_1h_input_tokens"


@pytest.mark.parametrize(
    ("path", "name"),
    [
        (f"{IN}.cached_tokens", "cached_tokens"),
        ("cache_read_input_tokens", "cached_tokens"),
        ("cached_tokens", "cached_tokens"),
        ("prompt_cache_hit_tokens", "cached_tokens"),
        (f"{IN}.cache_write_tokens", "cache_write_tokens"),
        (f"{IN}.cache_creation_tokens", "cache_write_tokens"),
        ("cache_creation_input_tokens", "cache_write_tokens"),
        (f"cache_creation.{HOUR}", "cache_write_1h_tokens"),
        (f"{IN}.cache_creation_token_details.{HOUR}", "cache_write_1h_tokens"),
        ("server_tool_use.web_search_requests", "web_searches"),
        (f"{IN}.web_search_requests", "web_searches"),
        *((f"{IN}.{e}_tokens", f"input_{e}_tokens") for e in ("audio", "image", "video")),
        *((f"{OUT}.{e}_tokens", f"output_{e}_tokens") for e in ("audio", "image", "video")),
    ],
)
def test_each_count_is_read_wherever_a_provider_puts_it(path, name):
    given = 3
    for key in reversed(path.split(".")):
        given = {key: given}
    whole = {"input_tokens": 10, "output_tokens": 10}
    found = read_usage(whole | given).model_dump(exclude_defaults=True)
    details = found.pop("details", {})
    assert found | details == whole | {name: 3}


@pytest.mark.parametrize(
    ("reason", "failure"), [("max_output_tokens", CUT_OFF), ("content_filter", FILTERED)]
)
def test_why_a_response_is_incomplete(reason, failure):
    body = {"status": "incomplete", "incomplete_details": {"reason": reason}, "output": []}
    assert responses.read(body).failure == failure


@pytest.mark.parametrize(("wire", "key"), [(chat, "messages"), (responses, "input")])
def test_a_developers_message_is_a_system_prompt(wire, key):
    messages = [{"role": role, "content": "a"} for role in ("system", "developer", "user")]
    roles = [each.role for each in wire.history({key: messages})]
    assert roles == [Role.SYSTEM, Role.SYSTEM, Role.USER]


@pytest.mark.parametrize(
    ("reason", "failure"),
    [
        ("model_context_window_exceeded", "the agent overflowed the model's context"),
        ("schema_enforcement_failed", BROKEN_CALL),
        ("max_tokens", CUT_OFF),
        ("refusal", REFUSED),
        ("stop_sequence", None),
    ],
)
def test_why_anthropic_stopped(reason, failure):
    body = {"content": [{"type": "text", "text": "a"}], "stop_reason": reason}
    assert anthropic.read(body).failure == failure


@pytest.mark.parametrize(
    ("reasons", "failure", "is_fault"),
    [
        ("length model_length max_tokens continuation", CUT_OFF, False),
        ("content_filter safety recitation blocklist prohibited_content spii", FILTERED, False),
        ("language escalation model_armor image_safety image_prohibited_content", FILTERED, False),
        ("image_recitation", FILTERED, False),
        ("refusal", REFUSED, False),
        ("malformed_function_call unexpected_tool_call", BROKEN_CALL, False),
        ("abort network_error other image_other malformed_response", None, True),
        ("pup_limited_disabled finish_reason_unspecified", None, True),
        ("stop tool_calls", None, False),
    ],
)
def test_why_a_chat_reply_finished(reasons, failure, is_fault):
    for reason in reasons.split():
        turn = chat.read({"choices": [{"message": {"content": "a"}, "finish_reason": reason}]})
        assert (reason, turn.failure, bool(turn.fault)) == (reason, failure, is_fault)
