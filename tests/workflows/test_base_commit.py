"""Which commit and which stored baseline a change is held to. No agent runs."""

import asyncio
import shutil

import pytest

from passgate.baselines.commits import Commits
from passgate.errors import StoreError
from passgate.gating.base_commit import BaseCommit, usual_base
from passgate.gating.commit_copy import copy_of, share_ignored
from passgate.gating.stored import open_store
from passgate.gating.trend import save
from passgate.storage.runfile import Output
from passgate.suite.loading import load_project
from passgate.workflows.gate import gate
from support.echo import Echo
from support.gates import run_of, steady
from support.loading import load


def project(scratch):
    return load_project(scratch.root / "passgate.yaml", scratch.env)


def measured(scratch):
    commit = scratch.commit()
    save(open_store(project(scratch)), run_of(steady(1), commit=commit), [], 0.05)
    return commit


def base_of(scratch):
    return usual_base(project(scratch), None)


def held_to(scratch, base):
    stored = BaseCommit(project(scratch), base).stored()
    return stored and stored.entry.commit


@pytest.fixture
def echo(scratch):
    scratch.git("init", "-q", "-b", "main")
    return Echo(scratch, tasks=1)


def test_the_base_is_the_newer_merge_base_or_else_the_baselines_commit(scratch):
    Echo(scratch, tasks=1).publish()
    assert base_of(scratch) is None
    first = measured(scratch)
    newer = scratch.commit()
    assert base_of(scratch) == first

    scratch.git("switch", "-q", "-c", "change")
    scratch.commit()
    assert base_of(scratch) == newer
    scratch.git("push", "-q", "origin", "main")
    scratch.git("branch", "-f", "main", first)
    assert base_of(scratch) == newer
    scratch.git("branch", "-D", "main")
    assert base_of(scratch) == newer
    own = measured(scratch)
    assert base_of(scratch) == own


def test_a_branch_that_brings_passgate_in_is_held_to_its_own_baseline(scratch):
    scratch.git("init", "-q", "-b", "main")
    scratch.commit()
    scratch.git("switch", "-q", "-c", "trying")
    Echo(scratch, tasks=1)
    own = measured(scratch)
    assert base_of(scratch) == own
    scratch.git("switch", "-q", "main")
    scratch.commit({"later": ""})
    scratch.git("switch", "-q", "trying")
    scratch.git("merge", "-q", "--no-edit", "main")
    assert base_of(scratch) == own


def test_a_branch_that_is_behind_is_not_held_to_what_main_gained(echo, scratch):
    start = measured(scratch)
    measured(scratch)
    scratch.git("switch", "-q", "-c", "change", start)
    assert held_to(scratch, "main") == held_to(scratch, None) == start
    scratch.git("checkout", "-q", "--orphan", "unrelated")
    scratch.commit(message="Start anew")
    result = asyncio.run(gate(load(scratch), Output(scratch.root / "run.jsonl"), live=True))
    assert (result.decision.verdict, echo.calls()) == ("inconclusive", [])


@pytest.mark.parametrize("config", [{"name": "new"}, {"baseline": {"branch": "new"}}])
def test_a_change_that_names_another_store_is_held_to_the_old_one(echo, scratch, config):
    start = measured(scratch)
    echo.configure(**config)
    assert held_to(scratch, "main") == start


@pytest.mark.parametrize("moved", [False, True])
def test_the_settings_of_the_base_commit_or_its_baseline_are_held(echo, scratch, moved):
    scratch.commit()
    stored = run_of({}, commit=scratch.commit(), settings=project(scratch).config.settings())
    save(open_store(project(scratch)), stored, [], 0.05)
    echo.configure(gate={"alpha": 1e-9})
    path = (scratch.root / "passgate.yaml").rename(
        scratch.root / ("evals.yaml" if moved else "passgate.yaml")
    )
    start = BaseCommit(load_project(path, scratch.env), "main")
    assert start.held(start.baseline()).config.gate.alpha == 0.05


def test_the_first_change_has_no_baseline_and_a_lost_store_is_an_error(scratch):
    echo = Echo(scratch, tasks=1)
    echo.publish()
    words = ("gate", "--live", "--base", "main")
    assert scratch.json(*words, expect=0)["verdict"] == "no-baseline"
    shutil.rmtree(echo.remote)
    assert "cannot be reached" in scratch.passgate(*words, expect=3).stderr
    assert echo.calls() == []


def test_a_corrupt_store_is_an_error(echo, scratch):
    measured(scratch)
    branch = open_store(project(scratch)).branch
    whole = {path: branch.read(path) for path in branch.paths()}
    for name, keep in [("index.json", 9), ("run.jsonl", 0), ("run.jsonl", -9), ("store.json", 3)]:
        cut = {path: e[:keep] if path.endswith(name) else e for path, e in whole.items()}
        branch.update(cut.copy, "Damage it")
        with pytest.raises(StoreError, match="is corrupt"):
            BaseCommit(project(scratch), "main").baseline()


@pytest.mark.parametrize(
    ("distance", "depths"), [(49, [50]), (50, [50, 1000]), (1000, [50, 1000, 2**31 - 1])]
)
def test_a_shallow_clone_is_deepened_only_as_far_as_its_baseline(distance, depths):
    fetched = []

    class Shallow:
        def commit(self, revision):
            return revision

        def run(self, command, *words):
            if command == "fetch":
                fetched.extend(int(e.partition("=")[2]) for e in words if e.startswith("--depth"))
            known = range(min(max(fetched, default=1), 2000))
            return " ".join(map(str, known)) if command == "rev-list" else "true"

    assert Commits(Shallow(), "origin").nearest("0", [str(distance)]) == str(distance)
    assert fetched == depths


def test_ignored_files_past_the_limit_are_linked_and_runs_are_not_shared(
    echo, scratch, monkeypatch
):
    monkeypatch.setattr("passgate.gating.commit_copy.COPIED_LIMIT", 5)
    ignored = {
        "data/small": "12345",
        "data/big": "123456",
        ".passgate/run": "",
        "__pycache__/a": "",
    }
    commit = scratch.commit(ignored | {".gitignore": "data/\n.passgate/\n__pycache__/"})
    with copy_of(project(scratch), commit) as copy:
        share_ignored(copy)
        found = {
            e.name: (e.is_symlink(), e.read_text())
            for e in copy.root.glob("*/*")
            if e.parent.name != "tasks"
        }
    assert found == {"small": (False, "12345"), "big": (True, "123456")}


def test_each_changed_package_of_the_copy_comes_before_an_installed_one(echo, scratch):
    marks = {"a": "pyproject.toml", "b": "setup.py", "c": "setup.cfg", "d": "README.md"}
    commit = scratch.commit({f"{folder}/{mark}": "" for folder, mark in marks.items()})
    scratch.write({f"{folder}/{mark}": "# edited" for folder, mark in marks.items()})
    with copy_of(project(scratch), commit) as copy:
        paths = copy.environ["PYTHONPATH"].split(":")
    assert [folder for folder in marks if str(copy.root / folder / "src") in paths] == list("abc")
