"""Join what a program showed with what the gateway saw, and say whose fault its ending was."""

import re
from pathlib import Path

from passgate.agents import reported
from passgate.agents.contract import Assignment, Attempt
from passgate.agents.program import Ending
from passgate.agents.trial_model import TrialModel, excused
from passgate.errors import AgentFailure, RunnerError
from passgate.host.json_text import as_text
from passgate.host.patterns import finds
from passgate.models.ledger import Ledger
from passgate.models.session import Session
from passgate.records import ErrorKind, Evidence, Message, Role, ToolCall, TrialError
from passgate.suite.agent_config import AgentConfig

_NO_KEY = re.compile(
    r"not (logged|signed) in|please (run /)?log ?in|missing credentials"
    r"|api[ _-]?key.{0,40}(missing|not set|must be set|required|not found)"
    r"|(missing|no|invalid|did not find) \S{0,20} ?api[ _-]?key",
    re.IGNORECASE,
)
_WHERE_TO = (
    "it must take its address and key from its client's usual variables, such as OPENAI_BASE_URL "
    "and ANTHROPIC_BASE_URL, or from {base_url}"
)


def attempt_of(
    ending: Ending,
    assignment: Assignment,
    config: AgentConfig,
    model: TrialModel | None,
    reports: Path | None,
) -> Attempt:
    """`reports` is the file in which the program may have reported its calls."""
    calls: list[ToolCall] = []
    failure = ending.trouble
    try:
        for call in reported.read_reported(reports) if reports else ():
            calls.append(call)
    except AgentFailure as unreadable:
        failure = failure or str(unreadable)
    try:
        ledger = model.session.ledger if model else Ledger()
        evidence = _evidence(ending, assignment.prompt, ledger, calls, config)
        excuse = _excuse(ending, failure, config, model.session if model else None)
    except RunnerError as error:
        evidence, excuse = Evidence(response=ending.response), str(error)
    if failure and model and not model.session.called:
        failure += " (it never called the gateway)"
    attempt = Attempt(evidence, failure=failure, crashed=ending.crashed)
    if excuse:
        attempt = excused(attempt, TrialError(kind=ErrorKind.RUNNER, message=excuse))
    return model.settle(attempt, timed_out=ending.timed_out) if model else attempt


def _evidence(
    ending: Ending, prompt: str, ledger: Ledger, reports: list[ToolCall], config: AgentConfig
) -> Evidence:
    seen = ledger.evidence(None if ending.trouble else ending.response, config.tool_error_patterns)
    calls, others = reported.merge(
        seen.tools, reported.flagged(reports, config.tool_error_patterns)
    )
    transcript = seen.transcript or [Message(role=Role.USER, text=prompt)]
    transcript += reported.transcribe(others)
    response = ending.response or (as_text(seen.outputs[-1].args) if seen.outputs else "")
    last = transcript[-1]
    if response and (last.role, last.text.strip()) != (Role.ASSISTANT, response):
        transcript.append(Message(role=Role.ASSISTANT, text=response))
    return Evidence(
        response=response, tools=calls + others, outputs=seen.outputs, transcript=transcript
    )


def _excuse(
    ending: Ending, failure: str | None, config: AgentConfig, session: Session | None
) -> str | None:
    """Why the trial says nothing about the agent, if it does not."""
    if ending.blameless or any(
        finds(each, ending.output) for each in config.error_patterns if ending.trouble
    ):
        return ending.trouble
    if not session or session.refusal:
        return None
    if ending.crashed and session.failed_probe:
        return f"the gateway does not serve {session.failed_probe}, and {failure}"
    if session.called:
        return None
    if not failure:
        return (
            "the agent never called the gateway, so it is probably talking to someone else, or "
            f"answering from a cache; {_WHERE_TO}"
        )
    has_no_key = ending.crashed and _NO_KEY.search(failure)
    return f"{failure} (it never called the gateway; {_WHERE_TO})" if has_no_key else None
