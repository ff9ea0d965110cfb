"""Run planned trials into their run files, within an allowance."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from passgate.errors import OutageError
from passgate.recordings.in_flight import InFlight
from passgate.recordings.packed import Packed
from passgate.records import ErrorKind, Purpose, Recording, RunHeader, Source, Trial, Usage
from passgate.records.wording import in_task
from passgate.running.allowance import Allowance, Stop
from passgate.running.fixtures import require_fixtures
from passgate.running.journal import Journal, open_journal
from passgate.running.progress import progress
from passgate.running.runner import Runner, open_runner, suite_changed
from passgate.running.scheduling import for_each
from passgate.stats.trials import Side, Slot
from passgate.storage.runfile import Output, stream_run
from passgate.suite.suite import Project, Suite

_SUITE_CHANGED = "The suite's own files changed while the trials ran."
Load = Callable[[], Recording]
"""Recordings are large, so each is unpacked only when its trial starts."""


class Start(NamedTuple):
    """What a trial need not pay for."""

    recording: Load | None = None
    """The baseline's."""
    kept: Sequence[Load] = ()
    """Those of earlier gates of the change. Each goes on where the one before does not."""
    result: tuple[Trial, Packed | None] | None = None
    """The trial itself, if an earlier gate has run this very agent on it."""


Starts = Callable[[str, int], Start]
"""For a task's trial of a given number."""


def from_nothing(task: str, number: int) -> Start:
    return Start()


@dataclass(frozen=True)
class OpenRun:
    """One agent, and the file that its trials go to."""

    suite: Suite
    runner: Runner
    journal: Journal
    allowance: Allowance
    unfit: set[str] = field(default_factory=set)
    """The tasks that will run fresh anyway."""

    def planned(self, starts: Starts = from_nothing) -> list["Job"]:
        return [
            Job(self, Slot(Side.CANDIDATE, task, round=number), starts(task, number))
            for task, number in self.journal.header.plan.slots()
        ]

    def require_unchanged_suite(self) -> None:
        if name := self.runner.watch.changed():
            self.journal.mark(_SUITE_CHANGED)
            raise OutageError(f"there is no verdict: {suite_changed(name)}")


class Job(NamedTuple):
    run: OpenRun
    slot: Slot
    start: Start = Start()

    @property
    def trial(self) -> Trial | None:
        """None until it has been run."""
        return self.run.journal.trials.get(self.slot._replace(side=Side.CANDIDATE))


@asynccontextmanager
async def open_run(
    suite: Suite,
    header: RunHeader,
    output: Output,
    allowance: Allowance,
    *,
    agent: Project | None = None,
    record: bool = False,
) -> AsyncIterator[OpenRun]:
    """Whatever can be refused is refused before the file is touched."""
    allowance.require_enforceable(suite, agent or suite.project)
    require_fixtures(suite)
    async with open_runner(suite, header.source, agent=agent, record=record) as runner:
        with open_journal(output, header) as journal:
            is_charged = journal.path in allowance.files
            allowance.files.add(journal.path)
            for trial in stream_run(journal.path)[1] if journal.trials else ():
                if not is_charged:
                    allowance.charge(trial, admitted=False)
                runner.note_answer(trial)
            yield OpenRun(suite, runner, journal, allowance)


class _Halt(Exception):
    """Cancels the trials in flight, none of which can succeed any more."""


async def execute(jobs: Sequence[Job], label: str) -> None:
    """Run the jobs that are not in their file yet, unless their allowance stops them."""
    pending = [job for job in jobs if job.trial is None]
    if not pending or pending[0].run.allowance.stop:
        return
    with progress(label, len(pending)) as bar, suppress(_Halt):

        async def work(job: Job) -> None:
            if await run_job(job):
                bar.update()
            if job.run.allowance.is_refused:
                raise _Halt

        await for_each(pending, work, pending[0].run.suite.config.run.concurrency)
    pending[0].run.require_unchanged_suite()


async def run_job(job: Job) -> Trial | None:
    """None if the allowance stops it."""
    run, task = job.run, job.slot.task
    start = Start() if task in run.unfit else job.start
    if start.result:
        return _take_over(job, *start.result)
    maybe_free = bool(start.recording or start.kept)
    if not await run.allowance.admit(maybe_free=maybe_free):
        return None
    recording = start.recording() if start.recording else None
    header, in_flight, place = run.journal.header, None, run.journal.place_for(job.slot)
    name = run.journal.path, " ".join(map(str, job.slot[1:-1]))
    # `run` and `ab` read no recording of any kind, and need not pay the time to write one.
    if header.source is Source.LIVE and (run.runner.records or header.plan.sequential or recording):
        is_retry = job.slot.attempt > 0 or run.allowance.has_charged(name)
        in_flight = InFlight(*name, run.runner.secrets, is_retry=is_retry)
    try:
        kept = [load() for load in start.kept]
        result = await run.runner.attempt(
            run.suite.tasks[task], place["trial"], recording, in_flight, kept
        )
    except asyncio.CancelledError:
        paid = Usage.total(in_flight.paid) if in_flight else None
        run.allowance.withdraw(name, paid, maybe_free=maybe_free)
        raise
    trial = result.trial.model_copy(update=place) if len(place) > 1 else result.trial
    run.journal.add(trial, result.recording)
    if in_flight:
        in_flight.close(goes_on=result.can_go_on)
    run.allowance.charge(trial, maybe_free=maybe_free)
    if trial.is_unfit:
        run.unfit.add(task)
    if trial.error and trial.error.fatal:
        is_ours = trial.error.kind is ErrorKind.RUNNER
        why = "no later trial can be trusted" if is_ours else "the provider refuses every request"
        reason = f"The run stopped at once, because {why}."
        run.allowance.stop = Stop(reason, in_task(task, trial.error.message), outage=True)
    return trial


def _take_over(job: Job, trial: Trial, recording: Packed | None) -> Trial:
    usual = {"purpose": Purpose.ROUND, "round": None, "attempt": 0, "kept": True}
    trial = trial.model_copy(update=usual | job.run.journal.place_for(job.slot))
    job.run.journal.add(trial, recording and recording.model_copy(update={"trial": trial.trial}))
    job.run.allowance.put_on_bill(trial)
    return trial
