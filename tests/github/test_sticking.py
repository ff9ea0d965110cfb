"""Verdicts stick, whichever of the two places that keep them is available."""

import pytest

from passgate.errors import InputError, MissingKeyError, StoreError
from passgate.github.verdict_store import LOOK_BACK
from support.gating import ACCEPT, LIVE, StandIn, check_report, sha


@pytest.fixture
def regressed(anywhere):
    assert anywhere.label(LIVE, "regression") == "regression"
    return anywhere


def test_labels_do_not_clear_a_regression(regressed):
    assert regressed.label("docs") == "regression"
    assert regressed.unlabel(LIVE) == "regression"
    assert regressed.label(LIVE) == "regression"
    assert regressed.spent == 1


@pytest.mark.parametrize("force", [False, True])
def test_new_commits_inherit_a_regression_until_a_live_pass(regressed, force):
    regressed.unlabel(LIVE)
    for _ in range(2):
        assert regressed.push(force=force) == "held"
    assert regressed.label("docs") == "held"
    assert "a live run must clear it" in regressed.ending.summary.split("\n")[0]
    assert regressed.spent == 1
    assert regressed.label(LIVE, "pass") == "pass"
    regressed.unlabel(LIVE)
    assert regressed.push(force=force) == "checked"


def test_a_regression_outlasts_commits_that_had_no_run(regressed):
    regressed.unlabel(LIVE)
    for _ in range(LOOK_BACK - 1):
        regressed.pushed()
    assert regressed.push() == regressed.push() == "held"


def test_statuses_are_read_only_so_far_back(player):
    player.label(LIVE, "regression")
    player.unlabel(LIVE)
    player.github.comments.clear()
    for _ in range(LOOK_BACK):
        player.pushed()
    assert player.push() == "checked"


def test_an_older_pass_does_not_clear_a_regression_that_was_amended(anywhere):
    anywhere.label(LIVE, "pass")
    anywhere.push("regression")
    anywhere.unlabel(LIVE)
    anywhere.pull.commits[-1] = sha(9)
    assert anywhere.run(anywhere.job(anywhere.pull.event("synchronize", before=sha(2)))) == "held"
    assert anywhere.label("docs") == "held"


@pytest.mark.parametrize(
    ("first", "second", "spent"),
    [("pass", "pass", 1), ("regression", "regression", 1), ("inconclusive", "pass", 2)],
)
def test_only_an_inconclusive_run_is_tried_again(anywhere, first, second, spent):
    job = anywhere.job(anywhere.pull.event("labeled", LIVE))
    anywhere.run(job, first)
    assert anywhere.run(job, "regression" if first == "pass" else "pass") == second
    assert anywhere.spent == spent


def test_removing_the_label_does_not_clear_an_inconclusive_commit(anywhere):
    anywhere.label(LIVE, "inconclusive")
    assert anywhere.unlabel(LIVE) == "inconclusive"
    assert anywhere.push() == "checked"


@pytest.mark.parametrize(
    ("work", "result"),
    [
        (StandIn("no-baseline"), "held"),
        (StandIn("inconclusive"), "inconclusive"),
        (StandIn(MissingKeyError("EVAL_API_KEY")), "no-key"),
        (StandIn(report=StoreError("the store is down")), "outage"),
        (StandIn(report=InputError("passgate.yaml", "unknown key", 3)), "invalid"),
        (StandIn(report=check_report("a script fails")), "check-failed"),
    ],
)
def test_nothing_short_of_a_pass_clears_a_regression(regressed, work, result):
    assert regressed.push(work, force=True) == result
    assert "a live run must clear it" in regressed.ending.summary
    assert "success" not in regressed.github.states(sha(2)).values()
    assert regressed.unlabel(LIVE).blocks
    assert regressed.push(force=True) == "held"


def test_an_acceptance_holds_for_its_commit_only(regressed):
    regressed.unlabel(LIVE)
    assert regressed.label(ACCEPT) == "accepted"
    assert regressed.ending.summary.startswith("✅ **Regression accepted.**")
    assert regressed.label("docs") == "accepted"
    assert regressed.push(force=True) == "held"
    regressed.unlabel(ACCEPT)
    assert regressed.label(ACCEPT) == "accepted"
    assert regressed.push(force=True) == "held"
    assert regressed.spent == 1


def test_removing_the_label_withdraws_an_acceptance(regressed):
    regressed.label(ACCEPT)
    assert regressed.unlabel(ACCEPT) == "regression"
    assert regressed.label("docs") == "regression"
    assert "success" not in regressed.github.states(sha(1)).values()


def test_a_regression_cannot_be_accepted_in_advance(anywhere):
    assert anywhere.label(ACCEPT) == "checked"
    assert anywhere.label(LIVE, "regression") == "regression"
    assert anywhere.label("docs") == "regression"


