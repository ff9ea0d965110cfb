"""What users stored in format 1 must open, whole, in every release. Never regenerate these files.

The export is a repository with a small suite and its baseline branch, recordings included.
"""

import json
from pathlib import Path

import pytest

from passgate.storage.runfile import stream_run
from support.agents import as_json, checked, refreshed, regraded
from support.provider import FakeProvider

HERE = Path(__file__).parent


@pytest.fixture
def repository(scratch):
    return scratch.imported(HERE / "repository.fast-export")


def test_no_field_of_a_run_file_is_lost():
    header, trials = stream_run(HERE / "run.jsonl")
    read = [each.model_dump(mode="json", exclude_unset=True) for each in (header, *trials)]
    written = [json.loads(line) for line in (HERE / "run.jsonl").read_text().splitlines()]
    assert written[0].pop("settings").items() <= read[0]["settings"].items()
    assert [
        {key: now[key] for key in then} for now, then in zip(read, written, strict=True)
    ] == written


def test_a_run_file_can_be_graded_again(repository):
    report = as_json(regraded(repository, HERE / "run.jsonl"))
    assert (report["passed"], report["failed"]) == (3, 3)


def test_a_baseline_opens(repository):
    [entry] = repository.json("baseline", "history", expect=0)
    assert entry["commit"] == repository.git("rev-parse", "main")
    assert (entry["paid"], entry["moves"]) == (None, None)
    shown = repository.json("baseline", "show", expect=0)
    assert (shown["passed"], shown["failed"], shown["source"]) == (3, 3, "live")


def test_recordings_replay_and_the_tasks_keep_their_fingerprints(repository):
    report = as_json(found := checked(repository))
    assert found.passed
    assert {each["task"]: each["state"] for each in report["replays"]} == {
        "guess": "same",
        "read": "same",
    }
    assert not any(report["changes"].values())


def test_the_next_refresh_upgrades_the_store_and_reuses_no_reply(repository):
    repository.commit({"more.py": ""})
    with FakeProvider("no") as provider:
        stored = as_json(refreshed(repository, provider.env()))
    assert (stored["trials_spent"], stored["measured"]) == (6, None)
    assert json.loads(repository.git("show", "passgate-baseline:store.json")) == {"format": 3}
    assert [each["pass_rate"] for each in repository.json("baseline", "history")][1:] == [0.5]
