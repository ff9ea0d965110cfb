"""`type: python`"""

from collections.abc import Iterable, Sequence
from typing import Any

from pydantic import Field, JsonValue

from passgate.errors import GraderError
from passgate.grading.check import HOLDS, Check, Context, Ruling, Stage, fails
from passgate.grading.quoting import quote
from passgate.host.workers import FunctionRaised
from passgate.records.metrics import LARGEST
from passgate.suite.agent_config import WORKER
from passgate.suite.strict import Function, FunctionReference, Variable


class Python(Check):
    """`function` is given the evidence, and returns a bool or a number, alone or with a reason."""

    function: FunctionReference
    """file.py:name. It runs in the workspace, and may be async. Its file is loaded as a part of its
    package if its folder has an __init__.py. The evidence has `response`, `transcript`, `tools`
    (each with `name`, `args`, `result`, `is_error` and `turn`), `files` (by path, each with
    `change` and `text`), `unread` (by turn, a model call that the gateway could not read),
    `history`, `turns` (each with `user` and `response`), `usage` (`tokens` and `cost`, or None),
    `seconds`, `task` (its id), `prompt` and `workspace`, as attributes and as keys. Its worker
    keeps imported modules between trials, so run the agent's code with a `command` check instead.
    What it prints is dropped."""
    args: dict[str, JsonValue] = Field(default_factory=dict)
    """Further keyword arguments."""
    threshold: float | None = None
    """The lowest number that holds. With only a `score`, every number does."""
    env: list[Variable] = Field(default_factory=list)
    """Variables that it is given, such as a model's key. With any, it is skipped offline."""
    timeout: float = Field(default=30, gt=0)
    """Seconds. Running out of them is a grader error."""

    reads_turns = True

    @property
    def stage(self) -> Stage:
        return Stage.CODE

    @property
    def variables(self) -> Sequence[str]:
        return self.env

    async def assess(self, context: Context) -> Ruling:
        file, name = Function.parse(self.function)
        try:
            returned = await context.workers.call(
                file,
                name,
                [_given(context)],
                self.args,
                cwd=context.workspace,
                timeout=self.timeout,
                env={WORKER: str(context.worker)},
            )
        except FunctionRaised as error:
            raise GraderError(f"{self.function} raised {error}") from error
        match returned:
            case True:
                return HOLDS
            case False:
                return fails(f"expected {self.function} to accept the trial, but it returned False")
            case [bool(holds), str(reason)]:
                return Ruling(holds, f"{self.function}: {reason}")
            case int(number) | float(number) if abs(number) < LARGEST:
                return self._scored(number, "")
            case [int(number) | float(number), str(reason)] if abs(number) < LARGEST:
                return self._scored(number, f": {reason}")
        raise GraderError(
            f"{self.function} must return a bool or a number, alone or with a reason, "
            f"not {quote(returned)}"
        )

    def sources(self) -> Iterable[str]:
        return (Function.parse(self.function).file,)

    def reads_outside_sandbox(self, folder: str) -> bool:
        return True

    def _scored(self, number: float, reason: str) -> Ruling:
        if self.threshold is not None:
            wanted = (
                f"less than {self.threshold:g}" if self.negated else f"{self.threshold:g} or more"
            )
            got = f"expected {wanted} from {self.function}, got {number:g}{reason}"
            return Ruling(number >= self.threshold, got, number)
        if self.score and not self.negated:
            return Ruling(True, f"{self.function} gave {number:g}{reason}", number)
        raise GraderError(
            f"{self.function} returned the number {number:g}; give the check a `threshold` to "
            "pass, or only a `score` to keep it under"
        )


def _given(context: Context) -> dict[str, Any]:
    usage, seconds = context.spent
    free = {"cost": 0.0} if usage and not (usage.tokens or usage.cost) else {}
    return context.evidence.model_dump() | {
        "task": context.task.id,
        "prompt": context.task.prompt,
        "history": [each.model_dump() for each in context.task.history],
        "turns": [each.model_dump() for each in context.turns],
        "workspace": str(context.workspace),
        "usage": usage and usage.model_dump() | {"tokens": usage.tokens} | free,
        "seconds": seconds,
    }
