"""A setting that a change loosens takes effect only once it is merged."""

import pytest

from passgate.errors import UsageError
from passgate.gating.aligned import Baseline
from passgate.gating.base_commit import _STRICTER, BaseCommit, held_settings
from support.gates import project_of, run_of

SETTINGS = [
    ("gate.alpha", 0.05, 0.001),
    ("gate.detect", 0.1, 0.3),
    ("gate.max_rounds", 6, 1),
    ("gate.max_error_rate", 0.1, 0.4),
    ("gate.constraints", "block", "test"),
    ("gate.constraints", "test", "warn"),
    ("gate.drift", False, True),
    ("gate.floor", 0.8, 0.5),
    ("gate.floor", 0.8, None),
    ("gate.metrics", {"tokens": "25%"}, {"tokens": "900%"}),
    ("gate.metrics", {"tokens": 5}, {}),
    ("gate.slices", {"a": {"rounds": 9, "tasks": ["t"]}}, {"a": {"rounds": 2, "tasks": ["t"]}}),
    ("gate.slices", {"a": {"tasks": ["t", "u"]}}, {"a": {"tasks": ["t"]}}),
    ("gate.slices", {"a": {"tasks": ["t"]}}, {}),
    ("baseline.trials", 10, 1),
    ("agent.error_patterns", ["busy"], ["busy", "oops"]),
    ("agent.tool_error_patterns", ["busy", "oops"], ["busy"]),
]
"""Each key with a stricter and a looser value."""


def having(key, value):
    section, name = key.split(".")
    config = {"agent": {"type": "command", "command": ["cat"]}, "model": {}}
    return project_of(**config | {section: config.get(section, {}) | {name: value}})


def held(ours, theirs, settings=None):
    """The base commit's config is `theirs`. Without one, it has none that can be read."""
    start = BaseCommit(ours, None)
    vars(start).update(commit="c" * 40, _has_same_config=False, _then=theirs)
    return start.held(Baseline(run_of({}, settings=settings or {})))


def test_every_held_setting_is_tested():
    assert {key for key, _, _ in SETTINGS} == set(_STRICTER)


@pytest.mark.parametrize(("key", "strict", "loose"), SETTINGS)
def test_the_stricter_value_holds_whichever_side_has_it(key, strict, loose):
    strict, loose = having(key, strict), having(key, loose)
    loosened, tightened = held(loose, strict), held(strict, loose)
    assert (
        loosened.config.model_dump() == tightened.config.model_dump() == strict.config.model_dump()
    )
    assert [each.figures for each in held_settings(loosened)] == [{"keys": f"`{key}`"}]
    assert held_settings(tightened) == []


@pytest.mark.parametrize(("ours", "theirs"), [("1%", 500), (1, "500%")])
def test_a_share_and_an_amount_cannot_be_compared_so_the_bases_holds(ours, theirs):
    base = having("gate.metrics", {"tokens": theirs})
    found = held(having("gate.metrics", {"tokens": ours}), base)
    assert found.config.gate.metrics == base.config.gate.metrics


def test_a_config_that_moves_is_held_to_the_baselines_settings():
    ours = having("gate.alpha", 1e-9)
    assert held(ours, None, project_of().config.settings()).config.gate.alpha == 0.05
    with pytest.raises(UsageError, match=r"no valid value for gate\.alpha"):
        held(ours, None, {"gate.alpha": "much"})


def test_a_new_mask_is_held_back_with_or_without_a_base_commit():
    ours, theirs = having("replay.mask", ["new"]), having("replay.mask", [])
    alone = BaseCommit(ours, None).held(Baseline(run_of({}, settings=theirs.config.settings())))
    for found in (held(ours, theirs), alone):
        assert found.config.replay.mask == []
        assert [each.figures for each in held_settings(found)] == [{"keys": "`replay.mask`"}]
