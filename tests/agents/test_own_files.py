"""Without a sandbox, a run notices when the suite's files or the agent's change under it."""

import pytest

from support.coding import link, needs_sandbox

HIDDEN = [{"type": "command", "run": ["sh", "check.sh"], "hidden": "hidden"}]


@pytest.mark.parametrize("file", ["hidden/check.sh", "tasks/a.yaml"])
@pytest.mark.parametrize("then", ["", "cp /dev/stdin $f < kept"])
def test_a_suite_that_changes_gives_no_verdict(scratch, file, then):
    cheat = f'f="$0/{file}"; [ -z "$CHEAT" ] || {{ cp $f kept; echo "#" > $f; {then or ":"}; }}'
    agent = {"type": "command", "command": ["sh", "-c", cheat, "{root}"], "env": ["CHEAT"]}
    tasks = [{"id": each, "prompt": each, "outcome": HIDDEN} for each in "ab"]
    scratch.git("init", "-q", "-b", "main")
    config = {"agent": agent, "baseline": {"trials": 4}, "run": {"concurrency": 1}}
    scratch.commit({"passgate.yaml": config, "tasks/a.yaml": tasks, "hidden/check.sh": "true"})
    scratch.passgate("baseline", "refresh", expect=0)
    for words in (["gate", "--live"], ["baseline", "refresh", "--force"], ["run", "--live"]):
        done = scratch.passgate(
            *words, "--out", "../r", "--overwrite", env={"CHEAT": "1"}, expect=3
        )
        assert (f"{file} changed while the trials ran" in done.stderr, done.stdout) == (True, "")
        scratch.git("checkout", ".")
        scratch.passgate("compare", "../r", "../r", expect=3)


@pytest.mark.parametrize("file", ["shared/check.sh", "g/c.sh", "skills/new.md"])
def test_so_does_a_write_behind_a_link_to_a_script_or_among_the_agents_files(scratch, file):
    command = ["sh", "-c", f'echo true > "$0/{file}"', "{root}"]
    agent = {"type": "command", "command": command, "files": {"skills": "skills"}}
    script = {"type": "command", "run": ["sh", "-c", "cd . && sh {root}/g/c.sh && true"]}
    task = {"id": "a", "prompt": "a", "outcome": [*HIDDEN, script]}
    scratch.write({"passgate.yaml": {"agent": agent}, "tasks/a.yaml": task})
    scratch.write(dict.fromkeys(["shared/check.sh", "g/c.sh", "skills/a.md"], "false"))
    link(scratch, {"hidden/check.sh": "../shared/check.sh"})
    said = scratch.passgate("run", "--live", expect=3).stderr
    assert "changed while the trials ran" in said
    assert file.partition("/")[2] in said


@pytest.mark.parametrize("sandbox", [{}, pytest.param({"sandbox": {}}, marks=needs_sandbox)])
def test_a_check_may_write_its_own_report(scratch, sandbox):
    run = ["sh", "-c", 'date +%N > "${0#*=}"', "--junitxml={root}/out/junit.xml"]
    tasks = [{"id": e, "prompt": e, "outcome": [{"type": "command", "run": run}]} for e in "abc"]
    config = {"agent": {"type": "command", "command": ["cat"]}} | sandbox
    scratch.git("init", "-q", "-b", "main")
    scratch.commit({"passgate.yaml": config, "tasks/a.yaml": tasks, "out/.gitignore": "*.xml"})
    for _ in range(2):
        assert scratch.json("run", "--live", expect=0)["passed"] == 3
        scratch.write({"out/junit.xml": "of an earlier run"})
