"""Gemini's Interactions, asked for by Google's own client."""

import asyncio
import json
import time
from contextlib import aclosing
from types import SimpleNamespace

import pytest

from passgate.blame.refusals import Cause
from passgate.host.deadline import Deadline
from passgate.models.formats import interactions
from passgate.models.gateway import open_gateway
from passgate.models.provider import LiveModel, Provider
from passgate.models.requests import Request
from passgate.models.script import ScriptedModel
from passgate.models.session import Session
from passgate.models.waiting import Waits
from passgate.models.wire import CUT_OFF
from passgate.recordings.matching import essence
from passgate.records import Role, Usage
from passgate.suite.endpoints import Endpoint
from passgate.suite.model_config import ModelConfig
from passgate.suite.tasks import ScriptStep
from support.agents import CLIENT, Rig, as_json, gated, printed, refreshed, step
from support.provider import KEY, FakeProvider, Raw, Say, call, fail, sse

ASK = {"model": "gemini-3-flash-preview", "input": "hi"}
USAGE = {"total_input_tokens": 10, "total_output_tokens": 2, "total_thought_tokens": 3}
SEARCH = {"type": "google_search_call", "id": "s", "arguments": {"queries": ["a", "b"]}}
FOUND = {"type": "google_search_result", "call_id": "s", "result": [{"search_suggestions": "x"}]}
CITED = [{"type": "url_citation", "url": "https://shop.example"}]
STEPS = [
    {"type": "thought", "summary": [{"type": "text", "text": "Hm."}], "signature": "c2ln"},
    SEARCH,
    FOUND,
    {"type": "model_output", "content": [{"type": "text", "text": "On it.", "annotations": CITED}]},
    {"type": "function_call", "id": "c", "name": "refund", "arguments": {"order": "A7"}},
]
BEGUN = {"id": "v1_a", "model": ASK["model"], "status": "in_progress"}
WHOLE = BEGUN | {"status": "requires_action", "usage": USAGE, "steps": STEPS}


def stream(*events):
    """Written without passgate's own code. Each event is its type and its fields."""
    lines = (f"event: {n}\ndata: {json.dumps(e | {'event_type': n})}\n\n" for n, e in events)
    return sse("".join(lines) + "event: done\ndata: [DONE]\n\n")


def pieces(index, start, *deltas):
    yield "step.start", {"index": index, "step": start}
    yield from (("step.delta", {"index": index, "delta": each}) for each in deltas)
    yield "step.stop", {"index": index}


OPENING = [
    ("interaction.created", {"interaction": BEGUN}),
    ("interaction.status_update", {"interaction_id": "v1_a", "status": "in_progress"}),
]
SAYING = list(pieces(0, {"type": "model_output"}, {"type": "text", "text": "Well"}))
STREAMED = stream(
    *OPENING,
    *pieces(
        0,
        {"type": "thought"},
        {"type": "thought_summary", "content": {"type": "text", "text": "Hm."}},
        {"type": "thought_signature", "signature": "c2ln"},
    ),
    *pieces(1, SEARCH | {"arguments": {}}, {k: SEARCH[k] for k in ("type", "arguments")}),
    *pieces(2, FOUND | {"result": []}, {k: FOUND[k] for k in ("type", "result")}),
    *pieces(
        3,
        {"type": "model_output", "content": [{"type": "text", "text": "On"}]},
        {"type": "text", "text": " it."},
        {"type": "text_annotation_delta", "annotations": CITED},
    ),
    *pieces(
        4,
        STEPS[4] | {"arguments": {}},
        *({"type": "arguments_delta", "arguments": each} for each in ('{"ord', 'er": "A7"}')),
    ),
    (
        "interaction.completed",
        {"interaction": {"id": "v1_a", "status": "requires_action", "usage": USAGE}},
    ),
)


async def through(backend, agent):
    def work(gateway):
        from google import genai  # It takes a second, which collecting need not.

        options = {"base_url": gateway.url, "retry_options": {"attempts": 1}}
        with genai.Client(api_key=gateway.key, http_options=options) as client:
            try:
                return agent(client.interactions)
            except Exception as error:
                return error

    session = Session(backend)
    async with open_gateway() as gateway, gateway.serving(session):
        return await asyncio.to_thread(work, gateway), session


