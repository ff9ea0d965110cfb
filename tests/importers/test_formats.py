"""What holds for every format."""

import copy
import json
import os
import random
from pathlib import Path

import pytest

from passgate.errors import InputError
from passgate.importers import ImportOptions
from passgate.importers.imported import task_ids
from support import results
from support.results import import_results, load, refusal

SAMPLE = results.inspect_sample(
    "a",
    messages=[
        {
            "role": "assistant",
            "content": [{"text": "x"}],
            "tool_calls": [{"id": "1", "function": "f"}],
        },
        {"role": "tool", "content": "y", "tool_call_id": "1", "error": {"message": "z"}},
    ],
    model_usage={"m": {"input_tokens": 1, "total_cost": 1}},
    total_time=1,
)
DOCUMENTS = {
    "results": results.promptfoo_output(results.promptfoo_row("a", False, case={"vars": {"q": 1}})),
    "log": results.inspect_log(SAMPLE),
    "run": results.deepeval_run(
        results.deepeval_case("a", 0, toolsCalled=[{"name": "f"}], tokenCost=1, inputTokenCount=1),
        {"name": "b", "turns": [{"role": "user", "content": "x"}], "trace": {"llmSpans": [{}]}},
    ),
    "job/trial-0/result.json": results.harbor_trial("a", 0, "AgentTimeoutError"),
}
FILES = {
    "table": b'Title\ntask,trial,outcome\n"a, b",0,pass\nc,0,fail\n',
    "junit": b'<?xml version="1.0"?><testsuite><testcase name="a" time="1"/></testsuite>',
    "promptfoo": json.dumps(DOCUMENTS["results"]).encode(),
    "inspect": Path(__file__).with_name("logs").joinpath("killed.eval").read_bytes(),
}
ODD_VALUES = [None, True, -1, 10**400, float("nan"), "", "\ud83d", [], [None], {}, {"": {}}]


def reads(path):
    """Whether it gives a run that can be written. Any exception but InputError fails the test."""
    try:
        run = import_results(path, ImportOptions())
    except InputError:
        return False
    return all(record.model_dump_json() for record in (run.header, *run.trials))


def with_one_value_replaced(data):
    yield from ODD_VALUES
    if isinstance(data, dict | list):
        for key in data if isinstance(data, dict) else range(len(data)):
            for value in with_one_value_replaced(data[key]):
                changed = copy.copy(data)
                changed[key] = value
                yield changed


@pytest.mark.parametrize("name", DOCUMENTS)
def test_any_value_in_any_place_gives_a_run_or_a_message(scratch, name):
    scratch.write(results.harbor_job({}))
    seen = set()
    for document in with_one_value_replaced(DOCUMENTS[name]):
        (scratch.root / name).write_text(json.dumps(document))
        seen.add(reads(scratch.root / name.partition("/")[0]))
    assert seen == {True, False}


@pytest.mark.parametrize("name", FILES)
def test_damaged_bytes_give_a_run_or_a_message(scratch, name):
    assert load(scratch, FILES[name]).header.imported_from == name
    chance, seen = random.Random(0), set()
    for _ in range(150):
        damaged = bytearray(FILES[name])
        damaged[chance.randrange(len(damaged))] = chance.randrange(256)
        kept = chance.choice([None, chance.randrange(len(damaged))])
        seen.add(reads(scratch.write({"results": bytes(damaged[:kept])}).root / "results"))
    assert seen == {True, False}


@pytest.mark.parametrize("name", FILES)
def test_a_file_past_the_limit_is_refused_unread(scratch, name):
    path = scratch.write({"results": FILES[name]}).root / "results"
    os.truncate(path, 3 * 1024**3)
    with pytest.raises(InputError, match=r"has 3,072\.0 MB, and the limit is"):
        import_results(path, ImportOptions())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            b"\x89PNG\r\n",
            "the format is unknown, or the file is not UTF-8 text. passgate reads its own",
        ),
        ('{"name": "a", "result": "pass"}', "the format is unknown"),
        ("<html></html>", "the format is unknown"),
        (results.zipped({"xl/workbook.xml": b""}), "save a spreadsheet as CSV"),
        (" \n", "the file is empty"),
        ('{"promptIdx": 0}\n{"promptIdx": 1}\n', "results:2: invalid JSON"),
        pytest.param('{"eval":' * 100_000, "nested too deeply", id="deep"),
        (results.inspect_log({"id": "a"}), "samples[0]: the key 'epoch' is missing"),
    ],
)
def test_other_files_are_refused(scratch, content, message):
    assert message in refusal(scratch, content)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match="absent: cannot be read: No such file"):
        import_results(tmp_path / "absent", ImportOptions())


def test_a_numbered_twin_never_takes_the_name_of_another_case():
    assert task_ids({1: ["a"], 2: ["a"], 3: ["a #1"]}) == {1: "a #2", 2: "a #3", 3: "a #1"}
