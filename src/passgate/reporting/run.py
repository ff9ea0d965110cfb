"""What is said about one run."""

from enum import StrEnum

from passgate.records import RunSummary, Tally, TaskSummary
from passgate.records.wording import count
from passgate.reporting import causes, display, reuse, sections, traffic
from passgate.reporting.document import (
    Block,
    Document,
    Fold,
    Headline,
    Line,
    Mood,
    Paragraph,
    Quote,
    Strong,
    Table,
    joined,
)
from passgate.reporting.sections import FiguresColumn
from passgate.reporting.steps import Ignored

MOST_REASONS = 3
"""Of a task, in the list of a run."""


class Showing(StrEnum):
    """How a task did in a run, worst first."""

    FAILED = "failed"
    UNGRADED = "ungraded"
    FLAKY = "flaky"
    PASSED = "passed"


_MARKS = {Showing.FAILED: "✗", Showing.UNGRADED: "?", Showing.FLAKY: "~", Showing.PASSED: "✓"}


def showing(tally: Tally) -> Showing:
    passed, graded = display.passes_and_graded(tally)
    if not graded:
        return Showing.UNGRADED
    if passed == graded:
        return Showing.PASSED
    return Showing.FLAKY if passed else Showing.FAILED


def worst_first(run: RunSummary) -> dict[str, TaskSummary]:
    rank = {each: place for place, each in enumerate(Showing)}
    return dict(sorted(run.tasks.items(), key=lambda item: rank[showing(item[1].tally)]))


def describe_run(run: RunSummary, tasks: dict[str, TaskSummary]) -> Document:
    """`tasks` are those to list, in that order."""
    body = [
        *cautions(run),
        *reuse.savings(run),
        *([_task_table(tasks)] if tasks else []),
        *background(run),
        figures_of(run),
        Paragraph([Strong("Total:"), f" {_total(run)}."]),
    ]
    return Document(headline(run), body, footer(run))


def headline(run: RunSummary) -> Headline:
    header = run.header
    passed = sum(showing(task.tally) is Showing.PASSED for task in run.tasks.values())
    title = "Incomplete run" if run.problems else "Run"
    title += f", shard {header.plan.shard}" if header.plan.shard else ""
    reason = f"{passed:,} of {count(len(run.tasks), 'task')} passed every graded trial."
    mood = Mood.UNSURE if run.problems else Mood.NEUTRAL
    return Headline(mood, [*display.title(title, header.suite, header.source), reason])


def failures(run: RunSummary) -> list[Block]:
    cases = [
        causes.FailingTask(task, [display.score(each.tally)], each, passing=each.passing)
        for task, each in worst_first(run).items()
        if showing(each.tally) is not Showing.PASSED
    ]
    ignored = Ignored.of(run)
    return [*causes.table(["Passed"], cases, ignored), *causes.one_excerpt(cases, ignored)]


def cautions(run: RunSummary) -> list[Block]:
    return [*sections.source_notice(run.header.source), *sections.quoted("Problems", run.problems)]


def background(run: RunSummary) -> list[Block]:
    return [
        *sections.skipped_assertions(run.header.tasks),
        *sections.quoted("Notes", run.notes),
        *traffic.interference(run),
        *traffic.models_fold(run),
        *sections.budgets_and_skips(run),
        *sections.suite_fold(run.header.fingerprints.suite, run.header.tasks),
    ]


def footer(run: RunSummary) -> Line:
    return joined([[f"Spent {sections.spending(run)}"], sections.origin(run)], " · ")


def figures_of(run: RunSummary) -> Table:
    return sections.figures_table([FiguresColumn("This run", run.figures, run.splits, run)])


def unpassed_tasks(run: RunSummary) -> list[Block]:
    passed = {task for task, each in run.tasks.items() if showing(each.tally) is Showing.PASSED}
    return task_fold("Tasks that did not always pass", run, but=passed)


def task_fold(title: str, run: RunSummary, *, but: set[str]) -> list[Block]:
    tasks = {task: summary for task, summary in worst_first(run).items() if task not in but}
    return [Fold(f"{title} ({len(tasks):,})", [_task_table(tasks)])] if tasks else []


def _total(run: RunSummary) -> str:
    figures = run.figures
    return (
        f"{figures.passed:,} passed, {figures.failed:,} failed, "
        f"{count(figures.errors, 'error')}; pass rate {display.percent(figures.pass_rate)}"
    )


def _task_table(tasks: dict[str, TaskSummary]) -> Table:
    rows: list[list[Line]] = [
        [
            [_MARKS[showing(summary.tally)]],
            [Quote(task)],
            [display.score(summary.tally)],
            [display.duration(summary.seconds)],
            _reasons(summary),
        ]
        for task, summary in tasks.items()
    ]
    return Table(["", "Task", "Passed", "Time", "Reason"], rows)


def _reasons(summary: TaskSummary) -> Line:
    reasons = [*summary.reasons] or [*filter(None, [summary.reason])]
    shown, violation, error = reasons[:MOST_REASONS], summary.violation, summary.error
    is_shown = not violation or any(violation in each for each in shown)
    parts: list[Line] = [
        joined([[Quote(each)] for each in shown], "; "),
        [f"and {len(reasons) - len(shown):,} more"] if reasons != shown else [],
        [] if is_shown else ["violation: ", Quote(violation or "")],
        ["error: ", Quote(error)] if error else [],
    ]
    return joined(parts, "; ")
