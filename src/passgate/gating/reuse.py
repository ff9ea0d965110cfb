"""Which of the baseline's recordings each new trial starts from."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial

from passgate.gating.aligned import Aligned
from passgate.gating.patience import QUICK, is_impatient
from passgate.recordings.notation import HTTP
from passgate.recordings.packed import Packed
from passgate.recordings.renaming import is_outdated
from passgate.records import Recording, RunHeader, Source, Status, Trial
from passgate.records.recording import Clock
from passgate.renaming.clocks import clock_now, is_another_day
from passgate.running.execution import Load
from passgate.suite.config import Config
from passgate.suite.fingerprints import agent_fingerprint
from passgate.suite.suite import Suite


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
        self._baseline = baseline
        self._zone_name = config.agent.set.get("TZ")
        self._by_task: dict[str, list[Packed | None]] = {}
        unreusable, dated = dict(header.unreusable), dict(header.dated)
        usable = config.reuse and not fresh and header.source is Source.LIVE
        with_recordings = {task for task, _ in baseline.recordings} if usable else ()
        for trial in in_order(baseline.run.trials) if usable else ():
            packed = baseline.recording_of(trial)
            # That all of a task's recordings are lost says nothing of how they ended.
            is_lost = trial.recorded and not packed and trial.task in with_recordings
            if is_lost and unreusable.get(trial.task, oldest) <= oldest:
                unreusable[trial.task] = now
            if packed and packed.dated and packed.created:
                marks = dated if packed.dated.reach == "day" else unreusable
                paid = datetime.fromtimestamp(packed.created, UTC)
                marks[trial.task] = max(paid, marks.get(trial.task, paid))
            if trial.graded or refreshing:
                young = packed and (packed.created is None or packed.created > self._oldest)
                self._by_task.setdefault(trial.task, []).append(packed if young else None)
        self.unreusable, self.dated = (
            {task: since for task, since in each.items() if since > oldest}
            for each in (unreusable, dated)
        )
        """Drawing a task again only until it looks whole would flatter the agent."""
        # A collapse may have been the provider's bad hour, which its recordings would repeat.
        self.leave_out([*self.unreusable, *header.fell, *filter(self._is_older, self.dated)])

    @property
    def identity(self) -> str | None:
        """Of the baseline, if any of its recordings is used."""
        return self._baseline.identity if any(map(any, self._by_task.values())) else None

    def leave_out(self, tasks: Iterable[str]) -> None:
        for task in tasks:
            self._by_task.pop(task, None)

    async def test_patience(self, suite: Suite) -> bool:
        """Whether the agent has changed so that it gives up on replies as slow as these were."""
        recordings = [each for own in self._by_task.values() for each in own if each]
        if not any(each.seconds > QUICK for each in recordings):
            return False
        is_same = self._baseline.run.header.fingerprints.agent == agent_fingerprint(suite)
        return not is_same and await is_impatient(suite, recordings)

    def recording(self, task: str, number: int) -> Load | None:
        own = self._by_task.get(task, [])
        packed = own[number] if number < len(own) else None
        return partial(self._unpack, packed) if packed else None

    def loading(self, packed: Packed) -> Load | None:
        """None if that recording is not to be reused."""
        is_usable = any(each is packed for each in self._by_task.get(packed.task, ()))
        return partial(self._unpack, packed) if is_usable else None

    def described(self, header: RunHeader) -> RunHeader:
        """As the header of a run that uses these recordings."""
        return header.model_copy(update={"reused_from": self.identity})

    def _is_older(self, task: str) -> bool:
        """Whether any of its recordings is of another day."""
        now = clock_now(self._zone_name)
        return any(
            is_outdated(each.dated, now)
            or is_another_day(Clock(began=each.created, now=each.created), now)
            for each in self._by_task.get(task, ())
            if each and each.created
        )

    def _unpack(self, packed: Packed) -> Recording:
        recording = packed.unpack()
        young = [each for each in recording.exchanges if (each.created or 0) > self._oldest]
        if packed.status is not Status.ERROR:
            return recording.model_copy(update={"exchanges": young})
        # What went wrong is asked again.
        answered = [e for e in young if e.answered and (e.status == 200 or e.api == HTTP)]
        return recording.model_copy(update={"exchanges": answered})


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
