"""Responses with `background: true`, asked for by OpenAI's own client."""

import asyncio
from contextlib import aclosing

import openai
import pytest

from passgate.host.deadline import Deadline
from passgate.models.asking import open_asker
from passgate.models.formats import responses
from passgate.models.gateway import open_gateway
from passgate.models.provider import LiveModel, Provider
from passgate.models.script import ScriptedModel
from passgate.models.session import Session
from passgate.models.waiting import Waits
from passgate.models.wire import Call
from passgate.records import Usage
from passgate.suite.endpoints import Endpoint
from passgate.suite.model_config import ModelConfig
from passgate.suite.tasks import ScriptStep
from support.agents import as_json, bot, command_rig, gated, refreshed
from support.provider import KEY, FakeProvider, Raw, call, fail
from support.shop import tasks

USAGE = {"input_tokens": 10, "output_tokens": 5}
DONE = responses.compose("resp_1", "yes", [Call("c", "refund", {})])
DONE |= {"usage": USAGE, "background": True}
QUEUED = responses.unfinished(DONE) | {"status": "queued"}
ASK = {"model": "m", "input": "hi", "background": True}


def endpoint(fake, **keys):
    return Endpoint(ModelConfig(api="openai-responses", retries=1, **keys), "m", fake.url, KEY)


async def through(backend, agent):
    session = Session(backend)
    async with (
        open_gateway() as gateway,
        gateway.serving(session),
        openai.AsyncOpenAI(base_url=f"{gateway.url}/v1", api_key=gateway.key) as client,
    ):
        return await agent(client.responses), session


def live(agent, *replies):
    async def run(fake):
        async with aclosing(Provider(endpoint(fake), patience=30)) as provider:
            return await through(LiveModel({None: provider}, Waits(Deadline(30))), agent)

    with FakeProvider(*replies) as fake:
        return *asyncio.run(run(fake)), [(each.method, each.path) for each in fake.requests]


async def polling(client):
    states = [(reply := await client.create(**ASK)).status]
    while states.count("completed") < 2:
        await asyncio.sleep(0.02)
        states.append((await client.retrieve(reply.id)).status)
    return states


def seen(session):
    return [each.name for each in session.ledger.evidence().tools], session.meter.paid


def test_a_polled_reply_is_read_and_counted_once():
    states, session, sent = live(polling, Raw(QUEUED), fail(500), Raw(QUEUED), Raw(DONE))
    assert (states[0], seen(session)) == ("queued", (["refund"], [Usage(**USAGE)]))
    assert sent == [("POST", "/v1/responses"), *[("GET", "/v1/responses/resp_1")] * 3]


def test_a_stream_that_is_taken_up_again_goes_on_where_it_was_left():
    async def agent(client):
        async with await client.create(**ASK, stream=True) as stream:
            first = await anext(stream)
        rest = await client.retrieve(first.response.id, stream=True, starting_after=1)
        return [each.sequence_number async for each in rest]

    numbers, session, sent = live(agent, call("refund"))
    assert (numbers, len(sent)) == (list(range(2, 8)), 1)
    assert seen(session) == (["refund"], [Usage(**USAGE)])


def test_a_reply_that_fails_in_the_background_is_the_providers_error_and_is_not_made_again():
    async def agent(client):
        with pytest.raises(openai.InternalServerError):
            await polling(client)

    failed = QUEUED | {"status": "failed", "error": {"code": "server_error", "message": "oops"}}
    _, session, sent = live(agent, Raw(QUEUED), Raw(failed))
    assert (session.is_lost, "oops" in str(session.refusal)) == (True, True)
    assert [method for method, _ in sent].count("POST") == 1


@pytest.mark.parametrize("cancels", [False, True])
def test_a_reply_that_is_left_unfinished_is_unread(cancels):
    async def agent(client):
        reply = await client.create(**ASK)
        return cancels and (await client.cancel(reply.id)).status

    def provider(seen):
        return Raw(QUEUED | {"status": "cancelled"} if seen.path.endswith("/cancel") else QUEUED)

    status, session, _ = live(agent, provider)
    assert (status, session.refusal) == (cancels and "cancelled", None)
    assert "left unfinished" in session.ledger.evidence().unread[1]


def test_a_script_answers_the_polls_too():
    states, _ = asyncio.run(through(ScriptedModel([ScriptStep(text="yes")]), polling))
    assert states == ["completed", "completed"]


def test_the_judge_waits_for_a_reply_that_its_params_send_to_the_background():
    async def ask(fake):
        async with open_asker(endpoint(fake, params={"background": True}), 1) as asker:
            return await asker.ask("Grade.", "Text.")

    with FakeProvider(Raw(QUEUED), Raw(DONE)) as fake:
        assert asyncio.run(ask(fake)).text == "yes"


POLLING = """
    def reply(prompt):
        said = json.load(post({"input": prompt, "background": True}, "/v1/responses"))
        assert said["status"] != "completed"
        while said["status"] != "completed":
            said = json.load(post({}, "/v1/responses/" + said["id"], method="GET"))
        return said["output"][0]["content"][0]["text"]
"""


def in_background(seen):
    return Raw(QUEUED if seen.method == "POST" else DONE)


def test_a_baseline_sees_the_call_and_its_recordings_need_no_provider(scratch):
    suite = tasks(0, 2, behavior=[{"type": "trajectory", "calls": ["refund"]}])
    with FakeProvider(in_background) as fake:
        scratch.git("init", "-q", "-b", "main")
        config = {"baseline": {"trials": 2}, "run": {"concurrency": 1}}
        scratch.commit(bot("function", POLLING, **config) | {"tasks/all.yaml": suite})
        refreshed(scratch, env := fake.env("openai-responses", model=""))
        fake.requests.clear()
        scratch.write(bot("function", f"    # A comment.{POLLING}", **config))
        result = as_json(gated(scratch, env))
    assert (result["verdict"], result["candidate"]["pass_rate"], fake.requests) == ("pass", 1, [])


def test_a_recording_that_holds_only_the_id_is_not_served(scratch):
    rig = command_rig(scratch, POLLING + "    print(reply('hi'))", model={})
    with FakeProvider(in_background) as fake:
        recorded = rig.live(fake.env("openai-responses"), record=True)
    replayed = rig.replay(recorded).evidence
    assert (replayed.response, replayed.tools[0].name) == ("yes", "refund")
    recorded.exchanges[0].reply.update(QUEUED)
    assert "is no answer" in rig.replay(recorded).difference
