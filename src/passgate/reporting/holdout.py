"""Public copies of reports: holdout tasks are counted, and their ids and details withheld."""

import re
from collections.abc import Iterable, Mapping
from typing import TypeVar

from passgate.records import (
    CheckFinding,
    CheckReport,
    Comparison,
    Decision,
    Finding,
    Flip,
    Refresh,
    Replayed,
    RunHeader,
    RunSummary,
    Split,
    SuiteChanges,
    TaskInfo,
    TaskSummary,
)
from passgate.records.metrics import SPENDING

WITHHELD = "(withheld)"
_DECISION_LISTS = [name for name in Decision.model_fields if name.endswith("_tasks")]

T = TypeVar("T")
Part = CheckReport | RunSummary | Comparison | Refresh | None


def _holdouts(part: Part) -> set[str]:
    match part:
        case Refresh():
            return _holdouts(part.summary) | _holdouts(part.comparison)
        case Comparison():
            return _holdouts(part.baseline) | _holdouts(part.candidate) | _holdouts(part.base_agent)
        case None:
            return set()
    tasks = part.tasks if isinstance(part, CheckReport) else part.header.tasks
    return {task for task, info in tasks.items() if info.split is Split.HOLDOUT}


class HoldoutFilter:
    """Hides the tasks that any of the given reports holds out, under one alias in all of them."""

    def __init__(self, *parts: Part) -> None:
        hidden = sorted(set().union(*map(_holdouts, parts)))
        self._aliases = {task: f"(holdout {number})" for number, task in enumerate(hidden, 1)}

    def refresh(self, refresh: Refresh) -> Refresh:
        return refresh.model_copy(
            update={
                "summary": refresh.summary and self.run(refresh.summary),
                "comparison": refresh.comparison and self.comparison(refresh.comparison),
                "measured": refresh.measured and self.run(refresh.measured),
                "unrecorded": self._names(refresh.unrecorded),
                "cut": self._names(refresh.cut),
                "notes": self._remarks(refresh.notes),
            }
        )

    def comparison(self, comparison: Comparison) -> Comparison:
        return comparison.model_copy(
            update={
                "decision": self._decision(comparison.decision, self._open_scores(comparison)),
                "baseline": comparison.baseline and self.run(comparison.baseline),
                "candidate": comparison.candidate and self.run(comparison.candidate),
                "base_agent": comparison.base_agent and self.run(comparison.base_agent),
                "fresh_tasks": self._names(comparison.fresh_tasks),
                "changes": self._changes(comparison.changes),
                "notes": self._remarks(comparison.notes),
            }
        )

    def run(self, run: RunSummary) -> RunSummary:
        tasks = {
            self._name(task): _counts_only(summary) if task in self._aliases else summary
            for task, summary in run.tasks.items()
        }
        return run.model_copy(
            update={
                "header": self._header(run.header),
                "tasks": tasks,
                "problems": self._remarks(run.problems),
                "notes": self._remarks(run.notes),
            }
        )

    def check(self, check: CheckReport) -> CheckReport:
        return check.model_copy(
            update={
                "tasks": self._infos(check.tasks),
                "findings": [self._finding(finding) for finding in check.findings],
                "replays": [self._replay(replay) for replay in check.replays],
                "changes": self._changes(check.changes),
            }
        )

    def _name(self, task: str) -> str:
        return self._aliases.get(task, task)

    def _names(self, tasks: Iterable[str]) -> list[str]:
        return [self._name(task) for task in tasks]

    def _renamed(self, by_task: Mapping[str, T]) -> dict[str, T]:
        return {self._name(task): value for task, value in by_task.items()}

    def _infos(self, infos: Mapping[str, TaskInfo]) -> dict[str, TaskInfo]:
        bare = TaskInfo(split=Split.HOLDOUT)
        return {
            self._name(task): bare if task in self._aliases else info
            for task, info in infos.items()
        }

    def _remark(self, text: str) -> str:
        """Free text that names a holdout task is likely to say more about it, so it all goes."""
        for task, alias in self._aliases.items():
            if task in text and re.search(rf"(?<![\w-]){re.escape(task)}(?![\w-])", text):
                return f"{alias}: {WITHHELD}"
        return text

    def _remarks(self, texts: Iterable[str]) -> list[str]:
        return [self._remark(text) for text in texts]

    def _header(self, header: RunHeader) -> RunHeader:
        fingerprints = {"tasks": self._renamed(header.fingerprints.tasks)}
        return header.model_copy(
            update={
                "fingerprints": header.fingerprints.model_copy(update=fingerprints),
                "plan": header.plan.model_copy(update={"tasks": self._names(header.plan.tasks)}),
                "tasks": self._infos(header.tasks),
                "fell": self._names(header.fell),
                "unreusable": self._renamed(header.unreusable),
                "incomplete": header.incomplete and self._remark(header.incomplete),
            }
        )

    def _open_scores(self, comparison: Comparison) -> set[str] | None:
        """The names of the scores that other tasks have too; None if no task is hidden."""
        if not (self._aliases and (run := comparison.candidate)):
            return None
        shown = (summary for task, summary in run.tasks.items() if task not in self._aliases)
        return {name for summary in shown for trial in summary.trials for name in trial.scores}

    def _decision(self, decision: Decision, scores: set[str] | None) -> Decision:
        # The config names the gated metrics, so those are no secret.
        metrics = [
            each
            for each in decision.metrics
            if scores is None or each.tolerance is not None or each.name in {*scores, *SPENDING}
        ]
        lists = {name: self._names(getattr(decision, name)) for name in _DECISION_LISTS}
        tasks = [each.model_copy(update={"task": self._name(each.task)}) for each in decision.tasks]
        findings = [self._verdict_finding(finding) for finding in decision.findings]
        hidden = {"tasks": tasks, "findings": findings, "metrics": metrics}
        return decision.model_copy(update=lists | hidden)

    def _verdict_finding(self, finding: Finding) -> Finding:
        details = {
            task: text for task, text in finding.details.items() if task not in self._aliases
        }
        return finding.model_copy(update={"tasks": self._names(finding.tasks), "details": details})

    def _changes(self, changes: SuiteChanges) -> SuiteChanges:
        return SuiteChanges(**{kind: self._names(tasks) for kind, tasks in changes})

    def _finding(self, finding: CheckFinding) -> CheckFinding:
        if finding.task is None:
            advice = finding.advice and self._remark(finding.advice)
            return finding.model_copy(
                update={"message": self._remark(finding.message), "advice": advice}
            )
        if finding.task not in self._aliases:
            return finding
        task = self._name(finding.task)
        return CheckFinding(
            kind=finding.kind, severity=finding.severity, task=task, message=WITHHELD
        )

    def _replay(self, replay: Replayed) -> Replayed:
        if replay.task not in self._aliases:
            return replay
        detail = replay.detail and WITHHELD
        return Replayed(task=self._name(replay.task), state=replay.state, detail=detail)


def _counts_only(summary: TaskSummary) -> TaskSummary:
    """Built afresh, so that a field added to the record is withheld until it is listed here."""
    return TaskSummary(
        tally=summary.tally,
        flip=summary.flip and Flip(trials=summary.flip.trials),
        withheld=True,
        seconds=summary.seconds,
        reason=summary.reason and WITHHELD,
        violation=summary.violation and WITHHELD,
        error=summary.error and WITHHELD,
        over_budget=[WITHHELD] if summary.over_budget else [],
        skipped=[WITHHELD] if summary.skipped else [],
    )
