"""Work on finished results, ours or another tool's."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from passgate.gating.aligned import Baseline
from passgate.importers import ImportOptions, import_results
from passgate.records import Run, RunHeader, Trial
from passgate.running.merging import Part, merge
from passgate.running.recordings import best_recordings, read_recordings, recordings_path
from passgate.running.runfile import collect, is_run_file, line_of, stream_run, write_run
from passgate.running.scrubbing import scrub


def read_results(path: Path, options: ImportOptions, *, examples: bool = False) -> Run:
    part = _part(path, options)
    return collect(part.header, part.trials, examples=examples)


def read_baseline(path: Path) -> Baseline:
    """Results to use in place of the stored baseline, with the recordings that lie beside them."""
    run = read_results(path, ImportOptions(), examples=True)
    return Baseline(run, lambda: best_recordings(read_recordings(recordings_path(path))))


def join_results(
    files: Sequence[Path], options: ImportOptions
) -> tuple[RunHeader, Iterator[Trial]]:
    return merge([_part(path, options) for path in files])


def write_results(
    files: Sequence[Path], options: ImportOptions, out: Path, *, overwrite: bool
) -> None:
    """Make one run file of them, with the recordings that lie beside them."""
    recordings = [each for path in files for each in read_recordings(recordings_path(path))]
    write_run(out, *join_results(files, options), overwrite=overwrite)
    recordings_path(out).unlink(missing_ok=True)
    if recordings:
        recordings_path(out).write_bytes(b"".join(map(line_of, recordings)))


def _part(path: Path, options: ImportOptions) -> Part:
    if is_run_file(path):
        return Part(path, *stream_run(path))
    run = import_results(path, options)
    return Part(path, scrub(run.header), map(scrub, run.trials))
