"""Without a sandbox, a run notices when the suite's files or the agent's change under it."""

import asyncio
from functools import partial

import pytest

from passgate.errors import OutageError
from passgate.gating.judging import compare_runs
from passgate.storage.runfile import read_run
from passgate.suite.loading import load_project
from support.agents import as_json, gated, refreshed, run_suite
from support.coding import link, needs_sandbox

HIDDEN = [{"type": "command", "run": ["sh", "check.sh"], "hidden": "hidden"}]


def cheating(scratch, file, then=":"):
    cheat = f'f="$0/{file}"; [ -z "$CHEAT" ] || {{ cp $f kept; echo "#" > $f; {then}; }}'
    agent = {"type": "command", "command": ["sh", "-c", cheat, "{root}"], "env": ["CHEAT"]}
    tasks = [{"id": each, "prompt": each, "outcome": HIDDEN} for each in "ab"]
    config = {"agent": agent, "baseline": {"trials": 4}, "run": {"concurrency": 1}}
    scratch.write({"passgate.yaml": config, "tasks/a.yaml": tasks, "hidden/check.sh": "true"})


@pytest.mark.parametrize("file", ["hidden/check.sh", "tasks/a.yaml"])
@pytest.mark.parametrize("then", [":", "cp /dev/stdin $f < kept"])
def test_a_suite_that_changes_gives_no_verdict(scratch, file, then):
    cheating(scratch, file, then)
    with pytest.raises(OutageError, match=f"{file} changed while the trials ran"):
        run_suite(scratch, {"CHEAT": "1"})
    run = read_run(scratch.root.with_name("run.jsonl"))
    assert "files changed" in run.header.incomplete
    project = load_project(scratch.root / "passgate.yaml", scratch.env)
    assert asyncio.run(compare_runs(project, run, run)).decision.verdict == "inconclusive"


def test_nor_does_it_in_a_gate_or_a_refresh(scratch):
    cheating(scratch, "hidden/check.sh")
    scratch.git("init", "-q", "-b", "main")
    scratch.commit()
    refreshed(scratch)
    for name, work in {"gate": gated, "refresh": partial(refreshed, force=True)}.items():
        with pytest.raises(OutageError, match="changed while the trials ran"):
            work(scratch, {"CHEAT": "1"})
        assert read_run(scratch.root.with_name(f"{name}.jsonl")).header.incomplete
        scratch.git("checkout", ".")


@pytest.mark.parametrize("file", ["shared/check.sh", "g/c.sh", "skills/new.md"])
def test_so_does_a_write_behind_a_link_to_a_script_or_among_the_agents_files(scratch, file):
    command = ["sh", "-c", f'echo true > "$0/{file}"', "{root}"]
    agent = {"type": "command", "command": command, "files": {"skills": "skills"}}
    script = {"type": "command", "run": ["sh", "-c", "cd . && sh {root}/g/c.sh && true"]}
    task = {"id": "a", "prompt": "a", "outcome": [*HIDDEN, script]}
    scratch.write({"passgate.yaml": {"agent": agent}, "tasks/a.yaml": task})
    scratch.write(dict.fromkeys(["shared/check.sh", "g/c.sh", "skills/a.md"], "false"))
    link(scratch, {"hidden/check.sh": "../shared/check.sh"})
    with pytest.raises(OutageError, match="changed while the trials ran") as raised:
        run_suite(scratch)
    assert file.partition("/")[2] in str(raised.value)


@pytest.mark.parametrize("sandbox", [{}, pytest.param({"sandbox": {}}, marks=needs_sandbox)])
def test_a_check_may_write_its_own_report(scratch, sandbox):
    run = ["sh", "-c", 'date +%N > "${0#*=}"', "--junitxml={root}/out/junit.xml"]
    tasks = [{"id": e, "prompt": e, "outcome": [{"type": "command", "run": run}]} for e in "ab"]
    config = {"agent": {"type": "command", "command": ["cat"]}} | sandbox
    scratch.git("init", "-q", "-b", "main")
    scratch.commit({"passgate.yaml": config, "tasks/a.yaml": tasks, "out/.gitignore": "*.xml"})
    for _ in range(2):
        assert as_json(run_suite(scratch).summary)["passed"] == 2
        scratch.write({"out/junit.xml": "of an earlier run"})
