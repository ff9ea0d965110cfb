"""Bring the stored baseline up to date, spending only on what no longer holds."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from passgate.errors import SharedNameError, StoreError, UsageError
from passgate.gating.packing import require_room
from passgate.importers import ImportOptions
from passgate.recordings.file import read_recordings, recordings_path
from passgate.recordings.in_flight import clear_in_flight
from passgate.records import Refresh, RefreshOutcome, Run, RunSummary, Shard, Source
from passgate.records.wording import count
from passgate.running.suites import open_settings, runnable
from passgate.storage.runfile import Output, collect, has_content, read_run
from passgate.suite.suite import Suite
from passgate.workflows.refresh.learning import with_lessons
from passgate.workflows.refresh.measuring import Measurement
from passgate.workflows.refresh.previous import Previous
from passgate.workflows.refresh.storing import store
from passgate.workflows.refresh.unstored import Unstored
from passgate.workflows.results import join_results
from passgate.workflows.run import remarks

_KEPT = "The graded trials are kept, and the next refresh of this commit on this machine uses them."


async def refresh(
    suite: Suite,
    output: Output,
    *,
    scripted: bool = False,
    force: bool = False,
    fresh: bool = False,
) -> Refresh:
    source = Source.SCRIPTED if scripted else Source.LIVE
    chosen = runnable(suite, source)
    previous = await _previous(chosen, source, fresh=fresh or force)
    planned = await previous.planned(chosen, source, force=force)
    measurement = Measurement(chosen, previous, planned, fresh=fresh or force)
    header = measurement.header
    if not header.plan.tasks:
        return await store(previous, Run(header, []), [])
    require_room(header)
    previous.store.branch.require_writable()
    unstored = Unstored(suite.project)
    output = unstored.take_over(output, header)
    earlier = read_run(output.path).trials if output.resume and has_content(output.path) else []
    summary = await measurement.run(output)
    run = read_run(output.path, examples=True)
    recordings = read_recordings(recordings_path(output.path))
    try:
        result = await store(previous, run, recordings, summary)
    except StoreError as error:
        raise StoreError(f"{error}. {_KEPT}") from error
    notes = measurement.notes + remarks(suite, chosen, source)
    if result.outcome is RefreshOutcome.STORED:
        unstored.forget(header)
        clear_in_flight(output.path)
    elif any(trial.graded and not trial.gave_out for trial in run.trials):
        notes.append(_KEPT)
    if earlier:
        notes.append(f"Trials taken over from an earlier refresh: {len(earlier):,}.")
    spent = max(result.trials_spent - sum(not trial.reused for trial in earlier), 0)
    return result.model_copy(update={"notes": result.notes + notes, "trials_spent": spent})


async def refresh_shard(
    suite: Suite, output: Output, shard: Shard, *, force: bool = False, fresh: bool = False
) -> RunSummary:
    """This machine's part of a refresh. `refresh_from` stores the parts."""
    previous = await _previous(suite, Source.LIVE, fresh=fresh or force)
    header = await previous.planned(suite, Source.LIVE, force=force, shard=shard)
    require_room(header)
    return await Measurement(suite, previous, header, fresh=fresh or force).run(output)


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
    return await store(previous, run, read_recordings(*map(recordings_path, files)))


async def _previous(suite: Suite, source: Source, *, fresh: bool) -> Previous:
    previous = Previous.of(suite.project, source)
    return previous if fresh else await with_lessons(previous, suite, source)
