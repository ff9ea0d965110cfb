import asyncio
import os

import pytest

from passgate.errors import RunnerError
from passgate.host.deadline import Deadline
from passgate.host.process import OUTPUT_LIMIT, run_process
from support.echo import alive, wait_until


def shell(script, folder, seconds=30, stdin=""):
    deadline = Deadline(seconds)
    argv = ["sh", "-c", script]
    return asyncio.run(
        run_process(argv, cwd=folder, env=os.environ, deadline=deadline, stdin=stdin)
    )


def test_it_gets_its_input_and_gives_both_outputs(tmp_path):
    done = shell("cat; echo oops >&2; exit 4", tmp_path, stdin="héllo")
    assert (done.stdout, done.stderr, done.ending()) == ("héllo", "oops\n", "exited with 4")


def test_input_that_is_never_read_is_no_fault(tmp_path):
    assert shell("true", tmp_path, stdin="x" * 1_000_000).ok


def test_a_timeout_ends_the_whole_group_and_keeps_the_output(tmp_path):
    done = shell("sleep 60 & echo $!; wait", tmp_path, seconds=0.5)
    assert done.ending() == "timed out"
    wait_until(lambda: not alive(int(done.stdout)))


def test_a_background_child_neither_holds_it_up_nor_outlives_it(tmp_path):
    done = shell("sleep 600 & echo $!", tmp_path)
    assert done.ok
    wait_until(lambda: not alive(int(done.stdout)))


def test_endless_output_is_stopped_at_the_limit(tmp_path):
    done = shell("yes", tmp_path)
    assert (done.ok, done.ending(), len(done.stdout)) == (
        False,
        "printed more than 1 MB",
        OUTPUT_LIMIT,
    )


def test_only_the_end_of_standard_error_is_kept(tmp_path):
    done = shell("yes | head -c 3000000 >&2; echo last >&2", tmp_path)
    assert done.ok
    assert len(done.stderr) == OUTPUT_LIMIT
    assert done.last_words().endswith("last")


def test_a_command_that_cannot_start_is_the_runners_error(tmp_path):
    with pytest.raises(RunnerError, match="cannot start no-such-program: No such file"):
        asyncio.run(run_process(["no-such-program"], cwd=tmp_path, env={}, deadline=Deadline(5)))


def test_paused_time_is_not_counted_and_the_rest_still_is():
    reached = []

    async def wait():
        deadline = Deadline(0.5)
        async with deadline.running():
            with deadline.paused():
                with deadline.paused():
                    await asyncio.sleep(0.1)
                await asyncio.sleep(0.6)
            reached.append("the end of the pause")
            await asyncio.sleep(60)

    with pytest.raises(TimeoutError):
        asyncio.run(wait())
    assert reached == ["the end of the pause"]


@pytest.mark.parametrize("more", [0, 1])
def test_output_may_be_as_long_as_the_limit(tmp_path, more):
    assert shell(f"head -c {2**20 + more} /dev/zero", tmp_path).flooded == more