def live(agent, *replies, base="", name=None, **keys):
    async def run(fake):
        model = ModelConfig(api="gemini", retries=1, **keys)
        address = Endpoint(model, name, fake.root + base, KEY)
        async with aclosing(Provider(address, patience=30)) as provider:
            return await through(LiveModel({None: provider}, Waits(Deadline(60))), agent)

    with FakeProvider(*replies) as fake:
        got, session = asyncio.run(run(fake))
    evidence = session.ledger.evidence()
    calls = [(each.name, each.args, each.is_error) for each in evidence.tools]
    return SimpleNamespace(
        got=got, session=session, evidence=evidence, calls=calls, sent=fake.requests
    )


def plain(client):
    return client.create(**ASK).output_text


def streaming(client):
    return [each.event_type for each in client.create(**ASK, stream=True)]


CALLS = [("google_search", {"queries": ["a", "b"]}, False), ("refund", {"order": "A7"}, True)]


@pytest.mark.parametrize(
    ("agent", "reply"), [(plain, Raw(WHOLE)), (streaming, STREAMED), (streaming, Raw(WHOLE))]
)
def test_calls_usage_and_the_list_price_are_read(agent, reply):
    run = live(agent, reply)
    assert run.got == "On it." or run.got[-1] == "interaction.completed"
    assert (run.calls, run.evidence.unread, run.session.refusal) == (CALLS, {}, None)
    [usage] = run.session.meter.paid
    assert usage.cost > 0
    assert usage == Usage(
        input_tokens=10, output_tokens=5, details={"web_searches": 2}, cost=usage.cost
    )


def test_a_stream_adds_up_to_the_plain_reply():
    lines = (each[6:] for each in STREAMED.body.splitlines() if each.startswith("data: {"))
    assert interactions.assemble(list(map(json.loads, lines))) == WHOLE
    ours = [json.loads(each.data) for each in interactions.events(WHOLE)]
    assert interactions.assemble(ours) == WHOLE


def test_cached_tokens_and_media_are_counted():
    audio = [{"modality": "audio", "tokens": 4}, {"modality": "text", "tokens": 6}]
    usage = USAGE | {"total_cached_tokens": 3, "total_tool_use_tokens": 7}
    usage |= {"input_tokens_by_modality": audio, "total_thought_tokens": None}
    usage |= {"grounding_tool_count": [{"type": "google_search", "count": 3}]}
    details = {"input_audio_tokens": 4, "web_searches": 3}
    assert interactions.read(WHOLE | {"usage": usage}).usage == Usage(
        input_tokens=17, output_tokens=2, cached_tokens=3, details=details
    )
    assert interactions.read(WHOLE | {"usage": None}).usage is None


def test_a_chain_keeps_its_results_and_a_user_who_repeats_themselves():
    def agent(client):
        ask = ASK | {"input": "yes", "system_instruction": "Be brief."}
        first = client.create(**ask)
        result = {"type": "function_result", "call_id": first.steps[0].id, "result": {"ok": 1}}
        second = client.create(**ask | {"input": [result]}, previous_interaction_id=first.id)
        return client.create(**ask, previous_interaction_id=second.id).output_text

    run = live(agent, call("refund"), "Sure?", "Done.")
    assert (run.got, run.evidence.tools[0].result) == ("Done.", {"ok": 1})
    said = [(e.role, e.text) for e in run.evidence.transcript if e.role in (Role.USER, Role.SYSTEM)]
    assert said == [(Role.SYSTEM, "Be brief."), (Role.USER, "yes"), (Role.USER, "yes")]


def test_vertex_gets_it_below_its_location_with_a_bearer_token():
    base = "/v1beta1/projects/P/locations/L"
    [seen] = live(plain, "hello", base=f"{base}/publishers/google", auth="bearer", name="n").sent
    assert (seen.path, seen.model) == (f"{base}/interactions", "n")
    assert (seen.headers["authorization"], seen.headers.get("x-goog-api-key")) == (
        f"Bearer {KEY}",
        None,
    )


