"""A job gives a verdict only on its own event and commit, against its own baseline."""

import asyncio
from dataclasses import replace
from pathlib import Path

import pytest

from passgate.cli.ci import exit_code
from passgate.errors import CheckoutError, UsageError
from passgate.github import checkout
from passgate.github.checkout import Checkout
from passgate.github.ci import run_ci
from passgate.github.events import EventPayload
from passgate.github.job import ActionJob, Inputs
from passgate.github.verdicts import JobResult
from passgate.records import Replayed
from support.actions import BROKEN, agent, config, push_event, results, suite
from support.gating import check_report
from support.github import REPOSITORY

CLOSED = {"action": "labeled", "pull_request": {"state": "closed", "head": {"sha": "a"}}}


def checkout_of(hosted, event, **inputs):
    """Of the developer's clone, which is on the test merge."""
    given = Inputs(hosted.work.root / "passgate.yaml", **inputs)
    environ = hosted.work.env | {"RUNNER_TEMP": str(hosted.folder)}
    return Checkout(ActionJob("pull_request", EventPayload(**event), given, environ), None)


@pytest.mark.parametrize(
    ("trigger", "event", "code", "words"),
    [
        ("push", push_event("a" * 40, "refs/heads/topic"), 0, "only the default branch"),
        ("push", push_event("a" * 40, "refs/tags/main"), 0, "only the default branch"),
        ("pull_request", {"action": "closed"}, 0, "closed"),
        ("pull_request", CLOSED, 0, "closed"),
        ("pull_request", {}, 2, "no pull_request event"),
        ("pull_request_target", {}, 2, "secrets"),
        ("issue_comment", {}, 2, "does not run on issue_comment"),
    ],
)
def test_other_events_run_nothing(github, tmp_path, capsys, trigger, event, code, words):
    environ = {"GITHUB_REPOSITORY": REPOSITORY, "GITHUB_API_URL": github.api_url}
    environ |= {"RUNNER_TEMP": str(tmp_path), "GITHUB_EVENT_PATH": "event.json"}
    job = ActionJob(trigger, EventPayload(**event), Inputs(tmp_path / "passgate.yaml"), environ)
    assert (exit_code(asyncio.run(run_ci(job))), github.exchanges) == (code, [])
    assert words in capsys.readouterr().out


def test_outside_a_job_it_says_what_to_use():
    with pytest.raises(UsageError, match="GITHUB_EVENT_NAME is not set"):
        ActionJob.from_runner(Inputs(), {})


def test_each_result_has_its_exit_code():
    codes = {
        0: "pass no-baseline accepted checked refreshed measured relayed skipped",
        1: "regression held check-failed",
        2: "invalid",
        3: "inconclusive live-required no-key outage wrong-checkout",
        130: "cancelled",
    }
    expected = {result: code for code, names in codes.items() for result in names.split()}
    assert {result: exit_code(result) for result in JobResult} == expected


def test_the_checkout_must_hold_the_head(hosted, monkeypatch):
    def check(commit):
        hosted.work.git("checkout", "-q", "--detach", commit)
        return asyncio.run(checkout_of(hosted, event, results=Path("r.csv")).check())

    hosted.push_main(config())
    hosted.push_pull({"a": "second"})
    stale, event = hosted.work.git("rev-parse", "HEAD"), hosted.push_pull({"a": "third"})
    monkeypatch.setattr(checkout, "_MOST_STEPS", 2)
    within, beyond = hosted.work.commit(), hosted.work.commit()
    assert check(hosted.pull.head) is check(within) is None
    for commit in (stale, beyond):
        with pytest.raises(CheckoutError, match="does not hold"):
            check(commit)


def test_a_change_is_known_to_add_the_suite_or_to_touch_the_agent(hosted):
    hosted.push_main(agent())
    assert checkout_of(hosted, hosted.push_pull(suite())).adds_suite()
    hosted.push_main(suite())
    docs = checkout_of(hosted, hosted.push_pull({"docs/a.md": "words"}))
    assert (docs.adds_suite(), docs.has_baseline()) == (False, False)
    # Only recordings can show that the agent does not read them.
    replayed = check_report().model_copy(update={"replays": [Replayed(task="t", state="same")]})
    assert (docs.agent_changed(replayed), docs.agent_changed(check_report())) == (False, True)
    assert checkout_of(hosted, hosted.push_pull(agent(BROKEN))).agent_changed(None)


@pytest.mark.parametrize(
    ("name", "file", "environ", "result"),
    [
        (None, "other.csv", {}, "invalid"),
        (None, "r-81234.csv", {"GITHUB_JOB": "other"}, "invalid"),
        (None, "r-81234.csv", {"PASSGATE_MATRIX": '{"model": "b"}'}, "invalid"),
        (None, "r-81299.csv", {}, "pass"),
        ("evals", "other.csv", {}, "pass"),
    ],
)
def test_only_the_same_job_may_use_a_commits_verdict(player, name, file, environ, result):
    event = player.pull.event("opened")
    first, second = (player.job(event, results=Path(e), name=name) for e in ("r-81234.csv", file))
    assert player.run(first) == "pass"
    assert player.run(replace(second, environ=second.environ | environ), "regression") == result
    assert player.run(first) == "pass"


def test_a_second_job_needs_a_name_and_is_then_judged_apart(imported):
    def job(event, *flags):
        files = results(BROKEN, file="other.csv")
        return imported.ci(event, "--results", "other.csv", *flags, files=files)

    pushed = push_event(imported.work.git("rev-parse", "main"))
    ran = job(pushed)
    assert (ran.code, "a `name` of its own" in ran.summary) == (2, True)
    assert job(pushed, "--name", "weak").code == 0
    opened = imported.push_pull({"a": "changed"})
    assert job(opened, "--name", "weak").outputs["verdict"] == "pass"
    assert "must match" in job(opened, "--name", "../a").summary