def test_a_rerun_from_before_the_acceptance_sees_it(player):
    job = player.job(player.pull.event("labeled", LIVE))
    player.run(job, "regression")
    player.label(ACCEPT)
    assert player.run(job) == "accepted"


@pytest.mark.parametrize("label", [ACCEPT, "docs"])
def test_a_rerun_does_not_restore_a_withdrawn_acceptance(player, label):
    player.label(LIVE, "regression")
    player.label(ACCEPT)
    job = player.job(player.pull.event("labeled", label))
    assert player.rerun(job) == "accepted"
    player.unlabel(ACCEPT)
    assert player.rerun(job) == "regression"


@pytest.mark.parametrize(
    ("place", "status"), [("comments", 403), *(("statuses", each) for each in (404, 405, 410, 501))]
)
def test_a_place_that_may_not_be_read_is_warned_of(player, place, status):
    player.label(LIVE, "regression")
    player.github.fail(f"GET .*/{place}", status)
    assert player.label("docs") == "regression"
    assert f"{place} (it needs" in player.ending.warnings[0]
    assert len(player.github.own_comments()) == 1


def test_statuses_follow_the_verdicts_and_offline_runs_write_none(player):
    states = player.github.states
    player.label("docs")
    assert states(sha(1)) == {}
    player.label(LIVE, "regression")
    player.unlabel(LIVE)
    assert [each["state"] for each in player.github.statuses[sha(1)]] == ["failure"]
    player.push()
    assert states(sha(2)) == {"passgate/default/hold": "failure"}
    player.label(LIVE, "pass")
    assert states(sha(2)) == {"passgate/default": "success", "passgate/default/hold": "success"}


def test_a_status_that_was_refused_is_written_by_the_next_run(player):
    player.github.fail("POST .*/statuses", 403, times=1)
    player.label(LIVE, "pass")
    player.label("docs")
    assert player.github.states(sha(1)) == {"passgate/default": "success"}


def test_only_our_own_identity_is_trusted(player):
    player.label(LIVE, "pass")
    github = player.github
    (status,), comment = github.statuses.pop(sha(1)), github.comment()
    github.comments.clear()
    github.add_status(sha(1), {key: status[key] for key in ("context", "description")}, "stranger")
    github.add_comment(1, comment, "stranger")
    assert player.label("docs", "regression") == "regression"


@pytest.mark.parametrize(
    ("broken", "status"),
    [("GET .*/comments", 401), ("GET .*/statuses", 429), ("/user", 502), ("graphql", 502)],
)
def test_an_outage_is_never_green_and_spends_nothing(player, broken, status):
    player.label("docs")
    written = player.github.writes()
    player.github.fail(broken, status)
    assert player.label(LIVE) == "outage"
    assert (player.spent, player.github.writes()) == (0, written)


def test_a_failed_check_spends_nothing(player):
    assert player.label(LIVE, StandIn(report=check_report("broken"))) == "check-failed"
    assert player.spent == 0


@pytest.mark.parametrize(("changed", "result"), [(True, "live-required"), (False, "checked")])
def test_a_live_verdict_can_be_required(player, changed, result):
    job = player.job(player.pull.event("opened"), require_live=True)
    assert player.run(job, StandIn(changed=changed)) == result
    assert player.spent == 0
    player.label(LIVE)
    assert player.run(job) == "pass"


def test_of_two_racing_runs_on_one_commit_the_regression_stands(anywhere):
    job = anywhere.job(anywhere.pull.event("labeled", LIVE))
    slow = StandIn("pass", meanwhile=lambda: anywhere.run(job, "regression"))
    assert anywhere.run(job, slow) == "regression"
    assert anywhere.label("docs") == "regression"


@pytest.mark.parametrize(("required", "result"), [(False, "checked"), (True, "regression")])
def test_a_merge_group_is_gated_without_a_comment(player, required, result):
    event = {"merge_group": {"head_sha": sha(7), "base_sha": sha(6)}}
    job = player.job(event, "merge_group", require_live=required)
    assert player.run(job, "regression") == result
    assert player.run(job, "pass") == result
    assert (player.spent, player.github.comments) == (required, {})


def test_with_a_read_only_token_the_result_follows_the_gate(player, github):
    github.fail("POST|PATCH", 403)
    assert (player.label(LIVE, "regression"), github.comments) == ("regression", {})
    assert player.ending.warnings[-1].startswith("This verdict is recorded nowhere")


@pytest.mark.parametrize("first", [True, False])
def test_only_the_change_that_adds_the_suite_needs_no_baseline(player, github, first):
    def run(*event):
        job = player.job(player.pull.event(*event), require_live="unless-same")
        return player.run(job, StandIn("no-baseline", first=first, baseline=None))

    assert run("opened") == ("checked" if first else "live-required")
    assert run("labeled", LIVE) == ("no-baseline" if first else "inconclusive")
    assert ("run the baseline workflow" in github.comment()) is not first
    assert run("labeled", ACCEPT) == ("no-baseline" if first else "accepted")