def test_one_of_googles_agents_is_given_no_model_and_answers_its_own_calls():
    result = {"type": "function_result", "call_id": "c", "result": "ok"}
    reply = Raw(WHOLE | {"agent": "research", "status": "completed", "steps": [STEPS[4], result]})
    run = live(lambda client: client.create(agent="research", input="hi").id, reply, name="n")
    assert (run.got, "model" in run.sent[0].body) == ("v1_a", False)
    assert run.calls == [("refund", {"order": "A7"}, False)]


def error(code):
    return {"error": {"code": code, "message": "It went wrong."}}


FAILED = ("interaction.status_update", {"interaction_id": "v1_a", "status": "failed"})
BROKEN = [{"type": "model_output", "error": {"code": 13, "message": "It went wrong."}}]


@pytest.mark.parametrize(
    ("agent", "reply", "cause", "tries"),
    [
        (plain, Raw(WHOLE | {"status": "incomplete"}), Cause.AGENT, 1),
        (plain, Raw(WHOLE | {"status": "budget_exceeded"}), Cause.AGENT, 1),
        (plain, Raw(error("safety"), 400), Cause.AGENT, 1),
        (plain, Raw(error("malformed_function_call"), 400), Cause.AGENT, 1),
        (plain, Raw(BEGUN | {"status": "failed", "errors": [{"code": "spii"}]}), Cause.AGENT, 1),
        (plain, fail(429, "The Generative Language API is busy."), Cause.OUTAGE, 2),
        (plain, Raw(WHOLE | {"status": "failed"}), Cause.OUTAGE, 2),
        (plain, Raw(WHOLE | {"status": "cancelled"}), Cause.OUTAGE, 2),
        (plain, Raw(WHOLE | {"status": "unheard_of"}), Cause.OUTAGE, 2),
        (plain, Raw(WHOLE | {"steps": BROKEN}), Cause.OUTAGE, 2),
        (plain, Raw(BEGUN | {"status": "completed"}), Cause.OUTAGE, 2),
        (plain, Raw(WHOLE | {"steps": None, "outputs": STEPS}), Cause.OUTAGE, 2),
        (streaming, stream(*OPENING, ("error", error("too_many_requests"))), Cause.OUTAGE, 2),
        (streaming, stream(*OPENING, ("error", error("authentication"))), Cause.FATAL, 1),
        (streaming, stream(*OPENING, *SAYING), Cause.OUTAGE, 1),
        (streaming, stream(*OPENING, *SAYING, ("error", error("api_error"))), Cause.OUTAGE, 1),
        (streaming, stream(*OPENING, *SAYING, FAILED, ("error", error("safety"))), Cause.AGENT, 1),
    ],
)
def test_an_ending_that_is_no_answer_is_blamed_rightly(monkeypatch, agent, reply, cause, tries):
    monkeypatch.setattr("passgate.models.provider._FIRST_BACKOFF", 0)
    run = live(agent, reply)
    assert (run.session.refusal.cause, len(run.sent)) == (cause, tries)
    if agent is streaming:
        assert isinstance(run.got, Exception) or run.got[-1] == "error"


def test_a_long_reply_is_an_answer_once_the_client_has_fetched_its_rest():
    def paused(body):
        body.update(status="requires_continuation", continuation_token="more")

    replies = Say("Hel", edit=paused), "lo"
    run = live(plain, *replies)
    assert (run.got, run.session.refusal, len(run.session.meter.paid)) == ("Hello", None, 2)
    left = live(lambda client: client.create(**ASK, automatic_continuation=False), *replies)
    assert str(left.session.refusal) == CUT_OFF


def polling(client):
    reply = first = client.create(**ASK, background=True)
    while reply.status == "in_progress":
        time.sleep(0.02)
        reply = client.get(first.id)
    return first.status, reply.status


