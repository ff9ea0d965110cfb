"""What the fixture's git ignores is no change, unless the task names it."""

import pytest

from support.agents import as_json, first_trial, regraded

CACHE = "mkdir -p node_modules/.vite && date > node_modules/.vite/results.json"
TIDY = {"type": "only_changes", "paths": ["a.js"]}
IN_FIXTURE, IN_PROJECT = {"app/.gitignore": "node_modules/\n*.env"}, {".gitignore": "node_modules"}


@pytest.mark.parametrize(
    ("files", "keys", "command", "changed"),
    [
        (IN_FIXTURE, {}, CACHE, []),
        (IN_PROJECT, {}, CACHE, []),
        (IN_FIXTURE | {"app/node_modules/old.js": ""}, {}, "rm node_modules/old.js", []),
        ({}, {"files": {".gitignore": "node_modules"}}, CACHE, []),
        ({}, {"prepare": ["sh", "-c", "echo node_modules > .gitignore"]}, CACHE, []),
        (IN_FIXTURE | {"app/prod.env": "1"}, {}, "rm prod.env", ["prod.env"]),
        ({}, {}, CACHE, ["node_modules/.vite/results.json"]),
        (IN_FIXTURE, {}, "echo '*' > .gitignore; touch b.js", [".gitignore", "b.js"]),
        ({".gitignore": "app/"}, {}, "touch b.js", ["b.js"]),
        (IN_FIXTURE, {"files": {"given.env": "1"}}, "rm given.env", ["given.env"]),
        ({"app/.gitignore": "*.txt"}, {}, "rm tracked.txt", ["tracked.txt"]),
        (IN_FIXTURE, {"prompt": "Do not make prod.env."}, "touch prod.env", ["prod.env"]),
        (
            IN_FIXTURE,
            {"outcome": [{"type": "unchanged", "paths": ["*.env"]}]},
            "touch a.env",
            ["a.env"],
        ),
    ],
)
def test_which_files_count_as_changed(scratch, files, keys, command, changed):
    task = {"id": "a", "prompt": "Test it.", "workspace": "app", "constraints": [TIDY]} | keys
    config = {"agent": {"type": "command", "command": ["sh", "-c", command]}}
    scratch.git("init", "-q", "-b", "main")
    scratch.write({"passgate.yaml": config, "tasks/a.yaml": task, "app/tracked.txt": ""} | files)
    scratch.git("add", "-A")
    if "tracked.txt" in command:
        scratch.git("add", "--force", "app/tracked.txt")
    found = first_trial(scratch)
    assert (list(found["evidence"]["files"]), found["constraints"]) == (changed, not changed)


def test_regrading_knows_that_it_lacks_the_ignored_files(scratch):
    built = {"type": "command", "run": ["sh", "-c", "cd node_modules"]}
    task = {"id": "a", "prompt": "Test it.", "workspace": "app", "outcome": [built]}
    config = {"agent": {"type": "command", "command": ["sh", "-c", CACHE]}}
    scratch.write({"passgate.yaml": config, "tasks/a.yaml": task} | IN_FIXTURE)
    assert first_trial(scratch)["status"] == "pass"
    assert as_json(regraded(scratch, scratch.root.with_name("run.jsonl")))["passed"] == 1


@pytest.mark.parametrize("count", [10, 11])
def test_ten_ignored_files_are_named(scratch, count):
    task = {"id": "a", "prompt": "Test it.", "workspace": "app", "constraints": [TIDY]}
    command = ["touch", *(f"{number}.env" for number in range(count))]
    config = {"agent": {"type": "command", "command": command}}
    scratch.write({"passgate.yaml": config, "tasks/a.yaml": task} | IN_FIXTURE)
    assert len(first_trial(scratch)["evidence"]["ignored"]) == 10
