"""What is said about the gate's plan, before anything is spent."""

from passgate.records import Forecast
from passgate.reporting import display, reuse, sections
from passgate.reporting.document import (
    Block,
    Bullets,
    Document,
    Headline,
    Line,
    Mood,
    Paragraph,
    Strong,
)

_MEASURED = (
    "An earlier gate has measured this very agent, so the gate will take its trials for nothing. "
    "The figures here are for a new draw."
)


def describe_forecast(forecast: Forecast) -> Document:
    now = forecast.now
    reason = (
        f" A harmless change should cost about {now.expected_trials:,.0f} trials, "
        f"and any change at most {now.most_trials:,}, not counting retries and a drift check."
    )
    body: list[Block] = sections.source_notice(forecast.source)
    body += [Paragraph([_MEASURED])] if forecast.is_measured else []
    if forecast.touch:
        paid = f" About {forecast.paid_trials:,.0f} of the expected trials would call the model."
        body.append(Paragraph([*reuse.touched(forecast.touch), paid]))
    body.append(Bullets([[[fact]] for fact in _facts(forecast)]))
    footer: Line = ["Estimated from the baseline. Nothing was spent."]
    return Document(Headline(Mood.NEUTRAL, [Strong("Plan."), reason]), body, footer)


def _facts(forecast: Forecast) -> list[str]:
    drop, tokens = forecast.now.detectable_drop, forecast.expected_tokens
    often = f"{forecast.power:.0%} of the time"
    facts = [
        f"Expected tokens: {display.UNKNOWN if tokens is None else format(tokens, ',')}",
        f"Expected cost: {display.cost(forecast.expected_cost)}",
        f"This suite is too small to detect any drop in pass rate {often}."
        if drop is None
        else f"This suite can detect a drop in pass rate of {display.points(drop)}, {often}.",
        f"Tasks reliable enough to be named if one broke alone: {forecast.reliable_tasks:,} "
        f"of {forecast.now.tasks:,}",
    ]
    if (chance := forecast.below_floor) is not None:
        facts.append(f"The floor would block a harmless change about {chance:.0%} of the time.")
    return facts
