"""Gates whose trials start from the baseline's recordings."""

import random

import pytest

from passgate.stats.drift import STEADY
from support.gates import ENDINGS, gate, steady


def reusing(live, touched):
    """`touched` says whether a trial leaves its recording, and `live` how it then ends."""

    def agent(task, recorded):
        if recorded and not touched(task):
            return recorded._replace(touched=False)
        return ENDINGS[live(task)]._replace(touched=bool(recorded) or None)

    return agent


def played(seed, rate, share=0.25, ending="fail"):
    luck = random.Random(seed)
    baseline = {
        t: ["pass" if luck.random() < 0.7 else "fail" for _ in range(10)] for t in steady(40)
    }
    change = reusing(
        lambda _: "pass" if luck.random() < rate else ending, lambda _: luck.random() < share
    )
    return gate(change, None, baseline, reuses=True)


def test_a_refactor_shows_no_difference_and_needs_no_retest():
    decision, slots, _ = played(1, 0, share=0)
    assert (decision.verdict, decision.difference, len(slots)) == ("pass", 0, 80)
    assert decision.baseline.pass_rate == decision.candidate.pass_rate
    assert not any(each.difference for each in decision.tasks)
    assert (decision.paired, decision.possible_drop < 0.05) == (True, True)


def test_noise_passes_and_harm_on_the_touched_trials_does_not():
    assert [played(seed, 0.7).verdict for seed in range(20)].count("pass") >= 19
    assert [played(seed, 0.3).verdict for seed in range(10)].count("regression") >= 9


def test_errors_count_among_the_trials_that_needed_the_provider():
    change = reusing(lambda _: "error", lambda task: task in ("t0", "t1"))
    baseline = steady(40) | dict.fromkeys(["t0", "t1"], (0, 10))
    assert gate(change, None, baseline, reuses=True).codes[0] == "touched-trials-errored"


def losing(trials):
    """The first twelve tasks are touched, and so many of those trials fail, in turn."""
    endings = iter(["fail"] * trials)
    return reusing(lambda _: next(endings, "pass"), lambda task: int(task[1:]) < 12)


WEAK = {task: ["pass"] * 6 + ["fail"] * 4 for task in steady(30)}
"""No task is reliable enough for a retest."""


@pytest.mark.parametrize(("lost", "rounds"), [(10, 2), (11, 1)])
def test_the_sign_test_allows_for_the_looks_that_are_left(lost, rounds):
    """Six pairs would do for a single look."""
    found = gate(losing(lost), None, WEAK, reuses=True)
    assert min(max(found.spent().values()), 2) == rounds


@pytest.mark.parametrize("beyond", [0, 1])
def test_a_regression_stands_if_the_base_agent_lost_at_most_a_quarter_as_much(beyond):
    baseline = {task: ["pass"] * 6 + ["fail"] * 4 for task in steady(40)}
    endings = iter(["fail"] * 16), iter(["fail"] * (4 + beyond))
    change, base = (
        reusing(lambda _, own=own: next(own, "pass"), lambda task: int(task[1:]) < 16)
        for own in endings
    )
    found = gate(change, base, baseline, reuses=True)
    assert (STEADY, "base-agent-steady" in found.codes) == (4 / 16, not beyond)


def test_drift_on_the_touched_trials_is_told_from_harm():
    drifted = reusing(lambda _: "fail", lambda task: int(task[1:]) < 3)
    found = gate(drifted, drifted, steady(20), reuses=True)
    assert (found.verdict, found.decision.drifted_tasks) == ("pass", ["t0", "t1", "t2"])

    def harmful(task, recorded):
        return ENDINGS["fail"]._replace(touched=False) if task == "t9" else drifted(task, recorded)

    assert gate(harmful, drifted, steady(20), reuses=True).decision.broken_tasks == ["t9"]
