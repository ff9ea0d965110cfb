"""A job gives a verdict only on its own commit, against its own baseline."""

import pytest

from support.actions import BROKEN, WORDS, agent, suite
from support.gating import ACCEPT, LIVE

REQUIRED = ("--require-live", "unless-same")


def test_the_test_merge_of_an_earlier_head_gets_no_verdict(measured, github):
    git = measured.work.git
    measured.push_pull({"notes.txt": "harmless"})
    stale = git("rev-parse", "HEAD")
    measured.push_pull(agent(BROKEN))
    fresh, event = git("rev-parse", "HEAD"), measured.pull.event("labeled", LIVE)
    git("push", "-q", "--force", "origin", f"{stale}:refs/pull/1/merge")
    ran = measured.ci(event)
    assert (ran.code, ran.outputs["verdict"], ran.spent) == (3, "inconclusive", 0)
    assert not [each for each in github.writes() if "statuses" in str(each)]
    git("push", "-q", "--force", "origin", f"{fresh}:refs/pull/1/merge")
    assert measured.ci(event).outputs["verdict"] == "regression"


def test_a_checkout_of_the_head_itself_is_judged(measured):
    measured.push_pull(agent(BROKEN))
    measured.work.git("push", "-q", "--force", "origin", f"{measured.pull.head}:refs/pull/1/merge")
    assert measured.ci(measured.pull.event("labeled", LIVE)).outputs["verdict"] == "regression"


def test_a_required_verdict_is_not_given_by_a_refresh_that_failed(hosted, github):
    hosted.push_main(suite())
    assert hosted.ci(hosted.push_pull(agent(BROKEN)), *REQUIRED).code == 3
    assert hosted.ci(hosted.pull.event("labeled", LIVE), *REQUIRED).code == 3
    assert "run the baseline workflow" in github.comment()
    assert (
        hosted.ci(hosted.pull.event("labeled", ACCEPT), *REQUIRED).outputs["verdict"] == "accepted"
    )


def test_the_change_that_adds_the_suite_is_green(hosted):
    hosted.push_main(agent())
    assert hosted.ci(hosted.push_pull(suite()), *REQUIRED).outputs["verdict"] == "checked"
    assert (
        hosted.ci(hosted.pull.event("labeled", LIVE), *REQUIRED).outputs["verdict"] == "no-baseline"
    )


def job(hosted, event, file="results.csv", broken=(), **env):
    rows = [f"{word},{'fail' if word in broken else 'pass'}" for word in WORDS * 6]
    return hosted.ci(
        event, "--results", file, files={file: "\n".join(["task,outcome", *rows])}, env=env
    )


@pytest.mark.parametrize(
    "other", [{"file": "other.csv"}, {"GITHUB_JOB": "other"}, {"PASSGATE_MATRIX": '{"model": "b"}'}]
)
def test_a_second_job_under_the_same_name_is_refused(hosted, other):
    pushed = hosted.push_main({"a": "no config"})
    assert job(hosted, pushed).code == job(hosted, pushed).code == 0
    ran = job(hosted, pushed, broken=WORDS, **other)
    assert (ran.code, "a `name` of its own" in ran.summary) == (2, True)
    opened = hosted.push_pull({"a": "changed"})
    assert job(hosted, opened).outputs["verdict"] == "pass"
    assert job(hosted, opened, broken=BROKEN, **other).outputs["verdict"] == "invalid"
    assert job(hosted, opened).outputs["verdict"] == "pass"


def test_jobs_with_names_are_judged_apart(hosted):
    pushed = hosted.push_main({"a": "no config"})
    job(hosted, pushed, PASSGATE_NAME="strong")
    job(hosted, pushed, broken=BROKEN, PASSGATE_NAME="weak")
    opened = hosted.push_pull({"a": "changed"})
    assert job(hosted, opened, broken=BROKEN, PASSGATE_NAME="weak").outputs["verdict"] == "pass"
    assert (
        job(hosted, opened, broken=BROKEN, PASSGATE_NAME="strong").outputs["verdict"]
        == "regression"
    )
    assert "must match" in job(hosted, opened, PASSGATE_NAME="../a").summary


@pytest.mark.parametrize(
    ("first", "second", "name"),
    [("r-81234.csv", "r-81299.csv", {}), ("ab.csv", "cd.csv", {"PASSGATE_NAME": "evals"})],
)
def test_a_jobs_results_may_have_a_new_path_in_each_run(hosted, first, second, name):
    job(hosted, hosted.push_main({"a": "no config"}), first, **name)
    assert job(hosted, hosted.push_pull({"a": "changed"}), first, BROKEN, **name).code == 1
    accepted = job(hosted, hosted.pull.event("labeled", ACCEPT), second, BROKEN, **name)
    assert accepted.outputs["verdict"] == "accepted"
