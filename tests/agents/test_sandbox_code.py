"""What the sandbox shows of the agent's code and programs, and what it keeps back."""

import subprocess
import sys

import pytest

from support.agents import as_json, first_trial, gated, refreshed
from support.coding import ANY, link, needs_sandbox, program

pytestmark = needs_sandbox


def project(scratch, script, *words, task=None, **agent):
    """The agent is a shell script, whose $0 is the config's folder."""
    agent = {"type": "command", "command": ["sh", "-c", script, "{root}", *words]} | agent
    task = {"id": "a", "prompt": "a", "outcome": ANY} | (task or {})
    scratch.git("init", "-q", "-b", "main")
    scratch.commit({"passgate.yaml": {"agent": agent, "sandbox": {}}, "tasks/a.yaml": task})


def answer(scratch):
    found = first_trial(scratch)
    assert (found["status"], found["reasons"]) == ("pass", [])
    return found["evidence"]["response"].split(), found["agent"]


def test_paths_that_the_agent_names_are_shown_and_are_in_its_fingerprint(scratch):
    names = ["docs/prompts/a", "docs/flag", "docs/set", "docs/prompts/untracked", "untracked"]
    scratch.write(dict.fromkeys(names, "old\n") | {".gitignore": "untracked"})
    words = ["{root}/docs/prompts", "--flag={root}/docs/flag", "{root}/untracked"]
    script = 'cat "$1"/* "${2#*=}" "$3" "$RULES"'
    project(scratch, script, *words, set={"RULES": "{root}/docs/set"})
    fingerprints = set()
    for edits in range(len(names) + 1):
        scratch.write(dict.fromkeys(names[:edits], "new\n"))
        said, fingerprint = answer(scratch)
        assert sorted(said) == ["new"] * edits + ["old"] * (len(names) - edits)
        fingerprints.add(fingerprint)
    assert len(fingerprints) == len(names) + 1


@pytest.mark.parametrize("folder", [".", "evals"])
def test_the_base_agent_has_all_its_code(scratch, folder):
    top = "{root}" if folder == "." else "{root}/.."
    agent = {"type": "command", "command": ["sh", f"{top}/src/agent.sh"]}
    check = {"type": "command", "run": ["sh", f"{top}/check.sh"]}
    task = {"id": "a", "prompt": "a", "outcome": [{"type": "equals", "value": "good"}, check]}
    files = {
        f"{folder}/passgate.yaml": {"agent": agent, "sandbox": {}, "baseline": {"trials": 1}},
        f"{folder}/tasks/a.yaml": task,
        "src/agent.sh": f'cd "${{0%/*}}/.." && test ! -e {folder}/tasks && cat lib/word',
        "lib/word": "good",
        "check.sh": "true",
    }
    scratch.git("init", "-q", "-b", "main")
    scratch.commit(files)
    config = f"{folder}/passgate.yaml"
    refreshed(scratch, config=config)
    # The base agent runs on a task that was edited.
    scratch.write({"lib/word": "harm", f"{folder}/tasks/a.yaml": task | {"prompt": "edited"}})
    result = as_json(gated(scratch, config=config))
    assert (result["runs"]["control"]["pass_rate"], result["candidate"]["pass_rate"]) == (1, 0)


def test_what_a_task_uses_is_shown_to_its_commands_and_not_to_the_agent(scratch):
    scratch.write(dict.fromkeys(["seeds/a/data", "shared/check.sh", "g/c.sh", "code"], "true"))
    link(scratch, {"hidden/check.sh": "../shared/check.sh"})
    task = {
        "prepare": ["cp", "-r", "{root}/seeds/a", "."],
        "outcome": [
            {"type": "command", "run": ["sh", "check.sh"], "hidden": "hidden"},
            {"type": "command", "run": ["sh", "-c", "test -f a/data && sh {root}/g/c.sh && true"]},
        ],
    }
    project(scratch, 'cd "$0" && find . ! -type d', task=task)
    assert answer(scratch)[0] == ["./code"]


def test_programs_on_the_path_run_and_show_nothing_beside_them(scratch):
    folders = ["../one/.bin", "../two/shims", "../three/tools", ".bin", "scripts"]
    for number, folder in enumerate(folders):
        program(scratch, f"{folder}/tool{number}", f"#!/bin/sh\necho {number}")
        scratch.write({f"{folder}/../private": ""})
    scratch.write({".gitignore": "private\n.bin"})
    beside = "ls $0/private $0/tasks $0/../*/private; true"
    project(scratch, f"for n in 0 1 2 3 4; do tool$n; done; {beside}")
    assert answer(scratch)[0] == list("01234")


def test_a_venv_of_any_name_a_linked_folder_and_the_hosts_name_are_there(scratch):
    subprocess.run(
        [sys.executable, "-m", "venv", "--without-pip", scratch.root / "env"], check=True
    )
    packages = next(scratch.root.glob("env/lib/*/site-packages"))
    code = """
        import installed, linked.helper, socket
        print(socket.gethostbyname(socket.gethostname()))
    """
    scratch.write({packages / "installed.py": "", "docs/lib/helper.py": "", "agent.py": code})
    scratch.write({".gitignore": "env"})
    link(scratch, {"linked": "docs/lib"})
    project(scratch, '"$@"', "{root}/env/bin/python", "{root}/agent.py")
    assert answer(scratch)[0] == ["127.0.0.1"]
    scratch.env["PATH"] = f"{scratch.root}/env/bin:{scratch.env['PATH']}"
    project(scratch, "python $0/agent.py")
    assert answer(scratch)[0] == ["127.0.0.1"]
