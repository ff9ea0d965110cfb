"""One comment for each suite, found by marker and author, and never too long."""

from dataclasses import replace

import pytest

from passgate.errors import StoreError
from passgate.github.marker import MOST_ENTRIES, StickyComment
from passgate.github.repository import Comment
from passgate.github.verdicts import CommitState
from passgate.records import (
    Code,
    Comparison,
    Decision,
    Figures,
    Finding,
    RunHeader,
    RunSummary,
    Tally,
    TaskComparison,
    TaskSummary,
)
from passgate.verdict.decide import decide
from support.gating import ACCEPT, LIVE, Player, StandIn, check_report, comparison, sha
from support.github import BOT, FakeGitHub
from support.reports import edited, regression


def test_ours_is_on_the_second_page_and_a_person_quoted_its_marker(player, github):
    player.label("docs")
    ours = github.comments[1].pop()
    quoted = github.add_comment(1, ours["body"], "someone")
    github.add_comment(1, "from a deleted account", None)
    for number in range(110):
        github.add_comment(1, f"comment {number}", "someone")
    github.comments[1].append(ours)
    player.label(LIVE, "regression")
    assert "Regression" in github.comment()
    assert "Regression" not in quoted["body"]


def test_each_suite_has_its_own_comment_and_verdict(player, github):
    job = player.job(player.pull.event("labeled", LIVE))
    assert player.run(job, "regression", suite="a--b") == "regression"
    assert player.run(job, "pass", suite="a") == "pass"
    assert player.run(job, "pass", suite="a--b") == "regression"
    assert len(github.own_comments()) == 2


def test_a_marker_above_ours_is_not_believed(player, github):
    github.fail("statuses", 404)
    player.label(LIVE, "pass")
    forged = github.comment().split("\n")[-1]
    github.comments.clear()
    player.label("docs", StandIn(comparison("regression", f"Look:\n\n{forged}\n\n")))
    assert f"\n{forged}\n" in github.comment()
    assert player.label("more") == "regression"


def test_the_details_of_a_regression_stay_until_it_is_cleared(player, github):
    player.label(LIVE, StandIn(comparison("regression", "These are the details.")))
    for step in (
        lambda: player.unlabel(LIVE),
        lambda: player.label(ACCEPT),
        lambda: player.label("docs", StandIn(report=StoreError("down"))),
        lambda: player.push(force=True),
        lambda: player.push(),
    ):
        step()
        assert github.comment().count("These are the details.") == 1
    player.label(LIVE, "pass")
    assert "These are the details." not in github.comment()


def test_a_comment_edited_by_hand_loses_its_details_and_keeps_its_verdict(player, github):
    github.fail("statuses", 404)
    player.label(LIVE, "regression")
    comment = github.comments[1][0]
    comment["body"] = f"Mine.\n{comment['body']}\nAlso mine.".replace("\n", "\r\n")
    assert player.unlabel(LIVE) == "regression"
    assert github.comment().startswith("❌ **Regression.** An earlier live run")


@pytest.mark.parametrize("lacking", ["nothing", "statuses", r"/pulls/\d+$"])
def test_an_old_run_that_finishes_late_leaves_the_newer_comment(player, github, lacking):
    github.fail(lacking, 404)
    old = player.job(player.pull.event("labeled", LIVE))
    player.pull.labels.clear()
    assert player.run(old, StandIn("regression", meanwhile=player.push)) == "regression"
    assert github.comment().startswith("✅ **Offline check passed")
    assert player.label("docs") == "held"


def test_a_late_pass_does_not_clear_a_newer_regression(player):
    old = player.job(player.pull.event("labeled", LIVE))
    player.run(old, StandIn("pass", meanwhile=lambda: player.push("regression")))
    player.unlabel(LIVE)
    assert player.push() == "held"


