import json
import subprocess
import sys
from datetime import timedelta
from xml.etree import ElementTree

import pytest

from passgate.errors import UsageError
from passgate.records import (
    BaselineEntry,
    Forecast,
    Outlook,
    Refresh,
    RefreshOutcome,
    Replayed,
    ReplayState,
    Source,
    Usage,
)
from passgate.reporting import Format, render
from support.reports import BASE, NOW, checked, compared, edited, regression, run

MIXED = {"good": "PP", "bad": "FF", "wobbly": "PF", "down": "EE"}
EVERYWHERE = [Format.TEXT, Format.MARKDOWN, Format.JSON]


def text(report):
    return render(report, Format.TEXT, now=NOW)


def fields(report):
    return json.loads(render(report, Format.JSON, now=NOW))


def junit(report):
    suite = ElementTree.fromstring(render(report, Format.JUNIT, now=NOW)).find("testsuite")
    faults = {case.get("name"): case[0].tag for case in suite.iter("testcase")}
    return suite, {name: tag for name, tag in faults.items() if tag != "system-out"}


def refreshed(outcome=RefreshOutcome.STORED, **more):
    return Refresh(suite="default", outcome=outcome, reason="Why.", branch="store", **more)


def stored(source):
    created = NOW - timedelta(hours=5)
    return BaselineEntry(commit=BASE, created=created, source=source, tasks=6, trials=60)


def test_a_run_lists_each_task_and_then_the_total():
    lines = [" ".join(line.split()) for line in text(run(MIXED)).splitlines()]
    first = lines.index("✓ good 2/2 1.5 s")
    assert lines[first + 1 : first + 4] == [
        "✗ bad 0/2 1.5 s wrong answer",
        "~ wobbly 1/2 1.5 s wrong answer",
        "? down n/a (0 of 2 graded) 1.5 s error: provider: wrong answer",
    ]
    assert "Total: 3 passed, 3 failed, 2 errors; pass rate 50.0%." in lines[first + 4 :]


def test_markdown_of_a_long_run_keeps_the_failures():
    report = run({f"task-{number}": "P" for number in range(500)} | {"last": "F"})
    assert "| ✗ | `last` |" in render(report, Format.MARKDOWN, now=NOW)


def test_budgets_are_reported_on_their_own():
    report = run({"slow": "PP"})
    slow = edited(report.tasks["slow"], over_budget=["9 tool calls, 4 allowed"])
    shown = text(edited(report, tasks={"slow": slow}))
    assert "✓  slow" in shown
    assert "Over budget, which fails no trial (1):\n  - slow: 9 tool calls, 4 allowed" in shown


def test_what_is_not_known_is_called_unknown_and_never_zero():
    report = run({"a": "P"})
    assert "1,000 tokens, cost unknown" in text(edited(report, paid=Usage(input_tokens=1000)))
    shown = " ".join(text(edited(report, usage=None, paid=None, by_role={}, seconds=None)).split())
    assert "Tokens per trial unknown Time per trial unknown" in shown
    assert "tokens unknown, cost unknown" in shown
    assert "Spent 1 trial, no tokens ·" in text(edited(report, paid=Usage()))


def test_a_table_has_no_commit_or_age_to_show():
    bare = edited(regression().baseline.header, commit=None, created=None, model=None)
    report = regression(commit=None, model=None, imported_from="table")
    report = edited(report, baseline=edited(report.baseline, header=bare))
    assert text(report).splitlines()[-3] == "Candidate read from table"


@pytest.mark.parametrize("form", Format)
@pytest.mark.parametrize("source", Source)
def test_only_live_figures_pass_for_a_measure_of_the_agent(form, source):
    reports = [run(MIXED, source=source), regression(source=source)]
    if form in EVERYWHERE:
        reports += [refreshed(summary=reports[0]), [stored(source)]]
    for report in reports:
        shown = render(report, form, now=NOW)
        assert ("no measure of the agent" in shown) == (source is not Source.LIVE)
        assert source is Source.LIVE or source.value in shown


@pytest.mark.parametrize("form", EVERYWHERE)
def test_the_check_says_where_its_figures_come_from(form):
    replayed = checked(replays=[Replayed(task="named", state=ReplayState.SAME)])
    assert "synthetic or scripted, and no measure" in render(checked(), form, now=NOW)
    assert "synthetic, scripted or replayed, and no measure" in render(replayed, form, now=NOW)


