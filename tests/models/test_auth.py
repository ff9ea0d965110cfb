"""`auth` and `headers`, against providers that take nothing but a Bearer token."""

import asyncio
from contextlib import aclosing

import pytest

from passgate.errors import MissingKeyError, UsageError
from passgate.host.deadline import Deadline
from passgate.models.gateway import open_gateway
from passgate.models.provider import LiveModel, Provider
from passgate.models.session import Session
from passgate.models.waiting import Waits
from passgate.suite.endpoints import endpoint
from passgate.suite.fingerprints import fingerprints
from passgate.suite.loading import load_project
from passgate.suite.model_config import KEY_HEADERS, ModelConfig
from support.agents import (
    Rig,
    as_json,
    bot,
    command_rig,
    gated,
    printed,
    refreshed,
    run_suite,
    suite_of,
)
from support.provider import KEY, FakeProvider, Raw, fail

SECRET = "team-secret-0123456789"
HEADERS = {"Anthropic-Workspace-Id": "wrkspc_1", "x-team": "Token {env.TEAM}"}
ENV = {"EVAL_API_KEY": KEY, "TEAM": SECRET}
LOCATION = "/v1beta1/projects/P/locations/L"
HELLO = [{"role": "user", "content": "hi"}]


def guarded(reply):
    def answer(seen):
        keys = {name: seen.headers[name] for name in KEY_HEADERS if name in seen.headers}
        if keys != {"authorization": f"Bearer {KEY}"}:
            return fail(401, "only a Bearer token is taken")
        wanted = {"anthropic-workspace-id": "wrkspc_1", "x-team": f"Token {SECRET}"}
        return reply if wanted.items() <= seen.headers.items() else fail(400, "a header is missing")

    return answer


def messages(url, key):
    import anthropic

    with anthropic.Anthropic(base_url=url, api_key=key) as client:
        ask = {"model": "m", "max_tokens": 99, "messages": HELLO}
        with client.messages.stream(**ask) as stream:
            return "".join(stream.text_stream), client.messages.create(**ask).content[0].text


def chat(url, key):
    import openai

    with openai.OpenAI(base_url=f"{url}/v1", api_key=key) as client:
        create, ask = client.chat.completions.create, {"model": "m", "messages": HELLO}
        pieces = [each.choices[0].delta.content or "" for each in create(**ask, stream=True)]
        return "".join(pieces), create(**ask).choices[0].message.content


def responses(url, key):
    import openai

    with openai.OpenAI(base_url=f"{url}/v1", api_key=key) as client:
        with client.responses.stream(model="m", input="hi") as stream:
            streamed = stream.get_final_response().output_text
        return streamed, client.responses.create(model="m", input="hi").output_text


def gemini(url, key, **options):
    from google import genai

    with genai.Client(http_options={"base_url": url}, **options or {"api_key": key}) as client:
        pieces = client.models.generate_content_stream(model="m", contents="hi")
        streamed = "".join(each.text for each in pieces)
        return streamed, client.models.generate_content(model="m", contents="hi").text


def vertex_by_key(url, key):
    return gemini(url, key, vertexai=True, api_key=key)


def vertex_by_token(url, key):
    from google.oauth2.credentials import Credentials

    own = {"project": "own", "location": "global", "credentials": Credentials(key)}
    return gemini(url, key, vertexai=True, **own)


MODEL_PATH = "/publishers/google/models/m:generateContent"


@pytest.mark.parametrize(
    ("client", "api", "base", "path"),
    [
        (messages, "anthropic", "/anthropic", "/anthropic/v1/messages"),
        (chat, "openai-chat", "/openai/v1", "/openai/v1/chat/completions"),
        (responses, "openai-responses", "/openai/v1", "/openai/v1/responses"),
        (gemini, "gemini", LOCATION, LOCATION + MODEL_PATH),
        (gemini, "gemini", f"{LOCATION}/publishers/google", LOCATION + MODEL_PATH),
        (vertex_by_key, "gemini", LOCATION, LOCATION + MODEL_PATH),
        (vertex_by_token, "gemini", LOCATION, LOCATION + MODEL_PATH),
        (
            vertex_by_token,
            "gemini",
            "/v1beta1",
            f"/v1beta1/projects/own/locations/global{MODEL_PATH}",
        ),
    ],
)
def test_the_official_clients_get_through_streamed_and_plain(client, api, base, path):
    async def run(fake):
        model = ModelConfig(api=api, base_url=fake.root + base, auth="bearer", headers=HEADERS)
        address = endpoint(model, ENV, "model", named=False)
        async with (
            aclosing(Provider(address, patience=30)) as provider,
            open_gateway() as gateway,
            gateway.serving(Session(LiveModel({None: provider}, Waits(Deadline(60))))),
        ):
            return await asyncio.to_thread(client, gateway.url, gateway.key)

    with FakeProvider(guarded("hello")) as fake:
        assert asyncio.run(run(fake)) == ("hello", "hello")
    streamed, plain = fake.requests
    assert (bool(streamed.streamed), plain.path) == (True, path)


