import pytest

from passgate.grading import over_budget
from passgate.records import Evidence, Usage
from support.grading import grade, reason, suite_at, tool, write_task

FUNCTIONS = """
    import os, sys, time

    def whole(evidence, word):
        print("noise"); print("noise", file=sys.stderr)
        assert "EVAL_API_KEY" not in os.environ
        seen = [evidence.response, evidence["tools"][0].args.x, open("a.txt").read()]
        return seen + [evidence.prompt, list(evidence.files)] == [word, 1, "a", "Do it.", ["new"]]

    def explains(evidence): return False, "too short"
    def refuses(evidence): return False
    def process(evidence): return False, str(os.getpid())
    def raises(evidence): assert False, "oops"
    def dies(evidence): os._exit(0)
    def hangs(evidence): time.sleep(60)
    def forgets(evidence): pass
    def scores(evidence): return 1
    def words(evidence): return "False"
    def swaps(evidence): return "fine", True
"""
KEPT_CLIENT = {
    "evals/__init__.py": "",
    "evals/client.py": """
        import asyncio, socket

        class Client:
            streams = None

            async def echo(self, line):
                if not self.streams:
                    ends = socket.socketpair()
                    self.streams = [await asyncio.open_connection(sock=each) for each in ends]
                (_, writer), (reader, _) = self.streams
                writer.write(line)
                return await reader.readline()
    """,
    "evals/kept.py": """
        from .client import Client

        client = Client()

        async def ask(evidence):
            return await client.echo(b"hi\\n") == b"hi\\n"
    """,
}
YES = {"type": "equals", "value": "yes"}


@pytest.fixture
def python(scratch):
    scratch.write({"checks.py": FUNCTIONS})
    return lambda name, **keys: {"type": "python", "function": f"checks.py:{name}", **keys}


def test_the_three_aspects_are_graded_apart(scratch):
    looked = [{"type": "tool_called", "name": "look"}]
    fields = grade(scratch, YES, response="yes", behavior=looked).fields()
    assert [fields[key] for key in ("outcome", "behavior", "constraints")] == [True, False, True]
    assert fields["status"] == "fail"
    assert fields["reasons"] == ["behavior: expected a successful call to look, got no call"]


def test_a_python_check_gets_the_evidence_and_the_workspace_but_no_key(scratch, python):
    scratch.env["EVAL_API_KEY"] = "secret"
    trial = {
        "tools": [tool("f", x=1)],
        "files": {"a.txt": "a"},
        "act": lambda workspace: (workspace / "new").touch(),
    }
    check = python("whole", args={"word": "hi"})
    assert reason(scratch, check, response="hi", **trial) is None
    assert "returned False" in reason(scratch, check, response="ho", **trial)


def test_python_checks_give_reasons_and_share_a_worker(scratch, python):
    result = grade(scratch, python("explains"), python("process"), python("process"))
    assert result.reasons[0] == "outcome: checks.py:explains: too short"
    assert result.reasons[1] == result.reasons[2]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("raises", "raised AssertionError: oops"),
        ("hangs", "did not return within"),
    ],
)
def test_a_broken_python_check_is_a_grader_error(scratch, python, name, words):
    check = python(name, timeout=0.3 if name == "hangs" else 30)
    result = grade(scratch, check, YES, response="yes")
    assert (result.status, result.error.kind) == ("error", "grader")
    assert words in result.error.message
    assert result.fields()["outcome"] is None


@pytest.mark.parametrize(
    "check",
    [
        {"type": "regex", "value": "(a|aa)+$"},
        {"type": "file", "path": "a.txt", "regex": "(a|aa)+$"},
        {"type": "json_schema", "schema": {"pattern": "(a|aa)+$"}},
    ],
)
def test_a_pattern_that_would_never_end_is_a_grader_error(scratch, monkeypatch, check):
    monkeypatch.setattr("passgate.host.patterns.SECONDS", 0.05)
    text = "a" * 99 + "!"
    result = grade(scratch, check, response=f'"{text}"', files={"a.txt": text})
    assert (result.status, result.error.kind) == ("error", "grader")
    assert "took over 0.05 s" in result.error.message


def test_a_python_check_must_give_a_ruling(scratch, python):
    *odd, number = grade(scratch, *map(python, ("forgets", "words", "swaps", "scores"))).checks
    assert [each.state for each in (*odd, number)] == ["error"] * 4
    assert all("must return a bool" in each.reason for each in odd)
    assert "give the check a `threshold`" in number.reason


def test_an_async_check_keeps_its_modules_client_and_imports_its_neighbours(scratch):
    scratch.write(KEPT_CLIENT)
    check = {"type": "python", "function": "evals/kept.py:ask"}
    assert [each.state for each in grade(scratch, check, check).checks] == ["held"] * 2


def test_a_known_failure_stands_when_another_check_errors(scratch, python):
    result = grade(scratch, python("dies"), python("refuses"))
    assert (result.status, result.error) == ("fail", None)
    assert [check.state for check in result.checks] == ["error", "failed"]


def test_a_workspace_that_the_agent_removed_is_its_failure(scratch, python):
    assert grade(scratch, python("refuses"), act=lambda path: path.rmdir()).status == "fail"


def test_budgets(scratch):
    budget = {"tool_calls": 1, "tokens": 1000, "seconds": 2}
    task = suite_at(write_task(scratch, outcome=[YES], budget=budget)).tasks["t"]
    one, two = (Evidence(tools=[tool("f")] * number) for number in (1, 2))
    assert over_budget(task, one, Usage(input_tokens=1000), 2) == []
    assert over_budget(task, one, None, 0) == []
    assert over_budget(task, two, Usage(input_tokens=1000, output_tokens=1), 2.5) == [
        "tool calls: 2, over the budget of 1",
        "tokens: 1,001, over the budget of 1,000",
        "seconds: 2.5, over the budget of 2",
    ]


@pytest.mark.parametrize("first", ["type", "additionalProperties", "unevaluatedProperties"])
def test_a_schemas_pattern_for_keys_is_bounded_too(scratch, monkeypatch, first):
    monkeypatch.setattr("passgate.host.patterns.SECONDS", 0.05)
    schema = {first: "object" if first == "type" else False, "patternProperties": {"(a|aa)+$": {}}}
    check = {"type": "json_schema", "schema": schema}
    assert "took over" in grade(scratch, check, response=f'{{"{"a" * 99}!": 1}}').error.message
