"""What a refresh has paid for is never thrown away, and it touches nothing but its branch."""

import asyncio
import json
import multiprocessing
import os
import signal
from collections import Counter

import pytest

from passgate.errors import UsageError
from passgate.gating.stored import open_store
from passgate.importers import ImportOptions
from passgate.storage.runfile import Output, read_run, write_run
from passgate.workflows.refresh.refreshing import refresh, refresh_from
from passgate.workflows.refresh.unstored import Unstored
from support.courier import Courier
from support.echo import Echo, names, task
from support.gates import days_ago, run_of, steady
from support.loading import load
from support.projects import OF_A_BASELINE, Scratch, refuse_pushes
from support.provider import HANG, KEY, fail

REFRESH = ("baseline", "refresh")


def refreshed(courier, *flags):
    code, output = courier.run(*REFRESH, *flags, "--format", "json")
    return code, json.loads(output), Counter(seen.prompt for seen in courier.provider.requests)


def test_only_what_changed_is_measured_and_the_checkout_is_left_alone(courier):
    scratch = courier.scratch
    assert refreshed(courier)[1]["outcome"] == "unchanged"
    courier.tasks(*map(task, names(5)))
    commit = scratch.commit()
    scratch.git("push", "-q", "origin", "change")
    scratch.write({"docs/staged": "x", "untracked": "y"}).git("add", "docs")

    def state():
        return [scratch.git(*e.split()) for e in ("status --porcelain -b", "branch", "diff")]

    before = state()
    assert refreshed(courier)[2] == {"t4": 6, "t4 Check.": 6}
    assert state() == before

    other = Scratch(scratch.root.with_name("other"))
    scratch.git("clone", "-q", "--depth=1", "-b", "change", courier.remote.as_uri(), other.root)
    assert other.json("baseline", "show", expect=0)["passed"] == 30
    last, first = other.json("baseline", "history", expect=0)
    assert (last["commit"], last["paid"]["trials"], first["paid"]["trials"]) == (commit, 6, 24)
    stored = scratch.git("log", "-p", "origin/passgate-baseline", "--glob=refs/passgate")
    assert ("Check." in stored, KEY in stored, "bearer" in stored.lower()) == (True, False, False)


def test_a_refresh_that_is_stopped_or_meets_a_503_pays_for_each_reply_once(scratch, provider):
    courier = Courier(
        scratch,
        provider,
        tasks=2,
        baseline={"trials": 3},
        run={"concurrency": 1},
        model={"retries": 0},
    )
    scratch.write({"review": "Check."})
    courier.publish()
    answered = []

    def answering(mishap=None, after=0):
        def reply(seen):
            if mishap == 503 and seen.prompt == "t1 Check.":
                return fail(503)
            if isinstance(mishap, signal.Signals) and len(answered) == after:
                [command] = multiprocessing.active_children()
                os.kill(command.pid, mishap)
                return HANG
            answered.append(seen.prompt)
            return courier.answer(seen)

        provider.replies = [reply]

    # Before the first trial ends, and then in the middle of the second.
    for how, after in [(signal.SIGTERM, 1), (signal.SIGKILL, 3)]:
        answering(how, after)
        assert scratch.passgate(*REFRESH).returncode != 0
        assert len(answered) == after
    answering(503)
    rejected = refreshed(courier)[1]
    assert rejected["outcome"] == "rejected"
    answering()
    code, result, asked = refreshed(courier)
    assert (code, result["summary"]["passed"], asked) == (0, 6, {"t1 Check.": 3})
    assert Counter(answered) == dict.fromkeys(["t0", "t0 Check.", "t1", "t1 Check."], 3)
    assert result["summary"]["usage"]["input_tokens"] == 10 * len(answered)
    assert rejected["summary"]["paid"]["input_tokens"] == 10 * (len(answered) - 3)


def test_the_bill_of_a_refresh_that_goes_on_covers_all_its_trials(scratch, provider):
    config = {"baseline": {"trials": 1}, "run": {"concurrency": 1}, "model": {"retries": 0}}
    courier = Courier(scratch, provider, tasks=2, **config)
    scratch.git("init", "-q", "-b", "main")
    scratch.commit({"review": "Check."})
    provider.replies = [lambda e: fail(503) if e.prompt == "t1 Check." else courier.answer(e)]
    refreshed(courier)
    provider.replies = [courier.answer]
    assert refreshed(courier)[1]["summary"]["paid"]["input_tokens"] == 40
    [entry] = scratch.json("baseline", "history", expect=0)
    assert (entry["paid"]["trials"], entry["paid"]["usage"]["input_tokens"]) == (2, 40)