def model_at(fake, **keys):
    return {"base_url": fake.url, "name": "m", "auth": "bearer", "headers": HEADERS} | keys


JUDGED = {
    "id": "t",
    "prompt": "hi",
    "outcome": [{"type": "judge", "rubric": "Is polite."}],
}
VERDICT = '{"reason": "It is.", "score": 5, "pass": true, "passed": true}'


def test_a_judge_inherits_both_keys_only_at_the_same_address(scratch):
    with FakeProvider(guarded(VERDICT)) as fake, FakeProvider(VERDICT) as other:
        for judge in ({"name": "j"}, {"name": "j", "api": "anthropic", "base_url": other.root}):
            config = {"agent": {}, "model": model_at(fake, api="anthropic"), "judge": judge}
            scratch.write({"passgate.yaml": config, "tasks/t.yaml": JUDGED})
            assert run_suite(scratch, ENV).trials[0]["status"] == "pass"
    assert [each.model for each in fake.requests] == ["m", "j", "m"]
    assert other.requests[0].headers.keys() & {"x-team", "authorization", "x-api-key"} == {
        "x-api-key"
    }


def test_a_service_gets_them_though_the_agent_sends_no_key(scratch):
    code = "print(post({}, '/providers/search/find', authorization='').read().decode())"
    with FakeProvider(guarded(Raw({"echo": SECRET}))) as fake:
        search = {"base_url": fake.root, "url_env": "URL", "api_key_env": "EVAL_API_KEY"}
        providers = {"search": search | {"auth": "bearer", "headers": HEADERS}}
        attempt = command_rig(scratch, code, model={}, providers=providers).live(ENV)
    assert attempt.evidence.response == '{"echo": "[redacted]"}'


def test_a_secret_reaches_neither_the_agent_nor_any_file(scratch):
    code = """
    def reply(prompt):
        return repr([ask(prompt)["content"][::-1], {k: v[::-1] for k, v in os.environ.items()}])
    """
    task = {"id": "t", "prompt": "hi", "outcome": [{"type": "contains", "value": "]detcader["}]}
    with FakeProvider(guarded(f"You sent {SECRET}."), fail(400, f"bad {SECRET}")) as fake:
        files = bot("function", code, {"env": ["TEAM", "COPY"]}, model=model_at(fake))
        scratch.write(files | {"tasks/t.yaml": task})
        env = ENV | {"COPY": f"x-team: {SECRET}"}
        run = run_suite(scratch, env, trials=2)
        fake.replies = fake.replies[:1]
        attempt = Rig(scratch, files["passgate.yaml"]).live(env, record=True)
    assert sorted(each["status"] for each in run.trials) == ["error", "pass"]
    assert run.header["withheld"] == ["COPY", "TEAM"]
    recorded = attempt.exchanges[0].model_dump_json()
    assert "You sent [redacted]" in recorded
    for text in (printed(run.summary), run.path.read_text(), recorded):
        assert SECRET not in text and SECRET[::-1] not in text


@pytest.mark.parametrize("role", ["model", "judge"])
def test_a_missing_variable_stops_the_run_before_anything_is_spent(scratch, role):
    with FakeProvider("hello") as fake:
        config = {"agent": {}, "model": model_at(fake, headers={})} | {role: model_at(fake)}
        scratch.write({"passgate.yaml": config, "tasks/t.yaml": JUDGED})
        # The action takes this error for a job that has no secrets.
        with pytest.raises(MissingKeyError, match=rf"{role}\.headers, and TEAM is not set"):
            run_suite(scratch, ENV | {"TEAM": " "})
    assert fake.requests == []


def project(scratch, env=None, **config):
    scratch.write({"passgate.yaml": {"agent": {}} | config})
    return load_project(scratch.root / "passgate.yaml", env or {})


@pytest.mark.parametrize(
    ("headers", "cause"),
    [
        ({"x team": "a"}, "no spaces"),
        ({"X-A": "a", "x-a": "b"}, "x-a is repeated"),
        ({"Host": "a"}, "sets the header host itself"),
        ({"x-a": "a\nb"}, "does not allow"),
        ({"x-a": "${TEAM}"}, "is written {env.NAME}"),
        ({"x-a": "{env:TEAM}"}, "is written {env.NAME}"),
        ({"Authorization": f"Bearer {SECRET}"}, "must not hold a credential"),
    ],
)
def test_a_mistake_in_a_header_is_named_without_its_value(scratch, headers, cause):
    with pytest.raises(UsageError, match=r"passgate\.yaml:\d+: ") as raised:
        project(scratch, model={"headers": headers})
    assert cause in str(raised.value) and SECRET not in str(raised.value)


HERE, THERE = "http://127.0.0.1:1/a", "http://127.0.0.1:2/a"


