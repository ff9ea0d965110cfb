"""What the page says of one task, in its row and in its own view."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import NamedTuple
from urllib.parse import urlencode

from passgate.records import Code, Comparison, RunSummary, Status, Tally, TaskSummary, Verdict
from passgate.records.wording import amount
from passgate.reporting import display, movement
from passgate.reporting.blocking import blamed, failing_tasks
from passgate.reporting.causes import FailingTask
from passgate.reporting.page.data import shown
from passgate.reporting.page.reasons import Way, ways_of
from passgate.reporting.page.trials import TrialViews
from passgate.reporting.reproducing import reproducing_command
from passgate.reporting.run import showing
from passgate.reporting.trial_evidence import ReportSide, Viewed, tasks_in_order

_BLAME = {Verdict.REGRESSION: ["blocked"], Verdict.INCONCLUSIVE: ["in doubt"]}


class Mean(NamedTuple):
    """For one trial."""

    value: float
    words: str


class Standing(NamedTuple):
    tags: list[str]
    tallies: list[Tally | None]
    """Of the baseline and the candidate, or of a single run."""
    difference: float | None = None
    is_blamed: bool = False
    """The verdict rests on it."""


@dataclass(frozen=True)
class TaskView:
    id: str
    standing: Standing
    summary: TaskSummary | None
    """The candidate's."""
    means: dict[str, Mean]
    facts: list[tuple[str, str]]
    command: str | None
    ways: list[Way]
    strips: dict[str, dict[str, Status]]
    """By the name of each side, its trials by their ids."""

    def address(self, trial: int | None = None) -> str:
        return urlencode({"task": shown(self.id)} | ({"trial": trial} if trial else {}))


def trial_id(side: ReportSide, nth: int) -> str:
    """For the address. `nth` is its place among its task's trials, from 1."""
    return str(nth) if side is ReportSide.CANDIDATE else f"{side}-{nth}"


def task_views(trials: TrialViews) -> dict[str, TaskView]:
    """Worst first."""
    report = trials.report
    standings = _compared(report) if isinstance(report, Comparison) else _alone(report)
    cases = _cases(report, tasks_in_order(report))
    return {case.task: _view(trials, case, standings[case.task]) for case in cases}


def _alone(run: RunSummary) -> dict[str, Standing]:
    return {task: Standing([showing(e.tally)], [e.tally]) for task, e in run.tasks.items()}


def _compared(comparison: Comparison) -> dict[str, Standing]:
    decision, candidate = comparison.decision, comparison.candidate
    remarks = {
        "violation": set(decision.violating_tasks),
        "drifted": set(decision.drifted_tasks),
        "flaky": set(decision.flaky_tasks),
    }
    standings = {
        task: Standing(["not compared"], [None, summary.tally])
        for task, summary in (candidate.tasks if candidate else {}).items()
    }
    for each, move in movement.moves(decision):
        tags = [move.value, *(tag for tag, tasks in remarks.items() if each.task in tasks)]
        standings[each.task] = Standing(tags, [each.baseline, each.candidate], each.difference)
    # An A/B test has a winner, and blocks nothing.
    blame = [] if comparison.better else _BLAME.get(decision.verdict, [])
    for task in blamed(decision).keys() & standings.keys():
        found = standings[task]
        standings[task] = found._replace(tags=[*blame, *found.tags], is_blamed=True)
    return standings


def _cases(report: Viewed, tasks: list[str]) -> list[FailingTask]:
    """As the comment has them, so that both lead with one reason and give one command."""
    if isinstance(report, RunSummary):
        command = partial(reproducing_command, report, config=None)
        return [FailingTask(task, [], command=partial(command, task)) for task in tasks]
    violations = report.decision.found(Code.NEW_VIOLATIONS)
    findings = {task: each for each in violations for task in each.tasks} | blamed(report.decision)
    return failing_tasks(report, {task: findings.get(task) for task in tasks})


def _view(trials: TrialViews, case: FailingTask, standing: Standing) -> TaskView:
    task = case.task
    summaries = {side: run.tasks[task] for side, run in trials.runs.items() if task in run.tasks}
    summary = summaries.get(ReportSide.CANDIDATE)
    now, before = _means(summary), _means(summaries.get(ReportSide.BASELINE))
    scores = (display.score(each) if each else display.UNDEFINED for each in standing.tallies)
    facts = [("Passed", " → ".join(scores)), *_changes(before, now)]
    command, ways = None, []
    if summary:
        run = trials.runs[ReportSide.CANDIDATE]
        about = {
            "Checks skipped": "; ".join(summary.skipped),
            "Source": run.header.info(task).source,
        }
        facts += [(name, text) for name, text in about.items() if text]
        command = case.command() if summary.reason else None
        ways = ways_of(summary, case.first or summary.reason, trials.ignored)
    strips = {
        trials.side_names[side]: {trial_id(side, n): e.status for n, e in enumerate(each.trials, 1)}
        for side, each in summaries.items()
        if each.trials
    }
    return TaskView(task, standing, summary, now, facts, command, ways, strips)


def _changes(before: Mapping[str, Mean], now: Mapping[str, Mean]) -> list[tuple[str, str]]:
    return [
        (name, " → ".join(dict.fromkeys([before.get(name, mean).words, mean.words])))
        for name, mean in now.items()
    ]


def _means(summary: TaskSummary | None) -> dict[str, Mean]:
    values: dict[str, list[float]] = {}
    for trial in summary.trials if summary else ():
        found: dict[str, float | None] = {f"Score {name}": e for name, e in trial.scores.items()}
        if trial.usage and (trial.usage.tokens or trial.usage.cost):
            found |= {"Tokens": trial.usage.tokens, "Cost": trial.usage.cost}
        for name, value in found.items():
            if value is not None and trial.graded:
                values.setdefault(name, []).append(value)
    means = {shown(name): fmean(each) for name, each in values.items()}
    if summary and summary.seconds is not None:
        means["Time"] = summary.seconds
    words = {"Cost": display.cost, "Time": display.duration}
    return {name: Mean(mean, words.get(name, amount)(mean)) for name, mean in means.items()}
