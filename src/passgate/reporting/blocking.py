"""What keeps a change from passing: the findings, their tasks, and the likely cause."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from passgate.records import Code, Comparison, Decision, Finding, Flip, Tally, Verdict
from passgate.records.wording import count
from passgate.reporting import display
from passgate.reporting.causes import FailingTask
from passgate.reporting.document import Line, Quote
from passgate.reporting.movement import Movement, moves, passing_trial, summary_of
from passgate.reporting.reproducing import reproducing_command
from passgate.verdict.reasons import deciding

_OF_VIOLATIONS = (
    Code.FIRST_VIOLATION,
    Code.TASKS_VIOLATE,
    Code.VIOLATIONS_ROSE,
    Code.NEW_VIOLATIONS,
)
_OF_ERRORS = (
    Code.ERRORS_ROSE,
    Code.RETESTS_ERRORED,
    Code.UNGRADED_TASKS,
    Code.TIMEOUTS_UNEXPLAINED,
)
_OF_COVER = (Code.COVER_LOST, Code.TOO_MUCH_COVER_LOST)
_LEADS = {
    Code.BASE_AGENT_UNPROVEN: "The base commit's agent: ",
    Code.EDITED_TASKS_FELL: "The base commit's agent: ",
    Code.REQUEST_REPLACED: "The agent ",
}
"""Before a finding's own word on a task."""


def blamed(decision: Decision) -> dict[str, Finding]:
    """The tasks on which the verdict rests, worst first.

    A test of the whole suite names none, so then they are all that did worse. Many of those are
    worse by chance, and would bury any that a test does name.
    """
    findings = deciding(decision.findings)
    found = {task: each for each in reversed(findings) for task in each.tasks}
    found = found or {task: e for e in reversed(findings) for task in _worse(decision, e.code)}
    rank = {each.task: place for place, (each, _) in enumerate(moves(decision))}
    if any(each.code is Code.BELOW_FLOOR for each in findings[:1]):
        return found
    return dict(sorted(found.items(), key=lambda item: rank.get(item[0], len(rank))))


def opening_reason(comparison: Comparison) -> str | None:
    """The verdict's first sentence, unless the first line has shorter words for it."""
    decision = comparison.decision
    is_drift = decision.verdict is Verdict.PASS and decision.drifted_tasks
    is_blocked = decision.verdict is Verdict.REGRESSION and deciding(decision.findings)
    if (is_drift or is_blocked) and not comparison.better:
        return None
    return next(iter(decision.reasons), "")


def _worse(decision: Decision, code: Code) -> list[str]:
    if code is Code.SUITE_DROPPED:
        return [each.task for each, move in moves(decision) if move is Movement.LOWER]
    if code is Code.VIOLATIONS_ROSE:
        return [e.task for e in decision.tasks if _violating(e.candidate) > _violating(e.baseline)]
    return []


def _violating(tally: Tally) -> float:
    return tally.violations / max(display.passes_and_graded(tally)[1], 1)


def failing_tasks(comparison: Comparison, tasks: Mapping[str, Finding | None]) -> list[FailingTask]:
    """Each with the finding that names it."""
    compared = {e.task: (e.baseline, e.candidate) for e in comparison.decision.tasks}
    runs = comparison.baseline, comparison.candidate
    cases = []
    for task, finding in tasks.items():
        own = (run.tasks[task].tally if run and task in run.tasks else Tally() for run in runs)
        summary, code = summary_of(comparison, task), finding and finding.code
        remark, first, times = _remark(comparison, task, finding), None, None
        if summary and code in _OF_VIOLATIONS:
            first, times = summary.violation, summary.tally.violations
            remark = [f"Broke a hard constraint in {count(times, 'trial')}."]
        elif summary and code in _OF_ERRORS:
            first = summary.error
        command = partial(reproducing_command, comparison.candidate, task, comparison.config, times)
        scores = [*map(display.score, compared.get(task) or own)]
        if remark and finding and task in finding.details and code not in _LEADS:
            summary = None
        passing = passing_trial(comparison, task)
        cases.append(FailingTask(task, scores, summary, remark, first, passing, command))
    return cases


def drifted_tasks(comparison: Comparison) -> list[FailingTask]:
    """Those that a pass excuses, each beside its stored trials, from which it fell."""
    decision, stored = comparison.decision, comparison.baseline
    if decision.verdict is not Verdict.PASS or not stored:
        return []
    tasks = [task for task in decision.drifted_tasks if task in stored.tasks]
    return [
        replace(
            case,
            scores=[display.score(stored.tasks[case.task].tally), case.scores[1]],
            remark=[f"Today it passes {case.scores[0]} without this change."],
        )
        for case in failing_tasks(comparison, dict.fromkeys(tasks))
    ]


def _remark(comparison: Comparison, task: str, finding: Finding | None) -> Line:
    if finding and finding.code in _OF_COVER:
        is_gone = task in comparison.changes.removed
        return [
            "Deleted, or renamed and edited." if is_gone else "Edited, and fails on both sides."
        ]
    if finding and (detail := finding.details.get(task)):
        return [_LEADS.get(finding.code, ""), Quote(detail)]
    return []


def first_difference(cases: Sequence[FailingTask]) -> Flip | None:
    """Where most of their trials that turned from pass to fail left their recordings."""
    flips = [e.summary.flip for e in cases if e.summary and e.summary.flip and not e.withheld]
    steps: Counter[str | None] = Counter()
    for each in flips:
        steps[each.step] += each.trials
    return max(flips, key=lambda each: (steps[each.step], bool(each.edits)), default=None)
