"""Join what a program showed with what the gateway saw."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from passgate.agents import reported
from passgate.agents.contract import Assignment, Messages
from passgate.blame.trials import Ending
from passgate.host.json_text import as_text
from passgate.models.ledger import Ledger, transcribe
from passgate.records import Evidence, Message, Role, ToolCall, Turn
from passgate.suite.agent_config import AgentConfig


def evidence_of(
    ending: Ending, now: Assignment, ledger: Ledger, reports: list[ToolCall], config: AgentConfig
) -> Evidence:
    """`ending` and `now` are those of the last turn. Raises RunnerError."""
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
    transcript += transcribe(others)
    outputs = [each for each in seen.outputs if each.turn == turn]
    response = ending.response or (as_text(outputs[-1].args) if outputs else "")
    last = transcript[-1]
    if response and (last.role, last.text.strip()) != (Role.ASSISTANT, response.strip()):
        transcript.append(Message(role=Role.ASSISTANT, text=response, turn=turn))
    return seen.model_copy(update={"response": response, "tools": calls, "transcript": transcript})


def with_turns(evidence: Evidence, history: Messages, turns: list[Turn]) -> Evidence:
    update = {
        "turns": turns,
        "tools": sorted(evidence.tools, key=lambda call: call.turn),
        "transcript": list(_transcript(evidence.transcript, history, turns)),
    }
    return evidence.model_copy(update=update)


def _transcript(
    seen: Sequence[Message], earlier: Messages, turns: Sequence[Turn]
) -> Iterator[Message]:
    """The model's traffic need not hold all that the user and the agent said to each other."""
    history = [Message(role=Role(e["role"]), text=e["content"], turn=0) for e in earlier]
    rest = list(seen)
    while rest and rest[0].role is Role.SYSTEM:
        yield rest.pop(0)
    for each in history:
        yield each
        if (sent := each.model_copy(update={"turn": 1})) in rest and each.role is Role.USER:
            rest.remove(sent)
    for number, turn in enumerate(turns, 1):
        steps = [each for each in rest if each.turn == number]
        if not any(e.role is Role.USER and turn.user.strip() in e.text for e in steps):
            steps.insert(0, Message(role=Role.USER, text=turn.user, turn=number))
        last = steps[-1].role, steps[-1].text.strip()
        if turn.response and last != (Role.ASSISTANT, turn.response.strip()):
            steps.append(Message(role=Role.ASSISTANT, text=turn.response, turn=number))
        yield from steps
