"""The table of tasks, as data for the page's script."""

import json
from collections.abc import Iterable

from passgate.records import Comparison, RunSummary, Tally, TaskSummary, Trial
from passgate.reporting import display, movement
from passgate.reporting.comparison import labels
from passgate.reporting.page.transcripts import Json, shown, side_by_side
from passgate.reporting.run import showing, worst_first
from passgate.stats.estimates import rate_interval

TRANSCRIPTS_LIMIT = 20_000_000
"""Characters in all. The worst tasks come first, so theirs are the ones that fit."""

Examples = dict[str, Trial | None]
"""The trials to show for a task, by caption."""


def run_rows(run: RunSummary) -> list[Json]:
    return _with_transcripts(
        (_row(task, [showing(summary.tally)], [summary.tally], run), _own_examples(summary))
        for task, summary in worst_first(run).items()
    )


def comparison_rows(comparison: Comparison) -> list[Json]:
    decision, candidate = comparison.decision, comparison.candidate
    remarks = {
        "violation": set(decision.violating_tasks),
        "drifted": set(decision.drifted_tasks),
        "flaky": set(decision.flaky_tasks),
    }
    rows: dict[str, Json] = {}
    for each, move in movement.moves(decision):
        tags = [move.value, *(tag for tag, tasks in remarks.items() if each.task in tasks)]
        row = _row(each.task, tags, [each.baseline, each.candidate], candidate)
        row["change"] = None if each.difference is None else display.signed(each.difference)
        rows[each.task] = row
    for task, summary in (candidate.tasks if candidate else {}).items():
        if task not in rows:
            rows[task] = _row(task, ["not compared"], [None, summary.tally], candidate)
        if failures := summary.tally.failed + summary.tally.retests_failed:
            rows[task]["command"] = movement.reproducing_command(comparison, task, failures)
    return _with_transcripts((row, _examples(comparison, task)) for task, row in rows.items())


def _row(task: str, tags: list[str], tallies: list[Tally | None], run: RunSummary | None) -> Json:
    row: Json = {"task": shown(task), "tags": tags, "sides": [_side(each) for each in tallies]}
    if run is None or task not in run.tasks:
        return row
    summary, info = run.tasks[task], run.header.info(task)
    facts = {
        "Commonest failure": summary.reason,
        "Violation": summary.violation,
        "Error": summary.error,
        "Over budget": "; ".join(summary.over_budget),
        "Checks skipped": "; ".join(summary.skipped),
        "Time per trial": None if summary.seconds is None else display.duration(summary.seconds),
        "Source": info.source,
    }
    return row | {
        "split": info.split,
        "reason": shown(summary.reason or summary.error or ""),
        "facts": {label: shown(text) for label, text in facts.items() if text},
    }


def _side(tally: Tally | None) -> Json | None:
    if tally is None:
        return None
    passed, graded = display.passes_and_graded(tally)
    side: Json = {"score": display.score(tally)}
    if graded:
        low, high = rate_interval(passed, graded)
        side["percents"] = [round(100 * rate, 1) for rate in (low, passed / graded, high)]
    return side


def _own_examples(summary: TaskSummary) -> Examples:
    return {"A passing trial": summary.passing, "A failing trial": summary.failing}


def _examples(comparison: Comparison, task: str) -> Examples:
    now = movement.summary_of(comparison, task)
    # The stored baseline saw another definition of a task that has changed since.
    base = comparison.base_agent if task in comparison.changes.changed else comparison.baseline
    before = base.tasks.get(task) if base else None
    if not now:
        return {}
    if not (now.failing and before and before.passing):
        return _own_examples(now)
    old, new = labels(comparison)
    return {f"{old}: a passing trial": before.passing, f"{new}: a failing trial": now.failing}


def _with_transcripts(rows: Iterable[tuple[Json, Examples]]) -> list[Json]:
    room = TRANSCRIPTS_LIMIT
    complete = []
    for row, examples in rows:
        trials = {name: each.evidence for name, each in examples.items() if each and each.evidence}
        if trials and room > 0:
            steps = side_by_side([*trials.values()])
            room -= len(json.dumps(steps))
            row = row | {"captions": [*trials], "transcript": steps}
        elif trials:
            row = row | {"noRoom": True}
        complete.append(row)
    return complete
