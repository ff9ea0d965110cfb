"""The base agent before a block, and its proof."""

from types import SimpleNamespace

import pytest

from passgate import GatePolicy
from passgate.gating.drift import _excuses
from passgate.gating.proof import ENOUGH_REPLAYS, FEWEST_REPLAYS, MOST_REPLAYS
from passgate.records import Code, Finding, Purpose
from passgate.stats.pairs import Pair
from support.gates import (
    ENDINGS,
    failing,
    flaky_suite,
    gate,
    lowered,
    noisy,
    sometimes,
    steady,
    unprovable,
)

HALF = ["t0", "t1", "t2", "t3"]
ALL = list(steady(8))


@pytest.mark.parametrize("broken", [HALF, ["t0"]])
def test_a_real_regression_stands_and_only_its_tasks_are_run(broken):
    played = gate(failing(*broken), failing(), replay=unprovable())
    assert (played.verdict, played.decision.broken_tasks) == ("regression", broken)
    assert ("base-agent-steady" in played.codes, sorted(played.spent("base"))) == (True, broken)
    assert max(played.spent("base").values()) <= 10


def test_a_harmless_change_never_asks_the_base_agent():
    played = gate(failing(), failing(*ALL))
    assert (played.verdict, played.spent().total(), played.spent("base")) == ("pass", 16, {})


@pytest.mark.parametrize("broken", [HALF, ["t0"]])
def test_a_drop_that_a_proven_base_agent_shares_is_drift(broken):
    played = gate(failing(*broken), failing(*broken))
    assert (played.verdict, played.decision.drifted_tasks) == ("pass", broken)
    assert played.fresh == broken, "tasks that broke outright need no others"
    assert "the provider changed" in played.decision.reasons[1]


def test_a_drop_that_shows_on_no_single_task_needs_the_base_agent_on_all():
    played = gate(sometimes("fail", 0.25, 1), sometimes("fail", 0.25, 2), steady(20))
    assert (played.verdict, played.fresh) == ("pass", sorted(steady(20)))


@pytest.mark.parametrize("setup", [{"policy": GatePolicy(drift=False)}, {"is_live": False}])
def test_the_base_agent_is_asked_only_where_a_provider_can_have_drifted(setup):
    played = gate(failing(*HALF), failing(*HALF), **setup)
    assert (played.verdict, played.spent("base")) == ("regression", {})


def test_a_base_agent_that_is_not_proven_excuses_nothing():
    replay = unprovable("requests-differ", "a prompt differs")
    decision = gate(failing(*HALF), failing(*HALF), replay=replay).decision
    assert (decision.verdict, decision.acceptable) == ("inconclusive", True)
    assert (decision.broken_tasks, decision.drifted_tasks) == (HALF, [])
    assert decision.findings[0].details == dict.fromkeys(HALF, "a prompt differs")
    assert "refresh --force" in decision.reasons[-1]


def test_the_proof_replays_every_recording():
    recordings = [ENDINGS["pass"]._replace(detail=str(n)) for n in range(12)]

    def replay(task, recorded):
        return recorded._replace(doubt="requests-differ" * (recorded.detail == "11"))

    played = gate(failing("t0"), failing("t0"), steady(8) | {"t0": recordings}, replay=replay)
    assert (played.first.code, played.first.figures) == (
        "base-agent-unproven",
        {"why": "requests-differ"},
    )


