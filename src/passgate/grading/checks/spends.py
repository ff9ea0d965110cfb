"""`type: spends`"""

from typing import Self

from pydantic import Field, model_validator

from passgate.errors import GraderError
from passgate.grading.check import Check, Context, Ruling


class Spends(Check):
    """The agent takes at most `seconds`, or at most `cost`. Unlike a budget, it fails a trial."""

    seconds: float | None = Field(default=None, ge=0)
    """The most time that the agent may take."""
    cost: float | None = Field(default=None, ge=0)
    """The most that the agent's requests may cost."""

    @model_validator(mode="after")
    def _has_one_limit(self) -> Self:
        if (self.seconds is None) == (self.cost is None):
            raise ValueError("give either seconds or cost")
        return self

    async def assess(self, context: Context) -> Ruling:
        usage, seconds = context.spent
        if self.seconds is not None:
            what, spent, most = "seconds", seconds, self.seconds
        elif usage is None or (usage.tokens and usage.cost is None):
            raise GraderError("the agent's cost is unknown; it needs the gateway and a price")
        else:
            what, spent, most = "in cost", usage.cost or 0, self.cost or 0
        wanted = "more than" if self.negated else "at most"
        holds = spent <= most
        why = f"expected {wanted} {most:g} {what}, got {spent:g}"
        return Ruling(holds, why if holds == self.negated else "")
