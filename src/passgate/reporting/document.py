"""What a report says, apart from how a format writes it.

A plain string is passgate's own prose. Everything else goes in a `Quote`, which each format
makes inert.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal


@dataclass(frozen=True)
class Quote:
    """Untrusted text. It is shown on one line, and shortened if it is long."""

    text: str


@dataclass(frozen=True)
class ShellCommand(Quote):
    """A quote for the reader to paste, so it is never shortened."""


@dataclass(frozen=True)
class TaskName(Quote):
    """The id of a task, which the page makes a link."""


@dataclass(frozen=True)
class Reason(Quote):
    """Why trials of a task failed. The page makes it a link to one that shows it."""

    task: str


@dataclass(frozen=True)
class Strong:
    text: str


@dataclass(frozen=True)
class Link:
    text: str
    url: str


Span = str | Quote | Strong | Link
Line = list[Span]
Sign = Literal[" ", "-", "+", "!"]


@dataclass(frozen=True)
class Excerpt:
    """Lines of untrusted text, each with its sign as in a diff."""

    lines: list[tuple[Sign, str]]


Item = Sequence[Line | Excerpt]
"""Of a list. It starts with a line."""


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    line: Line


@dataclass(frozen=True)
class Notice:
    """A paragraph that must not be overlooked."""

    line: Line


@dataclass(frozen=True)
class Bullets:
    items: Sequence[Item]
    """The most important comes first."""


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: list[list[Line]]


@dataclass(frozen=True)
class Fold:
    """Hidden until it is opened, in the formats that can hide."""

    title: str
    blocks: list["Block"]


Block = Heading | Paragraph | Notice | Bullets | Table | Excerpt | Fold


class Mood(StrEnum):
    GOOD = "good"
    BAD = "bad"
    UNSURE = "unsure"
    NEUTRAL = "neutral"


@dataclass(frozen=True)
class Headline:
    mood: Mood
    line: Line


@dataclass(frozen=True)
class Document:
    headline: Headline
    body: list[Block] = field(default_factory=list)
    footer: Line = field(default_factory=list)


def joined(lines: list[Line], separator: str) -> Line:
    """The lines that are not empty, as one."""
    return [span for line in lines if line for span in (separator, *line)][1:]


def section(title: str, items: Sequence[Item]) -> list[Block]:
    return [Heading(title), Bullets(items)] if items else []


def fold(title: str, items: Sequence[Item]) -> list[Block]:
    return [Fold(f"{title} ({len(items):,})", [Bullets(items)])] if items else []
