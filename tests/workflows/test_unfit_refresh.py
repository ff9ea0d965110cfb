"""A refresh stores only what a commit's agent really does."""

import pytest

from passgate.errors import UsageError
from passgate.workflows.refresh.uncommitted import require_committed
from support.agents import bot
from support.echo import AGENT, Echo, lines_of, names, task
from support.loading import load

REFRESH = ("baseline", "refresh")


@pytest.fixture
def echo(scratch):
    echo = Echo(scratch, baseline={"trials": 2})
    echo.tasks(task("t0", workspace="fixture"))
    scratch.git("init", "-q", "-b", "main")
    scratch.commit({"fixture/a": "", "README.md": "", "docs/a.md": "", "prompts/v1.txt": ""})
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
def test_what_is_measured_must_be_committed(echo, scratch, files):
    with pytest.raises(UsageError, match=next(iter(files))):
        require_committed(load(scratch, files))


def test_uncommitted_edits_are_refused_before_anything_is_spent(echo, scratch):
    scratch.write({"results.csv": "task,outcome\nt0,pass\n", "broken": "t0\n"})
    for more in ([], ["--shard", "1/2"], ["results.csv"]):
        assert "not committed: broken" in scratch.passgate(*REFRESH, *more, expect=2).stderr
    assert (echo.calls(), scratch.git("branch", "--list", "passgate-baseline")) == ([], "")
    scratch.git("checkout", "broken")
    scratch.write({"README.md": "more", "docs/a.md": "more", "agent.sh.bak": "", "notes.txt": ""})
    scratch.write({"prompts/out.log": "", "docs/b.md": "", "notes.yaml": ""})
    assert scratch.json(*REFRESH, expect=0)["outcome"] == "stored"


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
    Echo(scratch, tasks=10, baseline={"trials": 1}, run={"concurrency": 1})
    scratch.write({"agent.sh": AGENT + '    test "$task" = t9\n'}).with_remote()
    scratch.commit()
    summary = scratch.json(*REFRESH, expect=0)["summary"]
    assert (summary["passed"], summary["failed"]) == (1, 9)
