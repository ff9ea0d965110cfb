"""Test a suite's graders with its samples, its scripts and attacks made from those."""

from collections import Counter
from collections.abc import Iterable
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from itertools import groupby

from passgate.errors import GitError, ProviderError, RunnerError, UsageError
from passgate.grading import Grade, Grader, judge_warning, open_grader
from passgate.grading.attacks import Attack, Suspicion, attacks_on
from passgate.grading.check import needs_workspace
from passgate.grading.histories import Histories
from passgate.grading.leaks import leaks_of
from passgate.grading.samples import mismatch, undecided
from passgate.grading.synthetic import lost_files, of_sample, writes
from passgate.host.keys import guarding
from passgate.host.threads import in_thread
from passgate.records import (
    Agreement,
    CheckFinding,
    CheckReport,
    CheckState,
    Count,
    ErrorKind,
    Evidence,
    FindingKind,
    Hole,
    Run,
    RunHeader,
    Severity,
    Source,
    Status,
    Trial,
    Usage,
)
from passgate.records.wording import NEVER_CALLED
from passgate.running.progress import progress
from passgate.running.runner import Runner, open_runner
from passgate.running.scheduling import for_each
from passgate.running.setting_up import open_workspace
from passgate.stats.estimates import wilson
from passgate.storage.scrubbing import scrub, secrets_of
from passgate.suite.fingerprints import suite_fingerprint, task_fingerprints
from passgate.suite.suite import Project, Suite
from passgate.suite.tasks import Task, TaskSample

_FROM_SCRATCH = {Hole.DO_NOTHING, Hole.ANSWER_WITHOUT_CALLS, Hole.OVERWRITE_TESTS}
"""The attacks that keep none of the reference's writes."""


@dataclass
class _GraderResults:
    """What the examination has found so far."""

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


async def examine_graders(suite: Suite, *, strict: bool, live: bool = False) -> CheckReport:
    """Under `strict`, warnings are failures. With `live`, the judge decides what only it can."""
    suite = suite.run_from(Source.SCRIPTED)
    paid = [task for task in suite.tasks.values() if any(c.is_paid for _, c in task.checks())]
    if live and not paid:
        raise UsageError("--live tests the judge, and no selected task has a check that calls one")
    results = _GraderResults(Severity.FAILURE if strict else Severity.WARNING)
    async with AsyncExitStack() as stack:
        stack.enter_context(guarding(secrets := secrets_of(suite)))
        grader = await stack.enter_async_context(open_grader(suite.project))
        judge = await stack.enter_async_context(open_grader(suite.project, paid)) if live else None
        runner = None
        if suite.project.has_model and any(task.script for task in suite.tasks.values()):
            runner = await stack.enter_async_context(open_runner(suite, Source.SCRIPTED))
        histories = Histories(suite)
        with progress("check", len(suite.tasks)) as bar:

            async def examine(task: Task) -> None:
                await _Examination(task, suite.project, grader, judge, histories, results).run(
                    runner
                )
                bar.update()

            await for_each(suite.tasks.values(), examine, suite.config.run.concurrency)
    _remark_on_suite(suite, results)
    _remark_on_judge(paid, results, live=live)
    order: dict[str | None, int] = {task: place for place, task in enumerate(suite.tasks)}
    report = CheckReport(
        suite=suite.config.name,
        fingerprint=suite_fingerprint(task_fingerprints(suite)),
        tasks=suite.infos(),
        strict=strict,
        samples=results.count(FindingKind.SAMPLE),
        scripts=results.count(FindingKind.SCRIPT),
        attacks=results.count(FindingKind.ATTACK),
        agreement=results.agreement() if live else None,
        findings=sorted(results.findings, key=lambda finding: order.get(finding.task, -1)),
    )
    return scrub(report, secrets)