@pytest.mark.parametrize(
    ("model", "env", "is_sent"),
    [
        ({}, {"EVAL_BASE_URL": THERE}, True),
        ({"base_url": HERE}, {"EVAL_BASE_URL": f"{HERE}/b", "EVAL_PROVIDER": "openai"}, True),
        ({"base_url": HERE, "headers": {"x-a": "plain"}}, {"EVAL_BASE_URL": THERE}, True),
        ({"base_url": HERE}, {"EVAL_BASE_URL": THERE}, False),
        ({}, {"EVAL_PROVIDER": "openai"}, False),
    ],
)
def test_the_variables_cannot_lead_a_secret_away_from_its_host(scratch, model, env, is_sent):
    model = {"api": "anthropic", "headers": HEADERS} | model
    if is_sent:
        assert project(scratch, env, model=model).config.model.headers
    else:
        with pytest.raises(UsageError, match="another host"):
            project(scratch, env, model=model)


def test_nor_can_a_variant(scratch):
    model = {"base_url": HERE, "headers": HEADERS}
    with pytest.raises(UsageError, match="give it its own `headers`"):
        project(scratch, model=model, variants={"v": {"model": {"base_url": THERE}}})
    own = {"v": {"model": {"base_url": THERE, "headers": {}}}, "w": {"model": {"name": "n"}}}
    assert project(scratch, model=model, variants=own).config.variants.keys() == {"v", "w"}


def test_only_a_written_header_changes_a_fingerprint(scratch):
    def marks(env=None, **keys):
        providers = {"gemini": {"api_key_env": "G"} | keys}
        scratch.write(bot("function", "", model=keys, providers=providers))
        found = fingerprints(suite_of(scratch.write({"tasks/t.yaml": JUDGED}), env))
        return found.agent, found.suite

    assert marks() == marks(auth="bearer", headers={})
    assert marks(headers=HEADERS) == marks(ENV, headers=HEADERS)
    (agent, tasks), (other_agent, same_tasks) = marks(), marks(headers=HEADERS)
    assert (agent != other_agent, tasks) == (True, same_tasks)


ASKING = """
    def reply(prompt):
        body = {"messages": [{"role": "user", "content": prompt}]}
        return json.load(post(body, **OWN))["choices"][0]["message"]["content"]
    OWN = %r
"""
TASKS = [
    {"id": f"t{n}", "prompt": f"{n}?", "outcome": [{"type": "contains", "value": "yes"}]}
    for n in range(2)
]


def test_replies_are_reused_after_a_secret_is_renewed_but_not_after_a_header_is_edited(scratch):
    def files(own, **keys):
        config = {"baseline": {"trials": 2}, "run": {"concurrency": 1}, "gate": {"max_rounds": 2}}
        return bot("function", ASKING % own, model=model_at(fake, **keys), **config)

    with FakeProvider("yes") as fake:
        scratch.git("init", "-q", "-b", "main")
        scratch.commit(files({}) | {"tasks/all.yaml": TASKS})
        refreshed(scratch, ENV)
        fake.requests.clear()
        scratch.write(files({}, auth=None))
        assert as_json(gated(scratch, ENV | {"TEAM": "renewed-0123456789"}))["verdict"] == "pass"
        assert fake.requests == []

        scratch.write(files({}, headers=HEADERS | {"x-route": "cheap"}))
        gated(scratch, ENV)
        assert {(e.prompt, e.headers["x-route"]) for e in fake.requests} == {
            ("0?", "cheap"),
            ("1?", "cheap"),
        }

        # The provider never sees this change, so it was not measured.
        scratch.write(files({"anthropic-workspace-id": "wrkspc_2"}))
        report = gated(scratch, ENV)
    assert as_json(report)["verdict"] == "inconclusive"
    assert "header anthropic-workspace-id" in printed(report)
    assert "wrkspc_2" not in printed(report) + str(fake.requests)


def test_the_base_agent_and_the_simulated_user_get_through_too(scratch):
    def model(seen):
        return guarded("no" if seen.system == "Refuse." else "yes")(seen)

    def config(system):
        keys = {"agent": {"system": system}, "baseline": {"trials": 4}, "reuse": False}
        return {"passgate.yaml": keys | {"model": model_at(fake, api="anthropic")}}

    talk = TASKS[0] | {"id": "talk", "user": {"goal": "Say yes.", "max_turns": 2}}
    with FakeProvider(model) as fake:
        scratch.git("init", "-q", "-b", "main")
        scratch.commit(config("Agree.") | {"tasks/all.yaml": [*TASKS, talk]})
        refreshed(scratch, ENV)
        fake.requests.clear()
        result = as_json(gated(scratch.write(config("Refuse.")), ENV))
    systems = {each.system for each in fake.requests}
    assert (result["verdict"], "Agree." in systems) == ("regression", True)
    assert any("Say yes." in each for each in systems)


@pytest.mark.parametrize("auth", [None, "bearer"])
def test_a_vertex_client_is_led_to_the_gateway_only_with_auth(scratch, auth):
    code = "print(os.getenv('GOOGLE_VERTEX_BASE_URL') == os.environ['GOOGLE_GEMINI_BASE_URL'])"
    attempt = command_rig(scratch, code, model={"api": "gemini", "auth": auth}).scripted()
    assert attempt.evidence.response == str(bool(auth))
