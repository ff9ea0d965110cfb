import re
import shlex

import pytest

from passgate.blame.refusals import refusal
from passgate.records import (
    Amount,
    Bill,
    CheckFinding,
    Code,
    Comparison,
    Decision,
    Edit,
    Finding,
    FindingKind,
    MetricComparison,
    ModelInfo,
    Replayed,
    ReplayState,
    SettingChange,
    Severity,
    Source,
    Statistics,
    SuiteChanges,
    Tally,
    TaskInfo,
    Usage,
    Verdict,
)
from passgate.reporting.comment import live_comment, offline_comment
from passgate.verdict.decide import decide
from passgate.verdict.effects import EFFECTS
from support.reports import (
    NOW,
    STEADY,
    Rendered,
    checked,
    compared,
    edited,
    judged,
    regression,
    run,
)

FAILURE = CheckFinding(
    kind=FindingKind.SAMPLE,
    severity=Severity.FAILURE,
    task="arrow",
    name="never looked",
    message="expected a failure, got a pass",
    advice="add a tool_called check",
)
STALE = Replayed(task="named", state=ReplayState.STALE, detail="the system prompt differs")


def comment(comparison=None, **more):
    return live_comment(comparison, NOW, **more)


def in_sight(text):
    return text.partition("<details>")[0]


def lines_in_sight(text):
    """The fold is one line."""
    folded = re.sub(r"(?s)(</summary>).*</details>", r"\1", text)
    return [line for line in folded.splitlines() if line]


def rows(text):
    return [line for line in in_sight(text).splitlines() if line.startswith("| ")][2:]


def with_findings(comparison, *findings, instead=False):
    own = [] if instead else comparison.decision.findings
    figures = Statistics(**dict(comparison.decision))
    return edited(comparison, decision=decide([*own, *findings], figures))


def commands(text):
    return [
        shlex.split(span)
        for span in Rendered(in_sight(text)).code
        if span.startswith("passgate run")
    ]


def no_baseline():
    decision = Decision(verdict=Verdict.NO_BASELINE, reasons=["None is stored yet."])
    return Comparison(suite="default", decision=decision, candidate=run({"named": "PF"}))


@pytest.mark.parametrize(
    ("make", "first"),
    [
        (regression, "❌ **Regression.** 1 task broke and the pass rate fell by 7.7 points."),
        (lambda: compared({}, {}), "✅ **Pass.** Nothing got measurably worse; a drop of up to"),
        (
            lambda: compared({"named": "PPPP"}, {"named": "EEEE"}),
            "⚠️ **Inconclusive.** The provider failed, so this is no verdict. 1 task that passed",
        ),
        (no_baseline, "**No baseline.** None is stored yet."),
    ],
)
def test_the_first_line_is_the_verdict_and_its_cause(make, first):
    assert comment(make()).startswith(first)


def test_a_better_agent_that_breaks_a_task_is_told_both_in_the_first_line():
    before = {"named": "P" * 10} | dict.fromkeys("abcde", "PPPFFFFFFF")
    after = {"named": "F" * 10} | dict.fromkeys("abcde", "PPPPPPPFFF")
    assert comment(compared(before, after)).splitlines()[0] == (
        "❌ **Regression.** 1 task broke, though the pass rate is 5.6 points higher overall."
    )


def test_a_pass_takes_three_lines():
    paid = Amount(trials=30, usage=Usage(input_tokens=9000, cost=0.27))
    report = edited(compared({"a": "PFPP"}, {"a": "FPFP"}), bill=Bill(paid=paid, saved=paid))
    verdict, fold, bill = lines_in_sight(comment(report, check=checked(), page="https://x.example"))
    assert verdict.endswith("is still possible. [See the trials](https://x.example).")
    assert fold == "<details><summary>Details</summary>"
    assert bill == "<sub>This run paid $0.27 for 30 trials, and reused 30 trials.</sub>"


@pytest.mark.parametrize(
    ("usage", "paid"),
    [
        (Usage(input_tokens=900, cost=0.0393), "$0.039 for 3 trials"),
        (Usage(input_tokens=900), "for 3 trials and 900 tokens"),
        (Usage(), "for no tokens in 3 trials"),
        (None, "for 3 trials"),
    ],
)
def test_the_one_bill_says_what_is_known(usage, paid):
    text = comment(edited(regression(), bill=Bill(paid=Amount(trials=3, usage=usage))))
    assert text.endswith(f"<sub>This run paid {paid}.</sub>\n")
    assert ("Spent" in text, text.count("paid")) == (False, 1)


