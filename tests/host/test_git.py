"""That git will not work is never taken for its answer."""

import pytest

from passgate.errors import GitError
from passgate.host.git import Git
from support.agents import CLIENT, checked, refreshed
from support.echo import task
from support.provider import FakeProvider

# git's own switch for testing this, as only root can give a folder away.
ANOTHER_OWNER = {"GIT_TEST_ASSUME_DIFFERENT_OWNER": "1"}
NO_GIT = {"PATH": "/nowhere"}


@pytest.mark.parametrize("variables", [{}, NO_GIT])
def test_outside_a_checkout_the_answer_is_no(scratch, variables):
    git = Git(scratch.root, scratch.env | variables)
    assert (git.top(), git.commit()) == (None, None)


def test_in_a_checkout_git_can_answer_no(scratch):
    scratch.git("init", "-q")
    git = Git(scratch.root, scratch.env)
    assert (git.top(), git.commit()) == (scratch.root, None)
    assert git.ask("cat-file", "commit", "HEAD") is None


@pytest.mark.parametrize(
    ("variables", "files", "cause"),
    [
        (ANOTHER_OWNER, {}, "safe.directory"),
        (NO_GIT, {}, "cannot run git"),
        ({}, {".git/config": "[broken"}, "bad config line"),
    ],
)
def test_a_checkout_that_git_cannot_work_in_is_an_error(scratch, variables, files, cause):
    scratch.git("init", "-q")
    scratch.write(files | {"below/file": ""})
    git = Git(scratch.root / "below", scratch.env | variables)
    for question in (git.top, git.commit):
        with pytest.raises(GitError, match=f"git does not work in .*below: .*{cause}"):
            question()


def test_a_broken_replay_does_not_pass_in_another_owners_checkout(scratch):
    agent = {"type": "command", "command": ["python", "{root}/agent.py"]}
    scratch.git("init", "-q")
    scratch.commit(
        {
            "passgate.yaml": {"agent": agent, "model": {}, "baseline": {"trials": 1}},
            "tasks/t.yaml": task("t"),
            "agent.py": CLIENT + "print(ask('t')['content'])",
        }
    )
    with FakeProvider("t") as provider:
        refreshed(scratch, provider.env())
    scratch.commit({"agent.py": CLIENT + "print(ask('t')['misspelt'])"})

    with pytest.raises(GitError) as raised:
        checked(scratch, ANOTHER_OWNER)
    assert f"git config --global --add safe.directory {scratch.root}" in str(raised.value)
    advised = ANOTHER_OWNER | {"GIT_CONFIG_GLOBAL": str(scratch.root.with_name("gitconfig"))}
    scratch.env |= advised
    scratch.git("config", "--global", "--add", "safe.directory", scratch.root)
    report = checked(scratch)
    assert (report.passed, [each.state for each in report.replays]) == (False, ["broken"])
