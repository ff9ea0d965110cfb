"""Run the trials that the statistics ask for."""

from collections import Counter

from passgate.running.execution import Job, OpenRun, execute
from passgate.stats.batches import Batches


class Driver:
    """Trials that the run's file holds already are used again, which is how a gate resumes."""

    def __init__(self, run: OpenRun, label: str, first_number: int = 0) -> None:
        self._run = run
        self._label = label
        self._first_number = first_number
        self._asked: Counter[str] = Counter()

    async def drive(self, test: Batches) -> None:
        while batch := test.next_batch():
            jobs = [
                Job(self._run, task, self._first_number + self._asked[task], test.purpose(task))
                for task in batch
            ]
            self._asked.update(batch)
            await execute(jobs, self._label)
            for job in jobs:
                if trial := job.trial:
                    test.record(job.task, trial.status, violation=trial.violated)
            if stop := self._run.allowance.stop:
                test.stop(stop.reason, outage=stop.outage)
