"""`type: no_tools`"""

from collections.abc import Sequence

from passgate.grading.check import HOLDS, Check, Context, Ruling, fails
from passgate.grading.quoting import listing, quote_call
from passgate.records import ToolCall


class NoTools(Check):
    """No call was attempted. One that failed counts."""

    reads_calls = True

    @property
    def forbids_calls(self) -> bool:
        return True

    def lacks_calls(self, calls: Sequence[ToolCall]) -> bool:
        return False

    async def assess(self, context: Context) -> Ruling:
        calls = [quote_call(call) for call in context.evidence.tools]
        return fails(f"expected no tool call, got {listing(calls)}") if calls else HOLDS
