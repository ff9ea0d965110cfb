"""`type: equals`"""

from passgate.grading.check import HOLDS, Check, Context, Ruling, fails
from passgate.grading.phrases import composed, mentions
from passgate.grading.quoting import contrast, quote


class Equals(Check):
    """The response is `value`, apart from white space around either."""

    value: str
    """The whole response."""
    ignore_case: bool = False
    """Capitals and small letters count as the same."""

    reads_response = True

    async def assess(self, context: Context) -> Ruling:
        fold = str.casefold if self.ignore_case else str
        value, response = composed(self.value.strip()), context.response
        if fold(response) == fold(value):
            return HOLDS
        where = contrast(fold(value), fold(response))
        return fails(f"expected {quote(value)}, got {quote(response)}{where}")

    def answer_in(self, text: str) -> bool:
        return mentions(text, self.value)
