"""The change's side of a comparison: trials that are run now, or that were run before."""

from collections.abc import Sequence
from typing import Protocol

from passgate.gating.driver import Driver
from passgate.records import Finding, Run
from passgate.running.execution import Job, OpenRun, execute
from passgate.running.runfile import read_run
from passgate.running.summary import tallies
from passgate.stats.measures import Tallies
from passgate.stats.rounds import Rounds
from passgate.stats.weighing import Weighed, weigh_finished
from passgate.suite.config import GatePolicy


class Candidate(Protocol):
    async def measure(self, baseline: Tallies, policy: GatePolicy) -> None:
        """Run whatever trials a verdict against `baseline` still needs."""

    def weigh(self, baseline: Tallies, policy: GatePolicy) -> Weighed: ...

    async def finish(self) -> Run: ...


class LiveCandidate:
    def __init__(self, run: OpenRun) -> None:
        self._run = run
        self._driver = Driver(run, f"{run.journal.header.source} trials")
        self._rounds: Rounds | None = None
        self._cut_short = False

    async def measure(self, baseline: Tallies, policy: GatePolicy) -> None:
        graded = {task: tally for task, tally in baseline.items() if tally.graded}
        if self._rounds:
            self._rounds.hold_to(graded)
        else:
            self._rounds = Rounds(graded, policy)
        await self._driver.drive(self._rounds)
        self._cut_short = self._run.allowance.stop is not None

    def weigh(self, baseline: Tallies, policy: GatePolicy) -> Weighed:
        assert self._rounds
        return self._rounds.weigh(baseline)

    async def finish(self) -> Run:
        # One trial each shows how the tasks without a baseline do; it cannot show a regression.
        jobs = [Job(self._run, task, 0) for task in self._run.suite.tasks]
        await execute(jobs, "tasks without a baseline")
        if not self._cut_short:
            self._run.journal.mark_complete()
        return read_run(self._run.journal.path, examples=True)


class FinishedCandidate:
    def __init__(self, run: Run, gaps: Sequence[Finding], ks: Sequence[int] = ()) -> None:
        self._run = run
        self._tallies = tallies(run)
        self._gaps = gaps
        self._ks = ks

    async def measure(self, baseline: Tallies, policy: GatePolicy) -> None:
        """Its trials are all there is."""

    def weigh(self, baseline: Tallies, policy: GatePolicy) -> Weighed:
        sequential = self._run.header.plan.sequential
        return weigh_finished(
            baseline, self._tallies, policy, sequential=sequential, ks=self._ks, gaps=self._gaps
        )

    async def finish(self) -> Run:
        return self._run
