"""Fit a run into a baseline's size limit. Every result stays; detail goes as far as it must."""

import json
from collections.abc import Callable

from passgate.errors import UsageError
from passgate.host.files import MEGABYTE
from passgate.records import Run, RunHeader, Status, Trial
from passgate.storage.runfile import line_of
from passgate.storage.scrubbing import scrub

RUN_LIMIT = 25 * MEGABYTE

_RESULT = {"task", "trial", "status", "constraints", "crashed", "calls", "purpose", "recorded"}
_SPENDING = {"usage", "models", "user_usage", "judge_usage", "duration", "scores"}


def run_bytes(run: Run) -> bytes:
    header = line_of(scrub(run.header))
    lines = [_only(trial, _RESULT) for trial in run.trials]
    room = RUN_LIMIT - len(header) - sum(map(len, lines))
    if room < 0:
        raise _too_many(len(lines))
    # From the least detail to the most, each for as many trials as there is room.
    details: list[Callable[[Trial], bytes | None]] = [
        lambda trial: _only(trial, _RESULT | _SPENDING),
        lambda trial: line_of(scrub(trial.slim())),
        lambda trial: line_of(scrub(trial)) if trial.evidence else None,
    ]
    for detailed in details:
        for index, trial in enumerate(run.trials):
            if (line := detailed(trial)) and len(line) - len(lines[index]) <= room:
                room -= len(line) - len(lines[index])
                lines[index] = line
    return b"".join([header, *lines])


def require_room(header: RunHeader) -> None:
    """Raises UsageError if even the bare results of the planned trials might not fit."""
    trials = header.plan.trials or 0
    widest = Trial(
        task="",
        trial=trials,
        status=Status.ERROR,
        constraints=False,
        crashed=True,
        calls=9999,
        recorded=True,
    )
    line = len(_only(widest, _RESULT))
    tasks = header.fingerprints.tasks
    size = trials * sum(line + len(json.dumps(task)) for task in tasks)
    if size + 2 * len(line_of(header)) > RUN_LIMIT:
        raise _too_many(trials * len(tasks))


def _only(trial: Trial, fields: set[str]) -> bytes:
    data = scrub(trial.slim()).model_dump(mode="json", include=fields, exclude_defaults=True)
    return json.dumps({"type": trial.type} | data, separators=(",", ":")).encode() + b"\n"


def _too_many(trials: int) -> UsageError:
    return UsageError(
        f"{trials:,} trials are more than a baseline's {RUN_LIMIT // MEGABYTE} MB hold; "
        "lower baseline.trials, or split the suite"
    )
