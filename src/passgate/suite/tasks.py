"""The keys of a task."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Any, ClassVar, Self

from pydantic import (
    BeforeValidator,
    Field,
    JsonValue,
    SerializeAsAny,
    ValidationInfo,
    field_validator,
    model_validator,
)

from passgate.records import Aspect, Hole, Split
from passgate.suite.strict import Argv, Folder, Strict, WorkspacePath, mistake_at
from passgate.suite.suggestions import suggest


class CheckSpec(Strict):
    """What a suite knows of a check. The types are in `grading`, and are handed to the loader."""

    type: str
    uses_judge: ClassVar[bool] = False
    reads_calls: ClassVar[bool] = False

    def sources(self) -> Iterable[str]:
        """Files and folders, from the config file's folder, on which its result depends."""
        return ()


CheckTypes = Mapping[str, type[CheckSpec]]


def _of_its_type(data: Any, info: ValidationInfo) -> Any:
    if isinstance(data, CheckSpec):
        return data
    types: CheckTypes = (info.context or {}).get("checks", {})
    if not isinstance(data, dict) or not isinstance(name := data.get("type"), str):
        raise ValueError("a check needs a type, as in {type: contains, value: hello}")
    if name not in types:
        raise mistake_at("type", f"unknown check type {name!r}; {suggest(name, types)}")
    return types[name].model_validate(data, context=info.context)


Checks = list[Annotated[SerializeAsAny[CheckSpec], BeforeValidator(_of_its_type)]]


class ScriptCall(Strict):
    name: str
    args: dict[str, JsonValue] = Field(default_factory=dict)


class When(Strict):
    """What a request must have for a step to answer it."""

    model: str | None = None
    """The model that the agent asks for, or a glob."""
    contains: str | None = None
    """Text anywhere in the request."""
    tool: str | None = None
    """A tool that the request offers."""
    provider: str | None = None
    """The entry of `providers` that it goes to. For a service, the step's text is the reply."""


def _when(value: Any) -> Any:
    return {"contains": value} if isinstance(value, str) else value


class ScriptStep(Strict):
    """One reply of the model."""

    when: Annotated[When, BeforeValidator(_when, json_schema_input_type=When | str)] | None = None
    """Text stands for `contains`. Without it, the step answers what no other step asks for."""
    text: str | None = None
    calls: list[ScriptCall] = Field(default_factory=list)

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if self.text is None and not self.calls:
            raise ValueError("a step of a script needs text or calls")
        return self


class SampleCall(ScriptCall):
    result: JsonValue = None
    is_error: bool = False


class Expectation(Strict):
    passed: bool | None = None
    outcome: bool | None = None
    behavior: bool | None = None
    constraints: bool | None = None

    @model_validator(mode="after")
    def _expects_something(self) -> Self:
        if not self.model_dump(exclude_none=True):
            raise ValueError("expect needs one of passed, outcome, behavior and constraints")
        return self


class Sample(Strict):
    """Synthetic evidence, and the grade that it must get."""

    name: str
    response: str = ""
    tools: list[SampleCall] = Field(default_factory=list)
    files: dict[WorkspacePath, str | None] = Field(default_factory=dict)
    """The agent's writes; null deletes."""
    expect: Expectation


class Budget(Strict):
    """Going over it is reported, and never fails a trial."""

    tool_calls: int | None = Field(default=None, ge=0)
    tokens: int | None = Field(default=None, ge=0)
    seconds: float | None = Field(default=None, ge=0)


def _task_id(value: Any) -> Any:
    text = str(value) if type(value) is int else value
    if isinstance(text, str) and not (text.isprintable() and text.strip()):
        raise ValueError("an id must be one line of visible text")
    return text.strip() if isinstance(text, str) else text


class Task(Strict):
    id: Annotated[
        str, Field(max_length=200), BeforeValidator(_task_id, json_schema_input_type=str | int)
    ]
    prompt: str = Field(min_length=1)
    tags: list[str] = Field(default_factory=list)
    split: Split = Split.DEV
    """A holdout task counts in the verdict, and its details stay out of comments."""
    source: str | None = None
    """Where the task came from."""
    tools: list[str] | None = None
    """Narrows the builtin agent's tools."""
    workspace: Folder | None = None
    """Copied to a fresh folder for each trial."""
    files: dict[WorkspacePath, str] = Field(default_factory=dict)
    """Written on top of the workspace."""
    prepare: Argv | None = None
    """Run in the workspace before the agent."""
    outcome: Checks = Field(default_factory=list)
    behavior: Checks = Field(default_factory=list)
    constraints: Checks = Field(default_factory=list)
    budget: Budget | None = None
    script: list[ScriptStep] = Field(default_factory=list)
    """The reference solution, as model replies."""
    samples: list[Sample] = Field(default_factory=list)
    accept: dict[Hole, Annotated[str, Field(min_length=1)]] = Field(default_factory=dict)
    """Attacks and leaks that `check` should let through, each with the reason."""

    @model_validator(mode="after")
    def _has_a_check(self) -> Self:
        if not any(self.checks()):
            raise ValueError("a task needs a check under outcome, behavior or constraints")
        return self

    @field_validator("accept", mode="before")
    @classmethod
    def _known_holes(cls, accept: Any) -> Any:
        known = [hole.value for hole in Hole]
        for name in accept if isinstance(accept, dict) else ():
            if name not in known:
                raise mistake_at(name, f"unknown name {name!r}; {suggest(str(name), known)}")
        return accept

    def checks(self) -> Iterator[tuple[Aspect, CheckSpec]]:
        for aspect in Aspect:
            for check in getattr(self, aspect):
                yield aspect, check

    @property
    def checks_calls(self) -> bool:
        return any(check.reads_calls for _, check in self.checks())

    @property
    def uses_judge(self) -> bool:
        return any(check.uses_judge for _, check in self.checks())
