"""Each limit of grading takes what lies at it, and refuses the next step."""

import asyncio
import os

import pytest

from passgate.grading.json_text import NotJson, parse_json
from passgate.grading.phrases import readable_text
from passgate.grading.quoting import listing
from passgate.running import workspace as workspaces
from passgate.running.setting_up import open_workspace
from support.grading import examine, grade, reason, suite_at, write_task
from support.provider import FakeProvider

MB = 2**20
JUDGE = {"type": "judge", "rubric": "It is polite."}
FULL_MARKS = '{"score": 5}'


def test_the_depth_of_json():
    assert parse_json("[" * 100 + "]" * 100)
    with pytest.raises(NotJson, match="deeper than 100"):
        parse_json("[" * 101 + "]" * 101)


@pytest.mark.parametrize("more", [0, 1])
def test_the_size_of_a_checked_file(scratch, more):
    def act(workspace):
        os.truncate(workspace / "a", 10 * MB + more)

    check = {"type": "file", "path": "a", "regex": "^x"}
    assert ("at most 10 MB" in str(reason(scratch, check, files={"a": "x"}, act=act))) == more


def test_the_length_of_a_number_and_the_words_for_its_size(scratch):
    one = {"type": "number", "value": 1}
    assert reason(scratch, one, response="1." + "0" * 198) is None
    assert reason(scratch, one, response="1." + "0" * 199)
    said = "1e10 hundred, 1e9 thousand, 1e6 million, 1e3 billion, 1 trillion"
    assert reason(scratch, one | {"value": 1e12, "which": "every"}, response=said) is None


@pytest.mark.parametrize("more", [0, 1])
def test_what_the_judge_is_shown_and_what_is_read_of_its_reply(scratch, more):
    with FakeProvider(FULL_MARKS + "x" * (20_000 - len(FULL_MARKS) + more)) as provider:
        result = grade(scratch, JUDGE, response="x" * (30_000 + more), env=provider.env())
    assert ("more characters" in str(provider.requests[0].body)) == more
    assert (result.status, len(provider.requests)) == (("error", 3) if more else ("pass", 1))


@pytest.mark.parametrize("more", [0, 1])
def test_the_length_of_a_judged_conversation(scratch, more):
    prompt = "x" * (400_000 - len(str([{"user": ""}, {"agent": ""}])) + more)
    with FakeProvider(FULL_MARKS) as provider:
        result = grade(scratch, JUDGE | {"sees": "conversation"}, prompt=prompt, env=provider.env())
    assert result.status == ("error" if more else "pass")


def test_the_length_of_a_reason_and_of_a_list(scratch):
    scratch.write({"c.py": "def f(evidence): return False, 'x' * 2000"})
    (check,) = grade(scratch, {"type": "python", "function": "c.py:f"}).checks
    assert len(check.reason.rstrip("…")) in (999, 1000)
    assert [listing(list(each)) for each in ("abcde", "abcdef")] == [
        "a, b, c, d, e",
        "a, b, c, d, e and 1 more",
    ]


def test_how_much_of_a_file_is_searched(tmp_path):
    (tmp_path / "a").write_text("x" * MB + "y")
    assert readable_text(tmp_path / "a") == "x" * MB


@pytest.mark.parametrize(("length", "leaks"), [(19, False), (20, True)])
def test_the_shortest_hidden_test_that_can_leak(scratch, length, leaks):
    scratch.write({"hidden/exam": "x" * length})
    check = {"type": "command", "run": "true", "hidden": "hidden"}
    findings = examine(write_task(scratch, outcome=[check], prompt="x" * length)).findings
    assert any(each.kind == "leak" for each in findings) is leaks


@pytest.mark.parametrize("more", [0, 1])
@pytest.mark.parametrize(("limit", "size"), [("KEPT", MB), ("PREPARED", 100)])
def test_the_text_that_is_kept_of_changed_files(scratch, monkeypatch, limit, size, more):
    if limit == "PREPARED":
        monkeypatch.setattr(workspaces, "PREPARED_TEXT_LIMIT", size)
    prepare = ["sh", "-c", f"head -c {size + more} /dev/zero > a"]
    suite = suite_at(write_task(scratch, outcome=[{"type": "no_tools"}], prepare=prepare))

    async def change():
        async with open_workspace(suite.project, suite.tasks["t"]) as workspace:
            workspace.write({"a": "x" * (MB + more)})
            return await workspace.changes(), await workspace.originals(["a"])

    changes, originals = asyncio.run(change())
    assert (changes["a"].text is None, "a" not in originals) == (more, more)
