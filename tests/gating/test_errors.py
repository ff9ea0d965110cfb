"""Timeouts and grader errors are tested before they are called an outage."""

import itertools
from collections import Counter

import pytest

from passgate import GatePolicy
from passgate.records import Purpose
from passgate.stats.errors import FEWEST_PAIRS, FEWEST_ROUNDS, MOST_PAIRS
from passgate.stats.trials import ATTEMPTS
from support.gates import failing, gate, sometimes, steady, unprovable

SUITE = steady(20)
WELL = failing()


def burst(ending, trials):
    """Both agents meet it, in those of the gate's trials."""
    clock = itertools.count()
    return lambda task: ending if next(clock) in trials else "pass"


@pytest.mark.parametrize(
    ("ending", "why"),
    [
        ("silence", "timeouts"),
        ("timeout", "timeouts"),
        ("judge", "grader-errors"),
        ("raise", "grader-errors"),
        ("server", "servers"),
    ],
)
def test_a_rise_is_a_regression_and_nothing_is_drawn_again(ending, why):
    played = gate(sometimes(ending, 0.3, seed=1), WELL, SUITE)
    assert (played.verdict, played.codes[0], played.first.figures["why"]) == (
        "regression",
        "errors-rose",
        why,
    )
    assert not any(slot.attempt for slot in played.slots)
    assert "too-many-errors" not in played.codes
    assert ("check-errored" in played.codes) == (why == "grader-errors")


@pytest.mark.parametrize("base", [lambda _: "server", None])
def test_a_server_that_connects_for_neither_agent_is_no_verdict(base):
    played = gate(lambda _: "server", base, SUITE)
    assert (played.verdict, "server-failed" in played.codes) == ("inconclusive", True)


def test_both_agents_run_the_same_slots_in_turn_for_two_rounds_or_more():
    played = gate(lambda _: "silence", WELL, SUITE)
    slots = [each for each in played.slots if each.purpose is Purpose.ERRORS]
    assert [each.side for each in slots[:4]] == ["candidate", "base", "base", "candidate"]
    assert [each[1:] for each in slots[::2]] == [each[1:] for each in slots[1::2]]
    assert set(played.spent("base").values()) == {FEWEST_ROUNDS}


def test_one_task_that_now_hangs_is_a_regression():
    played = gate(failing("t3", outcome="silence"), WELL, SUITE)
    assert (played.codes[0], played.first.tasks) == ("errors-rose", ["t3"])


def test_shards_are_tested_too():
    played = gate(sometimes("silence", 0.3), WELL, SUITE, finished=4)
    assert (played.codes[0], set(played.spent(purpose="round"))) == ("errors-rose", set())


@pytest.mark.parametrize("share", [0.3, 1])
def test_rate_limits_and_server_errors_never_convict(share):
    played = gate(sometimes("error", share), WELL, SUITE)
    assert (played.verdict != "regression", played.spent("base")) == (True, {})
    assert max(slot.attempt for slot in played.slots) == ATTEMPTS - 1 or share < 1


@pytest.mark.parametrize("ending", ["silence", "judge"])
@pytest.mark.parametrize("trials", [range(20), range(5, 15), range(12, 45)])
def test_a_slow_minute_is_cleared_and_its_errors_are_tried_again(ending, trials):
    agent = burst(ending, trials)
    played = gate(agent, agent, SUITE)
    assert (played.verdict, "errors-cleared" in played.codes) == ("pass", True)
    assert played.spent("base").total() >= FEWEST_PAIRS


@pytest.mark.parametrize("trials", [range(20), range(5, 15), range(12, 45)])
def test_timeouts_that_count_as_failures_are_not_drawn_again_and_convict_nobody(trials):
    agent = burst("timeout", trials)
    played = gate(agent, agent, SUITE)
    assert (played.codes[0], played.decision.acceptable) == ("timeouts-unexplained", True)
    assert not any(slot.attempt for slot in played.slots)


def test_a_task_that_broke_beside_a_slow_minute_is_a_regression():
    slow = burst("timeout", range(6))
    played = gate(lambda task: "fail" if task == "t9" else slow(task), slow, steady(100))
    assert (played.verdict, played.decision.broken_tasks) == ("regression", ["t9"])


@pytest.mark.parametrize("ending", ["silence", "timeout"])
def test_a_provider_that_stays_slow_gives_no_verdict(ending):
    played = gate(lambda _: ending, lambda _: ending, SUITE)
    assert (played.verdict, "errors-cleared" in played.codes) == ("inconclusive", False)


@pytest.mark.parametrize("ending", ["silence", "timeout"])
def test_a_package_that_makes_both_agents_time_out_gives_no_pass(ending):
    agent = sometimes(ending, 0.35)
    played = gate(agent, agent, SUITE, replay=unprovable("requests-differ"))
    assert played.verdict == "inconclusive"


@pytest.mark.parametrize("ending", ["silence", "timeout"])
def test_a_stall_during_the_test_clears_nobody(ending):
    stall, own = burst(ending, range(20, 80)), sometimes(ending, 0.35)
    played = gate(lambda task: max(stall(task), own(task)), stall, SUITE)
    assert played.codes[0] == "errors-rose"


@pytest.mark.parametrize("ending", ["silence", "timeout"])
def test_tasks_that_begin_to_time_out_after_others_were_cleared_are_tested_too(ending):
    stall, seen = burst(ending, range(2)), Counter()

    def change(task):
        seen[task] += 1
        return ending if task > "t1" and seen[task] % 2 == 0 else stall(task)

    played = gate(change, stall)
    assert (played.codes[0], played.first.tasks[0]) == ("errors-rose", "t2")


