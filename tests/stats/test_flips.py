"""The paired test, and the test for a slow decline."""

import random

import pytest
from scipy.stats import binomtest

from passgate import GatePolicy
from passgate.stats.decline import slow_decline
from passgate.stats.flips import Flips, pairing_for
from passgate.stats.outcomes import Outcome
from passgate.stats.rounds import Rounds
from passgate.verdict.decide import decide
from support.gates import side


@pytest.mark.parametrize(("lost", "gained"), [(6, 0), (9, 4), (3, 8), (200, 160)])
def test_the_p_value_is_the_sign_tests(lost, gained):
    expected = binomtest(lost, lost + gained, alternative="greater").pvalue
    assert Flips(1000, lost, gained).p_value == pytest.approx(expected)


def test_the_choice_of_test_ignores_the_changes_results():
    before = {f"t{n}": [Outcome(True)] * 6 for n in range(10)}
    for passed in (True, False):
        for reused, paired in ((4, True), (3, False)):
            after = {f"t{n}": [Outcome(passed, reused=n < reused)] for n in range(10)}
            assert (pairing_for(before, after, 0.02, 6) is not None) == paired


def gate(seed, result, touched=0.25, tasks=40):
    """`result` gives a trial's outcome from its recording's, if it is touched or not."""
    luck = random.Random(seed)
    partners = {f"t{n}": [Outcome(luck.random() < 0.7) for _ in range(10)] for n in range(tasks)}
    counts = side(*((sum(each.passed for each in trials), 10) for trials in partners.values()))
    test, unused, trials = Rounds(counts, GatePolicy(), partners), {}, 0
    while batch := test.next_batch():
        for task in batch:
            if test.purpose(task) == "round":
                unused[task] = next(unused.setdefault((task,), iter(partners[task])))
            live = test.purpose(task) != "round" or luck.random() < touched
            test.record(task, result(unused[task].passed, live, luck), touched=live)
            trials += 1
    weighed = test.weigh(counts)
    return decide(weighed.findings, weighed.statistics), trials


def drawn(rate):
    return lambda before, live, luck: (
        "pass" if (luck.random() < rate if live else before) else "fail"
    )


def test_a_refactor_shows_no_difference_and_needs_no_retest():
    decision, trials = gate(1, drawn(0), touched=0)
    assert (decision.verdict, decision.difference, trials) == ("pass", 0, 80)
    assert decision.baseline.pass_rate == decision.candidate.pass_rate
    assert not any(each.difference for each in decision.tasks)
    assert decision.possible_drop < 0.05


def test_noise_passes_and_harm_on_the_touched_trials_does_not():
    harmless = [gate(seed, drawn(0.7))[0].verdict for seed in range(60)]
    harmful = [gate(seed, drawn(0.3))[0].verdict for seed in range(30)]
    assert harmless.count("pass") >= 58
    assert harmful.count("regression") >= 27


def test_errors_count_among_the_trials_that_needed_the_provider():
    def erring(before, live, luck):
        return "error" if live else "pass" if before else "fail"

    decision, _ = gate(3, erring, touched=0.05)
    assert [each.code for each in decision.findings][:1] == ["touched-trials-errored"]


def counts(passes, edited=()):
    return {f"t{n}{'!' * (n in edited)}": (passes, 10) for n in range(20)}


def test_a_decline_is_from_the_best_and_allows_for_the_number_of_baselines():
    assert slow_decline([counts(7), counts(9), counts(9), counts(8)], counts(7), 0.05)[:3] == (
        2,
        pytest.approx(0.2),
        20,
    )
    assert slow_decline([counts(9)], counts(8), 0.05)
    assert slow_decline([counts(9)] * 100, counts(8), 0.05)
    assert not slow_decline([counts(9), counts(8)] * 10, counts(8), 0.05)
    assert slow_decline([counts(9), counts(8)] * 10, counts(8), 0.05, standing=0).best == 0


def test_edited_tasks_are_left_out_of_a_decline():
    assert not slow_decline([counts(10)], counts(0, edited=range(20)), 0.05)
    assert slow_decline([counts(10)], counts(0, edited=range(15)), 0.05).tasks == 5
