import string

import pytest

from passgate import GatePolicy
from passgate.records import Code, Finding
from passgate.stats.measures import (
    Measure,
    errors_level,
    floor_level,
    metric_level,
    shares,
    slice_level,
)
from passgate.verdict import reasons
from passgate.verdict.decide import decide
from passgate.verdict.effects import EFFECTS, Effect
from support.projects import REPOSITORY

NO_DROP = Finding.of(Code.NO_DROP, difference=0, possible_drop=0.1)


def example(code):
    names = {name for _, name, _, _ in string.Formatter().parse(reasons._SENTENCES[code]) if name}
    figures = dict.fromkeys(names - {"tasks"}, 1) | ({"why": "shown"} if "why" in names else {})
    return Finding(code=code, tasks=["secret-id"], figures=figures)


@pytest.mark.parametrize("code", Code)
def test_every_finding_has_words_and_every_red_verdict_a_way_to_green(code):
    decision = decide([NO_DROP, example(code)])
    red = EFFECTS[code] > Effect.NO_BASELINE
    assert (decision.verdict in ("regression", "inconclusive")) == red
    assert decision.reasons[-1].startswith("To get to green") == red
    assert "secret-id" not in " ".join(decision.reasons)
    assert f"`{code}`" in (REPOSITORY / "docs/verdicts.md").read_text()


@pytest.mark.parametrize("mode", ["test", "block", "warn"])
@pytest.mark.parametrize("violates", [False, True])
@pytest.mark.parametrize("errors", [False, True])
@pytest.mark.parametrize("metrics", [{}, {"cost": "25%", "care": 0.1}])
@pytest.mark.parametrize("slices", [{}, {"critical": {}, "slow": {}}])
@pytest.mark.parametrize("floor", [None, 0.8])
def test_all_tests_together_take_alpha(mode, violates, errors, metrics, slices, floor):
    policy = GatePolicy(constraints=mode, metrics=metrics, slices=slices, floor=floor)
    parts = shares(policy, baseline_violates=violates, tests_errors=errors)
    levels = [*map(sum, parts.values()), errors * errors_level(policy), floor_level(policy)]
    levels += [metric_level(policy) for _ in metrics] + [slice_level(policy) for _ in slices]
    assert sum(levels) == pytest.approx(policy.alpha)
    assert parts[Measure.PASSES].suite >= policy.alpha / (6 if floor else 5)
    assert parts[Measure.PASSES].tasks > 0
