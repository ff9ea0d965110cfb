"""Trials that run at once do not spoil each other."""

import asyncio
import queue
import resource
import threading
from functools import partial

import pytest

from passgate.host.threads import in_thread
from support.echo import task
from support.forked import Forked, start_forked

# Python reports each file operation to this hook, in the thread that does it.
WATCH = """
import os, sys, threading

def note(event, arguments):
    if event in ("open", "os.remove", "os.rename") and "large." in str(arguments[0]):
        if not str(arguments[0]).startswith(os.getcwd()):
            on_loop = threading.current_thread() is threading.main_thread()
            sys.stderr.write(f"\\n{'ON' if on_loop else 'OFF'}-LOOP {event}\\n")

sys.addaudithook(note)
"""


@pytest.mark.parametrize("command", ["run", "check"])
def test_file_work_never_holds_up_the_loop_that_times_the_agents(scratch, command):
    hidden = {"type": "command", "run": ["test", "-e", "large.test"], "hidden": "hidden"}
    keys = {"workspace": "fixture", "behavior": [hidden], "script": [{"text": "t"}]}
    scratch.write({"passgate.yaml": {"agent": {}}, "tasks/t.yaml": task("t", **keys)})
    scratch.write({"fixture/large.bin": "a", "hidden/large.test": "b"})
    with Forked([command], scratch.root, scratch.env, partial(exec, WATCH, {})) as process:
        done = process.wait()
    assert done.returncode == 0, done.stdout + done.stderr
    assert {line for line in done.stderr.split("\n") if "-LOOP" in line} == {
        "OFF-LOOP open",
        "OFF-LOOP os.remove",
        "OFF-LOOP os.rename",
    }


def test_cancelling_waits_for_file_work_that_has_begun_and_drops_the_rest():
    begun, release, done = queue.Queue(), threading.Event(), []

    def work(number):
        begun.put(number)
        done.append(release.wait(60))

    async def cancel():
        jobs = [asyncio.create_task(in_thread(work, number)) for number in range(1000)]
        running = jobs[await asyncio.to_thread(begun.get, timeout=60)]
        for job in jobs:
            job.cancel()
        await asyncio.wait(jobs[-1:])
        waited = not running.done()
        release.set()
        await asyncio.wait(jobs)
        assert waited
        assert all(job.cancelled() for job in jobs)

    asyncio.run(cancel())
    assert 0 < len(done) < 1000


@pytest.mark.parametrize("may_be_raised", [True, False])
def test_more_trials_at_once_than_open_files_allow_still_run(scratch, may_be_raised):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1] if may_be_raised else 128
    # With room for all, no agent ends before the last has started.
    wait = 'until [ "$(wc -l < {root}/started)" = 64 ]; do sleep 0.5; done'
    script = f"echo >> {{root}}/started; {wait if may_be_raised else ':'}; echo t"
    agent = {"type": "command", "command": ["sh", "-c", script]}
    scratch.write({"passgate.yaml": {"agent": agent, "run": {"timeout": 30}}})
    scratch.write({"tasks/t.yaml": task("t")})
    arguments = ["run", "--live", "--trials=64", "--concurrency=64", "--out=run.jsonl"]
    with start_forked(scratch, *arguments, limits={resource.RLIMIT_NOFILE: (128, hard)}) as process:
        done = process.wait()
    assert [trial["status"] for trial in scratch.trials("run.jsonl")] == ["pass"] * 64
    assert ("Running 4 at once" in done.stderr) != may_be_raised
