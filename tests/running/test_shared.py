"""Folders that trials share, and files that a task copies."""

import os

import pytest

from passgate.host.bubblewrap import can_layer
from passgate.host.files import FILE_TIME, digest_tree
from passgate.host.layers import add_layer, layer_options
from passgate.host.lending import Lender
from passgate.suite.fingerprints import task_fingerprints
from support.agents import checked, first_trial, mistake, run_suite
from support.coding import ANY, link, needs_sandbox
from support.grading import suite_at, write_task

PACKAGES = {"node_modules/a/index.js": "one\n", "node_modules/a/lib/b.js": "two\n"}
APP = {"app/main.js": ""} | {f"app/{name}": text for name, text in PACKAGES.items()}
SHARED = {"folder": "app", "shared": ["node_modules"]}
BYTES = b"\x89PNG\xff\0"


def shell(script, **more):
    return {"agent": {"type": "command", "command": ["sh", "-c", script]}} | more


def fingerprint(scratch):
    return task_fingerprints(suite_at(scratch))["t"]


@pytest.mark.parametrize(
    "harm",
    [
        "echo more >> a/index.js",
        "echo ONE > a/index.js; touch -r a/lib/b.js a/index.js",
        "mkdir -p .vite a/.cache; touch .vite/x a/lib/new; chmod 500 .vite",
        "rm -r a",
        "chmod 0 a/index.js a/lib",
        "rm a/index.js; mkdir a/index.js; rm -r a/lib; touch a/lib",
        "mv a ../away; ln -s ../away a",
        "cd ..; mv place away; ln -s away place",
        "cd ..; rm -r place",
    ],
)
def test_the_next_trial_gets_the_folder_as_it_was(scratch, tmp_path, harm):
    source, lender = scratch.write(PACKAGES).root / "node_modules", Lender()
    before, listings = digest_tree(source), []
    for name in ("first", "second"):
        (place := tmp_path / name / "place").parent.mkdir()
        copy = lender.lend(source, scratch.root, place)
        assert (digest_tree(place), copy.has_other_files()) == (before, False)
        listings.append({(e.name, e.lstat().st_mode, e.lstat().st_mtime) for e in place.rglob("*")})
        assert os.system(f"cd {place} && {harm}") == 0
        assert copy.has_other_files() is not harm.startswith("echo")
        lender.take_back(copy)
    assert listings[0] == listings[1]
    assert digest_tree(source) == before


@pytest.mark.parametrize("sandbox", [False, pytest.param(True, marks=needs_sandbox)])
@pytest.mark.parametrize("concurrency", [1, 3])
def test_no_trial_meets_what_another_wrote(scratch, sandbox, concurrency):
    script = "cd node_modules; ls -A; cat a/index.js; mkdir .vite; rm a/index.js"
    config = shell(script, sandbox=sandbox, run={"concurrency": concurrency})
    outcome = [{"type": "equals", "value": "a\none"}, {"type": "only_changes", "paths": ["x"]}]
    outcome += [{"type": "command", "run": "rmdir node_modules/.vite"}]
    write_task(scratch.write(APP), config, workspace=SHARED, outcome=outcome)
    trials = run_suite(scratch, trials=4).trials
    assert [(e["status"], e["evidence"]["ignored"]) for e in trials] == [
        ("pass", ["node_modules"])
    ] * 4
    assert (scratch.root / "app/node_modules/a/index.js").read_text() == "one\n"


@needs_sandbox
@pytest.mark.parametrize(
    ("check", "is_copied"),
    [(ANY[0], False), ({"type": "file", "path": "node_modules/a/index.js", "exists": True}, True)],
)
def test_a_sandbox_needs_a_copy_only_for_a_check_outside_it(scratch, check, is_copied):
    source = scratch.write(APP).root / "app/node_modules"
    if not can_layer(scratch.env["PATH"], source):
        pytest.skip("bubblewrap has no overlays here")
    config = shell("stat -c %Y node_modules/a/index.js", sandbox=True)
    trial = first_trial(write_task(scratch, config, workspace=SHARED, outcome=[check]))
    assert trial["status"] == "pass"
    assert (int(trial["evidence"]["response"]) == FILE_TIME) is is_copied


def test_a_layer_is_not_put_where_a_link_leads(tmp_path):
    (workspace := tmp_path / "trial").joinpath("app").mkdir(parents=True)
    add_layer(workspace, "app/node_modules", tmp_path / "source")
    assert "--overlay" in layer_options(workspace, workspace)
    (workspace / "app").symlink_to((workspace / "app").rename(tmp_path / "away"))
    assert list(layer_options(workspace, workspace)) == []


def test_it_is_not_copied_again_and_leaves_nothing_behind(scratch, tmp_path):
    config = shell("stat -c '%i %z' node_modules/a/index.js", run={"concurrency": 1})
    write_task(scratch.write(APP), config, workspace=SHARED, outcome=ANY)
    (temporary := tmp_path / "tmp").mkdir()
    arguments = ("run", "--live", "--trials", 3, "--out", "run.jsonl")
    scratch.passgate(*arguments, env={"TMPDIR": str(temporary)}, fresh=True, expect=0)
    assert len({each["evidence"]["response"] for each in scratch.trials("run.jsonl")}) == 1
    assert list(temporary.iterdir()) == []


