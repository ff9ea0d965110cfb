"""Gather what the page shows."""

from collections.abc import Collection, Sequence
from pathlib import Path

from passgate.importers import ImportOptions
from passgate.records import Comparison
from passgate.reporting.trial_evidence import ReportSide, Viewed, with_trials
from passgate.running.summary import summarize
from passgate.storage.runfile import Output, has_content, stream_run
from passgate.suite.suite import Project
from passgate.workflows.results import read_results, whole_trials
from passgate.workflows.run_folder import recall


def with_trials_of(
    report: Viewed, run_file: Path, base_file: Path | None = None, only: Collection[str] = ()
) -> Viewed:
    """`base_file` has the trials of the agent that the run was set against, if that was run."""
    side_by_side = isinstance(report, Comparison) and report.baseline_was_run
    other = ReportSide.BASELINE if side_by_side else ReportSide.BASE_AGENT
    files = {ReportSide.CANDIDATE: run_file, other: base_file or Output(run_file).for_base().path}
    read = {side: stream_run(path)[1] for side, path in files.items() if has_content(path)}
    return with_trials(report, read, only)


def with_trials_from(
    report: Viewed, files: Sequence[Path], options: ImportOptions, only: Collection[str] = ()
) -> Viewed:
    """`files` are one run, or a baseline and a candidate, in any format."""
    sides = zip((ReportSide.CANDIDATE, ReportSide.BASELINE), reversed(files), strict=False)
    return with_trials(report, {side: whole_trials(path, options) for side, path in sides}, only)


async def report_on(
    project: Project, files: Sequence[Path], options: ImportOptions, only: Collection[str] = ()
) -> Viewed:
    runs = [read_results(path, options, examples=True) for path in files]
    if len(runs) == 1:
        return with_trials_from(summarize(runs[0], project.config.gate), files, options, only)
    from passgate.gating.judging import compare_runs  # The statistics load slowly.

    return with_trials_from(await compare_runs(project, runs[0], runs[1]), files, options, only)


async def last_report(project: Project, only: Collection[str] = ()) -> Viewed:
    last = recall(project)
    if last.comparison:
        return with_trials_of(last.comparison, last.run_file, only=only)
    return await report_on(project, [last.run_file], ImportOptions(), only=only)
