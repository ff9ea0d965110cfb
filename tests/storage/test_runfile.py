import json
import os

import pytest

from passgate.errors import InputError
from passgate.records import Evidence, RunHeader, ToolCall, Trial
from passgate.storage.runfile import is_run_file, read_run, stream_run, write_run
from passgate.storage.scrubbing import scrub, scrub_text

HEADER = '{"type": "run", "format": 1, "source": "live"}'
TRIAL = '{"type": "trial", "task": "a", "trial": 0, "status": "pass"}'


@pytest.mark.parametrize(
    "text",
    [
        f"{HEADER}\n{TRIAL}",
        f"\ufeff{HEADER}\r\n\r\n{TRIAL}\r\n\r\n",
        f"\n{HEADER}\n{TRIAL}\n{TRIAL[:30]}",
        f'{HEADER[:-1]}, "later": 1}}\n{TRIAL[:-1]}, "later": 1}}\n',
    ],
)
def test_it_opens_as_people_save_it_and_as_a_kill_leaves_it(tmp_path, text):
    path = tmp_path / "run.jsonl"
    path.write_bytes(text.encode())
    assert is_run_file(path)
    assert read_run(path).trials == [Trial(task="a", trial=0, status="pass")]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([TRIAL], ":1: a run file starts with a header"),
        ([HEADER.replace("1", "2")], ":1: it has format 2, and this passgate reads 1"),
        ([HEADER, TRIAL[:30], TRIAL], ":2: the line is not JSON"),
        ([HEADER, "[]"], ":2: the line is not a JSON object"),
        ([HEADER, TRIAL.replace("pass", "won")], ":2: status: should be 'pass', 'fail' or 'error'"),
        ([HEADER, TRIAL, TRIAL], ":3: trial 0 of 'a' is already on line 2"),
        ([HEADER, TRIAL, HEADER], ":3: a second header"),
    ],
)
def test_a_mistake_names_its_line(tmp_path, lines, message):
    path = tmp_path / "run.jsonl"
    path.write_text("\n".join(lines) + "\n")
    with pytest.raises(InputError, match=f"run.jsonl{message}"):
        read_run(path)


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        ({"tasks": ["a"], "trials": 10**9}, ":1: plan.trials for every task is more than"),
        ({"tasks": [], "trials": 10**18}, ":1: plan.trials"),
        ({"tasks": ["a"] * 2000, "trials": 2000}, ":1: plan.trials"),
        ({"tasks": ["a"], "trials": 10**9, "shard": {"number": 1, "of": 1000}}, ":1: plan.trials"),
        ({"tasks": ["b"], "trials": 10**6}, ":2: plan.trials"),
        ({"tasks": ["a"], "trials": 1, "shard": {"number": 1, "of": 10**9}}, ":1: plan.shard"),
        ({"tasks": ["a"], "trials": 1, "shard": {"number": 3, "of": 2}}, ":1: plan.shard"),
    ],
)
def test_a_plan_that_no_run_can_have_is_refused(tmp_path, plan, message):
    path = tmp_path / "run.jsonl"
    path.write_text(f"{json.dumps(json.loads(HEADER) | {'plan': plan})}\n{TRIAL}\n")
    with pytest.raises(InputError, match=f"run.jsonl{message}"):
        read_run(path)


def test_whatever_a_model_says_can_be_written_and_read(tmp_path):
    deep = json.loads("[" * 400 + "]" * 400)
    call = ToolCall(name="f", args={"\ud800": float("nan")}, result=deep)
    evidence = Evidence(response="a\u2028b\ud83d", tools=[call])
    path = tmp_path / "run.jsonl"
    write_run(
        path, RunHeader(source="live"), [Trial(task="a", trial=0, status="fail", evidence=evidence)]
    )
    assert len(path.read_text().splitlines()) == 2
    read = read_run(path, examples=True).trials[0].evidence
    assert (read.response, read.tools[0].args) == ("a\u2028b?", {"?": "nan"})


def test_a_key_that_was_cut_in_two_is_still_removed():
    key = "sk-0123456789abcdefghijklmnopqrstuvwxyz"
    assert (
        scrub_text(f"got {key[:25]}… and …{key[10:]}", [key]) == "got [redacted]… and …[redacted]"
    )


def test_a_run_file_may_be_4096_mb_long(tmp_path):
    (path := tmp_path / "run.jsonl").write_text(f"{HEADER}\n")
    os.truncate(path, 4096 * 2**20)
    assert stream_run(path)[0].source == "live"
    os.truncate(path, 4096 * 2**20 + 1)
    with pytest.raises(InputError, match="the limit is"):
        stream_run(path)


@pytest.mark.parametrize(("depth", "is_kept"), [(99, True), (100, False)])
def test_a_record_is_kept_to_a_depth_of_a_hundred(depth, is_kept):
    call = ToolCall(name="f", result=json.loads("[" * depth + "]" * depth))
    assert (scrub(call) == call) is is_kept
