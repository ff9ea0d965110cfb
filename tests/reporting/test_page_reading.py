"""What a reader can find out from the page: with a mouse, by keyboard, and without scripts."""

import pytest
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from passgate.records import (
    CheckResult,
    Code,
    Finding,
    Message,
    Reuse,
    Role,
    Run,
    RunHeader,
    Source,
    Split,
    Tally,
    TaskInfo,
)
from passgate.reporting.page import examples, rows
from passgate.reporting.trial_evidence import ReportSide, with_trials
from passgate.running.summary import summarize
from passgate.storage.runfile import collect
from passgate.suite.config import GatePolicy
from support.browser import click, focused, is_in_sight, on_phone, press, seen, settle, texts
from support.reports import (
    STEADY,
    compared,
    edited,
    judged,
    regression,
    run,
    run_of,
    trial,
    with_evidence,
)

HEADER = RunHeader(source=Source.LIVE)
CONTROLS = "input:not([type=checkbox]), select, button"


def failing(*reasons):
    checks = [
        CheckResult(aspect="outcome", type="judge", state="failed", reason=e) for e in reasons
    ]
    failed = with_evidence("F", response=f"I was {' and '.join(reasons)}")
    return edited(failed, checks=checks, reasons=[f"outcome: {each}" for each in reasons])


def in_three_ways():
    """No trial has "rude" or "too long" as its first reason."""
    trials = [*[failing("late")] * 8, failing("late", "rude"), failing("late", "too long", "rude")]
    after = run(STEADY)
    after = edited(after, tasks=after.tasks | run_of(*trials).tasks)
    return judged(run(STEADY | {"named": "P" * 10}), after)


def width(page):
    return page.execute_script("return document.documentElement.scrollWidth")


def overflowing(page):
    script = """
        return [...document.querySelectorAll(".scroll")]
            .filter((box) => box.checkVisibility() && box.scrollWidth > box.clientWidth)
            .map((box) => box.innerText);
    """
    return page.execute_script(script)


def dead_links(page):
    script = """
        return [...document.querySelectorAll("a[href]")].map((link) => link.getAttribute("href"))
            .filter((to) => to !== "#" && !document.getElementById(to.slice(1))?.checkVisibility());
    """
    return page.execute_script(script)


def test_the_tasks_that_blocked_come_first_and_stand_apart(show):
    broken = ["x", "y", "z"]
    report = compared(
        {"a-flaky": "PF" * 5} | dict.fromkeys(broken, "P" * 10),
        {"a-flaky": "PFPFPFPFPV"} | dict.fromkeys(broken, "F" * 10),
    )
    assert report.decision.violating_tasks == ["a-flaky"]
    page = show(report)
    assert texts(page, ".row:nth-child(-n+3) a") == texts(page, ".blocked a") == broken
    assert texts(page, ".failing .to-task") == broken
    colors = [
        page.find_element(By.CSS_SELECTOR, f"[data-tag={tag}]").value_of_css_property("color")
        for tag in ("broken", "violation")
    ]
    assert colors[0] != colors[1]


def test_a_violation_that_blocked_comes_first_and_opens_on_the_violation(show):
    trials = [trial("risky", n, e, f"as {e}") for n, e in enumerate("FFFVPPPPPP")]
    after = run(STEADY | {"lower": "PPFFF"})
    after = edited(after, tasks=after.tasks | summarize(Run(HEADER, trials), GatePolicy()).tasks)
    report = judged(run(STEADY | {"lower": "PPPPP", "risky": "FFFFPPPPPP"}), after)
    found = [Finding.of(Code.FIRST_VIOLATION, ["risky"])]
    decision = edited(report.decision, verdict="regression", findings=found)
    page = show(edited(report, decision=decision))
    assert texts(page, ".row:first-child a") == texts(page, ".blocked a") == ["risky"]
    click(page, ".row")
    assert texts(page, ".checks .why") == ["as V"]


