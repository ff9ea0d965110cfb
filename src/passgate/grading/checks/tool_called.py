"""`type: tool_called`"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Self

from pydantic import Field, JsonValue, model_validator

from passgate.grading.check import HOLDS, Check, Context, Ruling, fails
from passgate.grading.json_text import NotJson, parse_json
from passgate.grading.matching import Matcher, is_named, require_lists
from passgate.grading.quoting import clip, listing, quote
from passgate.records import ToolCall
from passgate.records.wording import count


class ToolCalled(Check):
    """A call to `name` succeeded, whose arguments and result include those that are given."""

    reads_calls = True

    name: str = Field(min_length=1)
    """A * stands for any text."""
    args: dict[str, JsonValue] = Field(default_factory=dict)
    """The call's arguments must include these. Its objects may have further keys, and all else must
    be equal."""
    result: JsonValue = None
    """The call's result must include this, in the same way. A result that is JSON, or a dict or
    list as Python prints it, is compared by its value."""
    times: int | None = Field(default=None, ge=0)
    """Exactly this many such calls; by default, one or more."""
    unordered: list[str] = Field(default_factory=list)
    """Lists in `args` and `result` to compare as multisets."""

    @model_validator(mode="after")
    def _names_lists(self) -> Self:
        require_lists(self.unordered, self.args, self.result)
        return self

    @property
    def forbids_calls(self) -> bool:
        return self.times is not None

    def lacks_calls(self, calls: Sequence[ToolCall]) -> bool:
        good = sum(is_named(call, self.name) and not self._flaw(call) for call in calls)
        return self.times is None or good < self.times

    async def assess(self, context: Context) -> Ruling:
        calls = context.evidence.tools
        flaws = [
            (number, self._flaw(call))
            for number, call in enumerate(calls, start=1)
            if is_named(call, self.name)
        ]
        good = sum(flaw is None for _, flaw in flaws)
        if good == self.times or (good and self.times is None):
            return HOLDS
        wanted = "a successful call" if self.times is None else count(self.times, "successful call")
        expected = f"expected {wanted} to {self.name}"
        if self.args:
            expected += f" with {quote(self.args)}"
        if not flaws:
            others = listing(sorted({clip(call.name, 80) for call in calls}))
            return fails(f"{expected}, got {f'only calls to {others}' if calls else 'no call'}")
        misses = [f"; call {number} {flaw}" for number, flaw in flaws if flaw]
        return fails(f"{expected}, got {good or 'none'}{''.join(misses[:3])}")

    def _flaw(self, call: ToolCall) -> str | None:
        matcher = Matcher(self.unordered, extra_keys=True)
        if self.args and (difference := matcher.difference(self.args, call.args)):
            return f"had other arguments: {difference}"
        if call.is_error:
            return f"failed: {quote(call.result)}"
        if self.result is None:
            return None
        result = call.result
        if isinstance(result, str) and not isinstance(self.result, str):
            # On the wire every result is text.
            with suppress(NotJson):
                result = parse_json(result)
        difference = matcher.difference(self.result, result)
        return difference and f"had another result: {difference}"
