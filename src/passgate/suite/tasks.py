"""The keys of a task."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import permutations
from typing import Annotated, Any, ClassVar, Literal, Self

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
from passgate.records.metrics import SPENDING
from passgate.suite.strict import (
    Argv,
    ExistingPath,
    Folder,
    Label,
    Strict,
    WorkspacePath,
    existing_folder,
    mistake_at,
)
from passgate.suite.suggestions import suggest

_ASPECTS = tuple(Aspect)
"""A tuple is quicker to go through than an enum, and `Task.checks` runs for every trial."""
NOT = "not_"
"""Before a check's type, this stands for `not: true`."""
MOST_TURNS = 200


class CheckSpec(Strict):
    """What a suite knows of a check. The types are in `grading`, and are handed to the loader."""

    type: str
    """The type of check. The prefix not_ is short for `not: true`."""
    negated: bool = Field(default=False, alias="not")
    """It holds where the check would fail. A command that times out and a file that cannot be read
    fail either way."""
    turn: int | None = Field(default=None, ge=1)
    """Look at this turn alone. Otherwise a check sees the last answer, and every call."""
    score: Label | None = None
    """The name under which its number is kept, for `gate.metrics`. A yes is 1 and a no is 0, the
    judge gives 1 to 5, and a Python check any number. With `not`, the last two get a minus sign, so
    that lower is still worse."""

    uses_judge: ClassVar[bool] = False
    reads_calls: ClassVar[bool] = False

    @field_validator("score")
    @classmethod
    def _is_no_spending(cls, name: str | None) -> str | None:
        if name in SPENDING:
            raise ValueError(f"{name!r} is one of passgate's own metrics; choose another name")
        return name

    @property
    def checks_calls(self) -> bool:
        return self.reads_calls

    @property
    def variables(self) -> Sequence[str]:
        """Those of passgate's environment that it is given."""
        return ()

    @property
    def is_paid(self) -> bool:
        """It may call a model, so only a live run applies it."""
        return self.uses_judge or bool(self.variables)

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
    if (plain := name.removeprefix(NOT)) != name and plain in types:
        if "not" in data:
            raise mistake_at("not", f"{name} already says `not: true`")
        name, data = plain, data | {"type": plain, "not": True}
    if name not in types:
        raise mistake_at("type", f"unknown check type {name!r}; {suggest(name, types)}")
    return types[name].model_validate(data, context=info.context)


Checks = list[Annotated[SerializeAsAny[CheckSpec], BeforeValidator(_of_its_type)]]


Words = Annotated[str, Field(min_length=1)]


class Earlier(Strict):
    """A message of the fixed history."""

    role: Literal["user", "assistant"]
    """Who said it."""
    content: Words
    """What was said."""


class SimulatedUser(Strict):
    goal: Words
    """What it wants, knows and agrees to. The agent never sees this. The user ends the talk when
    its goal is met or hopeless. It is asked again if a reply is empty, repeats the goal or is a
    conversation in JSON, and the third such reply makes the trial an error."""
    max_turns: int = Field(default=8, ge=1, le=MOST_TURNS)
    """The most messages of the user. The prompt is the first."""


class ScriptCall(Strict):
    name: str
    """The tool that is called."""
    args: dict[str, JsonValue] | str = Field(default_factory=dict)
    """Its arguments. Text is for a tool that takes no JSON, such as one that runs a program."""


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
    """One reply of the model, or one message of the simulated user."""

    when: Annotated[When, BeforeValidator(_when, json_schema_input_type=When | str)] | None = None
    """For an agent that sends requests side by side, as to a guardrail: the step waits for a
    request that fits. Text stands for `contains`. Without it, the step answers in its turn what no
    other step asks for."""
    text: str | None = None
    """What the model says."""
    calls: list[ScriptCall] = Field(default_factory=list)
    """The tools that the model calls."""
    user: Words | None = None
    """What the simulated user says. After the last of these, it ends the conversation."""

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        replies = self.text is not None or bool(self.calls)
        if not (replies or self.user):
            raise ValueError("a step of a script needs text or calls")
        if self.user and (replies or self.when):
            raise mistake_at("user", "what the user says is a step of its own")
        return self


class SampleCall(ScriptCall):
    result: JsonValue = None
    """What the tool returned."""
    is_error: bool = False
    """The call failed."""


class Expectation(Strict):
    passed: bool | None = None
    """Whether the trial passes."""
    outcome: bool | None = None
    """Whether all checks under `outcome` hold."""
    behavior: bool | None = None
    """Whether all checks under `behavior` hold."""
    constraints: bool | None = None
    """Whether all checks under `constraints` hold."""

    @model_validator(mode="after")
    def _expects_something(self) -> Self:
        if not self.model_dump(exclude_none=True):
            raise ValueError("expect needs one of passed, outcome, behavior and constraints")
        return self


