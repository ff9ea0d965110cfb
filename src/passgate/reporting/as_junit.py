"""Writes a run or a comparison as JUnit XML, with one test case for each task."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from passgate.records import Code, Comparison, RunSummary, Source, TaskSummary, Verdict
from passgate.reporting import display, movement
from passgate.reporting.comparison import WINNERS, source_of
from passgate.reporting.inert import for_log, one_line
from passgate.reporting.movement import Movement
from passgate.reporting.run import Showing, showing


class _Fault(StrEnum):
    FAILURE = "failure"
    ERROR = "error"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class _JUnitCase:
    name: str
    fault: _Fault | None
    message: str
    seconds: float | None = None
    group: str = "tasks"


_BY_VERDICT = {
    Verdict.REGRESSION: _Fault.FAILURE,
    Verdict.INCONCLUSIVE: _Fault.ERROR,
    Verdict.NO_BASELINE: _Fault.SKIPPED,
}
_BY_SHOWING = {
    Showing.FAILED: _Fault.FAILURE,
    Showing.FLAKY: _Fault.FAILURE,
    Showing.UNGRADED: _Fault.ERROR,
}


def as_junit(report: RunSummary | Comparison) -> str:
    if isinstance(report, Comparison):
        suite = _suite(report.suite, source_of(report), [*_comparison_cases(report)])
    else:
        suite = _suite(report.header.suite, report.header.source, [*_run_cases(report)])
    root = Element("testsuites", suite.attrib)
    root.append(suite)
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _run_cases(run: RunSummary) -> Iterator[_JUnitCase]:
    if run.problems:
        yield _JUnitCase("complete", _Fault.ERROR, " ".join(run.problems), group="run")
    for task, summary in run.tasks.items():
        fault = _BY_SHOWING.get(showing(summary.tally))
        yield _task_case(task, fault, display.score(summary.tally), summary)


def _comparison_cases(comparison: Comparison) -> Iterator[_JUnitCase]:
    """Noise must not turn a CI system red, so a task fails only if the verdict rests on it."""
    decision = comparison.decision
    winner = [f"{WINNERS[comparison.better]}."] if comparison.better else []
    reasons = " ".join([*winner, *decision.reasons])
    yield _JUnitCase("verdict", _BY_VERDICT.get(decision.verdict), reasons, group="gate")
    faults: dict[str, _Fault] = {}
    if decision.verdict is not Verdict.PASS:
        faults |= dict.fromkeys(decision.ungraded_tasks, _Fault.ERROR)
    if decision.verdict is Verdict.REGRESSION:
        for finding in decision.found(Code.TASKS_BROKE, Code.TASKS_VIOLATE, Code.FIRST_VIOLATION):
            faults |= dict.fromkeys(finding.tasks, _Fault.FAILURE)
    for task, move in movement.moves(decision):
        scores = f"{display.score(task.baseline)} → {display.score(task.candidate)}"
        scores += "" if move is Movement.SAME else f", {move}"
        summary = movement.summary_of(comparison, task.task)
        yield _task_case(task.task, faults.get(task.task), scores, summary)


def _task_case(
    task: str, fault: _Fault | None, scores: str, summary: TaskSummary | None
) -> _JUnitCase:
    reasons = (
        [summary.reason, *summary.reasons, summary.violation, summary.error] if summary else []
    )
    message = "; ".join(filter(None, dict.fromkeys([f"Passed {scores}", *reasons])))
    return _JUnitCase(task, fault, message, summary.seconds if summary else None)


def _suite(name: str, source: Source | None, cases: list[_JUnitCase]) -> Element:
    caveat = source and display.caveat(source)
    faults = Counter(case.fault for case in cases)
    suite = Element(
        "testsuite",
        name=_inert(f"passgate {name} ({source})" if caveat else f"passgate {name}"),
        tests=str(len(cases)),
        failures=str(faults[_Fault.FAILURE]),
        errors=str(faults[_Fault.ERROR]),
        skipped=str(faults[_Fault.SKIPPED]),
    )
    properties = SubElement(suite, "properties")
    for key, value in (("source", source), ("notice", caveat)):
        if value:
            SubElement(properties, "property", name=key, value=str(value))
    suite.extend(_case(name, case) for case in cases)
    return suite


def _case(suite: str, case: _JUnitCase) -> Element:
    element = Element("testcase", classname=_inert(f"{suite}.{case.group}"), name=_inert(case.name))
    if case.seconds is not None:
        element.set("time", f"{case.seconds:.3f}")
    message = _inert(case.message)
    if case.fault:
        SubElement(element, case.fault.value, message=message).text = message
    else:
        SubElement(element, "system-out").text = message
    return element


def _inert(text: str) -> str:
    return for_log(one_line(text))
