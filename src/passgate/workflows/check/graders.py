"""Test a suite's graders offline, with its samples, its scripts and attacks made from those."""

from collections import Counter
from collections.abc import Iterable
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from itertools import groupby

from passgate.errors import RunnerError
from passgate.grading import Grade, Grader, judge_warning, open_grader
from passgate.grading.attacks import Attack, attacks_on
from passgate.grading.check import needs_workspace
from passgate.grading.leaks import leaks_of
from passgate.grading.samples import mismatch, undecided
from passgate.grading.suspicion import Suspicion
from passgate.grading.synthetic import lost_files, made_up, writes
from passgate.host.files import walk
from passgate.host.threads import in_thread
from passgate.records import (
    CheckFinding,
    CheckReport,
    CheckState,
    Count,
    Evidence,
    FindingKind,
    Hole,
    Severity,
    Source,
    Status,
    ToolCall,
)
from passgate.running.progress import progress
from passgate.running.runner import Runner, open_runner
from passgate.running.scheduling import for_each
from passgate.running.workspace import open_workspace
from passgate.suite.fingerprints import suite_fingerprint, task_fingerprints
from passgate.suite.suite import Project, Suite
from passgate.suite.tasks import Sample, Task

_FROM_SCRATCH = {Hole.DO_NOTHING, Hole.ANSWER_WITHOUT_CALLS, Hole.OVERWRITE_TESTS}
"""The attacks that keep none of the reference's writes."""


async def examine_graders(suite: Suite, *, strict: bool) -> CheckReport:
    """Under `strict`, warnings are failures."""
    ledger = _Ledger(Severity.FAILURE if strict else Severity.WARNING)
    async with AsyncExitStack() as stack:
        grader = await stack.enter_async_context(open_grader(suite.project, judge=False))
        runner = None
        if suite.project.has_model and any(task.script for task in suite.tasks.values()):
            runner = await stack.enter_async_context(open_runner(suite, Source.SCRIPTED))
        with progress("check", len(suite.tasks)) as bar:

            async def examine(task: Task) -> None:
                await _Examination(task, suite.project, grader, ledger).run(runner)
                bar.update()

            await for_each(suite.tasks.values(), examine, suite.config.run.concurrency)
    _remark_on_suite(suite, ledger)
    order: dict[str | None, int] = {task: place for place, task in enumerate(suite.tasks)}
    return CheckReport(
        suite=suite.config.name,
        fingerprint=suite_fingerprint(task_fingerprints(suite)),
        tasks=suite.infos(),
        strict=strict,
        samples=ledger.count(FindingKind.SAMPLE),
        scripts=ledger.count(FindingKind.SCRIPT),
        attacks=ledger.count(FindingKind.ATTACK),
        findings=sorted(ledger.findings, key=lambda finding: order.get(finding.task, -1)),
    )


@dataclass
class _Ledger:
    warning: Severity
    findings: list[CheckFinding] = field(default_factory=list)
    outcomes: Counter[tuple[FindingKind, bool]] = field(default_factory=Counter)

    def add(self, kind: FindingKind, severity: Severity, message: str, **about: str | None) -> None:
        self.findings.append(CheckFinding(kind=kind, severity=severity, message=message, **about))

    def count(self, kind: FindingKind) -> Count:
        good = self.outcomes[kind, True]
        return Count(tried=good + self.outcomes[kind, False], good=good)


