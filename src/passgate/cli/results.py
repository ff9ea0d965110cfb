"""The commands that work on finished results."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from passgate.cli import options as shared
from passgate.cli.exits import Exit, finish, finish_with, wait_for
from passgate.cli.printing import show

if TYPE_CHECKING:
    from passgate.importers import ImportOptions
    from passgate.records import RunSummary
    from passgate.suite.suite import Selection

_out_option = click.option("--out", type=shared.FILE, required=True, help="The run file to write.")


@click.command()
@click.argument("baseline", type=shared.FILE)
@click.argument("candidate", type=shared.FILE)
@shared.config_option
@shared.k_option
@shared.import_options
@shared.format_option("html", "junit")
def compare(
    baseline: Path,
    candidate: Path,
    config: Path,
    ks: list[int],
    options: ImportOptions,
    format_: str,
) -> None:
    """Judge two finished runs.

    Each is a run file, a table, or another tool's results. No config is needed; if there is one,
    its `gate` settings apply. There is no base agent, so edited tasks are left out of the figures,
    and the verdict is inconclusive if one fell or newly breaks a constraint.

    \b
    Example:
      passgate compare main.jsonl branch.jsonl --k 1,2,4
    """
    from passgate.gating.judging import compare_runs
    from passgate.running.suites import open_settings
    from passgate.workflows.results import read_results
    from passgate.workflows.viewing import with_trials_from

    project, files = open_settings(config, os.environ), (baseline, candidate)
    before, after = (read_results(path, options, examples=True) for path in files)
    comparison = wait_for(compare_runs(project, before, after, ks))
    show(with_trials_from(comparison, files, options) if format_ == "html" else comparison, format_)
    finish_with(comparison.decision.verdict)


@click.command()
@click.argument("run", type=shared.FILE)
@shared.config_option
@shared.k_option
@shared.import_options
@shared.format_option("html", "junit")
def report(run: Path, config: Path, ks: list[int], options: ImportOptions, format_: str) -> None:
    """Show one run.

    \b
    Example:
      passgate report run.jsonl --format html > report.html
    """
    from passgate.running.suites import open_settings
    from passgate.running.summary import summarize
    from passgate.workflows.results import read_results
    from passgate.workflows.viewing import with_trials_from

    policy, is_page = open_settings(config, os.environ).config.gate, format_ == "html"
    summary = summarize(read_results(run, options, examples=is_page), policy, ks)
    show(with_trials_from(summary, [run], options) if is_page else summary, format_)


@click.command()
@click.argument("runs", type=shared.FILE, nargs=-1, required=True)
@_out_option
@shared.overwrite_option
@shared.config_option
@shared.import_options
@shared.format_option()
def merge(
    runs: tuple[Path, ...],
    out: Path,
    overwrite: bool,
    config: Path,
    options: ImportOptions,
    format_: str,
) -> None:
    """Join the shards of one run.

    Refuses missing, repeated and mismatched shards. Other tools' files are joined as further
    trials of the same tasks.

    \b
    Example:
      passgate merge shard-*.jsonl --out run.jsonl
    """
    show(_write_and_summarize(runs, options, out, overwrite, config), format_)


@click.command("import")
@click.argument("file", type=shared.FILE)
@_out_option
@shared.overwrite_option
@shared.config_option
@shared.import_options
@shared.format_option()
def import_(
    file: Path, out: Path, overwrite: bool, config: Path, options: ImportOptions, format_: str
) -> None:
    """Turn another tool's results into a run file.

    Reads promptfoo JSON, deepeval's last run, Inspect .json and .eval, a Harbor job folder, JUnit
    XML, and tables. Only full marks pass, and a deciding score outside 0 to 1 is refused, since
    passgate cannot tell what full marks would be. A trial keeps the file's reasons, responses,
    transcripts, scores, tokens and durations, and counts as live.

    promptfoo: run it with --no-cache, since a cached answer is an error, as is a failure of the
    provider or of a grader alone. A task's id is the test's description, or else its variables.
    Tests that share a description are told apart by their variables, and then by their assertions.
    Its scores are `score` and each of `namedScores`.

    deepeval: run it with --ignore-errors, and catch your agent's exceptions, or those cases are
    missing. A task's id is the case's name, or else the test's. Cases that share a name are told
    apart by their input. A metric that is skipped, is marked flaky or has no threshold decides
    nothing. A case is an error if a metric raised and none failed, or if none decided. Each metric
    gives a score.

    Inspect: C, true, yes and 1 pass. I, N, P, false, no and less than 1 fail. A sample with an
    error or no score is an error. Each scorer gives a score, in which P counts as 0.5. Any other
    word is left out, though Inspect counts it as 0.

    Harbor: a reward of 1 passes, even after a timeout. A missing or invalid reward is an error.

    JUnit XML: a task is classname::name. Its trials are the tests of that name in a folder of
    reports, pytest-repeat's numbered tests, and the reruns of Surefire or pytest --reruns. pytest
    does not say why it ran an attempt again, so that attempt ends as the last one did, or fails if
    the last one passed. A <failure> is an error if a model's client raised it for a rate limit, an
    outage, a timeout or a refused key. A skipped test is a task with no trial.

    Tables: CSV in UTF-8 with the header in its first 20 lines, or JSON objects. Cells may be
    separated by commas, semicolons, tabs or |. The columns are task and outcome, and optionally
    agent, trial and reason. Ids are text, so 007 and 7 are two tasks. The columns cost, tokens,
    seconds and tool_calls say what a trial spent, and any further column of numbers is a score. A
    number may have a decimal comma, thousands separators, a currency sign or %. An empty cell, n/a,
    NaN or #DIV/0! is no value. A column whose numbers stay in doubt is left out, with a warning.

    A score's name is cut to 64 characters, and any sign but a space or one of _.:/- becomes _. One
    that is named cost, tokens, seconds or tool_calls gains a suffix, as in cost_score.

    \b
    Example:
      passgate import results.json --out run.jsonl
    """
    from passgate.running.suites import open_settings
    from passgate.storage.runfile import is_run_file
    from passgate.suite.loading import TASK_LIMIT
    from passgate.workflows.results import import_run

    if is_run_file(file):
        show(_write_and_summarize([file], options, out, overwrite, config), format_)
        return
    policy = open_settings(config, os.environ).config.gate
    most = math.inf if format_ == "json" else TASK_LIMIT
    header, counted = import_run(file, options, out, overwrite=overwrite, most_tasks=most)
    if counted:
        show(counted.summary(policy), format_)
    else:
        tasks = len(header.plan.tasks)
        click.echo(
            f"Imported {tasks:,} tasks, too many to list here. `passgate report` lists them."
        )


@click.command()
@click.argument("run", type=shared.FILE)
@shared.config_option
@shared.selection_options
@click.option("--live", is_flag=True, help="Ask the judge too, which costs money.")
@click.option("--out", type=shared.FILE, help="Write the regraded run to this file.")
@shared.overwrite_option
@shared.sandbox_option
@shared.format_option("junit")
def regrade(
    *,
    run: Path,
    config: Path,
    selection: Selection,
    live: bool,
    out: Path | None,
    overwrite: bool,
    format_: str,
) -> None:
    """Apply today's checks to stored evidence, without calling the agent.

    It rebuilds each workspace from today's fixture and the stored changes, which hold up to 1 MB of
    text and no binary file, link, file mode, empty folder or edit in a shared folder. A check that
    needs those keeps its earlier result. The report lists such checks, and the tasks that must be
    run again because more than their checks has changed.

    \b
    Example:
      passgate regrade run.jsonl --out regraded.jsonl
    """
    from passgate.running.suites import open_suite
    from passgate.workflows.regrade import regrade

    suite = open_suite(config, os.environ, selection=selection)
    summary = wait_for(regrade(suite, run, out=out, live=live, overwrite=overwrite))
    show(summary, format_)
    finish(Exit.INCONCLUSIVE if summary.problems else Exit.PASS)


def _write_and_summarize(
    files: Sequence[Path], options: ImportOptions, out: Path, overwrite: bool, config: Path
) -> RunSummary:
    from passgate.running.suites import open_settings
    from passgate.running.summary import summarize
    from passgate.storage.runfile import read_run
    from passgate.workflows.results import write_results

    policy = open_settings(config, os.environ).config.gate
    write_results(files, options, out, overwrite=overwrite)
    return summarize(read_run(out), policy)
