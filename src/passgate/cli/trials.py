"""The commands that run tasks."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from passgate.cli import options as shared
from passgate.cli.exits import Exit, finish, finish_with, wait_for
from passgate.cli.printing import show

if TYPE_CHECKING:
    from passgate.cli.destination import Destination
    from passgate.records import Shard
    from passgate.suite.suite import Selection, Suite

_variant_option = click.option("--variant", help="Apply this entry of `variants`.")
_concurrency_option = click.option(
    "--concurrency",
    type=click.IntRange(1, 1024),
    help="Trials at once.  [default: run.concurrency]",
)


def _suite(
    config: Path, selection: Selection, variant: str | None, concurrency: int | None = None
) -> Suite:
    from passgate.running.suites import open_suite

    suite = open_suite(config, os.environ, variant=variant, selection=selection)
    if concurrency is None:
        return suite
    limits = suite.config.run.model_copy(update={"concurrency": concurrency})
    project = replace(suite.project, config=suite.config.model_copy(update={"run": limits}))
    return replace(suite, project=project)


@click.command()
@shared.config_option
@click.option("--task", metavar="ID", help="The task to run.  [default: one with tool calls]")
@shared.live_option
@_variant_option
@shared.sandbox_option
@shared.format_option()
def doctor(config: Path, task: str | None, live: bool, variant: str | None, format_: str) -> None:
    """Run one trial, and say what passgate saw of it.

    Shows the providers and models that were called, the tool calls that were read, the requests
    that were not served, what differs between two runs, and whether a gate can reuse the trial.

    Exits 1 if the trial was an error, if the agent crashed or never called the gateway, or if
    trials disturb each other. A wrong answer is no fault of the setup.

    \b
    Example:
      passgate doctor --live
    """
    from passgate.suite.suite import Selection
    from passgate.workflows.doctor.diagnosing import diagnose

    found = wait_for(
        diagnose(_suite(config, Selection((task,) if task else ()), variant), live=live)
    )
    show(found, format_)
    finish(Exit.PASS if found.works else Exit.FAILED)


@click.command()
@shared.config_option
@shared.selection_options
@_variant_option
@shared.sandbox_option
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@click.option("--fetch", is_flag=True, help="Fetch the recordings and the tasks' commits first.")
@click.option("--live", is_flag=True, help="Test the judge too. This spends money.")
@shared.format_option()
def check(
    *,
    config: Path,
    selection: Selection,
    variant: str | None,
    strict: bool,
    fetch: bool,
    live: bool,
    format_: str,
) -> None:
    """Test the suite offline, with no key.

    Validates it, grades the samples, runs the scripts, attacks the graders, and replays the
    baseline's recordings. An agent that is not behind the gateway is never run. A replay is the
    same if every request matches and no trial gets worse. It is broken if every request matches
    and a trial that passed keeps failing, and otherwise stale, which only a live run can settle.

    With --live, the judge and the Python checks that have `env` grade the cases that only they can
    decide, and any disagreement with the expected grade fails. The agent's model is not called.

    \b
    Example:
      passgate check --strict
    """
    from passgate.workflows.check.checking import check

    suite = _suite(config, selection, variant)
    report = wait_for(check(suite, strict=strict, fetch=fetch, live=live))
    show(report, format_)
    finish(Exit.PASS if report.passed else Exit.FAILED)


@click.command()
@shared.config_option
@shared.selection_options
@shared.live_option
@shared.trials_option
@_concurrency_option
@_variant_option
@shared.sandbox_option
@shared.shard_option
@shared.output_options
@shared.format_option("junit")
def run(
    *,
    config: Path,
    selection: Selection,
    live: bool,
    trials: int | None,
    concurrency: int | None,
    variant: str | None,
    shard: Shard | None,
    destination: Destination,
    format_: str,
) -> None:
    """Run a fixed number of trials.

    Exits 0 whatever the pass rate, and 3 if errors pass the cap or the run was stopped early.

    \b
    Example:
      passgate run --live --trials 5 --out run.jsonl
    """
    from passgate.cli.destination import point_to, present
    from passgate.workflows.run import run

    suite = _suite(config, selection, variant, concurrency)
    output = destination.output(suite.project, "run")
    with point_to(output):
        summary = wait_for(run(suite, output, live=live, trials=trials, shard=shard))
    present(summary, format_, suite.project, output)
    finish(Exit.INCONCLUSIVE if summary.problems else Exit.PASS)


@click.command()
@shared.config_option
@shared.selection_options
@shared.live_option
@click.option(
    "--baseline", type=shared.FILE, help="Results to use in place of the stored baseline."
)
@click.option(
    "--base",
    metavar="COMMIT",
    help="Where the change starts. Its agent is run on changed tasks, and to rule out drift; with "
    "none, it is not, HEAD's nearest baseline is used, and of the settings that the change loosens "
    "only `reuse` and the masks are held.  [default: where HEAD left the local or the remote "
    "default branch, or the commit of its nearest baseline, whichever is newer]",
)
@click.option("--plan", is_flag=True, help="Spend nothing; say what it would cost and could catch.")
@shared.fresh_option
@_concurrency_option
@_variant_option
@shared.sandbox_option
@shared.output_options
@shared.format_option("html", "junit")
def gate(
    *,
    config: Path,
    selection: Selection,
    live: bool,
    baseline: Path | None,
    base: str | None,
    plan: bool,
    fresh: bool,
    concurrency: int | None,
    variant: str | None,
    destination: Destination,
    format_: str,
) -> None:
    """Compare with the baseline, running only as many trials as the verdict needs.

    \b
    Example:
      passgate gate --live
    """
    from passgate.cli.destination import point_to, present
    from passgate.gating.base_commit import usual_base
    from passgate.workflows import gate as gating
    from passgate.workflows.plan import plan as forecast
    from passgate.workflows.results import read_baseline
    from passgate.workflows.run_folder import kept_folder

    suite = _suite(config, selection, variant, concurrency)
    before = read_baseline(baseline) if baseline else None
    if base is None:
        base = usual_base(suite.project, before)
    elif base == "none":
        base = None
    folder = kept_folder(suite.project)
    how: dict[str, Any] = {"base": base, "baseline": before, "fresh": fresh, "folder": folder}
    if plan:
        show(wait_for(forecast(suite, **how)), format_)
        return
    output = destination.output(suite.project, "gate")
    with point_to(output):
        comparison = wait_for(gating.gate(suite, output, live=live, **how))
    present(comparison, format_, suite.project, output)
    finish_with(comparison.decision.verdict)


@click.command()
@shared.config_option
@shared.selection_options
@click.option("--variant", required=True, help="The entry of `variants` to set against the base.")
@shared.live_option
@shared.trials_option
@_concurrency_option
@shared.sandbox_option
@shared.output_options
@shared.format_option("html", "junit")
def ab(
    *,
    config: Path,
    selection: Selection,
    variant: str,
    live: bool,
    trials: int | None,
    concurrency: int | None,
    destination: Destination,
    format_: str,
) -> None:
    """Run the agent and a variant of it side by side, interleaved.

    Says which is better. A side also loses by single tasks, constraints, slices or gated metrics.
    In JSON, `better` is variant or neither (exit 0), base or each (exit 1), or null if the trials
    cannot tell (exit 3). The variant's trials go to the run file, and the base's to
    NAME.base.jsonl beside it.

    \b
    Example:
      passgate ab --variant terse --live --trials 5
    """
    from passgate.cli.destination import point_to, present
    from passgate.workflows.run import ab

    base, other = (_suite(config, selection, name, concurrency) for name in (None, variant))
    output = destination.output(base.project, "ab")
    with point_to(output):
        comparison = wait_for(ab(base, other, output, live=live, trials=trials))
    present(comparison, format_, base.project, output)
    finish_with(comparison.decision.verdict)
