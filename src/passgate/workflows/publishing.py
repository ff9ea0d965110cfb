"""A run file that is fit to be uploaded."""

from pathlib import Path

from passgate.records import RunHeader, Split, Trial
from passgate.running.runfile import stream_run, write_run

WITHHELD = "withheld, as the task is held out"
_NO_STEP = {"step": None, "difference": None}


def publish_run(run_file: Path, to: Path) -> None:
    """Copy it without the evidence, reasons and sources of holdout tasks. Their results stay."""
    header, trials = stream_run(run_file)
    tasks = {
        task: info.model_copy(update={"source": None}) if info.split is Split.HOLDOUT else info
        for task, info in header.tasks.items()
    }
    header = header.model_copy(update={"tasks": tasks})
    write_run(to, header, (_public(trial, header) for trial in trials), overwrite=True)


def _public(trial: Trial, header: RunHeader) -> Trial:
    if header.info(trial.task).split is not Split.HOLDOUT:
        return trial
    return trial.model_copy(
        update={
            "evidence": None,
            "calls": trial.calls_made,
            "checks": [],
            "unserved": [WITHHELD] if trial.unserved else [],
            "reuse": trial.reuse and trial.reuse.model_copy(update=_NO_STEP),
            "reasons": [WITHHELD] if trial.reasons else [],
            "agent_failure": trial.agent_failure and WITHHELD,
            "error": trial.error and trial.error.model_copy(update={"message": WITHHELD}),
        }
    )
