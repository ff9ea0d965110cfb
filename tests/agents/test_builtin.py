"""The builtin loop and its tools, driven by a script."""

import pytest

from passgate.records import ErrorKind, Role, Usage
from support.agents import APIS, Rig, step

TOOLS = """
    import os, time

    def look(file: str, deep: bool = False):
        "Look at a file."
        print("noise")
        return {"file": file, "text": open(file).read()}

    def variable(name: str):
        return os.environ.get(name)

    def nap(seconds: float):
        time.sleep(seconds)

    def die():
        os._exit(1)

    def half_an_emoji():
        return "\\ud83d"
"""


@pytest.fixture
def rig(scratch):
    return Rig(scratch, {"agent": {}})


def with_tools(scratch, *names, **agent):
    tools = [name if name == "shell" else f"tools.py:{name}" for name in names]
    return Rig(scratch, {"agent": {"tools": tools} | agent}, {"tools.py": TOOLS})


def test_the_loop_stops_when_no_tool_is_called(rig):
    attempt = rig.scripted("first", "never reached")
    assert (attempt.evidence.response, attempt.evidence.tools) == ("first", [])
    assert (attempt.failure, attempt.error, attempt.usage) == (None, None, Usage())


@pytest.mark.parametrize("api", APIS)
def test_each_result_is_paired_with_its_call_and_an_error_is_marked(scratch, api):
    rig = Rig(scratch, {"agent": {"system": "Be brief."}, "model": {"api": api}})
    rig.files = {"a": "one", "b": "Error: only text"}
    calls = [{"name": "read_file", "args": {"path": path}} for path in ("a", "none", "b")]
    evidence = rig.scripted({"calls": calls}, "done").evidence
    assert [(call.args["path"], call.result, call.is_error) for call in evidence.tools] == [
        ("a", "one", False),
        ("none", "Error: none: No such file or directory", True),
        ("b", "Error: only text", False),
    ]
    roles = [Role.SYSTEM, Role.USER, *[Role.CALL] * 3, *[Role.RESULT] * 3, Role.ASSISTANT]
    assert [message.role for message in evidence.transcript] == roles


def test_a_script_that_runs_out_ends_the_turn(rig):
    attempt = rig.scripted(step("write_file", path="new/a", content="x"))
    assert (attempt.evidence.response, attempt.failure) == ("", None)
    assert (rig.workspace / "new/a").read_text() == "x"


def test_running_out_of_turns_is_a_failure(scratch):
    rig = Rig(scratch, {"agent": {"max_turns": 2}})
    attempt = rig.scripted(*[step("read_file", path="a")] * 3)
    assert ("ran out of turns" in attempt.failure, attempt.timed_out) == (True, False)
    assert len(attempt.evidence.tools) == 2


@pytest.mark.parametrize(
    ("bad", "says"),
    [
        (step("teleport"), "no tool 'teleport'"),
        (step("shell", command="true"), "no tool 'shell'"),
        (step("read_file", file="a"), "these strings: path"),
        (step("read_file", path=3), "these strings: path"),
        (step("read_file", path="a\0"), "null"),
        (step("read_file", path="x" * 5000), "too long"),
        (step("read_file", path="."), "not a file"),
        (step("read_file", path="big"), "larger than 256 KB"),
        (step("edit_file", path="a", old="x", new="y"), "occurs 2 times"),
        (step("edit_file", path="a", old="z", new="y"), "occurs 0 times"),
    ],
)
def test_a_bad_call_comes_back_as_a_tool_error_and_the_loop_goes_on(rig, bad, says):
    rig.files = {"a": "xx", "big": "x" * 300_000}
    attempt = rig.scripted(bad, "done", tools=["read_file", "edit_file"])
    (call,) = attempt.evidence.tools
    assert call.is_error and says in call.result
    assert (attempt.evidence.response, attempt.failure, attempt.error) == ("done", None, None)


def test_an_edit_keeps_the_other_bytes(rig):
    rig.files = {"a": "one\r\ntwo\r\n"}
    rig.scripted(step("edit_file", path="a", old="two", new="2"))
    assert (rig.workspace / "a").read_bytes() == b"one\r\n2\r\n"


