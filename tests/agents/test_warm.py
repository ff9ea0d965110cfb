"""Functions and services: kept warm, one trial at a time, and replaced when they give out."""

import json
import subprocess
import time

import pytest

from passgate.agents import own, service
from passgate.suite.suite import Selection
from support.agents import Rig, bot, checked, mistake, refreshed, run_suite
from support.provider import FakeProvider, Raw, embeddings, fail, sse

warm = pytest.mark.parametrize("kind", ["function", "http"])
TASK = {"outcome": [{"type": "contains", "value": "yes"}], "script": [{"text": "yes"}]}
CHILD = """
    import time
    with open(os.environ["PIDS"], "a") as file:
        print(os.getpid(), os.posix_spawnp("sleep", ["sleep", "600"], os.environ), file=file)
"""


def alive_among(pids):
    listed = subprocess.run(["ps", "-o", "stat=", "-p", ",".join(pids)], capture_output=True)
    return [state for state in listed.stdout.split() if not state.startswith(b"Z")]


def run(scratch, kind, code, prompts, *, agent=None, env=None, **limits):
    """The trials, in order, and live if `env` is given. No process of the agent may be left."""
    pids = scratch.root / "pids"
    agent = {"set": {"PIDS": str(pids)}, "state": "shared"} | (agent or {})
    tasks = [{"id": f"t{n}", "prompt": prompt} | TASK for n, prompt in enumerate(prompts)]
    scratch.write(bot(kind, CHILD + code, agent, run={"concurrency": 1} | limits))
    scratch.write({"tasks/all.yaml": tasks})
    trials = run_suite(scratch, env, live=bool(env)).trials
    assert not alive_among(pids.read_text().split())
    return sorted(trials, key=lambda trial: trial["task"])


def starts(scratch):
    return len((scratch.root / "pids").read_text().splitlines())


@warm
def test_one_that_dies_or_hangs_fails_with_its_last_output_and_is_replaced(scratch, kind):
    code = """
    def reply(prompt):
        answer = ask(prompt)["content"]
        print("about to", prompt)
        if prompt == "die":
            os._exit(7)
        if prompt == "hang":
            time.sleep(600)
        return answer if prompt != "raise" else 1 / 0
    """
    prompts = ["a", "raise", "b", "die", "c", "hang", "d"]
    trials = run(scratch, kind, code, prompts, timeout=1.5)
    assert [trial["status"] for trial in trials] == ["pass", "fail"] * 3 + ["pass"]
    raised, died, hung = (trial["reasons"][0] for trial in trials[1::2])
    assert "ZeroDivisionError" in raised
    assert "exited with 7: about to die" in died
    assert "timed out after 1.5 s: about to hang" in hung
    assert [trial["timed_out"] for trial in trials[1::2]] == [False, False, True]
    assert starts(scratch) == 3


@warm
def test_each_trial_in_flight_has_its_own_process_and_traffic(scratch, kind):
    code = """
    def reply(prompt):
        ask(prompt), time.sleep(0.1)
        return ask(prompt + " again")["content"]
    """
    prompts = [f'{n} "{{session}}" \\ {{messages}}\né' for n in range(4)]
    with FakeProvider("yes") as provider:
        trials = run(scratch, kind, code, prompts, env=provider.env(), concurrency=2)
    for prompt, trial in zip(prompts, trials, strict=True):
        said = [each["text"] for each in trial["evidence"]["transcript"] if each["role"] == "user"]
        assert (said, trial["usage"]["input_tokens"]) == ([prompt, prompt + " again"], 20)
    assert starts(scratch) <= 2


@warm
def test_a_crash_at_the_start_is_a_failure_with_its_cause(scratch, kind):
    (trial,) = run(scratch, kind, "    import no_such_module", ["a"])
    assert (trial["status"], trial["crashed"]) == ("fail", True)
    assert "No module named 'no_such_module'" in trial["reasons"][0]


@warm
def test_one_that_never_starts_is_an_error_and_is_waited_for_once(scratch, kind):
    code = "    print('loading'); time.sleep(600)"
    trials = run(scratch, kind, code, "abc", agent={"start_timeout": 1.5})
    assert [trial["status"] for trial in trials] == ["error"] * 3
    assert "timed out after 1.5 s: loading" in trials[2]["reasons"][0]
    assert starts(scratch) == 1


