"""Trials share no state: not in a process, a database or the times of files."""

import json

import pytest

from support.agents import bot, run_suite

YES = {"outcome": [{"type": "regex", "value": "."}], "script": [{"text": "yes"}]}
COUNTS = """
    with open(os.environ["STARTS"], "a") as file:
        print(file=file)
    store = []
    def reply(prompt):
        store.append(ask(prompt))
        return str(len(store))
"""


def run(scratch, kind, code, agent=None, task=None, trials=3, concurrency=1):
    agent = {"set": {"STARTS": "{root}/../starts"}} | (agent or {})
    scratch.write(bot(kind, code, agent, run={"concurrency": concurrency}))
    scratch.write({"tasks/a.yaml": {"id": "a", "prompt": "Hi"} | YES | (task or {})})
    return run_suite(scratch, live=False, trials=trials)


def answers(*given, **named):
    return [each["evidence"]["response"] for each in run(*given, **named).trials]


def starts(scratch):
    return len(scratch.root.with_name("starts").read_text())


@pytest.mark.parametrize(
    ("kind", "agent", "counts", "started"),
    [
        ("function", {}, "111", 1),
        ("http", {}, "111", 3),
        ("function", {"state": "shared"}, "123", 1),
        ("http", {"state": "shared"}, "123", 1),
    ],
)
def test_a_global_starts_anew_unless_it_is_shared(scratch, kind, agent, counts, started):
    assert (answers(scratch, kind, COUNTS, agent), starts(scratch)) == (list(counts), started)


@pytest.mark.parametrize(
    ("left", "started"),
    [
        ("import threading, time; threading.Timer(600, print).start()", 2),
        ("connection = _socket.socket()", 2),
        ("source = open(__file__)", 2),
        ("os.posix_spawnp('sleep', ['sleep', '600'], os.environ)", 2),
        ("import numpy; generator = numpy.random.default_rng()", 2),
        ("log = open(os.environ['STARTS'] + '.log', 'a')", 1),
        ("import numpy.random", 1),
    ],
)
def test_an_import_that_leaves_what_a_fork_would_share_is_done_anew(scratch, left, started):
    found = answers(scratch, "function", f"    {left}{COUNTS}", trials=2)
    assert (found, starts(scratch)) == (["1", "1"], started)


@pytest.mark.parametrize("writes", [True, False])
def test_a_file_that_the_import_wrote_is_written_again_once_a_trial_changed_it(scratch, writes):
    code = f"""
    import sqlite3, tempfile
    path = os.path.abspath(tempfile.mkdtemp(dir="..")) + "/db"
    def run(query):
        database = sqlite3.connect(path, isolation_level=None)
        return database.execute(query).fetchall(), database.close()
    run("create table t (a)"){COUNTS}
    def reply(prompt):
        ask(prompt), {writes} and run("insert into t values (1)")
        return len(run("select * from t")[0])
    """
    found = answers(scratch, "function", code, trials=2)
    assert (found, starts(scratch)) == ([str(int(writes))] * 2, 1 + writes)


def test_generators_draw_anew_unless_the_import_seeded_them(scratch):
    code = """
        import random, numpy.random
        own, seeded = random.Random(), random.Random(7)
        def reply(prompt):
            ask(prompt)
            return [each.random() for each in (random, numpy.random, own, seeded)]
    """
    draws = zip(*map(json.loads, answers(scratch, "function", code)), strict=True)
    assert [len(set(each)) for each in draws] == [3, 3, 3, 1]
    code = code.replace("own, seeded =", "random.seed(1); numpy.random.seed(1); own, seeded =")
    draws = zip(*map(json.loads, answers(scratch, "function", code)), strict=True)
    assert [len(set(each)) for each in draws] == [1, 1, 3, 1]


def test_a_module_that_is_imported_late_is_fresh_too(scratch):
    scratch.write({"late.py": "store = []"})
    code = """
        def reply(prompt):
            import late, colorsys
            late.store.append(ask(prompt))
            colorsys.count = getattr(colorsys, "count", 0) + 1
            return f"{len(late.store)} {colorsys.count}"
    """
    assert answers(scratch, "function", code) == ["1 1"] * 3


def test_a_client_in_a_trial_has_the_certificates_that_it_was_given(scratch):
    code = """
        import ssl, certifi
        def reply(prompt):
            ask(prompt)
            contexts = [ssl.create_default_context(cafile=certifi.where()) for _ in "ab"]
            contexts[0].wrap_bio(ssl.MemoryBIO(), ssl.MemoryBIO(), server_hostname="a")
            return [len(ssl._SSLContext.get_ca_certs(contexts[0])), len(contexts[1].get_ca_certs())]
    """
    [answer] = answers(scratch, "function", code, trials=1)
    assert min(json.loads(answer)) > 50


