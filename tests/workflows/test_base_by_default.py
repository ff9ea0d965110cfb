"""Without `--base`, the gate finds where the change starts, and that commit's agent can run."""

import pytest

from passgate.gating.base_commit import usual_base
from passgate.gating.commit_copy import copy_of, share_ignored
from passgate.suite.loading import load_project
from support.courier import Courier
from support.echo import AGENT, Echo
from support.projects import Scratch
from support.provider import FakeProvider

REFRESH = ("baseline", "refresh")


def base_of(scratch):
    return usual_base(load_project(scratch.root / "passgate.yaml", scratch.env), None)


def test_drift_passes_as_it_does_with_a_named_base(scratch):
    with FakeProvider() as provider:
        courier = Courier(scratch, provider, tasks=4, baseline={"trials": 6}).start()
        scratch.git("switch", "-q", "main")
        courier.drifted = {"t1", "t3"}
        assert scratch.json("gate", "--live", "--fresh", expect=0)["drifted_tasks"] == ["t1", "t3"]
        scratch.passgate("gate", "--live", "--fresh", "--base", "none", expect=1)


def test_the_base_is_the_newer_merge_base_or_else_the_baselines_commit(scratch):
    measured = Echo(scratch, tasks=1, baseline={"trials": 1}).publish()
    assert base_of(scratch) is None
    scratch.passgate(*REFRESH, expect=0)
    newer = scratch.commit()
    assert base_of(scratch) == measured

    scratch.git("switch", "-q", "-c", "change")
    scratch.commit()
    assert base_of(scratch) == newer
    scratch.git("push", "-q", "origin", "main")
    scratch.git("branch", "-f", "main", measured)
    assert base_of(scratch) == newer
    scratch.git("branch", "-D", "main")
    assert base_of(scratch) == newer


def test_a_branch_that_brings_passgate_in_is_held_to_its_own_baseline(scratch):
    scratch.git("init", "-q", "-b", "main")
    scratch.commit()
    scratch.git("switch", "-q", "-c", "trying")
    echo = Echo(scratch, tasks=2)
    measured = scratch.commit()
    scratch.passgate(*REFRESH, expect=0)
    echo.break_code("t0")
    result = scratch.json("gate", "--live", expect=1)
    assert result["runs"]["control"]["commit"] == measured
    scratch.commit()
    scratch.git("switch", "-q", "main")
    scratch.commit({"later": ""})
    scratch.git("switch", "-q", "trying")
    scratch.git("merge", "-q", "--no-edit", "main")
    assert base_of(scratch) == measured


@pytest.mark.parametrize("needed", [".env", "data/rows", "vendor/tool"])
def test_a_base_agent_has_the_checkouts_ignored_files_and_submodules(scratch, needed):
    vendor = Scratch(scratch.root.with_name("vendor"))
    vendor.write({"tool": "1"}).git("init", "-q", "-b", "main")
    vendor.commit()
    echo = Echo(scratch, tasks=2)
    needs = f'\n    test -s "${{0%/*}}/{needed}" || exit 1'
    scratch.write(
        {"agent.sh": needs + AGENT, ".gitignore": ".env\ndata/", ".env": "1", "data/rows": "1"}
    )
    echo.publish()
    scratch.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", vendor.root, "vendor")
    scratch.commit()
    scratch.passgate(*REFRESH, expect=0)
    echo.break_code("t0")
    assert scratch.json("gate", "--live", expect=1)["runs"]["control"]["pass_rate"] == 1


def test_the_base_commits_build_does_not_write_into_the_checkout(scratch):
    build = ["sh", "-c", "mkdir -p dist && cp agent.sh broken dist/"]
    agent = {"type": "command", "command": ["sh", "{root}/dist/agent.sh"], "env": ["WORLD"]}
    echo = Echo(scratch, tasks=2, agent=agent | {"build": build})
    scratch.write({".gitignore": "dist/"})
    echo.publish()
    scratch.passgate(*REFRESH, expect=0)
    echo.break_code("t0")
    assert scratch.json("gate", "--live", expect=1)["runs"]["control"]["pass_rate"] == 1
    assert (scratch.root / "dist/broken").read_text() == "t0\n"


def test_the_base_agent_does_not_write_to_the_checkouts_ignored_files(scratch):
    echo = Echo(scratch, tasks=2)
    keeps = (
        '\n    cd "${0%/*}"; mkdir -p cache; cat broken | tee cache/index > index; cd - >/dev/null'
    )
    scratch.write({"agent.sh": keeps + AGENT, ".gitignore": "cache/\nindex"})
    echo.publish()
    scratch.passgate(*REFRESH, expect=0)
    echo.break_code("t0")
    assert scratch.json("gate", "--live", expect=1)["runs"]["control"]["pass_rate"] == 1
    assert {(scratch.root / each).read_text() for each in ("cache/index", "index")} == {"t0\n"}


def test_a_branch_with_a_newer_baseline_of_its_own_is_held_to_that(scratch):
    echo = Echo(scratch, tasks=2)
    echo.break_code("t0")
    echo.publish()
    scratch.passgate(*REFRESH, expect=0)
    scratch.git("switch", "-q", "-c", "develop")
    mended = scratch.commit({"broken": ""})
    scratch.passgate(*REFRESH, expect=0)
    echo.break_code("t0")
    assert scratch.json("gate", "--live", expect=1)["runs"]["control"]["commit"] == mended


def test_ignored_files_past_the_limit_are_linked(scratch, monkeypatch):
    monkeypatch.setattr("passgate.gating.commit_copy.COPIED_LIMIT", 5)
    Echo(scratch, tasks=1)
    scratch.git("init", "-q", "-b", "main")
    commit = scratch.commit({".gitignore": "data/", "data/small": "12345", "data/big": "123456"})
    with copy_of(load_project(scratch.root / "passgate.yaml", scratch.env), commit) as copy:
        share_ignored(copy)
        found = {e.name: (e.is_symlink(), e.read_text()) for e in copy.root.glob("data/*")}
    assert found == {"small": (False, "12345"), "big": (True, "123456")}