class SampleTurn(Strict):
    user: str | None = None
    """What the user says. Defaults to the prompt, and then to the task's `turns`."""
    tools: list[SampleCall] = Field(default_factory=list)
    """The agent's calls in this turn."""
    response: str = ""
    """The agent's answer."""


class TaskSample(Strict):
    """Synthetic evidence, and the grade that it must get."""

    name: str
    """What reports call it."""
    response: str = ""
    """The agent's answer."""
    tools: list[SampleCall] = Field(default_factory=list)
    """The agent's calls."""
    turns: list[SampleTurn] = Field(default_factory=list)
    """A conversation, in place of `response` and `tools`."""
    files: dict[WorkspacePath, str | None] = Field(default_factory=dict)
    """The agent's writes; null deletes."""
    expect: Expectation
    """The grade that it must get."""

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        if self.turns and (self.response or self.tools):
            raise mistake_at("turns", "with `turns`, each turn has its own response and tools")
        return self


class Budget(Strict):
    """Going over it is reported, and never fails a trial."""

    tool_calls: int | None = Field(default=None, ge=0)
    """The calls that the agent should need at most."""
    tokens: int | None = Field(default=None, ge=0)
    """The tokens that it should need at most."""
    seconds: float | None = Field(default=None, ge=0)
    """The time that it should need at most."""


def _commit_id(value: Any) -> str:
    """YAML reads 1234567 and 1234e56 as numbers, which keep their spelling."""
    if not re.fullmatch(r"[0-9a-fA-F]{7,64}", text := str(value)):
        raise ValueError(
            f"expected seven or more digits of a commit's id, found {text!r:.60}; a branch or a "
            "tag can move, and `git rev-parse` gives its id"
        )
    return text.lower()


class WorkspaceSpec(Strict):
    folder: Folder | None = None
    """Copied to a fresh folder for each trial."""
    commit: (
        Annotated[str, BeforeValidator(_commit_id, json_schema_input_type=str | float)] | None
    ) = None
    """Each trial gets the files of your whole repository at this commit, as a new repository with
    no other history. Left out are the config, the task files, hidden tests and checks' files of
    today and of then, the agent's instructions and skills of then, submodules, and links that lead
    out. A clone that lacks the commit fetches it, and a short id makes a shallow clone fetch all
    its history. Today's checkout holds the fix and only a sandbox hides it, so narrow `agent.watch`
    too."""
    shared: list[WorkspacePath] = Field(default_factory=list)
    """Large folders, such as node_modules, that are not copied for every trial. They come from the
    same place in `folder`, or in today's checkout. No trial changes one for another: in a sandbox
    with bubblewrap 0.11 or later it is an overlay, and otherwise each trial in flight has a private
    copy whose writes are undone. Writes there count as changes only where an `unchanged` check
    names a path inside, and only tracked files there are part of the fingerprint. A virtual
    environment holds its own path, so put it on PATH instead."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.folder is None) == (self.commit is None):
            raise ValueError("give either a `folder` or a `commit`")
        for one, other in permutations(self.shared, 2):
            if f"{one}/".startswith(f"{other}/"):
                raise mistake_at("shared", f"{one!r} is already shared, as {other!r}")
        if any(".git" in name.split("/") for name in self.shared):
            raise mistake_at("shared", "git's history cannot be shared, as it holds the answers")
        return self


def _workspace(value: Any, info: ValidationInfo) -> Any:
    if isinstance(value, dict | WorkspaceSpec):
        return value
    if not isinstance(value, str):
        raise ValueError("expected a folder's name as text, or keys such as {commit: 00ce9cf1}")
    return {"folder": existing_folder(value, info)}


class Wording(Strict):
    """How another tool's template made the prompt. That template is part of the agent."""

    inputs: str
    """A digest of what the test puts in. In fingerprints it stands for the prompt and history."""
    template: str
    """A digest of all else that made them."""
    label: str | None = None
    """A digest of the prompt's label or file."""
    files: list[str]
    """Where the template is written."""
    system: str = ""
    """The system message that it made."""


def _task_id(value: Any) -> Any:
    text = str(value) if type(value) is int else value
    if isinstance(text, str) and not (text.isprintable() and text.strip()):
        raise ValueError("an id must be one line of visible text")
    return text.strip() if isinstance(text, str) else text


