"""What a preset's program finds in its workspace, by a stand-in that lists it."""

import json

import pytest

from support.agents import first_trial
from support.coding import ANY, install_claude, link

LISTER = """
ask("Hello.")
paths = [f"{folder}/{name}"[2:] for folder, _, names in os.walk(".") for name in names]
print(json.dumps({each: open(each).read() for each in paths if os.path.isfile(each)}))
"""
TASK = {"id": "a", "prompt": "a", "outcome": ANY, "script": [{"text": "a"}]}


@pytest.fixture
def repository(scratch):
    install_claude(scratch, LISTER)
    scratch.git("init", "-q", "-b", "main")
    return scratch


def suite(folder=".", task=None, **agent):
    config = {"agent": {"preset": "claude-code", "watch": []} | agent}
    return {f"{folder}/passgate.yaml": config, f"{folder}/tasks/a.yaml": TASK | (task or {})}


def laid(repository, folder="."):
    found = first_trial(repository, live=False, config=f"{folder}/passgate.yaml")
    return json.loads(found["evidence"]["response"]), found["agent"]


def test_what_a_change_adds_is_laid_in_and_is_a_change_of_the_agent(repository):
    files = {"CLAUDE.md": "Be good.", "skills/a/SKILL.md": "a", "src/code.py": "", "x.md": "Not."}
    repository.commit(files | suite(files={".claude/skills": "skills"}))
    expected = {"CLAUDE.md": "Be good.", ".claude/skills/a/SKILL.md": "a"}
    fingerprints = []
    for change in (
        {},
        {"CLAUDE.md": "@docs/a.md, @.github/style.md and @Makefile.", "docs/a.md": "@b.md"},
        {".github/style.md": "style", "Makefile": "all:"},
        {"docs/b.md": "@../lib/x.md", "lib/x.md": "Back to @../CLAUDE.md"},
        {"lib/x.md": "An edit."},
        {".claude/skills/b/SKILL.md": "b"},
        {"src/CLAUDE.md": "Nested."},
    ):
        repository.commit(change)
        expected |= change
        found, fingerprint = laid(repository)
        assert (found, fingerprint in fingerprints) == (expected, False)
        fingerprints.append(fingerprint)


def test_instructions_beside_the_config_are_joined_to_those_above(repository):
    repository.commit({"CLAUDE.md": "Top.", "evals/CLAUDE.md": "Evals."} | suite("evals"))
    assert laid(repository, "evals")[0] == {"CLAUDE.md": "Top.\n\nEvals."}


@pytest.mark.parametrize("folder", ["skills/a", "skills/a/evals"])
def test_a_suite_inside_a_laid_folder_stays_out(repository, folder):
    check = {"type": "command", "run": ["true"], "hidden": "hidden"}
    task = {"workspace": "fixture", "outcome": [check]}
    skills = "/".join([".."] * folder.count("/"))
    repository.write({f"{folder}/hidden/CLAUDE.md": "Answer.", f"{folder}/fixture/a": "a"})
    repository.commit(
        {"skills/a/SKILL.md": "Skill."} | suite(folder, task, files={".claude/skills": skills})
    )
    assert laid(repository, folder)[0] == {"a": "a", ".claude/skills/a/SKILL.md": "Skill."}


def test_null_leaves_out_a_folder_and_links_that_loop_are_passed_by(repository):
    skills = {f".claude/skills/{name}/SKILL.md": name for name in "ab"}
    link(repository, {".claude/skills/a/up": "..", ".claude/skills/a/self": "self"})
    files = {"sub": None, ".claude/skills/b": None}
    repository.commit(skills | {"CLAUDE.md": "@sub/a.md", "sub/a.md": "", "sub/CLAUDE.md": ""})
    repository.commit(suite(files=files))
    assert set(laid(repository)[0]) == {"CLAUDE.md", ".claude/skills/a/SKILL.md"}
