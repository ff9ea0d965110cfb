"""Join what a program showed with what the gateway saw, and say whose fault its ending was."""

import re
from dataclasses import replace

from passgate.agents import reported
from passgate.agents.contract import Assignment, Attempt
from passgate.agents.program import Ending
from passgate.agents.trial_model import TrialModel, excused
from passgate.errors import RunnerError
from passgate.host.json_text import as_text
from passgate.host.patterns import finds
from passgate.models.ledger import Ledger
from passgate.models.session import Session
from passgate.records import ErrorKind, Evidence, Message, Role, ToolCall, TrialError
from passgate.records.wording import WHERE_TO
from passgate.suite.agent_config import AgentConfig

_NO_KEY = re.compile(
    r"not (logged|signed) in|please (run /)?log ?in|missing credentials"
    r"|api[ _-]?key.{0,40}(missing|not set|must be set|required|not found)"
    r"|(missing|no|invalid|did not find) \S{0,20} ?api[ _-]?key",
    re.IGNORECASE,
)


def attempt_of(
    ending: Ending,
    assignment: Assignment,
    config: AgentConfig,
    model: TrialModel | None,
    reports: reported.Reports | None,
) -> Attempt:
    """`ending` and `assignment` are those of the last turn."""
    failure = ending.trouble or (reports.failure if reports else None)
    try:
        ledger = model.session.ledger if model else Ledger()
        evidence = _evidence(ending, assignment, ledger, reports.calls if reports else [], config)
        excuse = _excuse(ending, failure, config, model.session if model else None)
    except RunnerError as error:
        evidence, excuse = Evidence(response=ending.response), str(error)
    uncalled = bool(model and not model.session.called)
    if failure and uncalled:
        failure += " (it never called the gateway)"
    attempt = Attempt(
        evidence, failure=failure, crashed=ending.crashed, uncalled=uncalled and not failure
    )
    if excuse:
        attempt = excused(attempt, TrialError(kind=ErrorKind.RUNNER, message=excuse))
    return model.settle(attempt, timed_out=ending.timed_out) if model else attempt


def answer_of(
    ending: Ending, assignment: Assignment, config: AgentConfig, model: TrialModel | None
) -> str:
    """What the user hears in this turn. Raises RunnerError."""
    if not model or (ending.response and not config.known):
        return ending.response
    return _evidence(ending, assignment, model.session.ledger, [], config).response


def _evidence(
    ending: Ending, now: Assignment, ledger: Ledger, reports: list[ToolCall], config: AgentConfig
) -> Evidence:
    known, turn = config.known, now.turn
    if known and known.answer == "last-reply":
        ending = replace(ending, response=ledger.last_words())
    since_history = now.earlier[len(now.earlier) - 2 * (turn - 1) :]
    answers = [each["content"] for each in since_history if each["role"] == "assistant"]
    seen = ledger.evidence(
        answers if ending.trouble else [*answers, ending.response],
        [*config.tool_error_patterns, *(known.failed_calls if known else ())],
        known.result_noise if known else (),
    )
    code_tools = known.code_tools if known else ()
    marked = [call.model_copy(update={"is_code": call.name in code_tools}) for call in seen.tools]
    seen = seen.model_copy(update={"tools": marked}) if code_tools else seen
    calls, others = reported.merge(
        seen.tools, reported.flagged(reports, config.tool_error_patterns)
    )
    transcript = seen.transcript or [Message(role=Role.USER, text=now.prompt, turn=turn)]
    transcript += reported.transcribe(others)
    outputs = [each for each in seen.outputs if each.turn == turn]
    response = ending.response or (as_text(outputs[-1].args) if outputs else "")
    last = transcript[-1]
    if response and (last.role, last.text.strip()) != (Role.ASSISTANT, response):
        transcript.append(Message(role=Role.ASSISTANT, text=response, turn=turn))
    return seen.model_copy(update={"response": response, "tools": calls, "transcript": transcript})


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
    has_no_key = not session.called and failure and ending.crashed and _NO_KEY.search(failure)
    return f"{failure} (it never called the gateway; {WHERE_TO})" if has_no_key else None
