"""The file of recordings that a refresh writes beside its run file."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from passgate.host.files import MEGABYTE
from passgate.records import Recording, Status
from passgate.running.runfile import line_of, parse, read_lines

RECORDING_LIMIT = 4 * MEGABYTE
TOTAL_LIMIT = 25 * MEGABYTE


def recordings_path(run_file: Path) -> Path:
    return run_file.with_name(f"{run_file.name}.recordings")


def read_recordings(path: Path) -> Iterator[Recording]:
    for line, data in read_lines(path) if path.exists() else ():
        yield parse(Recording, path, line, data)


def best_recordings(recordings: Iterable[Recording]) -> dict[str, Recording]:
    """One for each task, of a trial that passed if there is one."""
    best: dict[str, Recording] = {}
    for recording in recordings:
        if _worth(recording) > _worth(best.get(recording.task)):
            best[recording.task] = recording
    return best


def within_limit(recordings: Iterable[Recording]) -> list[bytes]:
    """Their lines, as many as fit: the largest are left out."""
    lines, room = [], TOTAL_LIMIT
    for line in sorted(map(line_of, recordings), key=len):
        room -= len(line)
        if room >= 0:
            lines.append(line)
    return lines


class RecordingFile:
    """Keeps only what `best_recordings` could choose."""

    def __init__(self, path: Path) -> None:
        self._path = path
        found = best_recordings(read_recordings(path))
        self._kept = {task: _worth(recording) for task, recording in found.items()}
        if path.exists():
            # Written again, so that nothing is appended to a line that a kill tore.
            path.write_bytes(b"".join(map(line_of, found.values())))

    def offer(self, recording: Recording) -> None:
        worth = _worth(recording)
        if worth <= self._kept.get(recording.task, _worth(None)):
            return
        line = line_of(recording)
        if len(line) <= RECORDING_LIMIT:
            with self._path.open("ab") as file:
                file.write(line)
            self._kept[recording.task] = worth


def _worth(recording: Recording | None) -> tuple[bool, ...]:
    if recording is None or recording.status is Status.ERROR:
        return ()
    return recording.status is Status.PASS, not any(e.maybe_setup for e in recording.exchanges)
