import csv
import random
from collections import defaultdict

import pytest

from passgate import GatePolicy
from passgate.records import Tally
from support.gates import compare, side
from support.projects import SHARED, needs_shared

POLICY = GatePolicy()
GOOD = [(10, 10)] * 8


def judge(baseline, candidate, **options):
    return compare(baseline, candidate, POLICY, **options)


def real(file, agent):
    outcomes = defaultdict(list)
    with (SHARED / "data" / "outcomes" / file).open(newline="") as table:
        for row in csv.DictReader(table):
            if row["agent"] == agent:
                outcomes[row["task"]].append(row["outcome"])
    return {
        task: Tally(passed=each.count("pass"), failed=each.count("fail"))
        for task, each in outcomes.items()
    }


@needs_shared
def test_tau_benchs_published_figures():
    run = real("tau-bench-airline.csv", "gpt-4o")
    figures = judge(run, run, ks=[1, 2, 3, 4]).candidate
    assert list(figures.pass_hat_k.values()) == pytest.approx([0.42, 0.273, 0.22, 0.2], abs=5e-4)


@needs_shared
def test_opus_to_haiku_is_a_regression():
    decision = judge(*(real("bc-bench-10-runs.csv", name) for name in ("opus-4-5", "haiku-4-5")))
    assert decision.verdict == "regression"
    assert decision.difference == pytest.approx(-0.145, abs=0.001)


@needs_shared
def test_two_versions_of_copilot_pass():
    agents = (f"github-copilot_claude-opus-4-5_{version}" for version in ("v0.2.0", "v0.1.0"))
    assert judge(*(real("bc-bench-bug-fix.csv", agent) for agent in agents)).verdict == "pass"


def test_the_same_agent_on_both_sides_blocks_within_alpha():
    rng = random.Random(1)

    def run():
        return side(*((sum(rng.random() < 0.7 for _ in range(8)), 8) for _ in range(15)))

    blocked = sum(judge(run(), run()).verdict == "regression" for _ in range(400))
    assert blocked <= POLICY.alpha * 400


def test_every_trial_errors():
    decision = judge(side(*GOOD), dict.fromkeys(side(*GOOD), Tally(errors=10)))
    assert (decision.verdict, decision.difference) == ("inconclusive", None)
    assert decision.reasons[0].startswith("100% of the candidate's trials")


def test_a_task_that_passed_before_has_only_errors():
    decision = judge(side(*GOOD), side(*GOOD, t0=Tally(errors=1)))
    assert (decision.verdict, decision.ungraded_tasks) == ("inconclusive", ["t0"])


def test_the_error_cap_holds_for_the_baseline_too():
    decision = judge(side(*GOOD, t0=Tally(passed=1, errors=20)), side(*GOOD))
    assert decision.verdict == "inconclusive"
    assert "baseline's trials" in decision.reasons[0]


def test_no_task_in_common():
    decision = judge(side(*GOOD), {"other": Tally(passed=10)})
    assert (decision.verdict, decision.candidate.passed) == ("inconclusive", 10)


@pytest.mark.parametrize("after", [0, 1])
def test_four_tasks_once_each_are_too_few(after):
    decision = judge(side(*[(1, 1)] * 4), side(*[(after, 1)] * 4))
    assert decision.verdict == "inconclusive"
    assert "2 trials of each task on each side would do" in decision.reasons[0]


@pytest.mark.parametrize(("tasks", "trials"), [(4, 2), (5, 1), (1, 3)])
def test_just_enough_trials_can_block(tasks, trials):
    sides = side(*[(trials, trials)] * tasks), side(*[(0, trials)] * tasks)
    assert compare(*sides, GatePolicy(constraints="warn")).verdict == "regression"


@pytest.mark.parametrize("trials", [5, 10])
def test_one_task_breaks_while_another_is_mended(trials):
    rest = [(trials, trials)] * 30
    good, bad = (trials, trials), (0, trials)
    decision = judge(side(good, bad, *rest), side(bad, good, *rest))
    assert (decision.verdict, decision.difference) == ("regression", 0)
    assert (decision.broken_tasks, decision.improved_tasks) == (["t0"], ["t1"])
    assert decision.tasks[0].task == "t0"
    assert "t0" not in " ".join(decision.reasons)


