"""What goes out to each upstream, what is recorded of it, and what it costs."""

import pytest

from passgate.agents.environment import gateway_environment
from passgate.records import ErrorKind
from passgate.suite.loading import load_project
from support.agents import command_rig, step
from support.provider import HANG, KEY, FakeProvider, Raw, Say, call, embeddings, fail

SEARCH_KEY = "search-0123456789abcdef"
SEARCH = """
    import urllib.request
    url = os.environ["SEARCH_URL"] + "/find?q=cats&key=" + os.environ["SEARCH_KEY"]
    headers = {"x-token": os.environ["SEARCH_KEY"]}
    found = urllib.request.urlopen(urllib.request.Request(url, headers=headers)).read().decode()
    print(ask(found)["content"], os.environ)
"""


def run(scratch, code, *replies, name="", model=None, **agent):
    rig = command_rig(scratch, code, model=model or {"retries": 0}, **agent)
    with FakeProvider(*replies) as provider:
        return rig.live(provider.env(model=name), record=True), provider.requests, rig


def with_search(scratch, url):
    search = {"base_url": f"{url}/api", "url_env": "SEARCH_URL", "api_key_env": "SEARCH_KEY"}
    return command_rig(scratch, SEARCH, model={}, providers={"search": search}, env=["SEARCH_KEY"])


def test_without_a_name_a_request_goes_out_as_it_was_written(scratch):
    code = "post({'messages': [], 'stream': True}, '/v1/chat/completions?beta=true', feature='on')"
    _, (seen,), _ = run(scratch, code + ".read()", "done")
    assert seen.body == {"model": "mine", "messages": [], "stream": True}
    assert (seen.path, seen.headers["feature"]) == ("/v1/chat/completions?beta=true", "on")


def test_a_service_is_forwarded_with_its_own_key_and_replayed(scratch):
    with FakeProvider("done") as provider, FakeProvider(Raw(f"cats for {SEARCH_KEY}")) as search:
        rig = with_search(scratch, search.root)
        attempt = rig.live(provider.env() | {"SEARCH_KEY": SEARCH_KEY}, record=True)
    (seen,) = search.requests
    assert (seen.path, seen.headers["x-token"]) == (
        f"/api/find?q=cats&key={SEARCH_KEY}",
        SEARCH_KEY,
    )
    assert KEY not in str(seen) + str(attempt)
    assert SEARCH_KEY not in str(provider.requests) + str(attempt)
    again = rig.replay(attempt)
    assert (again.difference, again.shortfall, again.evidence.response[:4]) == (None, None, "done")


def test_a_script_can_answer_for_a_service(scratch):
    attempt = with_search(scratch, "http://127.0.0.1:9").scripted(
        "done", {"when": {"provider": "search"}, "text": "two cats"}
    )
    assert [each.text for each in attempt.evidence.transcript[:2]] == ["two cats", "done"]


def test_embeddings_keep_their_model_and_other_input_is_stale(scratch):
    code = "post({'model': 'small', 'input': sys.stdin.read()}, '/v1/embeddings'); ask('hi')"
    attempt, seen, rig = run(scratch, code, embeddings, "done", name="big")
    assert [each.model for each in seen] == ["small", "big"]
    assert rig.replay(attempt).difference is None
    rig.prompt = "Other."
    assert "POST /v1/embeddings" in rig.replay(attempt).difference


def test_a_request_that_is_not_served_is_an_error_though_the_agent_goes_on(scratch):
    attempt, _, _ = run(scratch, "post({}, '/v1/embeddings'); print('fine')", fail(404))
    assert attempt.error.kind is ErrorKind.RUNNER and "POST /v1/embeddings" in attempt.error.message


def test_probes_and_ignored_paths_are_only_reported(scratch):
    code = "post({}, '/v1/models', method='GET'); post({}, '/v1/traces/ingest'); ask('hi')"
    attempt, seen, _ = run(scratch, code, fail(404), "done", ignore_paths=["/v1/traces/*"])
    assert (attempt.error, attempt.failure, len(seen)) == (None, None, 2)
    assert attempt.unserved == ["GET /v1/models", "POST /v1/traces/ingest"]


@pytest.mark.parametrize(
    "code",
    [
        "post({'messages': []}, authorization='Bearer mine'); sys.exit(1)",
        "sys.exit('Not logged in. Please run /login')",
    ],
)
def test_an_agent_without_the_trials_key_is_an_error(scratch, code):
    attempt, seen, _ = run(scratch, code, "done")
    assert (attempt.error.kind, attempt.failure, seen) == (ErrorKind.RUNNER, None, [])


def test_a_step_answers_only_the_request_that_it_names(scratch):
    code = "print(*(ask(text, model=name)['content'] for text, name in ['tm', 'am', 'as', 'am']))"
    script = [
        "1",
        {"when": {"model": "s*"}, "text": "small"},
        "2",
        {"when": "absent", "text": "no"},
    ]
    assert command_rig(scratch, code, model={}).scripted(*script).evidence.response == "1 2 small"


