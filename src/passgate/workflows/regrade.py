"""Apply today's checks to the evidence in a run file, without calling the agent."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryFile

from passgate.errors import InputError, ProviderError, RunnerError
from passgate.grading import Grade, Grader, open_grader, over_budget
from passgate.grading.check import Spent, needs_workspace
from passgate.grading.grader import NO_WORKSPACE
from passgate.grading.quoting import listing
from passgate.grading.synthetic import lost_files, writes
from passgate.host.keys import guarding
from passgate.records import (
    CheckResult,
    CheckState,
    ErrorKind,
    Evidence,
    Run,
    RunHeader,
    RunSummary,
    Source,
    Status,
    Trial,
    TrialError,
)
from passgate.records.wording import count
from passgate.running.progress import progress
from passgate.running.scheduling import for_each
from passgate.running.setting_up import open_workspace
from passgate.running.summary import summarize
from passgate.storage.runfile import has_content, line_of, stream_run, write_run
from passgate.storage.scrubbing import scrub, secrets_of
from passgate.suite.fingerprints import (
    import_fingerprints,
    setup_fingerprints,
    suite_fingerprint,
    task_fingerprints,
)
from passgate.suite.suite import Suite
from passgate.suite.tasks import Task

_BATCH = 128
"""Trials whose evidence is in memory at one time."""


async def regrade(
    suite: Suite, path: Path, *, out: Path | None, live: bool, overwrite: bool = False
) -> RunSummary:
    """`live` lets the judge be asked. Nothing is written without `out`."""
    if out and has_content(out) and not overwrite:
        raise InputError(out, "the file exists; pass --overwrite to replace it")
    total = _count_trials(suite, path)
    header, stored = stream_run(path)
    suite = suite.run_from(header.source)
    slim: list[Trial] = []
    # The header comes first in the file and depends on every trial, so those wait on disk.
    with (
        guarding(secrets := secrets_of(suite)),
        TemporaryFile() as spool,
        progress("regrade", total) as bar,
    ):
        async with open_grader(suite.project, suite.tasks.values() if live else ()) as grader:
            regrader = _Regrader(suite, task_fingerprints(suite), header, grader, live, secrets)
            while batch := list(islice(stored, _BATCH)):
                trials = await regrader.batch(batch)
                spool.writelines(map(line_of, trials))
                slim += [trial.slim() for trial in trials]
                bar.update(len(trials))
        header = regrader.new_header()
        if out:
            spool.seek(0)
            write_run(out, header, map(Trial.model_validate_json, spool), overwrite=overwrite)
    return regrader.annotated(summarize(Run(header, slim), suite.config.gate))


def _count_trials(suite: Suite, path: Path) -> int:
    """Reads the whole file, so that a mistake in it is found before the judge is paid."""
    usable = Counter(
        trial.task in suite.tasks and trial.evidence is not None for trial in stream_run(path)[1]
    )
    if not usable[True]:
        raise InputError(path, "no trial in it has both evidence and a task of this suite")
    return usable.total()


@dataclass
class _Regrader:
    suite: Suite
    fingerprints: dict[str, str]
    header: RunHeader
    grader: Grader
    live: bool
    secrets: list[str]
    moves: Counter[tuple[Status, Status]] = field(default_factory=Counter)
    regraded: set[str] = field(default_factory=set)
    unapplied: dict[str, set[str]] = field(default_factory=dict)
    """By task: what of today's definition its trials do not reflect, and why."""

    async def batch(self, trials: list[Trial]) -> list[Trial]:
        results = list(trials)

        async def work(index: int) -> None:
            results[index] = await self._trial(trials[index])

        await for_each(range(len(trials)), work, self.suite.config.run.concurrency)
        return results

    def new_header(self) -> RunHeader:
        """A task that changed and was regraded only in part is comparable with neither version."""
        today, prints = self.fingerprints, dict(self.header.fingerprints.tasks)
        for task in self.regraded & prints.keys():
            whole = task not in self.unapplied or prints[task] == today[task]
            prints[task] = today[task] if whole else f"{prints[task]}-{today[task]}"
        imports = import_fingerprints(self.suite)
        whole_tasks = self.regraded - self.unapplied.keys()
        tasks = {
            task: info.model_copy(
                update={"imports": imports.get(task)} if task in whole_tasks else {}
            )
            for task, info in self.header.tasks.items()
        }
        header = self.header.model_copy(update={"tasks": tasks})
        if prints == header.fingerprints.tasks:
            return header
        update = {"tasks": prints, "suite": suite_fingerprint(prints)}
        return header.model_copy(
            update={"fingerprints": header.fingerprints.model_copy(update=update)}
        )

    def annotated(self, summary: RunSummary) -> RunSummary:
        changes = [
            f"{number:,} from {before} to {after}"
            for (before, after), number in sorted(self.moves.items())
            if before is not after
        ]
        regraded = count(self.moves.total(), "trial")
        notes = [f"Regraded {regraded}; changed: {', '.join(changes) or 'none'}."]
        if self.unapplied:
            notes.append(f"Checks could not be applied in {count(len(self.unapplied), 'task')}.")
        tasks = dict(summary.tasks)
        for task, remarks in self.unapplied.items():
            tasks[task] = tasks[task].model_copy(update={"skipped": sorted(remarks)})
        return summary.model_copy(update={"tasks": tasks, "notes": [*summary.notes, *notes]})

    @cached_property
    def _setups(self) -> dict[str, str]:
        return setup_fingerprints(self.suite)

    async def _trial(self, old: Trial) -> Trial:
        task = self.suite.tasks.get(old.task)
        if _was_cut_short(old):
            return old
        if task is None or old.evidence is None:
            self._remark(old, f"all checks: {'no evidence is stored' if task else 'no such task'}")
            return old
        edited = self.header.fingerprints.tasks.get(task.id) != self.fingerprints[task.id]
        setup = self.header.info(task.id).setup
        # Where it is unknown, any edit may have been to the setup.
        outdated = setup != self._setups[task.id] if setup else edited
        if outdated:
            self._remark(
                old, "the new prompt, user or fixture: the stored evidence answers an earlier one"
            )
        grade = await self._grade(task, old, old.evidence)
        if grade.trouble and grade.trouble.fatal:
            raise ProviderError(grade.trouble.message, fatal=True)
        fields = grade.fields(old.agent_failure)
        fields["over_budget"] = over_budget(task, old.evidence, old.usage, old.duration or 0)
        self.regraded.add(task.id)
        self.moves[old.status, fields["status"]] += 1
        return scrub(old.model_copy(update=fields), self.secrets)

    async def _grade(self, task: Task, old: Trial, evidence: Evidence) -> Grade:
        obstacle, spent = NO_WORKSPACE, Spent(old.usage, old.duration or 0)
        grade = partial(self.grader.grade, task, evidence, judge=not old.agent_failure, spent=spent)
        if needs_workspace(task) and (lost := lost_files(evidence)):
            obstacle = f"the run file does not hold the content of {listing(lost)}"
        elif needs_workspace(task):
            try:
                async with open_workspace(self.suite.project, task) as workspace:
                    workspace.write(writes(evidence))
                    found = await grade(workspace.path, worker=workspace.worker)
                    return self._completed(task, found, old, obstacle)
            except RunnerError as error:
                obstacle = f"the workspace cannot be rebuilt: {error}"
        return self._completed(task, await grade(None), old, obstacle)

    def _completed(self, task: Task, grade: Grade, old: Trial, obstacle: str) -> Grade:
        """A check that cannot be applied must not turn a failure into a pass."""
        checks, trouble = [], grade.trouble
        both = _with_earlier(grade.checks, old.checks)
        for (_, written), (check, earlier) in zip(task.checks(), both, strict=True):
            # With --live, the judge is skipped only where its answer could change nothing.
            if check.state is CheckState.SKIPPED and not (written.uses_judge and self.live):
                judged = written.is_paid and not self.live
                cause = "it is skipped without --live" if judged else obstacle
                remark = f"{check.type}: {cause}"
                if earlier and earlier.state in (CheckState.HELD, CheckState.FAILED):
                    check, remark = earlier, f"{remark}; its earlier result is kept"
                elif self.header.source is Source.LIVE or not judged:
                    trouble = trouble or TrialError(kind=ErrorKind.GRADER, message=remark)
                self._remark(old, remark)
            checks.append(check)
        return replace(grade, checks=checks, trouble=trouble)

    def _remark(self, trial: Trial, remark: str) -> None:
        self.unapplied.setdefault(trial.task, set()).add(remark)


def _was_cut_short(trial: Trial) -> bool:
    """By the provider or the runner. The judge's provider fails only once grading has begun."""
    if trial.status is not Status.ERROR or trial.checks:
        return False
    return trial.error is None or trial.error.kind is not ErrorKind.GRADER


def _with_earlier(
    checks: Iterable[CheckResult], stored: Iterable[CheckResult]
) -> Iterator[tuple[CheckResult, CheckResult | None]]:
    """Checks have no names, so the n-th of a type and aspect stands for the n-th before."""
    unused = list(stored)
    for check in checks:
        alike = (each for each in unused if (each.aspect, each.type) == (check.aspect, check.type))
        if earlier := next(alike, None):
            unused.remove(earlier)
        yield check, earlier
