"""`passgate view`"""

from __future__ import annotations

import os
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlencode

import click

from passgate.cli import options as shared
from passgate.cli.exits import wait_for

if TYPE_CHECKING:
    from passgate.importers import ImportOptions


@click.command()
@click.argument("runs", type=shared.FILE, nargs=-1, metavar="[RUN [RUN]]")
@shared.config_option
@click.option("--task", metavar="ID", help="Open on this task, and keep the steps of no other.")
@click.option("--out", type=shared.FILE, help="The page to write.  [default: one in .passgate/]")
@shared.import_options
def view(
    runs: tuple[Path, ...], config: Path, task: str | None, out: Path | None, options: ImportOptions
) -> None:
    """Open the page that shows every trial, and print its path.

    With no RUN it shows the last gate, run or A/B test. With two, it compares the second with the
    first. Holdout tasks are shown too.

    \b
    Example:
      passgate view
      passgate view main.jsonl branch.jsonl
    """
    from passgate.cli.destination import default_path
    from passgate.reporting import Format, render
    from passgate.reporting.trial_evidence import tasks_in_order
    from passgate.running.suites import open_settings
    from passgate.workflows.viewing import last_report, report_on

    if len(runs) > 2:
        raise click.UsageError("give at most two runs: the baseline, and then the candidate.")
    if out and out.suffix.lower() not in (".html", ".htm"):
        raise click.UsageError("--out is the page to write, so its name must end in .html.")
    project, only = open_settings(config, os.environ), [task] if task else []
    if runs:
        report = wait_for(report_on(project, runs, options, only=only))
    else:
        report = wait_for(last_report(project, only))
    if task and task not in tasks_in_order(report):
        raise click.UsageError(f"these results have no task {task!r}.")
    page = (out or default_path(project, "view", ".html")).absolute()
    if not page.parent.is_dir():
        raise click.UsageError(f"--out: there is no folder {page.parent}.")
    page.write_text(render(report, Format.HTML, now=datetime.now(UTC)), encoding="utf-8")
    click.echo(page)
    _open(page.as_uri() + (f"#{urlencode({'task': task})}" if task else ""))


def _open(address: str) -> None:
    import webbrowser

    # Without a screen, a browser for the terminal would be chosen, and those run no script.
    if sys.platform == "darwin" or any(map(os.getenv, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY"))):
        webbrowser.open(address)