def test_links_to_the_projects_own_packages_lead_to_the_commits_code(scratch):
    scratch.git("init", "-q", "-b", "main")
    old = scratch.commit({"cart/index.js": "old\n"})
    scratch.commit({"cart/index.js": "new\n"})
    link(scratch, {"node_modules/near": "../cart", "node_modules/far": scratch.root / "cart"})
    config = shell("cat node_modules/*/index.js; git status --short")
    write_task(scratch, config, workspace={"commit": old, "shared": ["node_modules"]}, outcome=ANY)
    assert first_trial(scratch)["evidence"]["response"].split() == ["old", "old"]


@pytest.mark.parametrize(("name", "holds"), [("a/index.js", True), ("a/lib/b.js", False)])
def test_a_check_can_guard_a_part_of_it(scratch, name, holds):
    guard = {"type": "unchanged", "paths": ["node_modules/a/lib/**"]}
    config = shell(f"echo 1 > node_modules/{name}")
    trial = first_trial(write_task(scratch.write(APP), config, workspace=SHARED, outcome=[guard]))
    assert trial["outcome"] is holds


def test_of_a_shared_folder_only_tracked_files_are_in_the_fingerprint(scratch):
    scratch.write(APP | {"app/data/a.csv": "1", ".gitignore": "node_modules"}).git("init", "-q")
    workspace = SHARED | {"shared": ["node_modules", "data"]}
    write_task(scratch, workspace=workspace, outcome=ANY).commit()
    first = fingerprint(scratch)
    assert fingerprint(scratch.write({"app/node_modules/a/index.js": "other"})) == first
    assert fingerprint(scratch.write({"app/data/a.csv": "2"})) != first


def test_both_ways_to_name_a_folder_have_one_fingerprint(scratch):
    scratch.write(APP)
    plain = fingerprint(write_task(scratch, workspace="app", outcome=ANY))
    assert fingerprint(write_task(scratch, workspace={"folder": "app"}, outcome=ANY)) == plain


def test_copies_go_over_the_fixture_and_have_originals(scratch):
    scratch.write({"app/a.png": "", "app/.gitignore": "in/", "x/a.png": BYTES, "y/b.txt": "was"})
    link(scratch, {"y/c.txt": "b.txt"})
    config = shell("wc -c < a.png; readlink in/put/c.txt; echo is > in/put/b.txt")
    copies = {"a.png": "x/a.png", "in/put": "y"}
    write_task(scratch, config, workspace="app", copies=copies, outcome=ANY)
    evidence = first_trial(scratch)["evidence"]
    assert evidence["response"].split() == [str(len(BYTES)), "b.txt"]
    assert evidence["originals"] == {"in/put/b.txt": "was"}
    assert (scratch.root / "y/b.txt").read_text() == "was"


def test_the_bytes_of_a_copy_are_in_the_fingerprint_even_behind_a_link(scratch):
    link(scratch.write({"a.png": BYTES}), {"b.png": "a.png"})
    first = fingerprint(write_task(scratch, copies={"c.png": "b.png"}, outcome=ANY))
    assert fingerprint(scratch.write({"a.png": BYTES * 2})) != first


def test_a_copy_must_exist_and_hold_no_link_that_leads_out(scratch):
    write_task(scratch, shell("cat in/a"), copies={"in": "y"}, outcome=ANY)
    assert "there is no file or folder 'y'" in mistake(scratch)
    link(scratch, {"y/a": scratch.root / "tasks/t.yaml"})
    assert "the link a in" in first_trial(scratch)["error"]["message"]


def test_the_agent_keeps_a_file_of_its_own_that_a_task_copies(scratch):
    config = shell("ls skill")
    config["agent"]["files"] = {"skill": "skill"}
    scratch.write({"skill/SKILL.md": "", "skill/input.png": BYTES})
    write_task(scratch, config, copies={"a.png": "skill/input.png"}, outcome=ANY)
    assert first_trial(scratch)["evidence"]["response"].split() == ["SKILL.md", "input.png"]


@pytest.mark.parametrize(
    "keys", [{"copies": {"a": "app/data/a"}}, {"workspace": SHARED | {"shared": ["data"]}}]
)
def test_copies_and_shared_data_are_searched_for_leaks(scratch, keys):
    scratch.write({"app/data/a": "Paris"})
    report = checked(write_task(scratch, outcome=[{"type": "equals", "value": "Paris"}], **keys))
    assert "answer-in-workspace" in [each.name for each in report.findings]


def test_a_check_may_name_a_shared_file_that_the_prompt_does_not(scratch):
    check = {"type": "command", "run": "cat node_modules/a/index.js"}
    report = checked(write_task(scratch.write(APP), workspace=SHARED, outcome=[check]))
    assert [each.kind for each in report.findings] == ["untested"]
