"""Writes a document for a terminal or a CI log."""

import re
from collections.abc import Iterator
from textwrap import indent
from typing import assert_never

from passgate.reporting.document import (
    Block,
    Bullets,
    Document,
    Excerpt,
    Fold,
    Heading,
    Item,
    Line,
    Link,
    Notice,
    Paragraph,
    Quote,
    ShellCommand,
    Span,
    Strong,
    Table,
)
from passgate.reporting.inert import abridge, for_log, one_line, printable

QUOTE_LIMIT = 1_000
EXCERPT_WIDTH = 160
WIDEST_COLUMN = 60
"""A longer cell pushes its own row aside instead of widening all the others."""
_BREAKS = re.compile(r"\n\s*")


def as_text(document: Document) -> str:
    blocks = [Paragraph(document.headline.line), *document.body, Paragraph(document.footer)]
    return "".join(map(_block, blocks)).rstrip() + "\n"


def plain(line: Line) -> str:
    return for_log("".join(map(_span, line)))


def excerpt_text(excerpt: Excerpt) -> str:
    """Each line keeps its indentation, which matters in code."""
    lines = ((sign, printable(text).expandtabs(4)) for sign, text in excerpt.lines)
    return for_log(
        "\n".join(
            f"{sign} {abridge(re.sub(_BREAKS, ' ', text), EXCERPT_WIDTH)}".rstrip()
            for sign, text in lines
        )
    )


def _span(span: Span) -> str:
    match span:
        case ShellCommand(text) | Strong(text):
            return text
        case Quote(text):
            return abridge(one_line(text), QUOTE_LIMIT)
        case Link(text, url):
            return f"{text} ({url})"
        case _:
            return span


def _block(block: Block) -> str:
    match block:
        case Heading(text):
            return f"{text}:\n"
        case Paragraph(line) | Notice(line):
            return f"{plain(line)}\n\n"
        case Bullets(items):
            return "".join(map(_item, items)) + "\n"
        case Table():
            return "".join(_table(block)) + "\n"
        case Excerpt():
            return indent(excerpt_text(block), "  | ") + "\n\n"
        case Fold(title, blocks):
            return f"{title}:\n" + "".join(map(_block, blocks))
        case _:
            assert_never(block)


def _item(item: Item) -> str:
    parts = (
        indent(excerpt_text(part), "  | ") if isinstance(part, Excerpt) else plain(part)
        for part in item
    )
    return "  - " + "\n".join(parts).replace("\n", "\n    ") + "\n"


def _table(table: Table) -> Iterator[str]:
    rows = [table.header, *([plain(cell) for cell in row] for row in table.rows)]
    widths = [min(max(map(len, column)), WIDEST_COLUMN) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  " + "  ".join(map(str.ljust, row, widths)).rstrip() + "\n"
