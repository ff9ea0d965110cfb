"""`type: assertion`"""

import math
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from pydantic import Field, JsonValue, model_validator

from passgate.errors import GraderError
from passgate.grading.check import Check, Context, Ruling
from passgate.grading.quoting import quote
from passgate.host.json_text import parse_json
from passgate.host.workers import FunctionRaised
from passgate.suite.strict import Function, FunctionReference

SECONDS = 30
_RUN_CODE = Function(str(Path(__file__).with_name("inline") / "run_code.py"), "run")
_NOT_THE_ANSWER = ("ImportError", "ModuleNotFoundError")


class Assertion(Check):
    """A Python assertion of promptfoo, which is given `output` and `context`, accepts the response.

    As there, it fails the trial if it raises.
    """

    function: FunctionReference | None = None
    """file.py:name. It runs in the config file's folder."""
    code: str | None = None
    """In place of `function`, a module that defines `main`."""
    context: dict[str, JsonValue] = Field(default_factory=dict)
    """What the assertion gets as its `context`."""
    threshold: float | None = None
    """The lowest score that holds. Without it, any number above 0 does."""

    reads_response = True

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if bool(self.function) == bool(self.code):
            raise ValueError("give either function or code")
        return self

    async def assess(self, context: Context) -> Ruling:
        output, label = context.evidence.response, self.function or "the Python assertion"
        told: dict[str, Any] = {"prompt": context.task.prompt, "vars": {}, **self.context}
        told["test"] = {"vars": told["vars"], **told.get("test", {})}
        told["providerResponse"] = {"output": output}
        file, name = Function.parse(self.function) if self.function else _RUN_CODE
        args = [output, told] if self.function else [output, told, self.code]
        try:
            returned = await context.workers.call(
                file, name, args, {}, cwd=context.project.root, timeout=SECONDS
            )
        except FunctionRaised as error:
            if str(error).startswith(_NOT_THE_ANSWER):
                raise GraderError(f"{label} raised {error}") from error
            return Ruling(False, f"{label} raised {error}", either_way=True)
        return self._ruling(_decoded(returned), f"{label} returned {quote(returned)}")

    def sources(self) -> Iterable[str]:
        return (Function.parse(self.function).file,) if self.function else ()

    def share_in_group(self, score: float) -> float:
        """promptfoo leaves the number of a negated function as it is."""
        return score

    def _ruling(self, returned: Any, what: str) -> Ruling:
        least = self.threshold
        why = what if least is None else f"{what}, and the threshold is {least:g}"
        match returned:
            case bool(holds):
                return Ruling(holds, what)
            case int(score) | float(score) if math.isfinite(score):
                return Ruling(score > 0 if least is None else score >= least, why, score)
            case {"score": int(score) | float(score), "reason": str(reason)}:
                if isinstance(holds := returned.get("pass", returned.get("pass_")), bool):
                    reaches = least is None or score >= least
                    return Ruling(holds and reaches, f"{why}: {reason}", score)
        cause = f"{what}, which is no bool, number or dict with pass, score and reason"
        return Ruling(False, cause, either_way=True)


def _decoded(returned: Any) -> Any:
    """promptfoo reads each kind of result from text too."""
    if isinstance(returned, str):
        with suppress(ValueError):
            return parse_json(returned if returned.startswith("{") else returned.lower())
    return returned
