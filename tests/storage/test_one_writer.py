"""A run file has one writer at a time."""

import signal

import pytest

from passgate.errors import InputError
from passgate.records import RunHeader
from passgate.running.journal import open_journal
from passgate.storage.runfile import Output, write_run
from support.agents import run_suite
from support.echo import Echo, lines_of, wait_until
from support.forked import start_forked

HEADER = RunHeader(source="live")


def test_no_command_writes_the_file_of_a_running_run(scratch):
    echo = Echo(scratch, tasks=2, run={"concurrency": 1, "trials": 1})
    other, run = run_suite(scratch).path, ("run", "--live", "--out", "run.jsonl")
    merge, regrade = ((e, other, "--out", "run.jsonl", "--overwrite") for e in ("merge", "regrade"))
    echo.calls()
    echo.set_world("hold", 1)
    with start_forked(scratch, *run) as running:
        wait_until(lambda: lines_of(echo.world / "held"))
        before = (scratch.root / "run.jsonl").read_bytes()
        for words in (merge, regrade, (*run, "--resume")):
            said = scratch.passgate(*words, expect=2).stderr
            assert "run.jsonl: another passgate is writing" in said
        assert (scratch.root / "run.jsonl").read_bytes() == before
        running.stop(signal.SIGTERM)
    scratch.passgate(*merge, expect=0)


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
