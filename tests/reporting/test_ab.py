"""An A/B test says which side is better, and by how much."""

import asyncio
import json

import pytest

from passgate.gating.judging import compare_variant
from passgate.reporting import Format, render
from support.gates import project_of, run_of, steady
from support.reports import NOW


def passing(passes, tasks=10, trials=5):
    return dict.fromkeys(steady(tasks), (passes, trials))


def ab(base, variant, **gate):
    runs = run_of(base), run_of(variant, variant="other")
    return asyncio.run(compare_variant(project_of(gate=gate), *runs))


@pytest.mark.parametrize("form", Format)
@pytest.mark.parametrize(
    ("base", "variant", "better", "verdict"),
    [(4, 1, "base", "regression"), (1, 4, "variant", "pass")],
)
def test_every_format_names_the_better_side_with_the_interval(form, base, variant, better, verdict):
    result = ab(passing(base), passing(variant))
    text = render(result, form, now=NOW).replace("&#39;", "'")
    assert result.decision.verdict == verdict
    assert f"The {better}'s pass rate is 60 points above" in text
    assert "(90% interval 44.3 to 75.7)" in text
    if form is Format.JSON:
        assert json.loads(text)["better"] == better
    else:
        assert f"The {better} is better." in text
    assert not any(words in text for words in ("Regression", "To get to green"))


def test_a_base_that_passes_nothing_loses():
    result = ab(passing(0), passing(5))
    assert (result.better, result.decision.verdict) == ("variant", "pass")
    assert "Where the variant is better:\n  - t0: passed 0/5 → 5/5" in render(
        result, Format.TEXT, now=NOW
    )


def test_noise_has_no_winner_and_the_floor_has_no_say():
    result = ab(passing(2), passing(2) | {"t0": (1, 5)}, floor=0.9)
    assert (result.better, result.decision.verdict) == ("neither", "pass")
    assert render(result, Format.TEXT, now=NOW).startswith(
        "Neither side is clearly better. The base's pass rate is 2 points above the variant's (90%"
    )


def test_each_side_can_be_better_at_other_tasks():
    result = ab(steady(4) | {"t0": (0, 10)}, steady(4) | {"t1": (0, 10)})
    assert (result.better, result.decision.verdict) == ("each", "regression")
    assert result.decision.reasons[0].startswith("The variant is clearly worse in 1 task. The base")


def test_a_gated_metric_decides_where_the_pass_rates_are_equal():
    def taking(seconds):
        return {task: [{"duration": seconds}] * 10 for task in steady(10)}

    result = ab(taking(9), taking(1), metrics={"seconds": "20%"})
    assert result.better == "variant"
    assert result.decision.reasons[0].startswith("The base is clearly worse in `seconds`.")


@pytest.mark.parametrize(
    ("base", "variant"),
    [(passing(1, 2, 1), passing(0, 2, 1)), (passing(5), dict.fromkeys(steady(10), ["error"] * 5))],
)
def test_too_few_trials_and_errors_name_no_winner(base, variant):
    result = ab(base, variant)
    assert (result.better, result.decision.verdict) == (None, "inconclusive")
    assert render(result, Format.TEXT, now=NOW).startswith("Inconclusive. ")
