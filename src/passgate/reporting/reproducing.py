"""The command with which a reader sees a failure for themselves."""

import math
import shlex

from passgate.records import RunSummary, Source
from passgate.reporting import display
from passgate.reporting.inert import code

LONGEST_COMMAND = 500


def reproducing_command(
    run: RunSummary | None, task: str, config: str | None, times: int | None = None
) -> str | None:
    """It asks for enough trials to expect, twice, a fault that was seen so many `times`.

    By default the fault is any failure.
    """
    if run is None or run.header.imported_from or task not in run.tasks:
        return None
    passed, graded = display.passes_and_graded(run.tasks[task].tally)
    times = graded - passed if times is None else times
    words = ["passgate", "run"]
    words += ["--live"] if run.header.source is Source.LIVE else []
    words += ["--config", config] if config else []
    words += ["--variant", run.header.variant] if run.header.variant else []
    words += ["--split", "holdout"] if run.tasks[task].withheld else ["--task", task]
    words += ["--trials", str(min(max(math.ceil(2 * graded / max(times, 1)), 3), 20))]
    command = shlex.join(words)
    # A command that had to be altered to be shown would select no task.
    return command if len(command) <= LONGEST_COMMAND and command in code(command) else None
