"""The test of a metric, on skewed values."""

import numpy as np
import pytest

from passgate import GatePolicy, SequentialGate

TASKS = [f"t{n}" for n in range(30)]


def blocks(seed, factor):
    rng = np.random.default_rng(seed)
    sizes = dict(zip(TASKS, rng.lognormal(7, 1, len(TASKS)), strict=True))

    def draw(task, factor=1):
        outlier = 10 if rng.random() < 0.02 else 1
        return {"tokens": sizes[task] * factor * outlier * rng.lognormal(0, 0.5)}

    values = {task: [draw(task) for _ in range(10)] for task in TASKS}
    policy = GatePolicy(metrics={"tokens": "25%"})
    gate = SequentialGate(dict.fromkeys(TASKS, (10, 10)), policy, values=values)
    while batch := gate.next_batch():
        for task in batch:
            gate.record(task, "pass", values=draw(task, factor))
    return gate.decision().verdict == "regression"


@pytest.mark.parametrize(("factor", "least", "most"), [(1, 0, 0), (1.25, 0, 1), (2, 28, 30)])
def test_only_a_rise_beyond_the_tolerance_blocks(factor, least, most):
    assert least <= sum(blocks(seed, factor) for seed in range(30)) <= most


def test_the_rest_of_the_suite_does_not_hide_an_outage_in_a_slice():
    tasks = [f"t{n}" for n in range(200)]
    policy = GatePolicy(slices={"critical": {"tasks": tasks[:2]}})
    gate, rounds = SequentialGate(dict.fromkeys(tasks, (10, 10)), policy), 0
    while batch := gate.next_batch():
        rounds += 1
        for task in batch:
            gate.record(task, "error" if task in tasks[:2] and rounds > 2 else "pass")
    decision = gate.decision()
    assert (decision.verdict, "`critical`" in decision.reasons[0]) == ("inconclusive", True)