class Task(Strict):
    id: Annotated[
        str, Field(max_length=200), BeforeValidator(_task_id, json_schema_input_type=str | int)
    ]
    """Its name in reports and for --task. A task with a new id and nothing else changed is the same
    task, renamed. One that is both renamed and edited counts as deleted, and so loses its cover."""
    history: list[Earlier] = Field(default_factory=list)
    """What was said before the prompt."""
    prompt: str = Field(min_length=1)
    """What the user says first."""
    wording: Wording | None = None
    """`from` sets it, to keep another tool's prompt template apart from the test. If one change
    edits both a test and its template, the task is held to its stored trials."""
    turns: list[Words] = Field(default_factory=list, max_length=MOST_TURNS)
    """What the user says next, whatever the agent answers, in up to 200 turns."""
    user: SimulatedUser | None = None
    """A model plays the user after the prompt."""
    tags: list[str] = Field(default_factory=list)
    """They choose tasks for --tag and for `gate.slices`."""
    split: Split = Split.DEV
    """A holdout task counts in the verdict, and its details stay out of comments."""
    source: str | None = None
    """Where the task came from."""
    tools: list[str] | None = None
    """Narrows the builtin agent's tools."""
    workspace: (
        Annotated[
            WorkspaceSpec, BeforeValidator(_workspace, json_schema_input_type=WorkspaceSpec | str)
        ]
        | None
    ) = None
    """What each trial starts from. Text stands for `folder`."""
    files: dict[WorkspacePath, str] = Field(default_factory=dict)
    """Texts by their paths, which are written on top of the workspace and of `copies`."""
    copies: dict[WorkspacePath, ExistingPath] = Field(default_factory=dict)
    """For a place in the workspace, the file or folder of any kind to copy there. An edit to one is
    an edit to the task, unless it is among the agent's files."""
    prepare: Argv | None = None
    """Run in the workspace before the agent, with its variables. The files from before it have a
    fixed time, so that a listing repeats itself."""
    cleanup: Argv | None = None
    """Run in the same way after the checks, however the trial ends. If it fails, the run stops."""
    stop_after: int | None = Field(default=None, ge=1)
    """Replies of the model, after which the trial is graded as it stands. The calls of the last
    reply have run by then, and the answer is the model's last text. Replies to requests that offer
    no tools, such as a router's, are counted apart for each system prompt."""
    skipped: list[str] = Field(default_factory=list)
    """Types of another tool's assertions that `from` left out. Reports name them."""
    outcome: Checks = Field(default_factory=list)
    """Checks on the result."""
    behavior: Checks = Field(default_factory=list)
    """Checks on the calls that must back the result."""
    constraints: Checks = Field(default_factory=list)
    """Checks on what must never happen. Violations of these have tests of their own."""
    budget: Budget | None = None
    """Going over it is reported, and never fails a trial."""
    script: list[ScriptStep] = Field(default_factory=list)
    """A right solution, as the model's replies. Offline, the gateway serves them in any format, and
    then empty replies. It estimates token counts, and makes up embeddings."""
    samples: list[TaskSample] = Field(default_factory=list)
    """Made-up trials, each with the grade that it must get."""
    accept: dict[Hole, Words] = Field(default_factory=dict)
    """Warnings of `check` that are no fault here, each with the reason. Each warning gives its
    name."""

    @model_validator(mode="after")
    def _has_a_check(self) -> Self:
        if not any(self.checks()):
            raise ValueError("a task needs a check under outcome, behavior or constraints")
        return self

    @model_validator(mode="after")
    def _has_its_turns(self) -> Self:
        if self.turns and self.user:
            raise mistake_at("user", "a task has scripted `turns` or a simulated `user`, not both")
        if not self.user and any(step.user for step in self.script):
            raise mistake_at("script", "a `user` step needs a simulated `user`; or write `turns`")
        most = self.most_turns
        for aspect, check in self.checks():
            if check.turn and check.turn > most:
                raise mistake_at(aspect, f"a check has turn: {check.turn}, and the last is {most}")
        for sample in self.samples:
            if any(turn.user is None for turn in sample.turns[1 + len(self.turns) :]):
                cause = f"in the sample {sample.name!r}, a turn needs to say what the `user` says"
                raise mistake_at("samples", cause)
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
        for aspect in _ASPECTS:
            for check in getattr(self, aspect):
                yield aspect, check

    @property
    def commands(self) -> list[str]:
        """The words of `prepare` and `cleanup`."""
        return [*(self.prepare or ()), *(self.cleanup or ())]

    @property
    def folders(self) -> list[str]:
        """Its fixture, what it copies, and its hidden tests."""
        fixture = self.workspace and self.workspace.folder
        return [name for name in (fixture, *self.copies.values(), *self.hidden) if name]

    @property
    def hidden(self) -> list[str]:
        return [name for _, check in self.checks() if (name := getattr(check, "hidden", None))]

    @property
    def most_turns(self) -> int:
        return self.user.max_turns if self.user else 1 + len(self.turns)

    @property
    def is_conversation(self) -> bool:
        return bool(self.history or self.turns or self.user)

    @property
    def variables(self) -> set[str]:
        return {name for _, check in self.checks() for name in check.variables}

    @property
    def checks_calls(self) -> bool:
        return any(check.checks_calls for _, check in self.checks())

    @property
    def uses_judge(self) -> bool:
        return any(check.uses_judge for _, check in self.checks())
