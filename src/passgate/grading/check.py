"""What every type of check is."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from pathlib import Path
from typing import ClassVar, Literal, NamedTuple, Self, cast

from pydantic import model_validator

from passgate.errors import GraderError
from passgate.grading.judging import Judge
from passgate.grading.phrases import composed
from passgate.grading.quoting import quote, quote_near
from passgate.host.workers import Workers
from passgate.records import Aspect, Evidence, ToolCall, Turn, Usage
from passgate.suite.strict import mistake_at
from passgate.suite.suite import Project
from passgate.suite.tasks import CheckSpec, Task


class Stage(IntEnum):
    """Checks run in this order, so that one that only reads never sees what another wrote."""

    EVIDENCE = 0
    FILES = 1
    CODE = 2
    HIDDEN_TESTS = 3
    JUDGE = 4

    @property
    def needs_workspace(self) -> bool:
        return Stage.FILES <= self <= Stage.HIDDEN_TESTS


class Ruling(NamedTuple):
    holds: bool
    reason: str = ""
    """What was expected, and what happened."""
    score: float | None = None
    turn: int | None = None
    """Where it went wrong."""
    either_way: bool = False
    """The agent kept the check from looking, so `not` does not turn this failure round."""


class Spent(NamedTuple):
    """By the agent. Made-up evidence has cost nothing."""

    usage: Usage | None = Usage()
    seconds: float = 0


HOLDS = Ruling(True)


def fails(reason: str) -> Ruling:
    return Ruling(False, reason)


@dataclass(frozen=True)
class Context:
    """One finished trial, and the means to examine it."""

    project: Project
    task: Task
    evidence: Evidence
    workers: Workers
    folder: Path | None
    judge: Judge | None
    spent: Spent
    worker: int = 0
    turn: int | None = None
    """The one to which the evidence is narrowed."""

    @property
    def response(self) -> str:
        return composed(self.evidence.response.strip())

    @property
    def turns(self) -> list[Turn]:
        return self.evidence.turns_from(self.task.prompt)

    def of_turn(self, number: int) -> Self:
        return replace(self, evidence=self.evidence.of_turn(number), turn=number)

    def require_all_calls(self) -> None:
        """Raises GraderError if the evidence may lack some."""
        if self.evidence.unread and not self.project.config.agent.reports_calls:
            raise GraderError(
                f"passgate could not read the reply to {min(self.evidence.unread.values())}, so it "
                "may have missed a call; use a format that the gateway reads, or report every call "
                "and set `agent.reports_calls: true`"
            )

    @property
    def workspace(self) -> Path:
        assert self.folder, "only a check whose stage needs the workspace may use it"
        return self.folder.resolve()


class Check(CheckSpec):
    """Its fields are its keys in a task file. Only `assess` must be written.

    The other methods say what it needs of a trial, and tell `passgate check` which attacks and
    leaks make sense for a task.
    """

    reads_response: ClassVar[bool] = False
    reads_turns: ClassVar[bool] = False
    """It takes `turn` though it reads neither the answer nor the calls for sure."""

    @model_validator(mode="after")
    def _has_a_use_for_turn(self) -> Self:
        if self.turn and not (self.reads_response or self.reads_calls or self.reads_turns):
            raise mistake_at("turn", f"a {self.type} check sees only how the last turn left things")
        return self

    @abstractmethod
    async def assess(self, context: Context) -> Ruling:
        """Raising is a grader error, never the agent's failure."""

    @property
    def stage(self) -> Stage:
        return Stage.EVIDENCE

    @property
    def forbids_calls(self) -> bool:
        """Whether a call that cannot be seen could make it fail."""
        return False

    def lacks_calls(self, calls: Sequence[ToolCall]) -> bool:
        """Asked after it has failed: whether a call that cannot be seen could make it hold."""
        return self.checks_calls

    def reads_outside_sandbox(self, folder: str) -> bool:
        """Whether it may read the workspace's folder of that name, and not from a sandbox."""
        return folder in self.model_dump_json()

    def globs(self) -> Sequence[str]:
        """Those by which it chooses among the changed files."""
        return ()

    def share_in_group(self, score: float) -> float:
        """What its number adds to a group's mean, in which a yes is 1."""
        return 1 - score if self.negated else score

    @property
    def waits_for_words(self) -> bool:
        """Whether it forbids a call until something has been said."""
        return False

    def answer_in(self, text: str) -> bool | None:
        """Whether `text` gives the expected response away; None if the check knows of none."""
        return None

    def needed_files(self) -> Iterable[str]:
        """Names in the workspace that must exist for it to hold."""
        return ()

    def hidden_folder(self) -> str | None:
        """Tests that the agent must not see, from the config file's folder."""
        return None

    def protects(self, name: str) -> bool | None:
        """Whether it forbids changing this file; None if it is not about changes."""
        return None

    def tells_apart(self, task: Task, one: Evidence, other: Evidence) -> bool:
        """Whether it could rule on them differently. Asked of a check that has been skipped."""
        return True


class OfWords(Check):
    """A check that can read a whole conversation."""

    sees: Literal["answer", "conversation"] = "answer"
    """With `conversation`, it reads every turn."""

    reads_response = True

    @model_validator(mode="after")
    def _sees_one_thing(self) -> Self:
        if self.turn and self.sees == "conversation":
            raise mistake_at("turn", "a check sees one turn or the whole conversation, not both")
        return self

    def answers(self, context: Context) -> list[tuple[int | None, str]]:
        """Those that it reads, each with its turn if there are several."""
        if self.sees == "answer":
            return [(None, context.response)]
        return [(n, composed(turn.response.strip())) for n, turn in enumerate(context.turns, 1)]

    def search(
        self, context: Context, what: str, wanted: str, is_in: Callable[[str], bool]
    ) -> Ruling:
        """The reason is worded for a negated check too."""
        answers = self.answers(context)
        for turn, answer in answers:
            if is_in(answer):
                why = f"expected no {what}, got {quote(answer)}" if self.negated else ""
                return Ruling(True, why, turn=turn)
        where = " in any turn; the last was" if len(answers) > 1 else ", got"
        return fails(
            f"expected a {what}{where} {quote_near(wanted, answers[-1][1], or_start=True)}"
        )


def checks_of(task: Task) -> Iterator[tuple[Aspect, Check]]:
    # The loader builds checks from CHECKS alone, but sits in a layer that cannot name Check.
    return cast(Iterator[tuple[Aspect, Check]], task.checks())


def plain_checks_of(task: Task) -> Iterator[tuple[Aspect, Check]]:
    """Without the negated ones, whose keys say what must not be."""
    return ((aspect, check) for aspect, check in checks_of(task) if not check.negated)


def needs_workspace(task: Task) -> bool:
    return any(check.stage.needs_workspace for _, check in checks_of(task))
