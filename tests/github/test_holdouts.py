"""What the action makes public holds no text of a holdout task."""

import pytest

from passgate.running.recordings import read_recordings
from support.actions import suite
from support.agents import bot
from support.gating import LIVE
from support.provider import FakeProvider
from support.shop import CODE, model, tasks

CHECK = "outcome: [{type: regex, value: '(SECRET'}]"
TEMPLATE = """
rows: rows.csv
template: {id: a, prompt: b, split: '{{split}}', outcome: [{type: regex, value: '{{value}}'}]}
"""


def published(ran, github):
    files = [path.read_text() for path in ran.folder.iterdir()]
    return "".join([ran.log, ran.summary, *files, github.comment()])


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
def test_a_mistake_in_a_holdout_task_shows_only_its_place(hosted, github, text, place):
    hosted.push_main(suite())
    files = {"tasks/b.yaml": text, "rows.csv": "split,value\nholdout,(SECRET\n"}
    ran = hosted.ci(hosted.push_pull(files))
    assert (ran.code, place in github.comment()) == (2, True)
    assert "SECRET" not in published(ran, github)
    refresh = hosted.ci(hosted.push_main(files))
    assert (refresh.code, "SECRET" in published(refresh, github)) == (2, False)


def test_a_mistake_in_the_task_beside_it_is_quoted(hosted, github):
    hosted.push_main(suite())
    text = f"- {{id: a, prompt: b, {CHECK}}}\n- {{id: c, split: holdout}}"
    hosted.ci(hosted.push_pull({"tasks/b.yaml": text}))
    assert "(SECRET" in github.comment()


def test_a_refresh_in_shards_uploads_no_recording_of_a_holdout_task(hosted):
    *shown, hidden = tasks()
    files = bot("function", CODE, baseline={"trials": 6}) | {".gitignore": "__pycache__"}
    event = hosted.push_main(files | {"tasks/all.yaml": [*shown, hidden | {"split": "holdout"}]})
    with FakeProvider(model) as provider:
        shard = hosted.ci(event, "--shard", "1/1", env=provider.env())
        recordings = read_recordings(*shard.folder.glob("*.recordings"))
        assert {each.task for each in recordings} == {task["id"] for task in shown}
        last = hosted.ci(event, "--artifacts", shard.folder, env=provider.env())
        assert last.outputs["verdict"] == "refreshed"

        provider.requests.clear()
        ran = hosted.ci(hosted.push_pull({"a.txt": "b"}, labels=[LIVE]), env=provider.env())
    assert ran.outputs["verdict"] == "pass"
    assert provider.requests
