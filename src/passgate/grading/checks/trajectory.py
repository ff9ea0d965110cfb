"""`type: trajectory`"""

from collections.abc import Sequence
from enum import StrEnum
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, JsonValue

from passgate.grading.check import HOLDS, Check, Context, Ruling, fails
from passgate.grading.matching import Matcher, pair_up
from passgate.grading.quoting import quote, quote_call
from passgate.records import ToolCall
from passgate.suite.strict import Strict


class Match(StrEnum):
    STRICT = "strict"
    IN_ORDER = "in_order"
    UNORDERED = "unordered"
    SUPERSET = "superset"
    SUBSET = "subset"


class TrajectoryStep(Strict):
    name: str = Field(min_length=1)
    """The tool that is called."""
    args: dict[str, JsonValue] | None = None
    """The call's arguments must include these."""
    exact_args: bool | dict[str, JsonValue] | None = None
    """True to allow no arguments beyond `args`; or the exact arguments themselves."""


def _step(step: Any) -> Any:
    if isinstance(step, dict) and "args" in step and isinstance(step.get("exact_args"), dict):
        raise ValueError("the arguments are given twice; write exact_args: true")
    return {"name": step} if isinstance(step, str) else step


class _Expected:
    """A step, with the check's default for `exact_args` applied."""

    def __init__(self, step: TrajectoryStep, exact_by_default: bool) -> None:
        self.name = step.name
        self._args = step.exact_args if isinstance(step.exact_args, dict) else step.args
        if step.exact_args is None:
            self._exact = exact_by_default and step.args is not None
        else:
            self._exact = step.exact_args is not False

    def difference(self, call: ToolCall) -> str | None:
        if call.name != self.name:
            return "another tool"
        if not (self._args or self._exact):
            return None
        return Matcher(extra_keys=not self._exact).difference(self._args or {}, call.args)

    def against(self, number: int, call: ToolCall) -> str:
        return f"call {number + 1} was {quote_call(call)} ({self.difference(call)})"

    def __str__(self) -> str:
        return f"{self.name}({quote(self._args) if self._args else ''})"


class Trajectory(Check):
    """The attempted calls fit `calls`. Each call stands for at most one step."""

    reads_calls = True

    calls: list[
        Annotated[
            TrajectoryStep, BeforeValidator(_step, json_schema_input_type=TrajectoryStep | str)
        ]
    ]
    """Each is the name of a tool, or a `name` with `args`."""
    match: Match = Match.SUPERSET
    """strict: just these, in order. in_order: these in order, among others. unordered: just
    these. superset: at least these. subset: at most these."""
    exact_args: bool = False
    """The default for every step that has `args`."""

    @property
    def forbids_calls(self) -> bool:
        return self.match not in (Match.SUPERSET, Match.IN_ORDER)

    def lacks_calls(self, calls: Sequence[ToolCall]) -> bool:
        steps = [_Expected(step, self.exact_args) for step in self.calls]
        if self.match is Match.STRICT:
            rest = iter(steps)
            return all(any(not step.difference(call) for step in rest) for call in calls)
        return not (self.forbids_calls and _in_any_order(steps, calls, Match.SUBSET))

    async def assess(self, context: Context) -> Ruling:
        steps = [_Expected(step, self.exact_args) for step in self.calls]
        calls = context.evidence.tools
        match self.match:
            case Match.STRICT:
                flaw = _step_by_step(steps, calls)
            case Match.IN_ORDER:
                flaw = _in_order(steps, calls)
            case _:
                flaw = _in_any_order(steps, calls, self.match)
        return fails(flaw) if flaw else HOLDS


def _step_by_step(steps: Sequence[_Expected], calls: Sequence[ToolCall]) -> str | None:
    for number, step in enumerate(steps):
        if number == len(calls):
            return f"expected {step} as call {number + 1}, but there was no such call"
        if step.difference(calls[number]):
            return f"expected {step}, but {step.against(number, calls[number])}"
    return _surplus(len(steps), calls) if len(calls) > len(steps) else None


def _in_order(steps: Sequence[_Expected], calls: Sequence[ToolCall]) -> str | None:
    # The earliest call that fits leaves the most room for the steps after it.
    start = 0
    for step in steps:
        rest = range(start, len(calls))
        found = next((number for number in rest if not step.difference(calls[number])), None)
        if found is None:
            after = f" after call {start}" if start else ""
            return f"expected {step}{after}, but {_nearest(step, calls, rest)}"
        start = found + 1
    return None


def _in_any_order(
    steps: Sequence[_Expected], calls: Sequence[ToolCall], match: Match
) -> str | None:
    pairs = pair_up(
        [[n for n, call in enumerate(calls) if not step.difference(call)] for step in steps]
    )
    unmet = [step for number, step in enumerate(steps) if number not in pairs]
    spare = sorted(set(range(len(calls))).difference(pairs.values()))
    if unmet and match is not Match.SUBSET:
        return f"expected {unmet[0]}, but {_nearest(unmet[0], calls, spare)}"
    if spare and match is not Match.SUPERSET:
        alike = next((step for step in unmet if step.name == calls[spare[0]].name), None)
        if alike:
            return f"expected at most {alike}, but {alike.against(spare[0], calls[spare[0]])}"
        return _surplus(spare[0], calls)
    return None


def _nearest(step: _Expected, calls: Sequence[ToolCall], among: Sequence[int]) -> str:
    for number in among:
        if calls[number].name == step.name:
            return step.against(number, calls[number])
    further = "further " if any(call.name == step.name for call in calls) else ""
    return f"there was no {further}call to {step.name}"


def _surplus(number: int, calls: Sequence[ToolCall]) -> str:
    return f"expected only the listed calls, but call {number + 1} was {quote_call(calls[number])}"
