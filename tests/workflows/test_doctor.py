import asyncio
import re
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from passgate.recordings.matching import Difference
from passgate.records import Exchange, Recording, Trial
from passgate.records.recording import UPSTREAM
from passgate.running.runner import TrialResult
from passgate.suite.documents import YamlFile
from passgate.workflows.doctor import diagnosing
from passgate.workflows.doctor.masking import masks_for, of_today
from support.agents import bot, step
from support.loading import load

CODE = """
    import datetime, time, uuid
    def reply(prompt):
        post({}, "/v1/models", method="GET")
        text = f"Today is {datetime.date.today()}. Run {uuid.uuid4()}."
        system = {"role": "system", "content": text}
        first = ask(system, prompt)
        return ask(system, prompt, first, result(first, f"Wall time: {time.time()} s"))["content"]
"""
TASK = {
    "id": "a",
    "prompt": "Hi",
    "outcome": [{"type": "contains", "value": "yes"}],
    "script": [step("look", at=1), {"text": "yes"}],
}


def test_it_says_what_it_saw_and_its_masks_work(scratch):
    files = bot("function", CODE)
    said = scratch.write(files | {"tasks/a.yaml": TASK}).passgate("doctor", expect=0).stdout
    for words in (
        "mine",
        'look({"at": 1}) gave Wall time',
        "GET /v1/models was not",
        "today's date",
    ):
        assert words in said
    scratch.write({"masks.yaml": re.search("replay: .*", said)[0]})
    masks = YamlFile(scratch.root / "masks.yaml").data
    assert len(masks["replay"]["mask"]) == 3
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
        ("at 10:15:01", "at 10:15:02", [r"\b\d\d?:\d\d:\d\d(\.\d+)?"]),
        (1, 2, []),
    ],
)
def test_a_mask_is_narrow_or_there_is_none(recorded, sent, masks):
    assert masks_for(recorded, sent) == masks


def test_a_crash_may_be_laid_on_the_script_only_after_a_request(scratch):
    for code, hinted in [("ask(prompt); 1 / 0", True), ("1 / 0", False)]:
        scratch.write(bot("function", f"def reply(prompt): {code}") | {"tasks/a.yaml": TASK})
        assert ("script may be at fault" in scratch.passgate("doctor", expect=1).stdout) is hinted


@pytest.mark.parametrize(("numbers", "masks"), [(9, 9), (10, 0)])
def test_a_text_that_needs_ten_masks_gets_none(numbers, masks):
    then, now = (", ".join(f"{e} at {n}" for e in "abcdefghijk"[:numbers]) for n in (1, 2))
    assert len(masks_for(then, now)) == masks


@pytest.mark.parametrize(
    "form", ["%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d", "%A, %B %d, %Y", "%a %d %b %Y", "%d.%m.%Y"]
)
def test_todays_date_is_found_in_each_form_and_another_day_is_not(form):
    def found(day):
        exchange = Exchange(api="openai-chat", request={"system": f"{day:{form}}"}, reply={})
        recording = Recording(task="a", status="pass", exchanges=[exchange])
        return [each.difference.partition("date: ")[2] for each in of_today(recording, [])]

    today = datetime.now(UTC)
    assert (found(today), found(today - timedelta(days=800))) == ([f"{today:{form}}"], [])


def test_it_gives_up_after_eight_replays_and_shows_ten_differences(scratch, monkeypatch):
    replays = []

    async def replay(suite, task, recording, masks):
        replays.append(masks)
        places = (f"{UPSTREAM}.header h{len(replays)}{each}" for each in "ab")
        differences = [Difference(place, "a", "b") for place in places]
        trial = Trial(task="a", trial=0, status="error")
        return TrialResult(trial, difference="the headers", differences=differences)

    monkeypatch.setattr(diagnosing, "_replay", replay)
    monkeypatch.setattr(diagnosing, "time", SimpleNamespace(time=lambda: 0.999))
    suite = load(scratch, {"tasks/a.yaml": TASK | {"script": [{"text": "yes"}]}})
    found = asyncio.run(diagnosing.diagnose(suite, live=False))
    assert (len(replays), len(found.volatile), found.replays) == (8, 10, False)
