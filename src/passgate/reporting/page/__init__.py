"""Writes a run or a comparison as one HTML page that loads nothing."""

from collections.abc import Mapping
from datetime import datetime
from importlib import resources

from passgate.records import Comparison, RunSummary, Tally
from passgate.reporting import comparison, details, movement, reuse, run
from passgate.reporting.document import Block, Document, Fold, Paragraph
from passgate.reporting.page.curves import charts
from passgate.reporting.page.examples import chosen_examples
from passgate.reporting.page.markup import harmless_in_a_log, jinja
from passgate.reporting.page.rows import page_data
from passgate.reporting.page.tasks import task_views
from passgate.reporting.page.trials import TrialViews
from passgate.reporting.trial_evidence import Viewed

_SCRIPTS = ("base.js", "table.js", "task.js")


def as_html(report: Viewed, now: datetime) -> str:
    return _comparison_page(report, now) if isinstance(report, Comparison) else _run_page(report)


def _run_page(report: RunSummary) -> str:
    body = [*run.cautions(report), *reuse.savings(report), *run.failures(report)]
    return _page(
        report,
        Document(run.headline(report), body, run.footer(report)),
        [*run.background(report), Fold("Statistics", [run.figures_of(report)])],
        {"This run": {task: each.tally for task, each in report.tasks.items()}},
    )


def _comparison_page(report: Comparison, now: datetime) -> str:
    before, after = movement.labels(report)
    tasks = report.decision.tasks
    body = [
        *comparison.overview(report),
        *comparison.next_steps(report),
        Paragraph(comparison.bill_of(report)),
    ]
    tallies = {
        before: {each.task: each.baseline for each in tasks},
        after: {each.task: each.candidate for each in tasks},
    }
    document = Document(comparison.headline(report), body, details.origins(report, now))
    return _page(report, document, details.background(report), tallies)


def _page(
    report: Viewed,
    document: Document,
    background: list[Block],
    tallies: Mapping[str, Mapping[str, Tally]],
) -> str:
    """The table of tasks stands between the document's body and the `background`."""
    folder = resources.files(__name__) / "templates"
    trials = TrialViews(report)
    tasks = task_views(trials)
    page = jinja().get_template("page.html")
    html = page.render(
        document=document,
        background=background,
        charts=charts(tallies),
        examples=chosen_examples(trials, tasks, document.body),
        data=page_data(trials, tasks),
        style=(folder / "page.css").read_text("utf-8"),
        script="".join((folder / name).read_text("utf-8") for name in _SCRIPTS),
    )
    return harmless_in_a_log(html)
