"""`from`, on skill-creator's evals and trigger prompts."""

import json
import re

import pytest

from passgate.errors import HoldoutError
from passgate.records import Split
from support.loading import load, mistake

SKILL = {"notes/SKILL.md": "---\nname: notes\ndescription: For notes: all kinds.\n---\nWrite.\n"}
FILE = "notes/evals/evals.json"
EVAL = {"id": 1, "prompt": "Write notes.", "expectations": ["It is short.", "It names a version."]}


def files(data, name=FILE, **keys):
    return SKILL | {name: data, "tasks/a.yaml": [{"from": name} | keys]}


def evals(*entries, **keys):
    return files({"skill_name": "stale", "evals": list(entries)}, **keys)


def rubrics(task):
    return [check.rubric for check in task.outcome]


def test_each_expectation_is_a_judges_check_and_the_files_are_given(scratch):
    entry = EVAL | {"expected_output": "Notes.", "files": ["evals/files/log.pdf", "SKILL.md"]}
    inputs = {"notes/evals/files/log.pdf": b"%PDF\xff", "notes/evals/answer.md": "1.2"}
    suite = load(scratch, evals(entry, tags=["slow"], split="holdout") | inputs)
    [task] = suite.tasks.values()
    assert re.fullmatch("holdout-[0-9a-f]{8}", task.id)
    assert rubrics(task) == EVAL["expectations"]
    assert task.prompt == "Write notes.\n\nInput files: evals/files/log.pdf, SKILL.md"
    assert task.copies == {
        "evals/files/log.pdf": "notes/evals/files/log.pdf",
        "SKILL.md": "notes/SKILL.md",
    }
    assert (task.tags, task.split, task.skipped) == (["slow"], Split.HOLDOUT, [])
    assert {scratch.root / each for each in (FILE, *inputs)} <= suite.task_files


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"expected_output": "Notes."}, ["The result is this: Notes."]),
        ({"assertions": [{"id": "a", "text": "Short."}, "Plain."]}, ["Short.", "Plain."]),
        ({"expected_behavior": "It asks."}, ["It asks."]),
        (
            {"assertions": [{"type": "contains", "value": "é"}]},
            ['This assertion holds: {"type": "contains", "value": "é"}'],
        ),
    ],
)
def test_the_usual_other_forms_are_read(scratch, keys, expected):
    suite = load(scratch, evals({"id": 1, "prompt": "Go."} | keys))
    assert rubrics(suite.tasks["notes/1"]) == expected


def test_keys_that_are_not_the_formats_are_named_in_reports(scratch):
    suite = load(scratch, evals(EVAL | {"must_have": ["a"], "name": "first", "setup": ""}))
    assert suite.infos()["notes/1"].skipped == ["must_have"]


@pytest.mark.parametrize("style", [{"indent": "\t"}, {"separators": (",", ":")}, {"indent": 4}])
def test_json_is_read_however_it_was_saved(scratch, style):
    entry = EVAL | {"prompt": "a/b \U0001f600 \x7f \u2028 \x85 #1"}
    for ascii_only in (True, False):
        text = json.dumps({"evals": [entry]}, ensure_ascii=ascii_only, **style).replace("/", "\\/")
        suite = load(scratch, files(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode()))
        assert suite.tasks["notes/1"].prompt == entry["prompt"]


TRIGGERS = [
    {"query": "Notes, please.", "should_trigger": True},
    {"query": "Hi", "should_trigger": False},
]


@pytest.mark.parametrize("wrap", [list, lambda each: {"queries": each}])
def test_a_trigger_prompt_stops_after_one_reply_and_keeps_its_id(scratch, wrap):
    name = "notes/evals/trigger.json"
    tasks = load(scratch, files(wrap(TRIGGERS), name)).tasks
    checks = [(e.stop_after, e.behavior[0].name, e.behavior[0].negated) for e in tasks.values()]
    assert checks == [(1, "notes", False), (1, "notes", True)]
    assert list(load(scratch, files(wrap(TRIGGERS[::-1]), name)).tasks) == list(tasks)[::-1]


@pytest.mark.parametrize(
    ("written", "said"),
    [
        (evals(EVAL, {"id": 2, "prompt": "a"}), f"{FILE}:12: the eval has no `expectations`"),
        (evals(EVAL | {"files": ["gone.csv"]}), "there is no input file 'gone.csv'"),
        (evals(EVAL | {"files": ["/etc/passwd"]}), "there is no input file"),
        (evals(EVAL | {"files": ["evals"]}), "holds the evals"),
        (evals(EVAL | {"prompt": " "}), "needs text as its `prompt`"),
        (evals(EVAL, EVAL), "the id 'notes/1' is repeated"),
        (files([{"query": "a", "should_trigger": "no"}]), "must be true or false"),
        (files(TRIGGERS, "list.json"), "nothing says which skill"),
        (files({"cases": []}), "the file holds no test"),
        (files({"name": "a"}), "none of the formats that `from` reads"),
        (files('{"evals": [\n{"id": 1,}'), f"{FILE}:2: invalid JSON"),
        ({"tasks/a.yaml": [{"from": "gone.json"}]}, "there is no file 'gone.json'"),
        (evals(EVAL, tag=["a"]), "unknown key 'tag'"),
    ],
)
def test_mistakes_are_named(scratch, written, said):
    assert said in mistake(scratch, written)


def test_trigger_prompts_may_stand_in_a_list_of_each_kind(scratch):
    lists = {"should_trigger": ["Notes, please."], "should_not_trigger": [{"prompt": "Hi"}]}
    assert load(scratch, files(lists)).tasks == load(scratch, files(TRIGGERS)).tasks


def test_a_lone_skills_trigger_prompts_outlive_its_name_but_not_its_front_matter(scratch):
    written = files(TRIGGERS, "evals/triggers.json") | {"SKILL.md": "---\nname: a\n---\n"}
    before = list(load(scratch, written).tasks)
    assert list(load(scratch, {"SKILL.md": "---\nname: b\n---\n"}).tasks) == before
    assert "SKILL.md:1: its front matter gives no" in mistake(scratch, {"SKILL.md": "name: b"})


def test_a_missing_input_can_be_gone_without_and_reports_say_so(scratch):
    task = load(scratch, evals(EVAL | {"files": ["gone.csv"]}, skip=["files"])).tasks["notes/1"]
    assert (task.skipped, task.copies, task.prompt[-8:]) == (["files"], {}, "gone.csv")


def test_a_mistake_in_held_out_tests_is_kept_from_others(scratch):
    with pytest.raises(HoldoutError):
        load(scratch, evals(EVAL | {"files": ["secret.csv"]}, split="holdout"))
