import asyncio
import re
from types import SimpleNamespace

import pytest

from passgate.recordings.matching import Difference
from passgate.records import Trial
from passgate.records.recording import UPSTREAM
from passgate.running.runner import TrialResult
from passgate.suite.documents import YamlFile
from passgate.workflows.doctor import diagnosing
from passgate.workflows.doctor.masking import masks_for
from support.agents import bot, step
from support.loading import load

CODE = """
    import datetime, time, uuid
    def reply(prompt):
        post({}, "/v1/models", method="GET")
        text = f"Today is {datetime.date.today()}. Run {uuid.uuid4()}."
        system = {"role": "system", "content": text}
        first = ask(system, prompt)
        took = f"Wall time: {time.time() % 1} s"
        return ask(system, prompt, first, result(first, took))["content"]
"""
TASK = {
    "id": "a",
    "prompt": "Hi",
    "outcome": [{"type": "contains", "value": "yes"}],
    "script": [step("look", at=1), {"text": "yes"}],
}


def test_it_says_what_it_saw_and_what_is_renamed(scratch):
    scratch.write(bot("function", CODE) | {"tasks/a.yaml": TASK})
    said = scratch.passgate("doctor", expect=0).stdout
    for words in (
        *("mine", 'look({"at": 1}) gave Wall time', "GET /v1/models was not"),
        *("today's date", "an id: ", "a duration: ", "so a gate reuses such a trial"),
    ):
        assert words in said
    assert "mask" not in said


def test_its_mask_settles_what_no_renaming_does(scratch):
    files = bot("function", CODE.replace("Run {", "Pid {os.getpid() % 999}. Run {"))
    said = scratch.write(files | {"tasks/a.yaml": TASK}).passgate("doctor", expect=0).stdout
    scratch.write({"masks.yaml": re.search("replay: .*", said)[0]})
    masks = YamlFile(scratch.root / "masks.yaml").data
    assert len(masks["replay"]["mask"]) == 1
    found = scratch.write({"passgate.yaml": files["passgate.yaml"] | masks}).json("doctor")
    assert (found["replays"], found["volatile"]) == (True, [])


def test_it_fails_where_a_request_is_not_served(scratch):
    code = "def reply(prompt): post({}, '/v1/rerank'); return 'yes'"
    scratch.write(bot("function", code) | {"tasks/a.yaml": TASK})
    assert "POST /v1/rerank" in scratch.passgate("doctor", expect=1).stdout


@pytest.mark.parametrize(
    ("recorded", "sent", "masks"),
    [
        ("took 1.25 s for 3", "took 12.5 s for 3", [r"took [\d.]*\d"]),
        ("Chunk ID: 4f2a9c.", "Chunk ID: b71e00.", [r"Chunk ID: \w+(?:[.:-]\w+)*"]),
        ("Be brief.", "Be wordy.", []),
        ("at 10:15:01", "at 10:15:02", []),
        ("due 2026-01-01", "due 2026-01-02", []),
        (1, 2, []),
    ],
)
def test_a_mask_is_narrow_or_there_is_none(recorded, sent, masks):
    assert masks_for(recorded, sent) == masks


def test_a_crash_may_be_laid_on_the_script_only_after_a_request(scratch):
    for code, hinted in [("ask(prompt); 1 / 0", True), ("1 / 0", False)]:
        scratch.write(bot("function", f"def reply(prompt): {code}") | {"tasks/a.yaml": TASK})
        assert ("script may be at fault" in scratch.passgate("doctor", expect=1).stdout) is hinted


def test_it_gives_up_after_eight_replays_and_shows_ten_differences(scratch, monkeypatch):
    replays = []

    async def replay(suite, task, recording, masks, live):
        replays.append(masks)
        places = (f"{UPSTREAM}.header h{len(replays)}{each}" for each in "ab")
        differences = [Difference(place, "a", "b") for place in places]
        trial = Trial(task="a", trial=0, status="error")
        return recording, TrialResult(trial, difference="the headers", differences=differences)

    monkeypatch.setattr(diagnosing, "_replay", replay)
    monkeypatch.setattr(diagnosing, "time", SimpleNamespace(time=lambda: 0.999))
    suite = load(scratch, {"tasks/a.yaml": TASK | {"script": [{"text": "yes"}]}})
    found = asyncio.run(diagnosing.diagnose(suite, live=False))
    assert (len(replays), len(found.volatile), found.replays) == (8, 10, False)
