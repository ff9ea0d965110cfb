"""Reports name the types of another tool's assertions that tasks go without."""

import json

import pytest

from passgate.records import Split, TaskInfo
from passgate.reporting import Format, render
from passgate.reporting.comment import live_comment, offline_comment
from passgate.reporting.holdout import public_header
from support.echo import Echo, task
from support.reports import NOW, Rendered, checked, compared, edited, run

OUTCOMES = dict.fromkeys("abc", "PPPPPP")
HOSTILE = "@someone <img src=x> `[a](https://example.com)"


def reports(**tasks):
    return [
        run(OUTCOMES, tasks=tasks),
        checked(tasks=tasks),
        compared(OUTCOMES, OUTCOMES, tasks=tasks),
    ]


@pytest.mark.parametrize("command", ["run", "check"])
def test_a_task_file_reaches_the_report(scratch, command):
    keys = {"skipped": ["javascript"], "script": [{"text": "a"}]}
    Echo(scratch).tasks(*(task("a", **keys) | {"id": name} for name in "abc"))
    scratch.write({"passgate.yaml": {"agent": {}}})
    text = scratch.passgate(command, expect=0).stdout
    assert text.count("In 3 tasks from another tool's tests, this is left out: javascript.") == 1
    assert scratch.json(command)["skipped_assertions"] == {"javascript": ["a", "b", "c"]}


def test_the_comment_says_it_once_with_or_without_trials():
    _, check, comparison = reports(a=TaskInfo(skipped=["python", "javascript"]))
    live = (
        live_comment(e, NOW, check=check) for e in (comparison, edited(comparison, candidate=None))
    )
    for text in (*live, offline_comment(check)):
        assert text.count("this is left out: `javascript`, `python`.") == 1


def test_a_type_is_inert_and_a_holdout_tasks_is_withheld():
    held_out = TaskInfo(skipped=["secret-type"], split=Split.HOLDOUT)
    found = reports(a=TaskInfo(skipped=[HOSTILE]), b=held_out)
    for report in found:
        page = Rendered(render(report, Format.MARKDOWN, now=NOW))
        assert "In 2 tasks from another" in page.prose
        assert (HOSTILE in page.code, "(withheld)" in page.code) == (True, True)
        assert "secret-type" not in render(report, Format.JSON, now=NOW, public=True)
    assert public_header(found[0].header).tasks["b"].skipped == ["(withheld)"]


def test_json_keeps_them_apart_from_the_checks_that_were_not_applied():
    summary = run(OUTCOMES, tasks={"a": TaskInfo(skipped=["javascript"])})
    summary = edited(summary, tasks={"a": edited(summary.tasks["a"], skipped=["judge: offline"])})
    fields = json.loads(render(summary, Format.JSON, now=NOW))
    assert fields["results"]["a"]["skipped"] == ["judge: offline"]
    assert fields["skipped_assertions"] == {"javascript": ["a"]}