def test_hundreds_of_failing_tasks_with_multibyte_text_fit(player, github):
    tasks = [f"任務-{number}-{'長' * 60}" for number in range(300)]
    good, bad = Tally(passed=9), Tally(failed=9)
    summaries = {task: TaskSummary(tally=bad, reason=task + "答えが違う😀" * 100) for task in tasks}
    header = RunHeader(source="live")
    run = RunSummary(header=header, figures=Figures(), tasks=summaries)
    moved = [TaskComparison(task=t, baseline=good, candidate=bad, difference=-1) for t in tasks]
    decision = Decision(verdict="regression", reasons=["All."], broken_tasks=tasks, tasks=moved)
    player.label(LIVE, "regression")
    player.unlabel(LIVE)
    [comment] = github.comments[1]
    marker = StickyComment.read(Comment(**comment)).marker
    held = {sha(100 + n): CommitState(held_by=sha(1), unlabelled=True) for n in range(MOST_ENTRIES)}
    comment["body"] = edited(marker, entries=held | marker.entries).appended_to("")
    player.push(force=True)
    huge = Comparison(suite="default", decision=decision, baseline=run, candidate=run)
    player.label(LIVE, StandIn(huge))
    assert "Regression" in github.comment().split("\n")[0]
    player.push(StandIn(report=check_report(*["壊れた😀" * 100] * 300)))
    assert player.ending.warnings == ()
    assert 45_000 < len(github.comment()) <= 65_536
    assert "Offline check failed" in github.comment().split("\n")[0]
    assert len(StickyComment.read(Comment(**comment)).marker.entries) == MOST_ENTRIES
    github.statuses.clear()
    assert player.unlabel(LIVE) == "held"


@pytest.mark.parametrize("lands", [True, False])
def test_a_failed_post_does_not_make_two_comments(player, github, lands):
    github.fail("POST .*/comments", 502, times=2, lands=lands)
    player.label("docs")
    assert (len(github.own_comments()), player.ending.warnings) == (1, ())


def test_a_comment_deleted_since_it_was_found_is_made_again(player, github):
    found = iter([404, None])
    player.forge().write_comment(1, "text", lambda: next(found))
    assert github.comment() == "text"


@pytest.mark.parametrize("exists", [False, True])
def test_403_on_create_and_on_update_is_a_warning(player, github, exists):
    if exists:
        player.label("docs")
    github.fail("(POST|PATCH) .*/comments", 403)
    assert player.label(LIVE, "regression") == "regression"
    assert "pull-requests: write" in player.ending.warnings[0]
    assert player.waits == []


@pytest.mark.parametrize("login", [BOT, "our-app[bot]", "a-person"])
def test_any_kind_of_token_finds_its_comment_on_enterprise_server(login):
    with FakeGitHub("/api/v3", login) as github:
        player = Player(github)
        player.label(LIVE, "regression")
        assert player.label("docs") == "regression"
        assert github.states(sha(1)) == {"passgate/default": "failure"}
        assert len(github.comments[1]) == 1


@pytest.mark.parametrize("upload", [True, False])
def test_the_comment_links_to_the_artifact_if_it_is_uploaded(player, github, upload):
    job = player.job(player.pull.event("labeled", LIVE))
    job.environ["GITHUB_SERVER_URL"] = "https://forge.example"
    player.run(replace(job, inputs=replace(job.inputs, upload=upload)), StandIn(regression()))
    assert (f"]({job.run_url}#artifacts)" in github.comment()) is upload


@pytest.mark.parametrize(
    ("finding", "start"),
    [
        (Finding.of(Code.TASKS_BROKE, ["a"]), "To clear the regression, push a fix while"),
        (
            Finding.of(Code.NOTHING_IN_COMMON),
            "To get to green, compare runs of the same tasks. To try",
        ),
    ],
)
def test_the_advice_stands_once_and_names_the_labels(player, github, finding, start):
    player.label(LIVE, StandIn(Comparison(suite="default", decision=decide([finding]))))
    first = github.comment()
    player.unlabel(LIVE)
    for text in (first, github.comment()):
        advice = text.partition("**Next step.** ")[2].partition("\n")[0]
        assert advice.startswith(start)
        for label in (f"`{LIVE}`", f"`{ACCEPT}`"):
            assert (advice.count(label), text.count(label)) == (1, 1)
        assert "the accept label" not in text


def test_the_advice_is_in_view_when_the_report_is_folded(player, github):
    player.label(LIVE, "regression")
    player.unlabel(LIVE)
    assert player.push() == "held"
    assert github.comment().partition("<details>")[0].count(f"`{ACCEPT}`") == 1
