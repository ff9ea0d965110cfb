"""The tasks, as data for the page's script."""

from collections import Counter
from collections.abc import Mapping
from statistics import fmean

from passgate.records import Comparison, RunSummary, Status, Tally, TaskSummary, Trial
from passgate.records.wording import amount
from passgate.reporting import display, movement
from passgate.reporting.comparison import labels
from passgate.reporting.page.data import Json, Pool, shown
from passgate.reporting.page.trials import trial_details
from passgate.reporting.reproducing import reproducing_command
from passgate.reporting.run import showing
from passgate.reporting.steps import Ignored
from passgate.reporting.trial_evidence import (
    ReportSide,
    TrialPlace,
    Viewed,
    runs_of,
    tasks_in_order,
)
from passgate.stats.estimates import rate_interval

MOST_SCORES = 3
"""Columns. A task's own view has all of its scores."""


def page_data(report: Viewed) -> Json:
    pool, runs = Pool(), runs_of(report)
    details = trial_details(report, pool)
    rows = _comparison_rows(report) if isinstance(report, Comparison) else _run_rows(report)
    names = _side_names(report)
    candidate, ignored = runs.get(ReportSide.CANDIDATE), Ignored.of(*runs.values())
    config = report.config if isinstance(report, Comparison) else None
    for task, row in rows.items():
        summaries = {side: run.tasks[task] for side, run in runs.items() if task in run.tasks}
        row["task"] = shown(task)
        row["runs"] = [
            {
                "name": names[side],
                "own": side is ReportSide.CANDIDATE,
                "trials": _trials(side, task, each, details),
            }
            for side, each in summaries.items()
            if each.trials
        ]
        row["means"] = _means(summaries)
        if candidate and (summary := summaries.get(ReportSide.CANDIDATE)):
            row |= _about(candidate, task, ignored)
            row["command"] = (
                reproducing_command(candidate, task, config) if summary.reason else None
            )
    own = [each for place, each in details.items() if place.side is ReportSide.CANDIDATE]
    return {
        "tasks": [rows[task] for task in tasks_in_order(report)],
        "sides": [*labels(report)] if isinstance(report, Comparison) else ["Passed"],
        "columns": _columns(rows),
        "parts": pool.parts,
        "imported": bool(candidate and candidate.header.imported_from),
        "trials": len(own),
        "withoutSteps": sum("steps" not in e and e["status"] is not Status.ERROR for e in own),
    }


def _side_names(report: Viewed) -> dict[ReportSide, str]:
    before, after = labels(report) if isinstance(report, Comparison) else ("", "This run")
    return {
        ReportSide.CANDIDATE: after,
        ReportSide.BASE_AGENT: "Base agent",
        ReportSide.BASELINE: before,
    }


def _run_rows(run: RunSummary) -> dict[str, Json]:
    return {
        task: {"tags": [showing(summary.tally)], "sides": [_rate(summary.tally)]}
        for task, summary in run.tasks.items()
    }


def _comparison_rows(comparison: Comparison) -> dict[str, Json]:
    decision, candidate = comparison.decision, comparison.candidate
    remarks = {
        "violation": set(decision.violating_tasks),
        "drifted": set(decision.drifted_tasks),
        "flaky": set(decision.flaky_tasks),
    }
    rows: dict[str, Json] = {
        task: {"tags": ["not compared"], "sides": [None, _rate(summary.tally)]}
        for task, summary in (candidate.tasks if candidate else {}).items()
    }
    for each, move in movement.moves(decision):
        change = each.difference
        rows[each.task] = {
            "tags": [move.value, *(tag for tag, tasks in remarks.items() if each.task in tasks)],
            "sides": [_rate(each.baseline), _rate(each.candidate)],
            "change": None if change is None else [change, display.signed(change)],
        }
    return rows


def _rate(tally: Tally) -> Json:
    passed, graded = display.passes_and_graded(tally)
    side: Json = {"score": display.score(tally)}
    if graded:
        low, high = rate_interval(passed, graded)
        side["percents"] = [round(100 * rate, 1) for rate in (low, passed / graded, high)]
    return side


def _trials(
    side: ReportSide, task: str, summary: TaskSummary, details: Mapping[TrialPlace, Json]
) -> list[Json]:
    return [details[TrialPlace(side, task, trial.trial)] for trial in summary.trials]


def _about(run: RunSummary, task: str, ignored: Ignored) -> Json:
    summary, info = run.tasks[task], run.header.info(task)
    facts = {"Checks skipped": "; ".join(summary.skipped), "Source": info.source}
    return {
        "split": info.split,
        "withheld": summary.withheld,
        "reason": shown(summary.reason or summary.error or ""),
        "ways": _ways(summary, ignored),
        "facts": [[label, shown(text)] for label, text in facts.items() if text],
    }


def _ways(summary: TaskSummary, ignored: Ignored) -> list[Json]:
    """Each first reason that a task's trials have, the commonest first, with those trials."""
    ways: dict[tuple[bool, str], Json] = {}
    for nth, trial in enumerate(summary.trials, 1):
        if trial.status is not Status.PASS:
            reason = _reason(trial)
            way = {"reason": shown(reason), "trials": []}
            ways.setdefault((not trial.graded, ignored.hide(reason)), way)["trials"].append(
                str(nth)
            )
    order = sorted(ways, key=lambda key: (key[0], -len(ways[key]["trials"]), key[1]))
    return [ways[key] for key in order]


def _reason(trial: Trial) -> str:
    return next(iter(trial.reasons), trial.error.message if trial.error else "No reason was given.")


def _means(summaries: Mapping[ReportSide, TaskSummary]) -> Json:
    """By column: the mean for a trial, that in words, and the baseline's in words."""
    now, before = (
        _measures(summaries.get(side)) for side in (ReportSide.CANDIDATE, ReportSide.BASELINE)
    )
    words = {"Cost": display.cost, "Time": display.duration}
    return {
        shown(name): [
            value,
            *(words.get(name, amount)(e[name]) for e in (now, before) if name in e),
        ]
        for name, value in now.items()
    }


def _measures(summary: TaskSummary | None) -> dict[str, float]:
    values: dict[str, list[float]] = {}
    for trial in summary.trials if summary else ():
        found: dict[str, float | None] = {f"Score {name}": e for name, e in trial.scores.items()}
        if trial.usage and (trial.usage.tokens or trial.usage.cost):
            found |= {"Tokens": trial.usage.tokens, "Cost": trial.usage.cost}
        for name, value in found.items():
            if value is not None and trial.graded:
                values.setdefault(name, []).append(value)
    means = {name: fmean(each) for name, each in values.items()}
    return means | ({"Time": summary.seconds} if summary and summary.seconds is not None else {})


def _columns(rows: Mapping[str, Json]) -> list[str]:
    """Only those in which some task has a value."""
    counts = Counter(name for row in rows.values() for name in row["means"])
    spending = [name for name in ("Tokens", "Cost", "Time") if name in counts]
    scores = [name for name, _ in counts.most_common() if name not in spending]
    return [*scores[:MOST_SCORES], *spending]
