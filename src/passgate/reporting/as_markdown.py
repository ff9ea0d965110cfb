"""Writes a document as GitHub's Markdown, within a size limit."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from typing import assert_never
from urllib.parse import quote

from passgate.reporting.as_text import excerpt_text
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
    Mood,
    Notice,
    Paragraph,
    Quote,
    Reason,
    ShellCommand,
    Span,
    Strong,
    Table,
)
from passgate.reporting.inert import abridge, code, diff_block, one_line

COMMENT_LIMIT = 64_000
"""GitHub takes 65,536 characters, and the caller needs some for its marker."""
QUOTE_LIMIT = 300
REASON_LIMIT = 140
"""In a table's cell."""
MOST_ROWS = 200
FEWEST_ROWS = 6
"""Of what is not folded, which is the last to give up its room."""

_ICONS = {Mood.GOOD: "✅ ", Mood.BAD: "❌ ", Mood.UNSURE: "⚠️ ", Mood.NEUTRAL: ""}
_CUT = Paragraph(["The rest did not fit."])


def as_markdown(document: Document, limit: int = COMMENT_LIMIT) -> str:
    """Only whole rows and blocks are dropped, so no span or tag is ever left open."""
    whole = _document(document, MOST_ROWS)
    if len(whole) <= limit:
        return whole
    too_many = bisect_right(range(MOST_ROWS), limit, key=lambda n: len(_document(document, n)))
    if too_many:
        return _document(document, too_many - 1)
    for kept in reversed(range(len(document.body))):
        text = _document(replace(document, body=[*document.body[:kept], _CUT]), 0)
        if len(text) <= limit:
            return text
    return _document(Document(document.headline), 0)


def _document(document: Document, rows: int) -> str:
    parts = [
        _ICONS[document.headline.mood] + _line(document.headline.line),
        *(
            _block(e, rows if isinstance(e, Fold) else max(rows, FEWEST_ROWS))
            for e in document.body
        ),
        f"<sub>{_line(document.footer)}</sub>" if document.footer else None,
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _block(block: Block, rows: int) -> str:
    match block:
        case Heading(text):
            return f"#### {text}"
        case Paragraph(line):
            return _line(line)
        case Notice(line):
            return f"> {_line(line)}"
        case Bullets(items):
            return "\n".join(map(_item, items[:rows])) + _left_out(items, rows)
        case Table():
            return _table(block, rows) + _left_out(block.rows, rows)
        case Excerpt():
            return diff_block(excerpt_text(block))
        case Fold(title, blocks):
            # Backticks do nothing until a blank line has followed the summary.
            inside = "\n\n".join(_block(each, rows) for each in blocks)
            return f"<details><summary>{title}</summary>\n\n{inside}\n\n</details>"
        case _:
            assert_never(block)


def _item(item: Item) -> str:
    text, separator = "", ""
    for part in item:
        if isinstance(part, Excerpt):
            text, separator = f"{text}\n{diff_block(excerpt_text(part))}", "\n"
        else:
            text, separator = text + separator + _line(part), "<br>"
    return "- " + text.replace("\n", "\n  ")


def _table(table: Table, rows: int) -> str:
    # A bar ends the cell even inside a code span.
    body = [[_line(cell).replace("|", r"\|") for cell in row] for row in table.rows[:rows]]
    lines = [table.header, [":--"] * len(table.header), *body]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _left_out(everything: Sequence[object], rows: int) -> str:
    more = len(everything) - rows
    return f"\n\n_{more:,} more not shown._" if more > 0 else ""


def _line(line: Line) -> str:
    return "".join(map(_span, line))


def _span(span: Span) -> str:
    match span:
        case ShellCommand(text):
            return code(text)
        case Reason(text):
            return code(abridge(one_line(text), REASON_LIMIT))
        case Quote(text):
            return code(abridge(one_line(text), QUOTE_LIMIT))
        case Strong(text):
            return f"**{text}**"
        case Link(text, url):
            return f"[{text}]({quote(url, safe=':/#?=&%')})"
        case _:
            return span
