"""`gate.floor`, through the real loop."""

import asyncio
import random
from itertools import count

import numpy as np
import pytest
from pydantic import ValidationError
from scipy.stats import binom

from passgate import GatePolicy, SequentialGate
from passgate.gating.forecast import forecast
from passgate.gating.setup import Setup
from passgate.records import Tally
from passgate.stats.floor import Floor
from passgate.stats.measures import floor_level
from passgate.stats.trials import Trials
from support.gates import (
    ENDINGS,
    aligned,
    codes_of,
    compare,
    drive,
    failing,
    gate,
    judged,
    noisy,
    project_of,
    run_of,
    side,
    sometimes,
    steady,
)

POLICY = GatePolicy(floor=0.8)
WEAK = [f"t{number}" for number in range(8)]


def weak_baseline(trials=10):
    """Twelve of twenty tasks pass."""
    return steady(20, trials) | dict.fromkeys(WEAK, (0, trials))


def untouched(task, recorded):
    return recorded._replace(touched=False) if recorded else failing(*WEAK)(task)


def test_it_blocks_though_main_is_no_better_and_says_that_nothing_got_worse():
    played = gate(failing(*WEAK), failing(*WEAK), weak_baseline(), POLICY)
    assert (played.verdict, played.first.code) == ("regression", "below-floor")
    assert played.decision.acceptable
    assert (played.first.tasks, played.spent("base")) == (WEAK, {})
    first, second, *_, advice = played.decision.reasons
    assert first.startswith("The pass rate of 60% is under the floor of 80%")
    assert first.endswith("the baseline's is under it too, at 60%.")
    assert second.startswith("Nothing got measurably worse")
    assert "bring the pass rate up to the floor" in advice


def test_drift_does_not_excuse_it():
    drifted = failing(*WEAK)
    assert gate(drifted, drifted, steady(20)).verdict == "pass"
    played = gate(drifted, drifted, steady(20), POLICY)
    assert (played.first.code, "drift" in played.codes) == ("below-floor", True)
    assert "baseline" not in played.decision.reasons[0]


def test_a_regression_comes_first_and_the_floor_adds_no_round_to_it():
    without, played = (gate(failing(*WEAK), failing(), steady(20), e) for e in (None, POLICY))
    assert played.first.code == without.first.code != "below-floor"
    assert played.spent(purpose="round") == without.spent(purpose="round")


def test_an_agent_far_above_it_pays_nothing_more():
    without, played = (gate(failing(), failing(), steady(40), e) for e in (None, POLICY))
    assert (played.slots, played.codes) == (without.slots, without.codes)


def test_new_tasks_count():
    tasks = [*steady(12), *(new := [f"new{number}" for number in range(8)])]
    played = gate(failing(*new), failing(), steady(12), POLICY, tasks=tasks)
    assert (played.first.code, played.first.tasks) == ("below-floor", new)


@pytest.mark.parametrize("size", [4, 10])
def test_a_change_that_touches_nothing_is_judged_by_the_reused_trials(size):
    setup = {"reuses": True, "thin": size if size < 10 else None}
    played = gate(untouched, untouched, weak_baseline(size), POLICY, **setup)
    assert played.first.code == "below-floor"
    assert (max(played.spent().values()) <= size, played.spent("base")) == (True, {})


def test_a_thin_baseline_does_not_limit_its_rounds():
    def agent(task, recorded):
        return recorded._replace(touched=False) if recorded else failing(*WEAK[:7])(task)

    baseline = steady(20, 4) | dict.fromkeys(WEAK[:7], (0, 4))
    played = gate(agent, agent, baseline, GatePolicy(floor=0.8, max_rounds=10), reuses=True, thin=4)
    assert (played.first.code, min(played.spent().values()) > 4) == ("below-floor", True)


def test_a_shortfall_within_chance_is_told_and_passes():
    baseline = steady(20) | dict.fromkeys(WEAK[:5], (0, 10))
    played = gate(failing(*WEAK[:5]), None, baseline, POLICY)
    assert (played.verdict, played.codes[:2]) == ("pass", ["no-drop", "floor-unsure"])


