"""Give a sequential test the trials that it asks for."""

from collections import Counter
from collections.abc import Callable
from typing import Protocol

from passgate.records import Decision, Purpose, Status, Trial
from passgate.running.execution import Job, OpenRun, execute


class Asks(Protocol):
    def next_batch(self) -> list[str]: ...
    def purpose(self, task: str) -> Purpose: ...
    def record(self, task: str, outcome: Status, *, violation: bool = False) -> None: ...
    def stop(self, reason: str) -> None: ...
    def decision(self) -> Decision: ...


async def drive(
    test: Asks,
    lane: OpenRun,
    label: str,
    *,
    first_number: int = 0,
    status_of: Callable[[Trial], Status] = lambda trial: trial.status,
) -> Decision:
    """Trials that the lane's file holds already are used again, which is how a gate resumes."""
    asked: Counter[str] = Counter()
    while batch := test.next_batch():
        jobs = []
        for task in batch:
            jobs.append(Job(lane, task, first_number + asked[task], test.purpose(task)))
            asked[task] += 1
        await execute(jobs, label)
        for job in jobs:
            if trial := job.trial:
                test.record(job.task, status_of(trial), violation=trial.violated)
        if stop := lane.allowance.stop:
            test.stop(stop.reason)
            break
    return test.decision()