def test_file_tools_stay_inside_the_workspace(rig, tmp_path):
    outside = tmp_path / "outside"
    outside.write_text("private")
    attempt = rig.scripted(
        step("shell", command="ln -s ../outside link; ln -s .. up; ln -s ../new gone; mkfifo pipe"),
        *[step("read_file", path=p) for p in ("../outside", str(outside), "link", "pipe")],
        *[step("write_file", path=p, content="x") for p in ("link", "up/new", "gone", "pipe")],
    )
    assert [call.is_error for call in attempt.evidence.tools] == [False] + [True] * 8
    assert outside.read_text() == "private"
    assert not (tmp_path / "new").exists()


def test_the_shell_reports_output_and_failure_within_limits(rig):
    good, bad, endless = rig.scripted(
        step("shell", command="echo out; echo err >&2"),
        step("shell", command="echo why; exit 3"),
        step("shell", command="yes"),
    ).evidence.tools
    assert (good.result, good.is_error) == ("out\nerr\n", False)
    assert (bad.result, bad.is_error) == ("Error: the command exited with 3\nwhy", True)
    assert endless.is_error and "printed more than" in endless.result
    assert len(endless.result) < 31_000


def test_a_timeout_is_a_failure_and_the_unfinished_call_stays_attempted(rig):
    attempt = rig.scripted(step("shell", command="sleep 60"), timeout=0.2)
    assert (attempt.failure, attempt.error) == ("the agent timed out after 0.2 s", None)
    assert (attempt.timed_out, attempt.crashed) == (True, False)
    assert [(call.name, call.is_error) for call in attempt.evidence.tools] == [("shell", True)]


def test_a_python_tool_runs_in_the_workspace_and_may_raise(scratch):
    rig = with_tools(scratch, "look", "half_an_emoji")
    rig.files = {"a": "one"}
    attempt = rig.scripted(
        step("look", file="a"), step("look", file="b"), step("look"), step("half_an_emoji"), "done"
    )
    good, raised, incomplete, emoji = attempt.evidence.tools
    assert good.result == {"file": "a", "text": "one"}
    assert raised.is_error and "FileNotFoundError" in raised.result
    assert incomplete.is_error and "'file'" in incomplete.result
    assert (emoji.result, attempt.failure, attempt.error) == ("?", None, None)


@pytest.mark.parametrize(
    ("call", "says"),
    [
        (step("nap", seconds=60), "did not return"),
        (step("die"), "ended"),
        (step("gone"), "no function gone"),
    ],
)
def test_a_broken_python_tool_is_a_grader_error(scratch, call, says):
    attempt = with_tools(scratch, call["calls"][0]["name"]).scripted(call, timeout=1)
    assert (attempt.error.kind, attempt.failure) == (ErrorKind.GRADER, None)
    assert says in attempt.error.message


def test_tools_see_what_is_passed_but_never_the_key(scratch):
    rig = with_tools(scratch, "variable", "shell", env=["EVAL_API_KEY", "COPY", "MINE"])
    env = {"EVAL_API_KEY": "a-real-key", "COPY": "a-real-key", "MINE": "yes", "GITHUB_TOKEN": "t"}
    calls = [step("variable", name=name) for name in env] + [step("shell", command="env")]
    *values, listing = [call.result for call in rig.scripted(*calls, env=env).evidence.tools]
    assert values == [None, None, "yes", None]
    assert "MINE=yes" in listing and "a-real-key" not in listing


def test_an_async_tool_keeps_one_loop_and_imports_its_neighbours(scratch):
    code = """
        import asyncio
        from .loops import SEEN

        async def loops():
            SEEN.add(asyncio.get_running_loop())
            return len(SEEN)
    """
    files = {"kit/__init__.py": "", "kit/loops.py": "SEEN = set()", "kit/tools.py": code}
    rig = Rig(scratch, {"agent": {"tools": ["kit/tools.py:loops"]}}, files)
    attempt = rig.scripted(step("loops"), step("loops"), "done")
    assert [call.result for call in attempt.evidence.tools] == [1, 1]


def test_the_builtin_tools_take_so_much_and_no_more(rig):
    rig.files = {"fits": "x" * 256 * 1024, "long": "x" * (256 * 1024 + 1)}
    reads = [step("read_file", path=name) for name in rig.files]
    commands = [step("shell", command="#" * length) for length in (30_000, 30_001)]
    prints = [step("shell", command=f"head -c {length} fits") for length in (30_000, 30_001)]
    calls = rig.scripted(*reads, *commands, *prints).evidence.tools
    assert [call.is_error for call in calls[:4]] == [False, True] * 2
    assert ["left out" in call.result for call in calls[4:]] == [False, True]