def test_the_fold_of_a_pass_says_what_a_reviewer_must_not_miss():
    report = edited(
        with_findings(compared({"tidy": "PP"}, {"tidy": "PP"}), Finding.of(Code.COVER_LOST, ["x"])),
        changes=SuiteChanges(removed=["x"], changed=["tidy"]),
        settings=[SettingChange(key="gate.alpha", before=0.05, after=0.001)],
    )
    text = comment(report)
    assert lines_in_sight(text)[1] == (
        "<details><summary>Details (1 task no longer guarded; 1 task edited; 1 task removed; "
        "1 setting changed)</summary>"
    )
    assert "`x`: passed n/a → n/a<br>Deleted, or renamed and edited." in text


def test_what_did_not_block_stays_out_of_the_table():
    before = dict.fromkeys(["a", "b", "c", "flaky"], "P" * 10)
    text = comment(compared(before, dict.fromkeys("abc", "F" * 10) | {"flaky": "PPPPVPPPFP"}))
    assert "3 tasks broke" in text.splitlines()[0]
    assert rows(text) == [f"| `{task}` | 10/10 | 0/10 | `wrong answer` |" for task in "abc"]
    assert "<summary>Details (new violations in 1 task)" in text
    assert "`flaky`: passed 10/10 → 8/10<br>Broke a hard constraint in 1 trial." in text


@pytest.mark.parametrize(("tasks", "last"), [(6, "| `t5` |"), (7, "| and 2 more |")])
def test_the_table_stays_small(tasks, last):
    before, after = ({f"t{n}": letter * 10 for n in range(tasks)} for letter in "PF")
    found = rows(comment(compared(before, after)))
    assert (len(found), found[-1].startswith(last)) == (6, True)


@pytest.mark.parametrize("code", [code for code, effect in EFFECTS.items() if effect > 1])
def test_whatever_keeps_a_change_from_passing_names_its_tasks_and_a_next_step(code):
    numbers = "after all before difference floor limit needed passing rate tolerance trials"
    figures = dict.fromkeys(numbers.split(), 1) | dict.fromkeys(["name", "side", "keys"], "x")
    found = Finding.of(code, ["steady-3"], why="shown", reason="it stopped", **figures)
    text = comment(with_findings(compared({}, {}), found, instead=True))
    assert [row[:26] for row in rows(text)] == ["| `steady-3` | 6/6 | 6/6 |"]
    assert "**Next step.** To get to green, " in in_sight(text)


def test_a_doubt_shows_what_was_seen_of_each_task():
    found = Finding(
        code=Code.BASE_AGENT_UNPROVEN,
        tasks=["steady-1"],
        figures={"why": "requests-differ"},
        details={"steady-1": "request 2 is new"},
    )
    text = comment(with_findings(compared({}, {}), found, instead=True))
    assert rows(text) == [
        "| `steady-1` | 6/6 | 6/6 | The base commit's agent: `request 2 is new` |"
    ]


def test_an_outage_names_its_error_and_blames_no_task():
    before, after = (dict.fromkeys("abcdefgh", letter * 6) for letter in "PE")
    text = in_sight(comment(compared(before, after, reasons=dict.fromkeys(after, "HTTP 503"))))
    first, error, step = lines_in_sight(text)
    assert "The provider failed, so this is no verdict. 40% of the candidate's trials" in first
    assert error == "Commonest error: `provider: HTTP 503`"
    assert step.endswith("run the gate again once the errors are gone.")


def test_a_refusal_is_not_called_the_providers_failure():
    before, after = (dict.fromkeys("abcdefgh", letter * 6) for letter in "PE")
    refused = str(refusal(400, {"error": {"message": "temperature is above 2"}}, {}))
    text = in_sight(comment(compared(before, after, reasons=dict.fromkeys(after, refused))))
    assert "The provider refused the requests" in text.splitlines()[0]
    assert "Waiting will not help" in text


