"""What the action makes public holds no text of a holdout task."""

import pytest

from passgate.errors import InputError
from passgate.github.folder import ResultsFolder
from passgate.recordings.file import read_recordings, write_recordings
from passgate.recordings.packed import Packed
from passgate.records import Recording, Reuse, RunHeader, Split, TaskInfo
from passgate.reporting.holdout import public_error
from passgate.running.suites import open_suite
from passgate.storage.runfile import stream_run, write_run
from support.actions import suite
from support.reports import edited, trial

CHECK = "outcome: [{type: regex, value: '(SECRET'}]"
TEMPLATE = """
rows: rows.csv
template: {id: a, prompt: b, split: '{{split}}', outcome: [{type: regex, value: '{{value}}'}]}
"""


def told(scratch, text):
    scratch.write(suite() | {"tasks/b.yaml": text, "rows.csv": "split,value\nholdout,(SECRET\n"})
    with pytest.raises(InputError) as raised:
        open_suite(scratch.root / "passgate.yaml", scratch.env)
    return public_error(raised.value)


@pytest.mark.parametrize(
    ("text", "place"),
    [
        (f"{{id: a, prompt: b, split: holdout, {CHECK}}}", "b.yaml:1"),
        (f"{{id: a, prompt: b, split: Held-out, {CHECK}}}", "b.yaml:1"),
        ("split: holdout\nprompt: *SECRET\n", "b.yaml:2"),
        (TEMPLATE, "rows.csv:2"),
    ],
    ids=["check", "split", "syntax", "row"],
)
def test_a_mistake_in_a_holdout_task_shows_only_its_place(scratch, text, place):
    message = told(scratch, text)
    assert (place in message, "SECRET" in message) == (True, False)


def test_a_mistake_in_the_task_beside_it_is_quoted(scratch):
    assert "(SECRET" in told(
        scratch, f"- {{id: a, prompt: b, {CHECK}}}\n- {{id: c, split: holdout}}"
    )


def test_the_uploaded_run_keeps_a_holdout_tasks_results_and_none_of_its_text(tmp_path):
    hidden = TaskInfo(split=Split.HOLDOUT, tags=["refunds"], setup="5eed")
    infos = {"a": TaskInfo(source="the manual"), "b": edited(hidden, source="SECRET")}
    said = {"agent_failure": "SECRET", "over_budget": ["SECRET"], "unserved": ["GET /SECRET"]}
    reuse = Reuse(before="pass", replies=2, live_from="agent", step="SECRET", difference="SECRET")
    reuse = edited(reuse, number=3, moved=True, outdated=True)
    trials = [
        trial("a", 0, "F", "an open reason"),
        edited(trial("b", 0, "V", "SECRET"), reuse=reuse, scores={"care": 0.5}, **said),
        trial("b", 1, "E", "SECRET"),
    ]
    private, folder = tmp_path / "private.jsonl", ResultsFolder(tmp_path, "public.jsonl")
    write_run(private, RunHeader(source="live", tasks=infos), trials)
    recordings = (Recording(task=task, trial=0, status="pass", exchanges=[]) for task in "ab")
    write_recordings(private, map(Packed.of, recordings))
    folder.add_run(private)
    folder.add_recordings(private)

    assert "SECRET" not in folder.run_file.read_text()
    header, (shown, failed, errored) = stream_run(folder.run_file)
    assert (header.tasks, shown) == (infos | {"b": hidden}, trials[0])
    for name in (
        "task",
        "status",
        "violated",
        "gave_out",
        "scores",
        "usage",
        "duration",
        "touched",
        "is_unfit",
    ):
        assert getattr(failed, name) == getattr(trials[1], name)
    assert (failed.reuse.number, failed.reuse.moved) == (3, True)
    assert errored.error.kind == "provider"
    assert [each.task for each in read_recordings(tmp_path / "public.jsonl.recordings")] == ["a"]
