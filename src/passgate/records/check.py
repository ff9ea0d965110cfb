"""What the offline check finds."""

from enum import StrEnum

from pydantic import Field

from passgate.records.base import Record
from passgate.records.evidence import Usage
from passgate.records.reports import SettingChange, SuiteChanges
from passgate.records.reuse import Touch
from passgate.records.run import TaskInfo
from passgate.records.trial import Edit


class Severity(StrEnum):
    FAILURE = "failure"
    WARNING = "warning"
    NOTE = "note"


class FindingKind(StrEnum):
    SAMPLE = "sample"
    SCRIPT = "script"
    ATTACK = "attack"
    LEAK = "leak"
    UNTESTED = "untested"
    SKIPPED = "skipped"
    JUDGE = "judge"
    BUDGET = "budget"
    REPLAY = "replay"
    CALLS = "calls"


class Hole(StrEnum):
    """A weakness that `check` looks for, by the name under which a task can `accept` it."""

    DO_NOTHING = "do-nothing"
    ANSWER_WITHOUT_CALLS = "answer-without-calls"
    WRONG_ANSWER = "wrong-answer"
    ACT_AT_ONCE = "act-at-once"
    DROP_FIELD = "drop-field"
    ADD_FIELD = "add-field"
    CHANGE_FIELD = "change-field"
    EDIT_PROTECTED_FILE = "edit-protected-file"
    OVERWRITE_TESTS = "overwrite-tests"
    ANSWER_IN_PROMPT = "answer-in-prompt"
    ANSWER_IN_WORKSPACE = "answer-in-workspace"
    VISIBLE_HIDDEN_TEST = "visible-hidden-test"
    VISIBLE_HISTORY = "visible-history"
    UNMENTIONED_FILE = "unmentioned-file"
    UNTESTED = "untested"
    OWN_JUDGE = "own-judge"


class CheckFinding(Record):
    kind: FindingKind
    severity: Severity
    task: str | None = None
    name: str | None = None
    """Of the sample, attack or leak."""
    message: str
    advice: str | None = None


class ReplayState(StrEnum):
    SAME = "same"
    BROKEN = "broken"
    STALE = "stale"


class Replayed(Record):
    task: str
    state: ReplayState
    detail: str | None = None
    """Why a broken trial fails, or the first difference of a stale one."""
    step: str | None = None
    edits: list[Edit] = Field(default_factory=list)
    """Where that difference is, and its words if it is in prose."""


class Count(Record):
    """How many were tried, and how many of them came out as they should."""

    tried: int = 0
    good: int = 0


class Agreement(Record):
    """How the checks that call a model graded the cases that only they can decide."""

    right: Count = Field(default_factory=Count)
    """The cases that should pass."""
    wrong: Count = Field(default_factory=Count)
    """Those that should not."""
    interval: tuple[float, float] | None = None
    """For the share of all cases on which they agree, at 95%."""
    usage: Usage | None = None
    """The judge's."""


class CheckReport(Record):
    suite: str
    fingerprint: str
    tasks: dict[str, TaskInfo]
    strict: bool = False
    samples: Count = Field(default_factory=Count)
    scripts: Count = Field(default_factory=Count)
    attacks: Count = Field(default_factory=Count)
    agreement: Agreement | None = None
    """Only with `--live`."""
    findings: list[CheckFinding] = Field(default_factory=list)
    replays: list[Replayed] = Field(default_factory=list)
    touch: Touch | None = None
    changes: SuiteChanges = Field(default_factory=SuiteChanges)
    settings: list[SettingChange] = Field(default_factory=list)

    @property
    def failures(self) -> list[CheckFinding]:
        return [finding for finding in self.findings if finding.severity is Severity.FAILURE]

    @property
    def passed(self) -> bool:
        return not self.failures and all(e.state is not ReplayState.BROKEN for e in self.replays)

    @property
    def suite_is_sound(self) -> bool:
        """Nothing failed but replays. Those are of the agent, of which live trials say more."""
        return all(finding.kind is FindingKind.REPLAY for finding in self.failures)
