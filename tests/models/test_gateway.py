"""The gateway as an HTTP server, and the judge's way to a provider."""

import asyncio
import json
import threading
from contextlib import aclosing, asynccontextmanager

import httpx
import pytest

from passgate.errors import ProviderError
from passgate.host.deadline import Deadline
from passgate.models import gateway as gateways
from passgate.models.asking import open_asker
from passgate.models.gateway import open_gateway
from passgate.models.provider import LiveModel, Provider
from passgate.models.script import ScriptedModel
from passgate.models.session import Session
from passgate.models.throttle import Throttle
from passgate.models.waiting import Waits
from passgate.records import Usage
from passgate.suite.endpoints import Endpoint
from passgate.suite.model_config import ModelConfig
from passgate.suite.tasks import ScriptStep
from support.agents import APIS
from support.provider import KEY, FakeProvider, Raw, Say, fail

CHAT = "/v1/chat/completions"
PATHS = dict(zip(APIS, [CHAT, "/v1/responses", "/v1/messages"], strict=True))
HELLO = {"messages": [{"role": "user", "content": "hi"}]}


def endpoint(fake, api="openai-chat"):
    return Endpoint(ModelConfig(api=api, retries=0), "m", fake.url, KEY)


@asynccontextmanager
async def admitted(backend):
    """Its client speaks plain HTTP, and so need not take the time to load certificates."""
    session = Session(backend)
    async with (
        open_gateway() as gateway,
        gateway.serving(session),
        httpx.AsyncClient(
            base_url=gateway.url, verify=False, headers={"x-api-key": gateway.key}
        ) as client,
    ):
        yield client, session


@asynccontextmanager
async def live(fake, api="openai-chat"):
    async with (
        aclosing(Provider(endpoint(fake, api), patience=30)) as provider,
        admitted(LiveModel({None: provider}, Waits(Deadline(30)))) as both,
    ):
        yield both


def usages(session):
    return [use.usage for use in session.meter.uses(paid=True)]


def test_a_key_serves_the_current_trial_and_no_other():
    async def run():
        async with (
            open_gateway() as gateway,
            httpx.AsyncClient(base_url=gateway.url, verify=False) as client,
        ):

            async def ask(key):
                reply = await client.post(CHAT, json=HELLO, headers={"x-api-key": key})
                return reply.json()["choices"][0]["message"]["content"] if reply.is_success else 401

            answers = []
            for text in "12":
                async with gateway.serving(Session(ScriptedModel([ScriptStep(text=text)]))):
                    answers += [await ask(key) for key in (gateway.key, "", "other")]
            return answers, await ask(gateway.key)

    assert asyncio.run(run()) == (["1", 401, 401, "2", 401, 401], 401)


@pytest.mark.parametrize("content", ["", "{", "[]", '{"messages": 3}', '{"messages": [{}]}'])
def test_a_malformed_request_gets_a_400(content):
    async def run():
        async with admitted(ScriptedModel([])) as (client, _):
            return await client.post(CHAT, content=content)

    reply = asyncio.run(run())
    assert (reply.status_code, "openai-chat format" in reply.text) == (400, True)


@pytest.mark.parametrize("api", APIS)
def test_a_stream_is_not_held_back_and_its_usage_is_known(api):
    first_arrived = threading.Event()
    waited = []
    # What only announces a reply is held, so that a rate limit after it can still be waited out.
    later = {"openai-chat": 2, "openai-responses": 6, "anthropic": 3}[api]
    reply = Say("hello", between=lambda n: n == later and waited.append(first_arrived.wait(10)))

    async def run(fake):
        async with live(fake, api) as (client, session):
            async with client.stream("POST", PATHS[api], json=HELLO | {"stream": True}) as stream:
                async for _ in stream.aiter_raw():
                    first_arrived.set()
            return usages(session)

    with FakeProvider(reply) as fake:
        assert asyncio.run(run(fake)) == [Usage(input_tokens=10, output_tokens=5)]
    assert waited == [True]


@pytest.mark.parametrize("asks", [False, True])
def test_the_usage_chunk_reaches_only_an_agent_that_asked_for_it(asks):
    body = HELLO | {"stream": True} | ({"stream_options": {"include_usage": True}} if asks else {})

    async def run(fake):
        async with live(fake) as (client, _):
            return (await client.post(CHAT, json=body)).text

    with FakeProvider("hello") as fake:
        assert ('"choices": []' in asyncio.run(run(fake))) is asks


