"""The base agent: the agent of the commit that a change starts from, run from a copy of it."""

from collections.abc import Collection
from contextlib import AsyncExitStack, suppress
from dataclasses import replace

from passgate.blame.refusals import NO_SUCH_MODEL
from passgate.errors import GitError, InputError, UsageError
from passgate.gating.aligned import Aligned
from passgate.gating.commit_copy import copy_of
from passgate.gating.learning import learn_in_place
from passgate.gating.other_agent import agent_of
from passgate.gating.stored import commits_of
from passgate.grading import CHECKS
from passgate.records import Plan, Purpose, RunSummary, Source, Trial, Usage
from passgate.running.allowance import Allowance
from passgate.running.execution import OpenRun, open_run
from passgate.running.outcomes import outcome_of
from passgate.running.replaying import replay
from passgate.running.runner import Runner, open_runner
from passgate.running.suites import header_for
from passgate.running.summary import summarize
from passgate.stats.trials import Outcome, Slot
from passgate.storage.runfile import Output, has_content, stream_run
from passgate.suite.endpoints import address_digest, model_overrides
from passgate.suite.loading import load_suite
from passgate.suite.suite import Suite


class BaseAgent:
    """Nothing is set up until `prepare` is called, as most changes never need it."""

    def __init__(
        self,
        suite: Suite,
        commit: str,
        baseline: Aligned,
        output: Output,
        allowance: Allowance,
        resources: AsyncExitStack,
        reused_from: str | None,
        *,
        record: bool = False,
    ) -> None:
        self._suite = suite
        self._commit = commit
        self._baseline = baseline
        self._output = output
        self._allowance = allowance.for_another_agent()
        self._resources = resources
        self._reused_from = reused_from
        self._record = record
        self._run: OpenRun | None = None
        self._former: OpenRun | None = None
        self._replays: dict[bool, tuple[Suite, Runner]] = {}
        """For the tasks that are edited, and for the others."""
        self._judging: list[Usage | None] = []
        self._problem: str | None = None

    async def prepare(self, slots: Collection[Slot]) -> None:
        if not (self._run or self._problem):
            try:
                await self._open()
            except InputError:
                raise
            except UsageError as error:
                self._problem = f"The base commit's agent cannot be run: {error}."
        if not self._run:
            return
        if not self._former and any(slot.purpose is Purpose.FORMER for slot in slots):
            suite = self._former_suite()
            runner = await self._runner(suite, self._run.runner.source)
            self._former = replace(self._run, suite=suite, runner=runner)
        edited = self._baseline.changes.changed
        proven = {slot.task in edited for slot in slots if slot.purpose is Purpose.PROOF}
        for is_edited in () if self._why_unprovable() else proven - self._replays.keys():
            suite = self._former_suite() if is_edited else self._suite
            self._replays[is_edited] = suite, await self._runner(suite, Source.REPLAY)

    def run_for(self, slot: Slot) -> OpenRun | None:
        return self._former if slot.purpose is Purpose.FORMER else self._run

    async def replay(self, slot: Slot) -> Outcome:
        """It asks the judge and calls services, as harm that only they show would go unseen."""
        if why := self._why_unprovable():
            return Outcome(None, doubt=why)
        recordings = self._baseline.recordings_of(slot.task)
        # One that was cut short would differ at its end, whatever the agent.
        if not (whole := [each for each in recordings if not each.cut]):
            return Outcome(None, doubt="no-recordings")
        suite, runner = self._replays[slot.task in self._baseline.changes.changed]
        if slot.task not in suite.tasks:
            return Outcome(None)
        packed = whole[slot.round % len(whole)]
        result = await replay(runner, suite.tasks[slot.task], packed.unpack_among(recordings))
        self._judging.append(result.trial.judge_usage)
        self._allowance.charge_for(result.trial.judge_usage)
        difference = result.difference or result.shortfall
        return outcome_of(result.trial)._replace(
            recorded=packed.status,
            doubt="requests-differ" if difference else "",
            detail=difference or "; ".join(result.trial.reasons),
        )

    async def learn(self) -> None:
        """What varies in the recordings of its trials."""
        if self._run:
            await learn_in_place(self._suite, self._run.journal.path, self._project)

    def has_lost_its_model(self, trial: Trial) -> bool:
        """A provider that has retired a model has no outage."""
        if not (trial.error and (trial.error.fatal or NO_SUCH_MODEL in trial.error.message)):
            return False
        ours, theirs = self._project.config, self._suite.config
        own = (e.name for e in trial.models if e.provider or not (ours.model and ours.model.name))
        is_named = any(name and name in trial.error.message for name in own)
        return is_named or (ours.model, ours.providers) != (theirs.model, theirs.providers)

    def notes(self) -> list[str]:
        """Why it could not be run, or was stopped."""
        stop = self._allowance.stop
        if stop and stop.outage:
            return [f"The provider refuses the base commit's agent. {stop.detail}"]
        return [self._problem] if self._problem else self._allowance.why_stopped()

    def summary(self) -> RunSummary | None:
        if not self._run:
            return None
        run = self._run.journal.run
        # Whatever they were run for, a report counts them alike.
        alike = [
            each.model_copy(update={"purpose": Purpose.ROUND, "round": None, "attempt": 0})
            for each in run.trials
        ]
        found = summarize(replace(run, trials=alike), self._suite.config.gate)
        spent = {"usage": found.usage, "paid": found.paid}
        return found.model_copy(
            update={key: Usage.total([each, *self._judging]) for key, each in spent.items()}
        )

    async def _open(self) -> None:
        recorded = self._baseline.run.header
        opening = agent_of(self._suite, self._commit, recorded)
        self._project = await self._resources.enter_async_context(opening)
        same = {"commit": self._commit, "model": recorded.model, "reused_from": self._reused_from}
        header = header_for(self._suite, recorded.source, Plan(sequential=True))
        header = header.model_copy(update=same | {"variant": None})
        output = self._output.for_base()
        if output.resume and has_content(output.path):
            found, gate = (stream_run(each.path)[0] for each in (output, self._output))
            # An earlier gate with the same --out may have left it.
            is_older = bool(found.created and gate.created and found.created < gate.created)
            if is_older or any(getattr(found, key) != value for key, value in same.items()):
                output = Output(output.path, overwrite=True)
        self._run = await self._resources.enter_async_context(
            open_run(
                self._suite,
                header,
                output,
                self._allowance,
                agent=self._project,
                record=self._record,
            )
        )

    async def _runner(self, suite: Suite, source: Source) -> Runner:
        opening = open_runner(suite, source, agent=self._project, proof=source is Source.REPLAY)
        return await self._resources.enter_async_context(opening)

    def _why_unprovable(self) -> str | None:
        if not self._run:
            return "replay-failed"
        if not self._baseline.recordings:
            return "no-recordings"
        recorded = self._baseline.run.header.address
        if recorded is None and model_overrides(self._project.environ).keys() & {"api", "base_url"}:
            return "unknown-provider"
        is_same = recorded in (None, address_digest(self._project.config.model))
        return None if is_same else "other-provider"

    def _former_suite(self) -> Suite:
        """The edited tasks as the baseline's commit defines them, as far as it can be read."""
        project, copy = self._suite.project, self._project
        commit = self._baseline.run.header.commit or self._commit
        with suppress(UsageError, GitError):
            if commit != self._commit:
                then = copy_of(project, commits_of(project, fetch=True).resolve(commit))
                copy = self._resources.enter_context(then)
            return load_suite(copy, CHECKS).only(self._baseline.changes.changed)
        return self._suite.only(())
