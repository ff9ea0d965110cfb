"""`type: number`"""

import re
from fractions import Fraction
from typing import Literal

from passgate.grading.check import HOLDS, Check, Context, Ruling, fails
from passgate.grading.phrases import mentions
from passgate.grading.quoting import quote
from passgate.suite.strict import Margin, Tolerance

_OF_A_WORD = r"(?:\d|[^\W\u0e00-\u0eff\u2e80-\ud7af])"
"""Thai, Chinese, Japanese and Korean put no space before a number."""
_POWERS = {"hundred": 2, "thousand": 3, "million": 6, "billion": 9, "trillion": 12}
_FIGURES = re.compile(
    rf"(?<!{_OF_A_WORD})(?<!\.)(?<!\d[,/:])(?P<minus>(?<![)%])[-\u2212\u2013][$€£]?)?"
    r"(?P<digits>\d{4}-\d\d-\d\d|\.?\d+(?:(?:[.,/:'\u00a0\u2009\u202f]|\^-?)\d+)*(?:[eE][-+]?\d+)?)"
    rf"(?P<scale>(?:[^\S\r\n]?(?ai:{'|'.join(_POWERS)})){{1,3}}\b)?"
)
"""All that belongs together, so that 3,5 or 1:05 is never taken for 5."""
_NUMBER = re.compile(
    r"(?:[1-9]\d{0,2}(?:,\d{3})+|\d*)(?:\.\d+)?(?:[eE][-+]?\d{1,3})?|\d+/0*[1-9]\d*"
)
_LONGEST = 200


class Number(Check):
    """A number in the response is `value`, within `tolerance`."""

    value: float
    """Numbers are read whole, so 25 is never taken for 5. They may be written as -5, 1,250.50, 1e3,
    1/2 or 5 million. A letter after one, as in 5m, is a unit and does not scale it."""
    tolerance: Tolerance = 0
    """An amount, or a share of `value` such as 1%."""
    which: Literal["last", "first", "every"] = "last"
    """The number to read, if the response has several."""

    reads_response = True

    async def assess(self, context: Context) -> Ruling:
        found = list(_FIGURES.finditer(context.response))
        chosen = {"last": found[-1:], "first": found[:1], "every": found}[self.which]
        within = f" within {self.tolerance}" if self.tolerance else ""
        expected, response = f"expected {self.value:.15g}{within}", quote(context.response)
        if not chosen:
            return fails(f"{expected}, got no number in {response}")
        if wrong := next((each for each in chosen if not self._fits(each)), None):
            return fails(f"{expected}, got {quote(wrong[0])} in {response}")
        return HOLDS

    def answer_in(self, text: str) -> bool:
        return mentions(text, f"{self.value:.15g}")

    def _fits(self, found: re.Match[str]) -> bool:
        digits = found["digits"]
        if len(digits) > _LONGEST or not _NUMBER.fullmatch(digits):
            return False
        # In binary, 1.1 would be further than 0.1 from 1.
        number = Fraction(digits.replace(",", "")) * (-1 if found["minus"] else 1)
        scale = (found["scale"] or "").lower()
        number *= Fraction(10) ** sum(power * scale.count(word) for word, power in _POWERS.items())
        margin = Margin.parse(self.tolerance).at(self.value)
        return abs(number - Fraction(repr(self.value))) <= Fraction(f"{margin:.12g}")