def test_errors_are_no_failures_and_buy_no_pass():
    played = gate(failing(*WEAK, outcome="error"), None, steady(20), POLICY)
    assert (played.verdict, "below-floor" in played.codes) == ("inconclusive", False)


def test_timeouts_that_the_base_agent_shares_do_not_convict():
    slow = sometimes("timeout", 0.5)
    played = gate(slow, slow, steady(20), POLICY)
    assert (played.verdict, played.first.code) == ("inconclusive", "timeouts-unexplained")


def test_a_cap_that_leaves_it_open_is_no_pass():
    calls = count()

    def agent(task):
        return "pass" if task != "new" else "capped" if next(calls) else "fail"

    played = gate(agent, None, steady(4), POLICY, tasks=[*steady(4), "new"])
    assert played.first.code == "cap-reached"


def test_finished_runs_get_one_look_which_a_task_with_few_trials_does_not_blunt():
    tallies = side(*[(7, 10)] * 20, (1, 1))
    assert compare(tallies, tallies, POLICY).findings[0].code == "below-floor"
    assert compare(tallies, tallies, POLICY, partial=True).verdict == "inconclusive"


def test_it_is_not_tested_on_a_part_of_the_suite():
    before, part = run_of(weak_baseline()), run_of(weak_baseline(), left_out={"more": "mark"})
    assert codes_of(judged(before, before, gate={"floor": 0.8}))[0] == "below-floor"
    assert codes_of(judged(before, part, gate={"floor": 0.8})) == ["no-drop", "floor-untested"]


def test_it_is_a_setting_only_where_it_is_set_and_its_removal_shows():
    plain, floored = (project_of(gate=each).config.settings() for each in ({}, {"floor": 0.8}))
    assert floored == plain | {"gate.floor": 0.8} and "gate.floor" not in plain
    [change] = aligned(run_of({}, settings=floored), run_of({}, settings=plain)).settings
    assert (change.key, change.before, change.after) == ("gate.floor", 0.8, None)


@pytest.mark.parametrize("floor", [0, 1, 80, "80%", True, float("nan")])
def test_it_lies_between_0_and_1(floor):
    with pytest.raises(ValidationError):
        GatePolicy(floor=floor)


def test_the_library_applies_it():
    decision, _ = drive(SequentialGate(weak_baseline(), POLICY), failing(*WEAK))
    assert decision.findings[0].code == "below-floor"


def test_the_plan_foresees_its_blocks_and_does_not_take_them_for_a_catch():
    stored = {f"t{n}": [ENDINGS["pass"], ENDINGS["fail"]] * 5 for n in range(500)}
    found = asyncio.run(forecast(Trials.of(stored), Setup(list(stored), POLICY), {}))
    assert found.below_floor == 1
    assert found.outlook.detectable_drop > 0.03


@pytest.mark.parametrize(("tasks", "floor"), [(5, 0.5), (12, 0.8), (50, 0.8), (50, 0.97)])
def test_all_looks_together_stay_within_its_level(tasks, floor):
    """Exactly, for tasks that are all at the floor and a gate that never stops for a pass."""
    policy, unblocked = GatePolicy(floor=floor), np.ones(1)
    for rounds in range(1, 11):
        unblocked = np.convolve(unblocked, binom.pmf(range(tasks + 1), tasks, floor))
        for passes in count():
            own = (len(range(task, passes, tasks)) for task in range(tasks))
            tallies = {str(t): Tally(passed=n, failed=rounds - n) for t, n in enumerate(own)}
            if not Floor(tallies, floor, policy, 10).blocks:
                break
            unblocked[passes] = 0
    assert floor_level(policy) / 3 < 1 - unblocked.sum() <= floor_level(policy)


@pytest.mark.parametrize(("rate", "fewest", "most"), [(0.8, 0, 3), (0.6, 57, 60)])
def test_an_agent_at_it_passes_and_one_well_under_it_does_not(rate, fewest, most):
    rng, rates, blocked = random.Random(1), dict.fromkeys(steady(20), rate), 0
    for _ in range(60):
        baseline = {task: (sum(rng.random() < rate for _ in range(10)), 10) for task in rates}
        agent = noisy(rates, rng)
        blocked += gate(agent, agent, baseline, POLICY).verdict == "regression"
    assert fewest <= blocked <= most
