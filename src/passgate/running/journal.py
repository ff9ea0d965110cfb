"""A run file that is being written, so that no finished trial is lost to a kill."""

import logging
from collections import Counter
from collections.abc import Container, Iterator
from contextlib import contextmanager
from io import FileIO
from pathlib import Path
from typing import Any

from passgate.errors import InputError, RunnerError
from passgate.recordings.file import RecordingFile, recordings_path
from passgate.recordings.in_flight import clear_in_flight
from passgate.recordings.packed import Packed, limit_for
from passgate.records import Purpose, Recording, Run, RunHeader, Trial
from passgate.records.wording import count
from passgate.running.outcomes import outcome_of, slot_of
from passgate.stats.trials import TESTED, Slot
from passgate.storage.runfile import (
    Output,
    claimed,
    has_content,
    line_of,
    read_run,
    replaced,
    stream_run,
)

log = logging.getLogger(__name__)


class Journal:
    def __init__(self, path: Path, file: FileIO) -> None:
        run = read_run(path)
        self.path = path
        self.header = run.header
        self.trials = {slot_of(trial): trial for trial in run.trials}
        """Whichever agent's they are, their slots are the candidate's."""
        self._numbers = Counter[str]()
        for trial in run.trials:
            self._numbers[trial.task] = max(self._numbers[trial.task], trial.trial + 1)
        self._file = file
        trials = (run.header.plan.trials or 1) * len(run.header.fingerprints.tasks)
        self._recordings = RecordingFile(path, limit_for(trials))

    @property
    def run(self) -> Run:
        return Run(self.header, list(self.trials.values()))

    def place_for(self, slot: Slot) -> dict[str, Any]:
        """The fields by which a new trial is told from the others."""
        if slot.purpose is Purpose.ROUND and not self.header.plan.sequential:
            return {"trial": slot.round}
        self._numbers[slot.task] += 1
        is_retry = slot.purpose is Purpose.ROUND and slot.attempt
        return {
            "trial": self._numbers[slot.task] - 1,
            "purpose": Purpose.RETRY if is_retry else slot.purpose,
            "round": slot.round,
            "attempt": slot.attempt,
        }

    def add(self, trial: Trial, recording: Recording | Packed | None = None) -> None:
        try:
            if recording:
                self._recordings.add(recording)
            line = memoryview(line_of(trial))
            while line:
                line = line[self._file.write(line) :]
        except OSError as error:
            raise RunnerError(
                f"{self.path} cannot be written: {error.strerror}. "
                f"Its {len(self.trials)} finished trials are kept, and --resume goes on from them"
            ) from error
        self.trials[slot_of(trial)] = trial.slim()

    def mark(self, incomplete: str | None, spare: Container[Slot] = ()) -> None:
        """The last step for a run: say why it cannot be relied on, or that it now can."""
        self.header = self.header.model_copy(update={"incomplete": incomplete})
        trials = (
            each.model_copy(update={"purpose": Purpose.SPARE}) if slot_of(each) in spare else each
            for each in stream_run(self.path)[1]
        )
        with replaced(self.path, self.header, trials):
            pass


@contextmanager
def open_journal(output: Output, header: RunHeader) -> Iterator[Journal]:
    path = output.path
    if has_content(path) and not (output.resume or output.overwrite):
        advice = "pass --resume to go on with it, or --overwrite to replace it"
        raise InputError(path, f"the file exists; {advice}")
    with claimed(path):
        resuming = output.resume and has_content(path)
        header, kept = _resumed(path, header) if resuming else (header, iter(()))
        with replaced(path, header, kept) as file:
            if not resuming:
                recordings_path(path).unlink(missing_ok=True)
                clear_in_flight(path)
            journal = Journal(path, file)
            if journal.trials:
                log.info("Resuming with %s from %s.", count(len(journal.trials), "trial"), path)
            yield journal


def _resumed(path: Path, header: RunHeader) -> tuple[RunHeader, Iterator[Trial]]:
    found, trials = stream_run(path)
    for what, differs in {
        f"a {found.source} run, and this one is {header.source}": found.source != header.source,
        "a run of another suite": (found.suite, found.fingerprints.suite)
        != (header.suite, header.fingerprints.suite),
        "a run of another agent": found.fingerprints.agent != header.fingerprints.agent,
        "a run with another plan (command, tasks, trials or shard)": not _extends(header, found),
    }.items():
        if differs:
            raise InputError(path, f"cannot be resumed: it is {what}")
    run = read_run(path)
    if found.reused_from != header.reused_from and any(trial.reuse for trial in run.trials):
        cause = "its trials reuse a baseline's replies, and this run would not reuse the same"
        raise InputError(path, f"cannot be resumed: {cause}")
    again = _to_run_again(run)
    kept = (trial for trial in trials if (trial.task, trial.trial) not in again)
    return header.model_copy(
        update={"created": found.created, "unreusable": found.unreusable | header.unreusable}
    ), kept


def _to_run_again(run: Run) -> set[tuple[str, int]]:
    """Trials that a refused key cut short, and a gate's errors that no retry made good.

    Those that the change may have caused stay, or resuming would draw them again until they pass.
    """
    made_good = {slot_of(each)[:-1] for each in run.trials if each.graded}

    def is_again(trial: Trial) -> bool:
        is_open = run.header.plan.sequential and slot_of(trial)[:-1] not in made_good
        is_passing = outcome_of(trial).fault not in TESTED
        return bool(trial.error and trial.error.fatal) or (is_open and is_passing)

    return {(each.task, each.trial) for each in run.trials if not each.graded and is_again(each)}


def _extends(header: RunHeader, found: RunHeader) -> bool:
    """Whether every trial of the old plan is in the new one, which may ask for more."""
    new, old = header.plan, found.plan
    counts = {"trials", "more"}
    same = new.model_dump(exclude=counts) == old.model_dump(exclude=counts)
    return same and all(new.count(task) >= old.count(task) for task in old.tasks)