def test_json_of_a_comparison_has_the_documented_fields_and_no_transcripts():
    shown = fields(regression())
    assert (shown["verdict"], shown["broken_tasks"]) == ("regression", ["named"])
    assert shown["source"] == "live"
    assert shown["difference"] == pytest.approx(-1 / 13)
    assert {"reasons", "interval", "p_value"} <= shown.keys()
    counts = [shown["candidate"][name] for name in ("passed", "failed", "errors")]
    assert counts == [72, 10, 0]
    assert shown["baseline"]["pass_rate"] == shown["baseline"]["pass_hat_k"]["2"] == 1
    assert "six times seven" not in json.dumps(shown)


def test_json_of_a_run_has_its_figures_at_the_top():
    shown = fields(run({"a": "PPPFF"}))
    assert (shown["source"], shown["passed"], shown["failed"], shown["errors"]) == ("live", 3, 2, 0)
    assert (shown["pass_at_k"]["2"], shown["pass_hat_k"]["2"]) == pytest.approx((0.9, 0.3))
    assert shown["results"]["a"]["pass_rate"] == 0.6


def test_json_of_a_check_says_whether_it_passed():
    broken = checked(replays=[Replayed(task="named", state=ReplayState.BROKEN)])
    assert (fields(checked())["passed"], fields(broken)["passed"]) == (True, False)


def test_junit_of_a_run_tells_failures_from_errors():
    suite, faults = junit(run(MIXED))
    assert faults == {"complete": "error", "bad": "failure", "wobbly": "failure", "down": "error"}
    assert [suite.get(name) for name in ("tests", "failures", "errors")] == ["5", "2", "2"]
    assert suite.find("testcase[@name='bad']/failure").get("message") == "Passed 0/2; wrong answer"


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        ("P" * 9 + "F", {}),
        ("F" * 10, {"verdict": "failure", "named": "failure"}),
        ("E", {"verdict": "error", "named": "error"}),
    ],
)
def test_junit_of_a_comparison_is_red_only_with_the_verdict(after, expected):
    assert junit(compared({"named": "P" * 10}, {"named": after}))[1] == expected


def test_a_refresh_reports_a_drop_that_slipped_in():
    previous = regression()
    shown = text(refreshed(summary=previous.candidate, comparison=previous, trials_spent=82))
    assert shown.startswith("Baseline stored. Why.\n\nA drop slipped in")
    assert "named  10/10          0/10" in shown
    assert shown.endswith("Spent 82 trials\n")
    assert "slipped" not in text(refreshed(comparison=compared({}, {})))


def test_a_rejected_refresh_gives_the_errors():
    shown = text(refreshed(RefreshOutcome.REJECTED, summary=run({"a": "EE"})))
    assert shown.startswith("Baseline not stored.")
    assert "provider: wrong answer" in shown


def test_the_history_lists_each_baseline():
    row = " ".join(text([stored(Source.LIVE)]).splitlines()[-3].split())
    assert row == "1a2b3c4 n/a n/a n/a unknown 2026-03-10 07:00 6 60 live n/a"
    assert (text([]), fields([])) == ("No baseline is stored yet.\n", [])


def test_a_plan_says_what_it_will_spend_and_catch():
    now = Outlook(
        tasks=4,
        baseline_trials=10,
        max_rounds=6,
        expected_trials=11.6,
        most_trials=40,
        detectable_drop=None,
    )
    plan = Forecast(power=0.9, now=now, reliable_tasks=3, expected_tokens=1200)
    shown = " ".join(text(plan).split())
    assert "about 12 trials" in shown
    assert "Expected tokens: 1,200 - Expected cost: unknown - This suite is too small" in shown
    assert "of 25.0 points, 90%" in text(edited(plan, now=edited(now, detectable_drop=0.25)))
    scripted = edited(plan, source=Source.SCRIPTED)
    for form in EVERYWHERE:
        assert "no measure" not in render(plan, form, now=NOW)
        assert "scripted, and no measure" in render(scripted, form, now=NOW)


@pytest.mark.parametrize("form", [Format.HTML, Format.JUNIT])
def test_pages_and_junit_are_only_for_runs_and_comparisons(form):
    with pytest.raises(UsageError, match=f"a run or a comparison can be written as {form}"):
        render(checked(), form, now=NOW)


def test_text_needs_no_heavy_library():
    program = (
        "import sys; from passgate.reporting import Format, render;"
        "render([], Format.TEXT, now=None);"
        "print(*{'jinja2', 'numpy', 'scipy'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "\n"
