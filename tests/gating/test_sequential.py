import asyncio
import random
from collections import Counter

import pytest

from passgate import GatePolicy, SequentialGate
from passgate.errors import UsageError
from passgate.gating.forecast import POWER, forecast
from passgate.gating.setup import Setup
from passgate.records import Code
from passgate.stats.trials import Trials
from support.gates import (
    ENDINGS,
    compare,
    drive,
    failing,
    flaky_suite,
    lowered,
    noisy,
    side,
    steady,
)


@pytest.mark.parametrize("trials", [3, 5, 10])
def test_a_small_steady_suite(trials):
    decision, spent = drive(SequentialGate(steady(8, trials)), failing())
    assert decision.verdict == "pass"
    assert spent.total() <= 16
    broken = ["t1", "t2", "t5", "t7"]
    decision, _ = drive(SequentialGate(steady(8, trials)), failing(*broken))
    assert (decision.verdict, decision.broken_tasks) == ("regression", broken)


def test_one_task_breaks_while_another_is_mended():
    decision, spent = drive(SequentialGate(steady(30) | {"mended": (0, 10)}), failing("t3"))
    assert (decision.verdict, decision.broken_tasks) == ("regression", ["t3"])
    assert (decision.improved_tasks, decision.difference) == (["mended"], 0)
    assert decision.candidate.failed == 1 < spent["t3"], "retests stay out of the suite's figures"


@pytest.mark.parametrize(("outcome", "verdict"), [("pass", "pass"), ("fail", "regression")])
def test_a_suite_of_one_task(outcome, verdict):
    assert drive(SequentialGate(steady(1)), lambda _: outcome)[0].verdict == verdict


def test_a_baseline_that_never_passed_gives_no_pass():
    decision, spent = drive(SequentialGate(dict.fromkeys("abcd", (0, 10))), lambda _: "fail")
    assert (decision.verdict, spent.total()) == ("inconclusive", 4)
    assert "No task passed in the baseline" in decision.reasons[0]


def test_too_few_trials_never_pass():
    decision, _ = drive(SequentialGate(steady(4, 1), GatePolicy(max_rounds=1)), failing())
    assert decision.verdict == "inconclusive"
    assert "would do" in decision.reasons[0]
    assert drive(SequentialGate(steady(4, 1)), failing())[1].total() > 4


def test_tasks_without_baseline_trials_are_left_out():
    decision, spent = drive(SequentialGate(steady(8) | {"new": (0, 0)}), failing("new"))
    assert (decision.verdict, spent["new"]) == ("pass", 0)
    assert drive(SequentialGate({}), failing())[0].verdict == "inconclusive"


def test_errors_are_asked_for_again_a_bounded_number_of_times():
    decision, spent = drive(SequentialGate(steady(8)), lambda _: "error")
    assert (decision.verdict, decision.candidate.errors, spent["t0"]) == ("inconclusive", 8, 4)
    decision, _ = drive(SequentialGate(steady(40)), failing("t0", outcome="error"))
    assert (decision.verdict, decision.ungraded_tasks) == ("inconclusive", ["t0"])


def test_an_error_that_a_retry_made_good_is_none():
    gate = SequentialGate(steady(40))
    for task in gate.next_batch():
        gate.record(task, "error")
    decision, _ = drive(gate, failing())
    assert (decision.verdict, decision.candidate.errors) == ("pass", 0)


def test_a_suspect_whose_retests_error_is_not_waved_through():
    gate = SequentialGate(steady(100))
    for task in gate.next_batch():
        gate.record(task, failing("t0")(task))
    assert gate.next_batch() == ["t0"]
    assert drive(gate, failing("t0", outcome="error"))[0].verdict == "inconclusive"


def test_only_a_new_violation_blocks():
    block = GatePolicy(constraints="block")
    decision, spent = drive(SequentialGate(steady(8), block), failing(), violating=["t0"])
    assert (decision.verdict, decision.violating_tasks, spent.total()) == ("regression", ["t0"], 8)
    old = SequentialGate(steady(8), block, violated={"t0": 10})
    assert drive(old, failing(), violating=["t0"])[0].verdict == "pass"


def test_a_stop_is_inconclusive_unless_the_answer_is_in():
    gate = SequentialGate(steady(8))
    for task in gate.next_batch()[:6]:
        gate.record(task, "fail")
    gate.stop("the cap was reached")
    assert gate.next_batch() == []
    assert (gate.decision().verdict, gate.decision().candidate.missing) == ("inconclusive", 2)
    assert gate.decision().reasons[0] == "The cap was reached."
    for outcome, verdict in [("fail", "regression"), ("pass", "pass")]:
        gate = SequentialGate(steady(50))
        for task in gate.next_batch():
            gate.record(task, outcome)
        gate.stop("the cap was reached")
        assert gate.decision().verdict == verdict


def test_misuse_is_explained_and_loses_nothing():
    gate = SequentialGate(steady(2))
    assert gate.next_batch() == gate.next_batch() == ["t0", "t1"]
    with pytest.raises(UsageError, match="not 'passed'"):
        gate.record("t0", "passed")
    gate.record("t0", "pass")
    for task in ("t0", "unknown"):
        with pytest.raises(UsageError, match="is awaited"):
            gate.record(task, "pass")
    with pytest.raises(UsageError, match="no decision yet"):
        gate.decision()
    assert gate.next_batch() == ["t1"]


@pytest.mark.parametrize("entry", [(11, 10), (-1, 3), (0.5, 1), 7, (1, 2, 3)])
def test_a_wrong_baseline_is_refused(entry):
    with pytest.raises(UsageError, match="baseline of task 'a'"):
        SequentialGate({"a": entry})


