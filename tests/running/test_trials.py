"""What one trial gets, and whose fault its end is."""

import json
from pathlib import Path

import pytest

from passgate.storage.runfile import read_run
from support.agents import printed, run_suite
from support.echo import Echo, task
from support.provider import KEY, FakeProvider

PNG = b"\x89PNG\r\n\x1a\n\x00\xff\xfe"
UNCHANGED = [{"type": "unchanged", "paths": ["**"]}]


def run(scratch, script, *tasks, trials=1, env=None, **config):
    agent = {"type": "command", "command": ["sh", "-c", script]} | config.pop("agent", {})
    scratch.write({"passgate.yaml": {"agent": agent} | config, "tasks/t.yaml": list(tasks)})
    found = run_suite(scratch, env, trials=trials)
    return found.trials, found.summary


def test_each_trial_has_a_fresh_prepared_workspace_that_is_removed(scratch):
    scratch.write({"fixture/a.txt": "a"})
    keys = {
        "workspace": "fixture",
        "files": {"sub/b.txt": "b"},
        "prepare": ["sh", "-c", "printf c > c.txt"],
        "outcome": [{"type": "regex", "value": "^abc/"}],
    }
    trials, _ = run(
        scratch, "cat a.txt sub/b.txt c.txt; pwd; echo x >> a.txt", task("t", **keys), trials=2
    )
    folders = {trial["evidence"]["response"].strip()[3:] for trial in trials}
    assert [trial["status"] for trial in trials] == ["pass"] * 2
    assert len(folders) == 2
    assert not any(Path(folder).exists() for folder in folders)
    assert trials[0]["evidence"]["files"] == {"a.txt": {"change": "modified", "text": "ax\n"}}
    assert (scratch.root / "fixture/a.txt").read_text() == "a"


def test_a_binary_fixture_is_copied_whole_and_one_changed_byte_is_noticed(scratch):
    scratch.write({"fixture/a.png": PNG, "other.png": PNG[:-1] + b"\xfd"})
    script = (
        'read -r t; cmp a.png "{root}/fixture/a.png" && echo $t; cp "{root}/$t.png" a.png; true'
    )
    keys = {"workspace": "fixture", "constraints": UNCHANGED}
    trials, _ = run(scratch, script, task("fixture/a", **keys), task("other", **keys))
    assert {each["task"]: (each["outcome"], each["constraints"]) for each in trials} == {
        "fixture/a": (True, True),
        "other": (True, False),
    }


def test_an_agent_that_cannot_be_parsed_does_not_pass_negative_checks(scratch):
    negative = task("t", outcome=[], behavior=[{"type": "no_tools"}], constraints=UNCHANGED)
    [trial], _ = run(scratch, "if (", negative)
    assert (trial["status"], trial["constraints"], trial["crashed"]) == ("fail", True, True)


def test_the_agents_child_is_dead_before_grading(scratch):
    gone = 'test -s child && ! ps -o stat= -p "$(cat child)" | grep -qv Z'
    check = {"type": "command", "run": ["sh", "-c", gone]}
    script = "sleep 60 & echo $! > child; wait"
    [trial], _ = run(scratch, script, task("t", outcome=[check]), run={"timeout": 0.5})
    assert (trial["status"], trial["outcome"]) == ("fail", True)
    assert "timed out" in trial["reasons"][0]


def test_a_failed_prepare_is_the_runners_error(scratch):
    [trial], summary = run(scratch, "true", task("t", prepare=["sh", "-c", "echo no seed; exit 2"]))
    assert trial["error"] | {"fatal": 0} == {
        "kind": "runner",
        "message": "prepare exited with 2: no seed",
        "fatal": 0,
        "repeats": False,
    }
    assert "no seed" in printed(summary)


def test_a_link_out_of_the_fixture_is_refused(scratch):
    scratch.write({"fixture/a": "", "precious": "kept"})
    (scratch.root / "fixture/link").symlink_to(scratch.root / "precious")
    [trial], _ = run(scratch, "echo gone > link", task("t", workspace="fixture"))
    assert "leaves the workspace" in trial["error"]["message"]
    assert (scratch.root / "precious").read_text() == "kept"


def test_odd_things_in_the_workspace_end_in_a_result(scratch):
    script = r"""mkfifo pipe; truncate -s 50G huge; ln -s /nowhere link
        touch "$(printf 'bad\377name')"; mkdir shut; printf 't\377'"""
    [trial], summary = run(scratch, script, task("t"))
    assert trial["status"] == "fail"
    assert {name: change["text"] for name, change in trial["evidence"]["files"].items()} == {
        "bad?name": "",
        "huge": None,
        "link": None,
        "pipe": None,
    }
    assert json.loads(printed(summary, "json"))["failed"] == 1
    assert read_run(scratch.root.with_name("run.jsonl"), examples=True).trials[0].evidence.files


def test_a_key_that_the_agent_prints_reaches_no_file_or_output(scratch):
    secret = "sk-planted-0123456789abcdefghijklmnop"
    script = 'printf "%0190d" 0; echo $MY_KEY | tee leak.txt; echo $MY_KEY >&2; exit 1'
    _, summary = run(scratch, script, task("t"), agent={"env": ["MY_KEY"]}, env={"MY_KEY": secret})
    written = scratch.root.with_name("run.jsonl").read_text()
    assert "[redacted]" in written
    assert secret[:16] not in written + printed(summary)


def test_nothing_is_live_without_the_flag_and_with_it_every_trial_is(scratch):
    scratch.write({"passgate.yaml": {"agent": {}}})
    scratch.write({"tasks/t.yaml": [task("a", script=[{"text": "a"}]), task("unscripted")]})
    with FakeProvider("a", "no", "a", "no") as provider:
        report = scratch.json("run", env=provider.env(), expect=0)
        assert (provider.requests, report["source"], report["passed"]) == ([], "scripted", 1)
        assert "no script: 1" in json.dumps(report)
        report = scratch.json("run", "--live", "--task=a", "--trials=4", env=provider.env())
    assert (len(provider.requests), report["passed"], report["failed"]) == (4, 2, 2)
    assert all(len(seen.body["messages"]) == 1 for seen in provider.requests)
    written = [each.read_text() for each in (scratch.root / ".passgate").glob("*.jsonl")]
    assert [KEY in each for each in written] == [False, False]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run"], "never run offline"),
        (["run", "--live", "--tag", "none"], "no task selected"),
        (["run", "--live", "--task", "t9"], "no task selected"),
        (["run", "--live", "--variant", "none"], "no variant 'none'"),
        (["run", "--live", "--shard", "5/4"], "write I/N"),
        (["run", "--live", "--resume"], "--resume needs --out"),
        (["run", "--live", "--out", "tasks"], "must be a regular file"),
        (["run", "--live", "--out", "broken/run.jsonl"], "cannot be written"),
        (["run", "--live", "--trials", "9999999"], "one run can have 1,000,000"),
    ],
)
def test_bad_usage_runs_nothing(scratch, arguments, message):
    echo = Echo(scratch, tasks=2)
    assert message in scratch.passgate(*arguments, expect=2).stderr
    assert echo.calls() == []
