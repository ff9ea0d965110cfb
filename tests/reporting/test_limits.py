"""Each limit of a report at its boundary, and each table of keys."""

import json
import re
from dataclasses import replace

import pytest

from passgate.grading import CHECKS
from passgate.records import (
    BaselineEntry,
    Decision,
    Diagnosis,
    Evidence,
    FileChange,
    Message,
    MetricComparison,
    ModelUse,
    Refresh,
    RefreshOutcome,
    Reuse,
    Tally,
    ToolCall,
    Touch,
    Turn,
    Verdict,
)
from passgate.records.reuse import commonest_steps
from passgate.reporting import Format, excerpt, numbers, render, reuse, steps, traffic
from passgate.reporting.as_markdown import as_markdown
from passgate.reporting.as_text import as_text, excerpt_text
from passgate.reporting.causes import FailingTask, in_full
from passgate.reporting.document import (
    Bullets,
    Document,
    Excerpt,
    Headline,
    Mood,
    Quote,
    Reason,
    Table,
)
from passgate.reporting.page import curves, history
from passgate.reporting.page.data import shown
from passgate.reporting.page.files import changed_files
from passgate.reporting.page.transcripts import side_by_side
from passgate.reporting.reproducing import reproducing_command
from passgate.reporting.sections import names
from passgate.reporting.steps import Ignored
from support.reports import NOW, compared, edited, regression, run, run_of, with_evidence

EMPTY = Document(Headline(Mood.NEUTRAL, ["Title"]))
LAST = "zzz"


def words(count):
    """The last sorts last, too."""
    return [*(f"w{number:03}" for number in range(count - 1)), LAST]


