"""Run the trials that the statistics ask for."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable

from passgate.records import Purpose, Trial
from passgate.running.execution import Job, Load, OpenRun, execute
from passgate.running.gauge import Gauge
from passgate.stats.batches import Batches

Choice = Callable[[str, int, bool], Load | None]
"""The recording for a task's n-th round, or for its n-th retest."""


class ContinuationRefused(Exception):
    """The provider would not go on from recorded replies, so the trials are no fair sample."""


class Driver:
    """Trials that the run's file holds already are used again, which is how a gate resumes."""

    def __init__(
        self,
        run: OpenRun,
        label: str,
        choose: Choice,
        first_number: int = 0,
        *,
        strict: bool = False,
    ) -> None:
        """If it is `strict`, a trial that a check cannot grade gets no further attempt."""
        self._strict = strict
        self._run = run
        self._gauge = Gauge(run.suite.config, run.journal.header)
        self._label = label
        self._choose = choose
        self._first_number = first_number
        self._asked: Counter[str] = Counter()
        self.rounds: dict[str, list[Job]] = defaultdict(list)
        """For each task and round, the last attempt."""
        self.retests: dict[str, list[Job]] = defaultdict(list)
        """Those that were graded."""

    async def drive(self, batches: Batches) -> None:
        while await self.step(batches):
            pass

    async def step(self, batches: Batches) -> bool:
        """Run one batch, if one is wanted."""
        batch = batches.next_batch()
        jobs = [self._job(task, batches.purpose(task)) for task in batch]
        self._asked.update(batch)
        await execute_reusing(jobs, self._label)
        for job in jobs:
            if trial := job.trial:
                touched = not trial.reused if trial.reuse else None
                batches.record(
                    job.task,
                    trial.status,
                    violation=trial.violated,
                    touched=touched,
                    values=self._gauge(trial),
                    final=self._strict and trial.ungradable,
                )
                self._note(job, graded=trial.graded)
        if batch and (stop := self._run.allowance.stop):
            batches.stop(stop.reason, outage=stop.outage)
        return bool(batch)

    def _job(self, task: str, purpose: Purpose) -> Job:
        """An attempt that ended in an error has not used its recording up."""
        retest = purpose is Purpose.RETEST
        slot = len((self.retests if retest else self.rounds)[task]) - (purpose is Purpose.RETRY)
        number = self._first_number + self._asked[task]
        return Job(self._run, task, number, purpose, self._choose(task, slot, retest))

    def _note(self, job: Job, *, graded: bool) -> None:
        if job.purpose is Purpose.ROUND:
            self.rounds[job.task].append(job)
        elif job.purpose is Purpose.RETRY:
            self.rounds[job.task][-1] = job
        elif graded:
            self.retests[job.task].append(job)


async def execute_reusing(jobs: list[Job], label: str) -> None:
    """Raises ContinuationRefused."""
    await execute(jobs, label)
    require_continued(job.trial for job in jobs if job.trial)


def require_continued(trials: Iterable[Trial]) -> None:
    if any(trial.reuse and trial.reuse.refused for trial in trials):
        raise ContinuationRefused
