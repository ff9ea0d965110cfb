"""Where a change first shows in the agent's requests, and which words it edits there."""

import json
import re
from collections.abc import Sequence
from textwrap import wrap

from passgate.records import Edit
from passgate.reporting.document import Block, Excerpt, Line, Paragraph, Quote, Sign

_WIDTH = 88
"""A comment's code block scrolls beyond that."""
_MOST_LINES = 3
_THING = re.compile(
    r"(?s)(the (?:result|description) of |the request's )(.+)"
    r"|(the (?:system prompt|definitions of the tools|model|headers)|a user message)"
)
"""Steps that name a part of a request. Only passgate's own words stand outside a quote."""


def step_in_words(step: str) -> Line:
    found = _THING.fullmatch(step)
    if not found:
        return [Quote(step)]
    return [found[3]] if found[3] else [found[1], Quote(found[2])]


def after(step: str, link: str = " after") -> Line:
    """To end a clause that says what happened."""
    if _THING.fullmatch(step):
        return [f"{link} ", *step_in_words(step), " changed"]
    return [", first differing at ", Quote(step)]


def word_diff(step: str | None, edits: Sequence[Edit]) -> list[Block]:
    """The old words and the new have lines of their own, as only whole lines can be colored."""
    lines: list[tuple[Sign, str]] = []
    for before, edit in zip([None, *edits], edits, strict=False):
        old, new = edit.old, edit.new
        if old.split() == new.split():
            old, new = (json.dumps(each) for each in (old, new))
        is_shown = before and before.after.endswith(edit.before)
        lines += [] if is_shown else _lines(" ", edit.before)[-1:]
        lines += [*_lines("-", old), *_lines("+", new), *_lines(" ", edit.after)[:1]]
    if not (step and lines):
        return []
    return [Paragraph(["The words that changed in ", *step_in_words(step), ":"]), Excerpt(lines)]


def _lines(sign: Sign, text: str) -> list[tuple[Sign, str]]:
    wrapped = wrap(" ".join(text.split()), _WIDTH, max_lines=_MOST_LINES, placeholder=" …")
    return [(sign, each) for each in wrapped]
