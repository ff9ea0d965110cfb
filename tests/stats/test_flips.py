"""The paired test, and the test for a slow decline."""

import random

import pytest
from scipy.stats import binomtest

from passgate.stats.decline import slow_decline
from passgate.stats.flips import MOST_TOUCHED, Flips, pairing_for
from support.gates import ENDINGS


@pytest.mark.parametrize(("lost", "gained"), [(6, 0), (9, 4), (3, 8), (200, 160)])
def test_the_p_value_is_the_sign_tests(lost, gained):
    expected = binomtest(lost, lost + gained, alternative="greater").pvalue
    assert Flips(1000, lost, gained).p_value == pytest.approx(expected)


def test_the_choice_of_test_ignores_the_changes_results():
    before = {f"t{n}": [ENDINGS["pass"]] * 6 for n in range(10)}
    for ending in (ENDINGS["pass"], ENDINGS["fail"]):
        for touched, paired in ((6, True), (7, False)):
            after = {f"t{n}": [ending._replace(touched=n < touched)] for n in range(10)}
            assert (pairing_for(before, after, 0.02, 6) is not None) == paired
            assert (touched <= MOST_TOUCHED * 10) == paired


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


def thin_history(rates):
    """Fifty tasks of four trials, all of which each baseline draws anew."""
    luck, grades = random.Random(1).random, []
    for rate in rates:
        rows = ("".join("fp"[luck() < rate] for _ in range(4)) for _ in range(50))
        grades.append({f"t{n}": row.upper() for n, row in enumerate(rows)})
    counts = [{t: (own.lower().count("p"), 4) for t, own in each.items()} for each in grades]
    return counts[:-1], counts[-1], grades


def test_a_slope_through_thin_baselines_shows_a_decline_that_no_two_of_them_do():
    earlier, now, grades = thin_history([0.6 - 0.008 * merge for merge in range(20)])
    assert slow_decline(earlier, now, 0.05) is None
    assert slow_decline(earlier, now, 0.05, grades=grades).drop > 0.05


@pytest.mark.parametrize("copies", [1, 30])
def test_a_draw_counts_once_however_many_baselines_share_it(copies):
    earlier, now, grades = thin_history([0.6, 0.55])
    shared = [[each, *[{t: own.lower() for t, own in each.items()}] * copies] for each in grades]
    counts = [*earlier * (copies + 1), *[now] * copies]
    assert slow_decline(counts, now, 0.05, grades=[*shared[0], *shared[1]]) is None
