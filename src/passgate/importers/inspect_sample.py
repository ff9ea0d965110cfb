"""One sample of an Inspect log: its scores, its tokens and its transcript."""

import json
from collections.abc import Iterator
from typing import Any

from pydantic import Field

from passgate.importers.imported import Amount, Count
from passgate.records import Evidence, Message, Role, ToolCall, Usage
from passgate.suite.strict import Foreign


class EvalScore(Foreign):
    value: Any
    explanation: str | None = None


class _Problem(Foreign):
    message: str = ""


class _ModelUsage(Foreign):
    input_tokens: Count = 0
    output_tokens: Count = 0
    input_tokens_cache_read: Count | None = None
    input_tokens_cache_write: Count | None = None
    total_cost: Amount | None = None

    def usage(self) -> Usage:
        cached = self.input_tokens_cache_read or 0
        return Usage(
            input_tokens=self.input_tokens + cached + (self.input_tokens_cache_write or 0),
            output_tokens=self.output_tokens,
            cached_tokens=cached,
            cost=self.total_cost,
        )


class _ContentPart(Foreign):
    text: str | None = None


class _EvalCall(Foreign):
    id: str
    function: str
    arguments: Any = None


class _EvalMessage(Foreign):
    role: str
    content: str | list[_ContentPart] = ""
    tool_calls: list[_EvalCall] | None = None
    tool_call_id: Any = None
    function: str | None = None
    error: _Problem | None = None

    @property
    def text(self) -> str:
        if self.error:
            return self.error.message
        if isinstance(self.content, str):
            return self.content
        return "\n".join(part.text for part in self.content if part.text)

    def steps(self) -> Iterator[Message]:
        if self.role == "tool":
            failed = self.error is not None
            yield Message(role=Role.RESULT, text=self.text, tool=self.function, is_error=failed)
        elif self.text and self.role in (Role.SYSTEM, Role.USER, Role.ASSISTANT):
            yield Message(role=Role(self.role), text=self.text)
        for call in self.tool_calls or []:
            arguments = json.dumps(call.arguments, ensure_ascii=False)
            yield Message(role=Role.CALL, text=arguments, tool=call.function)


class _ModelOutput(Foreign):
    completion: str | None = None


class EvalSample(Foreign):
    id: str
    epoch: int
    scores: dict[str, EvalScore] | None = None
    error: _Problem | None = None
    messages: list[_EvalMessage] = Field(default_factory=list)
    output: _ModelOutput | None = None
    model_usage: dict[str, _ModelUsage] = Field(default_factory=dict)
    total_time: Amount | None = None

    def named_scores(self) -> dict[str, EvalScore]:
        """A scorer that returns several values gives one score for each, named `scorer.key`."""
        named = {}
        for scorer, score in (self.scores or {}).items():
            if isinstance(score.value, dict):
                for key, value in score.value.items():
                    named[f"{scorer}.{key}"] = EvalScore(value=value, explanation=score.explanation)
            else:
                named[scorer] = score
        return named

    def usage(self) -> Usage | None:
        """Of every model that the sample called, its graders included."""
        parts = [tokens.usage() for tokens in self.model_usage.values()]
        return Usage.total(parts) if parts else None

    def evidence(self) -> Evidence:
        replies = [message.text for message in self.messages if message.role == Role.ASSISTANT]
        return Evidence(
            response=(self.output and self.output.completion) or (replies[-1] if replies else ""),
            tools=list(_calls(self.messages)),
            transcript=[step for message in self.messages for step in message.steps()],
        )


def _calls(messages: list[_EvalMessage]) -> Iterator[ToolCall]:
    results = {str(message.tool_call_id): message for message in messages if message.role == "tool"}
    for message in messages:
        for call in message.tool_calls or []:
            result = results.get(call.id)
            yield ToolCall(
                name=call.function,
                args=call.arguments,
                result=result and result.text,
                is_error=result is None or result.error is not None,
            )