def test_every_reason_is_counted_found_and_linked(show):
    page = show(in_three_ways())
    assert texts(page, ".blocked .reason span") == ["outcome: late", "and 2 more reasons"]
    page.find_element(By.ID, "search").send_keys(" Too  long ")
    assert texts(page, ".row .reason span")[:1] == ["outcome: too long"]
    click(page, ".row a")
    assert texts(page, ".checks .why") == ["late", "too long", "rude"]
    assert texts(page, ".ways strong") == ["10 trials", "2 trials", "1 trial"]
    for place, reason in enumerate(["late", "rude", "too long"], 1):
        click(page, f".ways a:nth-child({place})")
        assert reason in texts(page, ".checks .why")
        assert reason in texts(page, ".ours pre")[-1]


@pytest.mark.parametrize("scripts", [True, False])
def test_a_reason_at_the_top_opens_a_trial_that_shows_it(show, scripts):
    page = show(in_three_ways(), scripts=scripts)
    assert texts(page, ".failing .to-trial") == ["late", "rude"]
    click(page, ".failing .to-trial:last-of-type")
    trial = "#task" if scripts else ":target"
    assert seen(page, f"{trial} .checks .why") == ["late", "rude"]
    assert is_in_sight(page, f".task-name span, {trial} .checks li")
    assert seen(page, ".ways .why") == ["outcome: late", "outcome: rude", "outcome: too long"]


def test_a_baseline_is_shown_with_all_of_its_trials(show):
    report = compared({"named": "P" * 10}, {"named": "P"})
    tasks = [edited(each, partners=Tally(passed=1)) for each in report.decision.tasks]
    decision = edited(report.decision, tasks=tasks, paired=True)
    page = show(edited(report, decision=decision), "q=named")
    assert texts(page, "td.side") == ["10/10", "1/1"]
    assert "trial that it started from" in texts(page, "#listing")[0]


def many_long_failures():
    tasks = [f"a-task-with-a-very-long-name-{'x' * 9 * number}" for number in range(9)]
    reasons = {task: f"expected {task} to be done, but {'it was not ' * 90}" for task in tasks}
    return compared(dict.fromkeys(tasks, "P" * 10), dict.fromkeys(tasks, "F" * 10), reasons=reasons)


def outage():
    errors = dict.fromkeys(STEADY, "status 503")
    return judged(run(STEADY), run(dict.fromkeys(STEADY, "EE"), reasons=errors))


@pytest.mark.parametrize("scripts", [True, False])
@pytest.mark.parametrize(
    ("report", "cause"),
    [(many_long_failures, ".failing tr:nth-child(2) a"), (outage, "#findings > p > code")],
)
def test_the_first_screen_says_what_happened_and_what_to_do(show, report, cause, scripts):
    page = show(report(), scripts=scripts)
    assert seen(page, "#findings > p")[0].startswith("Next step.")
    for phone, screen in [(False, 1280), (True, 390)]:
        on_phone(page, phone)
        assert is_in_sight(page, f".verdict strong, #findings > p:first-child strong, {cause}")
        assert width(page) <= screen
        assert overflowing(page) == []


def test_a_task_is_found_with_a_space_after_its_name(show):
    page = show(regression())
    page.find_element(By.ID, "search").send_keys("named ")
    assert texts(page, ".row a") == ["named"]


def test_the_flakiest_tasks_can_be_put_first(show):
    page = show(run({"never": "FFFF", "mostly": "PPPF", "coin": "PFPF", "always": "PPPP"}))
    page.find_element(By.XPATH, "//button[.='Flaky']").click()
    settle(page)
    assert texts(page, ".row a")[:2] == ["coin", "mostly"]
    assert texts(page, "td[data-name=Flaky]") == ["50%", "25%", "", ""]