def test_a_reply_in_the_background_is_one_call_without_the_input_that_it_repeats():
    earlier = [STEPS[4], {"type": "function_result", "call_id": "c", "result": "ok"}]
    run = live(polling, Raw(BEGUN), Raw(BEGUN), Raw(WHOLE | {"steps": [*earlier, *STEPS]}))
    assert (run.got, run.calls) == (("in_progress", "requires_action"), CALLS)
    assert [each.method for each in run.sent] == ["POST", "GET", "GET"]
    assert run.sent[1].path == f"{run.sent[0].path}/v1_a"
    assert len(run.session.meter.paid) == 1


def test_a_script_answers_a_stream_that_is_taken_up_again():
    def agent(client):
        first, second, *_ = client.create(**ASK, background=True, stream=True)
        rest = client.get(first.interaction.id, stream=True, last_event_id=second.event_id)
        return [each.delta.text if each.event_type == "step.delta" else None for each in rest]

    got, _ = asyncio.run(through(ScriptedModel([ScriptStep(text="abcd")]), agent))
    assert got == ["ab", "cd", None, None]


@pytest.mark.parametrize(
    ("choice", "forced"),
    [
        ("auto", []),
        ("any", ["a", "b"]),
        ({"allowed_tools": {"mode": "any", "tools": ["b"]}}, ["b"]),
        ({"allowed_tools": {"mode": "auto", "tools": ["b"]}}, []),
    ],
)
def test_a_forced_call_and_the_output_limit_are_known(choice, forced):
    body = {"tools": [{"type": "function", "name": name} for name in "ab"]}
    body["generation_config"] = {"tool_choice": choice, "max_output_tokens": 7}
    request = Request(interactions, body)
    assert (request.must_call, request.output_limit) == (forced, 7)


@pytest.mark.parametrize(
    ("chain", "kind"),
    [
        ("previous_interaction_id", "function_result"),
        ("previous_response_id", "function_call_output"),
    ],
)
def test_results_in_a_chain_may_come_in_any_order_but_not_for_other_calls(chain, kind):
    def asked(**results):
        items = [{"type": kind, "call_id": key, "result": each} for key, each in results.items()]
        return essence({chain: "1", "input": items}, [])

    assert asked(a="x", b="y") == asked(b="y", a="x")
    assert asked(a="x", b="y") != asked(b="x", a="y")


def test_the_builtin_agent_sends_its_steps_back_and_is_replayed(scratch):
    def thinking(body):
        body["steps"].insert(0, STEPS[0])

    rig = Rig(scratch, {"agent": {"system": "Be brief.", "tools": ["read_file"]}})
    rig.files = {"a": "text of a"}
    with FakeProvider(Say(calls=[("read_file", {"path": "a"})], edit=thinking), "done") as fake:
        attempt = rig.live(fake.env("gemini-interactions"), record=True)
    last = fake.requests[1]
    assert (last.path, last.system, last.body["store"]) == (
        "/v1beta/interactions",
        "Be brief.",
        False,
    )
    assert (last.body["input"][1], last.results[0].text) == (STEPS[0], "text of a")
    replayed = rig.replay(attempt)
    assert (replayed.evidence.response, replayed.difference) == ("done", None)


BY_HAND = """
def turn(**ask):
    made = json.load(post(ask, "/v1beta/interactions"))
    text = "".join(e["content"][0]["text"] for e in made["steps"] if "content" in e)
    return made["id"], text, [e for e in made["steps"] if "id" in e]
"""
PLAIN = """
from google import genai
client = genai.Client()

def turn(**ask):
    made = client.interactions.create(model="m", **ask)
    return made.id, made.output_text, [e.model_dump() for e in made.steps if hasattr(e, "id")]
"""
STREAMING = """
from google import genai
client = genai.Client()

def turn(**ask):
    text, calls = "", []
    for event in client.interactions.create(model="m", stream=True, **ask):
        if event.event_type == "step.start" and event.step.type == "function_call":
            calls.append(event.step.model_dump() | {"json": ""})
        elif event.event_type == "step.delta" and event.delta.type == "text":
            text += event.delta.text
        elif event.event_type == "step.delta":
            calls[-1]["json"] += event.delta.arguments
    return event.interaction.id, text, [e | {"arguments": json.loads(e["json"])} for e in calls]
"""
LOOP = """
def reply(prompt):
    ticket = os.urandom(16).hex()
    tools = {
        "open": lambda: {"ticket": ticket},
        "close": lambda **args: {"state": CLOSED if args == {"ticket": ticket} else "unknown"},
        "tell": lambda **args: {"state": "told" if args == {"ticket": ticket} else "unknown"},
    }
    previous, text, calls = turn(input=prompt)
    while calls:
        results = [
            {"type": "function_result", "call_id": e["id"]}
            | {"result": tools[e["name"]](**e["arguments"])}
            for e in calls
        ]
        previous, text, calls = turn(input=results, previous_interaction_id=previous)
    return text
"""


