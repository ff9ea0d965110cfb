"""The public surface. Names may be added here; none may be changed or taken away."""

import inspect
import re
import shlex
import subprocess
import sys

import click
import pytest
from ruamel.yaml import YAML

import passgate
from passgate.cli import main
from passgate.suite.config import Config
from passgate.suite.tasks import Task
from support.projects import REPOSITORY

SELECTION = "--task --tag --split"
OUTPUT = "--out --resume --overwrite"
HOW = "--concurrency --variant --no-sandbox"
IMPORT = "--agent --provider --prompt --scorer"
FLAGS = {
    "init": "--preset --command --function --start --url --body --answer --build --gateway --env"
    " --action --model --judge",
    "doctor": "--task --live --variant --no-sandbox --format",
    "check": f"{SELECTION} --variant --no-sandbox --strict --fetch --live --format",
    "task from": "--id --conversation --task --trial --out --overwrite",
    "run": f"{SELECTION} {OUTPUT} --live --trials --shard --format {HOW}",
    "gate": f"{SELECTION} {OUTPUT} --live --baseline --base --plan --fresh --format {HOW}",
    "ab": f"{SELECTION} {OUTPUT} --live --trials --format {HOW}",
    "baseline refresh": f"{OUTPUT} {IMPORT} --force --fresh --scripted --shard --format"
    " --no-sandbox",
    "baseline show": "--k --out --overwrite --format",
    "baseline history": "--format",
    "view": f"{IMPORT} --task --out",
    "compare": f"{IMPORT} --k --format",
    "report": f"{IMPORT} --k --format",
    "merge": f"{IMPORT} --out --overwrite --format",
    "import": f"{IMPORT} --out --overwrite --format",
    "regrade": f"{SELECTION} --live --out --overwrite --no-sandbox --format",
    "schema": "--text",
    "ci": f"{IMPORT} --label --accept-label --require-live --results --shard --trials --artifacts"
    " --force --upload --name --no-sandbox",
}


def commands(group=main, prefix=""):
    for name, command in group.commands.items():
        if isinstance(command, click.Group):
            yield from commands(command, f"{name} ")
        elif not command.hidden:
            yield prefix + name, command


def test_the_commands_and_their_flags():
    found = {
        name: {flag for each in command.params for flag in each.opts if flag.startswith("--")}
        for name, command in commands()
    }
    assert found == {name: {"--config", *flags.split()} for name, flags in FLAGS.items()}


@pytest.mark.parametrize(("name", "command"), list(commands()))
def test_each_help_has_an_example_that_parses(name, command):
    examples = re.findall(rf"^ +passgate {name}\b(.*)", command.help, re.MULTILINE)
    assert examples
    for example in examples:
        command.make_context(name, shlex.split(example.split(">")[0]))


def test_the_python_names():
    assert {name: getattr(passgate, name).__name__ for name in passgate.__all__} == {
        name: name
        for name in ("Decision", "GatePolicy", "PassgateError", "SequentialGate", "Verdict")
    }
    assert list(inspect.signature(passgate.SequentialGate).parameters)[:2] == ["baseline", "policy"]


def test_the_keys_of_the_config_and_of_a_task():
    top = "name tasks python agent model providers judge user variants run gate baseline replay"
    top += " reuse sandbox"
    task = (
        "id history prompt wording turns user tags split source tools workspace files copies "
        "prepare cleanup stop_after skipped outcome behavior constraints budget script samples "
        "accept"
    )
    assert (list(Config.model_fields), list(Task.model_fields)) == (top.split(), task.split())


def test_the_actions_inputs_and_outputs():
    action = YAML(typ="safe").load(REPOSITORY / "action.yml")
    inputs = (
        "config name token label accept-label require-live results provider prompt scorer agent "
        "shard trials artifacts force no-sandbox upload python-version"
    )
    assert list(action["inputs"]) == inputs.split()
    assert list(action["outputs"]) == ["verdict", "trials", "folder", "run-file", "artifact"]


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [(["--help"], {"pydantic", "httpx"}), (["run", "--task", "named", "--out", "r"], {"jinja2"})],
)
def test_heavy_libraries_are_imported_only_where_they_are_used(scratch, arguments, unwanted):
    config = ["--config", REPOSITORY / "passgate.yaml"] if len(arguments) > 1 else []
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "passgate", *arguments, *config],
        cwd=scratch.root,
        env=scratch.env,
        capture_output=True,
        text=True,
        check=True,
    )
    imported = set(re.findall(r"\| +(\w+)$", done.stderr, re.MULTILINE))
    assert "click" in imported
    assert not imported & {"scipy", "numpy", "aiohttp", *unwanted}
