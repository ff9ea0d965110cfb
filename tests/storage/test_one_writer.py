"""A run file has one writer at a time."""

import subprocess
import sys

import pytest

from passgate.errors import InputError
from passgate.records import RunHeader
from passgate.running.journal import open_journal
from passgate.storage.runfile import Output, write_run
from support.echo import Echo, lines_of, wait_until

HEADER = RunHeader(source="live")


def test_no_command_replaces_the_file_of_a_running_run(scratch):
    echo = Echo(scratch, tasks=2, run={"concurrency": 1, "trials": 1})
    scratch.passgate("run", "--live", "--out", "other.jsonl", expect=0)
    echo.calls()
    echo.set_world("hold", 1)
    command = [sys.executable, "-m", "passgate", "run", "--live", "--out", "run.jsonl"]
    with subprocess.Popen(command, cwd=scratch.root, env=scratch.env) as running:
        try:
            wait_until(lambda: lines_of(echo.world / "held"))
            before = (scratch.root / "run.jsonl").read_bytes()
            for name in ("merge", "regrade"):
                done = scratch.passgate(name, "other.jsonl", "--out", "run.jsonl", "--overwrite")
                assert done.returncode == 2
                assert "run.jsonl: another passgate is writing" in done.stderr
            assert (scratch.root / "run.jsonl").read_bytes() == before
        finally:
            running.terminate()
    scratch.passgate("merge", "other.jsonl", "--out", "run.jsonl", "--overwrite", expect=0)


def test_no_run_starts_in_a_file_that_is_being_merged_into(tmp_path):
    path = tmp_path / "run.jsonl"

    def trials():
        with (
            pytest.raises(InputError, match="another passgate"),
            open_journal(Output(path), HEADER),
        ):
            pass
        yield from ()

    write_run(path, HEADER, trials())


def test_a_write_that_fails_leaves_nothing_behind(tmp_path):
    with pytest.raises(ZeroDivisionError):
        write_run(tmp_path / "run.jsonl", HEADER, (1 / each for each in [0]))
    assert list(tmp_path.iterdir()) == []
