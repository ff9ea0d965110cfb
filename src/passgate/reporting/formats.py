"""Chooses the words and the writer for a report."""

from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum

from passgate.errors import UsageError
from passgate.records import (
    BaselineEntry,
    CheckReport,
    Comparison,
    Diagnosis,
    Forecast,
    Refresh,
    RunSummary,
)
from passgate.reporting import as_json
from passgate.reporting.as_junit import as_junit
from passgate.reporting.as_markdown import as_markdown
from passgate.reporting.as_text import as_text
from passgate.reporting.baselines import describe_refresh
from passgate.reporting.check import describe_check
from passgate.reporting.comment import live_comment
from passgate.reporting.comparison import describe_comparison
from passgate.reporting.diagnosis import describe_diagnosis
from passgate.reporting.document import Document
from passgate.reporting.forecast import describe_forecast
from passgate.reporting.holdout import public_report
from passgate.reporting.run import describe_run, worst_first
from passgate.reporting.trend import describe_history

Report = (
    CheckReport | RunSummary | Comparison | Refresh | Forecast | Diagnosis | Sequence[BaselineEntry]
)


class Format(StrEnum):
    TEXT = "text"
    MARKDOWN = "markdown"
    JSON = "json"
    HTML = "html"
    JUNIT = "junit"


def render(report: Report, form: Format, *, now: datetime, public: bool = False) -> str:
    """The report as text that ends in a line break.

    `public` withholds the ids and details of holdout tasks. Markdown is always public.
    """
    if form == Format.MARKDOWN:
        return _markdown(report, now)
    report = public_report(report) if public else report
    if form == Format.TEXT:
        return as_text(_describe(report, now))
    if form == Format.JSON:
        return as_json.as_json(_fields(report))
    if form == Format.HTML and isinstance(report, Sequence):
        from passgate.reporting.page.history import history_page

        return history_page(report, now)
    if not isinstance(report, RunSummary | Comparison):
        raise UsageError(f"only a run or a comparison can be written as {form}")
    if form == Format.JUNIT:
        return as_junit(report)
    from passgate.reporting.page import as_html  # Only the page needs jinja2, which loads slowly.

    return as_html(report, now)


def _markdown(report: Report, now: datetime) -> str:
    if isinstance(report, Comparison):
        return live_comment(report, now)
    report = public_report(report)
    if isinstance(report, RunSummary):
        # Rows are dropped from the end if there are too many.
        return as_markdown(describe_run(report, worst_first(report)))
    return as_markdown(_describe(report, now))


def _describe(report: Report, now: datetime) -> Document:
    match report:
        case Comparison():
            return describe_comparison(report, now)
        case RunSummary():
            return describe_run(report, report.tasks)
        case CheckReport():
            return describe_check(report)
        case Refresh():
            return describe_refresh(report, now)
        case Forecast():
            return describe_forecast(report)
        case Diagnosis():
            return describe_diagnosis(report)
        case _:
            return describe_history(report, now)


def _fields(report: Report) -> as_json.Fields | list[as_json.Fields]:
    match report:
        case Comparison():
            return as_json.comparison_fields(report)
        case RunSummary():
            return as_json.run_fields(report)
        case CheckReport():
            return as_json.check_fields(report)
        case Refresh():
            return as_json.refresh_fields(report)
        case Forecast():
            return as_json.forecast_fields(report)
        case Diagnosis():
            return as_json.diagnosis_fields(report)
        case _:
            return as_json.history_fields(report)
