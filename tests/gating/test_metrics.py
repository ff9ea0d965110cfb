"""The test of a metric, on skewed values."""

import asyncio
import itertools

import numpy as np
import pytest

from passgate import GatePolicy, SequentialGate
from passgate.gating.forecast import forecast
from passgate.gating.setup import Setup
from passgate.stats.trials import Trials
from support.gates import ENDINGS, failing, gate, steady

TASKS = [f"t{n}" for n in range(30)]


def blocks(seed, factor):
    rng = np.random.default_rng(seed)
    sizes = dict(zip(TASKS, rng.lognormal(7, 1, len(TASKS)), strict=True))

    def draw(task, factor=1):
        outlier = 10 if rng.random() < 0.02 else 1
        return {"tokens": sizes[task] * factor * outlier * rng.lognormal(0, 0.5)}

    values = {task: [draw(task) for _ in range(10)] for task in TASKS}
    policy = GatePolicy(metrics={"tokens": "25%"})
    own = SequentialGate(dict.fromkeys(TASKS, (10, 10)), policy, values=values)
    while batch := own.next_batch():
        for task in batch:
            own.record(task, "pass", values=draw(task, factor))
    return own.decision().verdict == "regression"


@pytest.mark.parametrize(("factor", "least", "most"), [(1, 0, 0), (1.25, 0, 0), (2, 8, 8)])
def test_only_a_rise_beyond_the_tolerance_blocks(factor, least, most):
    assert least <= sum(blocks(seed, factor) for seed in range(8)) <= most


def test_the_rest_of_the_suite_does_not_hide_an_outage_in_a_slice():
    tasks = [f"t{n}" for n in range(200)]
    policy = GatePolicy(slices={"critical": {"tasks": tasks[:2]}})
    graded = iter(["pass"] * 4)
    played = gate(
        lambda t: next(graded, "error") if t in tasks[:2] else "pass", None, steady(200), policy
    )
    assert (played.verdict, played.codes[0]) == ("inconclusive", "slice-errored")


def spending(tokens, **more):
    rng = np.random.default_rng(tokens)
    return lambda _: ENDINGS["pass"]._replace(values={"tokens": tokens + rng.random()} | more)


def metered(change, base=None, **metrics):
    main = spending(100, care=0.9)
    baseline = {task: [main(task) for _ in range(10)] for task in steady(20)}
    return gate(change, base, baseline, GatePolicy(metrics=metrics))


def test_tripled_tokens_are_told_without_any_setting_and_do_not_block():
    played = metered(spending(300))
    assert (played.verdict, "metric-rose" in played.codes) == ("pass", True)


@pytest.mark.parametrize(
    ("change", "base", "verdict", "code"),
    [
        (300, 100, "regression", "base-agent-steady"),
        (300, 300, "pass", "metric-drift"),
        (600, 300, "regression", "base-agent-better"),
    ],
)
def test_a_provider_that_turned_costly_is_not_laid_on_the_change(change, base, verdict, code):
    played = metered(spending(change), spending(base), tokens="25%")
    assert (played.verdict, code in played.codes, played.fresh) == (verdict, True, [])


def test_a_score_that_falls_blocks_though_every_trial_passes():
    decision = metered(spending(100, care=0.6), care=0.05).decision
    assert (decision.verdict, decision.candidate.pass_rate) == ("regression", 1)


def test_a_metric_without_values_gives_no_pass():
    assert metered(spending(100), cost="25%").first.figures["why"] == "no-values"
    rest = spending(100)
    lost = metered(lambda task: "pass" if task == "t0" else rest(task), tokens="25%")
    assert lost.first.figures["why"] == "values-lost"


def test_a_slice_runs_all_its_rounds_and_catches_what_the_suite_would_miss():
    policy = GatePolicy(slices={"critical": {"tasks": ["t0", "t1", "t2"], "rounds": 10}})
    spent = gate(failing(), None, steady(20), policy).spent()
    assert (spent["t0"], spent["t9"] < 4) == (10, True)
    slips = itertools.cycle(["pass"] * 6 + ["fail"] * 4)
    played = gate(
        lambda t: next(slips) if t in ("t0", "t1", "t2") else "pass", failing(), steady(20), policy
    )
    assert ("slice-dropped" in played.codes, played.verdict) == (True, "regression")


def test_the_forecast_counts_the_rounds_that_a_metric_needs():
    main = spending(100)
    stored = Trials.of({task: [main(task) for _ in range(6)] for task in steady(8)})
    more, fewer = (
        asyncio.run(forecast(stored, Setup(list(steady(8)), GatePolicy(metrics=metrics)), {}))
        for metrics in ({"tokens": 0}, {})
    )
    assert more.outlook.expected_trials > 1.5 * fewer.outlook.expected_trials
