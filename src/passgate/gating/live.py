"""Run the loop's slots for real: each by its agent, from its recording, into its run file."""

from collections.abc import Awaitable, Callable, Sequence

from passgate.gating.base_agent import BaseAgent
from passgate.gating.kept import Kept
from passgate.gating.loop import recording_number, settle
from passgate.gating.reuse import Reusable
from passgate.gating.scheduler import Scheduler
from passgate.gating.setting_aside import Fitness
from passgate.gating.setup import Setup
from passgate.host.descriptors import affordable
from passgate.recordings.excerpts import as_far_as
from passgate.records import Purpose, Run
from passgate.running.execution import Job, Load, OpenRun, run_job
from passgate.running.metrics import metrics_of
from passgate.running.outcomes import outcome_of, slot_of
from passgate.running.progress import progress
from passgate.stats.trials import Fault, Outcome, Side, Slot, Trials
from passgate.storage.runfile import read_run


class LiveTrials:
    """Trials that a run file holds already are used again, which is how a gate resumes."""

    def __init__(
        self,
        fitness: Fitness,
        reusable: Reusable,
        kept: Kept,
        open_candidate: Callable[[], Awaitable[OpenRun]],
        base: BaseAgent | None,
    ) -> None:
        self.base = base
        self._fitness = fitness
        self._config = fitness.suite.config
        self._reusable = reusable
        self._kept = kept
        self._open_candidate = open_candidate
        self._candidate: OpenRun | None = None
        self._asked: set[Slot] = set()
        self._ended: Callable[[Slot], object] = lambda slot: None

    async def settle(self, trials: Trials, setup: Setup, run: Run) -> tuple[Trials, Run]:
        """`run` has the change's trials so far. It is given back with the new ones."""
        self._setup, self._done = setup, {slot_of(trial): trial for trial in run.trials}
        self._asked.update(self._done)
        self._scheduler = Scheduler(setup, self._trial, affordable(self._config.run.concurrency))
        try:
            if not setup.is_finished:
                self._candidate = await self._open_candidate()
            trials = await settle(trials, setup, self._run)
            await self._scheduler.finish()
        finally:
            await self._scheduler.aclose()
        if not self._candidate:
            return trials, run
        compared = [
            task for task, tally in trials.sample(Side.STORED).tallies.items() if tally.graded
        ]
        if not (setup.is_finished or trials.stop(Side.CANDIDATE, compared)):
            self._candidate.journal.mark(None, self._candidate.journal.trials.keys() - self._asked)
        return trials, read_run(self._candidate.journal.path, examples=True)

    async def _run(self, slots: Sequence[Slot], trials: Trials) -> dict[Slot, Outcome]:
        if self.base and (theirs := [slot for slot in slots if slot.side is Side.BASE]):
            await self.base.prepare(theirs)
        if not self._candidate and any(slot.side is Side.CANDIDATE for slot in slots):
            self._candidate = await self._open_candidate()
        self._asked.update(slots)
        awaited = set(slots) - self._done.keys()
        with progress(_label(slots[0]), len(awaited)) as bar:
            self._ended = lambda slot: slot in awaited and bar.update()
            outcomes = await self._scheduler.run(slots, trials)
        for run in {id(each): each for each in map(self._run_for, slots) if each}.values():
            run.require_unchanged_suite()
        await self._fitness.require(filter(None, map(self._done.get, slots)))
        return outcomes

    async def _trial(self, slot: Slot, repeated: Slot | None) -> Outcome:
        try:
            return await self._outcome(slot, repeated)
        finally:
            self._ended(slot)

    async def _outcome(self, slot: Slot, repeated: Slot | None) -> Outcome:
        if slot.purpose is Purpose.PROOF and self.base:
            return await self.base.replay(slot)
        if not (run := self._run_for(slot)):
            return Outcome(None, fault=Fault.NO_AGENT)
        is_alone = slot.purpose is Purpose.ERRORS and not self._run_for(
            slot._replace(side=Side.BASE)
        )
        if is_alone or slot.task not in run.suite.tasks:
            return Outcome(None)
        answered = self._done.get(repeated or Slot(Side.CANDIDATE, slot.task))
        is_new = not (answered and answered.is_free)
        start = self._kept.start(slot, self._recording(slot, repeated), answers_new_trial=is_new)
        job = Job(run, slot, start)
        trial = job.trial or await run_job(job)
        if stop := run.allowance.stop:
            fault = Fault.REFUSED if stop.outage else Fault.CAPPED
            not_run = Outcome(None, fault=fault, detail=stop.reason)
            if stop.outage:
                self._scheduler.halt(slot.side, not_run)
        if not trial:
            return not_run
        self._done[slot] = trial = trial.slim()
        outcome = outcome_of(trial, metrics_of(trial, run.journal.header, self._config))
        is_gone = slot.side is Side.BASE and self.base and self.base.has_lost_its_model(trial)
        return outcome._replace(fault=None) if is_gone else outcome

    def _run_for(self, slot: Slot) -> OpenRun | None:
        if slot.side is not Side.BASE:
            return self._candidate
        return self.base.run_for(slot) if self.base else None

    def _recording(self, slot: Slot, repeated: Slot | None) -> Load | None:
        number = recording_number(repeated or slot, self._setup)
        load = None if number is None else self._reusable.recording(slot.task, number)
        if not repeated:
            return load
        reuse = trial.reuse if (trial := self._done.get(repeated)) else None
        return (lambda: as_far_as(load(), reuse)) if load and reuse else None


def _label(slot: Slot) -> str:
    labels = {Purpose.PROOF: "replays", Purpose.ERRORS: "both agents"}
    return labels.get(slot.purpose) or ("base agent" if slot.side is Side.BASE else "trials")
