"""What a refresh has paid for is never thrown away, and a spoilt one does not last."""

import json
import signal
import subprocess
import sys
from collections import Counter

import pytest

from passgate.errors import UsageError
from passgate.gating import packing
from passgate.records import Fingerprints, Plan, Run, RunHeader, Trial, Usage
from passgate.storage.runfile import read_run
from support.echo import AGENT, Echo, lines_of, names, task, wait_until
from support.projects import Scratch

REFRESH = ("baseline", "refresh")
FOUR = ["t1", "t3", "t5", "t7"]


def refuse_pushes(remote):
    hook = remote / "hooks/pre-receive"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text("#!/bin/sh\necho the branch is protected >&2\nexit 1\n")
    hook.chmod(0o755)
    return hook


def test_trials_whose_push_was_refused_are_paid_for_once(scratch):
    echo = Echo(scratch, tasks=2)
    echo.publish()
    hook = refuse_pushes(echo.remote)
    for _ in range(2):
        assert "trials are kept" in scratch.passgate(*REFRESH, expect=3).stderr
    assert len(echo.calls()) == 20
    hook.unlink()
    other = Scratch(scratch.root.with_name("other"), scratch.env)
    scratch.git("clone", "-q", "-b", "main", echo.remote, other.root)
    result = other.json(*REFRESH, expect=0)
    assert (result["outcome"], result["trials_spent"], echo.calls()) == ("stored", 0, [])
    other.passgate(*REFRESH, "--force", expect=0)
    assert len(echo.calls()) == 20


def test_a_remote_that_takes_no_pushes_is_found_out_before_paying(scratch):
    echo = Echo(scratch, tasks=2)
    echo.publish()
    scratch.git("config", "remote.origin.receivepack", "echo read-only token >&2; false")
    assert "read-only token" in scratch.passgate(*REFRESH, expect=3).stderr
    assert echo.calls() == []


def test_unstored_trials_of_another_agent_are_not_used(scratch):
    echo = Echo(scratch, tasks=2)
    scratch.write({".gitignore": "agent.sh"})
    echo.publish()
    hook = refuse_pushes(echo.remote)
    scratch.passgate(*REFRESH, expect=3)
    hook.unlink()
    scratch.write({"agent.sh": "echo t1"})
    assert scratch.json(*REFRESH, expect=0)["summary"]["passed"] == 10


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_the_next_refresh_goes_on_from_one_that_was_stopped(scratch, how):
    echo = Echo(scratch, tasks=2, run={"concurrency": 1})
    echo.publish()
    echo.set_world("hold", "7")
    command = [sys.executable, "-m", "passgate", *REFRESH]
    with subprocess.Popen(command, cwd=scratch.root, env=scratch.env) as process:
        wait_until(lambda: lines_of(echo.world / "held"))
        process.send_signal(how)
    (echo.world / "hold").unlink()
    echo.calls()
    assert scratch.json(*REFRESH, expect=0)["summary"]["passed"] == 20
    assert len(echo.calls()) == 13


def test_after_an_outage_only_the_errors_are_run_again(scratch):
    echo = Echo(scratch, tasks=2)
    echo.publish()
    echo.set_world("down", "t0")
    scratch.passgate(*REFRESH, expect=3)
    echo.set_world("down")
    echo.calls()
    scratch.passgate(*REFRESH, expect=0)
    assert Counter(echo.calls()) == {"t0": 10}


def test_tasks_that_a_mishap_spoilt_stay_guarded_and_are_measured_again(scratch):
    echo = Echo(scratch)
    echo.publish()
    scratch.passgate(*REFRESH, expect=0)
    echo.set_world("broken", *FOUR)
    scratch.passgate(*REFRESH, "--force", expect=0)
    echo.set_world("broken", "t7")
    echo.break_code(*FOUR)
    result = scratch.json("gate", "--live", "--base", "main", expect=1)
    assert result["broken_tasks"] == FOUR[:3]
    scratch.git("checkout", "-q", ".")
    echo.calls()
    assert scratch.json(*REFRESH, expect=0)["summary"]["passed"] == 70
    assert Counter(echo.calls()) == dict.fromkeys(FOUR, 10)
    assert scratch.json(*REFRESH, expect=0)["outcome"] == "unchanged"


def test_a_run_over_the_limit_is_stored_with_less_detail(tmp_path):
    reasons = ["x" * 100_000]
    trials = [
        Trial(task="a", trial=n, status="fail", reasons=reasons, constraints=False, usage=Usage())
        for n in range(300)
    ]
    path = tmp_path / "run.jsonl"
    path.write_bytes(packing.run_bytes(Run(RunHeader(source="live"), trials)))
    assert path.stat().st_size <= packing.RUN_LIMIT
    stored = read_run(path).trials
    assert [(each.status, each.violated, each.usage) for each in stored] == [
        ("fail", True, Usage())
    ] * 300
    assert 200 < sum(each.reasons == reasons for each in stored) < 300
    assert json.loads(path.read_text().splitlines()[-1])["type"] == "trial"


def test_a_plan_whose_bare_results_cannot_fit_is_refused_before_paying():
    marks = Fingerprints(tasks={f"t{n}": "x" for n in range(10)})
    header = RunHeader(source="live", fingerprints=marks, plan=Plan(trials=90_000))
    with pytest.raises(UsageError, match="900,000 trials"):
        packing.require_room(header)


def test_a_refresh_of_another_agent_in_between_loses_no_trials(scratch):
    echo = Echo(scratch, tasks=2)
    scratch.write({".gitignore": "agent.sh"})
    echo.publish()
    hook = refuse_pushes(echo.remote)
    scratch.passgate(*REFRESH, expect=3)
    scratch.write({"agent.sh": "echo t1"})
    scratch.passgate(*REFRESH, expect=3)
    scratch.write({"agent.sh": AGENT})
    hook.unlink()
    assert scratch.json(*REFRESH, expect=0)["trials_spent"] == 0


def test_new_tasks_that_only_crashed_are_measured_again(scratch):
    echo = Echo(scratch, tasks=2)
    scratch.write({"agent.sh": '\n    [ -e "$WORLD/uninstalled" ] && exit 1' + AGENT})
    echo.publish()
    scratch.passgate(*REFRESH, expect=0)
    echo.tasks(*map(task, names(3)))
    scratch.commit()
    echo.set_world("uninstalled")
    scratch.passgate(*REFRESH, expect=0)
    (echo.world / "uninstalled").unlink()
    assert scratch.json(*REFRESH, expect=0)["summary"]["results"]["t2"]["passed"] == 10


def test_a_run_of_chosen_tasks_does_not_replace_a_whole_baseline(scratch):
    Echo(scratch, tasks=2).publish()
    scratch.passgate(*REFRESH, expect=0)
    scratch.passgate("run", "--live", "--task", "t0", "--out", "one.jsonl", expect=0)
    assert "leaves out 1 task" in scratch.passgate(*REFRESH, "one.jsonl", expect=2).stderr
