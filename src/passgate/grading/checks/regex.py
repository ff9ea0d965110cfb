"""`type: regex`"""

from passgate.grading.check import Context, OfWords, Ruling
from passgate.grading.phrases import composed
from passgate.host.patterns import finds
from passgate.suite.strict import Pattern


class Regex(OfWords):
    """The pattern `value` is found in the trimmed response; anchor it to match all of that."""

    value: Pattern
    """In the syntax of Python's `re`, but with Unicode's definition of a word, and with classes
    such as [[:alpha:]]. Past 5 s of processor time, the trial is an error."""

    async def assess(self, context: Context) -> Ruling:
        pattern = composed(self.value)
        return self.search(
            context, f"match for /{pattern}/", pattern, lambda text: finds(pattern, text)
        )
