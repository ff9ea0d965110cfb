"""Writes the history of the baselines as one HTML page that loads and runs nothing."""

from collections.abc import Sequence
from datetime import datetime
from importlib import resources
from math import ceil

from passgate.records import BaselineEntry
from passgate.records.history import MOST_SHOWN
from passgate.records.wording import count
from passgate.reporting import display, trend
from passgate.reporting.document import Quote
from passgate.reporting.page.curves import HEIGHT, WIDTH, Chart, ChartPoint
from passgate.reporting.page.markup import jinja

_MOST_TICKS = 6


def history_page(entries: Sequence[BaselineEntry], now: datetime) -> str:
    folder, shown = resources.files(__package__) / "templates", entries[:MOST_SHOWN]
    style = "".join((folder / name).read_text("utf-8") for name in ("page.css", "history.css"))
    content = {"document": trend.history_frame(entries, now), "chart": trend_chart(shown)}
    words = {"display": display, "trend": trend, "tone": _tone, "count": count, "quote": Quote}
    template = jinja().get_template("history.html")
    return template.render(content | words, entries=shown, style=style, script="")


def trend_chart(entries: Sequence[BaselineEntry]) -> Chart | None:
    """`entries` have the last stored first. Only those of its source are drawn."""
    rates = [
        (entry, entry.pass_rate)
        for entry in reversed(entries)
        if entry.pass_rate is not None and entry.source is entries[0].source
    ]
    if not rates:
        return None
    points = [
        ChartPoint(
            round(WIDTH * (place + 0.5) / len(rates), 1),
            round(HEIGHT * (1 - rate), 1),
            f"{entry.commit[:7]}: {display.percent(rate)}",
            marked=entry.decline is not None,
        )
        for place, (entry, rate) in enumerate(rates)
    ]
    named = range(len(rates) - 1, -1, -ceil(len(rates) / _MOST_TICKS))
    ticks = {rates[place][0].commit[:7]: points[place].x for place in named}
    meaning = "the oldest baseline first"
    if any(each.marked for each in points):
        meaning += ". Red ones are clearly below an earlier best"
    return Chart("Pass rate", meaning, ticks, {"Baselines": points}, axis="")


def _tone(entry: BaselineEntry) -> str:
    """The colour of its change, which is none where chance explains that."""
    if entry.moves and entry.change:
        way = entry.moves.fell if entry.change < 0 else entry.moves.rose
        if way.pass_rate or way.clearly.total:
            return "bad" if entry.change < 0 else "good"
    return "neutral"
