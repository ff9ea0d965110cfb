import shlex

import pytest

from passgate.records import (
    CheckFinding,
    Comparison,
    Decision,
    FindingKind,
    MetricComparison,
    ModelInfo,
    Replayed,
    ReplayState,
    SettingChange,
    Severity,
    Source,
    SuiteChanges,
    Tally,
    TaskInfo,
    Verdict,
)
from passgate.reporting.comment import pull_request_comment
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
    return pull_request_comment(now=NOW, comparison=comparison, **more)


def in_sight(text):
    return text.partition("<details>")[0]


def commands(text):
    return [shlex.split(span) for span in Rendered(text).code if span.startswith("passgate run")]


def no_baseline():
    decision = Decision(verdict=Verdict.NO_BASELINE, reasons=["None is stored yet."])
    return Comparison(suite="default", decision=decision, candidate=run({"named": "PF"}))


@pytest.mark.parametrize(
    ("make", "word"),
    [
        (regression, "Regression"),
        (lambda: compared({}, {}), "Pass"),
        (lambda: compared({"named": "PPPP"}, {"named": "EEEE"}), "Inconclusive"),
        (no_baseline, "No baseline"),
    ],
)
def test_the_first_line_is_the_verdict_and_its_reason(make, word):
    comparison = make()
    first = comment(comparison).splitlines()[0]
    assert first.endswith(f"**{word}.** {comparison.decision.reasons[0]}")
    assert ("regression" in first.lower()) == (word == "Regression")


def test_the_parts_come_in_order_of_importance():
    comparison = edited(
        compared({"named": "P" * 10, "tidy": "PP"}, {"named": "F" * 10, "tidy": "PV"}),
        changes=SuiteChanges(new=["fresh"], changed=["a", "b"], remeasured=["b"], removed=["old"]),
        settings=[SettingChange(key="gate.alpha", before=0.05, after=0.001)],
    )
    text = comment(comparison, page="https://forge.example/runs/7)")
    parts = [
        "**Regression.**",
        "`tidy` broke a hard constraint in 1 trial",
        "`named` **broken**: passed 10/10 → 0/10<br>Commonest failure: `wrong answer`",
        "Reproduce: `passgate run --live --task named",
        "#### What to do next\n\nTo get to green",
        "[this run's artifact](https://forge.example/runs/7%29#artifacts)",
        "New, with nothing to compare: `fresh`",
        "Changed: `a`\n",
        "base commit's agent: `b`",
        "Removed: `old`",
        "`gate.alpha`: `0.05` → `0.001`",
        "<details>",
        "| Pass rate (95% interval) |",
        "| pass@1, 2",
        "| pass^1, 2",
        "| Tokens per trial | 1,000 | 1,000 |",
        "| Time per trial | 1.5 s | 1.5 s |",
        "Baseline `1a2b3c4`, 3 days old",
        "Candidate `9f8e7d6`, model `some-model`",
        "Spent 84 trials, 84,000 tokens, cost 0.8400",
    ]
    places = [text.index(part) for part in parts]
    assert places == sorted(places)


def test_moved_tasks_come_worst_first():
    before = dict.fromkeys(["slips", "sags", "z-breaks"], "P" * 10) | {"mended": "F" * 10}
    after = {"slips": "P" * 8 + "FF", "sags": "PF" * 5, "z-breaks": "F" * 10, "mended": "P" * 10}
    comparison = compared(before, after, reasons={task: task for task in after})

    def moved(**found):
        decision = edited(comparison.decision, broken_tasks=["z-breaks"], **found)
        lines = in_sight(comment(edited(comparison, decision=decision))).splitlines()
        return [line[2:].partition(":")[0] for line in lines if line.startswith("- ")]

    broken, improved = "`z-breaks` **broken**", "`mended` **improved**"
    assert moved(suite_dropped=True) == [broken, "`sags` lower", "`slips` lower", improved]
    assert moved(suite_dropped=False) == [broken, improved]


