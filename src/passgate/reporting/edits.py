"""Where a change first shows in the agent's requests, and which words it edits there."""

import json
import re
from collections.abc import Sequence
from textwrap import wrap

from passgate.records import Edit
from passgate.records.reuse import DESCRIPTION, INSTRUCTIONS, MOST_EDITS, RESULT, SYSTEM_PROMPT
from passgate.records.wording import count
from passgate.reporting.document import Block, Excerpt, Fold, Line, Paragraph, Quote, Sign, joined

IN_PLAIN_SIGHT = 4
_WIDTH = 88
"""A comment's code block scrolls beyond that."""
_MOST_LINES = 3
_THING = re.compile(
    rf"(?s)({DESCRIPTION}|{RESULT}|the request's )(.+)"
    rf"|({SYSTEM_PROMPT}|{INSTRUCTIONS}|a user message"
    r"|the (?:definitions of the tools|model|headers))"
)
"""Steps that name a part of a request. Only passgate's own words stand outside a quote."""


def step_in_words(step: str) -> Line:
    found = _THING.fullmatch(step)
    if not found:
        return [Quote(step)]
    return [found[3]] if found[3] else [found[1], Quote(found[2])]


def after(step: str, edits: Sequence[Edit], link: str = " after") -> Line:
    """To end a clause that says what happened. Any place that was edited may be the cause."""
    if not _THING.fullmatch(step):
        return [", first differing at ", Quote(step)]
    places = [*map(step_in_words, dict.fromkeys([step, *(each.place for each in edits)]))]
    if len(places) > 2:
        places = [places[0], [count(len(places) - 1, "other text")]]
    return [f"{link} ", *joined(places, " and "), " changed"]


def word_diff(edits: Sequence[Edit]) -> list[Block]:
    """The first few, with a count of the others."""
    shown, more = edits[:IN_PLAIN_SIGHT], len(edits) - IN_PLAIN_SIGHT
    places = [*dict.fromkeys(each.place for each in edits)]
    where: Line = [" in ", *step_in_words(places[0])] if len(places) == 1 else []
    rest = f" ({'at least ' * (len(edits) >= MOST_EDITS)}{count(more, 'more edit')} in the details)"
    caption: Line = ["The words that changed", *where, rest * (more > 0), ":"]
    return [Paragraph(caption), _excerpt(shown, is_named=not where)] if edits else []


def all_edits(edits: Sequence[Edit]) -> list[Block]:
    """If they are not all in plain sight."""
    fold = Fold(f"The words that changed ({len(edits):,})", [_excerpt(edits, is_named=True)])
    return [fold] if len(edits) > IN_PLAIN_SIGHT else []


def _excerpt(edits: Sequence[Edit], *, is_named: bool) -> Excerpt:
    """The old words and the new have lines of their own, as only whole lines can be colored."""
    lines: list[tuple[Sign, str]] = []
    for last, edit in zip([None, *edits], edits, strict=False):
        old, new = edit.old, edit.new
        if old.split() == new.split():
            old, new = (json.dumps(each) for each in (old, new))
        goes_on = last is not None and last.place == edit.place
        lines += [(" ", f"[{edit.place}]")] if is_named and not goes_on else []
        is_shown = last and goes_on and last.after.endswith(edit.before)
        lines += [] if is_shown else _lines(" ", edit.before[-_WIDTH:])
        lines += [*_lines("-", old), *_lines("+", new), *_lines(" ", edit.after)[:1]]
    return Excerpt(lines)


def _lines(sign: Sign, text: str) -> list[tuple[Sign, str]]:
    wrapped = wrap(" ".join(text.split()), _WIDTH, max_lines=_MOST_LINES, placeholder=" …")
    return [(sign, each) for each in wrapped]
