"""Remember the last gate or run, for `passgate view`."""

import os
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from passgate.errors import UsageError
from passgate.records import Comparison, Record
from passgate.reporting.whole import Viewed
from passgate.running.runfile import line_of

LAST = "last.json"
_RUN_ONE = "Run `passgate gate` or `passgate run`, or name a run file."


class Last(Record):
    run_file: Path
    stamp: tuple[int, int]
    """The file's size and time, which tell whether it is still that run."""
    comparison: Comparison | None = None
    """A verdict rests on more than the run file holds, so it is kept here."""


def remember(folder: Path, run_file: Path, report: Viewed) -> None:
    """This is only a convenience, so whatever goes wrong with its file is let be."""
    partial = folder / f".{LAST}.{os.getpid()}"
    with suppress(OSError, ValueError):
        comparison = report if isinstance(report, Comparison) else None
        last = Last(run_file=run_file.absolute(), stamp=_stamp(run_file), comparison=comparison)
        try:
            partial.write_bytes(line_of(last))
            partial.replace(folder / LAST)
        finally:
            partial.unlink(missing_ok=True)


def recall(folder: Path) -> Last:
    try:
        last = Last.model_validate_json((folder / LAST).read_bytes())
    except (OSError, ValidationError) as error:
        raise UsageError(f"there is no last gate or run in {folder}. {_RUN_ONE}") from error
    if not last.run_file.is_file() or _stamp(last.run_file) != last.stamp:
        raise UsageError(
            f"the last run's file, {last.run_file}, is gone or has changed. {_RUN_ONE}"
        )
    return last


def _stamp(path: Path) -> tuple[int, int]:
    found = path.stat()
    return found.st_size, found.st_mtime_ns