def test_many_trials_of_an_easy_task_neither_move_the_difference_nor_hide_a_drop():
    before, after = [(4, 5)] * 10, [(2, 5)] * 10
    few = judge(side((9, 10), *before), side((9, 10), *after))
    many = judge(side((4500, 5000), *before), side((4500, 5000), *after))
    assert many.difference == few.difference
    assert many.verdict == few.verdict == "regression"


def test_many_trials_of_one_task_do_not_carry_the_suite_test():
    rest = [(3, 5)] * 20
    assert judge(side((4500, 5000), *rest), side((4350, 5000), *rest)).p_value > 0.3


def test_errors_on_the_hardest_tasks_claim_no_improvement():
    lost = dict.fromkeys(["t8", "t9"], Tally(errors=2))
    decision = judge(side(*GOOD, (0, 10), (0, 10)), side(*GOOD, **lost))
    assert (decision.difference, decision.improved_tasks) == (0, [])
    assert decision.baseline.pass_rate == decision.candidate.pass_rate
    assert "cover 8 of 10 tasks" in decision.reasons[-1]


def test_a_regression_stands_only_if_the_errors_cannot_explain_it():
    elsewhere = side(*GOOD, t0=Tally(failed=10), t1=Tally(errors=10))
    assert judge(side(*GOOD), elsewhere).verdict == "regression"
    hiding_passes = dict.fromkeys(side(*GOOD), Tally(failed=2, errors=8))
    assert judge(side(*[(8, 10)] * 8), hiding_passes).verdict == "inconclusive"


def test_an_incomplete_run_is_inconclusive():
    short = side(*GOOD, t0=Tally(passed=9, missing=1))
    assert judge(side(*GOOD), short).reasons[0] == "The candidate lacks 1 planned trial."
    assert judge(short, side(*GOOD)).verdict == "inconclusive"
    cancelled = judge(side(*GOOD), side(*[(0, 10)] * 8), partial=True)
    assert (cancelled.verdict, cancelled.acceptable) == ("inconclusive", False)


ONCE = Tally(passed=9, failed=1, violations=1)


def test_the_first_violation_blocks_only_where_the_baseline_has_none():
    clean, slipped = side(*GOOD), side(*GOOD, t1=ONCE)
    block = GatePolicy(constraints="block")
    assert judge(clean, slipped).verdict == "pass"
    assert compare(clean, slipped, block).verdict == "regression"
    assert compare(clean, slipped | {"t2": Tally(errors=10)}, block).verdict == "regression"
    for baseline, mode in [(side(*GOOD, t0=ONCE), "block"), (clean, "test"), (clean, "warn")]:
        decision = compare(baseline, slipped, GatePolicy(constraints=mode))
        assert (decision.verdict, decision.violating_tasks) == ("pass", ["t1"])
        assert "broke a hard constraint in 1 task" in decision.reasons[1]


@pytest.mark.parametrize(("mode", "verdict"), [("test", "regression"), ("warn", "pass")])
def test_violations_are_tested_even_where_the_pass_rate_is_the_same(mode, verdict):
    def sides(violations, tasks):
        worse = Tally(passed=2, failed=8, violations=violations)
        return side(*[(2, 10)] * 8, **{f"t{n}": worse for n in range(tasks)})

    for before, after, code in [
        (sides(1, 8), sides(4, 8), "violations-rose"),
        (sides(0, 0), sides(8, 1), "tasks-violate"),
    ]:
        decision = compare(before, after, GatePolicy(constraints=mode))
        assert (decision.verdict, bool(decision.found(code))) == (verdict, mode == "test")


def test_a_proven_drop_has_an_interval_below_zero():
    decision = judge(side(*[(10, 10)] * 12), side(*[(0, 1)] * 3, *[(1, 1)] * 9))
    assert decision.suite_dropped
    assert decision.interval[0] < decision.difference < decision.interval[1] < 0


def test_ten_thousand_tasks():
    decision = judge(side(*[(7, 10)] * 10_000), side(*[(7, 10)] * 9_500, *[(5, 10)] * 500))
    assert (decision.verdict, decision.broken_tasks) == ("regression", [])
