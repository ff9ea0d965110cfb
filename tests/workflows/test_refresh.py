from collections import Counter

import pytest

from support.echo import Echo, names, task
from support.projects import Scratch

REFRESH = ("baseline", "refresh")
FEW = {"trials": 3}


@pytest.fixture
def echo(scratch):
    echo = Echo(scratch, tasks=4, baseline=FEW)
    echo.commit = echo.publish()
    scratch.passgate(*REFRESH, expect=0)
    assert len(echo.calls()) == 12
    return echo


def stored(scratch):
    return scratch.git("ls-remote", "origin", "passgate-baseline")


def test_the_checkout_its_index_and_its_branches_are_left_alone(scratch):
    commit = Echo(scratch, tasks=2, baseline=FEW).publish()
    scratch.write({"docs/staged": "x", "untracked": "y"}).git("add", "docs")

    def state():
        return (
            scratch.git("status", "--porcelain", "-b"),
            scratch.git("branch"),
            scratch.git("diff"),
        )

    before = state()
    scratch.passgate(*REFRESH, expect=0)
    assert state() == before

    other = Scratch(scratch.root.with_name("other"))
    scratch.git("clone", "-q", "--depth=1", scratch.git("remote", "get-url", "origin"), other.root)
    assert other.json("baseline", "show", expect=0)["passed"] == 6
    assert commit in other.passgate("baseline", "history", "--format", "json", expect=0).stdout


def test_nothing_is_spent_while_the_baseline_holds(echo, scratch):
    before = stored(scratch)
    scratch.commit({"README.md": "new", "docs/page.md": "new", ".github/x.yml": "new"})
    assert scratch.json(*REFRESH, expect=0)["outcome"] == "unchanged"
    assert (echo.calls(), stored(scratch)) == ([], before)
    scratch.passgate(*REFRESH, "--force", expect=0)
    assert len(echo.calls()) == 12


def test_only_changed_and_new_tasks_are_measured(echo, scratch):
    echo.tasks(task("t0", tags=["new"]), task("t1", prompt="other"), task("t2"), task("t9"))
    scratch.commit()
    scratch.passgate(*REFRESH, expect=0)
    assert Counter(echo.calls()) == {"other": 3, "t9": 3}
    scratch.passgate("baseline", "show", "--out", "shown.jsonl", expect=0)
    assert Counter((each["task"], each["status"]) for each in scratch.trials("shown.jsonl")) == {
        ("t0", "pass"): 3,
        ("t1", "fail"): 3,
        ("t2", "pass"): 3,
        ("t9", "pass"): 3,
    }


def test_a_helper_of_the_agent_counts_as_the_agent(echo, scratch):
    scratch.commit({"lib/helper.py": "x = 1"})
    scratch.passgate(*REFRESH, expect=0)
    assert len(echo.calls()) == 12


def test_an_old_baseline_is_measured_again(echo, scratch):
    echo.configure(baseline=FEW | {"max_age_days": 1e-7})
    scratch.commit()
    scratch.passgate(*REFRESH, expect=0)
    assert len(echo.calls()) == 12


def test_new_settings_are_stored_for_nothing(echo, scratch):
    echo.configure(baseline=FEW, gate={"alpha": 0.01})
    scratch.commit()
    assert scratch.json(*REFRESH, expect=0)["outcome"] == "stored"
    assert echo.calls() == []
    assert scratch.json("check", expect=0)["settings"] == []


def test_when_every_setup_fails_the_store_is_left_alone(echo, scratch):
    before = stored(scratch)
    echo.tasks(*(task(name, prepare=["false"]) for name in names(4)))
    scratch.commit()
    assert scratch.json(*REFRESH, expect=3)["outcome"] == "rejected"
    assert stored(scratch) == before


def test_when_the_agent_cannot_start_the_store_is_left_alone(echo, scratch):
    before = stored(scratch)
    scratch.commit({"agent.sh": "echo 'No module named openai' >&2; exit 1"})
    said = scratch.passgate(*REFRESH, expect=3).stdout
    assert "crashed or timed out in every trial" in said
    assert "No module named openai" in said
    assert stored(scratch) == before


def test_a_drop_that_slipped_onto_main_is_reported_and_stored(echo, scratch):
    echo.break_code("t0", "t1", "t2")
    scratch.commit()
    report = scratch.json(*REFRESH, expect=0)
    assert (report["outcome"], report["comparison"]["verdict"]) == ("stored", "regression")
    assert scratch.json("baseline", "show", expect=0)["failed"] == 9


def test_shards_of_a_refresh_measure_only_what_changed(echo, scratch):
    echo.tasks(*map(task, names(5)))
    scratch.commit()
    parts = [scratch.root.with_name(f"{number}.jsonl") for number in (1, 2)]
    for number, part in enumerate(parts, start=1):
        scratch.passgate(*REFRESH, "--shard", f"{number}/2", "--out", part, expect=0)
    assert "missing shards: 2/2" in scratch.passgate(*REFRESH, parts[0], expect=2).stderr
    scratch.passgate(*REFRESH, *parts, expect=0)
    assert echo.calls() == ["t4"] * 3
    assert scratch.json("baseline", "show", expect=0)["passed"] == 15


def test_another_tools_results_are_stored_without_a_config(scratch):
    scratch.with_remote()
    scratch.commit({"results.csv": "task,outcome\na,pass\na,fail\n"})
    assert scratch.json("baseline", "history", expect=0) == []
    scratch.passgate(*REFRESH, "results.csv", expect=0)
    assert scratch.json("baseline", "show", expect=0)["pass_rate"] == 0.5


def test_a_scripted_run_never_replaces_a_live_baseline(echo, scratch):
    scratch.write({"passgate.yaml": {"agent": {}}})
    echo.tasks(task("t0", script=[{"text": "t0"}]))
    scratch.commit()
    assert "cannot replace a live" in scratch.passgate(*REFRESH, "--scripted", expect=2).stderr


def test_outside_git_it_says_so_and_spends_nothing(scratch):
    echo = Echo(scratch)
    assert "not in git" in scratch.passgate(*REFRESH, expect=2).stderr
    assert echo.calls() == []
