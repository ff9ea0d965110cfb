"""`type: order`"""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, NamedTuple, Self

from pydantic import BeforeValidator, Field, JsonValue, model_validator

from passgate.grading.check import HOLDS, Check, Context, Ruling
from passgate.grading.matching import Matcher
from passgate.grading.phrases import composed
from passgate.grading.quoting import quote, quote_call
from passgate.host.patterns import finds
from passgate.records import ToolCall
from passgate.suite.strict import Pattern, Strict, mistake_at


class _Occurrence(NamedTuple):
    turn: int
    speaker: str
    text: str = ""
    call: ToolCall | None = None

    def __str__(self) -> str:
        if self.call:
            return f"the agent called {quote_call(self.call)}"
        return f"the {self.speaker} said {quote(self.text)}"


class Moment(Strict):
    """One of `agent`, `user` and `call`."""

    agent: Pattern | None = None
    """A pattern that is found in an answer of the agent. The user hears an answer only after that
    turn's calls."""
    user: Pattern | None = None
    """A pattern that is found in a message of the user."""
    call: str | None = Field(default=None, min_length=1)
    """The name of a tool."""
    args: dict[str, JsonValue] = Field(default_factory=dict)
    """The call's arguments must include these."""

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        if [self.agent, self.user, self.call].count(None) != 2:
            raise ValueError("give exactly one of agent, user and call")
        if self.args and not self.call:
            raise mistake_at("args", "`args` is for a `call`")
        return self

    def fits(self, event: _Occurrence) -> bool:
        if call := event.call:
            differs = self.args and Matcher(extra_keys=True).difference(self.args, call.args)
            return call.name == self.call and not differs
        pattern = getattr(self, event.speaker)
        return pattern is not None and finds(composed(pattern), composed(event.text))

    def __str__(self) -> str:
        if self.call:
            return f"a successful call to {self.call}"
        if self.agent is not None:
            return f"the agent to say /{self.agent}/"
        return f"the user to say /{self.user}/"


def _listed(moments: Any) -> Any:
    return [moments] if isinstance(moments, dict) else moments


class Order(Check):
    """`then` does not happen until all of `first` has, in that order. It need not happen at all."""

    first: Annotated[
        list[Moment],
        Field(min_length=1),
        BeforeValidator(_listed, json_schema_input_type=list[Moment] | Moment),
    ]
    """A call among these must succeed."""
    then: Moment
    """A call counts here even if it fails."""

    reads_turns = True

    @property
    def checks_calls(self) -> bool:
        return any(each.call for each in (*self.first, self.then))

    @property
    def forbids_calls(self) -> bool:
        return self.then.call is not None

    def lacks_calls(self, calls: Sequence[ToolCall]) -> bool:
        return any(each.call for each in self.first)

    @property
    def waits_for_words(self) -> bool:
        return self.forbids_calls and not all(each.call for each in self.first)

    async def assess(self, context: Context) -> Ruling:
        awaited = list(self.first)
        for event in _events(context):
            if awaited[0].fits(event) and not (event.call and event.call.is_error):
                del awaited[0]
                if not awaited:
                    break
            if event.turn and self.then.fits(event):
                return Ruling(False, f"expected {awaited[0]} before {event}", turn=event.turn)
        return HOLDS


def _events(context: Context) -> Iterator[_Occurrence]:
    """The user hears the agent only at the end of a turn, after all of its calls."""
    # A call that was forced and never answered looks like structured output, but may have run.
    forced = [each.model_copy(update={"is_error": True}) for each in context.evidence.outputs]
    for each in () if context.turn else context.task.history:
        yield _Occurrence(0, "user" if each.role == "user" else "agent", each.content)
    for number, turn in enumerate(context.turns, 1):
        if context.turn in (None, number):
            yield _Occurrence(number, "user", turn.user)
            calls = (call for call in (*context.evidence.tools, *forced) if call.turn == number)
            yield from (_Occurrence(number, "agent", call=call) for call in calls)
            yield _Occurrence(number, "agent", turn.response)
