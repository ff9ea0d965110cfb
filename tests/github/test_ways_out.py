"""No red commit is a dead end, and only what is meant to clears one."""

import pytest

from passgate.records import Code, Comparison, Finding
from passgate.verdict.decide import decide
from support.gating import ACCEPT, LIVE, StandIn, sha


def finding(*codes):
    decision = decide([Finding.of(code, ["a"]) for code in codes])
    return StandIn(Comparison(suite="default", decision=decision))


def test_the_accept_label_clears_a_doubt_that_running_again_cannot(anywhere):
    assert anywhere.label(LIVE, finding(Code.NOTHING_PASSED)) == "inconclusive"
    assert ACCEPT in anywhere.ending.summary
    assert anywhere.label(ACCEPT) == anywhere.label("docs") == "accepted"
    assert anywhere.spent == 1
    anywhere.unlabel(LIVE, finding(Code.NOTHING_PASSED))
    assert anywhere.unlabel(ACCEPT) == "inconclusive"


def test_the_accept_label_does_not_clear_an_outage(anywhere):
    for label in (LIVE, ACCEPT, "docs"):
        work = finding(Code.NOTHING_PASSED, Code.UNGRADED_TASKS)
        assert anywhere.label(label, work) == "inconclusive"


@pytest.mark.parametrize("new_commit", [False, True])
def test_an_acceptance_counts_though_its_own_run_was_cancelled(anywhere, new_commit):
    anywhere.label(LIVE, "regression")
    if new_commit:
        anywhere.unlabel(LIVE)
        anywhere.push()
    anywhere.pull.event("labeled", ACCEPT)
    assert anywhere.label("docs") == "accepted"


def test_a_label_that_was_added_while_the_trials_ran_accepts_nothing(player):
    work = StandIn("regression", meanwhile=lambda: player.pull.event("labeled", ACCEPT))
    player.label(LIVE, work)
    assert player.label("docs") == "regression"


def test_a_newer_baseline_reopens_a_regression(anywhere):
    anywhere.label(LIVE, "regression")
    assert anywhere.label("a", StandIn("inconclusive", baseline="second")) == "inconclusive"
    assert anywhere.unlabel(LIVE).blocks
    assert anywhere.label(LIVE, StandIn("regression", baseline="second")) == "regression"
    assert anywhere.label("b", StandIn("pass", baseline="second")) == "regression"
    assert anywhere.label("c", StandIn("pass", baseline="third")) == "pass"
    assert anywhere.label("d", StandIn("regression", baseline="third")) == "pass"
    assert anywhere.spent == 4
    anywhere.unlabel(LIVE)
    assert anywhere.push() == "checked"


@pytest.mark.parametrize(("accepted", "result"), [(True, "accepted"), (False, "regression")])
def test_an_accepted_regression_gets_through_the_merge_queue(player, accepted, result):
    player.label(LIVE, "regression")
    player.label(ACCEPT)
    if not accepted:
        player.pull.event("unlabeled", ACCEPT)
    ref = f"refs/heads/gh-readonly-queue/main/pr-1-{sha(6)}"
    event = {"merge_group": {"head_sha": sha(7), "base_sha": sha(6), "head_ref": ref}}
    job = player.job(event, "merge_group", require_live=True)
    assert player.run(job, "regression") == player.rerun(job, "regression") == result


def test_a_pass_that_was_force_pushed_away_clears_nothing(player):
    player.label(LIVE, "regression")
    player.push("pass")
    player.unlabel(LIVE)
    player.pull.commits[-1] = sha(9)
    assert player.run(player.job(player.pull.event("synchronize", before=sha(2)))) == "held"
