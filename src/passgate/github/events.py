"""The few fields of GitHub's payloads that passgate reads. Most may be absent."""

import re
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from pydantic import Field, ValidationError

from passgate.errors import InputError
from passgate.host.files import MEGABYTE, read_text
from passgate.records import Record

_EVENT_LIMIT = 32 * MEGABYTE

Sha = Annotated[str, Field(pattern=r"^[0-9a-f]{1,64}$")]


class EventName(StrEnum):
    PUSH = "push"
    SCHEDULE = "schedule"
    WORKFLOW_DISPATCH = "workflow_dispatch"
    PULL_REQUEST = "pull_request"
    PULL_REQUEST_TARGET = "pull_request_target"
    MERGE_GROUP = "merge_group"
    WORKFLOW_RUN = "workflow_run"


ON_A_BRANCH = (EventName.PUSH, EventName.SCHEDULE, EventName.WORKFLOW_DISPATCH)
ON_A_CHANGE = (EventName.PULL_REQUEST, EventName.MERGE_GROUP)


class Repository(Record):
    full_name: str | None = None
    default_branch: str | None = None


class Label(Record):
    name: str


class Tip(Record):
    sha: Sha
    repo: Repository | None = None


class Base(Record):
    sha: Sha | None = None


class PullRequest(Record):
    number: int | None = None
    state: str = "open"
    head: Tip
    base: Base = Field(default_factory=Base)
    labels: list[Label] | None = None

    def has(self, label: str) -> bool:
        return any(same_label(each, label) for each in self.labels or [])


class MergeGroup(Record):
    head_sha: Sha
    head_ref: str = ""
    base_sha: Sha | None = None

    @property
    def pull_request(self) -> int | None:
        """The number of the one that it adds to the queue, which only the ref gives."""
        return queued_by(self.head_ref)


def queued_by(ref: str) -> int | None:
    """The pull request for which a merge queue has made that branch."""
    found = re.search(r"/pr-(\d{1,18})-[0-9a-f]+$", ref)
    return int(found[1]) if found else None


class WorkflowRun(Record):
    id: int = 0
    event: str = EventName.PULL_REQUEST
    head_sha: Sha
    head_branch: str | None = None
    head_repository: Repository | None = None


class EventPayload(Record):
    action: str | None = None
    repository: Repository = Field(default_factory=Repository)
    ref: str | None = None
    deleted: bool = False
    before: Sha | None = None
    """The head that a push replaced."""
    after: Sha | None = None
    number: int | None = None
    label: Label | None = None
    """The one that was just added or removed."""
    pull_request: PullRequest | None = None
    merge_group: MergeGroup | None = None
    workflow_run: WorkflowRun | None = None

    @property
    def is_closed(self) -> bool:
        pull = self.pull_request
        return self.action == "closed" or (pull is not None and pull.state == "closed")

    def adds(self, label: str) -> bool:
        return self.action == "labeled" and same_label(self.label, label)

    def carries(self, label: str) -> bool:
        if self.action == "unlabeled" and same_label(self.label, label):
            return False
        return self.adds(label) or bool(self.pull_request and self.pull_request.has(label))


def same_label(label: Label | None, name: str) -> bool:
    return label is not None and label.name.casefold() == name.casefold()


def read_event(path: Path) -> EventPayload:
    try:
        return EventPayload.model_validate_json(read_text(path, _EVENT_LIMIT))
    except ValidationError as error:
        raise InputError(path, f"this is no GitHub event: {first_mistake(error)}") from error


def first_mistake(error: ValidationError) -> str:
    mistake = error.errors()[0]
    place = ".".join(map(str, mistake["loc"]))
    return f"{place}: {mistake['msg']}" if place else mistake["msg"]
