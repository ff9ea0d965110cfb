import json
import os
import shutil
import venv
from collections import Counter

import pytest

from support.echo import AGENT, EDIT, Echo, names, task
from support.projects import Scratch
from support.provider import FakeProvider

GATE = ("gate", "--live", "--base", "main")
FOUR = ["t1", "t3", "t5", "t7"]


@pytest.fixture
def echo(scratch):
    """Main has a baseline, and a branch is checked out."""
    echo = Echo(scratch)
    echo.publish()
    scratch.passgate("baseline", "refresh", expect=0)
    scratch.git("switch", "-q", "-c", "change")
    echo.calls()
    return echo


def test_a_harmless_change_passes_within_two_rounds(echo, scratch):
    scratch.commit({"agent.sh": AGENT + "    # tidied\n"})
    assert scratch.json(*GATE, expect=0)["verdict"] == "pass"
    assert len(echo.calls()) <= 16


def test_broken_tasks_are_named_once_the_base_agent_is_seen_to_be_fine(echo, scratch):
    echo.break_code(*FOUR)
    scratch.commit()
    result = scratch.json(*GATE, "--out", "run.jsonl", expect=1)
    assert (result["broken_tasks"], result["drifted_tasks"]) == (FOUR, [])
    assert {(each["task"], each["status"]) for each in scratch.trials("run.base.jsonl")} == {
        (name, "pass") for name in FOUR
    }
    assert scratch.git("status", "--porcelain", "-uno") == ""


def test_without_recordings_a_base_agent_that_fell_too_proves_nothing(echo, scratch):
    echo.set_world("broken", *FOUR)
    result = scratch.json(*GATE, expect=3)
    assert (result["findings"][0]["figures"], result["drifted_tasks"]) == (
        {"why": "no-recordings"},
        [],
    )
    assert "refresh --force" in result["reasons"][-1]
    echo.configure(gate={"drift": False})
    result = scratch.json(*GATE, expect=1)
    assert result["settings"] == [{"key": "gate.drift", "before": True, "after": False}]


def test_drift_does_not_excuse_what_the_change_broke(echo, scratch):
    echo.set_world("broken", "t0", "t2")
    echo.break_code("t5")
    assert scratch.json(*GATE, expect=1)["broken_tasks"] == ["t5"]


def test_a_base_agent_that_lacks_an_untracked_file_excuses_nothing(scratch):
    echo = Echo(scratch)
    needs_build = '\n    test -e "$(dirname "$0")/built" || exit 1' + AGENT
    scratch.write({"agent.sh": needs_build})
    echo.publish()
    scratch.write({"built": ""})
    scratch.passgate("baseline", "refresh", expect=0)
    echo.break_code(*FOUR)
    assert scratch.json(*GATE, expect=3)["broken_tasks"] == FOUR


def test_a_command_that_would_run_the_checkouts_code_excuses_nothing(scratch):
    echo = Echo(scratch)
    command = ["sh", "-c", 'sh "$WORLD/../project/agent.sh"']
    echo.configure(agent={"type": "command", "command": command, "env": ["WORLD"]})
    echo.publish()
    scratch.passgate("baseline", "refresh", expect=0)
    echo.break_code(*FOUR)
    assert scratch.json(*GATE, expect=3)["broken_tasks"] == FOUR


def monorepo(scratch, command, files):
    """The agent is wrong on the tasks that a package of its own repository lists."""
    echo = Echo(scratch)
    echo.configure(agent={"type": "command", "command": command, "env": ["WORLD", "LIBRARY"]})
    scratch.write(files | {"libs/words/broken": "", ".gitignore": "node_modules"})
    return echo


def assert_a_broken_library_is_no_drift(echo, scratch):
    echo.publish()
    scratch.passgate("baseline", "refresh", expect=0)
    scratch.write({"libs/words/broken": "\n".join(FOUR)})
    result = scratch.json(*GATE, "--out", "run.jsonl", expect=1)
    assert (result["broken_tasks"], result["drifted_tasks"]) == (FOUR, [])
    assert {each["status"] for each in scratch.trials("run.base.jsonl")} == {"pass"}


