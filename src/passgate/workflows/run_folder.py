"""The folder `.passgate/`: the files that passgate names, their pruning, and the last run."""

import json
import os
import re
import shutil
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import ValidationError

from passgate.errors import InputError, UsageError
from passgate.records import Comparison, Record
from passgate.reporting.trial_evidence import Viewed
from passgate.storage.runfile import claimed, line_of
from passgate.suite.suite import Project

if TYPE_CHECKING:
    from passgate.gating.keeping import KeptFolder

FOLDER = ".passgate"
LAST = "last.json"
MOST_KEPT = 10
"""Of each command's runs or pages."""

_NAMED_HERE = re.compile(
    r"\.?(?P<name>(?P<command>[a-z]+)-\d{8}-\d{6}-\d+)"
    r"(\.html|(\.base)?\.jsonl(\.recordings|\.in-flight|\.\d+)?)"
)
"""A page or a run file, and what lies beside one or is left of its half-written copy."""
_RUN_ONE = "Run `passgate gate` or `passgate run`, or name a run file."


class LastRun(Record):
    run_file: Path
    stamp: tuple[int, int]
    """The file's size and time, which tell whether it is still that run."""
    comparison: Comparison | None = None
    """A verdict rests on more than the run file holds, so it is kept here."""


def new_path(project: Project, command: str, suffix: str, named: Iterable[Path] = ()) -> Path:
    """Where a command's file goes. Its oldest ones make room, but for those that are `named`."""
    folder = _created(project)
    with suppress(OSError):
        _prune(project, command, named)
    return folder / f"{command}-{datetime.now(UTC):%Y%m%d-%H%M%S}-{os.getpid()}{suffix}"


def kept_folder(project: Project) -> "KeptFolder":
    from passgate.gating.keeping import KeptFolder

    git, name = project.git, project.git.branch()
    # On the default branch, one change follows another.
    if name and name == git.default_branch(project.config.baseline.remote):
        name = git.commit()
    with suppress(OSError):
        _created(project)
    return KeptFolder(_folder(project) / "kept" / project.config.name, name)


def remember(project: Project, run_file: Path, report: Viewed) -> None:
    """This is only a convenience, so whatever goes wrong with its file is let be."""
    with suppress(OSError, ValueError):
        folder = _created(project)
        partial = folder / f".{LAST}.{os.getpid()}"
        comparison = report if isinstance(report, Comparison) else None
        last = LastRun(run_file=run_file.absolute(), stamp=_stamp(run_file), comparison=comparison)
        try:
            partial.write_bytes(line_of(last))
            partial.replace(folder / LAST)
        finally:
            partial.unlink(missing_ok=True)


def recall(project: Project) -> LastRun:
    folder = _folder(project)
    try:
        last = LastRun.model_validate_json((folder / LAST).read_bytes())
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


def _folder(project: Project) -> Path:
    return project.path.parent / FOLDER


def _created(project: Project) -> Path:
    folder = _folder(project)
    folder.mkdir(exist_ok=True)
    (folder / ".gitignore").write_text("*\n")
    return folder


def _prune(project: Project, command: str, named: Iterable[Path]) -> None:
    folder = _folder(project).resolve()
    runs: dict[str, list[Path]] = defaultdict(list)
    for path in folder.iterdir():
        if (found := _NAMED_HERE.fullmatch(path.name)) and found["command"] == command:
            runs[found["name"]].append(path)
    # By time and not by name, as a run that was resumed is a recent one.
    by_age = sorted(runs, key=lambda name: (max(e.lstat().st_mtime for e in runs[name]), name))
    if not (old := by_age[: 1 - MOST_KEPT]):
        return
    needed = {path.resolve() for path in (*named, *_in_use(project, folder))}
    for name in old:
        if needed.isdisjoint(runs[name]):
            # The claim fails while another passgate writes the run.
            with suppress(InputError, OSError), claimed(folder / f"{name}.jsonl"):
                for path in runs[name]:
                    shutil.rmtree(path) if path.is_dir() else path.unlink()


def _in_use(project: Project, folder: Path) -> list[Path]:
    """The last run, and links to the runs whose trials a later refresh would take over."""
    from passgate.workflows.refresh.unstored import Unstored

    paths = list(Unstored(project).private_file.parent.glob("*.link"))
    with suppress(OSError, ValueError, LookupError, TypeError):
        paths.append(Path(json.loads((folder / LAST).read_bytes())["run_file"]))
    return paths