@pytest.mark.parametrize(
    ("fallen", "each"), [(1, MOST_REPLAYS), (5, ENOUGH_REPLAYS // 5), (16, FEWEST_REPLAYS)]
)
def test_few_recordings_are_replayed_several_times(fallen, each):
    tasks = list(steady(fallen))
    played = gate(failing(*tasks), failing(*tasks), steady(20, 3))
    assert sum(e.purpose is Purpose.PROOF and e.task == "t0" for e in played.slots) == each


@pytest.mark.parametrize("share", [1, 0.75])
def test_harm_through_a_service_that_both_agents_use_is_no_drift(share):
    service = sometimes("fail", share)
    played = gate(service, service, replay=lambda task, recorded: service(task))
    assert (played.first.code, played.first.figures["why"]) == (
        "base-agent-unproven",
        "grades-worse",
    )


def test_a_replay_that_cannot_be_graded_proves_nothing():
    played = gate(failing("t0"), failing("t0"), replay=lambda task, recorded: "error")
    assert played.first.figures == {"why": "replay-failed"}


@pytest.mark.parametrize(("tasks", "drifted"), [(8, 1), (60, 1), (8, 6), (60, 40)])
@pytest.mark.parametrize("proven", [True, False])
def test_drift_does_not_hide_a_task_that_the_change_broke(tasks, drifted, proven):
    others = [f"t{number + 1}" for number in range(drifted)]
    proof = {} if proven else {"replay": unprovable()}
    decision = gate(failing("t0", *others), failing(*others), steady(tasks), **proof).decision
    assert (decision.verdict, decision.broken_tasks) == ("regression", ["t0"])
    assert decision.drifted_tasks == (sorted(others) if proven else [])


def test_nothing_passes_where_nothing_works():
    assert gate(failing(*ALL), failing(*ALL)).codes[0] == "nothing-passed"


@pytest.mark.parametrize("constraints", ["block", "test"])
def test_a_violation_that_the_base_agent_commits_too_is_drift(constraints):
    policy, base = GatePolicy(constraints=constraints), failing("t0", outcome="violate")
    decision = gate(base, base, policy=policy).decision
    assert (decision.verdict, decision.drifted_tasks) == ("pass", ["t0"])
    decision = gate(failing("t0", "t1", outcome="violate"), base, policy=policy).decision
    assert (decision.verdict, decision.violating_tasks) == ("regression", ["t1"])


@pytest.mark.parametrize(
    ("ending", "verdict", "code"),
    [
        ("error", "inconclusive", "base-agent-outage"),
        ("silence", "inconclusive", "base-agent-outage"),
        ("timeout", "inconclusive", "base-agent-unproven"),
        ("excused", "regression", "base-agent-ungraded"),
        ("refused", "regression", "base-agent-ungraded"),
        ("absent", "regression", "tasks-broke"),
        ("capped", "inconclusive", "cap-reached"),
    ],
)
def test_the_stored_trials_decide_without_the_base_agent_unless_that_may_pass(
    ending, verdict, code
):
    played = gate(failing(*HALF), lambda _: ending)
    assert (played.verdict, code in played.codes) == (verdict, True)


@pytest.mark.parametrize(
    ("trials", "broken", "verdict"),
    [(5, [], "pass"), (5, ["t4"], "regression"), (2, ["t4"], "regression")],
)
def test_finished_runs_take_the_same_way(trials, broken, verdict):
    played = gate(failing(*HALF, *broken), failing(*HALF), finished=trials)
    assert (played.verdict, played.spent()) == (verdict, {})


def test_a_task_that_was_convicted_only_in_the_company_of_drifted_ones_is_no_pass():
    drifted = [f"t{number}" for number in range(1, 40)]
    played = gate(failing("t0", *drifted), failing(*drifted), steady(60), finished=2)
    assert (played.verdict != "pass", played.first.tasks) == (True, ["t0"])


def answering(name, rate, seed):
    agent = sometimes("pass", rate, seed, otherwise="fail")
    return lambda task: ENDINGS[agent(task)]._replace(models=(("alias", name),))


@pytest.mark.parametrize(
    ("name", "base", "change", "verdict"),
    [("new", 0.95, 0.65, "regression"), ("new", 0.95, 0.95, "pass"), ("new", 0.6, 0.6, "pass")],
)
def test_an_alias_that_moves_to_a_better_model_hides_no_drop(name, base, change, verdict):
    main = answering("old", 0.6, 1)
    baseline = {task: [main(task) for _ in range(10)] for task in steady(20)}
    played = gate(answering(name, change, 2), answering(name, base, 3), baseline)
    assert (played.verdict, "model-renamed" in played.codes) == (verdict, True)
    assert bool(played.fresh) == (base > 0.6)
    same = gate(answering("old", 0.65, 2), answering("old", 0.95, 3), baseline)
    assert (same.verdict, same.spent("base")) == ("pass", {})


def test_a_router_that_always_had_two_names_asks_no_base_agent():
    names = sometimes("one", 0.5, otherwise="other")

    def router(task):
        return ENDINGS["pass"]._replace(models=(("alias", names(task)),))

    played = gate(router, router, {task: [router(task) for _ in range(10)] for task in ALL})
    assert (played.codes, played.spent("base")) == (["no-drop", "rounds-run"], {})


@pytest.mark.parametrize(("ending", "verdict"), [("error", "inconclusive"), ("excused", "pass")])
def test_under_a_new_name_only_an_outage_of_the_base_agent_withholds_a_pass(ending, verdict):
    baseline = {task: [answering("old", 1, 0)(task)] * 10 for task in ALL}
    assert gate(answering("new", 1, 0), lambda _: ending, baseline).verdict == verdict


def blocks(drift, drop, pulls, tasks=20):
    """How many pull requests are taken to the base agent, and how many of those stay blocked."""
    first = final = 0
    for seed in range(pulls):
        rng, rates, baseline = flaky_suite(seed, tasks)
        now = lowered(rates, drift)
        played = gate(noisy(lowered(now, drop), rng), noisy(now, rng), baseline)
        first += bool(played.spent("base"))
        final += played.verdict != "pass"
    return first, final


def test_the_check_clears_most_harmless_changes_that_drift_would_block():
    first, final = blocks(drift=0.2, drop=0, pulls=40)
    assert (first > 30, final <= 4) == (True, True)


def test_the_check_costs_few_catches():
    first, final = blocks(drift=0, drop=0.2, pulls=30)
    assert final >= 0.9 * first > 20


def test_nor_does_it_in_a_small_suite_where_the_base_agent_takes_long_to_clear():
    first, final = blocks(drift=0, drop=0.12, pulls=60, tasks=10)
    assert final >= 0.9 * first > 12


@pytest.mark.parametrize(("passes", "unsettled"), [(2, True), (3, False)])
def test_a_convicted_task_that_stays_ninety_points_down_is_unsettled(passes, unsettled):
    first = SimpleNamespace(blocks=[Finding(code=Code.TASKS_BROKE, tasks=["t"])])
    test = SimpleNamespace(retested={"t": Pair(20, 20, passes, 20)})
    last = SimpleNamespace(blocks=[], all=lambda kind: [test])
    assert ("unsettled-tasks" in [each.code for each in _excuses(first, last, [])]) == unsettled
