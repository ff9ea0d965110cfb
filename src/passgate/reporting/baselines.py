"""What is said about a refresh."""

from datetime import datetime

from passgate.records import Finding, Refresh, RefreshOutcome, Source, Verdict
from passgate.records.wording import count
from passgate.reporting import comparison, details, display, reuse, sections
from passgate.reporting.bill import bill_in_words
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
    joined,
    section,
)
from passgate.reporting.run import background, cautions, figures_of, unpassed_tasks
from passgate.reporting.trend import decline_notice
from passgate.verdict.effects import Effect
from passgate.verdict.reasons import reasons

_OUTCOMES = {
    RefreshOutcome.STORED: (Mood.GOOD, "Baseline stored"),
    RefreshOutcome.UNCHANGED: (Mood.GOOD, "Baseline unchanged"),
    RefreshOutcome.REJECTED: (Mood.UNSURE, "Baseline not stored"),
}


def describe_refresh(refresh: Refresh, now: datetime) -> Document:
    run, compared = refresh.summary, refresh.comparison
    mood, title = _OUTCOMES[refresh.outcome]
    source = run.header.source if run else Source.LIVE
    body: list[Block] = []
    if compared and compared.decision.verdict is Verdict.REGRESSION:
        mood = Mood.UNSURE
        body.append(Notice([Strong("A drop slipped in since the previous baseline.")]))
    if refresh.below_floor:
        mood = Mood.UNSURE
        body.append(Notice([floor_in_words(refresh.below_floor)]))
    if refresh.decline:
        mood = Mood.UNSURE
        body += decline_notice(refresh.decline)
    if compared:
        body.append(Paragraph(["Against the previous one: ", *comparison.headline(compared).line]))
        body += [*comparison.overview(compared), *details.background(compared)]
    elif run:
        body += [
            *cautions(run),
            *reuse.savings(refresh.measured),
            figures_of(run),
            *unpassed_tasks(run),
            *background(run),
        ]
    body += [Paragraph([bill_in_words(refresh.bill, "This refresh")])] if refresh.bill else []
    body += _unkept(refresh)
    body += sections.quoted("Notes", refresh.notes)
    headline = Headline(mood, [*display.title(title, refresh.suite, source), refresh.reason])
    return Document(headline, body, _footer(refresh, now))


def floor_in_words(below: Finding) -> str:
    [reason] = reasons([below], Effect.NONE)
    return f"{reason} Expect live gates to block until a change raises it."


def _unkept(refresh: Refresh) -> list[Block]:
    kinds = {
        "A recording is missing, so these run fresh for a time: ": refresh.unrecorded,
        "A recording was too large, so these go live where it was cut: ": refresh.cut,
    }
    items: list[list[Line]] = [[[kind, *sections.names(ids)]] for kind, ids in kinds.items() if ids]
    return section("Not recorded in full", items)


def _footer(refresh: Refresh, now: datetime) -> Line:
    parts: list[Line] = [["Branch ", Quote(refresh.branch)]]
    if run := refresh.summary:
        parts.append(sections.origin(run))
        if run.header.created and refresh.outcome is RefreshOutcome.UNCHANGED:
            parts.append([f"{display.age(run.header.created, now)} old"])
    if not refresh.bill:
        parts.append([f"Spent {count(refresh.trials_spent, 'trial')}"])
    return joined(parts, " · ")
