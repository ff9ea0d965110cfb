"""Gives a report's trials their evidence back, the most telling first, for the page."""

import heapq
import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from enum import StrEnum
from typing import NamedTuple

from passgate.records import Comparison, RunSummary, Status, TaskSummary, Trial
from passgate.reporting import movement
from passgate.reporting.blocking import blamed
from passgate.reporting.run import worst_first

EVIDENCE_LIMIT = 60_000_000
"""Characters held in memory. The page shortens them, and has a limit of its own."""
FIRST_FAILURES = 5

Viewed = RunSummary | Comparison


class ReportSide(StrEnum):
    """The values are fields of a comparison. A single run is the candidate."""

    CANDIDATE = "candidate"
    BASE_AGENT = "base_agent"
    BASELINE = "baseline"


class TrialPlace(NamedTuple):
    side: ReportSide
    task: str
    number: int


class LeftOut(Trial):
    """A trial whose file holds its evidence, for which there is no room."""


def runs_of(report: Viewed) -> dict[ReportSide, RunSummary]:
    if isinstance(report, RunSummary):
        return {ReportSide.CANDIDATE: report}
    return {side: run for side in ReportSide if (run := getattr(report, side))}


def tasks_in_order(report: Viewed) -> list[str]:
    """Worst first."""
    if isinstance(report, RunSummary):
        return [*worst_first(report)]
    moved = [each.task for each, _ in movement.moves(report.decision)]
    tasks = dict.fromkeys([*moved, *(worst_first(report.candidate) if report.candidate else ())])
    first = [*blamed(report.decision), *report.decision.drifted_tasks]
    return [*dict.fromkeys([*(task for task in first if task in tasks), *tasks])]


def reasons_of(trial: Trial) -> list[str]:
    """All that went wrong in it, in the words that the reports use."""
    if error := trial.error:
        return [f"{error.kind}: {error.message}", *(e for e in trial.reasons if e != error.message)]
    return [] if trial.status is Status.PASS else trial.reasons or ["No reason was given."]


def by_importance(report: Viewed) -> dict[TrialPlace, Trial]:
    """Some failures of the blamed tasks, the other failures, the passes, and the other sides.

    Within each of those, the tasks take turns.
    """
    ranks = {task: rank for rank, task in enumerate(tasks_in_order(report))}
    first = blamed(report.decision) if isinstance(report, Comparison) else {}
    found: list[tuple[tuple[int, int, int], TrialPlace, Trial]] = []
    for side, run in runs_of(report).items():
        for task in ranks.keys() & run.tasks:
            for nth, trial in enumerate(_most_telling_first(run.tasks[task])):
                if side is not ReportSide.CANDIDATE:
                    tier = 3
                elif trial.status is Status.PASS:
                    tier = 2
                else:
                    tier = 0 if task in first and nth < FIRST_FAILURES else 1
                found.append(((tier, nth, ranks[task]), TrialPlace(side, task, trial.trial), trial))
    return {place: trial for _, place, trial in sorted(found, key=lambda each: each[:2])}


def _most_telling_first(summary: TaskSummary) -> list[Trial]:
    """One trial for each reason, starting with the commonest, comes before a second for any."""
    seen: Counter[str] = Counter()
    keys = {}
    for trial in summary.trials:
        reasons = reasons_of(trial)
        shown_before = min((seen[reason] for reason in reasons), default=math.inf)
        keys[trial.trial] = (shown_before, summary.reason not in reasons)
        seen.update(reasons)
    return sorted(summary.trials, key=lambda trial: keys[trial.trial])


def with_trials(
    report: Viewed, read: Mapping[ReportSide, Iterable[Trial]], only: Collection[str] = ()
) -> Viewed:
    """`read` has the trials as their files hold them. With `only`, other tasks get no evidence."""
    known = by_importance(report)
    ranks = {place: rank for rank, place in enumerate(known)}
    # A baseline's file knows a renamed task by its old id, and this one may be another task's.
    renamed: Collection[str] = report.changes.renamed if isinstance(report, Comparison) else ()
    trials = {
        place: _bare(trial) if only and place.task not in only else trial
        for place, trial in known.items()
    }
    held: list[tuple[int, int, TrialPlace]] = []
    room = EVIDENCE_LIMIT
    for side, stream in read.items():
        for trial in stream:
            place = TrialPlace(side, trial.task, trial.trial)
            if place not in known or (side is ReportSide.BASELINE and trial.task in renamed):
                continue
            trials[place] = _bare(trial) if only and trial.task not in only else trial
            size = _size(trials[place])
            heapq.heappush(held, (-ranks[place], size, place))
            room -= size
            while room < 0:
                _, size, least = heapq.heappop(held)
                trials[least] = _bare(trials[least])
                room += size
    runs = {side: _filled(run, side, trials) for side, run in runs_of(report).items()}
    if isinstance(report, RunSummary):
        return runs[ReportSide.CANDIDATE]
    return report.model_copy(update={side.value: run for side, run in runs.items()})


def _filled(run: RunSummary, side: ReportSide, trials: Mapping[TrialPlace, Trial]) -> RunSummary:
    tasks = {}
    for task, summary in run.tasks.items():
        whole = [trials.get(TrialPlace(side, task, each.trial), each) for each in summary.trials]
        passing = (each for each in whole if each.evidence and each.status is Status.PASS)
        update = {"trials": whole, "passing": summary.passing or next(passing, None)}
        tasks[task] = summary.model_copy(update=update)
    return run.model_copy(update={"tasks": tasks})


def _bare(trial: Trial) -> Trial:
    if trial.evidence is None:
        return trial
    fields = dict(trial)
    fields.update(evidence=None, calls=trial.calls_made)
    return LeftOut.model_construct(**fields)


def _size(trial: Trial) -> int:
    if (evidence := trial.evidence) is None:
        return 0
    files = [*(each.text or "" for each in evidence.files.values()), *evidence.originals.values()]
    steps = sum(len(step.text) + 200 for step in evidence.transcript)
    calls = sum(len(str(call.result)) + 200 for call in evidence.tools)
    return len(evidence.response) + steps + calls + sum(map(len, files))
