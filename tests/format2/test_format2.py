"""What users stored in format 2 must open, whole, in every release. Never regenerate the export.

It is a repository with a small suite and two baselines, of which the second reused the first.
"""

import json
from pathlib import Path
from unittest import mock

import pytest

from passgate.gating.stored import Stored, open_store
from support.agents import as_json, checked, refreshed
from support.loading import load
from support.projects import refuse_pushes


@pytest.fixture
def repository(scratch):
    return scratch.imported(Path(__file__).with_name("repository.fast-export"))


def test_the_baselines_and_their_trend_open(repository):
    history = repository.json("baseline", "history", expect=0)
    assert [(each["trials"], each["change"]) for each in history] == [(6, 0), (6, None)]
    assert [each["paid"] for each in history] == [None, None]
    assert history[0]["moves"]["since"] == history[1]["commit"]
    shown = repository.json("baseline", "show", expect=0)
    assert (shown["passed"], shown["failed"]) == (4, 2)


def test_every_trial_replays_with_its_judge(repository):
    report = as_json(found := checked(repository))
    assert found.passed
    assert (report["touch"]["trials"], report["touch"]["same"]) == (6, True)
    assert not any(report["changes"].values())


def test_the_next_refresh_moves_the_recordings_out_of_the_branch_for_nothing(repository):
    def recordings():
        store = open_store(load(repository).project)
        found = (Stored(store, entry).recordings() for entry in store.entries())
        return [[each.unpack().exchanges for each in own] for own in found]

    before = recordings()
    with mock.patch("passgate.workflows.refresh.previous.datetime") as clock:
        clock.now.return_value = open_store(load(repository).project).entries()[0].created
        stored = as_json(refreshed(repository, {}))
    assert (stored["outcome"], stored["trials_spent"]) == ("stored", 0)
    assert json.loads(repository.git("show", "passgate-baseline:store.json")) == {"format": 3}
    assert "recordings" not in repository.git(
        "log", "--name-only", "--format=", "passgate-baseline"
    )
    assert recordings()[-2:] == before
    assert all(before)


def test_its_recordings_stay_on_a_remote_that_refuses_their_refs(repository):
    remote = repository.with_remote()
    repository.git("push", "-q", "origin", "main", "passgate-baseline")
    refuse_pushes(remote, when='[ "${ref#refs/heads/}" = "$ref" ]')
    store = open_store(load(repository).project)
    before, last = [store.details(each) for each in store.entries()], store.entries()[0]
    assert store.is_current()
    store.put(last.model_copy(update={"commit": "c" * 40}), store.run(last), None)
    assert [store.details(each) for each in store.entries()[1:]] == before
