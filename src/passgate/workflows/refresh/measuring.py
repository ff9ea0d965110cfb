"""Run a refresh's trials, each from the recording of the trial that it replaces."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import count
from pathlib import Path

from passgate.gating.keeping import GateNote, KeptFolder
from passgate.gating.kept import Kept
from passgate.gating.learning import Disturbed, is_provable, learned
from passgate.gating.reuse import Reusable, held_to
from passgate.gating.setting_aside import Fitness, with_reuse
from passgate.recordings.file import read_recordings, recordings_path, write_recordings
from passgate.recordings.in_flight import clear_in_flight
from passgate.records import RunHeader, RunSummary, Source
from passgate.running.allowance import Allowance
from passgate.running.execution import Start
from passgate.stats.trials import Side, Slot
from passgate.storage.runfile import Output, has_content, read_run, stream_run, write_run
from passgate.suite.config import FULL_TRIALS
from passgate.suite.suite import Suite
from passgate.workflows.identity import agents_of
from passgate.workflows.refresh.previous import Previous
from passgate.workflows.run import run_plan

FEWEST_TRIES = 8
"""Of an agent that has only crashed or timed out."""


class Measurement:
    def __init__(self, suite: Suite, previous: Previous, header: RunHeader, *, fresh: bool) -> None:
        self._suite = self._written = suite
        self.notes: list[str] = []
        self._reusable: Reusable | None = None
        self._kept = Kept()
        self._before = previous.aligned(header)
        self.header, tasks = header, len(header.plan.tasks)
        # A few tasks may rightly be too hard for it, so each gets a trial before it is given up on.
        patience = max(tasks, FEWEST_TRIES) if tasks == len(header.fingerprints.tasks) else None
        self.allowance = Allowance(suite.config.run, header.source, patience)
        if aligned := self._before:
            config = held_to(suite.config, aligned.run.header.settings)
            self._suite = replace(suite, project=replace(suite.project, config=config))
            self._reusable = Reusable(aligned, config, fresh=fresh, refreshing=True)
            self._fitness = Fitness(self._suite.only(header.plan.tasks), aligned)
            marks = {
                key: {task: since for task, since in own.items() if task in suite.tasks}
                for key, own in [
                    ("unreusable", self._reusable.unreusable),
                    ("dated", self._reusable.dated),
                ]
            }
            self.header = self._reusable.described(header).model_copy(update=marks)

    async def take_over(self, folder: KeptFolder | None) -> None:
        """The first rounds of the merged change's gate. Which those are, no result has decided."""
        if not (folder and self._before and self.header.plan.tasks):
            return
        suite, header, then = self._suite, self.header, self._before.run.header
        agents = agents_of(suite, header, on_runner=folder.is_public)
        self._kept = await Kept.of(folder, suite, header, agents, then)
        # These are measured again because the trials that the baseline has of them are in doubt.
        self._kept.leave_out([*then.fell, *then.unreusable])
        self.notes += dict.fromkeys(folder.notes)
        if self._kept.oldest and not suite.project.has_model:
            self.header = header.model_copy(update={"created": self._kept.oldest})

    @property
    def merged(self) -> GateNote | None:
        """Of the gate that measured this very agent."""
        return next((each.note for each in self._kept.gates if each.is_same), None)

    async def run(self, output: Output) -> RunSummary:
        """Raises Disturbed."""
        if output.resume and has_content(output.path) and not self._suite.config.baseline.trials:
            begun = stream_run(output.path)[0].plan
            self._grow({task: begun.count(task) for task in begun.tasks})
        summary = await self._measure(output)
        if not summary.problems and self._grow(self._further(output.path)):
            summary = await self._measure(Output(output.path, resume=True))
        return summary

    def _grow(self, counts: Mapping[str, int]) -> bool:
        plan, before = self.header.plan.grown_to(counts), self.header.plan
        self.header = self.header.model_copy(update={"plan": plan})
        return plan != before

    def _further(self, path: Path) -> dict[str, int]:
        """How many trials each task is to have, now that its first ones have been replayed."""
        plan, reusable = self.header.plan, self._reusable
        if self._suite.config.baseline.trials or plan.shard:
            return {}
        trials = read_run(path).trials
        is_partial = len(plan.tasks) < len(self.header.fingerprints.tasks)
        rest = self._before.run.header.provable if is_partial and self._before else True
        if not (rest and is_provable(trials, read_recordings(recordings_path(path)))):
            return dict.fromkeys(plan.tasks, FULL_TRIALS)
        if not (reusable and all(each.reused for each in trials)):
            return {}
        return {
            task: next(number for number in count() if not reusable.recording(task, number))
            for task in plan.tasks
        }

    async def _measure(self, output: Output) -> RunSummary:
        if self._reusable:
            summary, notes = await with_reuse(
                self._reusable, self._kept, self._fitness, output, self._run_plan
            )
            self.notes += notes
        else:
            summary = await self._run_plan(output)
        if not summary.problems:
            await self._learn(output.path)
        return summary

    async def _learn(self, path: Path) -> None:
        """With the masks of the commit, which are in effect from here on."""
        recordings = read_recordings(recordings_path(path))
        try:
            write_recordings(path, await learned(self._written, self.header, recordings))
        except Disturbed:
            write_run(path, self.header, [], overwrite=True)
            write_recordings(path, [])
            clear_in_flight(path)
            raise

    async def _run_plan(self, output: Output) -> RunSummary:
        reusable = self._reusable
        header = reusable.described(self.header) if reusable else self.header
        return await run_plan(
            self._suite,
            header,
            output,
            record=header.source is Source.LIVE,
            starts=self._start,
            allowance=self.allowance,
        )

    def _start(self, task: str, number: int) -> Start:
        """A baseline needs recordings that follow on from its own, so it takes only replies."""
        recording = self._reusable.recording(task, number) if self._reusable else None
        slot, regrades = Slot(Side.CANDIDATE, task, round=number), self._suite.project.has_model
        return self._kept.start(slot, recording, last=True, regrades=regrades)
