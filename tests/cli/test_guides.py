"""Follow each guide in an empty folder. tests/presets follows the one on coding agents."""

import re
import subprocess

import pytest

from passgate.records import Role
from support.guides import blocks, follow, save, text_of
from support.projects import REPOSITORY
from support.provider import FakeProvider, call

NOT_COMMANDS = {"yaml", "python", "json", "csv", "text"}


def commands(text):
    return [body for language, body, _ in blocks(text) if language not in NOT_COMMANDS]


@pytest.mark.parametrize("page", sorted(each.stem for each in REPOSITORY.glob("docs/*.md")))
def test_a_test_follows_every_block_of_commands(page):
    """The commands on the page of figures are the benchmarks, which take too long for a test."""
    tests = "".join(path.read_text() for path in REPOSITORY.glob("tests/*/test_*.py"))
    places = re.findall(rf'follow\(scratch, "({page}(?:#[\w-]+)?)"', tests)
    followed = [
        body for place in places for kind, body, _ in blocks(text_of(place)) if kind == "sh"
    ]
    assert page == "figures" or sorted(followed) == sorted(commands(text_of(page)))


def test_the_readmes_commands_are_targets_of_make():
    """`test_manual.py` runs the demo."""
    [block] = commands((REPOSITORY / "README.md").read_text())
    planned = subprocess.check_output(
        ["sh", "-ec", block.replace("make ", "make --dry-run ")], cwd=REPOSITORY, text=True
    )
    assert ("scripts/demo.py" in planned, "pytest" in planned) == (True, True)


@pytest.mark.long
def test_a_first_gate(scratch):
    follow(scratch, "first-gate")
    assert scratch.git("status", "--short") == ""


@pytest.mark.long
def test_a_function_pays_nothing_for_a_refactor(scratch):
    with FakeProvider(lambda seen: seen.system) as provider:
        doctor, refresh, refactor, fault = follow(scratch, "function-or-service", provider)
    assert (doctor + refresh, refactor, fault > 0) == (9, 0, True)


@pytest.mark.long
def test_a_conversation(scratch):
    def model(seen):
        if "confirm" in seen.system and len(seen.said(Role.USER)) == 1:
            return "Shall I?"
        return "Done." if seen.results else call("refund", order="A7")

    with FakeProvider(model) as provider:
        follow(scratch, "conversations", provider)
    assert "free-talk" in scratch.passgate("check", expect=0).stdout


def test_other_tools_tests_become_tasks(scratch):
    asserts = [{"type": "contains", "value": "a"}, {"type": "javascript", "value": "true"}]
    files = {
        "passgate.yaml": {"agent": {}, "judge": {"name": "judge"}},
        "promptfooconfig.yaml": {
            "prompts": ["{{q}}"],
            "tests": [{"description": "greets", "vars": {"q": "Hi"}, "assert": asserts}],
        },
        "evals/evals.json": {"evals": [{"id": 1, "prompt": "Write.", "expectations": ["Notes"]}]},
    }
    save(scratch.write(files), "existing-tests#promptfoo-and-skill-creator")
    report = scratch.json("check", expect=0)
    assert len({finding["task"] for finding in report["findings"]}) == 2
    assert report["skipped_assertions"] == {"javascript": ["greets"]}


def test_a_row_becomes_a_task(scratch):
    follow(scratch, "existing-tests#a-spreadsheet")
    [trial] = scratch.trials("run.jsonl")
    assert (trial["task"], trial["evidence"]["response"]) == ("bond", "007")


def test_a_chat_becomes_a_task(scratch):
    follow(scratch, "existing-tests#a-chat-log")
    assert "Is A7 refunded?" in (scratch.root / "tasks/refund.yaml").read_text()


def test_a_table_shows_a_regression(scratch):
    follow(scratch, "existing-tests#another-tools-results")
    assert len(scratch.trials("after.jsonl")) == 5


def test_the_example_tasks_pass_the_strict_check_and_are_regraded(scratch):
    follow(scratch, "tasks")
    assert [trial["status"] for trial in scratch.trials("regraded.jsonl")] == ["pass"] * 3


def test_the_detail_is_where_the_reference_says(scratch):
    assert len(follow(scratch, "reference")) == 4
