"""Which of the baseline's recordings each new trial starts from."""

import logging
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial

from passgate.gating.aligned import Aligned
from passgate.recordings.packed import Packed, slowest_reply
from passgate.recordings.replay import IMPATIENT
from passgate.records import Recording, RunHeader, Source, Status, Trial
from passgate.running.execution import Load
from passgate.running.runner import open_runner
from passgate.suite.config import Config
from passgate.suite.suite import Suite

log = logging.getLogger(__name__)

_QUICK = 0.25
"""Seconds for which any agent waits."""
_NEARLY = 0.9
"""So that a reply which only just came in time does so again."""


class Reusable:
    """A task's n-th trial takes the recording of its n-th graded trial in the baseline.

    Errors come after those, and only a refresh, which finishes them, gets that far.
    """

    def __init__(
        self, baseline: Aligned, config: Config, *, fresh: bool = False, refreshing: bool = False
    ) -> None:
        header, now = baseline.run.header, datetime.now(UTC).replace(microsecond=0)
        oldest = now - timedelta(days=config.baseline.max_age_days)
        self._oldest = oldest.timestamp()
        self.impatient = False
        self._slots: dict[str, list[Packed | None]] = {}
        self.unreusable = {
            task: since for task, since in header.unreusable.items() if since > oldest
        }
        """Drawing a task again only until it looks whole would flatter the agent."""
        usable = config.reuse and not fresh and header.source is Source.LIVE
        for trial in in_order(baseline.run.trials) if usable else ():
            packed = baseline.recording_of(trial)
            if trial.recorded and not packed:
                self.unreusable.setdefault(trial.task, now)
            if trial.graded or refreshing:
                young = packed and (packed.created is None or packed.created > self._oldest)
                self._slots.setdefault(trial.task, []).append(packed if young else None)
        # A collapse may have been the provider's bad hour, which its recordings would repeat.
        self.leave_out([*self.unreusable, *header.fell])
        has_any = any(any(slots) for slots in self._slots.values())
        self.identity = baseline.identity if has_any else None

    def leave_out(self, tasks: Sequence[str]) -> None:
        for task in tasks:
            self._slots.pop(task, None)

    async def test_patience(self, suite: Suite) -> None:
        """Reuse nothing if the agent now gives up on a slow reply, as instant ones hide that."""
        passes = (
            e for slots in self._slots.values() for e in slots if e and e.status is Status.PASS
        )
        known = (each for each in passes if each.task in suite.tasks)
        packed = max(known, key=lambda each: each.slowest, default=None)
        if not (packed and packed.slowest > _QUICK and suite.project.has_model):
            return
        recording = packed.unpack()
        slowest = slowest_reply(recording.exchanges)
        slowed = {"in_real_time": True, "seconds": packed.slowest * _NEARLY}
        exchanges = [
            e.model_copy(update=slowed) if e is slowest else e for e in recording.exchanges
        ]
        recording = recording.model_copy(update={"exchanges": exchanges})
        async with open_runner(suite, Source.REPLAY) as runner:
            reuse = (await runner.attempt(suite.tasks[packed.task], 0, recording)).trial.reuse
        if reuse and reuse.step == IMPATIENT:
            log.info("The agent no longer waits for the slowest recorded reply, so none is reused.")
            self._slots.clear()
            self.impatient = True

    def recording(self, task: str, slot: int) -> Load | None:
        slots = self._slots.get(task, [])
        packed = slots[slot] if slot < len(slots) else None
        return partial(self._unpack, packed) if packed else None

    def described(self, header: RunHeader) -> RunHeader:
        """As the header of a run that uses these recordings."""
        return header.model_copy(update={"reused_from": self.identity})

    def _unpack(self, packed: Packed) -> Recording:
        recording = packed.unpack()
        young = [each for each in recording.exchanges if (each.created or 0) > self._oldest]
        return recording.model_copy(update={"exchanges": young})


def in_order(trials: Sequence[Trial]) -> list[Trial]:
    return sorted(trials, key=lambda trial: (not trial.graded, trial.trial))


def held_to(config: Config, theirs: Mapping[str, object]) -> Config:
    """With only the masks that the settings `theirs` have too, and no reuse if they have none.

    A change could otherwise hide a new prompt behind a new mask.
    """
    known = theirs.get("replay.mask")
    masks = [each for each in config.replay.mask if not isinstance(known, list) or each in known]
    held = config.replay.model_copy(update={"mask": masks})
    reuse = config.reuse and theirs.get("reuse") is not False
    return config.model_copy(update={"replay": held, "reuse": reuse})
