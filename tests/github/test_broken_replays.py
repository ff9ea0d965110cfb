"""A live pass or the accept label clears broken replays, and nothing clears a faulty suite."""

import pytest

from passgate.errors import CheckoutError, MissingKeyError, StoreError, UsageError
from passgate.records import CheckFinding, Replayed
from support.gating import ACCEPT, LIVE, StandIn, check_report, sha

BROKEN = check_report().model_copy(update={"replays": [Replayed(task="a", state="broken")]})
ERRED = check_report().model_copy(
    update={"findings": [CheckFinding(kind="replay", severity="failure", message="no database")]}
)


def broken(result="pass"):
    return StandIn(result, report=BROKEN)


def test_a_live_pass_clears_them_for_good(anywhere):
    assert anywhere.push(broken()) == "check-failed"
    assert LIVE in anywhere.ending.summary and ACCEPT in anywhere.ending.summary
    assert anywhere.label(LIVE, broken()) == anywhere.unlabel(LIVE, broken()) == "pass"
    assert (anywhere.spent, anywhere.push(broken())) == (1, "check-failed")


def test_the_accept_label_clears_them_for_one_commit(anywhere):
    anywhere.push(broken())
    assert anywhere.label(ACCEPT, broken()) == anywhere.label("docs", broken()) == "accepted"
    assert "Broken replays accepted" in anywhere.ending.summary
    assert (anywhere.spent, anywhere.push(broken())) == (0, "check-failed")


@pytest.mark.parametrize("verdict", ["regression", "inconclusive"])
def test_live_trials_that_do_not_pass_clear_nothing(player, verdict):
    assert player.label(LIVE, broken(verdict)) == player.unlabel(LIVE, broken()) == verdict
    assert player.label(ACCEPT, broken()).blocks == (verdict == "inconclusive")


def test_a_replay_that_erred_needs_a_live_pass_and_a_faulty_suite_a_fix(player):
    assert player.label(ACCEPT, StandIn(report=ERRED)) == "check-failed"
    assert player.label(LIVE, StandIn(report=ERRED)) == "pass"
    assert player.push(StandIn(report=check_report("the script fails"))) == "check-failed"
    assert player.spent == 1


@pytest.mark.parametrize(
    ("label", "in_queue", "result"),
    [
        (LIVE, "pass", "pass"),
        (LIVE, "regression", "regression"),
        (ACCEPT, "pass", "accepted"),
        ("docs", "pass", "check-failed"),
    ],
)
def test_what_cleared_them_counts_in_the_merge_queue(player, label, in_queue, result):
    player.label(label, broken())
    ref = f"refs/heads/gh-readonly-queue/main/pr-1-{sha(6)}"
    event = {"merge_group": {"head_sha": sha(7), "base_sha": sha(6), "head_ref": ref}}
    assert player.run(player.job(event, "merge_group"), broken(in_queue)) == result


@pytest.mark.parametrize(
    ("work", "way"),
    [
        (StandIn("regression"), "push a fix"),
        (StandIn("inconclusive"), "re-run all jobs"),
        (StandIn(report=check_report("the script fails")), "mend that and push"),
        (StandIn(report=UsageError("no such key")), "mend that and push"),
        (StandIn(report=StoreError("unreachable")), "re-run all jobs"),
        (StandIn(report=CheckoutError("stale")), "add or remove any label"),
        (StandIn(MissingKeyError("KEY")), "pass the key"),
    ],
)
def test_every_red_comment_names_its_way_out(player, work, way):
    assert player.label(LIVE, work).blocks
    assert way in player.github.comment()
