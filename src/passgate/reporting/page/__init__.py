"""Writes a run or a comparison as one HTML page that loads nothing."""

from dataclasses import replace
from datetime import datetime
from importlib import resources

from passgate.records import Comparison, RunSummary
from passgate.reporting import movement, reuse, run, sections
from passgate.reporting.comparison import describe_comparison
from passgate.reporting.document import Block, Document, Paragraph, Strong
from passgate.reporting.page.curves import charts
from passgate.reporting.page.examples import chosen_examples
from passgate.reporting.page.markup import harmless_in_a_log, jinja
from passgate.reporting.page.rows import page_data
from passgate.reporting.page.tasks import task_views
from passgate.reporting.page.trials import TrialViews
from passgate.reporting.trial_evidence import Viewed

_SCRIPTS = ("base.js", "table.js", "task.js")


def as_html(report: Viewed, now: datetime) -> str:
    if isinstance(report, Comparison):
        document = _with_next_step_first(describe_comparison(report, now))
        before, after = movement.labels(report)
        every_task = movement.every_task(report.decision, (before, after))
        tallies = {
            before: {each.task: each.baseline for each in report.decision.tasks},
            after: {each.task: each.candidate for each in report.decision.tasks},
        }
    else:
        document = _describe_run(report)
        every_task = run.task_fold("All tasks", report, but=set())
        tallies = {"This run": {task: each.tally for task, each in report.tasks.items()}}
    folder = resources.files(__name__) / "templates"
    trials = TrialViews(report)
    tasks = task_views(trials)
    page = jinja().get_template("page.html")
    html = page.render(
        document=document,
        every_task=every_task,
        is_paired=isinstance(report, Comparison) and report.decision.paired,
        charts=charts(tallies),
        examples=chosen_examples(trials, tasks, document.body),
        data=page_data(trials, tasks),
        style=(folder / "page.css").read_text("utf-8"),
        script="".join((folder / name).read_text("utf-8") for name in _SCRIPTS),
    )
    return harmless_in_a_log(html)


def _with_next_step_first(document: Document) -> Document:
    """There no table or excerpt can push it off the first screen."""

    def is_next_step(block: Block) -> bool:
        return isinstance(block, Paragraph) and Strong(sections.NEXT_STEP) in block.line

    return replace(document, body=sorted(document.body, key=is_next_step, reverse=True))


def _describe_run(report: RunSummary) -> Document:
    """Without a list of all tasks, as the page has its own."""
    rest = [*reuse.savings(report), run.figures_of(report), *run.background(report)]
    if failures := run.failures(report):
        failures = [*sections.next_step(["Open a task or a reason to see its trial."]), *failures]
    body = [*run.cautions(report), *failures, sections.details([], rest)]
    return Document(run.headline(report), body, run.footer(report))
