import asyncio
import json
from functools import cache

import pytest
from click.testing import CliRunner
from jsonschema import Draft202012Validator

from passgate.cli.scaffold import schema
from passgate.grading import CHECKS
from passgate.running.suites import open_suite
from passgate.storage.runfile import Output
from passgate.suite.documents import YamlFile
from passgate.workflows.run import run
from passgate.workflows.schemas import SCHEMAS
from support.loading import TASK as TASK_FILE
from support.projects import REPOSITORY

TASK = {"id": 1, "prompt": "p", "outcome": [{"type": "equals", "value": "a"}]}
TEMPLATE = {"rows": "a.csv", "template": {"id": "{{id}}", "split": "{{split}}"}}


@cache
def validator(name):
    return Draft202012Validator(SCHEMAS[name]())


def errors(name, data):
    return [error.message for error in validator(name).iter_errors(data)]


def test_the_command_prints_valid_schemas():
    everything = json.loads(CliRunner().invoke(schema).output)
    assert list(everything) == ["config", "task", "run"]
    for each in everything.values():
        Draft202012Validator.check_schema(each)
    assert json.loads(CliRunner().invoke(schema, ["config"]).output) == everything["config"]


@pytest.mark.parametrize("name", SCHEMAS)
def test_every_key_has_a_description(name):
    """The manual leaves the detail of each key to these. Write a docstring under the field."""
    whole = SCHEMAS[name]()
    groups = {name: whole, **whole["$defs"]}
    keys = {
        f"{group}.{key}": field.get("description")
        for group, each in groups.items()
        for key, field in each.get("properties", {}).items()
    }
    assert len(keys) > 50
    assert [key for key, description in keys.items() if not description] == []


@pytest.mark.parametrize(
    ("arguments", "shown"),
    [
        (["config"], "agent (see AgentConfig; required) The agent under test."),
        (["config"], 'constraints (block, test, warn; default: "test") With `test`, violations'),
        (["task"], "== type: no_tools No call was attempted."),
        (["task"], 'split (dev, holdout; default: "dev") A holdout task counts'),
        ([], "status (pass, fail, error; required)"),
    ],
)
def test_the_keys_are_listed_for_reading(arguments, shown):
    assert shown in " ".join(CliRunner().invoke(schema, [*arguments, "--text"]).output.split())


def test_the_shipped_suite_is_valid():
    assert errors("config", YamlFile(REPOSITORY / "passgate.yaml").data) == []
    paths = list((REPOSITORY / "tasks").rglob("*.yaml"))
    assert paths
    assert [error for path in paths for error in errors("task", YamlFile(path).data)] == []


@pytest.mark.parametrize("data", [TASK, TEMPLATE, [TASK, TEMPLATE], TASK | {"prepare": "make a"}])
def test_a_file_holds_a_task_a_template_or_a_list(data):
    assert errors("task", data) == []


@pytest.mark.parametrize("name", CHECKS)
def test_each_check_type_has_its_own_keys(name):
    found = errors("task", TASK | {"outcome": [{"type": name, "typo": 1}]})
    assert "Additional properties are not allowed ('typo' was unexpected)" in found


def test_a_real_run_file_is_valid(scratch):
    scratch.write({"passgate.yaml": "agent: {}", "tasks/a.yaml": f"{TASK_FILE}script: [text: hi]"})
    suite = open_suite(scratch.root / "passgate.yaml", scratch.env)
    asyncio.run(run(suite, Output(scratch.root / "run.jsonl"), live=False))
    header, trial = map(json.loads, (scratch.root / "run.jsonl").read_text().splitlines())
    assert errors("run", header) == errors("run", trial) == []


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("config", {}, "'agent' is a required property"),
        ("config", {"agent": {"sytem": "a"}}, "'sytem' was unexpected"),
        ("config", {"agent": {}, "gate": {"alpha": 5}}, "maximum"),
        ("task", [TASK | {"promt": "a"}], "'promt' was unexpected"),
        ("task", TASK | {"outcome": []}, "is not valid under any"),
        ("task", TASK | {"outcome": [{"type": "equal"}]}, "'equal' is not one of"),
        ("task", TASK | {"outcome": [{"type": "equals"}]}, "'value' is a required property"),
        ("task", {"rows": "a.csv"}, "'template' is a required property"),
        ("run", {"type": "run", "source": "guessed"}, "'guessed' is not one of"),
        ("run", {"type": "trial", "task": "a", "trial": 0}, "'status' is a required property"),
    ],
)
def test_a_mistake_gets_one_message(name, data, message):
    (found,) = errors(name, data)
    assert message in found
