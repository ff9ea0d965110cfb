"""Replay new recordings through the agent that made them, to see what it varies by itself."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from passgate.errors import GitError, UsageError
from passgate.gating.other_agent import replayer_of
from passgate.recordings.file import read_recordings, recordings_path, write_recordings
from passgate.recordings.packed import Packed
from passgate.records import Recording, RunHeader, Source, Status, Trial
from passgate.records.wording import DISTURBED
from passgate.renaming.values import is_of_duration
from passgate.running.progress import progress
from passgate.running.replaying import disturb_each_other, learn
from passgate.running.runner import Runner, open_runner
from passgate.running.scheduling import for_each
from passgate.suite.suite import Project, Suite

_SAMPLE = 2
"""Of the recordings that replayed well, and of the others, for the test of disturbance."""


class Disturbed(UsageError):
    def __init__(self) -> None:
        super().__init__(f"nothing was stored, as {DISTURBED}")


async def learned(suite: Suite, header: RunHeader, recordings: Sequence[Packed]) -> list[Packed]:
    """Of a run that has just ended. Raises Disturbed."""
    learner = VolatileLearner(suite, recordings, suite.tasks)
    if not learner.due:
        return list(recordings)
    if header.commit:
        await learner.from_copy(header.commit, header)
    if learner.due:
        # The copy may lack a file that git neither tracks nor ignores.
        async with open_runner(suite, Source.REPLAY, services=True) as runner:
            await learner.take(runner)
            if learner.odd and await disturb_each_other(runner, suite, learner.sample()):
                raise Disturbed
    return learner.recordings()


async def learn_in_place(suite: Suite, run_file: Path, agent: Project | None = None) -> None:
    """For a gate's recordings, which the next gate of the change replays. Its errors count too."""
    recordings = read_recordings(recordings_path(run_file))
    learner = VolatileLearner(suite, recordings, suite.tasks)
    learner.due.update(
        number
        for number, each in enumerate(recordings)
        if each.status is Status.ERROR and each.volatile is None and each.task in suite.tasks
    )
    if learner.due:
        async with open_runner(suite, Source.REPLAY, agent=agent, services=True) as runner:
            await learner.take(runner, vouches=True)
        write_recordings(run_file, learner.recordings())


def is_due(recording: Packed) -> bool:
    is_usable = recording.status is not Status.ERROR and recording.trial is not None
    return is_usable and recording.volatile is None


def is_provable(trials: Iterable[Trial], recordings: Iterable[Packed]) -> bool:
    faithful = {(each.task, each.trial) for each in recordings if each.faithful}
    return bool(faithful) and all((e.task, e.trial) in faithful for e in trials if e.graded)


class VolatileLearner:
    """It replays recordings of `tasks`, and notes in each what differed from run to run."""

    def __init__(self, suite: Suite, recordings: Sequence[Packed], tasks: Collection[str]) -> None:
        self._suite = suite
        self._all = list(recordings)
        self.due = {n for n, each in enumerate(recordings) if each.task in tasks and is_due(each)}
        """Those that have not replayed well so far."""
        self.odd: set[int] = set()
        """Those that have ever replayed otherwise."""
        self._new = set(self.due)
        self._reached: dict[int, int] = {}

    async def from_copy(self, commit: str, header: RunHeader) -> None:
        suite = self._suite
        with suppress(UsageError, GitError):
            async with replayer_of(suite, commit, header, services=True) as runner:
                await self.take(runner, vouches=True)

    async def take(self, runner: Runner, *, vouches: bool = False) -> None:
        """It `vouches` for the recordings that it repeats if later replays are run in its way."""
        first = {number: self._all[number] for number in sorted(self.due)}
        by_task: dict[str, list[int]] = defaultdict(list)
        for number, each in enumerate(self._all):
            by_task[each.task].append(number)
        with progress("replays", len(first)) as bar:

            async def work(number: int) -> None:
                packed = first[number]
                others = [self._all[n] for n in by_task[packed.task]]
                task, unpacked = self._suite.tasks[packed.task], packed.unpack_among(others)
                known, result = await learn(runner, task, unpacked)
                after = result.trial
                is_regraded = after.graded and packed.status not in (after.status, Status.ERROR)
                if known.unsettled or result.shortfall or is_regraded or known.volatile is None:
                    self.odd.add(number)
                else:
                    self.due.discard(number)
                if result.replies >= self._reached.get(number, 0):
                    self._reached[number] = result.replies
                    fields = {
                        key: getattr(known, key) for key in ("volatile", "unsettled", "dated")
                    }
                    fields["faithful"] = vouches and not (number in self.due or packed.cut)
                    self._all[number] = packed.model_copy(update=fields)
                bar.update()

            await for_each(first, work, self._suite.config.run.concurrency)

    def sample(self) -> list[Recording]:
        numbers = [*sorted(self.odd)[:_SAMPLE], *sorted(self._new - self.odd)[:_SAMPLE]]
        return [self._all[number].unpack() for number in numbers]

    def recordings(self) -> list[Packed]:
        """A duration can be the same twice by chance, so a task's recordings share those."""
        durations: dict[str, set[str]] = defaultdict(set)
        for each in self._all:
            durations[each.task].update(filter(is_of_duration, each.volatile or ()))
        return [
            each
            if each.volatile is None
            else each.model_copy(
                update={"volatile": sorted({*each.volatile, *durations[each.task]})}
            )
            for each in self._all
        ]
