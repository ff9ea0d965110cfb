"""A thin baseline gets trials of the base agent, where the change's need them."""

import pytest

from passgate import GatePolicy
from passgate.gating.thin import thin_size
from passgate.records import Code, Purpose
from passgate.stats.boundaries import look_levels
from passgate.stats.falls import collapsed_tasks
from support.gates import (
    ENDINGS,
    aligned,
    failing,
    gate,
    run_of,
    side,
    sometimes,
    steady,
    unprovable,
)

TEN_ROUNDS = GatePolicy(max_rounds=10)


def thin(change, base, baseline=None, **keys):
    return gate(change, base, baseline or steady(50, 4), TEN_ROUNDS, thin=4, **keys)


def worse_after(rounds, tasks):
    """Each of so many tasks fails one trial in `rounds`, and they take turns."""
    calls = {}

    def agent(task, recorded=None):
        calls[task] = number = calls.get(task, -1) + 1
        fails = int(task[1:]) < tasks and (number + int(task[1:])) % rounds == 0
        return "fail" if fails else "pass"

    return agent


def test_a_harmless_change_needs_no_top_up():
    found = thin(failing(), failing())
    assert (found.verdict, found.spent("base")) == ("pass", {})


def test_a_task_that_breaks_gets_a_full_baseline_and_the_others_nothing():
    found = thin(failing("t3"), failing())
    assert (found.verdict, found.decision.broken_tasks) == ("regression", ["t3"])
    assert found.spent("base", Purpose.TOP_UP) == {"t3": 6}


def test_a_task_that_the_proven_base_agent_now_fails_too_has_drifted():
    found = thin(failing("t3"), failing("t3"))
    assert (found.verdict, found.decision.drifted_tasks) == ("pass", ["t3"])
    assert found.spent()["t0"] <= 2


def test_where_drift_is_no_excuse_the_base_agent_adds_nothing():
    policy = GatePolicy(drift=False)
    found = gate(failing("t3"), failing("t3"), steady(50, 4), policy, thin=4)
    assert (found.verdict, found.spent("base")) == ("regression", {})


def test_the_thinnest_task_says_whether_a_baseline_is_topped_up():
    baseline = steady(19) | {"t19": (3, 4)}
    run = run_of(baseline, settings={"reuse": True}, plan={"tasks": list(baseline), "trials": 4})
    size = thin_size(aligned(run), TEN_ROUNDS, has_base=True)
    found = gate(failing("t19"), failing(), baseline, TEN_ROUNDS, thin=size)
    assert (size, found.decision.broken_tasks) == (4, ["t19"])


@pytest.mark.parametrize(("struck", "named"), [(1, 0), (8, 8)])
def test_a_mishap_in_a_thin_baseline_shows_by_how_many_tasks_it_strikes(struck, named):
    before, after = side(*[(3, 4)] * 20), side(*[(0, 4)] * struck, *[(3, 4)] * (20 - struck))
    assert len(collapsed_tasks(before, after, 0.05)) == named


def test_a_round_past_the_baseline_gets_one_trial_of_each_task():
    found = thin(worse_after(4, 4), failing(), steady(8, 4))
    rounds = found.spent(purpose=Purpose.ROUND)["t7"]
    assert rounds > 4
    assert found.spent("base", Purpose.TOP_UP) == dict.fromkeys(steady(8), rounds - 4)


def test_with_reuse_only_the_touched_tasks_go_past_the_baseline():
    own = worse_after(4, 3)

    def change(task, recorded):
        if int(task[1:]) >= 3:
            return recorded._replace(touched=False)
        return ENDINGS[own(task)]._replace(touched=recorded and True)

    found = thin(change, lambda task, recorded: "pass", steady(8, 4), reuses=True)
    assert found.spent("base", Purpose.TOP_UP).keys() == {"t0", "t1", "t2"}
    assert found.spent()["t7"] == 4


@pytest.mark.parametrize("tasks", [1, 3, 50])
def test_a_refactor_stays_within_the_recordings(tasks):
    def same(task, recorded):
        return recorded._replace(touched=False)

    found = thin(same, same, steady(tasks, 4), reuses=True)
    assert (found.verdict, found.spent("base")) == ("pass", {})


@pytest.mark.parametrize(
    ("base", "keys", "code", "why"),
    [
        (None, {}, Code.BASELINE_TOO_THIN, "no-base-agent"),
        (
            failing("t3"),
            {"replay": unprovable("requests-differ")},
            Code.BASELINE_TOO_THIN,
            "requests-differ",
        ),
        (failing("t3", outcome="error"), {}, Code.BASE_AGENT_OUTAGE, None),
        (failing("t3", outcome="capped"), {}, Code.CAP_REACHED, None),
    ],
)
def test_a_needed_top_up_that_cannot_run_is_no_pass(base, keys, code, why):
    found = thin(failing("t3"), base, steady(500, 4) | {"t3": (3, 4)}, **keys)
    assert (found.verdict, found.first.code) == ("inconclusive", code)
    assert found.first.figures.get("why") == why
    assert found.decision.acceptable == (code is not Code.BASE_AGENT_OUTAGE)


def test_without_a_base_agent_what_is_clear_needs_no_top_up():
    assert thin(failing(), None).verdict == "pass"
    assert thin(sometimes("fail", 0.3), None).verdict == "regression"


def test_a_baseline_that_grows_leaves_more_of_the_level_for_the_last_looks():
    growing, fixed = (look_levels(0.02, 4, 10, tops_up=each) for each in (True, False))
    assert growing[0] < fixed[0] / 2
    assert sum(growing) > 0.02 > growing[-1]
