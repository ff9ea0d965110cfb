"""A command agent as a process: its input, environment, endings and reported calls."""

import json

import pytest

from passgate.agents.reported import read_reported
from passgate.errors import AgentFailure, UsageError
from passgate.records import ErrorKind, ToolCall
from support.agents import Rig, command_rig, step
from support.echo import alive, wait_until

REPORT = "open(os.environ['PASSGATE_EVIDENCE'], 'a').write"


def test_it_starts_in_the_workspace_with_the_prompt_and_needs_no_key(scratch):
    code = "print(json.dumps([os.getcwd(), sys.stdin.read(), *sys.argv[1:], os.listdir()]))"
    rig = command_rig(scratch, code, arguments=["{prompt}", "{workspace}/{other}", "{}"])
    rig.prompt = "Keep {root} and $(date) as text, naïvely."
    attempt = rig.live()
    here = str(rig.workspace)
    expected = [here, rig.prompt, rig.prompt, here + "/{other}", "{}", []]
    assert json.loads(attempt.evidence.response) == expected
    assert (attempt.failure, attempt.error, attempt.usage) == (None, None, None)


def test_without_a_model_it_is_never_run_offline(scratch):
    with pytest.raises(UsageError, match="only with --live"):
        command_rig(scratch, "pass").scripted("x")


def test_the_gateways_address_needs_a_model(scratch):
    with pytest.raises(UsageError, match="needs a `model`"):
        command_rig(scratch, "pass", arguments=["{base_url}"]).live()


@pytest.mark.parametrize(("model", "gets_key"), [(None, True), ({"api_key_env": "MY_KEY"}, False)])
def test_only_what_is_named_is_passed_and_never_a_models_key(scratch, model, gets_key):
    rig = command_rig(scratch, "print(*os.environ)", model=model, env=["MINE", "MY_KEY"])
    env = {"MINE": "1", "MY_KEY": "k", "GITHUB_TOKEN": "t", "OTHER": "2"}
    attempt = rig.scripted(env=env) if model else rig.live(env)
    seen = set(attempt.evidence.response.split()) & env.keys()
    assert seen == ({"MINE", "MY_KEY"} if gets_key else {"MINE"})


@pytest.mark.parametrize(
    ("code", "says", "crashed"),
    [
        ("sys.exit('it went wrong')", "exited with 1: it went wrong", True),
        ("os.kill(os.getpid(), 9)", "signal 9", True),
        ("while True: print('x' * 9999)", "printed more than 1 MB", False),
    ],
)
def test_these_endings_are_failures(scratch, code, says, crashed):
    attempt = command_rig(scratch, code, error_patterns=["database is down"]).live()
    assert says in attempt.failure
    assert (attempt.crashed, attempt.error) == (crashed, None)


@pytest.mark.parametrize("code", ["sys.exit(75)", "sys.exit('the database is down')"])
def test_these_endings_are_errors(scratch, code):
    attempt = command_rig(scratch, code, error_patterns=["database is down"]).live()
    assert (attempt.error.kind, attempt.failure, attempt.crashed) == (ErrorKind.RUNNER, None, False)


def test_a_command_that_cannot_start_is_an_error_with_a_hint(scratch):
    config = {"agent": {"type": "command", "command": ["./agent.sh"]}}
    error = Rig(scratch, config, {"agent.sh": ""}).live().error
    assert error.kind is ErrorKind.RUNNER
    assert "cannot start ./agent.sh" in error.message and "{root}/agent.sh" in error.message


def test_a_timeout_ends_the_agents_children_too(scratch):
    command = ["sh", "-c", "(sleep 60; touch late) & echo $! > child; wait"]
    rig = Rig(scratch, {"agent": {"type": "command", "command": command}})
    attempt = rig.live(timeout=0.5)
    assert (attempt.failure, attempt.crashed) == ("the agent timed out after 0.5 s", False)
    assert attempt.timed_out
    wait_until(lambda: not alive((rig.workspace / "child").read_text().strip()))


def test_reported_calls_are_evidence(scratch):
    lines = (
        '\ufeff{"name": "a", "args": {"x": 1}, "result": "{\\"y\\": 2}"}\r\n\r\n'
        '{"name": "b", "args": "{\\"x\\": 2}", "is_error": true, "extra": 1}'
    )
    attempt = command_rig(scratch, f"{REPORT}({lines!r})").live()
    assert attempt.evidence.tools == [
        ToolCall(name="a", args={"x": 1}, result={"y": 2}),
        ToolCall(name="b", args={"x": 2}, is_error=True),
    ]


@pytest.mark.parametrize(
    ("rest", "says"),
    [
        ("'{\"name\": '", "line 2 of PASSGATE_EVIDENCE"),
        ("'[1]'", "a JSON object with a `name`"),
        ("'[' * 100_000", "line 2 of"),
        ('\'{"name": "b", "is_error": "false"}\'', "true or false"),
    ],
)
def test_a_bad_line_is_named_and_the_calls_before_it_stay(scratch, rest, says):
    attempt = command_rig(scratch, f'{REPORT}(\'{{"name": "a"}}\\n\' + {rest})').live()
    assert says in attempt.failure
    assert [call.name for call in attempt.evidence.tools] == ["a"]


@pytest.mark.parametrize(
    ("line", "most", "says"), [('{"name": "a"}\n', 10_000, "10,000 calls"), (" ", 2**23, "8 MB")]
)
def test_so_much_may_be_reported_and_no_more(tmp_path, line, most, says):
    (file := tmp_path / "evidence").write_text(line * most)
    assert len(list(read_reported(file))) == (most if line.strip() else 0)
    file.write_text(line * (most + 1))
    with pytest.raises(AgentFailure, match=f"more than {says}"):
        list(read_reported(file))


def test_a_huge_evidence_file_is_refused(scratch):
    code = "os.truncate(os.environ['PASSGATE_EVIDENCE'], 10**10)"
    assert "more than 8 MB" in command_rig(scratch, code).live().failure


def test_a_call_both_seen_and_reported_counts_once_as_reported(scratch):
    code = f"""
        first = ask("hi")
        {REPORT}('{{"name": "a", "args": {{"x": 1}}, "is_error": true}}\\n{{"name": "own"}}')
        ask("hi", first, result(first, "looks fine"))
    """
    tools = command_rig(scratch, code, model={}).scripted(step("a", x=1)).evidence.tools
    assert [(call.name, call.is_error) for call in tools] == [("a", True), ("own", False)]
