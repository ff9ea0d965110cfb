"""What an importer hands back, and the rules that all formats share."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import Field

from passgate.errors import InputError
from passgate.records import (
    ErrorKind,
    ModelInfo,
    Plan,
    Run,
    RunHeader,
    Source,
    Status,
    Trial,
    TrialError,
)

REASON_LIMIT = 2_000

# Bounded, so that no sum or mean of them can overflow.
Amount = Annotated[float, Field(ge=0, le=1e15)]
Count = Annotated[int, Field(ge=0, le=10**15)]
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


@dataclass
class Imported:
    model: str | None = None
    created: datetime | None = None
    incomplete: str | None = None
    """Why the results are partial."""
    _tasks: dict[str, list[Trial]] = field(default_factory=dict)

    def expect(self, task: str) -> None:
        """Keep a task in the plan, even if no trial of it follows."""
        self._tasks.setdefault(task, [])

    def add(self, task: str, outcome: ImportedGrade, **details: Any) -> None:
        """Add the task's next trial. `details` are further fields of `Trial`."""
        trials = self._tasks.setdefault(task, [])
        reason = outcome.reason.strip()[:REASON_LIMIT]
        if outcome.status is Status.ERROR:
            details["error"] = TrialError(kind=outcome.kind, message=reason or "no cause is given")
        else:
            details["outcome"] = outcome.status is Status.PASS
            details["reasons"] = [reason] if reason else []
        trials.append(Trial(task=task, trial=len(trials), status=outcome.status, **details))

    def run(self, format_name: str) -> Run:
        trials = [trial for trials in self._tasks.values() for trial in trials]
        graded = any(trial.status is not Status.ERROR for trial in trials)
        header = RunHeader(
            source=Source.LIVE,
            imported_from=format_name,
            created=self.created if self.created and self.created.tzinfo else None,
            model=ModelInfo(name=self.model) if self.model else None,
            plan=Plan(tasks=list(self._tasks)),
            incomplete=self.incomplete or (None if graded else "no trial in the file was graded"),
        )
        return Run(header, trials)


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
