"""The advice for a corrupt store works when it is followed."""

import re
import shlex
import subprocess

import pytest

from passgate.errors import StoreError
from support.agents import checked, refreshed
from support.echo import Echo
from support.projects import Scratch

GATE = ("gate", "--live", "--base", "main")
BRANCH = "passgate-baseline"
QUICK = {"trials": 5}


def damage(scratch, name):
    scratch.git("switch", "-q", BRANCH)
    scratch.git("rm", "-q", f"*{name}")
    scratch.git("commit", "-qm", "Damage")
    scratch.git("switch", "-q", "-")


def follow(scratch, message):
    command = shlex.split(re.search("`(git .*?)`", message)[1])
    return subprocess.run(
        command, cwd=scratch.root, env=scratch.env, capture_output=True
    ).returncode


def advice_of(work, scratch):
    with pytest.raises(StoreError) as raised:
        work(scratch)
    return str(raised.value)


def test_a_pull_request_is_gated_again_after_the_advised_repair(scratch):
    echo = Echo(scratch, tasks=4, baseline=QUICK)
    echo.publish()
    assert refreshed(scratch).outcome == "stored"
    damage(scratch, "store.json")
    scratch.git("push", "-q", "origin", BRANCH)
    scratch.git("switch", "-q", "-c", "change")
    scratch.commit({"broken": "t0\nt1\nt2\nt3\n"})
    advice = scratch.passgate(*GATE, expect=3).stderr

    assert follow(scratch, advice) == 0
    scratch.git("switch", "-q", "main")
    assert refreshed(scratch).outcome == "stored"
    assert follow(scratch, advice) != 0, "old advice must spare the repaired store"
    scratch.git("switch", "-q", "change")
    assert scratch.json(*GATE, expect=1)["verdict"] == "regression"


def test_the_advice_works_without_a_remote(scratch):
    Echo(scratch, tasks=1, baseline={"trials": 1})
    scratch.git("init", "-q", "-b", "main")
    scratch.commit()
    assert refreshed(scratch).outcome == "stored"
    damage(scratch, "run.jsonl")
    advice = advice_of(checked, scratch)
    assert follow(scratch, advice) == 0
    assert scratch.git("branch", "--list", BRANCH) == ""
    scratch.git("branch", BRANCH)
    assert follow(scratch, advice) != 0, "old advice must spare a new branch"


def test_another_clone_forgets_the_deleted_store(scratch):
    echo = Echo(scratch, tasks=1, baseline={"trials": 1})
    echo.publish()
    assert refreshed(scratch).outcome == "stored"
    damage(scratch, "index.json")
    scratch.git("push", "-q", "origin", BRANCH)
    other = Scratch(scratch.root.with_name("other"))
    scratch.git("clone", "-q", echo.remote, other.root)

    assert follow(scratch, advice_of(checked, other)) == 0
    other.passgate("baseline", "history", expect=0)
    assert checked(other).passed


def test_nobody_is_advised_to_delete_a_branch_of_their_own(scratch):
    echo = Echo(scratch, tasks=1, baseline={"trials": 1, "branch": "main"})
    echo.publish()
    advice = advice_of(refreshed, scratch)
    assert "unused name as baseline.branch" in advice
    assert "delete" not in advice.lower()

    echo.configure(baseline={"trials": 1, "branch": "unused"})
    scratch.commit()
    assert refreshed(scratch).outcome == "stored"
