"""Bring the stored baseline up to date, spending only on what no longer holds."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

from passgate.errors import StoreError, UsageError
from passgate.gating.packing import require_room
from passgate.gating.stored import save
from passgate.importers import ImportOptions
from passgate.records import (
    Recording,
    Refresh,
    RefreshOutcome,
    Run,
    RunHeader,
    RunSummary,
    Shard,
    Source,
)
from passgate.records.wording import count
from passgate.running.recordings import best_recordings, read_recordings, recordings_path
from passgate.running.runfile import Output, collect, read_run
from passgate.running.suites import has_uncommitted_changes, open_settings, runnable
from passgate.running.summary import summarize, tallies
from passgate.suite.suite import Suite
from passgate.workflows.refresh.previous import Previous
from passgate.workflows.refresh.unstored import Unstored
from passgate.workflows.results import join_results
from passgate.workflows.run import remarks, run_plan

_KEPT = "The graded trials are kept, and the next refresh of this commit on this machine uses them."


async def refresh(
    suite: Suite, output: Output, *, scripted: bool = False, force: bool = False
) -> Refresh:
    source = Source.SCRIPTED if scripted else Source.LIVE
    chosen = runnable(suite, source)
    previous = Previous.of(suite.project, source)
    header = previous.planned(chosen, source, force=force)
    if not header.plan.tasks:
        return await _store(previous, Run(header, []), {})
    require_room(header)
    previous.store.branch.require_writable()
    unstored = Unstored(suite.project)
    output = unstored.take_over(output, header)
    reused = len(read_run(output.path).trials) if output.resume and output.path.exists() else 0
    summary = await run_plan(chosen, header, output, record=not scripted)
    fresh = read_run(output.path, examples=True)
    recordings = best_recordings(read_recordings(recordings_path(output.path)))
    try:
        result = await _store(previous, fresh, recordings, summary)
    except StoreError as error:
        raise StoreError(f"{error}. {_KEPT}") from error
    notes = remarks(suite, chosen, source)
    if result.outcome is RefreshOutcome.STORED:
        unstored.forget(header)
    elif any(trial.graded and not trial.crashed for trial in fresh.trials):
        notes.append(_KEPT)
    if reused:
        notes.append(f"Trials taken over from an earlier refresh: {reused:,}.")
    if has_uncommitted_changes(suite.project):
        notes.append(
            "The checkout has uncommitted changes, and they were measured as part of HEAD."
        )
    spent = max(result.trials_spent - reused, 0)
    return result.model_copy(update={"notes": result.notes + notes, "trials_spent": spent})


async def refresh_shard(
    suite: Suite, output: Output, shard: Shard, *, force: bool = False
) -> RunSummary:
    """This machine's part of a refresh. `refresh_from` stores the parts."""
    header = Previous.of(suite.project, Source.LIVE).planned(
        suite, Source.LIVE, force=force, shard=shard
    )
    require_room(header)
    return await run_plan(suite, header, output, record=True)


async def refresh_from(
    config: Path, environ: Mapping[str, str], files: Sequence[Path], *, options: ImportOptions
) -> Refresh:
    """Store finished results as HEAD's baseline: a run, its shards, or another tool's files."""
    fresh = collect(*join_results(files, options), examples=True)
    if fresh.header.plan.sequential:
        raise UsageError("a gate's run stops on what it sees, so it would be a biased baseline")
    previous = Previous.of(open_settings(config, environ), fresh.header.source)
    name = previous.project.config.name
    if fresh.header.fingerprints.suite and fresh.header.suite != name:
        raise UsageError(f"the run is of the suite {fresh.header.suite!r}, not of {name!r}")
    aligned = previous.aligned(fresh.header)
    if aligned and (dropped := aligned.tallies.keys() & fresh.header.left_out):
        raise UsageError(
            f"the run leaves out {count(len(dropped), 'task')} of the stored baseline, which "
            "nothing would guard any more; store a run without --task, --tag and --split"
        )
    recordings = (each for path in files for each in read_recordings(recordings_path(path)))
    return await _store(previous, fresh, best_recordings(recordings))