def long(size):
    """Shortening takes the middle away."""
    return ("x" * (size - size // 3 - 3) + LAST).ljust(size, "x")


def document(*blocks):
    return replace(EMPTY, body=list(blocks))


def reasons(count):
    failed = edited(with_evidence("F"), reasons=words(count))
    return in_full("", [FailingTask("named", [], run_of(failed).tasks["named"])], Ignored(), 0)


def other_scores(count):
    metrics = [MetricComparison(name=name, before=1, after=1, pairs=1) for name in words(count)]
    return numbers.other_scores(Decision(verdict="pass", reasons=[], metrics=metrics), ("a", "b"))


def score_columns(count):
    scored = edited(with_evidence("P"), scores=dict.fromkeys(words(count), 1))
    return re.findall(r'"columns":.*?]', render(run_of(scored), Format.HTML, now=NOW))


def calls(count):
    called = with_evidence("P", tools=[ToolCall(name=name) for name in words(count)])
    return render(Diagnosis(source="live", trial=called, behind_gateway=True), Format.TEXT, now=NOW)


def touched(count):
    by_step = dict.fromkeys(words(count), 1)
    return reuse.touched(
        Touch(trials=9, touched=9, tasks=1, touched_tasks=1, steps=by_step, max_rounds=1)
    )


def counted_steps(count):
    left = (Reuse(live_from="agent", step=step) for step in words(count))
    return commonest_steps(edited(with_evidence("P"), reuse=each) for each in left)


def files(**texts):
    made = {name: FileChange(change="created", text=text) for name, text in texts.items()}
    return changed_files(Evidence(files=made), None, Ignored())


def excerpts(count):
    summary = run(dict.fromkeys(words(count), "F"), reasons={e: e for e in words(count)}).tasks
    failing = [FailingTask(task, [], each) for task, each in summary.items()]
    [listed] = in_full("Title", failing, Ignored())[0].blocks
    return [part for item in listed.items for part in item if isinstance(part, Excerpt)]


def steps_of_a_turn(count):
    transcript = [Message(role="call", tool="t", text=word) for word in words(count)]
    turns = [Turn(user="Hi", response="No")] * 2
    failed = with_evidence("V", transcript=transcript, turns=turns)
    failed = edited(failed, checks=[edited(failed.checks[0], turn=1)])
    found = excerpt.excerpt(failed, None, Ignored())
    return LAST * all(word in str(found) for word in words(count))


def lead_in(size):
    start = LAST + " " * (size - len(LAST))
    failed, passed = (with_evidence(e, response=f"{start}{e}") for e in "FP")
    return excerpt.excerpt(failed, passed, Ignored())


def transcript(count):
    said = [Message(role="assistant", text="a")] * count
    return LAST * ("Gap" not in str(side_by_side([Evidence(transcript=said)])))


def command(size):
    task = LAST.ljust(size - len("passgate run --live --task  --trials 3"), "x")
    return reproducing_command(run({task: "F"}), task, None)


def page_list(count):
    return render(edited(run({"a": "P"}), notes=words(count)), Format.HTML, now=NOW)


LIMITS = {
    "names": (30, lambda n: names(words(n))),
    "reasons": (10, reasons),
    "scores": (20, other_scores),
    "score columns": (3, score_columns),
    "models": (20, lambda n: traffic.models_table([ModelUse(name=e) for e in words(n)])),
    "calls": (20, calls),
    "steps shown": (3, touched),
    "steps counted": (10, counted_steps),
    "reason in a cell": (140, lambda n: as_markdown(document(Bullets([[[Reason(long(n), "")]]])))),
    "excerpts": (5, excerpts),
    "steps of a turn": (6, steps_of_a_turn),
    "lead-in": (40, lead_in),
    "command": (500, command),
    "markdown rows": (200, lambda n: as_markdown(document(Bullets([[[e]] for e in words(n)])))),
    "markdown quote": (300, lambda n: as_markdown(document(Bullets([[[Quote(long(n))]]])))),
    "text quote": (1_000, lambda n: as_text(document(Bullets([[[Quote(long(n))]]])))),
    "excerpt width": (160, lambda n: excerpt_text(Excerpt([("+", long(n))]))),
    "page text": (4_000, lambda n: shown(long(n))),
    "page rows": (200, page_list),
    "files": (50, lambda n: files(**dict.fromkeys(words(n), "text"))),
    "lines of a file": (400, lambda n: files(a="\n".join(words(n)))),
    "line of a file": (500, lambda n: files(a=long(n))),
    "transcript": (80, transcript),
}


@pytest.mark.parametrize("name", LIMITS)
def test_all_is_shown_up_to_a_limit_and_no_more(name):
    limit, show = LIMITS[name]
    assert [LAST in str(show(size)) for size in (limit, limit + 1)] == [True, False]


def test_a_wide_cell_widens_its_column_only_so_far():
    def place(width):
        return (
            as_text(document(Table(["a", "z"], [[["x" * width], []]]))).splitlines()[-2].index("z")
        )

    assert place(59) + 1 == place(60) == place(61)


def test_the_charts_have_only_so_many_points_and_ticks():
    for graded, points in [(16, 16), (17, 16)]:
        chart, _ = curves.charts({"run": {"a": Tally(passed=graded)}})
        assert len(chart.curves["run"]) == points
    entry = BaselineEntry(commit="", created=NOW, source="live", tasks=1, trials=1, pass_rate=1)
    charts = [history.trend_chart([edited(entry, commit=e) for e in words(n)]) for n in (6, 7)]
    assert [len(chart.ticks) for chart in charts] == [6, 4]


def test_too_long_a_stretch_counts_as_replaced(monkeypatch):
    monkeypatch.setattr(steps, "MOST_COMPARED", 9)
    assert [len(steps.stretches("a-b", new)) for new in ("c-d", "c-de")] == [3, 1]


def test_every_verdict_and_outcome_has_its_own_headline():
    report = compared({}, {})
    reports = [edited(report, decision=edited(report.decision, verdict=e)) for e in Verdict]
    reports += [Refresh(suite="default", outcome=e, reason="", branch="b") for e in RefreshOutcome]
    headlines = {render(each, Format.MARKDOWN, now=NOW).split("**")[1] for each in reports}
    assert len(headlines) == len(reports)


def test_the_checks_that_can_fail_on_a_file_exist():
    assert CHECKS.keys() >= excerpt._OF_FILES


def test_json_of_a_run_says_what_was_measured():
    fields = json.loads(render(regression().candidate, Format.JSON, now=NOW))
    assert fields.keys() >= {
        "source",
        "suite",
        "commit",
        "created",
        "model",
        "variant",
        "imported_from",
    }