def test_damaged_recordings_are_mended_by_the_advised_refresh(courier):
    store = open_store(load(courier.scratch).project)
    [entry] = store.entries()
    details = store.details(entry)
    store.put(entry, store.run(entry), details._replace(recordings=details.recordings[:-20]))
    said = courier.scratch.passgate("gate", "--live", "--base", "main", expect=3).stderr
    assert "`passgate baseline refresh --force`" in said
    code, _, asked = refreshed(courier, "--force")
    assert (code, asked.total()) == (0, 48)
    assert (courier.gate("--task", "t0")[0], courier.provider.requests) == (0, [])


def test_trials_whose_push_was_refused_are_paid_for_once(scratch):
    echo = Echo(scratch, tasks=1, baseline={"trials": 2})
    echo.publish()
    scratch.git("config", "remote.origin.receivepack", "echo read-only token >&2; false")
    assert "read-only token" in scratch.passgate(*REFRESH, expect=3).stderr
    assert echo.calls() == []
    scratch.git("config", "--unset", "remote.origin.receivepack")

    hook = refuse_pushes(echo.remote, when=OF_A_BASELINE)
    assert "trials are kept" in scratch.passgate(*REFRESH, expect=3).stderr
    assert len(echo.calls()) == 2
    hook.unlink()
    other = Scratch(scratch.root.with_name("other"), scratch.env)
    scratch.git("clone", "-q", "-b", "main", echo.remote, other.root)
    result = other.json(*REFRESH, expect=0)
    assert (result["outcome"], result["trials_spent"], echo.calls()) == ("stored", 0, [])
    other.passgate(*REFRESH, "--force", expect=0)
    assert len(echo.calls()) == 2
    [entry] = other.json("baseline", "history", expect=0)
    assert (entry["refreshes"], entry["paid"]["trials"]) == (2, 4)


def test_unstored_trials_wait_for_their_own_agent_for_thirty_days(scratch, tmp_path):
    scratch.env["XDG_CACHE_HOME"] = str(tmp_path / "cache")
    project = load(scratch).project

    def taken_over(agent, name):
        run = run_of({"a": ["pass", "error"]}, agent=agent, plan={"tasks": ["a"], "trials": 2})
        output = Unstored(project).take_over(Output(tmp_path / name), run.header)
        if not output.resume:
            write_run(output.path, run.header, run.trials, overwrite=True)
        return output.resume and [each.status for each in read_run(output.path).trials]

    def age(days):
        for link in (tmp_path / "cache").rglob("*.link"):
            os.utime(link, (days_ago(days).timestamp(),) * 2, follow_symlinks=False)

    assert [taken_over("ours", "1"), taken_over("theirs", "2")] == [False, False]
    age(29.9)
    assert taken_over("ours", "3") == ["pass"]
    age(30.1)
    assert taken_over("ours", "4") is False


def test_another_tools_results_are_stored_without_a_config(scratch):
    scratch.with_remote()
    scratch.commit({"results.csv": "task,outcome\na,pass\na,fail\n"})
    assert scratch.json("baseline", "history", expect=0) == []
    scratch.passgate(*REFRESH, "results.csv", expect=0)
    assert scratch.json("baseline", "show", expect=0)["pass_rate"] == 0.5


def test_a_run_of_chosen_tasks_does_not_replace_a_whole_baseline(courier):
    path, suite = courier.scratch.root / "one.jsonl", load(courier.scratch)
    run = run_of(steady(1), left_out={"t1": "edited"})
    write_run(path, run.header, run.trials, overwrite=True)
    with pytest.raises(UsageError, match="leaves out 1 task"):
        asyncio.run(
            refresh_from(suite.project.path, courier.scratch.env, [path], options=ImportOptions())
        )


def test_outside_git_it_says_so_and_spends_nothing(scratch):
    echo = Echo(scratch)
    with pytest.raises(UsageError, match="not in git"):
        asyncio.run(refresh(load(scratch), Output(scratch.root / "run.jsonl")))
    assert echo.calls() == []


def test_a_passing_refusal_is_not_repeated_and_an_agent_that_cannot_start_is_quoted(
    scratch, provider
):
    courier = Courier(
        scratch, provider, tasks=1, baseline={"trials": 3}, gate={"max_error_rate": 0.4}
    )
    scratch.git("init", "-q", "-b", "main")
    scratch.commit()
    provider.replies = [fail(404), "t0"]
    assert refreshed(courier)[1]["summary"]["errors"] == 1
    provider.replies = ["t0"]
    scratch.commit({"broken": "none"})
    _, result, asked = refreshed(courier)
    assert (result["summary"]["errors"], asked) == (0, {"t0": 1})
    scratch.commit({"agent.sh": "echo 'No module named openai' >&2; exit 1"})
    code, said = courier.run(*REFRESH, "--fresh")
    assert (code, "No module named openai" in said) == (3, True)
