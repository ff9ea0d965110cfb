"""A repository in the workspace may hold what the workspace's files do not."""

import pytest

from support.agents import checked
from support.grading import examine, write_task

VISIBLE = {"basic.sh": "test -f cart.txt # a visible test\n"}
HIDDEN = {"hidden/exam.sh": "grep -q mended cart.txt # the hidden test\n"}
CHECK = {"type": "command", "run": "sh exam.sh", "hidden": "hidden"}
CLONE = "git clone -q {root}/.git . && git checkout -q old"
ALONE = "git clone -q --depth=1 -b old file://{root} ."
IDENTITY = "-c user.name=a -c user.email=a@example.invalid"


@pytest.fixture
def mended(scratch):
    scratch.git("init", "-q", "-b", "main")
    scratch.commit({"cart.txt": "broken\n"} | VISIBLE)
    scratch.git("tag", "old")
    scratch.commit({"cart.txt": "mended\n"})
    return scratch.write(HIDDEN | {"hidden/basic.sh": VISIBLE["basic.sh"]})


def leaks(scratch, script, *, commit=True):
    write_task(scratch, prepare=["sh", "-c", script], outcome=[CHECK])
    if commit:
        scratch.commit()
    findings = examine(scratch).findings
    assert not [each for each in findings if "cannot be set up" in each.message]
    return [each for each in findings if each.name == "visible-history"]


@pytest.mark.parametrize(
    "script",
    [
        CLONE,
        CLONE + " && git branch -qD main && git remote remove origin",
        "git clone -q --shared -b old {root} . && git remote remove origin",
        "git clone -q --bare {root} deep/store",
        "git -C {root} worktree add -q --detach $PWD/code old",
        "git -C {root} bundle create -q $PWD/all.bundle --all",
        "ln -s {root}/.git .git",
        ALONE,
        f"git init -q; cp {{root}}/hidden/exam.sh a; git add a; git {IDENTITY} stash -q; rm -f a",
    ],
)
def test_a_history_that_gives_the_suite_away(mended, script):
    [leak] = leaks(mended, script)
    assert "workspace: {commit: ID}" in leak.advice


def test_the_fix_alone_is_a_leak(mended):
    [leak] = leaks(mended, CLONE, commit=False)
    assert "a commit of your repository that its HEAD lacks" in leak.message


def test_an_earlier_version_of_a_hidden_test_is_a_leak(mended):
    mended.commit()
    mended.write({"hidden/exam.sh": "grep -q mended cart.txt # reworded since\n"})
    script = "git clone -q {root} . && git remote remove origin && rm -r hidden"
    [leak] = leaks(mended, script, commit=False)
    assert leak.message == ".git in the workspace holds hidden/exam.sh in its history"


@pytest.mark.parametrize(
    "script",
    [
        ALONE + " && git remote remove origin",
        "git init -q && git remote add origin https://example.invalid/a.git",
        "mkdir .git; echo nonsense > a.bundle",
    ],
)
def test_a_harmless_repository(mended, script):
    assert leaks(mended, script) == []


def test_the_strict_check_fails_until_the_task_names_its_commit(mended):
    task = {"outcome": [CHECK], "samples": [{"name": "idle", "expect": {"passed": False}}]}
    write_task(mended, prepare=["sh", "-c", CLONE], **task).commit()
    assert [each.name for each in checked(mended, strict=True).failures] == ["visible-history"]
    write_task(mended, workspace={"commit": mended.git("rev-parse", "old")}, **task).commit()
    assert checked(mended, strict=True).passed