def test_a_pass_at_the_last_round_says_what_is_still_possible():
    gate = SequentialGate(dict.fromkeys("abcdefgh", (6, 10)), GatePolicy(max_rounds=1))
    decision, _ = drive(gate, failing("a", "b", "c"))
    assert (decision.verdict, decision.possible_drop > 0.1) == ("pass", True)
    assert "still possible" in decision.reasons[0]
    assert "the most it may run" in decision.reasons[1]


@pytest.mark.parametrize("seed", range(3))
def test_the_order_of_a_batch_does_not_change_the_decision(seed):
    _, rates, baseline = flaky_suite(seed)
    rates, decisions = lowered(rates, 0.08), []
    for order in (list, reversed):
        luck = {task: random.Random(f"{seed}{task}") for task in rates}
        gate = SequentialGate(dict(order(baseline.items())))
        while batch := gate.next_batch():
            for task in order(batch):
                gate.record(task, noisy(rates, luck[task])(task))
        decisions.append(gate.decision())
    assert decisions[0] == decisions[1]


@pytest.mark.parametrize(
    "policy",
    [GatePolicy(), GatePolicy(alpha=0.2, detect=0.03, max_rounds=10)],
    ids=["usual", "lax"],
)
def test_the_same_agent_blocks_within_alpha(policy):
    verdicts = Counter()
    for seed in range(80):
        rng, rates, baseline = flaky_suite(seed, tasks=20)
        verdicts[drive(SequentialGate(baseline, policy), noisy(rates, rng))[0].verdict] += 1
    assert verdicts["pass"] >= 80 * (1 - policy.alpha)


def forecast_of(baseline, policy):
    stored = {
        t: [ENDINGS["pass"]] * p + [ENDINGS["fail"]] * (n - p) for t, (p, n) in baseline.items()
    }
    return asyncio.run(forecast(Trials.of(stored), Setup(list(baseline), policy), {}))


@pytest.mark.long
def test_the_forecast_holds_for_the_real_gate():
    _, _, baseline = flaky_suite(0, tasks=40)
    plan = forecast_of(baseline, GatePolicy()).outlook
    caught = spent = 0
    for seed in range(50):
        rng = random.Random(seed)
        rates = {t: rng.betavariate(p + 0.6, n - p + 0.4) for t, (p, n) in baseline.items()}
        spent += drive(SequentialGate(baseline), noisy(rates, rng))[1].total()
        worse = noisy(lowered(rates, plan.detectable_drop), rng)
        caught += drive(SequentialGate(baseline), worse)[0].verdict == "regression"
    assert caught / 50 == pytest.approx(POWER, abs=0.15)
    assert spent / 50 == pytest.approx(plan.expected_trials, rel=0.25)


def test_a_forecast_from_next_to_nothing():
    plan = forecast_of(steady(1, 1), GatePolicy(max_rounds=1))
    assert (plan.outlook.detectable_drop, plan.reliable_tasks) == (None, 0)


def test_a_look_after_one_round_needs_more_than_a_single_look_would():
    baseline, outcomes = dict.fromkeys(steady(40), (6, 10)), iter(["pass"] * 16 + ["fail"] * 24)
    once = side(*[(1, 1)] * 16, *[(0, 1)] * 24)
    assert compare(side(*baseline.values()), once, GatePolicy()).p_value < 0.025
    gate = SequentialGate(baseline)
    for task in gate.next_batch():
        gate.record(task, next(outcomes))
    assert len(gate.next_batch()) == 40


@pytest.mark.parametrize("mode", ["test", "block"])
def test_a_new_violation_is_shown_and_the_gate_does_not_stop_early_while_it_stands(mode):
    gate = SequentialGate(steady(50), GatePolicy(constraints=mode), violated={"t9": 1})
    for task in gate.next_batch():
        gate.record(task, "pass", violation=task == "t0")
    decision, spent = drive(gate, failing())
    assert (decision.verdict, decision.violating_tasks, spent["t1"]) == ("pass", ["t0"], 5)


def test_counts_of_violations_let_a_rise_be_found():
    for violated, verdict in [({"t0": 1}, "regression"), ({"t0": 10}, "pass")]:
        gate = SequentialGate(steady(8), violated=violated)
        assert drive(gate, failing(), violating=["t0"])[0].verdict == verdict
    with pytest.raises(UsageError, match="from 0 to its 10 trials"):
        SequentialGate(steady(8), violated={"t0": 11})


def test_the_advice_for_a_weak_suite_can_be_followed():
    def decision(trials, rounds):
        baseline = {"a": (trials * 2 // 10, trials), "b": (trials // 10, trials)}
        rates = {"a": 0.2, "b": 0.1}
        gate = SequentialGate(baseline, GatePolicy(max_rounds=rounds))
        return drive(gate, noisy(rates, random.Random(1)))[0]

    [doubt] = decision(10, 6).found(Code.TOO_FEW_TRIALS)
    needed = doubt.figures["needed"]
    assert f"`gate.max_rounds` of at least {needed} would do" in decision(10, 6).reasons[0]
    assert (needed <= 30, decision(needed, needed).verdict) == (True, "pass")


def test_no_number_is_advised_where_none_would_do():
    decision = drive(SequentialGate({"a": (1, 100)}, GatePolicy(detect=0.01)), failing("a"))[0]
    assert "more would hardly help" in decision.reasons[0]
    assert "add tasks that the agent passes" in decision.reasons[-1]