@pytest.mark.parametrize("package", ["words", "@shop/words"])
def test_a_workspace_link_leads_to_the_base_commits_package(scratch, package):
    script = AGENT.replace("$root/broken", f"$root/node_modules/{package}/broken")
    needs = '\n    test -e "$(dirname "$0")/node_modules/other/index.js" || exit 1'
    files = {"agent.sh": needs + script, "node_modules/other/index.js": ""}
    echo = monorepo(scratch, ["sh", "{root}/agent.sh"], files)
    link = scratch.root / "node_modules" / package
    link.parent.mkdir(exist_ok=True)
    link.symlink_to(os.path.relpath(scratch.root / "libs/words", link.parent))
    assert_a_broken_library_is_no_drift(echo, scratch)


def test_a_variable_that_leads_into_the_checkout_leads_to_the_base_commit(scratch):
    script = AGENT.replace("$root/broken", "$LIBRARY/broken")
    echo = monorepo(scratch, ["sh", "{root}/agent.sh"], {"agent.sh": script})
    scratch.env["LIBRARY"] = str(scratch.root.resolve() / "libs/words")
    assert_a_broken_library_is_no_drift(echo, scratch)


def test_an_editable_install_gives_way_to_the_base_commits_package(scratch):
    python = scratch.root.with_name("env") / "bin/python"
    venv.create(python.parents[1], symlinks=True)
    [site] = python.parents[1].glob("lib/*/site-packages")
    (site / "words.pth").write_text(str(scratch.root / "libs/words/src"))
    files = {
        "agent.py": "import words; print(words.answer(input()))",
        "libs/words/pyproject.toml": "",
        "libs/words/src/words.py": """
            BROKEN = __file__.replace("src/words.py", "broken")
            def answer(task):
                return "wrong" if task in open(BROKEN).read() else task
        """,
    }
    echo = monorepo(scratch, [str(python), "{root}/agent.py"], files)
    assert_a_broken_library_is_no_drift(echo, scratch)


def test_a_shorter_timeout_is_the_change_and_no_drift(scratch):
    echo = Echo(scratch, run={"concurrency": 32})
    scratch.write({"agent.sh": "\n    sleep 0.3" + AGENT})
    echo.publish()
    scratch.passgate("baseline", "refresh", expect=0)
    echo.configure(run={"timeout": 0.05, "concurrency": 32})
    assert scratch.json(*GATE, expect=1)["drifted_tasks"] == []


def test_a_model_changed_through_the_environment_is_the_change_and_no_drift(scratch):
    scratch.write({"passgate.yaml": {"agent": {}}, "tasks/t.yaml": [task(n) for n in names(6)]})
    scratch.with_remote()
    scratch.commit()
    with FakeProvider(lambda seen: "no" if seen.body["model"] == "weak" else seen.prompt) as fake:
        scratch.passgate("baseline", "refresh", env=fake.env(), expect=0)
        result = scratch.json(*GATE, env=fake.env() | {"EVAL_MODEL": "weak"}, expect=1)
    assert result["drifted_tasks"] == []
    assert fake.requests[-1].body["model"] == "fake-model"


def test_editing_a_task_does_not_hide_that_it_broke(echo, scratch):
    stricter = task("t1", behavior=EDIT)
    echo.tasks(stricter, *map(task, names(8)[2:]), task("fresh"))
    echo.break_code("t1")
    result = scratch.json(*GATE, expect=1)
    assert result["broken_tasks"] == ["t1"]
    assert result["changes"] == {
        "new": ["fresh"],
        "changed": ["t1"],
        "removed": ["t0"],
        "remeasured": ["t1"],
        "renamed": [],
    }
    assert Counter(echo.calls())["fresh"] == 1


def test_editing_every_task_leaves_something_to_compare(echo, scratch):
    echo.tasks(*(task(name, behavior=EDIT) for name in names(8)))
    assert scratch.json(*GATE, expect=0)["verdict"] == "pass"
    without_base = scratch.json("gate", "--live", "--base", "none", expect=3)
    assert "in --base" in json.dumps(without_base["notes"])


