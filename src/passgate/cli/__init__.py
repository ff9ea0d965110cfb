"""The `passgate` command. Each command imports what it needs when it runs, so `--help` is quick."""

import atexit
import gc

import click

from passgate.cli import baseline, results, trials
from passgate.cli.ci import ci, ci_link
from passgate.cli.exits import Commands
from passgate.cli.scaffold import init, schema
from passgate.cli.task import task
from passgate.cli.view import view


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="passgate", prog_name="passgate")
def main() -> None:
    """A regression gate for LLM agents: did this change make the agent worse?

    Exit codes: 0 pass, 1 regression or a failed check, 2 bad usage or input, 3 inconclusive.

    \b
    Example:
      passgate init --command "python agent.py"
      passgate baseline refresh
      passgate gate --live
    """
    # Tasks and results live to the end, and looking through them for garbage as often as Python
    # does by default takes a tenth of a run's time.
    gc.set_threshold(20_000)
    # Nor need they be looked through as the process ends.
    atexit.register(gc.freeze)


for command in (
    init,
    task,
    trials.doctor,
    trials.check,
    trials.run,
    trials.gate,
    trials.ab,
    baseline.baseline,
    view,
    results.compare,
    results.report,
    results.merge,
    results.import_,
    results.regrade,
    schema,
    ci,
    ci_link,
):
    main.add_command(command)
