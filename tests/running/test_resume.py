"""No paid trial is lost or repeated."""

import resource
import shutil
import signal
from collections import Counter

import pytest

from passgate.records import Shard
from passgate.storage.runfile import Output
from support.agents import as_json, mistake, run_suite
from support.echo import Echo, alive, lines_of, names, task, wait_until
from support.forked import start_forked

RUN = ("run", "--live", "--trials", "3", "--out", "run.jsonl")


def again(scratch, **how):
    return {"trials": 3, "output": Output(scratch.root / "run.jsonl", **how)}


def interrupt(echo, arguments, after, how):
    """Let `after` trials finish, and send the signal while the next one runs."""
    echo.calls()
    echo.set_world("hold", after)
    with start_forked(echo.scratch, *arguments) as process:
        wait_until(lambda: lines_of(echo.world / "held"))
        done = process.stop(how)
    wait_until(lambda: not any(map(alive, lines_of(echo.world / "held"))))
    (echo.world / "hold").unlink()
    echo.calls()
    return done.returncode, done.stderr


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_run_goes_on_after_a_signal(scratch, how):
    echo = Echo(scratch, tasks=4, run={"concurrency": 1})
    code, said = interrupt(echo, RUN, 5, how)
    assert code == (-how if how == signal.SIGKILL else 130)
    assert "Traceback" not in said
    kept = scratch.trials("run.jsonl")
    assert len(kept) == 5
    assert scratch.json("compare", "run.jsonl", "run.jsonl", expect=3)["verdict"] == "inconclusive"

    with (scratch.root / "run.jsonl").open("a") as file:
        file.write('{"type": "trial", "task": "t1", "tri')
    scratch.passgate(*RUN, "--resume", expect=0)
    trials = scratch.trials("run.jsonl")
    assert len(echo.calls()) == 7
    assert trials[:5] == kept
    assert sorted((each["task"], each["trial"]) for each in trials) == [
        (name, number) for name in names(4) for number in range(3)
    ]


def test_a_gate_goes_on_after_a_kill_to_the_same_verdict(scratch):
    echo = Echo(scratch, tasks=3, run={"concurrency": 1})
    run_suite(scratch, trials=10, output=Output(scratch.root / "main.jsonl"))
    echo.break_code("t2")
    echo.calls()
    gate = ("gate", "--live", "--baseline", "main.jsonl")
    whole = scratch.json(*gate, expect=1)
    needed = len(echo.calls())

    shutil.rmtree(scratch.root / ".passgate")
    interrupt(echo, (*gate, "--out", "run.jsonl"), 4, signal.SIGKILL)
    assert scratch.json("compare", "main.jsonl", "run.jsonl")["verdict"] != "pass"
    resumed = scratch.json(*gate, "--out", "run.jsonl", "--resume", expect=1)
    assert len(echo.calls()) == needed - 4
    for field in ("broken_tasks", "p_value", "difference", "reasons"):
        assert resumed[field] == whole[field]
    assert scratch.json("compare", "main.jsonl", "run.jsonl", expect=1)["broken_tasks"] == ["t2"]


def test_an_existing_file_is_replaced_only_on_request(scratch):
    echo = Echo(scratch, tasks=1)
    scratch.write({"run.jsonl": "my notes\n"})
    assert "--overwrite" in mistake(scratch, **again(scratch))
    assert "run.jsonl:1" in mistake(scratch, **again(scratch, resume=True))
    assert ((scratch.root / "run.jsonl").read_text(), echo.calls()) == ("my notes\n", [])
    run_suite(scratch, **again(scratch, overwrite=True))
    assert len(scratch.trials("run.jsonl")) == 3


def test_only_the_same_suite_agent_and_plan_resume(scratch):
    echo = Echo(scratch, tasks=2)
    run_suite(scratch, **again(scratch))
    before = (scratch.root / "run.jsonl").read_bytes()
    echo.calls()

    half = Shard(number=1, of=2)
    assert "another plan" in mistake(scratch, shard=half, **again(scratch, resume=True))
    with (scratch.root / "agent.sh").open("a") as agent:
        agent.write("# edited\n")
    assert "another agent" in mistake(scratch, **again(scratch, resume=True))
    echo.tasks(task("t0"), task("t1", prompt="other"))
    assert "another suite" in mistake(scratch, **again(scratch, resume=True))
    assert ((scratch.root / "run.jsonl").read_bytes(), echo.calls()) == (before, [])


def test_resuming_can_ask_for_more_trials(scratch):
    echo = Echo(scratch, tasks=2)
    run_suite(scratch, **again(scratch))
    echo.calls()
    assert (
        as_json(run_suite(scratch, **again(scratch, resume=True) | {"trials": 4}).summary)["passed"]
        == 8
    )
    assert Counter(echo.calls()) == {"t0": 1, "t1": 1}


def test_a_file_that_cannot_grow_ends_clearly_and_resumes(scratch):
    Echo(scratch, tasks=4)
    with start_forked(scratch, *RUN, limits={resource.RLIMIT_FSIZE: (4000, 4000)}) as process:
        done = process.wait()
    assert done.returncode == 3
    assert "run.jsonl cannot be written: File too large" in done.stderr
    assert 0 < len(scratch.trials("run.jsonl")) < 12
    assert as_json(run_suite(scratch, **again(scratch, resume=True)).summary)["passed"] == 12
