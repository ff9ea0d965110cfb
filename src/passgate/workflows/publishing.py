"""A run file that is fit to be uploaded."""

from pathlib import Path

from passgate.records import RunHeader, Split, Trial
from passgate.running.runfile import stream_run, write_run

WITHHELD = "withheld, as the task is held out"


def publish_run(run_file: Path, to: Path) -> None:
    """Copy it without the evidence and the reasons of holdout tasks. Their results stay."""
    header, trials = stream_run(run_file)
    write_run(to, header, (_public(trial, header) for trial in trials), overwrite=True)


def _public(trial: Trial, header: RunHeader) -> Trial:
    if header.info(trial.task).split is not Split.HOLDOUT:
        return trial
    return trial.model_copy(
        update={
            "evidence": None,
            "calls": trial.slim().calls,
            "checks": [],
            "reasons": [WITHHELD] if trial.reasons else [],
            "agent_failure": trial.agent_failure and WITHHELD,
            "error": trial.error and trial.error.model_copy(update={"message": WITHHELD}),
        }
    )
