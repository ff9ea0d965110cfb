"""Runs the examples of docs/tasks.md and docs/checking.md."""

import re
import shlex

import pytest
from ruamel.yaml import YAML

from passgate.grading import CHECKS
from passgate.records import Hole
from passgate.suite.suite import Selection
from support.agents import checked, printed
from support.projects import REPOSITORY

PAGE = "".join((REPOSITORY / f"docs/{name}.md").read_text() for name in ("tasks", "checking"))


def blocks(*languages):
    return re.findall(rf"^```(?:{'|'.join(languages)})\n(.*?)^```$", PAGE, re.DOTALL | re.MULTILINE)


@pytest.fixture
def manual(scratch):
    files = {block.split("\n")[0].removeprefix("# "): block for block in blocks("yaml", "python")}
    return scratch.write(files)


def test_its_suite_passes_the_strict_check(manual):
    report = checked(manual, strict=True)
    assert (report.passed, report.scripts.tried, report.scripts.good) == (True, 4, 4)


def test_the_warning_is_quoted_as_it_is_printed(manual):
    task = YAML(typ="safe").load(manual.root / "tasks/stock.yaml") | {"behavior": [], "samples": []}
    report = checked(manual.write({"tasks/stock.yaml": task}), selection=Selection(("stock",)))
    [quoted] = blocks("text")
    for line in quoted.splitlines():
        assert line in printed(report)


def test_its_commands_work(manual):
    [commands] = blocks("sh")
    for command in commands.splitlines():
        manual.passgate(*shlex.split(command)[1:], expect=0)
    assert [trial["status"] for trial in manual.trials("regraded.jsonl")] == ["pass"] * 4


def test_it_lists_every_check_with_its_keys_and_every_name_to_accept():
    checks = PAGE.partition("## Scripts")[0]
    for name, check in CHECKS.items():
        [row] = re.findall(rf"^\| `{name}` \|.*", checks, re.MULTILINE)
        keys = {field.alias or key for key, field in check.model_fields.items()} - {
            "type",
            "not",
            "turn",
            "score",
        }
        assert keys <= set(re.findall(r"`(\w+)`", row))
    assert [hole for hole in Hole if f"`{hole}`" not in PAGE] == []
