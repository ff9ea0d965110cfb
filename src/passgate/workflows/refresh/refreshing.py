"""Bring the stored baseline up to date, spending only on what no longer holds."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from passgate.baselines.refs import REFUSED
from passgate.errors import SharedNameError, StoreError, UsageError
from passgate.gating.keeping import KeptFolder
from passgate.gating.packing import require_room
from passgate.importers import ImportOptions
from passgate.recordings.file import read_recordings, recordings_path
from passgate.recordings.in_flight import clear_in_flight
from passgate.records import (
    Amount,
    Refresh,
    RefreshOutcome,
    Run,
    RunHeader,
    RunSummary,
    Shard,
    Source,
    Trial,
)
from passgate.records.wording import count
from passgate.running.allowance import Allowance
from passgate.running.suites import open_settings, runnable
from passgate.storage.runfile import Output, collect, has_content, read_run
from passgate.suite.config import RunConfig
from passgate.suite.suite import Suite
from passgate.workflows.refresh.measuring import Measurement
from passgate.workflows.refresh.previous import Previous, with_volatile_learned
from passgate.workflows.refresh.storing import NO_REFS, store
from passgate.workflows.refresh.unstored import Unstored
from passgate.workflows.results import join_results
from passgate.workflows.run import remarks

log = logging.getLogger(__name__)

_KEPT = "The graded trials are kept, and the next refresh of this commit on this machine uses them."


async def refresh(
    suite: Suite,
    output: Output,
    *,
    scripted: bool = False,
    force: bool = False,
    fresh: bool = False,
    folder: KeptFolder | None = None,
) -> Refresh:
    """`folder` has the trials of the merged change's gates."""
    source = Source.SCRIPTED if scripted else Source.LIVE
    chosen, fresh = runnable(suite, source), fresh or force
    previous = await _previous(chosen, source, fresh=fresh)
    planned = await previous.planned(chosen, source, force=force)
    if planned.plan.tasks:
        require_room(planned)
        planned = _storable(previous, chosen, planned)
    measurement = Measurement(chosen, previous, planned, fresh=fresh)
    if not planned.plan.tasks:
        return await store(previous, Run(measurement.header, []), [], paid=Amount())
    await measurement.take_over(None if fresh else folder)
    header = measurement.header
    unstored = Unstored(suite.project)
    output = unstored.take_over(output, header)
    earlier = read_run(output.path).trials if output.resume and has_content(output.path) else []
    summary = await measurement.run(output)
    run = read_run(output.path, examples=True)
    recordings = read_recordings(recordings_path(output.path))
    bill = measurement.allowance.bill() if source is Source.LIVE else None
    paid = bill.paid + _paid_for(earlier) if bill else Amount()
    try:
        result = await store(previous, run, recordings, summary, paid)
    except StoreError as error:
        raise StoreError(f"{error}. {_KEPT}") from error
    notes = measurement.notes + remarks(suite, chosen, source)
    if result.outcome is RefreshOutcome.STORED:
        unstored.forget(header)
        if folder and measurement.merged:
            folder.forget(measurement.merged.change)
        clear_in_flight(output.path)
    elif any(trial.graded and not trial.gave_out for trial in run.trials):
        notes.append(_KEPT)
    if earlier:
        notes.append(f"Trials taken over from an earlier refresh: {len(earlier):,}.")
    spent = max(result.trials_spent - sum(not trial.is_free for trial in earlier), 0)
    update = {"notes": result.notes + notes, "trials_spent": spent, "bill": bill}
    return result.model_copy(update=update)


def _storable(previous: Previous, suite: Suite, header: RunHeader) -> RunHeader:
    """It asks the remote before anything is paid for. Raises StoreError."""
    previous.store.require_writable()
    is_recorded = header.source is Source.LIVE and suite.project.has_model
    if not is_recorded or previous.store.refs.are_accepted:
        return header
    due = suite.config.baseline_trials(provable=False)
    log.warning("%s This refresh runs %s of each task.", NO_REFS, count(due, "trial"))
    plan, before = header.plan, previous.baseline and previous.baseline.run.header
    if before and before.provable:
        # The tasks that would hold lose their recordings too.
        plan = plan.model_copy(update={"tasks": list(suite.tasks)})
    return header.model_copy(update={"plan": plan.grown_to(dict.fromkeys(plan.tasks, due))})


async def refresh_shard(
    suite: Suite,
    output: Output,
    shard: Shard,
    *,
    force: bool = False,
    fresh: bool = False,
    folder: KeptFolder | None = None,
) -> RunSummary:
    """This machine's part of a refresh. `refresh_from` stores the parts."""
    fresh = fresh or force
    previous = await _previous(suite, Source.LIVE, fresh=fresh)
    header = await previous.planned(suite, Source.LIVE, force=force, shard=shard)
    require_room(header)
    try:
        header = _storable(previous, suite, header) if header.plan.tasks else header
    except StoreError as error:
        # A shard may lack the right to push, which only the job that stores needs.
        if REFUSED in str(error):
            raise
    measurement = Measurement(suite, previous, header, fresh=fresh)
    await measurement.take_over(None if fresh else folder)
    return await measurement.run(output)


async def refresh_from(
    config: Path,
    environ: Mapping[str, str],
    files: Sequence[Path],
    *,
    options: ImportOptions,
    job: str | None = None,
) -> Refresh:
    """Store finished results as HEAD's baseline: a run, its shards, or another tool's files.

    They do not replace those that another `job` has stored for this commit.
    """
    header, trials = join_results(files, options)
    run = collect(header.model_copy(update={"job": job}), trials, examples=True)
    if run.header.plan.sequential:
        raise UsageError("a gate's run stops on what it sees, so it would be a biased baseline")
    previous = Previous.of(open_settings(config, environ), run.header.source)
    name, theirs = previous.project.config.name, previous.baseline and previous.baseline.run.header
    if job and theirs and theirs.commit == previous.commit and theirs.job not in (None, job):
        raise SharedNameError("the baseline of this commit")
    if run.header.fingerprints.suite and run.header.suite != name:
        raise UsageError(f"the run is of the suite {run.header.suite!r}, not of {name!r}")
    aligned = previous.aligned(run.header)
    if aligned and (dropped := aligned.tallies.keys() & run.header.left_out):
        raise UsageError(
            f"the run leaves out {count(len(dropped), 'task')} of the stored baseline, which "
            "nothing would guard any more; store a run without --task, --tag and --split"
        )
    paid = _paid_for(run.trials) if run.header.source is Source.LIVE else Amount()
    recordings = read_recordings(*map(recordings_path, files))
    return await store(previous, run, recordings, paid=None if header.imported_from else paid)


def _paid_for(trials: Iterable[Trial]) -> Amount:
    """Of live trials that another command ran."""
    allowance = Allowance(RunConfig(), Source.LIVE)
    for trial in trials:
        allowance.put_on_bill(trial)
    return allowance.bill().paid


async def _previous(suite: Suite, source: Source, *, fresh: bool) -> Previous:
    previous = Previous.of(suite.project, source)
    return previous if fresh else await with_volatile_learned(previous, suite, source)
