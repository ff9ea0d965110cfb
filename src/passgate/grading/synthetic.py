"""Evidence that no agent produced, and the writes that bring a workspace in line with it."""

from collections.abc import Mapping, Sequence

from passgate.models.ledger import transcribe
from passgate.records import Change, Evidence, FileChange, Message, Role, ToolCall, Turn
from passgate.suite.tasks import SampleTurn, Task, TaskSample


def made_up(
    task: Task, turns: Sequence[Turn], tools: Sequence[ToolCall], files: Mapping[str, FileChange]
) -> Evidence:
    """With a transcript to match, for Python checks that read one."""
    transcript = [Message(role=Role(each.role), text=each.content, turn=0) for each in task.history]
    for number, turn in enumerate(turns, 1):
        transcript += [
            Message(role=Role.USER, text=turn.user, turn=number),
            *transcribe(call for call in tools if call.turn == number),
            Message(role=Role.ASSISTANT, text=turn.response, turn=number),
        ]
    return Evidence(
        response=turns[-1].response,
        tools=list(tools),
        files=dict(files),
        transcript=transcript,
        turns=list(turns) if task.is_conversation or len(turns) > 1 else [],
    )


def of_sample(task: Task, sample: TaskSample, files: Mapping[str, FileChange]) -> Evidence:
    given = sample.turns or [SampleTurn(tools=sample.tools, response=sample.response)]
    lines = [task.prompt, *task.turns]
    turns = [
        Turn(user=lines[index] if each.user is None else each.user, response=each.response)
        for index, each in enumerate(given)
    ]
    calls = [
        ToolCall(**call.model_dump(), turn=number)
        for number, each in enumerate(given, 1)
        for call in each.tools
    ]
    return made_up(task, turns, calls, files)


def lost_files(evidence: Evidence) -> list[str]:
    """The files that were written, and whose content the evidence does not hold."""
    return evidence.ignored + [
        name
        for name, file in evidence.files.items()
        if file.text is None and file.change is not Change.DELETED
    ]


def writes(evidence: Evidence) -> dict[str, str | None]:
    """None deletes. Deletions come first, as a folder may have taken a file's place."""
    ordered = sorted(evidence.files.items(), key=lambda entry: entry[1].text is not None)
    return {name: file.text for name, file in ordered}
