"""Where a command's run file goes."""

import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from passgate.cli.exits import tell
from passgate.cli.printing import show
from passgate.records import Comparison
from passgate.reporting.whole import Viewed
from passgate.running.runfile import Output
from passgate.suite.loading import DEFAULT_CONFIG
from passgate.suite.suite import Project
from passgate.workflows.last_run import remember

FOLDER = ".passgate"


@dataclass(frozen=True)
class Destination:
    out: Path | None
    resume: bool
    overwrite: bool

    def output(self, project: Project, command: str) -> Output:
        if self.out:
            return Output(self.out, self.resume, self.overwrite)
        name = f"{command}-{datetime.now(UTC):%Y%m%d-%H%M%S}-{os.getpid()}.jsonl"
        return Output(own_folder(project) / name)


def own_folder(project: Project) -> Path:
    folder = project.path.parent / FOLDER
    folder.mkdir(exist_ok=True)
    (folder / ".gitignore").write_text("*\n")
    return folder


def present(report: Viewed, format_: str, project: Project, output: Output) -> None:
    """Print the report of trials that were just run, and keep it for `passgate view`."""
    run = report.candidate if isinstance(report, Comparison) else report
    if run:
        with suppress(OSError):
            remember(own_folder(project), output.path, report)
    if run and format_ == "html":
        from passgate.workflows.viewing import with_trials_of

        report = with_trials_of(report, output.path)
    show(report, format_)
    if run and format_ == "text" and (run.figures.failed or run.figures.errors):
        config = [] if project.path == DEFAULT_CONFIG else ["--config", str(project.path)]
        tell(f"\nTo see every trial, run: {shlex.join(['passgate', 'view', *config])}")


@contextmanager
def point_to(output: Output) -> Iterator[None]:
    """Say where the trials are, also when the command was interrupted or hit an outage."""
    before = output.path.stat().st_mtime_ns if output.path.exists() else None
    try:
        yield
    finally:
        if output.path.exists() and output.path.stat().st_mtime_ns != before:
            tell(f"Run file: {output.path}")
