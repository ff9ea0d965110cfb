"""What an importer hands back, and the rules that all formats share."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import Field

from passgate.errors import InputError
from passgate.host.json_text import json_digest
from passgate.records import (
    ErrorKind,
    ModelInfo,
    Plan,
    RunHeader,
    Source,
    Status,
    TaskInfo,
    Trial,
    TrialError,
    Usage,
)
from passgate.records.metrics import LARGEST, score_name

REASON_LIMIT = 2_000
_NAME_LIMIT = 80
_NOTHING = Usage()
"""Shared, as making two for each trial takes as long as making the trial."""

Amount = Annotated[float, Field(ge=0, le=LARGEST)]
Count = Annotated[int, Field(ge=0, le=LARGEST)]
Case = TypeVar("Case", bound=Hashable)


@dataclass(frozen=True)
class ImportedGrade:
    status: Status
    reason: str = ""
    kind: ErrorKind = ErrorKind.RUNNER
    """Of an error. Most tools do not say whose it was."""

    @classmethod
    def of_score(cls, score: float, reason: str, path: Path) -> Self:
        """Only full marks pass: partial credit is a task not done."""
        if not 0 <= score <= 1:
            cause = f"{reason:.200}, which is no pass or fail: a score must lie from 0 to 1"
            raise InputError(path, cause)
        return cls(Status.PASS) if score == 1 else cls(Status.FAIL, reason)

    def trial(
        self, task: str, number: int, scores: Mapping[str, object] | None = None, **details: Any
    ) -> Trial:
        """`details` are further fields of `Trial`.

        An error keeps no score, as the 0 that tools give it says nothing about the agent.
        """
        reason = self.reason.strip()[:REASON_LIMIT]
        if self.status is Status.ERROR:
            details["error"] = TrialError(kind=self.kind, message=reason or "no cause is given")
        else:
            details["outcome"] = self.status is Status.PASS
            details["reasons"] = [reason] if reason else []
            details["scores"] = _numbers(scores or {})
        return Trial(
            task=task,
            trial=number,
            status=self.status,
            user_usage=_NOTHING,
            judge_usage=_NOTHING,
            **details,
        )


@dataclass(frozen=True)
class Streamed:
    """Results whose trials are made as they are asked for, one task after another."""

    tasks: list[str]
    trials: Iterator[Trial]
    graded: bool
    """Whether any trial was."""
    model: str | None = None
    created: datetime | None = None
    incomplete: str | None = None
    cases: Mapping[str, str] = field(default_factory=dict)
    """For each task, a digest of all its spellings."""

    def header(self, format_name: str) -> RunHeader:
        ungraded = None if self.graded else "no trial in the file was graded"
        return RunHeader(
            source=Source.LIVE,
            imported_from=format_name,
            created=self.created if self.created and self.created.tzinfo else None,
            model=ModelInfo(name=self.model) if self.model else None,
            plan=Plan(tasks=self.tasks),
            tasks={task: TaskInfo(case=mark) for task, mark in self.cases.items()},
            incomplete=self.incomplete or ungraded,
        )


@dataclass
class Imported:
    """Results that are gathered in memory, in any order."""

    model: str | None = None
    created: datetime | None = None
    incomplete: str | None = None
    """Why the results are partial."""
    _tasks: dict[str, list[Trial]] = field(default_factory=dict)
    _cases: dict[str, str] = field(default_factory=dict)

    def name(self, spellings: Mapping[Case, Sequence[str]]) -> dict[Case, str]:
        """Each case's id. A namesake that is added changes it, so the case is noted too."""
        ids = task_ids(spellings)
        self._cases |= {ids[case]: json_digest(each) for case, each in spellings.items()}
        return ids

    def expect(self, task: str) -> None:
        """Keep a task in the plan, even if no trial of it follows."""
        self._tasks.setdefault(task, [])

    def add(
        self,
        task: str,
        grade: ImportedGrade,
        scores: Mapping[str, object] | None = None,
        **details: Any,
    ) -> None:
        """Add the task's next trial."""
        trials = self._tasks.setdefault(task, [])
        trials.append(grade.trial(task, len(trials), scores, **details))

    def streamed(self) -> Streamed:
        trials = [trial for trials in self._tasks.values() for trial in trials]
        graded = any(trial.graded for trial in trials)
        about = self.model, self.created, self.incomplete, self._cases
        return Streamed(list(self._tasks), iter(trials), graded, *about)


def _numbers(scores: Mapping[str, object]) -> dict[str, float]:
    return {
        valid: float(value)
        for name, valid in _score_names(tuple(scores))
        if isinstance(value := scores[name], (int, float)) and abs(value) <= LARGEST
    }


@lru_cache
def _score_names(names: tuple[str, ...]) -> list[tuple[str, str]]:
    """Where names become the same, one that was valid comes last and wins, whatever the order."""
    pairs = ((name, score_name(name)) for name in names)
    return sorted(pairs, key=lambda pair: (pair[0] == pair[1], pair))


def task_ids(spellings: Mapping[Case, Sequence[str]]) -> dict[Case, str]:
    """For each case, the first of its spellings that no other case has.

    Ids must match from one run to the next, so a case's position is the last resort.
    """
    uses = Counter(spelling for each in spellings.values() for spelling in set(each))
    ids: dict[Case, str] = {}
    twins: Counter[str] = Counter()
    for case, each in spellings.items():
        name = next((spelling for spelling in each if uses[spelling] == 1), None)
        while name is None:
            twins[each[-1]] += 1
            numbered = f"{each[-1]} #{twins[each[-1]]}"
            name = None if numbered in uses else numbered
        ids[case] = name
    return ids


def shortened(text: str) -> str:
    """For a part of an id."""
    line = " ".join(text.split())
    return line if len(line) <= _NAME_LIMIT else f"{line[:_NAME_LIMIT]}… {hashed(text)}"


def hashed(value: Any) -> str:
    return json_digest(value)[:8]