@pytest.mark.parametrize(("timeout", "given"), [(0.1, 0.2), (0.3, 0.3)])
def test_a_start_gets_the_trials_time_or_else_twenty_seconds(scratch, monkeypatch, timeout, given):
    assert own._SHORTEST_START == 20
    monkeypatch.setattr(own, "_SHORTEST_START", 0.2)
    files = bot("http", "", {"start": ["sleep", "600"]})
    attempt = Rig(scratch, files.pop("passgate.yaml"), files).scripted(timeout=timeout)
    assert (f"after {given} s" in attempt.error.message, attempt.timed_out) == (True, True)


@warm
def test_a_named_cause_is_looked_for_in_what_it_raised(scratch, kind):
    code = "    def reply(prompt): raise OSError('the database is starting')"
    [trial] = run(scratch, kind, code, "a", agent={"error_patterns": ["database is starting"]})
    assert trial["error"]["kind"] == "runner"


def test_an_index_that_could_not_be_built_is_not_used_by_later_trials(scratch):
    code = """
    indexed = post({"input": "documents"}, "/v1/embeddings").status == 200
    def reply(prompt):
        return ask(prompt)["content"] if indexed else "no"
    """
    with FakeProvider(fail(404), embeddings, "yes") as provider:
        trials = run(scratch, "function", code, "ab", env=provider.env())
    assert [trial["status"] for trial in trials] == ["error", "pass"]
    assert "POST /v1/embeddings" in trials[0]["reasons"][0]


@pytest.mark.parametrize(
    ("kind", "when", "agent"), [("http", "index()", {}), ("function", "", {"state": "shared"})]
)
def test_what_a_process_asks_for_only_once_is_in_every_recording(scratch, kind, when, agent):
    code = f"""
        import functools
        index = functools.cache(lambda: json.load(post({{"input": "all"}}, "/v1/embeddings")))
        {when}
        def reply(prompt):
            return index()["data"] and ask(prompt)["content"]
    """
    tasks = [{"id": name, "prompt": name} | TASK for name in "ac"]
    scratch.git("init", "-q")
    scratch.write(bot(kind, code, agent, run={"concurrency": 1}, baseline={"trials": 1}))
    scratch.commit({"tasks/all.yaml": tasks})
    with FakeProvider(embeddings, "yes") as provider:
        refreshed(scratch, provider.env())
    for chosen in (None, Selection(("c",))):
        assert {each.state for each in checked(scratch, selection=chosen).replays} == {"same"}


def started_service(scratch, on_sigterm, reply="return 'yes'", **options):
    """Started through a shell, which dies at once and leaves the service to shut down."""
    code = f"""
        import pathlib, signal, time
        pathlib.Path("pid").write_text(str(os.getpid()))
        def shut_down(*_):
            {on_sigterm}
        signal.signal(signal.SIGTERM, shut_down)
        def reply(prompt):
            {reply}
    """
    files = bot("http", code, {"start": ["sh", "-c", "python -S bot.py {port}; :"]})
    attempt = Rig(scratch, files.pop("passgate.yaml"), files).scripted(**options)
    assert not alive_among([(scratch.root / "pid").read_text()])
    return attempt


@pytest.mark.parametrize("hangs", [False, True])
def test_a_service_may_shut_down_and_is_waited_for_no_longer(scratch, monkeypatch, hangs):
    monkeypatch.setattr(service, "SHUTDOWN_SECONDS", 60)
    tidy = "time.sleep(0.1), print('closing'), pathlib.Path('closed').touch(), os._exit(75)"
    began = time.monotonic()
    attempt = started_service(
        scratch, tidy, f"time.sleep({600 * hangs}); return 'yes'", timeout=0.5 if hangs else 60
    )
    assert time.monotonic() - began < 30
    assert (scratch.root / "closed").exists()
    failure = "the agent timed out after 0.5 s (it never called the gateway)" if hangs else None
    assert (attempt.failure, attempt.error) == (failure, None)


def test_a_service_that_will_not_shut_down_is_killed(scratch, monkeypatch):
    monkeypatch.setattr(service, "SHUTDOWN_SECONDS", 0.2)
    assert started_service(scratch, "pass").evidence.response == "yes"


def function_attempt(scratch, code, function="bot.py:reply", **files):
    config = {"agent": {"type": "function", "function": function}}
    return Rig(scratch, config, {function.partition(":")[0]: code} | files).live()


