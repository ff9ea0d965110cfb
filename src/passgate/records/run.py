"""A run: a header that says what was measured, and its trials."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Literal

from pydantic import AwareDatetime, Field

from passgate.records.base import Record
from passgate.records.trial import Purpose, Trial

FORMAT = 1


class Source(StrEnum):
    """Where figures came from. Only live ones measure the agent."""

    SYNTHETIC = "synthetic"
    SCRIPTED = "scripted"
    REPLAY = "replay"
    LIVE = "live"


class Split(StrEnum):
    DEV = "dev"
    HOLDOUT = "holdout"


class TaskInfo(Record):
    split: Split = Split.DEV
    """Whether it is held out."""
    source: str | None = None
    """Where the task came from."""
    tags: list[str] = Field(default_factory=list)
    """The task's tags."""
    scores: list[str] = Field(default_factory=list)
    """The names that its checks give."""
    blind: bool = False
    """It checks tool calls, and nothing is known to report them."""
    skipped: list[str] = Field(default_factory=list)
    """Types of another tool's assertions that it goes without."""
    wording: tuple[str | None, str] | None = None
    """Digests of the label and the text of another tool's template, if one made its prompt."""
    setup: str | None = None
    """A fingerprint of all that the agent meets in it, without its checks."""
    imports: str | None = None
    """A fingerprint of the modules that its checks import, if there are any and they are known."""
    case: str | None = None
    """A digest of another tool's test, by which it is followed if a namesake changes its id."""
    former: str | None = None
    """In a baseline that is set against renamed tasks, the id that it was measured under."""


class Fingerprints(Record):
    """Absent from results that another tool produced."""

    suite: str | None = None
    """Of all the tasks."""
    agent: str | None = None
    """Of the agent's settings, its model and its watched files."""
    docs: str | None = None
    """Of `docs/`, for an agent that has no recordings to show whether it reads them."""
    tasks: dict[str, str] = Field(default_factory=dict)
    """Of each task, by its id."""


class ModelInfo(Record):
    name: str
    """The model that the config or EVAL_MODEL names."""
    api: str | None = None
    """Its wire format."""


class Shard(Record):
    number: int = Field(ge=1)
    """Which part this is, from 1."""
    of: int = Field(ge=1)
    """How many parts there are."""

    def __str__(self) -> str:
        return f"{self.number}/{self.of}"


class Plan(Record):
    tasks: list[str] = Field(default_factory=list)
    """The ids of the tasks that were to run."""
    trials: int | None = Field(default=None, ge=1)
    """For each task; None where the number was not fixed beforehand."""
    more: dict[str, int] = Field(default_factory=dict)
    """The tasks that have more, each with its number."""
    shard: Shard | None = None
    """The part of the plan that this file holds."""
    sequential: bool = False
    """The gate chose the trials, looking at the results as they came."""

    def count(self, task: str) -> int:
        return max(self.trials or 0, self.more.get(task, 0))

    def grown_to(self, counts: Mapping[str, int]) -> "Plan":
        """With at least so many trials of its tasks."""
        due = {task: max(self.count(task), counts.get(task, 0)) for task in self.tasks}
        # A shard's part depends on the number that all tasks have.
        trials = self.trials if self.shard else min(due.values(), default=self.trials) or None
        more = {task: count for task, count in due.items() if count > (trials or 0)}
        return self.model_copy(update={"trials": trials, "more": more})

    def slots(self) -> list[tuple[str, int]]:
        """Every planned (task, trial), round by round; a shard holds every n-th of them."""
        slots = [(task, trial) for trial in range(self.trials or 0) for task in self.tasks]
        slots += [
            (t, trial) for t, due in self.more.items() for trial in range(self.trials or 0, due)
        ]
        return slots[self.shard.number - 1 :: self.shard.of] if self.shard else slots


class RunHeader(Record):
    type: Literal["run"] = "run"
    """It marks the first line of a run file."""
    format: int = FORMAT
    """The version of the file's format."""
    source: Source
    """Where its figures came from. Runs of different sources are never compared or pooled."""
    suite: str = "default"
    """The config's `name`."""
    commit: str | None = None
    """The commit that was measured."""
    created: AwareDatetime | None = None
    """When the oldest of its trials was started."""
    fingerprints: Fingerprints = Field(default_factory=Fingerprints)
    """They say whether the agent and the tasks are still the same."""
    model: ModelInfo | None = None
    """The model in effect."""
    address: str | None = None
    """A digest of the model's URL, which can hold a secret."""
    configured: dict[str, str] | None = None
    """The name, format and address digest that the config file gives the model, whatever the EVAL_
    variables say. None if they were not kept."""
    overridden: list[str] = Field(default_factory=list)
    """The keys of `configured` that were not in effect."""
    withheld: list[str] = Field(default_factory=list)
    """Variables that the agent did not get, as they hold a provider's key."""
    agent_version: str | None = None
    """Of a preset's program."""
    variant: str | None = None
    """The entry of `variants` that was applied."""
    left_out: dict[str, str] = Field(default_factory=dict)
    """The fingerprints of the suite's tasks that were not asked for, by id."""
    constrained: bool = True
    """False if it is known that no task has a hard constraint."""
    plan: Plan = Field(default_factory=Plan)
    """The trials that were to run."""
    tasks: dict[str, TaskInfo] = Field(default_factory=dict)
    """What is known of each task, by its id."""
    fell: list[str] = Field(default_factory=list)
    """In a baseline: tasks that collapsed since the one before, which a mishap such as a full disk
    can cause. They are not trusted until they have been measured again."""
    provable: bool = False
    """In a baseline: a copy of its commit replayed all of its recordings as they were."""
    reused_from: str | None = None
    """Identifies the baseline whose recordings the trials started from."""
    unreusable: dict[str, AwareDatetime] = Field(default_factory=dict)
    """Tasks that run fresh until `baseline.max_age_days` after the given time, because one of their
    trials lost its recording or could not be continued."""
    dated: dict[str, AwareDatetime] = Field(default_factory=dict)
    """Tasks whose model computed a date at the given time. For as long, they are reused only on the
    day on which they were recorded, or a draw without such a date would outlast the others."""
    settings: dict[str, Any] = Field(default_factory=dict)
    """The settings that bear on a verdict, by dotted key, such as `gate.alpha`."""
    masks: list[str] = Field(default_factory=list)
    """Patterns of the text that a replay ignores, so that a report can ignore it too."""
    imported_from: str | None = None
    """The format of the file, if passgate did not run these trials."""
    job: str | None = None
    """Identifies the workflow's job that stored them under a name that it was not given."""
    incomplete: str | None = None
    """Why the results are known to be partial, as those of a cancelled job are."""

    def info(self, task: str) -> TaskInfo:
        return self.tasks.get(task) or TaskInfo()


@dataclass(frozen=True)
class Run:
    header: RunHeader
    trials: list[Trial]

    @property
    def has_calls(self) -> bool:
        return any(each.calls or (each.evidence and each.evidence.tools) for each in self.trials)

    @property
    def avoids_gateway(self) -> bool:
        """Whether the agent answers without it, and no trial shows that it can reach it."""
        trials = self.trials
        return any(each.uncalled for each in trials) and not any(each.models for each in trials)

    def missing(self) -> Counter[str]:
        """For each task, how many planned trials are not there."""
        done = Counter(each.task for each in self.trials if each.purpose is Purpose.ROUND)
        return Counter(task for task, _ in self.header.plan.slots()) - done