def test_a_pass_says_that_a_new_task_fails():
    report = edited(compared({}, {"a": "F", "b": "P"}), changes=SuiteChanges(new=["a", "b"]))
    assert "Details (no pass yet in 1 task that this adds; 2 tasks added)" in comment(report)


def test_under_another_commits_verdict_this_ones_edit_is_not_shown_as_the_cause():
    stale = edited(STALE, step="the system prompt", edits=[Edit(place="x", new="harmless")])
    texts = [offline_comment(checked(replays=[stale]), lead="Held.", is_aside=e) for e in (0, 1)]
    assert ["harmless" in in_sight(each) for each in texts] == [True, False]


def test_the_parts_come_in_order_of_importance():
    comparison = edited(
        compared({"named": "P" * 10, "tidy": "PP"}, {"named": "F" * 10, "tidy": "PV"}),
        changes=SuiteChanges(new=["fresh"], changed=["a", "b"], remeasured=["b"], removed=["old"]),
        settings=[SettingChange(key="gate.alpha", before=0.05, after=0.001)],
    )
    text = comment(comparison, page="https://forge.example/runs/7)")
    parts = [
        "**Regression.**",
        "| `named` | 10/10 | 0/10 | `wrong answer` |",
        "```diff",
        "**Next step.** To get to green",
        "[See the trials](https://forge.example/runs/7%29)",
        "Reproduce: `passgate run --live --task named",
        "<details>",
        "New, with nothing to compare: `fresh`",
        "Changed: `a`\n",
        "base commit's agent: `b`",
        "Removed: `old`",
        "`gate.alpha`: `0.05` → `0.001`",
        "| Pass rate (95% interval) |",
        "| pass@1, 2",
        "| pass^1, 2",
        "| Tokens per trial | 1,000 | 1,000 |",
        "| Time per trial | 1.5 s | 1.5 s |",
        "Baseline `1a2b3c4`, 3 days old",
        "Candidate `9f8e7d6`, model `some-model`",
        "Spent 84 trials, 84,000 tokens, cost $0.84",
    ]
    places = [text.index(part) for part in parts]
    assert places == sorted(places)


def test_a_drop_of_the_whole_suite_lists_the_tasks_that_fell_most_unless_some_broke():
    before = dict.fromkeys(["slips", "sags", "z-breaks"], "P" * 10)
    report = compared(before, {"slips": "P" * 8 + "FF", "sags": "PF" * 5, "z-breaks": "F" * 10})
    dropped = Finding.of(Code.SUITE_DROPPED, difference=-0.1)

    def listed(*findings, **figures):
        found = edited(report, decision=edited(report.decision, **figures))
        return [
            row.split("`")[1]
            for row in rows(comment(with_findings(found, *findings, instead=True)))
        ]

    assert listed(dropped, broken_tasks=[]) == ["z-breaks", "sags", "slips"]
    assert listed(dropped, Finding.of(Code.TASKS_BROKE, ["z-breaks"])) == ["z-breaks"]


def test_a_metric_that_blocks_is_in_the_first_line():
    report = compared({}, {})
    metric = MetricComparison(name="tokens", before=100, after=180, pairs=9, tolerance="25%")
    worse = Finding.of(Code.METRIC_WORSE, name="tokens", before=100, after=180, tolerance="25%")
    report = edited(report, decision=edited(report.decision, metrics=[metric]))
    text = comment(with_findings(report, worse))
    assert text.startswith("❌ **Regression.** `tokens` went from 100 to 180 a trial.\n")
    assert "| `tokens` | 100 | 180 | +80% | 25% worse |" in text


def test_a_pass_folds_noise_away_and_says_what_drop_is_still_possible():
    comparison = compared({"wobbly": "PFPFPP"}, {"wobbly": "PFPFPF"})
    text = comment(comparison)
    assert "wobbly" not in in_sight(text)
    assert "These pass only sometimes: `wobbly`" in text
    assert in_sight(text).count("points in the pass rate is still possible") == 1


def test_ungraded_tasks_show_their_coverage_and_error():
    text = comment(compared({"a": "PPPP", "b": "PPPP"}, {"a": "EEEE", "b": "PEEE"}))
    assert rows(text) == ["| `a` | 4/4 | n/a (0 of 4 graded) | `provider: wrong answer` |"]
    assert "1/1 (1 of 4 graded)" in text
    assert "73 of 80 graded, 7 errors" in text
    assert "points is still possible" in text


