"""The two files in logs/ were written by Inspect 0.3.298 with its mock model, in zstd members."""

import math
from pathlib import Path

import pytest

from passgate.importers import archive
from passgate.records import ToolCall, Usage
from support.results import inspect_log as log
from support.results import inspect_sample as sample
from support.results import load, refusal, statuses, zipped

LOGS = Path(__file__).with_name("logs")


def test_a_real_archive(scratch):
    run = load(scratch, (LOGS / "finished.eval").read_bytes())
    assert statuses(run) == {"right": "pp", "wrong": "ff"}
    assert (run.header.model.name, run.header.incomplete) == ("mockllm/model", None)
    failed = run.trials[-1]
    assert (failed.reasons, failed.evidence.response) == (["exact scored I"], "3")
    assert failed.evidence.tools == [ToolCall(name="add", args={"a": 1, "b": 2}, result="3")]
    roles = [step.role for step in failed.evidence.transcript]
    assert roles == ["user", "assistant", "call", "result", "assistant"]
    assert failed.usage == Usage(input_tokens=20, output_tokens=4)
    assert failed.duration > 0


def test_the_archive_of_a_killed_run(scratch):
    run = load(scratch, (LOGS / "killed.eval").read_bytes())
    assert statuses(run) == {"right": "p", "wrong": "f"}
    assert "killed" in run.header.incomplete


@pytest.mark.parametrize(
    ("status", "values"),
    [
        ("p", ["C", 1, 1.0, True, "yes", "true", "1"]),
        ("f", ["I", "N", "P", 0, 0.99, False, "no", "false"]),
        ("e", [math.nan, None]),
    ],
)
def test_only_full_marks_pass(scratch, status, values):
    samples = [sample(7, value, epoch) for epoch, value in enumerate(values)]
    assert statuses(load(scratch, log(*samples))) == {"7": status * len(values)}


@pytest.mark.parametrize("value", [4, -1, "good", [1, 0], math.inf])
def test_a_score_on_another_scale_is_refused(scratch, value):
    assert "no pass or fail" in refusal(scratch, log(sample("a", value)))


@pytest.mark.parametrize("value", [None, "I", "C", "no mark"])
def test_an_error_is_no_failure_even_with_a_score(scratch, value):
    broken = sample("b", value, error={"message": "RateLimitError"})
    run = load(scratch, log(sample("a"), broken))
    assert (statuses(run), run.header.incomplete) == ({"a": "p", "b": "e"}, None)
    assert run.trials[1].error.message == "RateLimitError"


def test_cached_tokens_count_as_input(scratch):
    tokens = {"input_tokens": 5, "input_tokens_cache_read": 90, "input_tokens_cache_write": 5}
    (trial,) = load(scratch, log(sample("a", model_usage={"m": tokens}))).trials
    assert trial.usage == Usage(input_tokens=100, cached_tokens=90)


def test_scorers_and_their_keys_need_a_choice(scratch):
    scores = {"match": {"value": "C"}, "rubric": {"value": {"tone": 0, "facts": 1}}}
    several = log(sample("a", scores=scores))
    assert "--scorer: 'match', 'rubric.tone', 'rubric.facts'" in refusal(scratch, several)
    assert statuses(load(scratch, several, scorer="rubric.tone")) == {"a": "f"}


def test_two_samples_with_one_id_do_not_merge(scratch):
    assert "2 samples of epoch 1 have the id '1'" in refusal(scratch, log(sample(1), sample("1")))


@pytest.mark.parametrize(
    ("results", "why"),
    [
        (log(sample("a"), status="cancelled"), "was cancelled"),
        (log(sample("a"), status="started"), "was killed"),
        (log(sample("a"), status="error"), "stopped on an error"),
        (log(sample("a"), invalidated=True), "invalid"),
        (log(sample("a", scores=None)), "unscored"),
        (log(sample("a"), sample("b"), samples=[sample("a")]), "only 1 of its 2 samples"),
    ],
)
def test_an_incomplete_log_says_why(scratch, results, why):
    assert why in load(scratch, results).header.incomplete


@pytest.mark.parametrize("limit", ["JSON_LIMIT", "UNPACKED_LIMIT"])
def test_the_unpacked_size_is_limited(scratch, monkeypatch, limit):
    monkeypatch.setattr(archive, limit, 100_000)
    packed = zipped({"header.json": log(), "samples/a.json": b" " * 200_000})
    assert "unpacks to more than the limit" in refusal(scratch, packed)


def test_a_damaged_archive(scratch):
    assert "cut off or damaged" in refusal(scratch, (LOGS / "finished.eval").read_bytes()[:3000])
    packed = zipped({"header.json": log(), "samples/a.json": b"{"})
    assert "'samples/a.json' is damaged" in refusal(scratch, packed)