def test_a_stream_that_the_agent_leaves_early_is_still_counted():
    left = threading.Event()

    async def run(fake):
        async with live(fake) as (client, session):
            async with client.stream("POST", CHAT, json=HELLO | {"stream": True}):
                pass
            await asyncio.sleep(0.05)
            left.set()
            async with asyncio.timeout(30):
                while not session.meter.paid:
                    await asyncio.sleep(0.01)
        return usages(session)

    with FakeProvider(Say("hello", between=lambda n: n == 2 and left.wait(10))) as fake:
        assert asyncio.run(run(fake)) == [Usage(input_tokens=10, output_tokens=5)]


@pytest.mark.parametrize("version", ["2023-06-01", "2026-10-21"])
def test_anthropics_headers_and_token_counts_pass_through(version):
    headers = {"anthropic-version": version, "anthropic-beta": "b", "cookie": "private"}

    async def run(fake):
        async with live(fake, "anthropic") as (client, _):
            path = "/v1/messages/count_tokens?beta=true"
            return (await client.post(path, json=HELLO, headers=headers)).json()

    with FakeProvider(Raw({"input_tokens": 7})) as fake:
        assert asyncio.run(run(fake)) == {"input_tokens": 7}
    (seen,) = fake.requests
    assert seen.path == "/v1/messages/count_tokens?beta=true"
    assert [seen.headers.get(name) for name in headers] == [version, "b", None]


def test_counting_tokens_uses_no_step_of_a_script():
    async def run():
        async with admitted(ScriptedModel([ScriptStep(text="first")])) as (client, _):
            counted = await client.post("/v1/messages/count_tokens", json=HELLO)
            reply = await client.post("/v1/messages", json=HELLO)
            return counted.json()["input_tokens"] > 0, reply.json()["content"][0]["text"]

    assert asyncio.run(run()) == (True, "first")


@pytest.mark.parametrize("api", APIS)
def test_the_asker_answers_until_the_quota_ends_and_then_asks_no_more(api):
    async def run(fake):
        async with open_asker(endpoint(fake, api), 2) as asker:
            assert (await asker.ask("Grade.", "Text."))[:2] == (
                "5",
                Usage(input_tokens=10, output_tokens=5),
            )
            for fatal in (False, True, True):
                with pytest.raises(ProviderError) as raised:
                    await asker.ask("Grade.", "Text.")
                assert raised.value.fatal is fatal

    replies = "5", fail(400, "prompt is too long"), fail(429, type="insufficient_quota")
    with FakeProvider(*replies) as fake:
        asyncio.run(run(fake))
    assert [(seen.system, seen.prompt) for seen in fake.requests] == [("Grade.", "Text.")] * 3


def test_the_throttle_halves_once_for_a_burst_and_grows_again():
    def room(throttle):
        taken = sum(throttle.try_acquire() for _ in range(16))
        for _ in range(taken):
            throttle.release()
        return taken

    throttle = Throttle()
    assert all(throttle.try_acquire() for _ in range(8))
    for _ in range(8):
        throttle.narrow(0)
        throttle.release()
    assert room(throttle) == 4
    for _ in range(5):
        throttle.widen()
    assert room(throttle) == 5


def test_a_request_may_be_32_mb_long(monkeypatch):
    assert gateways.REQUEST_SIZE_LIMIT == 32 * 2**20
    monkeypatch.setattr(gateways, "REQUEST_SIZE_LIMIT", 1000)

    async def status(size):
        async with admitted(ScriptedModel([])) as (client, _):
            return (await client.post(CHAT, content=json.dumps(HELLO).ljust(size))).status_code

    assert [asyncio.run(status(size)) for size in (1000, 1001)] == [200, 413]


def test_headers_of_one_connection_or_with_state_are_not_forwarded():
    names = ["keep-alive", "te", "trailer", "proxy-authorization", "proxy-connection", "cookie"]
    headers = dict.fromkeys([*names, "set-cookie", "date", "server", "feature"], "marked")

    async def run(fake):
        async with live(fake) as (client, _):
            await client.post(CHAT, json=HELLO, headers=headers)

    with FakeProvider("done") as fake:
        asyncio.run(run(fake))
    assert [key for key, value in fake.requests[0].headers.items() if value == "marked"] == [
        "feature"
    ]


@pytest.mark.parametrize("header", ["authorization", "x-api-key", "api-key", "x-goog-api-key"])
def test_the_trials_key_may_come_in_any_clients_header_and_goes_no_further(header):
    async def run(fake):
        async with live(fake) as (client, _):
            key = client.headers.pop("x-api-key")
            sent = {header: f"Bearer {key}" if header == "authorization" else key}
            return key, (await client.post(CHAT, json=HELLO, headers=sent)).status_code

    with FakeProvider("done") as fake:
        key, status = asyncio.run(run(fake))
    assert (status, key in str(fake.requests), KEY in str(fake.requests)) == (200, False, True)