def test_a_trial_is_fresh_unless_a_recorded_reply_was_used(show):
    left = {"before": "pass", "live_from": "agent", "step": "the system prompt"}
    reuses = [Reuse(**left), Reuse(**left, replies=2), Reuse(before="pass", replies=3)]
    page = show(run_of(*(edited(with_evidence("F"), reuse=each) for each in reuses)), "task=named")
    found = []
    for place in (1, 2, 3):
        click(page, f".chip:nth-child({place})")
        found.append(" ".join(texts(page, ".trial dl > :last-child > *")))
    assert found == [
        "Fresh no recorded reply was used, as its first request differs at the system prompt",
        "Reused a recorded pass, up to the system prompt",
        "Reused a recorded pass, in full",
    ]


def test_the_keyboard_never_loses_its_place(show):
    page = show(run({f"task-{number}": "FF" for number in range(101)}))
    page.find_element(By.ID, "search").click()
    assert press(page, Keys.TAB, Keys.ENTER, Keys.ENTER) == "Task"
    page.execute_script("document.getElementById('more').focus()")
    assert press(page, Keys.ENTER) == "task-0"
    assert press(page, Keys.ENTER).split() == ["task-0", "failed"]
    assert press(page, Keys.TAB, Keys.TAB, Keys.ENTER) == "✗ 2"
    assert texts(page, ".trial h3") == ["Trial 2 failed"]
    page.execute_script("document.querySelector('nav a').focus()")
    assert press(page, Keys.ENTER) == "task-0"
    assert is_in_sight(page, ":focus")
    for _ in range(4):  # To the second trial, the first, the table, and its order before.
        page.back()
        settle(page)
        assert len(seen(page, ":focus")) == 1


def test_leaving_a_task_for_the_plain_overview_keeps_the_place(show):
    page = show(run({f"task-{number}": "F" for number in range(60)}))
    click(page, ".row:last-child a")
    click(page, "nav a")
    assert focused(page) == "task-59"
    assert is_in_sight(page, ":focus")


def test_a_stored_baseline_says_why_a_trial_has_no_steps(show):
    trials = [trial("named", number, "P", "") for number in range(3)]
    stored = summarize(collect(HEADER, trials, examples=True), GatePolicy())
    page = show(stored, "task=named&trial=2")
    assert "A stored baseline keeps the steps" in texts(page, ".no-steps")[0]
    assert "room" not in " ".join(texts(page, "main"))
    click(page, ".chip")
    assert texts(page, ".step pre")[0] == "Solve named"


def test_steps_that_gave_way_to_another_task_say_how_to_see_them(show):
    trials = [trial(task, 0, "F", "why") for task in ("kept", "a b")]
    report = summarize(collect(HEADER, trials), GatePolicy())
    page = show(with_trials(report, {ReportSide.CANDIDATE: trials}, ["kept"]), "task=a+b")
    assert texts(page, ".no-steps code") == ["--task 'a b'", "passgate view"]


def test_the_worst_trials_keep_their_checks_when_room_runs_out(show, monkeypatch):
    monkeypatch.setattr(rows, "STEPS_LIMIT", 0)
    monkeypatch.setattr(rows, "CHECKS_LIMIT", 1)
    page = show(run({"bad": "FF"}), "task=bad")
    assert texts(page, ".checks .why") == ["wrong answer"]
    click(page, ".chip:last-child")
    assert "no room for this trial's checks and steps" in texts(page, ".trial")[0]


def test_an_error_is_told_apart_from_a_failure(show):
    lost = edited(trial("named", 0, "E", "status 503"), evidence=None)
    page = show(run_of(lost, lost, with_evidence("F")), "task=named")
    assert texts(page, ".ways .why") == ["wrong answer", "provider: status 503"]
    click(page, ".ways a:last-child")
    assert texts(page, ".trial h3") == ["Trial 1 ended in an error"]
    assert texts(page, ".checks .error .why") == ["provider: status 503"]
    assert texts(page, ".no-steps")[0].strip() == "The results hold no steps for this trial."