def test_tasks_without_a_baseline_show_how_they_did():
    text = comment(compared({}, {"fresh": "F"}))
    assert "| ✗ | `fresh` | 0/1 | 1.5 s | `wrong answer` |" in text


def test_both_models_are_named_if_they_differ():
    comparison = judged(run(STEADY, model=ModelInfo(name="older")), run(STEADY))
    assert {"older", "some-model"} <= set(Rendered(comment(comparison)).code)


def test_a_gate_that_stopped_after_one_round_shows_its_retests_and_no_made_up_estimate():
    candidate = run(dict.fromkeys(STEADY, "P"))
    retested = edited(candidate.tasks["steady-0"], tally=Tally(failed=1, retests_passed=3))
    candidate = edited(candidate, tasks=candidate.tasks | {"steady-0": retested})
    text = comment(judged(run(STEADY), candidate))
    assert "| 100.0%, 100.0%, 100.0% | 91.7% (then too few trials) |" in text
    assert "| 12 of 12 graded, 0 errors, 3 retests |" in text
    assert "| `steady-0` | 6/6 | 3/4 |" in text


def test_drift_is_explained_and_its_trials_are_counted():
    fell = {"steady-1": "FFFF"}
    report = with_findings(compared(fell, fell), Finding.of(Code.DRIFT, ["steady-1"]))
    stored = run(STEADY | {"steady-1": "P" * 10})
    text = comment(edited(report, baseline=stored, base_agent=run(fell)))
    first, *_, step, _, _ = lines_in_sight(text)
    assert first.startswith("✅ **Pass.** 1 task fell, but also without this change")
    assert rows(text) == [
        "| `steady-1` | 10/10 | 0/4 | Today it passes 0/4 without this change. `wrong answer` |"
    ]
    assert "`passgate baseline refresh --force`" in step
    assert "fresh trials of that agent.<br>`steady-1`" in text
    assert "Spent 74 trials" in text
    assert "include fresh trials" not in text


def test_trials_that_stand_in_for_the_baseline_are_declared():
    comparison = edited(compared({}, {}), fresh_tasks=["steady-1"])
    assert "include fresh trials of the base commit's agent" in comment(comparison)


@pytest.mark.parametrize("task", ["named", "it's $(rm x); `y` | z", "--live", "日本 語"])
def test_the_command_selects_the_task_in_a_shell(task):
    expected = ["passgate", "run", "--live", "--task", task, "--trials", "3"]
    assert commands(comment(regression(task))) == [expected]


def test_the_command_repeats_the_config_and_variant_and_is_live_only_if_the_run_was():
    comparison = edited(regression(source=Source.SCRIPTED, variant="terse"), config="a b/p.yaml")
    [words] = commands(comment(comparison))
    assert words[2:6] == ["--config", "a b/p.yaml", "--variant", "terse"]
    assert "--live" not in words


def test_a_rare_failure_gets_more_trials():
    report = compared({"tidy": "P" * 6}, {"tidy": "PPPPPV"})
    [words] = commands(comment(with_findings(report, Finding.of(Code.FIRST_VIOLATION, ["tidy"]))))
    assert words[-2:] == ["--trials", "12"]


@pytest.mark.parametrize(
    "header", [{"imported_from": "junit"}, {"task": "two\nlines"}, {"task": "x" * 600}]
)
def test_no_command_is_offered_that_would_not_work(header):
    assert commands(comment(regression(**header))) == []


def test_a_variant_is_compared_with_its_base():
    assert "Spent 82 trials" in comment(regression(variant="terse"))
    text = comment(edited(regression(variant="terse"), baseline_was_run=True))
    assert "| Base | Variant |" in text
    assert "Spent 164 trials" in text
    assert "days old" not in text


def test_the_suite_is_named_with_its_fingerprint_and_sources():
    text = comment(regression(suite="billing", tasks={"named": TaskInfo(source="ticket 7")}))
    assert "**Regression** in suite `billing`." in text.splitlines()[0]
    assert "Fingerprint `5eed5eed5eed5eed`" in text
    assert "From `ticket 7`: `named`" in text


