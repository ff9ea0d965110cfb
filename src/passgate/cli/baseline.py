"""The commands for the stored baseline."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from passgate.cli import options as shared
from passgate.cli.exits import Exit, finish, wait_for
from passgate.cli.printing import show

if TYPE_CHECKING:
    from passgate.cli.destination import Destination
    from passgate.importers import ImportOptions
    from passgate.records import Shard


@click.group()
def baseline() -> None:
    """Work with the baseline, which is kept on a git branch.

    \b
    Example:
      passgate baseline refresh
    """


@baseline.command()
@click.argument("results", type=shared.FILE, nargs=-1)
@shared.config_option
@click.option(
    "--force", is_flag=True, help="Measure every task fresh, even where the baseline holds."
)
@shared.fresh_option
@click.option(
    "--scripted/--live",
    default=False,
    help="Let the tasks' scripts answer, to try things out. Such a baseline never replaces a live "
    "one. By default a refresh is live.",
)
@shared.shard_option
@shared.sandbox_option
@shared.output_options
@shared.import_options
@shared.format_option()
def refresh(
    *,
    results: tuple[Path, ...],
    config: Path,
    force: bool,
    fresh: bool,
    scripted: bool,
    shard: Shard | None,
    destination: Destination,
    options: ImportOptions,
    format_: str,
) -> None:
    """Measure HEAD's agent live, and store and push the result.

    Given RESULTS (a run, its shards, or another tool's files), stores those and runs nothing.

    It runs only what no longer holds, and refuses uncommitted edits to the config, the tasks or the
    agent. Exits 3, leaving the store alone, if errors pass gate.max_error_rate, if trials are
    missing, or if the agent only ever crashes or times out. For 30 days, the next refresh of that
    commit on this machine takes over the trials that were paid for, which it finds by a link in
    ~/.cache/passgate or under XDG_CACHE_HOME.

    \b
    Example:
      passgate baseline refresh
      passgate baseline refresh promptfoo-results.json
    """
    from passgate.cli.destination import point_to
    from passgate.records import RefreshOutcome
    from passgate.running.suites import open_settings, open_suite
    from passgate.workflows.refresh.refreshing import refresh, refresh_from, refresh_shard
    from passgate.workflows.refresh.uncommitted import require_committed, require_unedited
    from passgate.workflows.run_folder import kept_folder

    if results and (force or fresh or scripted or shard or destination.out):
        raise click.UsageError(
            "RESULTS are stored as they are; the options for running do not apply."
        )
    if shard and scripted:
        raise click.UsageError("--shard does not go with --scripted.")
    if results:
        require_unedited(open_settings(config, os.environ), results)
        outcome = wait_for(refresh_from(config, os.environ, results, options=options))
    else:
        suite = open_suite(config, os.environ)
        require_committed(suite)
        output = destination.output(suite.project, "baseline")
        how = {"force": force, "fresh": fresh}
        folder = kept_folder(suite.project)
        with point_to(output):
            if shard:
                summary = wait_for(refresh_shard(suite, output, shard, folder=folder, **how))
                show(summary, format_)
                finish(Exit.INCONCLUSIVE if summary.problems else Exit.PASS)
            outcome = wait_for(refresh(suite, output, scripted=scripted, folder=folder, **how))
    show(outcome, format_)
    finish(Exit.INCONCLUSIVE if outcome.outcome is RefreshOutcome.REJECTED else Exit.PASS)


@baseline.command("show")
@shared.config_option
@shared.k_option
@click.option("--out", type=shared.FILE, help="Also write it to this run file.")
@shared.overwrite_option
@shared.format_option("html", "junit")
def show_(config: Path, ks: list[int], out: Path | None, overwrite: bool, format_: str) -> None:
    """Show the baseline of HEAD or its nearest ancestor, or else the last one stored.

    \b
    Example:
      passgate baseline show --format json
    """
    from passgate.gating.stored import current
    from passgate.running.suites import open_settings
    from passgate.running.summary import summarize
    from passgate.storage.runfile import write_run

    project = open_settings(config, os.environ)
    stored = current(project)
    if stored is None:
        show([], format_ if format_ in {"markdown", "json"} else "text")
        return
    run = stored.run()
    if out:
        write_run(out, run.header, run.trials, overwrite=overwrite)
    show(summarize(run, project.config.gate, ks), format_)


@baseline.command()
@shared.config_option
@shared.format_option("html")
def history(config: Path, format_: str) -> None:
    """Show each baseline's pass rate, the tasks that moved, and what its refresh paid.

    \b
    Example:
      passgate baseline history
    """
    from passgate.gating.stored import open_store
    from passgate.gating.trend import read_history
    from passgate.running.suites import open_settings

    project = open_settings(config, os.environ)
    show(read_history(open_store(project), project.config.gate.alpha), format_)
