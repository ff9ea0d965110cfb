"""What is said about stored baselines: a refresh, and the list of them."""

from collections.abc import Sequence
from datetime import UTC, datetime

from passgate.records import BaselineEntry, Refresh, RefreshOutcome, Source, Verdict
from passgate.records.wording import count
from passgate.reporting import comparison, display, movement, sections
from passgate.reporting.document import (
    Block,
    Document,
    Headline,
    Line,
    Mood,
    Notice,
    Paragraph,
    Quote,
    Strong,
    Table,
    joined,
)
from passgate.reporting.run import background, cautions, figures_of, unpassed_tasks

_OUTCOMES = {
    RefreshOutcome.STORED: (Mood.GOOD, "Baseline stored"),
    RefreshOutcome.UNCHANGED: (Mood.GOOD, "Baseline unchanged"),
    RefreshOutcome.REJECTED: (Mood.UNSURE, "Baseline not stored"),
}


def describe_refresh(refresh: Refresh, now: datetime) -> Document:
    run, previous = refresh.summary, refresh.comparison
    mood, title = _OUTCOMES[refresh.outcome]
    source = run.header.source if run else Source.LIVE
    body: list[Block] = []
    if previous and previous.decision.verdict is Verdict.REGRESSION:
        mood = Mood.UNSURE
        body.append(Notice([Strong("A drop slipped in since the previous baseline.")]))
    if previous:
        body.append(Paragraph(["Against the previous one: ", *comparison.headline(previous).line]))
        body += [*comparison.overview(previous), *movement.moved(previous)]
        body += comparison.background(previous)
    elif run:
        body += [*cautions(run), figures_of(run), *unpassed_tasks(run), *background(run)]
    body += sections.quoted("Notes", refresh.notes)
    headline = Headline(mood, [*display.title(title, refresh.suite, source), refresh.reason])
    return Document(headline, body, _footer(refresh, now))


def _footer(refresh: Refresh, now: datetime) -> Line:
    parts: list[Line] = [["Branch ", Quote(refresh.branch)]]
    if run := refresh.summary:
        parts.append(sections.origin(run))
        if run.header.created and refresh.outcome is RefreshOutcome.UNCHANGED:
            parts.append([f"{display.age(run.header.created, now)} old"])
    return joined([*parts, [f"Spent {count(refresh.trials_spent, 'trial')}"]], " · ")


def describe_history(entries: Sequence[BaselineEntry], now: datetime) -> Document:
    if not entries:
        return Document(Headline(Mood.NEUTRAL, ["No baseline is stored yet."]))
    header = ["Commit", "Date (UTC)", "Age", "Source", "Model", "Tasks", "Trials", "Pass rate"]
    body: list[Block] = [Table(header, [_row(entry, now) for entry in entries])]
    if any(entry.source is not Source.LIVE for entry in entries):
        body.append(Notice(["Figures whose source is not live are no measure of the agent."]))
    title = Strong(f"{count(len(entries), 'stored baseline')}.")
    return Document(Headline(Mood.NEUTRAL, [title]), body)


def _row(entry: BaselineEntry, now: datetime) -> list[Line]:
    return [
        [display.digest(entry.commit)],
        [f"{entry.created.astimezone(UTC):%Y-%m-%d %H:%M}"],
        [display.age(entry.created, now)],
        [entry.source.value],
        [Quote(entry.model) if entry.model else display.UNDEFINED],
        [f"{entry.tasks:,}"],
        [f"{entry.trials:,}"],
        [display.percent(entry.pass_rate)],
    ]
