"""The tasks and their trials as data for the page's script, in as much detail as fits."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from passgate.records import Comparison, Tally
from passgate.reporting import display
from passgate.reporting.movement import labels
from passgate.reporting.page.data import Json, Pool, shown
from passgate.reporting.page.markup import drawn
from passgate.reporting.page.reasons import shown_by
from passgate.reporting.page.tasks import TaskView, trial_id
from passgate.reporting.page.trials import NoSteps, Room, TrialViews
from passgate.reporting.trial_evidence import ReportSide, TrialPlace, by_importance
from passgate.stats.estimates import rate_interval

STEPS_LIMIT = 20_000_000
CHECKS_LIMIT = 28_000_000
"""Characters in all, past which a trial goes without. The most telling trials come first."""
MOST_SCORES = 3
"""Columns. A task's own view has all of its scores."""


def page_data(trials: TrialViews, tasks: Mapping[str, TaskView]) -> Json:
    pool, report = Pool(), trials.report
    places = {
        TrialPlace(side, task, trial.trial): nth
        for side, run in trials.runs.items()
        for task, summary in run.tasks.items()
        for nth, trial in enumerate(summary.trials, 1)
    }
    parts: dict[str, dict[str, list[int]]] = defaultdict(dict)
    without_room = 0
    for place in by_importance(report):
        side, task, nth = place.side, place.task, places[place]
        view = trials.of(side, task, nth, Room.left(pool.size, STEPS_LIMIT, CHECKS_LIMIT))
        parts[task][trial_id(side, nth)] = pool.add(drawn("trial", view))
        without_room += view.steps is NoSteps.NO_ROOM
    candidate = trials.runs.get(ReportSide.CANDIDATE)
    rows = [
        _row(task)
        | {
            "split": candidate.header.info(task.id).split if candidate and task.summary else None,
            "view": pool.add(drawn("task", task)),
            "trials": parts[task.id],
        }
        for task in tasks.values()
    ]
    return {
        "tasks": rows,
        "sides": [*labels(report)] if isinstance(report, Comparison) else ["Passed"],
        "columns": _columns(tasks.values()),
        "parts": pool.parts,
        "withoutRoom": without_room,
    }


def _row(task: TaskView) -> Json:
    tags, tallies, difference, _ = task.standing
    places = shown_by(task.summary) if task.summary else {}
    reasons = [*dict.fromkeys([*(way.reason for way in task.ways), *places])]
    return {
        "task": shown(task.id),
        "tags": tags,
        "sides": [tally and _rate(tally) for tally in tallies],
        "change": None if difference is None else [difference, display.signed(difference)],
        "flakiness": _flakiness(filter(None, tallies)),
        "means": task.means,
        "reasons": [[shown(reason), str(places[reason])] for reason in reasons],
        "ways": len(task.ways),
        "opens": _first_shown(task),
    }


def _first_shown(task: TaskView) -> str | None:
    if task.ways:
        return str(task.ways[0].shown_by)
    trials = enumerate(task.summary.trials if task.summary else (), 1)
    with_steps = (str(nth) for nth, trial in trials if trial.evidence)
    return next(with_steps, None) or next((e for ids in task.strips.values() for e in ids), None)


def _rate(tally: Tally) -> Json:
    passed, graded = display.passes_and_graded(tally)
    side: Json = {"score": display.score(tally)}
    if graded:
        low, high = rate_interval(passed, graded)
        side["percents"] = [round(100 * rate, 1) for rate in (low, passed / graded, high)]
    return side


def _flakiness(tallies: Iterable[Tally]) -> tuple[float, str] | None:
    """The share of the trials that ended otherwise than most on their side did."""
    sides = [*map(display.passes_and_graded, tallies)]
    if not (trials := sum(graded for _, graded in sides)):
        return None
    share = sum(min(passed, graded - passed) for passed, graded in sides) / trials
    return share, f"{share:.0%}" if share else ""


def _columns(tasks: Iterable[TaskView]) -> list[str]:
    """Only those in which some task has a value."""
    counts = Counter(name for task in tasks for name in task.means)
    spending = [name for name in ("Tokens", "Cost", "Time") if name in counts]
    scores = [name for name, _ in counts.most_common() if name not in spending]
    return [*scores[:MOST_SCORES], *spending]