@pytest.mark.parametrize(("after", "unfolded"), [(120, False), (130, True)])
def test_a_metric_is_unfolded_once_it_is_beyond_its_tolerance(after, unfolded):
    comparison = compared({}, {})
    metric = MetricComparison(name="tokens", before=100, after=after, pairs=9, tolerance="25%")
    text = comment(edited(comparison, decision=edited(comparison.decision, metrics=[metric])))
    assert f"| `tokens` | 100 | {after} |" in text
    assert ("`tokens`" in in_sight(text)) == unfolded


def test_a_pass_folds_noise_away_and_says_what_drop_is_still_possible():
    comparison = compared({"wobbly": "PFPFPP"}, {"wobbly": "PFPFPF"})
    text = comment(comparison)
    assert "wobbly" not in in_sight(text)
    assert "These pass only sometimes: `wobbly`" in text
    assert in_sight(text).count("points is still possible") == 1


def test_only_the_lowest_of_many_noisy_tasks_are_singled_out():
    down, up = ([f"{way}-{number}" for number in range(13)] for way in ("down", "up"))
    before = dict.fromkeys(down, "PPF") | dict.fromkeys(up, "PFF")
    text = comment(compared(before, dict.fromkeys(down, "PFF") | dict.fromkeys(up, "PPF")))
    assert text.count("` lower: ") == 10
    assert "- and 3 more" in text


def test_ungraded_tasks_show_their_coverage_and_error():
    text = comment(compared({"a": "PPPP", "b": "PPPP"}, {"a": "EEEE", "b": "PEEE"}))
    assert "`a` **ungraded**: passed 4/4 → n/a (0 of 4 graded)<br>Error: `provider: wrong" in text
    assert "1/1 (1 of 4 graded)" in text
    assert "73 of 80 graded, 7 errors" in text
    assert "Commonest error: `provider: wrong answer`" in in_sight(text)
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
    comparison = compared({}, {})
    decision = edited(comparison.decision, drifted_tasks=["steady-1"])
    text = comment(edited(comparison, decision=decision, base_agent=run({"steady-1": "FFFF"})))
    assert "fell too on `steady-1`" in in_sight(text)
    assert "Spent 76 trials" in text
    assert "include fresh trials" not in text


def test_trials_that_stand_in_for_the_baseline_are_declared():
    comparison = edited(compared({}, {}), fresh_tasks=["steady-1"])
    assert "include fresh trials of the base commit's agent" in in_sight(comment(comparison))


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
    [words, *_] = commands(comment(compared({"tidy": "P" * 6}, {"tidy": "PPPPPV"})))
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


def test_a_lead_takes_the_first_line_and_the_verdict_follows():
    paragraphs = comment(regression(), lead="**Accepted.**").split("\n\n")
    assert paragraphs[0] == "**Accepted.**"
    assert "**Regression.**" in paragraphs[1]
    assert comment(lead="**No key.**") == "**No key.**\n"


def test_the_check_carries_its_findings():
    text = comment(check=checked(findings=[FAILURE]))
    assert text.startswith("❌ **Offline check failed.** 1 failure in 2 tasks.")
    assert "`arrow`, sample (`never looked`): `expected a failure, got a pass`" in in_sight(text)
    assert "Advice: `add a tool_called check`" in text


def test_a_stale_replay_suggests_the_label_unless_a_live_verdict_is_there():
    check = checked(replays=[STALE, edited(STALE, task="arrow")])
    text = comment(check=check)
    assert text.startswith("✅ **Offline check passed.** 2 stale replays")
    assert "`named`, `arrow`<br>First difference: `the system prompt differs`" in text
    assert "label" in text
    assert "label" not in comment(compared({}, {}), check=check)


def test_a_broken_replay_fails_the_check():
    text = comment(check=checked(replays=[edited(STALE, state=ReplayState.BROKEN, detail="crash")]))
    assert text.startswith("❌ **Offline check failed.** 1 broken replay")
    assert "`named`<br>Failure: `crash`" in text


def test_a_failed_check_is_not_hidden_behind_a_live_pass():
    check = checked(findings=[FAILURE])
    assert comment(compared({}, {}), check=check).startswith("❌ **Offline check failed.**")
    both = comment(regression(), check=check)
    assert both.startswith("❌ **Regression.**")
    assert "**Offline check failed.**" in both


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
    assert text.startswith(f"❌ **Regression.** {huge.decision.reasons[0]}")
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
