"""Work on finished results, ours or another tool's."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from passgate.gating.aligned import Baseline
from passgate.importers import ImportOptions, stream_results, table
from passgate.recordings.file import read_recordings, recordings_path, write_recordings
from passgate.records import Run, RunHeader, Trial
from passgate.running.import_summary import ImportSummary
from passgate.running.merging import ResultsFile, merge
from passgate.storage.runfile import collect, is_run_file, stream_run, write_run
from passgate.storage.scrubbing import scrub


def read_results(path: Path, options: ImportOptions, *, examples: bool = False) -> Run:
    part = _opened(path, options)
    return collect(part.header, part.trials, examples=examples)


def whole_trials(path: Path, options: ImportOptions) -> Iterator[Trial]:
    """Nothing is read until the first is asked for."""
    yield from _opened(path, options).trials


def read_baseline(path: Path) -> Baseline:
    """Results to use in place of the stored baseline, with the recordings that lie beside them."""
    run = read_results(path, ImportOptions(), examples=True)
    return Baseline(run, lambda: read_recordings(recordings_path(path)))


def join_results(
    files: Sequence[Path], options: ImportOptions
) -> tuple[RunHeader, Iterator[Trial]]:
    return merge([_opened(path, options) for path in files])


def write_results(
    files: Sequence[Path], options: ImportOptions, out: Path, *, overwrite: bool
) -> None:
    """Make one run file of them, with the recordings that lie beside them."""
    recordings = read_recordings(*map(recordings_path, files))
    write_run(out, *join_results(files, options), overwrite=overwrite)
    write_recordings(out, recordings)


def import_run(
    file: Path, options: ImportOptions, out: Path, *, overwrite: bool, most_tasks: float
) -> tuple[RunHeader, ImportSummary | None]:
    """Make a run file of another tool's results. Past `most_tasks`, they are not summed up."""
    run = _opened(file, options)
    summary = ImportSummary(run.header) if len(run.header.plan.tasks) <= most_tasks else None
    trials = summary.counting(run.trials) if summary else run.trials
    write_run(out, run.header, trials, overwrite=overwrite)
    # Those of a run that it replaced would otherwise pass for its own.
    write_recordings(out, read_recordings(recordings_path(file)))
    return run.header, summary


def _opened(path: Path, options: ImportOptions) -> ResultsFile:
    if is_run_file(path):
        return ResultsFile(path, *stream_run(path))
    header, trials = stream_results(path, options)
    # A table can be long, and its reader lets nothing through that JSON cannot carry.
    is_clean = header.imported_from == table.NAME
    return ResultsFile(path, scrub(header), trials if is_clean else map(scrub, trials))