def test_an_edited_task_that_fails_is_no_pass_when_the_base_agent_crashes(scratch):
    echo = Echo(scratch)
    needs_build = """
    test -e "$(dirname "$0")/built" || { cat >&2; exit 1; }"""
    scratch.write({"agent.sh": needs_build + AGENT})
    echo.publish()
    scratch.write({"built": ""})
    scratch.passgate("baseline", "refresh", expect=0)
    edited = task("held-out", split="holdout") | {"id": "t0"}
    echo.tasks(edited, *map(task, names(8)[1:]))
    comment = scratch.passgate(*GATE, "--format", "markdown", expect=0).stdout
    assert "held-out" not in comment
    echo.break_code("held-out")
    result = scratch.json(*GATE, expect=3)
    assert result["ungraded_tasks"] == ["t0"]
    assert "held-out" in result["findings"][0]["details"]["t0"]
    assert "held-out" not in scratch.passgate(*GATE, "--format", "markdown", expect=3).stdout


def test_a_shard_as_the_baseline_of_edited_tasks_is_inconclusive(scratch):
    echo = Echo(scratch, tasks=4, agent={"type": "command", "command": ["cat"]})
    echo.publish()
    scratch.passgate("run", "--live", "--shard", "1/2", "--out", "part.jsonl", expect=0)
    echo.tasks(*(task(name, behavior=EDIT) for name in names(4)))
    assert scratch.json(*GATE, "--baseline", "part.jsonl", expect=3)["verdict"] == "inconclusive"


def test_a_new_id_does_not_hide_that_a_task_broke(echo, scratch):
    echo.tasks(task("t0") | {"id": "first"}, *map(task, names(8)[1:]))
    echo.break_code("t0")
    result = scratch.json(*GATE, "--out", "run.jsonl", expect=1)
    assert result["broken_tasks"] == result["changes"]["renamed"] == ["first"]
    assert result["changes"]["new"] == result["changes"]["removed"] == []
    scratch.passgate("baseline", "show", "--out", "main.jsonl", expect=0)
    assert scratch.json("compare", "main.jsonl", "run.jsonl", expect=1)["broken_tasks"] == ["first"]


@pytest.mark.parametrize(
    ("config", "key"),
    [({"name": "new"}, "name"), ({"baseline": {"branch": "new"}}, "baseline.branch")],
)
def test_a_change_that_names_another_store_is_held_to_the_old_one(echo, scratch, config, key):
    echo.configure(**config)
    echo.break_code(*FOUR)
    result = scratch.json(*GATE, expect=1)
    assert [each["key"] for each in result["settings"]] == [key]


def test_an_outage_on_a_changed_task_is_inconclusive(echo, scratch):
    echo.tasks(task("t0", behavior=EDIT), *map(task, names(8)[1:]))
    echo.set_world("down", "t0")
    assert scratch.json(*GATE, expect=3)["ungraded_tasks"] == ["t0"]


@pytest.mark.parametrize("down", [["t4"], names(8)])
def test_errors_never_buy_a_pass(echo, scratch, down):
    echo.set_world("down", *down)
    result = scratch.json(*GATE, "--out", "run.jsonl", expect=3)
    assert (result["ungraded_tasks"], result["candidate"]["failed"]) == (down, 0)
    scratch.passgate("baseline", "show", "--out", "main.jsonl", expect=0)
    again = scratch.json("compare", "main.jsonl", "run.jsonl", expect=3)
    assert again["candidate"]["errors"] == result["candidate"]["errors"]


def test_a_cap_is_inconclusive(echo, scratch):
    echo.configure(run={"max_trials": 5})
    assert "run.max_trials" in " ".join(scratch.json(*GATE, expect=3)["reasons"])
    assert len(echo.calls()) == 5


