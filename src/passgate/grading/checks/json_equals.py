"""`type: json`"""

import json
import re
from contextlib import suppress
from typing import Self

from pydantic import Field, JsonValue, model_validator

from passgate.grading.check import HOLDS, Check, Context, Ruling, fails
from passgate.grading.json_text import NotJson, parse_json
from passgate.grading.matching import Matcher, require_lists
from passgate.grading.phrases import mentions


class JsonEquals(Check):
    """The whole response is JSON equal to `value`."""

    value: JsonValue
    """No key may be extra, missing or repeated. 1.0 equals 1, but true does not. NaN and more than
    100 levels are refused."""
    unordered: list[str] = Field(default_factory=list)
    """Lists to compare as multisets: each a key, a dotted path, or $ for the whole value."""
    allow_fence: bool = False
    """Accept one Markdown code fence around the JSON."""

    reads_response = True

    @model_validator(mode="after")
    def _names_lists(self) -> Self:
        require_lists(self.unordered, self.value)
        return self

    async def assess(self, context: Context) -> Ruling:
        try:
            actual = parse_json(context.response, allow_fence=self.allow_fence)
        except NotJson as error:
            return fails(str(error))
        difference = Matcher(self.unordered).difference(self.value, actual)
        return fails(difference) if difference else HOLDS

    def answer_in(self, text: str) -> bool:
        written = json.dumps(self.value, indent=8)
        if not (self.value and isinstance(self.value, dict | list)):
            return mentions(text, self.value if isinstance(self.value, str) else written)
        decoder, matcher = json.JSONDecoder(), Matcher(self.unordered)
        for opening in re.finditer(re.escape(written[0]), text):
            # Only a window is parsed, or a large file with many brackets would take minutes.
            window = text[opening.start() : opening.start() + 4 * len(written)]
            with suppress(ValueError, RecursionError):
                if not matcher.difference(self.value, decoder.raw_decode(window)[0]):
                    return True
        return False
