import json

import pytest

from passgate.importers import table
from support.results import load, refusal, statuses

CLEAN = "task,trial,outcome\na,0,pass\na,1,fail\nb,0,error\n"
OBJECTS = [
    {"Task": "a", "trial": 10, "outcome": "fail", "reason": None},
    {"task": "b", "outcome": "error", "more": {"eval": []}},
    {"task": "a", "trial": 9, "outcome": "pass"},
]
AGENTS = "agent,task,trial,outcome\nold,a,0,pass\nnew,a,0,fail\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        "Results, May\n\n" + CLEAN.replace("\n", "\n,,\n"),
        "OUTCOME,Note,Task\nPASS,x,a\nFailed,,a\nError,,b",
        "task,trial,outcome\na,10,fail\nb,1,error\na,9,pass\n",
        "agent,task,outcome\nx,a,pass\nx,a,fail\nagent,task,outcome\nx,b,error\n",
        'task,outcome,"notes,\npass"\na,pass,\na,fail,\nb,error,\n',
        "\n".join(map(json.dumps, OBJECTS)),
        json.dumps(OBJECTS, indent=1),
    ],
)
def test_tables_as_people_save_them(scratch, text):
    run = load(scratch, text.encode())
    assert statuses(run) == {"a": "pf", "b": "e"}
    assert (run.header.source, run.header.imported_from) == ("live", "table")
    assert run.header.incomplete is None


def test_task_ids_stay_text(scratch):
    ids = ["007", "7", "7.0", "1e3", "NA", "null", "true", "2024-01-02", "=A1", "a", "A"]
    run = load(scratch, "task,outcome\n" + "".join(f"{each},pass\n" for each in ids))
    assert run.header.plan.tasks == ids


def test_ids_that_look_the_same_are_one_task(scratch):
    run = load(scratch, "task,outcome\nle café,pass\nle\xa0cafe\u0301,fail\n")
    assert statuses(run) == {"le café": "pf"}


def test_the_number_of_rows_is_limited(scratch, monkeypatch):
    monkeypatch.setattr(table, "ROW_LIMIT", 3)
    assert len(load(scratch, CLEAN).trials) == 3
    assert "more rows than the limit of 3" in refusal(scratch, CLEAN + "c,0,pass\n")


def test_a_json_row_has_its_id_as_written_and_numbers_beyond_doubt(scratch):
    row = '{"task": 1.10, "outcome": "pass", "seconds": 1.250, "share": "0,5", "huge": 1e999}'
    (trial,) = load(scratch, row).trials
    assert (trial.task, trial.duration, trial.scores) == ("1.10", 1.25, {"share": 0.5})


def test_import_says_what_report_says(scratch):
    rows = ["a,fail,x,1.5,9,0.25", "b,error,503,,1,0.5", "a,fail,y,2,0,0", "a,pass,,,4,0.5"]
    scratch.write({"t.csv": "\n".join(["task,outcome,reason,seconds,tokens,cost", *rows])})
    imported = scratch.passgate("import", "t.csv", "--out", "r.jsonl", "--format=json", expect=0)
    reported = scratch.passgate("report", "r.jsonl", "--format=json", expect=0)
    assert json.loads(imported.stdout) == json.loads(reported.stdout)


def test_a_reason_is_kept(scratch):
    failed, errored = load(scratch, "task,outcome,reason\na,fail,too long\na,error,503\n").trials
    assert (failed.reasons, errored.error.message) == (["too long"], "503")


def test_one_agent_is_chosen(scratch):
    assert statuses(load(scratch, AGENTS, agent="new")) == {"a": "f"}
    assert "no agent 'newer'; choose one with --agent" in refusal(scratch, AGENTS, agent="newer")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (AGENTS, "it holds the results of 2 agents; choose one with --agent: 'old', 'new'"),
        (AGENTS + ",b,0,pass\n", ":4: the row names no agent"),
        (CLEAN + "a,1,pass\n", ":5: trial '1' of task 'a' is repeated; it is already at line 3"),
        (CLEAN + "c,0,skipped\n", ":5: the outcome is 'skipped', and must be pass, fail or error"),
        (CLEAN + "c,0\n", ":5: the outcome is ''"),
        (CLEAN + ",0,pass\n", ":5: the row names no task"),
        (CLEAN + "a\0,2,pass\n", ":5: the task 'a\\x00' holds an invisible character"),
        ("task,result\na,pass\n", "(missing: outcome)"),
        ('{"task": "a", "outcome": "pass"}\n{"task": "b"}', ":2: the row has no 'outcome'"),
        ('{"task": "a", "outcome": "pass"}\n{"task": "b', ":2: invalid JSON"),
        ('[{"task": "a", "outcome": true}]', ":1: the outcome is 'true'"),
        ("task,outcome\n", "the table has no rows"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("task,outcome\ncafé,pass\n".encode("cp1252"), ":2: the file is not UTF-8"),
    ],
)
def test_a_mistake_is_named(scratch, text, message):
    assert message in refusal(scratch, text)


def test_text_that_is_not_ascii_is_written_as_ascii(scratch):
    rows = '{"task": "é\\u2028x", "outcome": "fail", "reason": "a\\u2028b \\ud83d"}'
    scratch.write({"t": rows}).passgate("import", "t", "--out", "r", expect=0)
    assert (scratch.root / "r").read_bytes().isascii()
    assert [(e["task"], e["reasons"]) for e in scratch.trials("r")] == [("é x", ["a\u2028b ?"])]