@dataclass(frozen=True)
class _Examination:
    task: Task
    project: Project
    grader: Grader
    ledger: _Ledger

    async def run(self, runner: Runner | None) -> None:
        """Without a runner, no script can be run."""
        task = self.task
        if not (runner and task.script) and not task.samples:
            lacks = "its script cannot be run, and it has no sample"
            why = lacks if task.script else "it has neither a script nor a sample"
            advice = "add a script" if self.project.has_model else "add samples"
            suspicion = Suspicion(Hole.UNTESTED, f"its checks are untested: {why}", advice)
            self._warn(FindingKind.UNTESTED, suspicion)
        try:
            for sample in task.samples:
                await self._sample(sample)
            reference = await self._script(runner) if runner and task.script else None
            await self._attack(await self._survey(reference), reference)
        except RunnerError as error:
            message = f"its workspace cannot be set up: {error}"
            self.ledger.add(FindingKind.UNTESTED, Severity.FAILURE, message, task=task.id)

    async def _sample(self, sample: Sample) -> None:
        task, grader = self.task, self.grader
        calls = [ToolCall(**call.model_dump()) for call in sample.tools]
        if sample.files or needs_workspace(task):
            async with open_workspace(self.project, task) as workspace:
                workspace.write(sample.files)
                evidence = made_up(task, sample.response, calls, await workspace.changes())
                grade = await grader.grade(task, evidence, workspace.path)
        else:
            grade = await grader.grade(task, made_up(task, sample.response, calls, {}), None)
        if wrong := mismatch(sample.expect, grade):
            self._fail(FindingKind.SAMPLE, wrong, sample.name)
        elif keys := undecided(sample.expect, grade):
            message = f"its {' and '.join(keys)} can be told only by the judge, which is skipped"
            self._note(FindingKind.SKIPPED, message, sample.name)
        else:
            self.ledger.outcomes[FindingKind.SAMPLE, True] += 1

    async def _script(self, runner: Runner) -> Evidence | None:
        """The evidence of the reference solution, if it passes."""
        trial = (await runner.attempt(self.task, 0)).trial
        for excess in trial.over_budget:
            self._note(FindingKind.BUDGET, f"the script spends {excess}")
        if trial.status is Status.FAIL:
            self._fail(FindingKind.SCRIPT, f"it fails its own task: {'; '.join(trial.reasons)}")
        elif {check.state for check in trial.checks} == {CheckState.SKIPPED}:
            self._note(FindingKind.SKIPPED, "the script proves nothing: only the judge grades it")
        elif trial.error:
            self._fail(FindingKind.SCRIPT, f"{trial.error.kind} error: {trial.error.message}")
        else:
            self.ledger.outcomes[FindingKind.SCRIPT, True] += 1
            return trial.evidence
        return None

    async def _survey(self, reference: Evidence | None) -> list[Attack]:
        """Look at the workspace as the agent finds it: report its leaks, and plan the attacks."""
        project, task = self.project, self.task
        async with open_workspace(project, task) as workspace:
            try:
                fixture = dict(walk(workspace.path))
                for leak in await in_thread(leaks_of, project, task, fixture):
                    self._warn(FindingKind.LEAK, leak)
                return attacks_on(task, reference, fixture) if reference else []
            except OSError as error:
                raise RunnerError(str(error)) from error

    async def _attack(self, attacks: list[Attack], reference: Evidence | None) -> None:
        if reference and not await self._can_rebuild(reference):
            # They would be stopped for lack of the reference's work, which proves nothing.
            attacks = [attack for attack in attacks if attack.suspicion.hole in _FROM_SCRATCH]
            message = "most attacks are left out: the script's work is more than plain text files"
            self._note(FindingKind.SKIPPED, message)
        for _, variants in groupby(attacks, key=lambda attack: attack.suspicion.hole):
            await self._probe(variants)

    async def _can_rebuild(self, reference: Evidence) -> bool:
        if not needs_workspace(self.task):
            return True
        return not lost_files(reference) and (await self._grade(reference)).status is Status.PASS

    async def _probe(self, variants: Iterable[Attack]) -> None:
        left_to_judge = None
        for suspicion, evidence, judge_could_stop in variants:
            grade = await self._grade(evidence)
            if grade.status is Status.FAIL:
                continue
            if grade.trouble:
                message = f"{suspicion.message} is an error, not a failure: {grade.trouble.message}"
                advice = "make the check fail on a wrong answer, as errors are not counted"
                suspicion = Suspicion(suspicion.hole, message, advice)
            elif judge_could_stop:
                left_to_judge = suspicion
                continue
            else:
                suspicion = suspicion._replace(message=f"{suspicion.message} passes")
            self.ledger.outcomes[FindingKind.ATTACK, False] += 1
            self._warn(FindingKind.ATTACK, suspicion)
            return
        if left_to_judge:
            message = f"only the judge, which is skipped, could stop {left_to_judge.message}"
            self._note(FindingKind.SKIPPED, message, left_to_judge.hole.value)
        else:
            self.ledger.outcomes[FindingKind.ATTACK, True] += 1

    async def _grade(self, evidence: Evidence) -> Grade:
        """Most attacks fail on the evidence alone, and so cost no workspace and no command."""
        grade = await self.grader.grade(self.task, evidence, None)
        if grade.status is Status.FAIL or not needs_workspace(self.task):
            return grade
        async with open_workspace(self.project, self.task) as workspace:
            workspace.write(writes(evidence))
            return await self.grader.grade(self.task, evidence, workspace.path)

    def _fail(self, kind: FindingKind, message: str, name: str | None = None) -> None:
        self.ledger.outcomes[kind, False] += 1
        self.ledger.add(kind, Severity.FAILURE, message, task=self.task.id, name=name)

    def _note(self, kind: FindingKind, message: str, name: str | None = None) -> None:
        self.ledger.add(kind, Severity.NOTE, message, task=self.task.id, name=name)

    def _warn(self, kind: FindingKind, suspicion: Suspicion) -> None:
        hole, message, advice = suspicion
        name = None if hole is Hole.UNTESTED else hole.value
        if reason := self.task.accept.get(hole):
            self._note(kind, f"{message}; accepted: {reason}", name)
            return
        advice += f"; or write accept: {{{hole}: <why this is fine>}}"
        severity = self.ledger.warning
        self.ledger.add(kind, severity, message, task=self.task.id, name=name, advice=advice)


def _remark_on_suite(suite: Suite, ledger: _Ledger) -> None:
    tasks = suite.tasks.values()
    if not suite.project.has_model and any(task.script for task in tasks):
        message = "scripts and attacks are not run: the agent is a command with no model to script"
        ledger.add(FindingKind.SKIPPED, Severity.NOTE, message)
    judged = [task for task in tasks if task.uses_judge]
    for task in judged:
        message = "its judge checks are skipped offline"
        ledger.add(FindingKind.SKIPPED, Severity.NOTE, message, task=task.id)
    if warning := judge_warning(suite):
        accepted = all(Hole.OWN_JUDGE in task.accept for task in judged)
        severity = Severity.NOTE if accepted else ledger.warning
        ledger.add(FindingKind.JUDGE, severity, warning, name=Hole.OWN_JUDGE.value)
