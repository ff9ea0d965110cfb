"""`type: no_tools`"""

from passgate.grading.check import HOLDS, Check, Context, Ruling, fails
from passgate.grading.quoting import listing, quote_call


class NoTools(Check):
    """No call was attempted. One that failed counts."""

    reads_calls = True

    async def assess(self, context: Context) -> Ruling:
        calls = [quote_call(call) for call in context.evidence.tools]
        return fails(f"expected no tool call, got {listing(calls)}") if calls else HOLDS
