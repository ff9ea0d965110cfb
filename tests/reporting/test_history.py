"""The history's page in a real browser, and its size in every format."""

import json
from datetime import UTC, datetime

import pytest

from passgate.records import Amount
from passgate.records.history import MOST_SHOWN
from passgate.reporting import Format, render
from passgate.reporting.as_markdown import COMMENT_LIMIT
from support import browser
from support.baselines import Baselines
from support.gates import steady

NOW = datetime.now(UTC)
MARKUP = "<img src=x onerror=alert(1)>"
TASKS = [MARKUP, "a-long-id-" * 12, "secret", *(f"task-{n}" for n in range(12))]


@pytest.fixture(scope="module")
def fall(tmp_path_factory):
    baselines = Baselines()
    for passed in (4, 4, 0):
        counts = dict.fromkeys(TASKS, (passed, 4)) | {"holds": (4, 4)}
        baselines.add(counts, ["secret"], Amount(trials=64), model={"name": MARKUP})
    path = tmp_path_factory.mktemp("history") / "history.html"
    path.write_text(render(baselines.history(), Format.HTML, now=NOW), "utf-8")
    return path


@pytest.mark.parametrize("phone", [True, False], ids=["phone", "desktop"])
@pytest.mark.parametrize("scripts", [True, False], ids=["scripts", "no-scripts"])
def test_the_first_screen_has_the_fall_its_rate_and_its_tasks(visit, fall, phone, scripts):
    page = visit(fall)
    browser.on_phone(page, phone)
    page.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": not scripts})
    try:
        page.refresh()
        for part in (
            ".pass-rate",
            ".change",
            ".moved strong",
            ".moved p:nth-child(2) code:first-child",
        ):
            assert browser.is_in_sight(page, f"#baselines li:first-child {part}")
        assert browser.is_in_sight(page, ".notice strong, circle.marked")
        width = page.execute_script("return document.documentElement.scrollWidth")
        assert width <= (390 if phone else 1280)
    finally:
        page.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": False})
    assert browser.texts(page, ".notice strong") == ["Sudden fall."]
    assert browser.texts(page, ".pass-rate") == ["6.2%", "100.0%", "100.0%"]
    assert browser.texts(page, ".paid") == ["Paid: 64 trials"] * 3
    assert browser.texts(page, ".bad .moved code")[:2] == TASKS[:2]
    assert browser.texts(page, "img, script") == []


def test_a_long_history_of_a_large_suite_stays_small():
    fell = Baselines(steady(1000, 4), dict.fromkeys(steady(1000), (0, 4))).history()[0]
    entries = [fell] * (MOST_SHOWN + 1)
    text, markdown, page, data = (
        render(entries, form, now=NOW)
        for form in (Format.TEXT, Format.MARKDOWN, Format.HTML, Format.JSON)
    )
    assert text.count("and 990 more") == page.count("and 990 more") == MOST_SHOWN
    assert "The last 200 are shown" in text
    assert (len(markdown) <= COMMENT_LIMIT, "1,000 tasks fell" in markdown) == (True, True)
    assert (len(page) < 300_000, len(json.loads(data))) == (True, MOST_SHOWN + 1)
