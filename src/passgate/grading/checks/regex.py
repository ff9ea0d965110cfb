"""`type: regex`"""

from passgate.grading.check import Context, OfWords, Ruling
from passgate.grading.phrases import composed
from passgate.host.patterns import finds
from passgate.suite.strict import Pattern


class Regex(OfWords):
    """The pattern `value` is found in the trimmed response; anchor it to match all of that."""

    value: Pattern

    async def assess(self, context: Context) -> Ruling:
        pattern = composed(self.value)
        return self.search(context, f"match for /{pattern}/", lambda text: finds(pattern, text))
