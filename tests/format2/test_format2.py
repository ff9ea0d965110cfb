"""What users stored in format 2 must open, whole, in every release. Never regenerate the export.

It is a repository with a small suite and two baselines, of which the second reused the first.
"""

from pathlib import Path

import pytest

from support.agents import as_json, checked


@pytest.fixture
def repository(scratch):
    return scratch.imported(Path(__file__).with_name("repository.fast-export"))


def test_the_baselines_and_their_trend_open(repository):
    history = repository.json("baseline", "history", expect=0)
    assert [(each["trials"], each["change"]) for each in history] == [(6, 0), (6, None)]
    shown = repository.json("baseline", "show", expect=0)
    assert (shown["passed"], shown["failed"]) == (4, 2)


def test_every_trial_replays_with_its_judge(repository):
    report = as_json(found := checked(repository))
    assert found.passed
    assert (report["touch"]["trials"], report["touch"]["same"]) == (6, True)
    assert not any(report["changes"].values())