async def _store(
    previous: Previous,
    fresh: Run,
    recordings: Mapping[str, Recording],
    measured: RunSummary | None = None,
) -> Refresh:
    config = previous.project.config
    measured = measured or summarize(fresh, config.gate)
    result = Refresh(
        suite=config.name,
        branch=config.baseline.branch,
        outcome=RefreshOutcome.REJECTED,
        reason="These trials cannot be relied on, so the stored baseline was left alone.",
        trials_spent=len(fresh.trials),
        summary=measured,
    )
    if measured.problems or (fresh.header.plan.tasks and not measured.figures.graded_tasks):
        return result
    kept = fresh.header.fingerprints.tasks.keys() - set(fresh.header.plan.tasks)
    whole = _completed(previous, fresh, kept)
    if all(trial.crashed for trial in whole.trials):
        reason = (
            "The agent crashed in every trial, as when something is not installed, so the stored "
            "baseline was left alone."
        )
        return result.model_copy(update={"reason": reason})
    before = previous.baseline.run if previous.baseline else None
    if not fresh.trials and before and _same_description(before.header, whole.header):
        reason = "The agent, the model and the tasks are unchanged, and the baseline is young."
        summary = summarize(before, config.gate)
        update = {"outcome": RefreshOutcome.UNCHANGED, "reason": reason, "summary": summary}
        return result.model_copy(update=update)
    aligned = previous.aligned(fresh.header)
    old = aligned.recordings if aligned and kept else {}
    save(
        previous.store, whole, [*recordings.values(), *(old[t] for t in sorted(kept & old.keys()))]
    )
    comparison = None
    if before and not kept:
        from passgate.gating.judging import compare_runs

        comparison = await compare_runs(previous.project, before, whole)
    notes = []
    if fell := len(whole.header.fell):
        notes.append(f"{count(fell, 'task')} fell, and the next refresh measures that again.")
    return result.model_copy(
        update={
            "outcome": RefreshOutcome.STORED,
            "reason": _what_was_measured(len(whole.header.plan.tasks), len(kept)),
            "summary": summarize(whole, config.gate),
            "comparison": comparison,
            "notes": notes,
        }
    )


def _completed(previous: Previous, fresh: Run, kept: set[str]) -> Run:
    """The fresh trials together with the previous baseline's on the `kept` tasks."""
    header, config = fresh.header, previous.project.config
    aligned = previous.aligned(header)
    trials = list(fresh.trials)
    created = header.created or datetime.now(UTC).replace(microsecond=0)
    if kept:
        if not aligned or not kept <= previous.holding(header):
            raise UsageError("the stored baseline changed while these trials ran; refresh again")
        trials += (trial for trial in aligned.run.trials if trial.task in kept)
        created = aligned.run.header.created or created
    fell = []
    if aligned and fresh.trials and not header.imported_from:
        from passgate.stats.falls import collapsed_tasks

        same = {
            task: each
            for task, each in aligned.shared.items()
            if task not in aligned.changes.changed
        }
        fell = collapsed_tasks(same, tallies(fresh), config.gate.alpha)
    if all(trial.crashed for trial in fresh.trials):
        fell = sorted({trial.task for trial in fresh.trials})
    tasks = sorted({*header.plan.tasks, *(trial.task for trial in trials)})
    update = {
        "suite": config.name,
        # Another tool's idea of the commit cannot be looked up in this history.
        "commit": previous.commit if header.imported_from else header.commit or previous.commit,
        "created": created,
        "settings": header.settings or config.settings(),
        "plan": header.plan.model_copy(update={"tasks": tasks}),
        "fell": fell,
    }
    return Run(header.model_copy(update=update), trials)


def _same_description(old: RunHeader, new: RunHeader) -> bool:
    def described(header: RunHeader) -> tuple[object, ...]:
        tasks = {task: (info.split, info.source) for task, info in header.tasks.items()}
        return header.fingerprints, tasks, header.settings

    return described(old) == described(new) and old.configured in (None, new.configured)


def _what_was_measured(tasks: int, kept: int) -> str:
    if kept:
        return (
            f"{tasks - kept} of {tasks} tasks were measured; the earlier trials of the rest hold."
        )
    return f"All {tasks} tasks were measured." if tasks > 1 else "The one task was measured."
