"""Hold the manual to the product. `test_guides.py` runs its commands."""

import re
import subprocess
import sys

import click
import pytest
from ruamel.yaml import YAML

from passgate.agents.reported import read_reported
from passgate.cli import main
from passgate.grading import CHECKS
from passgate.records import Hole
from passgate.suite.config import Config
from passgate.suite.presets import NAMES
from support.guides import anchor, blocks, save, text_of
from support.projects import REPOSITORY

PAGES = sorted(
    path for each in ("*.md", "docs/*.md", "examples/*.md") for path in REPOSITORY.glob(each)
)
each_page = pytest.mark.parametrize(
    "page", PAGES, ids=lambda page: str(page.relative_to(REPOSITORY))
)


def commands_of(group):
    for name, command in group.commands.items():
        if isinstance(command, click.Group):
            yield from (f"{name} {each}" for each in commands_of(command))
        elif not command.hidden:
            yield name


def unnamed(place, language):
    return [text for kind, text, name in blocks(text_of(place)) if kind == language and not name]


@each_page
def test_links_lead_somewhere(page):
    for file, section in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if section:
            assert section in map(anchor, re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE))


@each_page
def test_a_command_in_a_sentence_has_those_flags(page):
    for line in re.findall(r"`passgate\s([^`]+)`", page.read_text()):
        command, words = main, line.split()
        while isinstance(command, click.Group):
            command = command.commands[words.pop(0)]
        flags = {flag for each in command.params for flag in each.opts} | {"--help"}
        assert {word for word in words if word.startswith("--")} <= flags


def test_the_source_names_only_pages_that_exist():
    found = subprocess.check_output(
        ["git", "grep", "-hoE", r"docs/[a-z-]+\.md", "src", "action.yml", ".github", "examples"],
        cwd=REPOSITORY,
        text=True,
    )
    # The starter config makes that one up, as an example of a user's file.
    assert {name for name in found.split() if not (REPOSITORY / name).exists()} <= {"docs/rules.md"}


def test_the_architecture_names_only_files_that_exist():
    names = re.findall(r"`(\w+/[\w/.]*)`", text_of("architecture").partition("\n## ")[2])
    assert len(names) > 20
    assert [name for name in names if not (REPOSITORY / "src/passgate" / name).exists()] == []


@pytest.mark.parametrize(
    ("place", "names"),
    [
        ("reference#commands", list(commands_of(main))),
        ("reference#the-config", Config.model_fields),
        ("reference#presets", NAMES),
        ("tasks#checks", CHECKS),
        ("tasks#testing-your-checks", Hole),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_table_is_whole(place, names):
    assert [name for name in names if f"`{name}`" not in text_of(place)] == []


@pytest.mark.parametrize("page", ["function-or-service", "agents", "verdicts"])
def test_the_configs_are_valid(page):
    configs = [YAML(typ="safe").load(text) for text in unnamed(page, "yaml")]
    assert [Config.model_validate({"agent": {}} | each) for each in configs]


def test_the_line_of_evidence_is_a_call(tmp_path):
    [line] = unnamed("agents", "json")
    (tmp_path / "evidence").write_text(line)
    assert [call.result for call in read_reported(tmp_path / "evidence")] == [{"status": "shipped"}]


def test_the_python_example_runs():
    [example] = unnamed("reference", "python")
    names = {}
    exec(example, names)
    assert names["gate"].decision().verdict == "regression"


def test_a_task_without_behavior_gets_the_warning_that_is_named(scratch):
    save(scratch, "tasks")
    task = YAML(typ="safe").load(scratch.root / "tasks/stock.yaml") | {
        "behavior": [],
        "samples": [],
    }
    said = scratch.write({"tasks/stock.yaml": task}).passgate("check", "--task", "stock").stdout
    assert "answer-without-calls" in said


@pytest.mark.long
def test_the_demo_passes_noise_and_a_free_refactor_and_keeps_a_break_blocked(scratch):
    command = [sys.executable, REPOSITORY / "scripts/demo.py"]
    done = subprocess.run(command, env=scratch.env, capture_output=True, text=True, check=True)
    assert "is made up" in done.stdout
    codes, paid = zip(*re.findall(r"exit code (\d); (\d+) requests", done.stdout), strict=True)
    assert "".join(codes) == "00011"
    assert [int(each) > 0 for each in paid] == [True, True, False, True, False]
    assert "Change in pass rate: -" in done.stdout.partition("== 3.")[0]
    [quoted] = re.findall(r"^> (.*)", text_of("blocked"), re.MULTILINE)
    assert quoted in done.stdout