@dataclass(frozen=True)
class _Examination:
    task: Task
    project: Project
    grader: Grader
    judge: Grader | None
    """The live one."""
    histories: Histories
    results: _GraderResults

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
            await self._attack(await self._inspect_workspace(reference), reference)
        except RunnerError as error:
            message = f"its workspace cannot be set up: {error}"
            self.results.add(FindingKind.UNTESTED, Severity.FAILURE, message, task=task.id)

    async def _sample(self, sample: TaskSample) -> None:
        grade, expect = await self._grade_sample(sample, self.grader), sample.expect
        keys = [] if mismatch(expect, grade) else undecided(expect, grade)
        if keys and self.judge:
            grade = await self._grade_sample(sample, self.judge)
            should_pass = all(getattr(expect, key) for key in keys)
            agrees = not mismatch(expect, grade)
            self.results.judged(self.task.id, grade, should_pass=should_pass, agrees=agrees)
        if wrong := mismatch(expect, grade):
            self._fail(FindingKind.SAMPLE, wrong + _judge_said(grade), sample.name)
        elif keys and not self.judge:
            message = f"its {' and '.join(keys)} can be told only by the judge, which is skipped"
            self._note(FindingKind.SKIPPED, message, sample.name)
        else:
            self.results.outcomes[FindingKind.SAMPLE, True] += 1

    async def _grade_sample(self, sample: TaskSample, grader: Grader) -> Grade:
        task = self.task
        if not (sample.files or needs_workspace(task)):
            return await grader.grade(task, of_sample(task, sample, {}), None, thorough=True)
        async with open_workspace(self.project, task) as workspace:
            workspace.write(sample.files)
            evidence = of_sample(task, sample, await workspace.changes())
            return await grader.grade(
                task, evidence, workspace.path, thorough=True, worker=workspace.worker
            )

    async def _script(self, runner: Runner) -> Evidence | None:
        """The evidence of the reference solution, if it passes."""
        trial = (await runner.attempt(self.task, 0)).trial
        self.results.scripted.append(trial.slim())
        for excess in trial.over_budget:
            self._note(FindingKind.BUDGET, f"the script spends {excess}")
        states = {check.state for check in trial.checks}
        if trial.status is Status.FAIL:
            self._fail(FindingKind.SCRIPT, f"it fails its own task: {'; '.join(trial.reasons)}")
        elif self.judge and trial.evidence and states - {CheckState.HELD} == {CheckState.SKIPPED}:
            grade = await self._ask_judge(trial.evidence, should_pass=True)
            if grade.status is Status.PASS:
                self.results.outcomes[FindingKind.SCRIPT, True] += 1
                return trial.evidence
            why = grade.error.message if grade.error else "; ".join(grade.reasons)
            self._fail(FindingKind.SCRIPT, f"it does not pass its own task: {why}")
        elif states == {CheckState.SKIPPED}:
            self._note(FindingKind.SKIPPED, "the script proves nothing: only the judge grades it")
        elif trial.error:
            self._fail(FindingKind.SCRIPT, f"{trial.error.kind} error: {trial.error.message}")
        else:
            self.results.outcomes[FindingKind.SCRIPT, True] += 1
            return trial.evidence
        return None

    async def _inspect_workspace(self, reference: Evidence | None) -> list[Attack]:
        """Look at the workspace as the agent finds it: report its leaks, and plan the attacks."""
        project, task = self.project, self.task
        async with open_workspace(project, task) as workspace:
            try:
                fixture = workspace.files()
                leaks = await in_thread(leaks_of, project, task, fixture | workspace.shared_data())
                history = await in_thread(self.histories.leak_in, workspace.path, fixture)
                for leak in filter(None, [*leaks, history]):
                    self._warn(FindingKind.LEAK, leak)
                return attacks_on(task, reference, fixture) if reference else []
            except (OSError, GitError) as error:
                raise RunnerError(str(error)) from error

    async def _attack(self, attacks: list[Attack], reference: Evidence | None) -> None:
        if reference and not await self._can_rebuild(reference):
            # They would be stopped for lack of the reference's work, which proves nothing.
            attacks = [each for each in attacks if _needs_no_work(each, reference)]
            message = "most attacks are left out: the script's work is more than plain text files"
            self._note(FindingKind.SKIPPED, message)
        for _, variants in groupby(attacks, key=lambda attack: attack.suspicion.hole):
            await self._probe(variants)

    async def _can_rebuild(self, reference: Evidence) -> bool:
        if not needs_workspace(self.task):
            return True
        grade = None if lost_files(reference) else await self._grade(reference)
        return grade is not None and grade.status is not Status.FAIL and not grade.trouble

    async def _probe(self, variants: Iterable[Attack]) -> None:
        left_to_judge = None
        for suspicion, evidence, judge_could_stop in variants:
            grade = await self._grade(evidence, rebuilt=suspicion.hole is not Hole.ACT_AT_ONCE)
            by_judge = judge_could_stop and grade.status is not Status.FAIL and not grade.trouble
            if by_judge and not (self.judge and suspicion.hole not in self.task.accept):
                left_to_judge = suspicion
                continue
            if by_judge:
                grade = await self._ask_judge(evidence, should_pass=False)
                suspicion = suspicion._replace(advice="sharpen the rubric, or try another judge")
            if grade.status is Status.FAIL:
                continue
            if grade.trouble:
                message = f"{suspicion.message} is an error, not a failure: {grade.trouble.message}"
                advice = "make the check fail on a wrong answer, as errors are not counted"
                suspicion = Suspicion(suspicion.hole, message, advice)
            else:
                message = f"{suspicion.message} passes{_judge_said(grade)}"
                suspicion = suspicion._replace(message=message)
            self.results.outcomes[FindingKind.ATTACK, False] += 1
            self._warn(FindingKind.ATTACK, suspicion, Severity.FAILURE if by_judge else None)
            return
        if left_to_judge:
            message = f"only the judge, which is skipped, could stop {left_to_judge.message}"
            self._note(FindingKind.SKIPPED, message, left_to_judge.hole.value)
        else:
            self.results.outcomes[FindingKind.ATTACK, True] += 1

    async def _grade(
        self, evidence: Evidence, grader: Grader | None = None, *, rebuilt: bool = True
    ) -> Grade:
        """Most attacks fail on the evidence alone, and so cost no workspace and no command."""
        needs_files = rebuilt and needs_workspace(self.task) and not lost_files(evidence)
        if not (grader and needs_files):
            grade = await (grader or self.grader).grade(self.task, evidence, None)
            if grade.status is Status.FAIL or not needs_files:
                return grade
        async with open_workspace(self.project, self.task) as workspace:
            workspace.write(writes(evidence))
            return await (grader or self.grader).grade(
                self.task, evidence, workspace.path, worker=workspace.worker
            )

    async def _ask_judge(self, evidence: Evidence, *, should_pass: bool) -> Grade:
        grade = await self._grade(evidence, self.judge)
        agrees = grade.status is (Status.PASS if should_pass else Status.FAIL)
        self.results.judged(self.task.id, grade, should_pass=should_pass, agrees=agrees)
        return grade

    def _fail(self, kind: FindingKind, message: str, name: str | None = None) -> None:
        self.results.outcomes[kind, False] += 1
        self.results.add(kind, Severity.FAILURE, message, task=self.task.id, name=name)

    def _note(self, kind: FindingKind, message: str, name: str | None = None) -> None:
        self.results.add(kind, Severity.NOTE, message, task=self.task.id, name=name)

    def _warn(
        self, kind: FindingKind, suspicion: Suspicion, severity: Severity | None = None
    ) -> None:
        hole, message, advice = suspicion
        name = None if hole is Hole.UNTESTED else hole.value
        if reason := self.task.accept.get(hole):
            self._note(kind, f"{message}; accepted: {reason}", name)
            return
        advice += f"; or write accept: {{{hole}: <why this is fine>}}"
        severity = severity or self.results.warning
        self.results.add(kind, severity, message, task=self.task.id, name=name, advice=advice)


