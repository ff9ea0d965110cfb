"""The HTML page, in a real browser."""

import pytest
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from passgate.records import Change, CheckResult, FileChange, Message, Role, Split, TaskInfo
from passgate.reporting.page import rows
from support.browser import click, is_in_sight, on_phone, seen, texts
from support.reports import compared, edited, regression, run, run_of, with_evidence


def steps(*texts):
    return [Message(role=Role.RESULT if "\n" in e else Role.ASSISTANT, text=e) for e in texts]


def test_a_regression_leads_to_the_broken_task_and_its_first_difference(show):
    page = show(regression())
    assert texts(page, "h1")[0].startswith("Regression.")
    assert texts(page, ".row:first-child td")[1:] == [
        *["blockedbroken", "10/10", "0/10", "-100.0", "1,000", "$0.01", "1.5 s"]
    ]
    click(page, "#findings a")
    assert texts(page, ".caption") == ["A passing trial, before the change", "This trial"]
    assert texts(page, ".marker") == ["First difference"]
    assert texts(page, "mark") == ["42", "wrong answer"]
    assert texts(page, "dd code") == ["passgate run --live --task named --trials 3"]
    click(page, ".toggle")
    assert (seen(page, ".caption"), len(seen(page, ".step"))) == ([], 4)


def test_each_failed_trial_has_its_own_reasons_checks_and_steps(show):
    def failed(reason):
        checks = [
            CheckResult(aspect="behavior", type="regex", state="held"),
            CheckResult(aspect="outcome", type="judge", state="failed", reason=reason, score=2),
        ]
        return edited(
            with_evidence("F", f"outcome: {reason}", response=f"I was {reason}"), checks=checks
        )

    page = show(run_of(*map(failed, ["late", "rude", "wrong", "rude"])), "task=named")
    assert texts(page, ".ways a") == [
        "2 trialsoutcome: rude",
        "1 trialoutcome: late",
        "1 trialoutcome: wrong",
    ]
    assert texts(page, ".trial h3") == ["Trial 2 failed"]
    for number, reason in enumerate(["late", "rude", "wrong", "rude"], 1):
        click(page, f".strip .chip:nth-child({number})")
        assert texts(page, ".checks li") == [
            f"✗outcome · judge · score 2{reason}",
            "✓behavior · regex",
        ]
        assert texts(page, ".step pre") == [f"I was {reason}"]


def test_an_extra_step_leaves_the_later_ones_aligned(show):
    sides = {"P": steps("a", "b", "c"), "F": steps("a", "extra", "b", "c")}
    page = show(run_of(*(with_evidence(e, transcript=t) for e, t in sides.items())), "task=named")
    assert texts(page, ".facing :is(pre, .absent)") == ["It has no such step.", "extra"]
    assert texts(page, ".steps > .step pre") == ["a", "b", "c"]


def test_a_difference_at_line_100_of_step_30_is_in_sight(show):
    def result(word):
        lines = [word if number == 100 else f"line {number}" for number in range(1, 200)]
        return steps(*map(str, range(29)), "\n".join(lines))

    report = run_of(*(with_evidence(e, transcript=result(w)) for e, w in ("Px", "Fy")))
    page = show(report, "task=named")
    assert is_in_sight(page, ".ours mark")
    on_phone(page)
    assert is_in_sight(page, ".ours mark")
    assert len(seen(page, ".steps > .step")) == 2
    click(page, ".ours .earlier summary")
    click(page, ".steps > .earlier summary")
    assert seen(page, ".ours pre")[0].startswith("line 1\nline 2")
    assert len(seen(page, ".steps > .step")) == 29


def test_a_long_file_shows_its_wrong_line_and_says_what_is_left_out(show):
    def wrote(letter, word, **more):
        text = "\n".join(word if number == 900 else str(number) for number in range(1, 1001))
        return with_evidence(
            letter,
            files={"a.txt": FileChange(change="created", text=text)} | more,
            originals={"gone": "x"},
        )

    old, gone = (
        FileChange(change=Change.MODIFIED, text="new"),
        FileChange(change="deleted"),
    )
    page = show(run_of(wrote("P", "good"), wrote("F", "bad", old=old, gone=gone)), "task=named")
    assert texts(page, "mark") == ["good", "bad"]
    assert is_in_sight(page, ".ours mark")
    assert texts(page, ".ours .removed") == ["1-x"]
    remarks = " ".join(texts(page, ".ours .gap"))
    assert "600 lines left out" in remarks
    assert "Its old text was not kept" in remarks


def test_the_address_holds_the_view(show):
    page = show(compared({"a b&c": "P" * 10, "z": "P" * 10}, {"a b&c": "F" * 10, "z": "F" * 10}))
    Select(page.find_element(By.ID, "tag")).select_by_value("broken")
    for _ in range(2):
        click(page, "th.name button")
    assert texts(page, ".row a") == ["z", "a b&c"]
    page.find_element(By.ID, "search").send_keys("b&")
    click(page, ".row")
    click(page, ".strip .chip:nth-child(3)")
    copied = page.current_url
    page.refresh()
    assert texts(page, "#task :is(h1 span:first-child, h3)") == ["a b&c", "Trial 3 failed"]
    page.back()
    page.back()
    controls = [page.find_element(By.ID, name).get_property("value") for name in ("search", "tag")]
    assert (controls, texts(page, ".row a")) == (["b&", "broken"], ["a b&c"])
    page.get("about:blank")
    page.get(copied)
    assert texts(page, ".trial h3") == ["Trial 3 failed"]


