"""`type: group`"""

from collections.abc import Iterable
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from passgate.grading.check import Check, Context, Ruling, Stage
from passgate.grading.grader import apply
from passgate.records import Evidence
from passgate.suite.strict import mistake_at
from passgate.suite.tasks import Checks, Task


class Group(Check):
    """All or any of `checks` hold, or their weighted mean score is high enough."""

    checks: Checks = Field(min_length=1)
    """Checks on the response."""
    needs: Literal["all", "any"] | Annotated[float, Field(gt=0)] = "all"
    """A number is the lowest mean that holds. A yes is 1, and the judge's scores span 0 to 1."""
    weights: list[Annotated[float, Field(ge=0)]] = Field(default_factory=list)
    """One weight for each check."""
    as_one: bool = False
    """Its own score is a yes or a no, and not the mean."""

    reads_response = True

    @model_validator(mode="after")
    def _can_be_weighed(self) -> Self:
        if self.weights and (len(self.weights) != len(self.checks) or not any(self.weights)):
            raise mistake_at("weights", "give one weight for each check, and one above 0")
        for check in self._members:
            reads_files = check.stage.needs_workspace or check.protects("") is not None
            if check.checks_calls or reads_files or check.score:
                cause = "a check in a group reads no calls or files, and has no `score`"
                raise mistake_at("checks", cause)
        return self

    @property
    def _members(self) -> list[Check]:
        return [check for check in self.checks if isinstance(check, Check)]

    @property
    def uses_judge(self) -> bool:  # type: ignore[override]
        return any(check.uses_judge for check in self.checks)

    @property
    def stage(self) -> Stage:
        return max(check.stage for check in self._members)

    async def assess(self, context: Context) -> Ruling:
        rulings = [await apply(check, context) for check in self._members]
        weights = self.weights or [1] * len(rulings)
        total = 0.0
        # Added in order, since promptfoo's sum decides a mean that lies at the threshold.
        for check, ruling, weight in zip(self._members, rulings, weights, strict=True):
            total += _share(check, ruling) * weight
        mean = total / sum(weights)
        why = "; ".join(each.reason for each in rulings if not each.holds)
        if isinstance(self.needs, str):
            holds = (all if self.needs == "all" else any)(each.holds for each in rulings)
            why = why if self.needs == "all" else f"none of {len(rulings)} checks holds: {why}"
        else:
            holds = mean >= self.needs
            why = f"expected a mean score of {self.needs:g} or more, got {mean:.3g}: {why}"
        return Ruling(holds, "" if holds else why, None if self.as_one else mean)

    def sources(self) -> Iterable[str]:
        return [name for check in self.checks for name in check.sources()]

    def answer_in(self, text: str) -> bool | None:
        found = [check.answer_in(text) for check in self._members if not check.negated]
        known = [each for each in found if each is not None]
        return (any if self.needs == "any" else all)(known) if known else None

    def tells_apart(self, task: Task, one: Evidence, other: Evidence) -> bool:
        return any(check.tells_apart(task, one, other) for check in self._members)


def _share(check: Check, ruling: Ruling) -> float:
    if ruling.score is None:
        return float(ruling.holds)
    # `not` has turned the sign.
    return check.share_in_group(-ruling.score if check.negated else ruling.score)
