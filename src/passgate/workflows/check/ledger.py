"""What the examination of a suite's graders has found so far."""

from collections import Counter
from dataclasses import dataclass, field

from passgate.errors import ProviderError
from passgate.grading import Grade
from passgate.records import (
    Agreement,
    CheckFinding,
    Count,
    ErrorKind,
    FindingKind,
    Severity,
    Trial,
    Usage,
)
from passgate.stats.estimates import wilson


@dataclass
class Ledger:
    warning: Severity
    findings: list[CheckFinding] = field(default_factory=list)
    outcomes: Counter[tuple[FindingKind, bool]] = field(default_factory=Counter)
    tested: set[str] = field(default_factory=set)
    """The tasks whose judge has met a case that it should fail."""
    shown_right: set[str] = field(default_factory=set)
    """Those whose judge has met one that it should pass."""
    scripted: list[Trial] = field(default_factory=list)
    _judged: Counter[tuple[bool, bool]] = field(default_factory=Counter)
    _usages: list[Usage | None] = field(default_factory=list)

    def add(self, kind: FindingKind, severity: Severity, message: str, **about: str | None) -> None:
        self.findings.append(CheckFinding(kind=kind, severity=severity, message=message, **about))

    def count(self, kind: FindingKind) -> Count:
        good = self.outcomes[kind, True]
        return Count(tried=good + self.outcomes[kind, False], good=good)

    def judged(self, task: str, grade: Grade, *, should_pass: bool, agrees: bool) -> None:
        """Raises ProviderError, as an outage says nothing about the judge."""
        if grade.trouble and grade.trouble.kind is ErrorKind.PROVIDER:
            raise ProviderError(f"the judge could not be tested: {grade.trouble.message}")
        self._judged[should_pass, agrees] += 1
        self._usages.append(grade.judge_usage)
        (self.shown_right if should_pass else self.tested).add(task)

    def agreement(self) -> Agreement:
        judged = self._judged
        right, wrong = (
            Count(tried=judged[side, True] + judged[side, False], good=judged[side, True])
            for side in (True, False)
        )
        cases = judged.total()
        return Agreement(
            right=right,
            wrong=wrong,
            interval=wilson((right.good + wrong.good) / cases, cases) if cases else None,
            usage=Usage.total(self._usages),
        )