@pytest.mark.parametrize(("setting", "code"), [("block", 1), ("warn", 0)])
def test_one_new_violation_blocks_by_itself(scratch, setting, code):
    echo = Echo(scratch, gate={"constraints": setting})
    tidy = [{"type": "only_changes", "paths": ["out/**"]}]
    echo.tasks(*(task(name, constraints=tidy) for name in names(8)))
    scratch.passgate("run", "--live", "--trials", 10, "--out", "main.jsonl", expect=0)
    once = '\n    mkdir "$WORLD/once" 2>/dev/null && touch stray'
    scratch.write({"agent.sh": once + AGENT})
    result = scratch.json("gate", "--live", "--baseline", "main.jsonl", expect=code)
    assert len(result["violating_tasks"]) == 1


def test_the_first_change_has_no_baseline_and_a_lost_store_is_an_error(scratch):
    echo = Echo(scratch)
    echo.publish()
    assert scratch.json(*GATE, expect=0)["verdict"] == "no-baseline"
    shutil.rmtree(echo.remote)
    assert "cannot be reached" in scratch.passgate(*GATE, expect=3).stderr
    assert echo.calls() == []


@pytest.mark.parametrize(
    ("name", "keep"), [("index.json", 9), ("run.jsonl", 0), ("run.jsonl", -9), ("store.json", 3)]
)
def test_a_corrupt_store_is_an_error(echo, scratch, name, keep):
    store = Scratch(scratch.root.with_name("store"))
    scratch.git("clone", "-q", "-b", "passgate-baseline", echo.remote, store.root)
    [path] = store.root.rglob(name)
    path.write_bytes(path.read_bytes()[:keep])
    store.commit()
    store.git("push", "-q")
    assert "is corrupt" in scratch.passgate(*GATE, expect=3).stderr
    assert echo.calls() == []


def test_the_baseline_is_the_base_commits_and_not_the_newest(echo, scratch):
    start = scratch.git("rev-parse", "main")
    scratch.git("switch", "-q", "main")
    echo.break_code(*FOUR)
    scratch.commit()
    scratch.passgate("baseline", "refresh", expect=0)
    scratch.git("switch", "-q", "change")
    scratch.commit({"broken": "t1\n"})
    result = scratch.json("gate", "--live", expect=1)
    assert (result["broken_tasks"], result["runs"]["baseline"]["commit"]) == (["t1"], start)
    scratch.git("checkout", "-q", "--orphan", "unrelated")
    scratch.commit()
    assert scratch.json("gate", "--live", expect=3)["verdict"] == "inconclusive"


def test_a_scripted_run_is_never_set_against_a_live_one(scratch):
    scratch.write({"passgate.yaml": {"agent": {}}, "live.csv": "task,outcome\na,pass\n"})
    scratch.write({"tasks/t.yaml": task("a", script=[{"text": "a"}])})
    scratch.passgate("run", "--out", "scripted.jsonl", expect=0)
    for arguments in (
        ["compare", "live.csv", "scripted.jsonl"],
        ["gate", "--baseline", "live.csv"],
    ):
        assert "scripted run cannot be compared" in scratch.passgate(*arguments, expect=2).stderr


def test_a_baseline_full_of_errors_is_not_spent_on(scratch):
    echo = Echo(scratch, tasks=2)
    scratch.write({"main.csv": "task,outcome\n" + "t0,pass\nt1,error\n" * 10})
    scratch.passgate("gate", "--live", "--baseline", "main.csv", expect=3)
    assert echo.calls() == []


def test_a_plan_spends_nothing_and_needs_no_key(scratch):
    scratch.write({"passgate.yaml": {"agent": {}}, "tasks/t.yaml": [task(n) for n in names(6)]})
    with FakeProvider(lambda seen: seen.prompt) as fake:
        scratch.passgate(
            "run", "--live", "--trials", 10, "--out", "m.jsonl", env=fake.env(), expect=0
        )
        plan = scratch.json("gate", "--plan", "--baseline", "m.jsonl", expect=0)
    assert len(fake.requests) == 60
    assert plan["expected_tokens"] == round(plan["now"]["expected_trials"] * 15)
    assert plan["expected_cost"] is None
