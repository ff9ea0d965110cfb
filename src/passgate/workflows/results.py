"""Work on finished results, ours or another tool's."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from passgate.gating.aligned import Baseline
from passgate.importers import ImportOptions, stream_results
from passgate.records import Run, RunHeader, Trial
from passgate.running.merging import Part, merge
from passgate.running.recordings import read_recordings, recordings_path, write_recordings
from passgate.running.runfile import collect, is_run_file, stream_run, write_run
from passgate.running.scrubbing import scrub


def read_results(path: Path, options: ImportOptions, *, examples: bool = False) -> Run:
    part = _part(path, options)
    return collect(part.header, part.trials, examples=examples)


def whole_trials(path: Path, options: ImportOptions) -> Iterator[Trial]:
    """Nothing is read until the first is asked for."""
    yield from _part(path, options).trials


def read_baseline(path: Path) -> Baseline:
    """Results to use in place of the stored baseline, with the recordings that lie beside them."""
    run = read_results(path, ImportOptions(), examples=True)
    return Baseline(run, lambda: read_recordings(recordings_path(path)))


def join_results(
    files: Sequence[Path], options: ImportOptions
) -> tuple[RunHeader, Iterator[Trial]]:
    return merge([_part(path, options) for path in files])


def write_results(
    files: Sequence[Path], options: ImportOptions, out: Path, *, overwrite: bool
) -> None:
    """Make one run file of them, with the recordings that lie beside them."""
    recordings = read_recordings(*map(recordings_path, files))
    write_run(out, *join_results(files, options), overwrite=overwrite)
    write_recordings(out, recordings)


def _part(path: Path, options: ImportOptions) -> Part:
    if is_run_file(path):
        return Part(path, *stream_run(path))
    header, trials = stream_results(path, options)
    return Part(path, scrub(header), map(scrub, trials))
