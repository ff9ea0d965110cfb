import re

import pytest

from passgate.suite.documents import Document
from passgate.workflows.doctor.masking import masks_for
from support.agents import bot, step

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
    masks = Document(scratch.root / "masks.yaml").data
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
        (1, 2, []),
    ],
)
def test_a_mask_is_narrow_or_there_is_none(recorded, sent, masks):
    assert masks_for(recorded, sent) == masks


def test_a_crash_may_be_laid_on_the_script_only_after_a_request(scratch):
    for code, hinted in [("ask(prompt); 1 / 0", True), ("1 / 0", False)]:
        scratch.write(bot("function", f"def reply(prompt): {code}") | {"tasks/a.yaml": TASK})
        assert ("script may be at fault" in scratch.passgate("doctor", expect=1).stdout) is hinted
