"""`type: tool_not_called`"""

from collections.abc import Sequence

from pydantic import Field, JsonValue

from passgate.grading.check import HOLDS, Check, Context, Ruling
from passgate.grading.matching import Matcher, is_named
from passgate.grading.quoting import listing, quote, quote_call
from passgate.records import ToolCall


class ToolNotCalled(Check):
    """No call to `name` was attempted. One that failed counts."""

    reads_calls = True

    name: str = Field(min_length=1)
    """A * stands for any text."""
    args: dict[str, JsonValue] = Field(default_factory=dict)
    """Forbid only the calls whose arguments include these."""

    @property
    def forbids_calls(self) -> bool:
        return True

    def lacks_calls(self, calls: Sequence[ToolCall]) -> bool:
        return False

    async def assess(self, context: Context) -> Ruling:
        matcher = Matcher(extra_keys=True)
        forbidden = [
            call
            for call in (*context.evidence.tools, *context.evidence.outputs)
            if is_named(call, self.name)
            and not (self.args and matcher.difference(self.args, call.args))
        ]
        if not forbidden:
            return HOLDS
        narrowed = f" with {quote(self.args)}" if self.args else ""
        got = listing([quote_call(call) for call in forbidden])
        reason = f"expected no call to {self.name}{narrowed}, got {got}"
        return Ruling(False, reason, turn=forbidden[0].turn)
