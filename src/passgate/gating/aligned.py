"""A baseline under today's task ids, and how today's tasks differ from its own."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from passgate.recordings.packed import Packed
from passgate.records import Run, RunHeader, SettingChange, Status, SuiteChanges, Tally, Trial
from passgate.running.outcomes import tallies
from passgate.suite.pairing import Prompted, paired


@dataclass(frozen=True)
class Baseline:
    run: Run
    read_recordings: Callable[[], Sequence[Packed]] = list
    """They are large, so they are read only when asked for."""


class Aligned:
    """A side without fingerprints, such as a table, is matched by id alone."""

    def __init__(self, baseline: Baseline, now: Run) -> None:
        self._baseline = baseline
        then, left_out = baseline.run.header.fingerprints.tasks, now.header.left_out
        renames = _renames(baseline.run.header, now.header)
        # A task that is gone needs another name if a renamed one has taken its id.
        displaced = (then.keys() - renames.keys()) & set(renames.values())
        self._ids = renames | {task: f"{task} (former)" for task in displaced}
        self.run = _renamed(baseline.run, self._ids) if self._ids else baseline.run
        before, after = _fingerprints(self.run), _fingerprints(now)

        def is_edited(task: str) -> bool:
            imports = (each.header.info(task).imports for each in (self.run, now))
            return _differ(before[task], after[task]) or _differ(*imports)

        self.changes = SuiteChanges(
            new=sorted(after.keys() - before),
            removed=sorted(before.keys() - after - left_out.keys()),
            changed=sorted(filter(is_edited, before.keys() & after)),
            renamed=sorted(after.keys() & renames.values()),
        )
        self.settings = _setting_changes(self.run.header.settings, now.header.settings)
        self._tasks = set(after)

    @cached_property
    def tallies(self) -> Mapping[str, Tally]:
        return tallies(self.run)

    @cached_property
    def shared(self) -> dict[str, Tally]:
        """The baseline's counts of the tasks that are still there, edited or not."""
        return {task: tally for task, tally in self.tallies.items() if task in self._tasks}

    @cached_property
    def unedited(self) -> dict[str, Tally]:
        edited = set(self.changes.changed)
        return {task: tally for task, tally in self.shared.items() if task not in edited}

    @cached_property
    def identity(self) -> str:
        run = self._baseline.run
        trials = sorted((each.task, each.trial, each.status.value) for each in run.trials)
        text = json.dumps([run.header.commit, str(run.header.created), trials])
        return hashlib.sha256(text.encode()).hexdigest()[:16]

    @cached_property
    def recordings(self) -> dict[tuple[str, int | None], Packed]:
        """By task and trial."""
        found = {}
        for each in self._baseline.read_recordings():
            task = self._ids.get(each.task, each.task)
            found[task, each.trial] = each.model_copy(update={"task": task})
        return found

    def recording_of(self, trial: Trial) -> Packed | None:
        found = self.recordings.get((trial.task, trial.trial)) if trial.recorded else None
        return found if found and found.status is trial.status else None

    def recordings_of(self, task: str) -> list[Packed]:
        """Those of its graded trials, in their order."""
        return self._graded_recordings.get(task, [])

    @cached_property
    def _graded_recordings(self) -> dict[str, list[Packed]]:
        found: dict[str, list[Packed]] = {}
        for each in sorted(self.recordings.values(), key=lambda each: each.trial or 0):
            if each.status is not Status.ERROR:
                found.setdefault(each.task, []).append(each)
        return found


def _differ(before: str | None, after: str | None) -> bool:
    return bool(before and after and before != after)


def _renames(then: RunHeader, now: RunHeader) -> dict[str, str]:
    if now.imported_from:
        cases = ({t: e.case for t, e in each.tasks.items() if e.case} for each in (then, now))
        return _by_fingerprint(*cases)
    before, after = then.fingerprints.tasks, now.fingerprints.tasks | now.left_out
    worded = {mark for task, mark in before.items() if then.info(task).wording}

    def prompted(marks: Mapping[str, str], header: RunHeader) -> dict[str, Prompted]:
        found = ((task, mark) for task, mark in marks.items() if mark in worded)
        return {t: Prompted(mark, *header.info(t).wording or (None, None)) for t, mark in found}

    pairs = paired(prompted(before, then), prompted(after, now))
    others = {task: mark for task, mark in before.items() if mark not in worded}
    return _by_fingerprint(others, after) | {old: new for old, new in pairs.items() if old != new}


def _by_fingerprint(before: Mapping[str, str], after: Mapping[str, str]) -> dict[str, str]:
    """Twins are one task twice, so it does not matter which became which."""
    gone: dict[str, list[str]] = {}
    for task, mark in sorted(before.items() - after.items(), reverse=True):
        gone.setdefault(mark, []).append(task)
    fresh = sorted(after.items() - before.items())
    return {gone[mark].pop(): task for task, mark in fresh if gone.get(mark)}


def _renamed(run: Run, ids: Mapping[str, str]) -> Run:
    header = run.header
    marks = {ids.get(task, task): mark for task, mark in header.fingerprints.tasks.items()}
    planned = [ids.get(task, task) for task in header.plan.tasks]
    update = {
        "fingerprints": header.fingerprints.model_copy(update={"tasks": marks}),
        "plan": header.plan.model_copy(update={"tasks": planned}),
        "fell": [ids.get(task, task) for task in header.fell],
        "unreusable": {ids.get(task, task): since for task, since in header.unreusable.items()},
        "dated": {ids.get(task, task): since for task, since in header.dated.items()},
        "tasks": {
            ids.get(task, task): info.model_copy(update={"former": task}) if task in ids else info
            for task, info in header.tasks.items()
        },
    }
    trials = [
        each.model_copy(update={"task": ids.get(each.task, each.task)}) for each in run.trials
    ]
    return Run(header.model_copy(update=update), trials)


def _fingerprints(run: Run) -> dict[str, str | None]:
    header = run.header
    tasks = {*header.plan.tasks, *(trial.task for trial in run.trials)}
    return {task: header.fingerprints.tasks.get(task) for task in tasks}


def _setting_changes(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[SettingChange]:
    # A floor is listed only where it is set.
    keys = {*(before.keys() & after), "gate.floor"} if before and after else ()
    return [
        SettingChange(key=key, before=before.get(key), after=after.get(key))
        for key in sorted(keys)
        if before.get(key) != after.get(key)
    ]
