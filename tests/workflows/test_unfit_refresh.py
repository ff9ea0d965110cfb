"""A refresh stores only what a commit's agent really does."""

import pytest

from support.agents import bot
from support.echo import AGENT, Echo, lines_of, names, task

REFRESH = ("baseline", "refresh")


@pytest.fixture
def echo(scratch):
    echo = Echo(scratch, baseline={"trials": 2})
    echo.tasks(task("t0", workspace="fixture"))
    scratch.write({"fixture/a": "", "README.md": "", "docs/a.md": "", "prompts/v1.txt": ""})
    echo.publish()
    return echo


@pytest.mark.parametrize(
    "files",
    [
        {"broken": "t0\n"},
        {"tasks/all.yaml": task("t1")},
        {"tasks/new.yaml": task("t1")},
        {"fixture/new": ""},
        {"prompts/v2.txt": ""},
        {"helper.sh": ""},
        {"passgate.yaml": {"agent": {"type": "command", "command": ["cat"]}}},
    ],
    ids=lambda files: next(iter(files)),
)
def test_uncommitted_edits_are_refused_before_anything_is_spent(echo, scratch, files):
    scratch.write(files)
    for flags in ([], ["--shard", "1/2"]):
        assert next(iter(files)) in scratch.passgate(*REFRESH, *flags, expect=2).stderr
    assert (echo.calls(), "passgate" in scratch.git("ls-remote", "origin")) == ([], False)


def test_files_that_are_not_measured_may_be_uncommitted(echo, scratch):
    scratch.write({"README.md": "more", "docs/a.md": "more", "agent.sh.bak": "", "notes.txt": ""})
    scratch.write({"prompts/out.log": "", "docs/b.md": "", "notes.yaml": ""})
    assert scratch.json(*REFRESH, expect=0)["outcome"] == "stored"


def test_finished_results_are_not_stored_beside_edits_either(echo, scratch):
    scratch.write({"results.csv": "task,outcome\nt0,pass\n", "broken": "t0\n"})
    assert "not committed: broken" in scratch.passgate(*REFRESH, "results.csv", expect=2).stderr
    scratch.git("checkout", "broken")
    scratch.passgate(*REFRESH, "results.csv", expect=0)


def test_a_service_that_opens_its_port_and_hangs_is_stopped_early(scratch):
    code = """
        import time
        def reply(prompt):
            print(prompt, file=open("../asked", "a"), flush=True)
            time.sleep(60)
    """
    scratch.git("init", "-q", "-b", "main")
    files = bot("http", code, run={"timeout": 0.3, "concurrency": 2})
    scratch.commit(files | {"tasks/a.yaml": [task(name) for name in names(3)]})
    result = scratch.json(
        *REFRESH, expect=3, env={"EVAL_PROVIDER": "openai", "EVAL_API_KEY": "none"}
    )
    assert (result["outcome"], result["trials_spent"]) == ("rejected", 8)
    assert len(lines_of(scratch.root / "../asked")) <= 10
    assert scratch.git("branch", "--list", "passgate-baseline") == ""


def test_first_tasks_that_are_too_hard_stop_nothing(scratch):
    Echo(scratch, tasks=10, baseline={"trials": 2}, run={"concurrency": 1})
    scratch.write({"agent.sh": AGENT + '    test "$task" = t9\n'}).with_remote()
    scratch.commit()
    summary = scratch.json(*REFRESH, expect=0)["summary"]
    assert (summary["passed"], summary["failed"]) == (2, 18)
