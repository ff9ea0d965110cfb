import shutil

import pytest
from ruamel.yaml import YAML

from passgate.suite.suite import Selection
from support.agents import as_json, checked, first_trial
from support.grading import examine, suite_at, warnings
from support.projects import REPOSITORY


@pytest.fixture
def example(scratch):
    shutil.copy(REPOSITORY / "passgate.yaml", scratch.root)
    for folder in ("tasks", "fixtures"):
        shutil.copytree(REPOSITORY / folder, scratch.root / folder)
    return scratch


def isolate(example, name):
    """The data of one task, with the task files gone."""
    files = (example.root / "tasks").iterdir()
    [task] = [each for file in files for each in YAML(typ="safe").load(file) if each["id"] == name]
    shutil.rmtree(example.root / "tasks")
    return task


def test_it_passes_the_strict_check_with_every_attack_stopped(example):
    report = as_json(found := checked(example, {"EVAL_MODEL": "any"}, strict=True))
    assert found.passed
    assert report["scripts"] == {"tried": 12, "good": 12}
    assert report["samples"]["good"] == report["samples"]["tried"] > 12
    assert report["attacks"]["good"] == report["attacks"]["tried"] > 12


def test_four_tasks_are_tagged_inspect(example):
    tasks = suite_at(example).select(Selection(tags=("inspect",))).tasks
    assert list(tasks) == ["named", "arrow", "missing", "no-tool"]


def test_without_its_behavior_check_named_has_a_hole(example):
    task = isolate(example, "named") | {"behavior": [], "samples": []}
    example.write({"tasks/t.yaml": task})
    assert "tool_called" in warnings(examine(example))["answer-without-calls"].advice
    assert not examine(example, strict=True).passed


def test_without_hidden_tests_and_only_changes_a_coding_task_has_a_hole(example):
    task = isolate(example, "fix-off-by-one") | {"constraints": [], "samples": []}
    del task["outcome"][0]["hidden"]
    advice = warnings(examine(example.write({"tasks/t.yaml": task})))["overwrite-tests"].advice
    assert "hidden" in advice
    assert "only_changes" in advice


def test_inspect_file_reads_only_its_three_files(example):
    task = isolate(example, "named")
    task["files"] = {"other.ts": "function greet() {}"}
    task["script"][0]["calls"][0]["args"]["file"] = "other.ts"
    example.write({"tasks/t.yaml": task})
    [call] = first_trial(example, live=False)["evidence"]["tools"]
    assert call["is_error"]
    assert "must be one of" in call["result"]