class Keeping:
    """A provider that keeps each conversation, and takes nothing but a Bearer token."""

    def __init__(self):
        self.kept, self.made = {}, 0

    def __call__(self, seen):
        if seen.headers.get("authorization") != f"Bearer {KEY}" or "x-goog-api-key" in seen.headers:
            return fail(401, code="authentication")
        if (previous := seen.body.get("previous_interaction_id")) not in (None, *self.kept):
            return fail(404, code="not_found")
        owed, earlier = self.kept.get(previous, ([], []))
        if owed != [each.call_id for each in seen.results]:
            return fail(400, code="invalid_request")
        results = [*earlier, *(each.value for each in seen.results)]

        def keep(body):
            self.made += 1
            body["id"] = f"v1_{self.made}"
            self.kept[body["id"]] = [e["id"] for e in body["steps"] if "id" in e], results

        if len(results) == 3:
            return Say(f"It is {results[1]['state']} and {results[2]['state']}.", edit=keep)
        name = ("open", "close", "tell")[len(results)]
        return Say(calls=[(name, results[0] if results else {})], edit=keep)


@pytest.mark.parametrize(
    "client",
    [BY_HAND, *(pytest.param(each, marks=pytest.mark.long) for each in (PLAIN, STREAMING))],
    ids=["by-hand", "plain", "streaming"],
)
def test_a_gate_reuses_the_start_of_a_chain_and_goes_on_live(scratch, client):
    def agent(closed, comment=""):
        return {"bot.py": f"CLOSED = {closed!r}  # {comment}{CLIENT}{client}{LOOP}"}

    def gate(files):
        fake.requests.clear()
        scratch.write(files)
        return gated(scratch, env)

    ticket = {"ticket": "not made yet"}
    script = [step("open"), step("close", **ticket), {"text": "It is closed and told."}]
    checks = [{"type": "regex", "value": r"is closed\W* and told"}]
    calls = [{"type": "tool_called", "name": "close"}]
    task = {"id": "t", "prompt": "Help.", "outcome": checks, "behavior": calls, "script": script}
    config = {
        "agent": {"type": "function", "function": "bot.py:reply"},
        "model": {"api": "gemini", "auth": "bearer"},
        "baseline": {"trials": 2},
        "run": {"concurrency": 1},
    }
    with FakeProvider(provider := Keeping()) as fake:
        env = fake.env("gemini", model="")
        scratch.git("init", "-q", "-b", "main")
        scratch.commit(agent("closed") | {"passgate.yaml": config, "tasks/t.yaml": task})
        refreshed(scratch, env)
        stored = set(provider.kept)
        assert len(stored) == 8

        same = as_json(gate(agent("closed", "A comment.")))
        assert (same["verdict"], same["candidate"]["pass_rate"], fake.requests) == ("pass", 1, [])
        scratch.passgate("check", "--strict", expect=0)

        # The model goes on with the ticket that it knows, and the agent gets its new one.
        changed = as_json(gate(agent("closed!")))
        assert (changed["verdict"], changed["candidate"]["pass_rate"]) == ("pass", 1)
        assert fake.requests[0].body["previous_interaction_id"] in stored
        assert [each.results[0].value["state"] for each in fake.requests] == ["closed!", "told"]

        provider.kept.clear()
        report = gate(agent("closed!!"))
        assert "ran fresh" in printed(report)
        assert (as_json(report)["verdict"], as_json(report)["candidate"]["pass_rate"]) == (
            "pass",
            1,
        )
