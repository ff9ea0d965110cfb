"""200 real conversations of an airline's agent become tasks, and their scripts are run."""

import gzip
import json

import pytest

from support.agents import bot
from support.projects import SHARED, needs_shared

FILE = SHARED / "data/conversations/tau-airline.jsonl.gz"
CODE = """
    def reply(messages):
        while (said := ask(*messages)).get("tool_calls"):
            messages += [said, result(said, "done")]
        return said["content"] or ""
"""


def logged(messages):
    for each in messages:
        if each["role"] in ("user", "assistant") and (each["content"] or "").strip():
            yield each["role"], each["content"].strip()
        for call in each.get("tool_calls") or ():
            yield call["function"]["name"], json.loads(call["function"]["arguments"])


def transcribed(steps):
    for step in steps:
        if step["role"] == "call":
            yield step["tool"], json.loads(step["text"])
        elif step["role"] != "result" and step["text"].strip():
            yield step["role"], step["text"].strip()


@needs_shared
@pytest.mark.long
def test_every_transcript_keeps_every_speaker_and_call(drafts, scratch):
    tasks = drafts.tasks(FILE.read_bytes())
    scratch.write(bot("function", CODE)).passgate("run", "--out", "r", expect=0)
    trials = {each["task"]: each for each in scratch.trials("r")}
    with gzip.open(FILE) as file:
        rows = [json.loads(line) for line in file]
    assert len(rows) == 200
    for task, row in zip(tasks, rows, strict=True):
        trial = trials[task.id]
        assert trial["status"] == "pass", trial["reasons"]
        assert list(transcribed(trial["evidence"]["transcript"])) == list(logged(row["messages"]))