def test_a_forked_trial_that_dies_is_told_as_any_other(scratch):
    code = "def reply(prompt): ask(prompt); os.kill(os.getpid(), 11)"
    reasons = [each["reasons"][0] for each in run(scratch, "function", code, trials=2).trials]
    assert ["signal 11" in each for each in reasons] == [True, True]


@pytest.mark.parametrize(("state", "counts"), [("fresh", [2, 2]), ("shared", [2, 4])])
def test_python_tools_keep_their_state_for_one_trial(scratch, state, counts):
    tools = "store = []\ndef add():\n    store.append(1)\n    return len(store)"
    script = [{"calls": [{"name": "add"}]}] * 2 + YES["script"]
    config = {"agent": {"tools": ["tools.py:add"], "state": state}, "run": {"concurrency": 1}}
    task = {"id": "a", "prompt": "Hi"} | YES | {"script": script}
    scratch.write({"passgate.yaml": config, "tools.py": tools, "tasks/a.yaml": task})
    trials = run_suite(scratch, live=False, trials=2).trials
    assert [each["evidence"]["tools"][-1]["result"] for each in trials] == counts


@pytest.mark.parametrize("kind", ["function", "http", "command"])
def test_all_parts_of_a_trial_have_one_number_that_no_other_has(scratch, kind):
    """A folder stands for a database, which `prepare` could not make twice."""
    check = """
        import os
        def own(evidence):
            folder = os.environ["DB"]
            return os.path.isdir(folder) and evidence.response == os.environ["PASSGATE_WORKER"]
    """
    code = """
        import time
        NUMBER = os.environ["PASSGATE_WORKER"]
        def reply(prompt):
            ask(prompt), time.sleep(0.05)
            return os.environ["DB"].endswith(NUMBER) and NUMBER
    """
    task = {"prepare": ["sh", "-c", 'mkdir "$DB"'], "cleanup": ["sh", "-c", 'rmdir "$DB"']}
    task["outcome"] = [
        {"type": "python", "function": "checks.py:own"},
        {"type": "command", "run": ["sh", "-c", 'test -d "$DB"']},
    ]
    scratch.write({"checks.py": check})
    agent = {"set": {"DB": "{root}/../db{worker}"}}
    trials = run(scratch, kind, code, agent, task, trials=4, concurrency=2).trials
    assert [each["status"] for each in trials] == ["pass"] * 4
    assert {each["evidence"]["response"] for each in trials} == {"0", "1"}


@pytest.mark.parametrize(("prepare", "reply"), [("false", "ask(prompt)"), ("true", "os._exit(1)")])
def test_cleanup_runs_however_the_trial_ends(scratch, prepare, reply):
    task = {"prepare": [prepare], "cleanup": ["sh", "-c", 'echo >> "$STARTS"']}
    run(scratch, "command", f"def reply(prompt): {reply}", task=task, trials=2)
    assert starts(scratch) == 2


def test_a_cleanup_that_fails_stops_the_run(scratch):
    done = run(scratch, "command", "def reply(prompt): return 'a'", task={"cleanup": ["false"]})
    assert [each["status"] for each in done.trials] == ["error"]
    assert "cleanup exited with 1" in " ".join(done.summary.problems)


def test_a_listing_and_the_shell_are_the_same_in_every_trial(scratch):
    code = "def reply(prompt): ask(prompt); os.system('ls -lan --full-time . a; echo $SHELL')"
    scratch.env["SHELL"] = "/bin/zsh"
    first, second = answers(scratch, "command", code, task={"files": {"a/b": "c"}}, trials=2)
    assert (first == second, first.count(" 2020-01-01 "), "zsh" in first) == (True, 6, False)


def test_the_times_that_prepare_sets_stay(scratch):
    code = "def reply(prompt): ask(prompt); return os.stat('old').st_mtime"
    task = {"prepare": ["touch", "-d", "@5", "old"]}
    assert answers(scratch, "command", code, task=task, trials=1) == ["5.0"]


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("def reply(prompt): raise ExceptionGroup('in a group', [KeyError(7)])", "KeyError: 7"),
        ("class Graph: ...\nreply = Graph()", "is a Graph, and no function; write one that"),
    ],
)
def test_the_real_cause_is_named(scratch, code, words):
    assert words in run(scratch, "function", code, trials=1).trials[0]["reasons"][0]
