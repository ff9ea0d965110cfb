import shutil
from pathlib import Path

import pytest

AGENT = "echo after > kept; echo after > made; echo after > given; rm fixed; cat"


@pytest.fixture
def project(scratch):
    task = {
        "prompt": "an answer",
        "workspace": "fixture",
        "files": {"given": "from the task"},
        "prepare": ["sh", "-c", "echo from prepare > made"],
        "outcome": [{"type": "equals", "value": "another"}],
    }
    return scratch.write(
        {
            "passgate.yaml": {"agent": {"type": "command", "command": ["sh", "-c", AGENT]}},
            "tasks/all.yaml": [{"id": "one"} | task, {"id": "two"} | task | {"prompt": "a second"}],
            "fixture/kept": "from the fixture",
            "fixture/fixed": "soon gone",
        }
    )


def run(project, name):
    return project.passgate("run", "--live", "--trials", "1", "--out", name, expect=0)


def viewed(project, *words, **env):
    path = Path(project.passgate("view", *words, env=env, expect=0).stdout.strip())
    return path.read_text()


def test_the_last_run_is_shown_with_what_its_files_held_before(project):
    assert "passgate view" in run(project, "a.jsonl").stderr
    page = viewed(project)
    for old in ("from the task", "from prepare", "from the fixture", "soon gone"):
        assert f'<span class="sign">-</span><code>{old}' in page


def test_two_runs_are_compared_and_the_browser_is_given_the_task(project):
    run(project, "a.jsonl")
    shutil.copy(project.root / "a.jsonl", project.root / "b.jsonl")
    project.write({"browser": '#!/bin/sh\necho "$1" > opened'})
    (project.root / "browser").chmod(0o755)
    words = ("a.jsonl", "b.jsonl", "--task", "two", "--out", "page.html")
    page = viewed(project, *words, BROWSER=str(project.root / "browser"))
    assert "Inconclusive." in page
    assert (project.root / "opened").read_text().endswith("/page.html#task=two\n")


def test_mistakes_are_named(project):
    def refusal(*words):
        return project.passgate("view", *words, expect=2).stderr

    assert "no last gate or run" in refusal()
    run(project, "a.jsonl")
    assert "at most two" in refusal("a.jsonl", "a.jsonl", "a.jsonl")
    assert "no task 'three'" in refusal("--task", "three")
    assert "must end in .html" in refusal("--out", "a.jsonl")
    assert "b.jsonl" in refusal("b.jsonl")
    (project.root / "a.jsonl").unlink()
    assert "is gone or has changed" in refusal()
