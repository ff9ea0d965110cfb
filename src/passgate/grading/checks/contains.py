"""`type: contains`"""

import re

from pydantic import Field

from passgate.grading.check import Context, OfWords, Ruling, fails
from passgate.grading.phrases import composed, mentions
from passgate.grading.quoting import contrast, quote

_SEARCHED = 10_000


class Contains(OfWords):
    """The trimmed response holds `value`."""

    value: str = Field(min_length=1)
    """The text to find. Accented letters are equal however they are encoded."""
    ignore_case: bool = False
    """Capitals and small letters count as the same."""

    async def assess(self, context: Context) -> Ruling:
        fold = str.casefold if self.ignore_case else str
        value = fold(composed(self.value))
        what = f"response with {quote(self.value)}"
        ruling = self.search(context, what, self.value, lambda answer: value in fold(answer))
        if ruling.holds or not (alike := _lookalike(value, fold(context.response))):
            return ruling
        return fails(f"{ruling.reason}; in its {quote(alike)}{contrast(value, alike).lstrip(';')}")

    def answer_in(self, text: str) -> bool:
        return mentions(text, self.value)


def _lookalike(value: str, text: str) -> str | None:
    """A part of `text` that differs only in characters such as a curly quote or a long dash."""
    others = "".join(f"[{re.escape(c)}\x80-\U0010ffff]" if c.isascii() else "." for c in value)
    found = (each[0] for each in re.finditer(others, text[:_SEARCHED]))
    return next((e for e in found if sum(map(str.__ne__, e, value)) <= len(value) / 4), None)
