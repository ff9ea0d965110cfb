"""The conversation of one trial of a run file."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from passgate.drafting.conversation import Conversation, LoggedTurn
from passgate.errors import InputError
from passgate.records import Evidence, Message, Role, RunHeader, Status, ToolCall, Trial
from passgate.suite.suggestions import suggest

_LISTED = 20


def choose_trial(
    path: Path, trials: Iterable[Trial], task: str | None, number: int | None
) -> Trial:
    """The first that failed, if all that failed are of one task."""
    tasks: set[str] = set()
    first: dict[bool, Trial] = {}
    candidates: dict[bool, set[str]] = {True: set(), False: set()}
    for trial in trials:
        tasks.add(trial.task)
        if task in (None, trial.task) and number in (None, trial.trial):
            failed = trial.status is Status.FAIL
            candidates[failed].add(trial.task)
            first[failed] = min(first.get(failed, trial), trial, key=_preference)
    if task is not None and task not in tasks:
        raise InputError(path, f"it has no trial of the task {task!r}; {suggest(task, tasks)}")
    if not first:
        cause = "it has no trial" if number is None else f"it has no trial {number}"
        raise InputError(path, f"{cause} of {task!r}; trials count from 0" if task else cause)
    failed = True in first
    if len(names := sorted(candidates[failed])) > 1:
        problem = f"{len(names)} tasks failed" if failed else f"none of {len(names)} tasks failed"
        listed = ", ".join(map(repr, names[:_LISTED])) + (", …" if names[_LISTED:] else "")
        raise InputError(path, f"{problem}; choose one with --task: {listed}")
    return first[failed]


def _preference(trial: Trial) -> tuple[bool, int]:
    return not trial.graded, trial.trial


def conversation_in(
    path: Path, header: RunHeader, trial: Trial, prompt_of: Callable[[str], str | None]
) -> Conversation:
    """`prompt_of` looks into the suite, as a run file keeps a single prompt only as it was sent."""
    name = f"trial {trial.trial} of {trial.task!r}"
    evidence = trial.evidence
    if evidence is None:
        raise InputError(path, f"{name} has no transcript or response to draft from")
    prompt = "" if evidence.turns else _prompt(evidence, prompt_of(trial.task))
    said = evidence.turns_from(prompt)
    if not all(turn.user for turn in said):
        cause = f"{name} does not show what the user said; name its suite with --config"
        raise InputError(path, cause)
    conversation = Conversation(f"{path.name}, {name}", split=header.info(trial.task).split)
    conversation.history = [
        {"role": message.role.value, "content": message.text}
        for message in evidence.transcript
        if message.turn == 0 and message.role in (Role.USER, Role.ASSISTANT) and message.text
    ]
    for number, each in enumerate(said, start=1):
        turn = LoggedTurn(each.user, response=each.response)
        messages = [message for message in evidence.transcript if message.turn == number]
        _add_steps(turn, messages, [call for call in evidence.tools if call.turn == number])
        conversation.turns.append(turn)
    if trial.status is Status.FAIL:
        conversation.notes += [f"This trial failed: {reason}" for reason in trial.reasons[:3]]
    conversation.notes.append(f"Copy any workspace, files and prepare from {trial.task!r}.")
    return conversation


def _prompt(evidence: Evidence, written: str | None) -> str:
    """An agent may wrap the prompt in words of its own, and would then do so twice."""
    sent = [each.text for each in evidence.transcript if each.role is Role.USER and each.turn]
    if written and (not sent or any(written.strip() in text for text in sent)):
        return written
    return next(iter(sent), "")


def _add_steps(turn: LoggedTurn, messages: Sequence[Message], calls: list[ToolCall]) -> None:
    previous = None
    for message in messages:
        if message.role is Role.ASSISTANT:
            turn.add(message.text, [])
        elif message.role is Role.CALL:
            if (call := next((c for c in calls if c.name == message.tool), None)) is None:
                continue
            calls.remove(call)
            if previous is Role.CALL:
                turn.steps[-1].calls.append(call)
            else:
                turn.add("", [call])
        previous = message.role
    # Calls that the agent reported itself have no place in the transcript.
    answer = turn.steps.pop().text if turn.is_answered else turn.response
    for call in calls:
        turn.add("", [call])
    turn.add(answer, [])
