"""A temporary folder without room is named. A limit on the size of files stands in for one."""

import logging
import resource
import tempfile
from contextlib import contextmanager

import pytest
from click.testing import CliRunner

from passgate.cli.exits import Commands
from passgate.cli.results import import_
from passgate.errors import RunnerError
from support.agents import Rig, step
from support.grading import grade

LONG = "x" * 2_000_000


@pytest.fixture
def small(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    @contextmanager
    def limited():
        before = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(LONG) // 2, before[1]))
        try:
            yield f"temporary files go to {tmp_path} (TMPDIR)"
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)

    return limited


def test_by_a_command(scratch, small, monkeypatch):
    scratch.write({"t.csv": f"task,outcome,reason\na,fail,{LONG}"})
    monkeypatch.chdir(scratch.root)
    # The command would leave its handler there.
    monkeypatch.setattr(logging.getLogger("passgate"), "handlers", [])
    with small() as named:
        done = CliRunner().invoke(Commands(commands=[import_]), ["import", "t.csv", "--out", "r"])
    assert (done.exit_code, named in done.output) == (3, True)


def test_by_a_workspace(scratch, small):
    scratch.write({"seed/a": LONG})
    with small(), pytest.raises(RunnerError, match=f"{tempfile.tempdir}/passgate-"):
        grade(scratch, {"type": "no_tools"}, workspace="seed")


def test_by_a_tool(scratch, small):
    rig = Rig(scratch, {"agent": {}})
    with small() as named:
        attempt = rig.scripted(step("write_file", path="a", content=LONG))
    assert named in attempt.error.message