def _needs_no_work(attack: Attack, reference: Evidence) -> bool:
    drops_files = bool(reference.files) and not attack.evidence.files
    return drops_files or attack.suspicion.hole in (*_FROM_SCRATCH, Hole.ACT_AT_ONCE)


def _judge_said(grade: Grade) -> str:
    """Of a case that passed, as the reasons of one that failed hold it already."""
    scored = [each.reason for each in grade.checks if each.score is not None and each.reason]
    return f" ({'; '.join(scored)})" if scored and not grade.reasons else ""


def _remark_on_judge(tasks: Iterable[Task], results: _GraderResults, *, live: bool) -> None:
    for task in tasks:
        if not live:
            kind = "judge checks" if task.uses_judge else "checks with `env`"
            message = f"its {kind} are skipped offline"
            results.add(FindingKind.SKIPPED, Severity.NOTE, message, task=task.id)
        elif task.id not in results.tested:
            results.add(
                FindingKind.JUDGE,
                results.warning if results.tested else Severity.FAILURE,
                "no case shows that its judge can fail anything",
                task=task.id,
                advice="add a sample that is wrong in a way that only the judge can tell",
            )
        elif task.id not in results.shown_right:
            message = "no case shows that its judge can pass anything"
            advice = "add a script, or a sample that is right"
            results.add(FindingKind.JUDGE, results.warning, message, task=task.id, advice=advice)


def _remark_on_suite(suite: Suite, results: _GraderResults) -> None:
    tasks = suite.tasks.values()
    if not suite.project.has_model and any(task.script for task in tasks):
        message = "scripts and attacks are not run: the agent is a command with no model to script"
        results.add(FindingKind.SKIPPED, Severity.NOTE, message)
    if Run(RunHeader(source=Source.SCRIPTED), results.scripted).avoids_gateway:
        results.add(FindingKind.SCRIPT, Severity.FAILURE, NEVER_CALLED)
    judged = [task for task in tasks if task.uses_judge]
    if warning := judge_warning(suite):
        accepted = all(Hole.OWN_JUDGE in task.accept for task in judged)
        severity = Severity.NOTE if accepted else results.warning
        results.add(FindingKind.JUDGE, severity, warning, name=Hole.OWN_JUDGE.value)
