"""The change's side of a comparison: trials that are run now, or that were run before."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, Protocol

from passgate.gating.driver import Driver
from passgate.gating.policy import policy_for
from passgate.gating.ungradable import grader_erred
from passgate.records import Finding, Purpose, Run, Trial
from passgate.running.execution import Job, Load, OpenRun, Recordings, execute, no_recordings
from passgate.running.runfile import read_run
from passgate.running.summary import outcomes, tallies, with_values
from passgate.stats.flips import pairing_for
from passgate.stats.measures import Measure, Tallies, shares, violates
from passgate.stats.outcomes import Outcomes
from passgate.stats.rounds import Rounds
from passgate.stats.weighing import Weighed, weigh_finished
from passgate.suite.config import Config, GatePolicy


class Tried(NamedTuple):
    """One of the change's trials, and the recording that it started from."""

    trial: Trial
    recording: Load | None


class Candidate(Protocol):
    """`partners` are the trials of `baseline` that each round is paired with."""

    async def step(self, baseline: Tallies, partners: Outcomes, policy: GatePolicy) -> bool:
        """Run the next batch of trials that a verdict against `baseline` needs, if there is one."""

    def weigh(self, baseline: Tallies, partners: Outcomes, policy: GatePolicy) -> Weighed: ...

    def tried(self, task: str) -> list[Tried]:
        """That of each round, and then the retests."""

    async def finish(self) -> Run: ...


class LiveCandidate:
    def __init__(self, run: OpenRun, baseline: Run, recordings: Recordings) -> None:
        policy = policy_for(run.suite.project, run.journal.header, baseline.header)
        fixed = policy.fixed_rounds()

        def choose(task: str, slot: int, retest: bool) -> Load | None:
            # Retests take the recordings that no round can need.
            first = fixed.get(task, policy.max_rounds) if retest else 0
            return recordings(task, first + slot)

        self._run = run
        label = f"{run.journal.header.source} trials"
        self._driver = Driver(
            run, label, choose, strict=not any(map(grader_erred, baseline.trials))
        )
        self._rounds: Rounds | None = None
        self._baseline: Tallies | None = None
        self._cut_short = False

    async def step(self, baseline: Tallies, partners: Outcomes, policy: GatePolicy) -> bool:
        if baseline is not self._baseline:
            graded = {task: tally for task, tally in baseline.items() if tally.graded}
            self._rounds = self._rounds or Rounds(graded, policy, partners)
            self._rounds.hold_to(graded, partners)
            self._baseline = baseline
        assert self._rounds
        ran = await self._driver.step(self._rounds)
        self._cut_short = self._run.allowance.stop is not None
        return ran

    def weigh(self, baseline: Tallies, partners: Outcomes, policy: GatePolicy) -> Weighed:
        assert self._rounds
        return self._rounds.weigh(baseline, partners)

    def tried(self, task: str) -> list[Tried]:
        jobs = [*self._driver.rounds[task], *self._driver.retests[task]]
        return [Tried(job.trial, job.recording) for job in jobs if job.trial]

    async def finish(self) -> Run:
        # One trial each shows how the tasks without a baseline do; it cannot show a regression.
        jobs = [Job(self._run, task, 0) for task in self._run.suite.tasks]
        await execute(jobs, "tasks without a baseline")
        if not self._cut_short:
            self._run.journal.mark(None)
        return read_run(self._run.journal.path, examples=True)


class FinishedCandidate:
    """Its trials are paired only if they started from the `recordings` of this very baseline."""

    def __init__(
        self,
        run: Run,
        config: Config,
        gaps: Sequence[Finding],
        ks: Sequence[int] = (),
        recordings: Recordings = no_recordings,
    ) -> None:
        self._run = run
        self._tallies = with_values(tallies(run), run, config)
        self._outcomes = outcomes(run)
        self._gaps = gaps
        self._ks = ks
        self._recordings = recordings
        self._first: Outcomes | None = None

    async def step(self, baseline: Tallies, partners: Outcomes, policy: GatePolicy) -> bool:
        """Its trials are all there is."""
        return False

    def weigh(self, baseline: Tallies, partners: Outcomes, policy: GatePolicy) -> Weighed:
        sequential = self._run.header.plan.sequential
        # The test is chosen once, whoever stands in for the baseline later.
        self._first = partners if self._first is None else self._first
        level = shares(policy, baseline_violates=violates(baseline))[Measure.PASSES].suite
        most = policy.max_rounds if sequential else None
        pairing = pairing_for(self._first, self._outcomes, level, most)
        return weigh_finished(
            baseline,
            self._tallies,
            policy,
            sequential=sequential,
            ks=self._ks,
            gaps=self._gaps,
            pairing=pairing and replace(pairing, before=partners),
        )

    def tried(self, task: str) -> list[Tried]:
        return [
            Tried(trial, self._recordings(task, trial.trial) if trial.reuse else None)
            for trial in self._rounds.get(task, ())
        ]

    @cached_property
    def _rounds(self) -> dict[str, list[Trial]]:
        by_task: dict[str, list[Trial]] = {}
        for trial in sorted(self._run.trials, key=lambda trial: trial.trial):
            if trial.purpose is Purpose.ROUND:
                by_task.setdefault(trial.task, []).append(trial)
        return by_task

    async def finish(self) -> Run:
        return self._run