def test_a_slow_minute_does_not_rid_the_change_of_the_timeouts_that_main_has_too():
    baseline = {task: ["pass"] * 7 + ["timeout"] * 3 for task in SUITE}
    stall, loops, wrong = (
        burst("timeout", range(20)),
        sometimes("timeout", 0.3),
        sometimes("fail", 0.3, 1),
    )

    def base(task):
        return max(stall(task), loops(task))

    played = gate(
        lambda task: wrong(task) if (ended := base(task)) == "pass" else ended, base, baseline
    )
    assert played.verdict != "pass"


def test_a_provider_that_fails_the_test_gives_no_verdict():
    played = gate(burst("timeout", range(20)), lambda _: "error", SUITE)
    assert (played.codes[0], played.decision.acceptable) == ("base-agent-outage", False)


@pytest.mark.parametrize("base", [None, "absent", "crash", "excused"])
def test_without_a_base_agent_that_works_timeouts_are_never_drawn_into_a_pass(base):
    played = gate(sometimes("silence", 0.3, seed=1), base and (lambda _: base), SUITE)
    assert (played.codes[0], played.decision.acceptable) == ("timeouts-unexplained", True)


@pytest.mark.parametrize("base", [None, "absent"])
def test_then_the_agents_own_timeouts_are_failures(base):
    played = gate(lambda _: "timeout", base and (lambda _: base), SUITE)
    assert (played.verdict, "errors-rose" in played.codes) == ("regression", False)


def test_a_test_that_stays_open_ends_and_gives_no_pass():
    ours = itertools.cycle(["silence", "silence", "pass", "pass", *["silence", "pass"] * 2])
    theirs = itertools.cycle(["pass", "pass", "silence"])
    played = gate(lambda _: next(ours), lambda _: next(theirs), steady(1, 40))
    assert (played.spent("base").total(), played.codes[0]) == (MOST_PAIRS, "timeouts-unexplained")


def test_timeouts_that_the_baseline_had_too_cost_no_test():
    baseline = {task: ["pass"] * 9 + ["silence"] for task in SUITE}
    played = gate(sometimes("silence", 0.1, seed=3), WELL, baseline)
    assert (played.verdict, played.spent("base")) == ("pass", {})


def test_one_error_that_repeats_is_a_doubt_that_names_the_check():
    played = gate(burst("raise", [3]), WELL, SUITE)
    assert (played.codes[0], played.decision.acceptable) == ("check-errored", True)
    assert played.first.details == {"t11": "checks.py:f raised"}
    assert not any(slot.attempt for slot in played.slots)


def test_one_error_that_may_pass_is_tried_again():
    assert gate(burst("judge", [3]), WELL, SUITE).verdict == "pass"


@pytest.mark.parametrize("seed", range(5))
def test_a_check_that_always_raised_now_and_then_blocks_nobody(seed):
    baseline = {task: ["pass"] * 9 + ["raise" if int(task[1:]) % 2 else "pass"] for task in SUITE}
    agent = sometimes("raise", 0.05, seed)
    assert gate(agent, agent, baseline).verdict == "pass"


def test_errors_that_repeat_are_no_outage_and_do_not_hide_one():
    only = gate(lambda _: "raise", None, SUITE)
    assert (only.codes, only.decision.acceptable) == (["check-errored"], True)
    both = gate(lambda task: {"t0": "raise", "t1": "error"}.get(task, "pass"), None, SUITE)
    assert both.codes[:2] == ["ungraded-tasks", "check-errored"]


@pytest.mark.parametrize(("errors", "verdict"), [(2, "pass"), (3, "inconclusive")])
def test_max_error_rate_is_a_limit_that_may_be_reached(errors, verdict):
    never_passed = [f"t{n}" for n in range(errors)]
    baseline = SUITE | dict.fromkeys(never_passed, (0, 10))
    agent = failing(*never_passed, outcome="error")
    assert gate(agent, None, baseline, GatePolicy(max_error_rate=0.1)).verdict == verdict


@pytest.mark.parametrize(("ending", "code"), [("capped", "cap-reached"), ("refused", "stopped")])
def test_a_gate_that_is_stopped_asks_for_no_more(ending, code):
    played = gate(burst(ending, range(5, 99)), WELL, SUITE)
    assert (played.codes[0], len(played.slots)) == (code, 20)


@pytest.mark.parametrize("finished", [None, 3])
def test_errors_that_a_thin_baseline_cannot_call_frequent_are_tested_before_an_outage(finished):
    played = gate(failing("t3", outcome="silence"), WELL, steady(20, 1), finished=finished)
    assert played.codes[0] == "errors-rose"


@pytest.mark.parametrize("slow", [4, 10])
def test_a_slow_spell_does_not_lower_the_bar_of_an_edited_task(slow):
    played = gate(failing("t0"), burst("timeout", range(slow)), SUITE, edited=["t0"])
    assert played.codes[0] == "edited-tasks-fell"


def test_a_slow_spell_in_one_tasks_retests_is_tested_though_others_time_out_on_main():
    baseline = {t: ["pass"] * 9 + ["timeout" if t != "t9" else "pass"] for t in steady(40)}
    agent = burst("timeout", range(39, 50))
    played = gate(agent, agent, baseline)
    assert (played.verdict != "regression", "errors-cleared" in played.codes) == (True, True)


@pytest.mark.parametrize("first", range(20, 40))
def test_an_outage_at_any_moment_of_the_drift_check_convicts_nobody(first):
    outage = burst("error", range(first, first + 30))

    def agent(task):
        return "error" if outage(task) == "error" else failing("t0")(task)

    assert gate(agent, agent, SUITE).verdict != "regression"
