"""The file of recordings that a refresh writes beside its run file: one line for each trial."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from passgate.recordings import packed
from passgate.recordings.packed import Packed
from passgate.records import Recording
from passgate.storage import upgrade
from passgate.storage.runfile import line_of, parse, read_lines


def recordings_path(run_file: Path) -> Path:
    return run_file.with_name(f"{run_file.name}.recordings")


def read_recordings(*paths: Path) -> list[Packed]:
    """Of a trial that was run again after a kill, the last."""
    found: dict[tuple[str, int | None], Packed] = {}
    setups: dict[str, str] = {}
    for path in filter(Path.exists, paths):
        for line, data in upgrade.recordings(read_lines(path)):
            if "exchanges" in data:
                each = Packed.of(parse(Recording, path, line, data))
            else:
                each = parse(Packed, path, line, data, packed.FORMAT)
                each = each if upgrade.is_summed_up(data) else each.summed_up()
            setups[each.setup_id] = setups.get(each.setup_id) or each.setup
            found[each.task, each.trial] = each.model_copy(update={"setup": setups[each.setup_id]})
    return list(found.values())


def lines_of(recordings: Iterable[Packed], setups: set[str] | None = None) -> Iterator[bytes]:
    """`setups` are those that the file holds already, and gains the new ones."""
    setups = set() if setups is None else setups
    for each in recordings:
        yield line_of(each.model_copy(update={"setup": ""}) if each.setup_id in setups else each)
        setups.add(each.setup_id)


def write_recordings(run_file: Path, recordings: Iterable[Packed]) -> None:
    path = recordings_path(run_file)
    partial = path.with_name(f".{path.name}")
    with partial.open("wb") as file:
        file.writelines(lines_of(recordings))
    if partial.stat().st_size:
        partial.replace(path)
    else:
        partial.unlink()
        path.unlink(missing_ok=True)


class RecordingFile:
    def __init__(self, run_file: Path, limit: int) -> None:
        self._path = recordings_path(run_file)
        self._limit = limit
        self._setups: set[str] = set()
        if self._path.exists():
            # Written again, so that nothing is appended to a line that a kill tore.
            write_recordings(run_file, read_recordings(self._path))

    def add(self, recording: Recording | Packed) -> None:
        if isinstance(recording, Recording):
            recording = Packed.of(recording, self._limit)
        with self._path.open("ab") as file:
            file.writelines(lines_of([recording], self._setups))
