"""However passgate is stopped, it ends soon and leaves no process behind."""

import asyncio
import os
import resource
import shutil
import signal
import subprocess
import time

import pytest

from passgate.host.deadline import Deadline
from passgate.host.git import Git
from passgate.host.process import run_process
from passgate.host.workers import Workers
from support.coding import program
from support.echo import Echo, alive, lines_of, task, wait_until
from support.forked import start_forked

RUN = ["run", "--live", "--out", "run.jsonl"]


def start(scratch, script, *arguments, **keys):
    agent = {"type": "command", "command": ["sh", "-c", script]}
    scratch.write({"passgate.yaml": {"agent": agent}, "tasks/t.yaml": task("t")})
    return start_forked(scratch, *RUN, *arguments, **keys)


def test_a_kill_of_passgates_whole_group_ends_the_agents_too(scratch):
    script = "read -r t; sleep 600 & echo $! >> {root}/children; wait"
    with start(scratch, script, "--trials=1") as process:
        wait_until(lambda: lines_of(scratch.root / "children"))
        os.killpg(process.pid, signal.SIGKILL)
    [child] = lines_of(scratch.root / "children")
    wait_until(lambda: not alive(child))


@pytest.mark.parametrize("turns", range(1, 5))
@pytest.mark.parametrize("kind", ["command", "worker"])
def test_a_process_that_is_cancelled_as_it_starts_takes_its_children_along(tmp_path, kind, turns):
    program, noted = tmp_path / "program", tmp_path / "child"
    program.write_text(f"#!/bin/sh\nsleep 20 & echo $! > {noted}\nwait\n")
    program.chmod(0o755)

    async def cancel():
        workers = Workers(str(program), tmp_path, os.environ)
        running = asyncio.create_task(
            run_process([str(program)], cwd=tmp_path, env=os.environ, deadline=Deadline(60))
            if kind == "command"
            else workers.describe("a.py", "f", timeout=60)
        )
        for _ in range(turns):
            await asyncio.sleep(0)
        # The loop stands still meanwhile, so the start has got exactly as far as `turns` take it.
        for _ in range(20):
            time.sleep(0 if lines_of(noted) else 0.01)
        running.cancel()
        await asyncio.wait([running], timeout=10)
        assert running.cancelled()
        await workers.aclose()

    asyncio.run(cancel())
    assert not any(map(alive, lines_of(noted)))


@pytest.mark.parametrize(("cause", "code"), [("sigterm", 130), ("full disk", 3)])
def test_a_run_of_instant_agents_with_children_can_be_stopped(scratch, cause, code):
    limits = {resource.RLIMIT_FSIZE: (20_000, 20_000)} if cause == "full disk" else None
    script = "sleep 60 & echo $! >> {root}/children; echo t"
    arguments = ("--trials=5000", "--concurrency=32")
    with start(scratch, script, *arguments, limits=limits) as process:
        if cause == "sigterm":
            wait_until(lambda: len(lines_of(scratch.root / "children")) > 40)
            os.kill(process.pid, signal.SIGTERM)
        done = process.wait()
    assert (done.returncode, "Traceback" in done.stderr) == (code, False)
    # A run that went on to its end would have started them all.
    assert len(lines_of(scratch.root / "children")) < 5000
    listing = ["ps", "-o", "stat=", "-p", ",".join(lines_of(scratch.root / "children"))]
    wait_until(lambda: not subprocess.run(listing, capture_output=True).stdout.strip(b"Zs+N\n "))


NOTING_GIT = """#!/bin/sh
PASSGATE=$PPID GIT=$$ exec {git} "$@"
"""
SLOW_HELPER = """#!/bin/sh
trap '' TERM
echo $GIT $PPID $$ > {pids}
kill -{name} $PASSGATE
exec sleep 600
"""


@pytest.mark.parametrize(
    ("command", "helper", "name"),
    [("refresh", "hook", "TERM"), ("refresh", "hook", "INT"), ("history", "upload", "TERM")],
)
def test_a_slow_git_is_stopped_with_its_helpers(scratch, command, helper, name):
    """`refresh` pushes from the event loop, and `history` fetches without one."""
    echo, pids = Echo(scratch, tasks=1, baseline={"trials": 1}), scratch.root.with_name("pids")
    echo.publish()
    slow = echo.remote / "hooks" / ("pre-receive" if helper == "hook" else helper)
    slow.parent.mkdir(exist_ok=True)
    slow.write_text(SLOW_HELPER.format(pids=pids, name=name))
    slow.chmod(0o755)
    if helper == "upload":
        scratch.git("config", "remote.origin.uploadpack", slow)
    program(scratch, "../bin/git", NOTING_GIT.format(git=shutil.which("git")))
    scratch.passgate("baseline", command, expect=130)
    assert len(lines_of(pids)) == 3
    wait_until(lambda: not any(map(alive, lines_of(pids))))


def test_an_interrupt_before_gits_id_is_known_ends_it_too(tmp_path, monkeypatch):
    started, fork = [], subprocess._fork_exec

    def interrupted(*arguments):
        started.append(fork(*arguments))
        signal.raise_signal(signal.SIGINT)
        return started[-1]

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(subprocess, "_fork_exec", interrupted)
        Git(tmp_path, os.environ).run("-c", "alias.wait=!sleep 20", "wait")
    assert not alive(started[0])
