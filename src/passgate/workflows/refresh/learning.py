"""Replay new recordings through the agent that made them, to see what it varies by itself."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace

from passgate.errors import GitError, UsageError
from passgate.gating.aligned import Baseline
from passgate.gating.base_agent import replayer_of
from passgate.gating.stored import history
from passgate.recordings.packed import Packed
from passgate.records import Plan, Recording, RunHeader, Source, Status
from passgate.records.wording import DISTURBED
from passgate.renaming.values import is_of_duration
from passgate.running.progress import progress
from passgate.running.replaying import disturb_each_other, learn
from passgate.running.runner import Runner, open_runner
from passgate.running.scheduling import for_each
from passgate.running.suites import header_for
from passgate.suite.suite import Suite
from passgate.workflows.refresh.previous import Previous

_SAMPLE = 2
"""Of the recordings that replayed well, and of the others, for the test of disturbance."""


class Disturbed(UsageError):
    def __init__(self) -> None:
        super().__init__(f"nothing was stored, as {DISTURBED}")


async def learned(suite: Suite, header: RunHeader, recordings: Sequence[Packed]) -> list[Packed]:
    """Of a run that has just ended. Raises Disturbed."""
    lessons = _Lessons(suite, recordings, suite.tasks)
    if not lessons.due:
        return list(recordings)
    if header.commit:
        await lessons.from_copy(header.commit, header)
    if lessons.due:
        # The copy may lack a file that git neither tracks nor ignores.
        async with open_runner(suite, Source.REPLAY, services=True) as runner:
            await lessons.take(runner)
            if lessons.odd and await disturb_each_other(runner, suite, lessons.sample()):
                raise Disturbed
    return lessons.recordings()


async def with_lessons(previous: Previous, suite: Suite, source: Source) -> Previous:
    """For recordings from before that was done. Their commit's agent replays them."""
    baseline = previous.baseline if suite.project.has_model and suite.config.reuse else None
    if not (baseline and any(map(_is_due, baseline.read_recordings()))):
        return previous
    aligned = previous.aligned(header := header_for(suite, source, Plan()))
    assert aligned
    then = aligned.run.header
    # What an edited prompt now says is not what the agent varies.
    tasks = [
        task
        for task in suite.tasks
        if task not in aligned.changes.changed or then.info(task).setup == header.info(task).setup
    ]
    lessons = _Lessons(suite, list(aligned.recordings.values()), tasks)
    if not (lessons.due and then.commit):
        return previous
    await lessons.from_copy(then.commit, then)
    stored = baseline.read_recordings()
    found = [
        new.model_copy(update={"task": old.task})
        for old, new in zip(stored, lessons.recordings(), strict=True)
    ]
    has_learned = any(old.volatile != new.volatile for old, new in zip(stored, found, strict=True))
    return replace(previous, baseline=Baseline(baseline.run, lambda: found), learned=has_learned)


def _is_due(recording: Packed) -> bool:
    is_usable = recording.status is not Status.ERROR and recording.created is not None
    return is_usable and recording.volatile is None


class _Lessons:
    def __init__(self, suite: Suite, recordings: Sequence[Packed], tasks: Collection[str]) -> None:
        self._suite = suite
        self._all = list(recordings)
        self.due = {n for n, each in enumerate(recordings) if each.task in tasks and _is_due(each)}
        """Those that have not replayed well so far."""
        self.odd: set[int] = set()
        """Those that have ever replayed otherwise."""
        self._new = set(self.due)
        self._reached: dict[int, int] = {}

    async def from_copy(self, commit: str, header: RunHeader) -> None:
        suite = self._suite
        with suppress(UsageError, GitError):
            commit = history(suite.project, fetch=True).resolve(commit)
            async with replayer_of(suite, commit, header, services=True) as runner:
                await self.take(runner)

    async def take(self, runner: Runner) -> None:
        first = {number: self._all[number] for number in sorted(self.due)}
        with progress("replays", len(first)) as bar:

            async def work(number: int) -> None:
                packed = first[number]
                others = [each for each in self._all if each.task == packed.task]
                task, unpacked = self._suite.tasks[packed.task], packed.unpack_among(others)
                known, result = await learn(runner, task, unpacked)
                is_regraded = result.trial.graded and result.trial.status is not packed.status
                if known.unsettled or result.shortfall or is_regraded or known.volatile is None:
                    self.odd.add(number)
                else:
                    self.due.discard(number)
                if result.replies >= self._reached.get(number, 0):
                    self._reached[number] = result.replies
                    fields = {
                        key: getattr(known, key) for key in ("volatile", "unsettled", "dated")
                    }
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
