"""Run a refresh's trials, each from the recording of the trial that it replaces."""

from dataclasses import replace
from pathlib import Path

from passgate.gating.reuse import Reusable, held_to
from passgate.gating.setting_aside import Fitness, with_reuse
from passgate.recordings.file import read_recordings, recordings_path, write_recordings
from passgate.recordings.in_flight import clear_in_flight
from passgate.records import RunHeader, RunSummary, Source
from passgate.running.allowance import Allowance
from passgate.running.execution import no_recordings
from passgate.storage.runfile import Output, write_run
from passgate.suite.suite import Suite
from passgate.workflows.refresh.learning import Disturbed, learned
from passgate.workflows.refresh.previous import Previous
from passgate.workflows.run import run_plan

FEWEST_TRIES = 8
"""Of an agent that has only crashed or timed out."""


class Measurement:
    def __init__(self, suite: Suite, previous: Previous, header: RunHeader, *, fresh: bool) -> None:
        self._suite = self._written = suite
        self.notes: list[str] = []
        self._reusable: Reusable | None = None
        self.header, tasks = header, len(header.plan.tasks)
        # A few tasks may rightly be too hard for it, so each gets a trial before it is given up on.
        patience = max(tasks, FEWEST_TRIES) if tasks == len(header.fingerprints.tasks) else None
        self._allowance = Allowance(suite.config.run, header.source, patience)
        if aligned := previous.aligned(header):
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

    async def run(self, output: Output) -> RunSummary:
        """Raises Disturbed."""
        if self._reusable:
            summary, self.notes = await with_reuse(
                self._reusable, self._fitness, output, self._run_plan
            )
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
            recordings=reusable.recording if reusable else no_recordings,
            allowance=self._allowance,
        )
