"""The base agent: the agent of the commit that a change starts from, run from a copy of it."""

from collections.abc import Collection, Mapping
from contextlib import AsyncExitStack, suppress
from dataclasses import replace

from passgate.agents.building import build_copy
from passgate.errors import GitError, InputError, UsageError
from passgate.gating.aligned import Aligned
from passgate.gating.candidate import Candidate
from passgate.gating.commit_copy import copy_of, share_ignored
from passgate.gating.driver import Driver, execute_reusing
from passgate.gating.proof import Doubt, prove
from passgate.gating.reuse import Reusable
from passgate.gating.stored import history
from passgate.gating.twins import following, run_twins
from passgate.grading import CHECKS
from passgate.host.keys import guarding
from passgate.records import (
    Code,
    ErrorKind,
    Finding,
    Plan,
    Recording,
    Run,
    RunHeader,
    RunSummary,
    Source,
    Trial,
    Usage,
)
from passgate.running.allowance import Allowance
from passgate.running.execution import Job, Load, OpenRun, no_recordings, open_run
from passgate.running.replay import replay
from passgate.running.runfile import Output, has_content, stream_run
from passgate.running.runner import TrialResult, open_runner
from passgate.running.scrubbing import secrets_of
from passgate.running.suites import header_for
from passgate.running.summary import summarize
from passgate.stats.batches import Batches
from passgate.stats.measures import Tallies
from passgate.stats.twins import Twins
from passgate.suite.endpoints import address_digest, model_overrides
from passgate.suite.loading import load_suite
from passgate.suite.model_config import Api
from passgate.suite.suite import Project, Suite

# Its run file holds four kinds of trial, which their numbers keep apart.
_AS_DEFINED, _FOR_DRIFT, _AS_RECORDED, _AS_TWIN = 0, 1_000_000, 2_000_000, 3_000_000


