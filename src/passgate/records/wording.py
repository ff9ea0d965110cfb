"""Wording that several layers share."""

from decimal import Decimal

WHERE_TO = (
    "it must take its address and key from its client's usual variables, such as OPENAI_BASE_URL "
    "and ANTHROPIC_BASE_URL, or from {base_url}"
)
NEVER_CALLED = (
    "The agent never called the gateway, so it is probably talking to someone else, or answering "
    f"from a cache; {WHERE_TO}."
)
DISTURBED = (
    "the trials disturb each other: free replays go another way far more often when they run "
    "together than alone. Give each trial in flight its own database with {worker} in `agent.set`, "
    "or set `concurrency: 1` under `run`"
)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def in_task(task: str, text: str) -> str:
    """Text from a trial, for a note. By the id a report knows whether to withhold it."""
    return f"In the task {task}: {text}"


def amount(value: float) -> str:
    """A metric's mean, to three figures or to the unit."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{Decimal(f'{value:.3g}'):f}"
