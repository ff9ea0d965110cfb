"""The command that the action runs."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from passgate.cli import options as shared
from passgate.cli.exits import Exit, finish, wait_for

if TYPE_CHECKING:
    from passgate.github.verdicts import JobResult
    from passgate.importers import ImportOptions


def _requirement(context: click.Context, option: click.Parameter, text: str) -> bool | str:
    if text.strip().lower() == "unless-same":
        return "unless-same"
    try:
        return click.BOOL.convert(text, option, context)
    except click.BadParameter:
        raise click.BadParameter(f"write true, false or unless-same, not {text!r}.") from None


@click.command(context_settings={"auto_envvar_prefix": "PASSGATE"})
@shared.config_option
@click.option(
    "--name", help="Keeps this job's verdicts and baselines apart.  [default: the config's]"
)
@click.option("--label", default="live-evals", show_default=True, help="Asks for live trials.")
@click.option(
    "--accept-label",
    default="accept-regression",
    show_default=True,
    help="Accepts a known regression.",
)
@click.option(
    "--require-live",
    is_flag=False,
    flag_value="true",
    default="false",
    metavar="[true|false|unless-same]",
    callback=_requirement,
    help="Changes to watched files need a live verdict; with unless-same, only those that alter a "
    "request or a grade.",
)
@click.option("--results", type=shared.FILE, help="Gate these results, and run no trials.")
@shared.import_options
@shared.shard_option
@shared.sandbox_option
@click.option(
    "--trials",
    type=click.IntRange(1),
    help="For each task, across a pull request's shards.  "
    "[default: gate.max_rounds, or as many as a thin baseline has]",
)
@click.option(
    "--artifacts", type=shared.FILE, help="The downloaded artifacts of shards or of a fork's run."
)
@click.option("--force", is_flag=True, help="A refresh measures every task fresh.")
@click.option(
    "--upload/--no-upload",
    default=True,
    help="The comment links to the uploaded results.  [default: on]",
)
def ci(*, config: Path, label: str, accept_label: str, options: ImportOptions, **more: Any) -> None:
    """Do what a GitHub Actions event asks for: check, gate or refresh, and report.

    It reads the runner's variables, and its token from GITHUB_TOKEN. Each option can also be set
    by a variable, as in PASSGATE_ACCEPT_LABEL.

    \b
    Example:
      passgate ci --config evals/passgate.yaml --require-live
    """
    from passgate.github.ci import run_ci
    from passgate.github.job import ActionJob, Inputs, Labels

    inputs = Inputs(config, Labels(label, accept_label), imports=options, **more)
    finish(exit_code(wait_for(run_ci(ActionJob.from_runner(inputs, os.environ)))))


@click.command("ci-link", hidden=True)
@shared.config_option
@click.option("--suite", required=True, help="The name of the suite.")
@click.argument("address")
def ci_link(config: Path, suite: str, address: str) -> None:
    """The action's last step: point the comment's link at the page, which is now at ADDRESS."""
    from passgate.github.ci import run_link
    from passgate.github.job import ActionJob, Inputs

    run_link(ActionJob.from_runner(Inputs(config), os.environ), suite, address)


def exit_code(result: JobResult) -> Exit:
    from passgate.github.verdicts import JobResult

    if not result.blocks:
        return Exit.PASS
    if result in (JobResult.REGRESSION, JobResult.HELD, JobResult.CHECK_FAILED):
        return Exit.FAILED
    if result is JobResult.CANCELLED:
        return Exit.INTERRUPTED
    return Exit.USAGE if result is JobResult.INVALID else Exit.INCONCLUSIVE