class BaseAgent:
    """Nothing is set up until `open` is called, as most changes never need it."""

    def __init__(
        self,
        suite: Suite,
        commit: str,
        baseline: Aligned,
        output: Output,
        allowance: Allowance,
        resources: AsyncExitStack,
        reusable: Reusable,
    ) -> None:
        self._reusable = reusable
        self._candidate: Candidate | None = None
        self._suite = suite
        self._commit = commit
        self._baseline = baseline
        self._output = output
        self._allowance = allowance.for_another_agent()
        self._resources = resources
        self._run: OpenRun | None = None
        self._judging: list[Usage | None] = []
        self._problem: str | None = None

    async def open(self) -> bool:
        if not (self._run or self._problem):
            try:
                await self._open()
            except InputError:
                raise
            except UsageError as error:
                self._problem = f"The base commit's agent cannot be run: {error}."
        return self._run is not None

    async def measure(self, tasks: Collection[str]) -> Run:
        """As many trials as a baseline has, of the tasks as they are defined now."""
        assert self._run
        return await self._fixed_trials(self._run, tasks, _AS_DEFINED)

    async def measure_as_recorded(self, tasks: Collection[str]) -> Run:
        """As many trials as a baseline has, of the tasks as the baseline's commit defines them."""
        assert self._run
        suite = self._as_recorded(tasks)
        async with open_runner(suite, self._run.runner.source, agent=self._project) as runner:
            run = replace(self._run, suite=suite, runner=runner)
            return await self._fixed_trials(run, suite.tasks, _AS_RECORDED)

    async def replayed(self, tasks: Collection[str]) -> list[Trial]:
        """The baseline's recordings of these tasks, run through it at no cost."""
        recordings = self._baseline.best_recordings(tasks)
        if not recordings or not await self.open():
            return []
        results = await replay(self._suite.only(tasks), recordings, agent=self._project)
        return [each.trial for each in results.values() if not each.difference]

    async def drive(self, check: Batches, candidate: Candidate) -> None:
        self._candidate = candidate
        await self._driver.drive(check)

    async def twins(self, tasks: Collection[str], candidate: Candidate) -> Twins | Finding:
        assert self._run
        tried = {task: candidate.tried(task) for task in tasks}
        twins = await run_twins(self._run, tried, _AS_TWIN)
        if stop := self._allowance.stop:
            capped = Finding.of(Code.CAP_REACHED, reason=stop.reason)
            return Finding.of(Code.BASE_AGENT_UNGRADED) if stop.outage else capped
        return twins

    async def prove(self, live: Tallies) -> Doubt | None:
        """For the tasks on which it fell to the counts `live`. None is a proof."""
        baseline = self._baseline
        if not baseline.recordings:
            return Doubt("no-recordings")
        recorded = baseline.run.header.address
        if recorded is None and model_overrides(self._project.environ).keys() & {"api", "base_url"}:
            return Doubt("unknown-provider")
        if recorded not in (None, address_digest(self._project.config.model)):
            return Doubt("other-provider")
        edited = live.keys() & baseline.changes.changed
        suites = [self._suite.only(live.keys() - edited), self._as_recorded(edited)]
        if sum(len(suite.tasks) for suite in suites) < len(live):
            return Doubt("replay-failed")

        async def once(recordings: Mapping[str, Recording]) -> dict[str, TrialResult]:
            results: dict[str, TrialResult] = {}
            for suite in suites:
                # Replayed, harm that only the judge sees or that a service does would go unseen.
                results |= await replay(suite, recordings, agent=self._project, proof=True)
            self._judging += (each.trial.judge_usage for each in results.values())
            return results

        alpha = self._suite.config.gate.alpha
        return await prove(baseline.tallies, live, baseline.best_recordings(live), once, alpha)

    def unreachable(self, run: Run) -> set[str]:
        """The tasks on which the provider failed it. A model that it retired is no outage."""
        ours, theirs = self._project.config, self._suite.config
        differs = (ours.model, ours.providers) != (theirs.model, theirs.providers)

        def retired(trial: Trial, message: str) -> bool:
            own = (
                use.name
                for use in trial.models
                if use.provider or not (ours.model and ours.model.name)
            )
            return differs or any(name and name in message for name in own)

        return {
            trial.task
            for trial in run.trials
            if trial.error and trial.error.kind is ErrorKind.PROVIDER
            if not (trial.error.fatal and retired(trial, trial.error.message))
        }

    def notes(self) -> list[str]:
        """Why it could not be run, or was stopped."""
        stop = self._allowance.stop
        if stop and stop.outage:
            return [f"The provider refuses the base commit's agent. {stop.detail}"]
        return [self._problem] if self._problem else self._allowance.why_stopped()

    def summary(self) -> RunSummary | None:
        if not self._run:
            return None
        found = summarize(self._run.journal.run, self._suite.config.gate)
        spent = {"usage": found.usage, "paid": found.paid}
        return found.model_copy(
            update={key: Usage.total([each, *self._judging]) for key, each in spent.items()}
        )

    async def _open(self) -> None:
        recorded = self._baseline.run.header
        copy = self._resources.enter_context(copy_of(self._suite.project, self._commit))
        self._copies = {self._commit: copy}
        if not copy.config.agent.is_started_here:
            raise UsageError(
                "its service has no `start`, so only the one that is running can be reached"
            )
        self._project = _with_model(copy, recorded)
        with guarding(secrets_of(self._suite, self._project)):
            await build_copy(self._project, self._suite.project)
        share_ignored(self._project)
        header = header_for(self._suite, recorded.source, Plan(sequential=True)).model_copy(
            update={
                "commit": self._commit,
                "model": recorded.model,
                "variant": None,
                "reused_from": self._reusable.identity,
            }
        )
        output = self._output.for_base()
        if output.resume and has_content(output.path):
            found = stream_run(output.path)[0]
            same = ("commit", "model", "reused_from")
            if any(getattr(found, key) != getattr(header, key) for key in same):
                output = Output(output.path, overwrite=True)
        self._run = await self._resources.enter_async_context(
            open_run(self._suite, header, output, self._allowance, agent=self._project)
        )
        self._driver = Driver(self._run, "base agent", self._following, _FOR_DRIFT)

    def _following(self, task: str, slot: int, retest: bool) -> Load | None:
        """It goes live where the change's trials did, and runs fresh once it has had more."""
        tried = self._candidate.tried(task) if self._candidate else []
        return following(tried[slot]) if slot < len(tried) else None

    async def _fixed_trials(self, run: OpenRun, tasks: Collection[str], first: int) -> Run:
        trials = self._suite.config.baseline.trials
        recordings = self._reusable.recording if first == _AS_DEFINED else no_recordings
        jobs = [
            Job(run, task, first + number, recording=recordings(task, number))
            for number in range(trials)
            for task in tasks
        ]
        await execute_reusing(jobs, "base agent")
        header = run.journal.header.model_copy(
            update={"plan": Plan(tasks=list(tasks), trials=trials)}
        )
        return Run(header, [job.trial for job in jobs if job.trial])

    def _as_recorded(self, tasks: Collection[str]) -> Suite:
        """Edited tasks as the baseline's commit defines them, as far as it can be read."""
        project = self._suite.project
        commit = self._baseline.run.header.commit or self._commit
        if tasks:
            with suppress(UsageError, GitError):
                if commit not in self._copies:
                    copy = copy_of(project, history(project, fetch=True).resolve(commit))
                    self._copies[commit] = self._resources.enter_context(copy)
                return load_suite(self._copies[commit], CHECKS).only(tasks)
        return self._suite.only(())


def _with_model(project: Project, recorded: RunHeader) -> Project:
    """The EVAL_ variables are this run's, and a new model in them is part of the change."""
    config, model = project.config, recorded.model
    chose_its_own = recorded.source is Source.LIVE and recorded.configured is not None
    if not (config.model and (model or chose_its_own)):
        return project
    if model and model.api and Api(model.api) is not config.model.api:
        raise UsageError(f"the baseline ran on {model.api}, and only {config.model.api} is set up")
    named = config.model.model_copy(update={"name": model and model.name})
    return replace(project, config=config.model_copy(update={"model": named}))