def test_an_address_that_fits_nothing_still_shows_the_page(show):
    page = show(regression(), "task=gone&result=odd&sort=odd")
    assert texts(page, "#task .notice") == ["This report has no task called gone."]
    click(page, "nav a")
    assert texts(page, "#count") == ["Showing 13 of 13 tasks"]


def test_numbers_sort_as_numbers_and_missing_ones_come_last(show):
    scores = {"nine": {"care": 9}, "none": {}, "ten": {"care": 10}}
    report = run_of(*(edited(with_evidence("P", task=t), scores=s) for t, s in scores.items()))
    assert texts(show(report, "sort=Score+care"), ".row a") == ["nine", "ten", "none"]
    assert texts(show(report, "sort=-Score+care"), ".row a") == ["ten", "nine", "none"]


def test_nothing_is_wider_than_a_phone(show):
    long = "x" * 300
    for view in ("", f"task={long}"):
        page = show(regression(long, reasons={long: "y" * 900}), view)
        on_phone(page)
        assert page.execute_script("return document.documentElement.scrollWidth") == 390


def test_each_rate_is_drawn_with_its_interval(show):
    page = show(run({"half": "PF" * 5}))
    track, interval, dot = (
        page.find_element(By.CLASS_NAME, name).rect for name in ("track", "interval", "dot")
    )
    assert dot["x"] + dot["width"] / 2 == pytest.approx(track["x"] + track["width"] / 2, abs=1)
    assert 0.4 < interval["width"] / track["width"] < 0.7


def test_the_curves_go_as_far_as_the_trials_allow(show):
    points = texts(show(run({"a": "PPPFF"})), "circle title")
    assert len(points) == 10
    assert (points[1], points[6]) == ("This run, k = 2: 90.0%", "This run, k = 2: 30.0%")


def test_filters_narrow_the_tasks(show):
    before = {"named": "P" * 10, "kept": "PP"}
    after = {"named": "F" * 10, "kept": "PP", "new": "P"}
    page = show(compared(before, after, tasks={"kept": TaskInfo(split=Split.HOLDOUT)}))
    for name, value, task in [
        ("tag", "broken", "named"),
        ("tag", "not compared", "new"),
        ("split", "holdout", "kept"),
    ]:
        choice = Select(page.find_element(By.ID, name))
        choice.select_by_value(value)
        assert texts(page, ".row a") == [task]
        choice.select_by_value("")
    page.find_element(By.ID, "search").send_keys("WRONG")
    assert texts(page, ".row a") == ["named"]


def test_outside_text_stays_text_and_nothing_is_loaded(show):
    text = "</script><!--<script></title><img src=x onerror=alert(1)><a href=y>{{ 1 }}##["
    report = regression(text, reasons={text: text}, suite=text)
    page = show(edited(report, notes=[text]))
    assert texts(page, ".row:first-child a") == [text]
    click(page, "#findings a")
    assert texts(page, "mark")[1] == text
    assert texts(page, "img, a:not([href^='#']), link, iframe") == []
    assert page.execute_script("return performance.getEntriesByType('resource')") == []


@pytest.mark.parametrize("scripts", [True, False])
def test_every_text_of_a_trial_stays_text(show, scripts):
    text = '\n::a <b>"bold"</b> &amp; </pre></script> ##[b]'
    failed = with_evidence(
        "F",
        text,
        transcript=[Message(role=Role.CALL, tool=text, text=text)],
        files={text: FileChange(change="created", text=text)},
    )
    check = CheckResult(aspect="outcome", type=text, state="failed", reason=f"{text}!")
    more = {"reasons": [text, f"outcome: {text}!"], "scores": {text: 1}, "over_budget": [text]}
    page = show(run_of(edited(failed, checks=[check], **more)), "task=named", scripts=scripts)
    assert texts(page, "b") == []
    assert texts(page, ".step pre") == texts(page, ".file summary code") == [text]
    assert texts(page, ".checks .why") == [text, f"{text}!"]
    assert texts(page, ".file .added code") == text.split("\n")


def test_the_policy_refuses_any_other_script(show):
    page = show(regression())
    page.execute_script(
        "const script = document.createElement('script');"
        "script.textContent = 'document.title = 1'; document.body.append(script)"
    )
    assert page.title.startswith("passgate: Regression.")
    assert "Content Security Policy" in page.get_log("browser")[0]["message"]


def test_the_page_follows_the_color_scheme(show):
    page = show(regression())
    colors = []
    for scheme in ("dark", "light"):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        page.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        colors.append(page.execute_script("return getComputedStyle(document.body).backgroundColor"))
    assert colors == ["rgb(15, 19, 24)", "rgb(255, 255, 255)"]


def test_many_tasks_are_drawn_a_page_at_a_time(show):
    page = show(run({f"task-{number}": "F" for number in range(101)}))
    assert texts(page, "#count") == ["Showing 100 of 101 tasks"]
    click(page, "#more")
    assert len(texts(page, ".row")) == 101
    page.find_element(By.ID, "search").send_keys("task-100")
    click(page, ".row")
    assert texts(page, ".step pre")[0] == "Solve task-100"


def test_the_worst_tasks_keep_their_transcripts_when_room_runs_out(show, monkeypatch):
    monkeypatch.setattr(rows, "STEPS_LIMIT", 100)
    report = run({"good": "P", "bad": "F"})
    assert texts(show(report), "#left-out")[0].startswith(
        "The page has no room for the steps of 1 "
    )
    assert "Solve bad" in texts(show(report, "task=bad"), ".trial")[0]
    assert "no room" in texts(show(report, "task=good"), ".trial")[0]
