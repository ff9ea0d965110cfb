"""What is said about the pass rate from baseline to baseline."""

from collections.abc import Sequence
from datetime import UTC, datetime

from passgate.records import BaselineEntry, Decline, Source
from passgate.records.wording import count
from passgate.reporting import display
from passgate.reporting.document import (
    Block,
    Bullets,
    Document,
    Headline,
    Line,
    Mood,
    Notice,
    Paragraph,
    Quote,
    ShellCommand,
    Strong,
    Table,
)


def decline_in_words(decline: Decline) -> str:
    return (
        f"The pass rate is {display.points(decline.drop)} below its best, at "
        f"{_short(decline.best)}, on the {count(decline.tasks, 'task')} unchanged since. "
        "That is more than chance explains."
    )


def slow_decline(decline: Decline | None) -> list[Block]:
    if decline is None:
        return []
    since = f"{count(decline.baselines, 'baseline')} came after it"
    since += "; these fell most. " if decline.baselines > len(decline.commits) else ". "
    return [
        Notice([Strong("Slow decline."), f" {decline_in_words(decline)}"]),
        Paragraph(
            [since, ShellCommand(f"git log {_short(decline.best)}.."), " lists every commit."]
        ),
        Bullets(
            [
                [[display.digest(commit), f": {display.signed(change)} points"]]
                for commit, change in decline.commits.items()
            ]
        ),
    ]


def _short(commit: str) -> str:
    return "".join(filter(str.isalnum, commit))[:7]


def describe_history(entries: Sequence[BaselineEntry], now: datetime) -> Document:
    if not entries:
        return Document(Headline(Mood.NEUTRAL, ["No baseline is stored yet."]))
    header = [
        "Commit",
        "Date (UTC)",
        "Age",
        "Source",
        "Model",
        "Tasks",
        "Trials",
        "Pass rate",
        "Change",
    ]
    body: list[Block] = [
        *slow_decline(entries[0].decline),
        Table(header, [_row(entry, now) for entry in entries]),
    ]
    if any(entry.source is not Source.LIVE for entry in entries):
        body.append(Notice(["Figures whose source is not live are no measure of the agent."]))
    footer: Line = ["A change is in points, over the tasks that two baselines have unchanged."]
    title = Strong(f"{count(len(entries), 'stored baseline')}.")
    return Document(Headline(Mood.NEUTRAL, [title]), body, footer)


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
        [
            display.UNDEFINED if entry.change is None else display.signed(entry.change),
            *([", below its best"] if entry.decline else []),
        ],
    ]