def test_a_lead_takes_the_first_line_and_the_checks_own_is_folded():
    text = offline_comment(checked(), lead="**No key.**", advice=["Pass one."])
    assert lines_in_sight(text)[:2] == ["**No key.**", "**Next step.** Pass one."]
    assert "**Offline check passed.**" in text.partition("<details>")[2]


def test_the_check_carries_its_findings():
    text = offline_comment(checked(findings=[FAILURE]))
    assert text.startswith("❌ **Offline check failed.** The tasks and their checks have 1 fault.")
    assert rows(text) == [
        "| `arrow` | Its checks misjudge the sample answer `never looked`: "
        "`expected a failure, got a pass` |"
    ]
    assert "Advice: `add a tool_called check`" in in_sight(text)


def test_a_stale_replay_suggests_the_label_unless_a_live_verdict_is_there():
    check = checked(replays=[STALE, edited(STALE, task="arrow")])
    text = offline_comment(check)
    assert text.startswith(
        "✅ **Offline check passed.** But only live trials can judge 2 of 2 tasks."
    )
    assert "`named`, `arrow`<br>First difference: `the system prompt differs`" in text
    assert "label" in text
    assert "label" not in comment(compared({}, {}), check=check)


def test_the_offline_check_shows_the_words_that_were_edited():
    edit = Edit(
        place="the description of refund",
        before="You handle refunds. ",
        old="Ask first.",
        new="Be quick.",
        after="\nBe kind.",
    )
    stale = edited(STALE, step="the description of refund", edits=[edit])
    assert lines_in_sight(offline_comment(checked(replays=[stale])))[:8] == [
        "✅ **Offline check passed.** But only live trials can judge 1 of 2 tasks, since the "
        "description of `refund` changed.",
        "The words that changed in the description of `refund`:",
        *["```diff", "  You handle refunds.", "- Ask first.", "+ Be quick.", "  Be kind.", "```"],
    ]


def test_a_broken_replay_fails_the_check():
    text = offline_comment(
        checked(replays=[edited(STALE, state=ReplayState.BROKEN, detail="crash")])
    )
    assert text.startswith("❌ **Offline check failed.** 1 of 2 tasks broke, with the very")
    assert rows(text) == ["| `named` | `crash` |"]


def test_a_failed_check_is_not_hidden_behind_a_live_pass():
    check = checked(findings=[FAILURE])
    assert comment(compared({}, {}), check=check).startswith("❌ **Offline check failed.**")
    both = comment(regression(), check=check)
    assert both.startswith("❌ **Regression.**")
    assert "<summary>The offline check failed</summary>" in both


def test_a_change_that_both_reports_found_is_shown_once():
    setting = SettingChange(key="gate.alpha", before=0.05, after=0.001)
    check = checked(settings=[setting], changes=SuiteChanges(new=["fresh"]))
    text = comment(edited(compared({}, {}), settings=[setting]), check=check)
    assert (text.count("`gate.alpha`"), text.count("`fresh`")) == (1, 1)


@pytest.fixture(scope="module")
def huge():
    tasks = [f"課題🧪{number}" + "語" * 100 for number in range(400)]
    reasons = {task: task + "期待と違う`|💥" * 200 for task in tasks}
    return compared(dict.fromkeys(tasks, "PP"), dict.fromkeys(tasks, "FV"), reasons=reasons)


@pytest.mark.parametrize("limit", [64_000, 9_000, 1_500, 400])
def test_hundreds_of_failing_tasks_fit_and_keep_the_verdict(huge, limit):
    text = comment(huge, limit=limit)
    assert len(text) <= limit
    assert text.startswith("❌ **Regression.** Violations rose from 0% to")
    rendered = Rendered(text)
    assert rendered.open == []
    assert not set("課語💥`") & set(rendered.prose)


def test_a_cut_comment_uses_its_room_and_counts_what_it_left_out(huge):
    text = comment(huge)
    assert len(text) > 55_000
    assert "Spent 872 trials" in text
    table = text.partition("All compared tasks")[2]
    left_out = 400 + len(STEADY) - table.count("\n| `")
    assert f"_{left_out:,} more not shown._" in table
