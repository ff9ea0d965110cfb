"""What an earlier release stored is brought up to date as it is read."""

import json

import pytest

from passgate.errors import InputError
from passgate.recordings.file import read_recordings, recordings_path, write_recordings
from passgate.records.recording import STREAM, UPSTREAM
from passgate.storage.runfile import read_run

HEADER = {"type": "run", "format": 1, "source": "live"}
TRIAL = {"type": "trial", "task": "a", "status": "fail"}
GATE = {"plan": {"tasks": ["a", "b"], "sequential": True}}
EXCHANGE = {"api": "openai-chat", "request": {"messages": ["Hi"]}, "reply": {}}
RECORDING = {"task": "a", "status": "pass", "exchanges": [EXCHANGE]}


def written(path, lines):
    path.write_text("".join(json.dumps(each) + "\n" for each in lines))
    return path


@pytest.fixture
def old_run(tmp_path):
    def read(header, *trials):
        lines = [TRIAL | {"trial": number} | each for number, each in enumerate(trials)]
        return read_run(written(tmp_path / "run.jsonl", [HEADER | header, *lines]))

    return read


@pytest.fixture
def old_recordings(tmp_path):
    return lambda *lines: read_recordings(written(tmp_path / "old", [RECORDING | e for e in lines]))


def test_a_gates_trials_get_their_round_and_attempt_from_their_order(old_run):
    places = [
        ("a", "round", 0, 0),
        ("b", "round", 0, 0),
        ("a", "retry", 0, 1),
        ("a", "retry", 0, 2),
        ("a", "round", 1, 0),
        ("a", "retest", 0, 0),
        ("a", "retest", 1, 0),
        ("b", "retry", 0, 1),
        ("a", "round", 2, 0),
        ("c", "retry", 0, 0),
    ]
    run = old_run(GATE, *({"task": task, "purpose": purpose} for task, purpose, *_ in places))
    assert [(each.task, each.purpose, each.round, each.attempt) for each in run.trials] == places


def test_a_place_that_was_stored_is_kept_and_a_plain_run_gets_none(old_run):
    [kept] = old_run(GATE, {"round": 4, "attempt": 2}).trials
    assert (kept.round, kept.attempt) == (4, 2)
    assert [each.round for each in old_run({}, {}, {}).trials] == [None, None]


def errored(message):
    return {"status": "error", "error": {"kind": "provider", "message": message}}


@pytest.mark.parametrize(
    ("keys", "timed_out"),
    [
        ({"agent_failure": "the agent timed out after 5 s"}, True),
        (errored("the provider had sent nothing for 9.0 s"), True),
        (errored("the provider failed (HTTP 504): timed out"), False),
        ({"agent_failure": "the agent exited with 1"}, False),
        ({"reasons": ["the check timed out after 5 s"]}, False),
        ({"agent_failure": "it printed: timed out after 5 s", "timed_out": False}, False),
    ],
)
def test_a_timeout_is_told_by_passgates_own_words(old_run, keys, timed_out):
    assert old_run({}, keys).trials[0].timed_out is timed_out


@pytest.mark.parametrize(
    ("header", "is_known"),
    [
        ({"settings": {}}, False),
        ({"settings": {}, "configured": {}}, True),
        ({"settings": {}, "imported_from": "junit"}, True),
        ({}, True),
    ],
)
def test_calls_are_unknown_where_the_release_did_not_count_them(old_run, header, is_known):
    assert (old_run(header, {}).trials[0].calls is not None) is is_known


def test_later_settings_have_the_values_of_before_they_were_keys(old_run):
    later = {"reuse": True, "sandbox": None, "gate.metrics": {}, "gate.slices": {}}
    for stored in ({"gate.alpha": 0.1}, {"reuse": False}):
        assert old_run({"settings": stored}).header.settings == later | stored
    assert not old_run({"settings": {}}).header.settings


def test_masks_come_from_the_settings_unless_the_header_has_its_own(old_run):
    old = {"settings": {"replay.mask": ["a", {"preset": "b"}]}}
    assert old_run(old).header.masks == ["a"]
    assert old_run(old | {"masks": []}).header.masks == []


@pytest.mark.parametrize(
    ("statuses", "kept"),
    [("fail pass fail", ("pass", 1)), ("pass pass", ("pass", 0)), ("error fail", ("fail", 1))],
)
def test_format_1_keeps_one_recording_of_a_task_and_prefers_a_pass(old_recordings, statuses, kept):
    lines = [
        {"status": status, "exchanges": [EXCHANGE | {"reply": {"line": line}}]}
        for line, status in enumerate(statuses.split())
    ]
    first, other = (each.unpack() for each in old_recordings(*lines, {"task": "b"}))
    assert (first.status, first.exchanges[0].reply["line"], other.task) == (*kept, "b")


@pytest.mark.parametrize(
    ("keys", "unknown"),
    [
        ({"api": "anthropic", "request": {"max_tokens": 4096}}, (UPSTREAM, STREAM, "max_tokens")),
        ({"api": "anthropic", "request": {"max_tokens": 4097}}, (UPSTREAM, STREAM)),
        ({"request": {"max_tokens": 4096}}, (UPSTREAM, STREAM)),
        ({"api": "anthropic", "request": {"max_tokens": 4096}, "upstream": {}}, ()),
    ],
)
def test_what_format_1_did_not_keep_stays_unknown_when_it_is_stored_again(
    old_recordings, tmp_path, keys, unknown
):
    [packed] = old_recordings({"exchanges": [EXCHANGE | keys]})
    write_recordings(tmp_path / "run", [packed])
    [again] = read_recordings(recordings_path(tmp_path / "run"))
    old = packed.unpack()
    assert (old.trial, old.judged, old.exchanges[0].unknown) == (None, None, unknown)
    assert again.unpack() == old


def test_a_packed_recording_without_a_trials_number_says_nothing_of_the_judge(
    old_recordings, tmp_path
):
    [packed] = old_recordings({})
    stored = [packed.model_copy(update={"trial": n, "has_judge": True}) for n in (None, 0)]
    write_recordings(tmp_path / "run", stored)
    found = read_recordings(recordings_path(tmp_path / "run"))
    assert [each.unpack().judged for each in found] == [None, []]


@pytest.mark.parametrize(
    ("header", "trial", "line"),
    [
        ({"settings": [1]}, {}, 1),
        ({"plan": [1]}, {}, 1),
        (GATE, {"task": ["a"]}, 2),
        (GATE, {"purpose": {"a": 1}}, 2),
        (GATE, {"round": "first"}, 2),
        ({}, {"error": "it failed"}, 2),
        ({}, {"error": {"message": [1]}}, 2),
        ({}, {"agent_failure": {"a": 1}}, 2),
    ],
)
def test_a_damaged_line_of_an_old_run_is_named(old_run, header, trial, line):
    with pytest.raises(InputError, match=f"run.jsonl:{line}: "):
        old_run(header, trial)


@pytest.mark.parametrize(
    "keys",
    [
        {"task": ["a"]},
        {"status": ["pass"]},
        {"exchanges": 1},
        {"exchanges": [1]},
        {"exchanges": [{}]},
        {"exchanges": [EXCHANGE | {"request": [1]}]},
        {"exchanges": [EXCHANGE | {"upstream": 1}]},
    ],
)
def test_a_damaged_line_of_old_recordings_is_named(old_recordings, keys):
    with pytest.raises(InputError, match="old:1: "):
        old_recordings(keys)
