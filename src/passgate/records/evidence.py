"""What an agent did in one trial."""

from collections import Counter
from collections.abc import Iterable
from enum import StrEnum
from operator import not_
from typing import Any, Self

from pydantic import Field

from passgate.records.base import Record


class ToolCall(Record):
    """An attempted call. One that never got a result counts as an error."""

    name: str
    """The tool that was called."""
    args: Any = Field(default_factory=dict)
    """A JSON object, or the text as the model wrote it if that was no object."""
    result: Any = None
    """What it returned."""
    is_error: bool = False
    """The call failed, or got no result."""
    is_code: bool = False
    """Its arguments are a program, which makes calls that cannot be seen."""
    turn: int = 1
    """The turn of a conversation in which it was made, from 1."""


class Role(StrEnum):
    SYSTEM = "system"
    USER = "user"
    ASSISTANT = "assistant"
    CALL = "call"
    RESULT = "result"


class Message(Record):
    """One step of a transcript. A call's text is its arguments, and `tool` names the tool."""

    role: Role
    """Who speaks."""
    text: str
    """What is said."""
    tool: str | None = None
    """The tool of a call or of a result."""
    is_error: bool = False
    """It is the result of a call that failed."""
    turn: int = 1
    """0 is the task's fixed history."""


class Turn(Record):
    """One message of the user, and the agent's answer to it."""

    user: str
    """What the user said."""
    response: str = ""
    """What the agent answered."""


class Change(StrEnum):
    CREATED = "created"
    MODIFIED = "modified"
    DELETED = "deleted"


class FileChange(Record):
    change: Change
    """What the agent did to the file."""
    text: str | None = None
    """The new content; None if the file is deleted, no plain text file, or too large to keep."""
    extract: str | None = Field(default=None, exclude_if=not_)
    """The text of a document, such as a PDF. Like `kind`, it is kept only for a judge."""
    kind: str | None = Field(default=None, exclude_if=not_)
    """What it is, if it is neither plain text nor such a document."""


class Evidence(Record):
    response: str = ""
    """The agent's last answer."""
    tools: list[ToolCall] = Field(default_factory=list)
    """The calls that it attempted."""
    outputs: list[ToolCall] = Field(default_factory=list)
    """Structured output that the model gave in the form of a call."""
    files: dict[str, FileChange] = Field(default_factory=dict)
    """Workspace files whose bytes differ from those after `prepare`, by relative path."""
    originals: dict[str, str] = Field(default_factory=dict)
    """What those files held before, where that is plain text and could be kept."""
    ignored: list[str] = Field(default_factory=list)
    """The first few changed files that are not in `files`, as the fixture's git ignores them."""
    transcript: list[Message] = Field(default_factory=list)
    """Every step, in its order."""
    turns: list[Turn] = Field(default_factory=list)
    """Empty unless the task is a conversation."""
    unread: dict[int, str] = Field(default_factory=dict)
    """By turn, a request to a model whose reply could not be read. `tools` may lack its calls."""

    def turns_from(self, prompt: str) -> list[Turn]:
        """A single prompt is one turn."""
        return self.turns or [Turn(user=prompt, response=self.response)]

    def of_turn(self, number: int) -> Self:
        """With only that turn's answer and steps. One that never came has none."""
        answers = [turn.response for turn in self.turns_from("")]
        narrowed = {
            "response": answers[number - 1] if number <= len(answers) else "",
            "tools": [each for each in self.tools if each.turn == number],
            "outputs": [each for each in self.outputs if each.turn == number],
            "transcript": [each for each in self.transcript if each.turn == number],
            "unread": {turn: each for turn, each in self.unread.items() if turn == number},
        }
        return self.model_copy(update=narrowed)


class Usage(Record):
    """Tokens spent. Where a usage is None it is unknown, which is not zero."""

    input_tokens: int = 0
    """Cached tokens included, whichever way the provider counts."""
    output_tokens: int = 0
    """Thinking included."""
    cached_tokens: int = 0
    """The input tokens that were read from the provider's cache."""
    cache_write_tokens: int = 0
    """The input tokens that were written to it."""
    details: dict[str, int] = Field(default_factory=dict)
    """What can have a price of its own, by the names of genai-prices, such as `web_searches`."""
    cost: float | None = None
    """In US dollars; None if no price is known."""

    def __hash__(self) -> int:
        return hash((self.input_tokens, self.output_tokens, self.cost))

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def less(self, part: "Usage") -> "Usage":
        counts = ("input_tokens", "output_tokens", "cached_tokens", "cache_write_tokens")
        return Usage(
            **{name: max(getattr(self, name) - getattr(part, name), 0) for name in counts},
            details=Counter(self.details) - Counter(part.details),
            cost=self.cost and max(self.cost - (part.cost or 0), 0),
        )

    @classmethod
    def total(cls, parts: Iterable["Usage | None"]) -> Self | None:
        """The sum, which is unknown if any part is."""
        known = []
        for part in parts:
            if part is None:
                return None
            known.append(part)
        known = [
            part for part in known if part.tokens or part.cost is not None or part.details
        ] or known[:1]
        if len(known) == 1 and isinstance(known[0], cls):
            return known[0]
        costs = [part.cost for part in known if part.tokens or part.cost is not None]
        return cls(
            input_tokens=sum(part.input_tokens for part in known),
            output_tokens=sum(part.output_tokens for part in known),
            cached_tokens=sum(part.cached_tokens for part in known),
            cache_write_tokens=sum(part.cache_write_tokens for part in known),
            details=sum((Counter(part.details) for part in known if part.details), Counter()),
            cost=sum(filter(None, costs)) if costs and None not in costs else None,
        )


class ModelUse(Record):
    """The requests to one model, or to one service."""

    provider: str | None = None
    """Its name under `providers`; None for the config's `model`."""
    name: str | None = None
    """None for requests that name no model."""
    asked: str | None = None
    """The model that the agent asked for, where `model.name` replaced it."""
    answered: list[str] = Field(default_factory=list)
    """The first few names that the replies gave the model. Behind an alias they can change."""
    replaced: dict[str, str] = Field(default_factory=dict)
    """The agent's own parameters that `params` replaced, as JSON; null for one that it added."""
    own: dict[str, list[str]] = Field(default_factory=dict)
    """For each key of `params`, the first few values that the agent gave it; null for none."""
    requests: int = 0
    """How many there were."""
    unread: int = 0
    """How many of them had a reply that could not be read for calls."""
    usage: Usage | None = None
    """What they spent."""
    prompts: list[str] = Field(default_factory=list)
    """Digests of the system prompts, which tell the parts of an agent apart."""

    @classmethod
    def totals(cls, uses: Iterable[Self]) -> list[Self]:
        """One for each model, without `own` and `prompts`."""
        groups: dict[tuple[str, str, str], list[Self]] = {}
        for use in uses:
            groups.setdefault((use.provider or "", use.name or "", use.asked or ""), []).append(use)
        return [
            group[0].model_copy(
                update={
                    "replaced": {key: text for use in group for key, text in use.replaced.items()},
                    "answered": sorted({name for use in group for name in use.answered}),
                    "requests": sum(use.requests for use in group),
                    "unread": sum(use.unread for use in group),
                    "usage": Usage.total(use.usage for use in group),
                    "own": {},
                    "prompts": [],
                }
            )
            for _, group in sorted(groups.items())
        ]