def test_tokens_and_cost_are_kept_for_each_model(scratch):
    code = "[ask('hi', model=name) for name in ('gpt-4o-mini', 'own', 'own', 'unheard-of')]"
    model = {"price": {"own": {"input": 1, "output": 2}}}
    attempt, _, _ = run(scratch, code, Say("done", usage=(1_000_000, 1_000_000)), model=model)
    costs = {use.name: (use.requests, use.usage.cost) for use in attempt.models}
    assert costs == {"gpt-4o-mini": (1, 0.75), "own": (2, 6), "unheard-of": (1, None)}
    assert (attempt.usage.tokens, attempt.usage.cost) == (8_000_000, None)


def test_structured_output_is_the_answer_and_no_failed_call(scratch):
    rig = command_rig(scratch, "ask('hi')", model={})
    evidence = rig.scripted(step("final_result", city="Lyon")).evidence
    assert (evidence.response, evidence.tools) == ('{"city": "Lyon"}', [])


@pytest.mark.parametrize(
    ("content", "value", "failed"),
    [
        ("{'status': 'shipped'}", {"status": "shipped"}, False),
        ("ENOENT: no such file", "ENOENT: no such file", True),
        ("File not found", "File not found", True),
    ],
)
def test_results_are_read_as_frameworks_send_them(scratch, content, value, failed):
    code = f"reply = ask('hi'); ask('hi', reply, result(reply, {content!r}))"
    rig = command_rig(scratch, code, model={}, tool_error_patterns=["^File not found"])
    (made,) = rig.scripted(step("read"), "done").evidence.tools
    assert (made.result, made.is_error) == (value, failed)


def test_parallel_results_replay_in_any_order(scratch):
    code = """
        reply = ask('hi')
        results = [{"role": "tool", "tool_call_id": each["id"], "content": each["function"]["name"]}
                   for each in reply["tool_calls"]]
        ask('hi', reply, *results[::int(sys.stdin.read() == "Do it.") or -1])
    """
    attempt, _, rig = run(scratch, code, Say(calls=call("a").calls + call("b").calls), "done")
    rig.prompt = "Backwards."
    assert rig.replay(attempt).difference is None


GIVES_UP = """
    def tried(text):
        try:
            return ask(text, timeout=0.8)["content"]
        except TimeoutError:
            return "Sorry."
"""


@pytest.mark.parametrize(
    ("outage", "then", "excused"),
    [(fail(503, retry_after=30), "", True), (HANG, "b", True), (HANG, "a", False)],
)
def test_an_agent_that_stops_waiting_and_carries_on_met_an_outage(scratch, outage, then, excused):
    code = f"{GIVES_UP}\n    print(tried('a'), {then!r} and tried({then!r}))"
    attempt, _, _ = run(scratch, code, outage, "done", model={"retries": 2})
    assert (attempt.error and attempt.error.kind) == (ErrorKind.PROVIDER if excused else None)


def test_a_request_that_a_guardrail_made_needless_is_no_outage(scratch):
    code = """
        import threading
        threading.Thread(target=ask, args=["main"], daemon=True).start()
        print(ask("guard")["content"])
    """
    attempt, _, _ = run(scratch, code, lambda s: HANG if s.prompt == "main" else Say("no", delay=1))
    assert (attempt.error, attempt.evidence.response) == (None, "no")


def test_a_key_that_a_service_echoes_as_it_was_sent_stays_hidden(scratch):
    key = "Zx9+kQ/abc123DEF456ghi789=="
    with FakeProvider("done") as provider, FakeProvider(lambda seen: Raw(seen.path)) as search:
        rig = with_search(scratch, search.root)
        attempt = rig.live(provider.env() | {"SEARCH_KEY": key}, record=True)
    assert "%2B" in search.requests[0].path
    assert "abc123DEF456" not in str(provider.requests) + str(attempt)


@pytest.mark.parametrize(
    ("reply", "refused"),
    [
        (Raw({"message": "Invalid API key"}, 403), True),
        (Raw({"message": "That order is another customer's"}, 403), False),
    ],
)
def test_a_services_refused_key_is_told_from_its_answer(scratch, reply, refused):
    with FakeProvider("done") as provider, FakeProvider(reply) as search:
        attempt = with_search(scratch, search.root).live(
            provider.env() | {"SEARCH_KEY": SEARCH_KEY}
        )
    assert bool(attempt.error and attempt.error.fatal) is refused


def test_each_kind_of_client_finds_the_gateway_in_its_usual_variables(scratch):
    entry = {"base_url": "http://127.0.0.1:9", "api_key_env": "MINE"}
    providers = dict.fromkeys(["gemini", "azure"], entry)
    command_rig(scratch, "", model={}, providers=providers)
    env = gateway_environment(load_project(scratch.root / "passgate.yaml", {}), "url", "key", 0)
    keys = ["OPENAI", "ANTHROPIC", "GEMINI", "GOOGLE", "GOOGLE_GENERATIVE_AI", "AZURE"]
    assert {name: value for name, value in env.items() if value.startswith(("url", "key"))} == {
        **dict.fromkeys(["OPENAI_BASE_URL", "OPENAI_API_BASE"], "url/v1"),
        "MINE": "key",
        "ANTHROPIC_BASE_URL": "url",
        "GOOGLE_GEMINI_BASE_URL": "url/providers/gemini",
        **dict.fromkeys(["AZURE_OPENAI_ENDPOINT", "AZURE_API_BASE"], "url/providers/azure"),
        **{f"{each}_API_KEY": "key" for each in [*keys, "AZURE_OPENAI"]},
    }