@pytest.mark.parametrize(
    ("code", "answer"),
    [
        ("async def reply(messages): return messages", '[{"role": "user", "content": "Do it."}]'),
        ("def reply(question, /, style=1): print('noise'); return question", "Do it."),
        ("def reply(session, prompt): return len(session)", "36"),
        ("def reply(prompt): yield from 'ab'", "ab"),
        ("async def reply(prompt):\n yield 'a'\n yield 'b'", "ab"),
        ("import asyncio\ndef reply(prompt): return asyncio.run(asyncio.sleep(0, 'a'))", "a"),
        (
            "from pydantic import BaseModel\nclass A(BaseModel): n: int\nreply = lambda q: A(n=1)",
            '{"n": 1}',
        ),
    ],
)
def test_a_function_takes_what_it_names_and_returns_text_or_data(scratch, code, answer):
    attempt = function_attempt(scratch, code)
    assert (attempt.evidence.response, attempt.failure, attempt.error) == (answer, None, None)


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("def other(prompt): pass", "has no function reply"),
        ("def reply(a, b): pass", "takes (a, b)"),
        ("def reply(prompt): return object()", "returned a object"),
        ("def reply(prompt): raise SystemExit(75)", "exited with 75"),
    ],
)
def test_a_function_that_cannot_be_used_is_an_error(scratch, code, cause):
    assert cause in function_attempt(scratch, code).error.message


def test_a_function_in_a_package_imports_its_neighbours(scratch):
    files = {"src/app/__init__.py": "", "src/app/words.py": "WORD = 'a'"}
    code = "from .words import WORD\nfrom app import words\nreply = lambda q: WORD + words.WORD"
    assert (
        function_attempt(scratch, code, "src/app/bot.py:reply", **files).evidence.response == "aa"
    )


def running_service(scratch, reply, **agent):
    with FakeProvider(reply) as service:
        rig = Rig(scratch, {"agent": {"type": "http", "url": f"{service.root}/ask"} | agent})
        rig.prompt = '"}, {session}'
        return rig.live({"TOKEN": "secret"}), service.requests


def test_a_running_service_gets_its_values_as_data(scratch):
    body = {"q": "Q: {prompt}", "all": "{messages}", "n": 1}
    agent = {"body": body, "headers": {"X-Key": "{env.TOKEN}"}, "env": ["TOKEN"], "answer": "a"}
    attempt, (seen,) = running_service(scratch, Raw({"a": {"b": 1}}), **agent)
    assert json.loads(attempt.evidence.response) == {"b": 1}
    messages = [{"role": "user", "content": '"}, {session}'}]
    assert seen.body == {"q": 'Q: "}, {session}', "all": messages, "n": 1}
    assert seen.headers["x-key"] == "secret"


@pytest.mark.parametrize(
    ("reply", "ending"),
    [
        (
            sse('data: {"a": "x"}\r\n\r\ndata: {"b": 1}\n\ndata: {"a": " y"}\n\ndata: [DONE]\n\n'),
            "x y",
        ),
        (sse(': ping\n\nevent: text\ndata: {"a":\ndata: "x"}\n\ndata: {"a": "y"}'), "xy"),
        (Raw({"b": 1}), 'fail: the service\'s reply has no a: {"b": 1}'),
        (Raw("broken", 500), "fail: the service answered 500: broken"),
        (Raw("later", 503), "error: the service answered 503: later"),
    ],
)
def test_what_a_running_services_reply_means(scratch, reply, ending):
    attempt, _ = running_service(scratch, reply, answer="a")
    said = (attempt.error and f"error: {attempt.error.message}") or (
        attempt.failure and f"fail: {attempt.failure}"
    )
    assert (said or attempt.evidence.response) == ending


@pytest.mark.parametrize(
    ("agent", "cause"),
    [
        ({"url": "http://127.0.0.1:80{port}/chat"}, "Port out of range"),
        ({"url": "http://127.0.0.1:{port}/a\nb"}, "the URL is not valid"),
        ({"headers": {"Content-Length": 3}}, "passgate sets the header content-length itself"),
        ({"headers": {"X Y": "z"}}, "has no spaces, colons or accents"),
    ],
)
def test_a_request_that_cannot_be_sent_is_a_mistake_in_the_config(scratch, agent, cause):
    scratch.write(bot("http", "", agent) | {"tasks/a.yaml": {"id": "a", "prompt": "a"} | TASK})
    assert cause in mistake(scratch, live=False)
