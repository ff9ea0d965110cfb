"""Where a command's run file goes."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import click

from passgate.cli.exits import tell
from passgate.cli.printing import show
from passgate.records import Comparison
from passgate.reporting.trial_evidence import Viewed
from passgate.storage.runfile import Output
from passgate.suite.loading import DEFAULT_CONFIG
from passgate.suite.suite import Project
from passgate.workflows.run_folder import new_path, remember


@dataclass(frozen=True)
class Destination:
    out: Path | None
    resume: bool
    overwrite: bool

    def output(self, project: Project, command: str) -> Output:
        if self.out:
            return Output(self.out, self.resume, self.overwrite)
        return Output(default_path(project, command, ".jsonl"))


def default_path(project: Project, command: str, suffix: str) -> Path:
    """A new file in `.passgate/`. No file on the command line is pruned to make room for it."""
    given = click.get_current_context().params.values()
    values = (each for value in given for each in (value if isinstance(value, tuple) else [value]))
    return new_path(project, command, suffix, [each for each in values if isinstance(each, Path)])


def present(report: Viewed, format_: str, project: Project, output: Output) -> None:
    """Print the report of trials that were just run, and keep it for `passgate view`."""
    run = report.candidate if isinstance(report, Comparison) else report
    if run:
        remember(project, output.path, report)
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
