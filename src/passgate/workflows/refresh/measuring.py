"""Run a refresh's trials, each from the recording of the trial that it replaces."""

import logging
from dataclasses import replace
from datetime import UTC, datetime

from passgate.gating.reuse import Reusable, held_to
from passgate.records import RunHeader, RunSummary, Source
from passgate.records.wording import count
from passgate.running.execution import Recordings, no_recordings
from passgate.storage.runfile import Output, has_content, stream_run, write_run
from passgate.suite.suite import Suite
from passgate.workflows.refresh.previous import Previous
from passgate.workflows.run import run_plan

log = logging.getLogger(__name__)

FEWEST_TRIES = 8
"""Of an agent that has only crashed or timed out."""


class Measurement:
    def __init__(self, suite: Suite, previous: Previous, header: RunHeader, *, fresh: bool) -> None:
        self._suite = suite
        self._reusable: Reusable | None = None
        self.header = header
        if aligned := previous.aligned(header):
            config = held_to(suite.config, aligned.run.header.settings)
            self._suite = replace(suite, project=replace(suite.project, config=config))
            self._reusable = Reusable(aligned, config, fresh=fresh, refreshing=True)
            marks = self._reusable.unreusable
            marks = {task: marks[task] for task in suite.tasks if task in marks}
            self.header = self._reusable.described(header).model_copy(update={"unreusable": marks})

    async def run(self, output: Output) -> RunSummary:
        if not self._reusable:
            return await self._run_plan(output)
        if output.resume and has_content(output.path):
            self._reusable.leave_out(list(stream_run(output.path)[0].unreusable))
        await self._reusable.test_patience(self._suite.only(self.header.plan.tasks))
        summary = await self._run_plan(output, self._reusable.recording)
        done = (trial for task in summary.tasks.values() for trial in task.trials)
        refused = {trial.task for trial in done if trial.reuse and trial.reuse.refused}
        if not refused:
            return summary
        # Drawing only the refused trials again would favour those that never get so far.
        log.info(
            "The provider would not go on from the recorded replies of %s, which will run fresh.",
            count(len(refused), "task"),
        )
        header, trials = stream_run(output.path)
        marks = header.unreusable | dict.fromkeys(refused, datetime.now(UTC).replace(microsecond=0))
        kept = (each for each in trials if not (each.task in refused and each.reuse))
        write_run(
            output.path, header.model_copy(update={"unreusable": marks}), kept, overwrite=True
        )
        return await self.run(Output(output.path, resume=True))

    async def _run_plan(self, output: Output, recordings: Recordings = no_recordings) -> RunSummary:
        header, tasks = self.header, len(self.header.plan.tasks)
        # A few tasks may rightly be too hard for it, so each gets a trial before it is given up on.
        is_whole = tasks == len(header.fingerprints.tasks)
        return await run_plan(
            self._suite,
            header,
            output,
            record=header.source is Source.LIVE,
            recordings=recordings,
            patience=max(tasks, FEWEST_TRIES) if is_whole else None,
        )