def test_without_scripts_each_broken_task_has_a_failed_trial_and_no_control_is_dead(show):
    broken = [f"broken {number}" for number in range(12)]
    report = compared(
        dict.fromkeys(broken, "P" * 10) | {"noisy": "PF" * 5},
        dict.fromkeys(broken, "F" * 10) | {"noisy": "PF" * 5},
    )
    page = show(report, scripts=False)
    assert seen(page, ".verdict")[0].startswith("Regression.")
    assert sorted(seen(page, "article h2 span:first-child")) == sorted(broken)
    assert seen(page, "article .checks .why") == ["wrong answer"] * 12
    assert seen(page, "article .ours mark") == ["wrong answer"] * 12
    assert seen(page, CONTROLS) == dead_links(page) == []
    click(page, ".failing a")
    assert is_in_sight(page, "article:first-child .checks li")
    click(page, ".toggle")
    assert len(seen(page, ".theirs")) == 11


def test_a_policy_that_forbids_scripts_leaves_the_same_page(show, tmp_path, visit):
    show(regression())
    path = tmp_path / "report.html"
    policy = """<head><meta http-equiv="Content-Security-Policy" content="script-src 'none'">"""
    path.write_text(path.read_text().replace("<head>", policy, 1))
    page = visit(path)
    assert "Content Security Policy" in page.get_log("browser")[0]["message"]
    assert (seen(page, ".checks .why"), seen(page, CONTROLS)) == (["wrong answer"], [])


def test_without_scripts_the_worst_tasks_keep_their_steps_when_room_runs_out(show, monkeypatch):
    monkeypatch.setattr(examples, "STEPS_LIMIT", 1)
    monkeypatch.setattr(examples, "CHECKS_LIMIT", 1_500)
    page = show(run(dict.fromkeys("abcdef", "F")), scripts=False)
    tasks = len(seen(page, "article"))
    assert seen(page, ".step.user pre") == ["Solve a"]
    assert 1 < len(seen(page, ".checks")) == tasks < 6
    assert f"no room here for {6 - tasks} more task" in seen(page, "#examples .notice")[0]
    assert dead_links(page) == []


@pytest.mark.parametrize("scripts", [True, False])
def test_a_public_page_counts_a_holdout_task_and_says_no_more(show, scripts):
    report = regression(
        "secret", tasks={"secret": TaskInfo(split=Split.HOLDOUT)}, reasons={"secret": "a secret"}
    )
    page = show(report, "task=%28holdout+1%29", scripts=scripts, public=True)
    assert "secret" not in page.page_source
    assert seen(page, ".task-name span:first-child") == ["(holdout 1)"]
    assert seen(page, "dd")[0] == "10/10 → 0/10"
    assert "so its trials and reasons are withheld" in " ".join(seen(page, "p"))


@pytest.mark.parametrize("scripts", [True, False])
def test_a_long_transcript_is_folded_around_its_difference(show, scripts):
    def said(word):
        words = [*map(str, range(1_000)), f"{'long ' * 9_000}{word}{'x' * 9_000}", *"ab" * 500]
        return [Message(role=Role.ASSISTANT, text=each) for each in words]

    report = run_of(*(with_evidence(e, transcript=said(w)) for e, w in [("P", "y "), ("F", "n ")]))
    page = show(report, "task=named", scripts=scripts)
    assert is_in_sight(page, ".ours mark")
    assert seen(page, ".steps > .earlier > summary") == ["998 earlier steps"]
    assert seen(page, ".steps > .gap") == ["921 steps left out"]
    on_phone(page)
    assert width(page) == 390


def test_a_thousand_broken_tasks_are_all_there(show, visit, tmp_path):
    tasks = [f"task-{number}" for number in range(1_000)]
    report = run(dict.fromkeys(tasks, "F"), reasons={task: f"not {task}!" for task in tasks})
    page = show(report)
    assert texts(page, "#count") == ["Showing 100 of 1,000 tasks"]
    page.find_element(By.ID, "search").send_keys("999!")
    click(page, ".row")
    assert seen(page, ".step pre")[0] == "Solve task-999"
    page = visit(tmp_path / "report.html", "task=task-999", scripts=False)
    assert len(texts(page, "article .step.user")) == 1_000
    assert is_in_sight(page, "article:last-child .checks li")
