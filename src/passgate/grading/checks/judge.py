"""`type: judge`"""

from collections.abc import Mapping
from functools import partial
from statistics import fmean
from typing import Any

from pydantic import Field

from passgate.errors import GraderError
from passgate.grading.check import Context, OfWords, Ruling, Stage
from passgate.grading.judging import HIGHEST, LOWEST, UNSEEN
from passgate.grading.quoting import clip, quote
from passgate.records import Change, Evidence, FileChange, ToolCall
from passgate.suite.tasks import Task

SHOWN_LIMIT = 30_000
"""Characters of the response."""
WORK_LIMIT = 100_000
"""Of all files together, and of all calls together."""
CONVERSATION_LIMIT = 400_000


class Judged(OfWords):
    """A model's mean score against `rubric` reaches `threshold`. Skipped offline."""

    rubric: str = Field(min_length=1)
    """What a good answer does. The judge reads it with the prompt, up to 30,000 characters of the
    response, 100,000 each of the changed files and the calls, and 400,000 of a conversation. Of a
    .docx, .pptx, .xlsx or .pdf it gets the text. It is told of all that it does not get, and must
    then say that the rubric does not depend on that, or the check is an error. So is a third reply
    without a score. Offline, a trial that only a judge grades is an error, and not a pass."""
    threshold: float = Field(default=4, gt=LOWEST, le=HIGHEST)
    """The lowest mean score that holds, from 1 to 5."""
    votes: int = Field(default=1, ge=1, le=25)
    """How many times the judge is asked."""
    show_calls: bool = False
    """Show the judge the tool calls too. A whole conversation always has them."""

    uses_judge = True

    @property
    def stage(self) -> Stage:
        return Stage.JUDGE

    async def assess(self, context: Context) -> Ruling:
        assert context.judge
        if self.show_calls:
            context.require_all_calls()
        material = self._material(context.task, context.evidence)
        # Cutting it could hide the very step that the rubric is about.
        if len(str(material.get("conversation"))) > CONVERSATION_LIMIT:
            raise GraderError(f"the conversation has over {CONVERSATION_LIMIT:,} characters")
        votes = [await context.judge.vote(self.rubric, material) for _ in range(self.votes)]
        mean = fmean(vote.score for vote in votes)
        scores = f" ({', '.join(f'{vote.score:g}' for vote in votes)})" if self.votes > 1 else ""
        wanted = f"less than {self.threshold:g}" if self.negated else f"{self.threshold:g} or more"
        return Ruling(
            mean >= self.threshold,
            f"expected a score of {wanted} for {quote(self.rubric.strip(), 60)}, "
            f"and the judge gave {mean:.3g}{scores}: {min(votes).reason}",
            mean,
        )

    def share_in_group(self, score: float) -> float:
        return super().share_in_group((score - LOWEST) / (HIGHEST - LOWEST))

    def tells_apart(self, task: Task, one: Evidence, other: Evidence) -> bool:
        if self.turn:
            one, other = (each.of_turn(self.turn) for each in (one, other))
        return self._material(task, one) != self._material(task, other)

    def _material(self, task: Task, evidence: Evidence) -> dict[str, Any]:
        turns = evidence.turns_from(task.prompt)
        said = [{"user" if e.role == "user" else "agent": e.content} for e in task.history]
        material: dict[str, Any]
        unseen: list[str] = []
        answer = partial(_shown, what="an answer", unseen=unseen)
        if self.sees == "conversation":
            for number, turn in enumerate(turns, 1):
                calls = [{"agent_tool_call": _call(e)} for e in evidence.tools if e.turn == number]
                said += [{"user": turn.user}, *calls, {"agent": answer(turn.response)}]
            material = {"conversation": said}
        else:
            *earlier, last = turns[: self.turn]
            for turn in earlier:
                said += [{"user": turn.user}, {"agent": answer(turn.response)}]
            material = {"said_before_and_not_to_be_graded": said} if said else {}
            material |= {"task": last.user, "agent_response": answer(evidence.response.strip())}
        if evidence.files:
            material["files_the_agent_changed"] = _files(evidence.files, unseen)
        if self.show_calls and self.sees == "answer":
            material["agent_tool_calls"] = _shown(
                "\n".join(map(_call, evidence.tools)), "the calls", unseen, WORK_LIMIT
            )
        return material | ({UNSEEN: unseen} if unseen else {})


def _call(call: ToolCall) -> str:
    ending = "failed with" if call.is_error else "returned"
    return f"{call.name}({quote(call.args, 2000)}) {ending} {quote(call.result, 2000)}"


def _files(files: Mapping[str, FileChange], unseen: list[str]) -> str:
    """The shortest come first in the sharing of the room, so that one long file hides no other."""
    texts = {name: e.extract or e.text or "" for name, e in files.items()}
    room, shown = WORK_LIMIT, {}
    for name in sorted(texts, key=lambda name: (len(texts[name]), name)):
        file, text = files[name], texts[name]
        lacks = None
        if file.change is not Change.DELETED and file.text is None and not file.extract:
            lacks = f"its content ({file.kind or 'it was not kept'})"
        elif file.extract:
            lacks = "its layout, formatting and pictures; its text is shown"
        if len(text) > room:
            lacks = f"all but its first {room:,} characters"
        if lacks:
            unseen.append(f"{name}: {lacks}")
        note = f"; not shown: {lacks}" if lacks else ""
        shown[name] = f"--- {name} ({file.change}{note})\n{clip(text, room)}"
        room = max(room - len(text), 0)
    return "\n".join(shown[name] for name in sorted(shown))


def _shown(text: str, what: str, unseen: list[str], limit: int = SHOWN_LIMIT) -> str:
    if (left_out := len(text) - limit) <= 0:
        return clip(text, limit)
    unseen.append(f"the end of {what}")
    return f"{clip(text, limit)} [{left_out:,} more characters]"
