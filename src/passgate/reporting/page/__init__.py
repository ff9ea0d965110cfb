"""Writes a run or a comparison as one HTML page that loads nothing."""

from base64 import b64encode
from datetime import datetime
from functools import cache
from hashlib import sha256
from importlib import resources
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined

from passgate.records import Comparison, RunSummary
from passgate.reporting import comparison, reuse, run
from passgate.reporting.as_text import excerpt_text, plain
from passgate.reporting.document import Document, Fold
from passgate.reporting.page.curves import charts
from passgate.reporting.page.data import shown
from passgate.reporting.page.rows import page_data

MOST_ROWS = 200
"""Of a list outside the table of tasks, which has pages."""
_SCRIPTS = ("base.js", "table.js", "trial.js", "task.js")


def as_html(report: RunSummary | Comparison, now: datetime) -> str:
    if isinstance(report, Comparison):
        return _comparison_page(report, now)
    body = [*run.cautions(report), *reuse.savings(report), *run.failures(report)]
    return _page(
        document=Document(run.headline(report), body, run.footer(report)),
        background=[*run.background(report), Fold("Statistics", [run.figures_of(report)])],
        charts=charts({"This run": {task: each.tally for task, each in report.tasks.items()}}),
        data=page_data(report),
    )


def _comparison_page(report: Comparison, now: datetime) -> str:
    before, after = comparison.labels(report)
    tasks = report.decision.tasks
    body = [
        *comparison.overview(report),
        *comparison.next_steps(report),
        *comparison.bill_of(report),
    ]
    tallies = {
        before: {each.task: each.baseline for each in tasks},
        after: {each.task: each.candidate for each in tasks},
    }
    return _page(
        document=Document(comparison.headline(report), body, comparison.footer(report, now)),
        background=comparison.background(report),
        charts=charts(tallies),
        data=page_data(report),
    )


def _page(**content: object) -> str:
    folder = resources.files(__name__) / "templates"
    style = (folder / "page.css").read_text("utf-8")
    script = "".join((folder / name).read_text("utf-8") for name in _SCRIPTS)
    page = jinja().get_template("page.html").render(content, style=style, script=script)
    # `##[` can only be in the page's JSON. Escaped there, it is no command in a CI log.
    return page.replace("##[", r"##\u005b")


@cache
def jinja() -> Environment:
    environment = Environment(
        loader=PackageLoader(__name__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"plain": plain, "digest": _digest, "kind": _kind}
    environment.filters |= {"excerpt": excerpt_text, "address": _address}
    environment.globals["most_rows"] = MOST_ROWS
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment


def _address(task: str) -> str:
    return f"#{urlencode({'task': shown(task)})}"


def _kind(value: object) -> str:
    return type(value).__name__


def _digest(source: str) -> str:
    """How a content security policy names the one inline script or style that it allows."""
    return "sha256-" + b64encode(sha256(source.encode()).digest()).decode()
