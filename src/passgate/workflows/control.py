"""Fresh trials of the base commit's agent: on changed tasks, and to tell drift from harm."""

from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field

from passgate.errors import InputError, UsageError
from passgate.records import (
    Decision,
    Plan,
    Run,
    RunHeader,
    RunSummary,
    Source,
    Status,
    Tally,
    Trial,
    Verdict,
)
from passgate.records.wording import in_task
from passgate.running.allowance import Allowance
from passgate.running.execution import Job, OpenRun, execute, open_run
from passgate.running.runfile import Output
from passgate.running.summary import summarize, tallies
from passgate.suite.suite import Suite
from passgate.workflows.base_agent import base_agent, changed_surroundings
from passgate.workflows.driving import drive
from passgate.workflows.stored import history
from passgate.workflows.suites import header_for

DRIFT_NUMBERS = 1_000_000
"""Drift trials are numbered from here, apart from those that stand in for the baseline."""


@dataclass
class Control:
    """The base agent is set up only if it turns out to be needed."""

    suite: Suite
    base: str | None
    baseline: RunHeader
    output: Output
    """The candidate's; the control's trials go to a file beside it."""
    allowance: Allowance
    resources: AsyncExitStack
    notes: list[str] = field(default_factory=list)
    _lane: OpenRun | None = None

    async def remeasure(self, tasks: Sequence[str]) -> dict[str, Tally]:
        """A baseline for the new definitions of changed tasks; empty if there can be none."""
        lane = await self._open("Changed tasks were not compared") if tasks else None
        if lane is None:
            return {}
        numbers = range(self.suite.config.baseline.trials)
        jobs = [Job(lane, task, number) for number in numbers for task in tasks]
        await execute(jobs, "base agent on changed tasks")
        trials = [job.trial for job in jobs if job.trial]
        if trials and all(trial.crashed for trial in trials):
            self.notes += [
                "Changed tasks were not compared: the base commit's agent crashed in every trial.",
                in_task(trials[0].task, trials[0].agent_failure or ""),
            ]
            return {}
        plan = Plan(tasks=list(tasks), trials=len(numbers))
        return tallies(Run(lane.journal.header.model_copy(update={"plan": plan}), trials))

    async def rule_out_drift(self, decision: Decision) -> Decision:
        policy = self.suite.config.gate
        suspected = decision.verdict is Verdict.REGRESSION and policy.drift
        if not (suspected and self.base and self.baseline.source is Source.LIVE):
            return decision
        if shared := changed_surroundings(self.suite.project, self.base):
            self.notes.append(
                f"Drift was not ruled out: {shared[0]} changed, and the base commit's agent "
                "would run with that change too."
            )
            return decision
        lane = await self._open("Drift was not ruled out")
        if lane is None:
            return decision
        from passgate.stats.drift import DriftCheck

        check = DriftCheck(decision, policy)
        return await drive(
            check, lane, "base agent", first_number=DRIFT_NUMBERS, status_of=_as_control
        )

    def summary(self) -> RunSummary | None:
        return summarize(self._lane.journal.run, self.suite.config.gate) if self._lane else None

    async def _open(self, otherwise: str) -> OpenRun | None:
        if self._lane:
            return self._lane
        if self.base is None:
            self.notes.append(f"{otherwise}: pass --base to run the base commit's agent on them.")
            return None
        project = self.suite.project
        try:
            agent = self.resources.enter_context(
                base_agent(project, self.base, self.baseline.model)
            )
            header = header_for(self.suite, self.baseline.source, Plan(sequential=True)).model_copy(
                update={
                    "commit": history(project, fetch=False).resolve(self.base),
                    "model": self.baseline.model,
                    "variant": None,
                }
            )
            lane = open_run(self.suite, header, self.output.for_base(), self.allowance, agent=agent)
            self._lane = await self.resources.enter_async_context(lane)
        except InputError:
            raise
        except UsageError as error:
            self.notes.append(f"{otherwise}: the base commit's agent cannot be run: {error}.")
        return self._lane


def _as_control(trial: Trial) -> Status:
    # A copy that lacks a build product or a dependency crashes, and that must not excuse a change.
    return Status.ERROR if trial.crashed else trial.status
