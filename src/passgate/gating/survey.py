"""Replay the baseline's trials through the changed agent, offline, and see what it touches."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from statistics import fmean

from passgate.gating.aligned import Aligned
from passgate.gating.outdated import outdated_tasks
from passgate.gating.reuse import Reusable, in_order
from passgate.gating.thin import most_rounds
from passgate.host.cancelling import stop
from passgate.recordings.lookup import OUTDATED
from passgate.recordings.packed import Packed
from passgate.recordings.replay import IMPATIENT
from passgate.records import RunHeader, Source, Status, Touch, Trial, Usage
from passgate.records.reuse import MOST_STEPS, step_of
from passgate.reporting.holdout import public_trial
from passgate.running.progress import progress
from passgate.running.replaying import replay
from passgate.running.runner import Runner, TrialResult, open_runner
from passgate.running.scheduling import for_each
from passgate.suite.endpoints import model_overrides
from passgate.suite.strict import Margin
from passgate.suite.suite import Suite

_ATTEMPTS = 3
"""At a replay that ends in an error."""
_NO_RECORDING = "the start, for lack of a recording to reuse"
_UNSETTLED = "a reply of a service that varies by itself"
_OTHER_MODEL = "the model or its address"


@dataclass(frozen=True)
class Replay:
    recording: Packed
    result: TrialResult

    @property
    def is_worse(self) -> bool:
        return (self.recording.status, self.result.trial.status) == (Status.PASS, Status.FAIL)

    @property
    def flipped(self) -> bool:
        """It fails where it passed, though the agent asked nothing new and every reply fits."""
        return self.is_worse and not (self.result.difference or self.result.is_outdated)

    @property
    def differs_at_once(self) -> bool:
        return bool(self.result.difference and not self.result.replies)


class Survey:
    """Without a `runner`, there is nothing to replay."""

    def __init__(self, suite: Suite, baseline: Aligned, runner: Runner | None) -> None:
        self.suite = suite
        self.baseline = baseline
        self._runner = runner
        self.reusable = Reusable(baseline, suite.config)
        self.replays: dict[str, list[Replay]] = {}
        self.is_impatient = False
        self.outdated: set[str] = set()
        """The tasks whose recordings their own agent no longer passes with."""

    async def again(self, recording: Packed) -> Replay:
        assert self._runner
        task = self.suite.tasks[recording.task]
        unpacked = recording.unpack_among(self.baseline.recordings_of(recording.task))
        for _ in range(_ATTEMPTS):
            result = await replay(self._runner, task, unpacked)
            if result.trial.graded or result.difference or result.trial.touched:
                break
        return Replay(recording, replace(result, trial=result.trial.slim(), differences=()))

    async def run(self, recordings: Sequence[Packed]) -> None:
        """A task whose very first request differs would show no more in its other trials."""
        firsts = {each.task: each for each in reversed(recordings)}
        with progress("replays", len(recordings)) as bar:

            async def work(recording: Packed) -> None:
                done = self.replays.setdefault(recording.task, [])
                if not (done and done[0].differs_at_once):
                    done.append(await self.again(recording))
                bar.update()

            rest = [each for each in recordings if each is not firsts[each.task]]
            for batch in (firsts.values(), rest):
                await for_each(batch, work, self.suite.config.run.concurrency)
        self.replays = {
            task: sorted(replays, key=lambda each: each.recording.trial or 0)
            for task, replays in sorted(self.replays.items())
        }

    async def find_outdated(self) -> None:
        suspects = {
            task: flipped
            for task, replays in self.replays.items()
            if (flipped := [e.recording for e in replays if e.flipped and e.result.has_moved])
        }
        self.outdated = await outdated_tasks(self.suite, self.baseline, suspects)

    def touch(self, header: RunHeader) -> tuple[Touch, dict[str, float]]:
        """With the share of each task's trials that it touches. `header` is of a live run."""
        suite, baseline = self.suite, self.baseline
        by_trial = {
            (task, each.recording.trial): each
            for task, replays in self.replays.items()
            for each in replays
        }
        of_all = _OTHER_MODEL if self._has_other_model(header) else self.is_impatient and IMPATIENT
        trials, touched, steps, altered = Counter[str](), Counter[str](), Counter[str](), 0
        is_same = suite.config.reuse and not (of_all or baseline.run.header.fell)
        dues: list[Usage | None] = []
        untouched: list[tuple[float, float]] = []
        for before in in_order(baseline.run.trials):
            if not (before.graded and (task := before.task) in suite.tasks):
                continue
            trials[task] += 1
            found = by_trial.get((task, before.trial)) if baseline.recording_of(before) else None
            if found and found.result.trial.reused:
                altered += self._is_altered(before, found.result)
                untouched.append((before.duration or 0, found.result.trial.duration or 0))
            else:
                is_same = False
            step, due = (
                of_all or self._why_fresh(task, trials[task] - 1),
                Usage.total(before.usages),
            )
            if not (step or found):
                step = step_of(public_trial(header, self.replays[task][0].result.trial))
            elif found and not step and not (replayed := found.result.trial).reused:
                step, due = step_of(public_trial(header, replayed)), _rest(before, replayed)
            elif found and not step and found.recording.unsettled:
                step = _UNSETTLED
            if step:
                steps[step] += 1
                touched[task] += 1
                dues.append(due)
        unknown = suite.tasks.keys() - trials
        total, rounds = Usage.total(dues), trials.total() / max(len(trials), 1) or 1
        services, changes = self.calls_services, baseline.changes
        altered = max(altered, self._slower(untouched))
        touch = Touch(
            trials=trials.total(),
            touched=touched.total(),
            tasks=len(suite.tasks),
            touched_tasks=len(touched) + len(unknown),
            altered=altered,
            steps=dict(steps.most_common(MOST_STEPS)),
            services=services,
            same=is_same
            and not (unknown or altered or services or changes.changed or changes.removed),
            round_tokens=total and round(total.tokens / rounds),
            round_cost=total and total.cost and total.cost / rounds,
            max_rounds=most_rounds(suite.project, baseline.run.header),
        )
        return touch, {task: touched[task] / count for task, count in trials.items()}

    @property
    def calls_services(self) -> bool:
        """Whether the agent or a check asks something that a replay does not."""
        by_agent = any(each.services for each in self.baseline.recordings.values())
        return by_agent or any(task.variables for task in self.suite.tasks.values())

    def repeats(self, before: Trial, result: TrialResult) -> bool:
        """Whether a trial's replay made just its recorded requests, and ended as it did."""
        timed_out = before.timed_out and result.trial.timed_out
        return result.trial.reused and (timed_out or not self._is_altered(before, result))

    def _why_fresh(self, task: str, number: int) -> str | None:
        """In a live run, whatever the change."""
        if task in self.outdated or any(e.result.is_outdated for e in self.replays.get(task, ())):
            return OUTDATED
        has_recording = task in self.replays and self.reusable.recording(task, number)
        return None if has_recording else _NO_RECORDING

    def _is_altered(self, before: Trial, result: TrialResult) -> bool:
        """Of a trial whose requests all matched."""
        after = result.trial
        if result.shortfall:
            return True
        grades = [(each.status, each.violated) for each in (before, after)]
        is_known = after.status is Status.FAIL or not self.suite.tasks[before.task].variables
        return is_known and (grades[0] != grades[1] or self._metrics_differ(before, after))

    def _metrics_differ(self, before: Trial, after: Trial) -> bool:
        """Of those that are gated. The same requests have the same tokens and cost."""
        then, now = (each.scores | {"tool_calls": each.calls_made} for each in (before, after))
        return any(then.get(name) != now.get(name) for name in self.suite.config.gate.metrics)

    def _slower(self, seconds: Sequence[tuple[float, float]]) -> int:
        """How many of these trials take longer, if their mean is beyond a gated tolerance."""
        tolerance = self.suite.config.gate.metrics.get("seconds")
        if tolerance is None or not seconds:
            return 0
        then, now = map(fmean, zip(*seconds, strict=True))
        is_beyond = now > then + Margin.parse(tolerance).at(then)
        return sum(after > before for before, after in seconds) if is_beyond else 0

    def _has_other_model(self, header: RunHeader) -> bool:
        """As far as can be known: an offline run may lack the EVAL_ variables."""
        then = self.baseline.run.header
        if then.configured is not None and then.configured != header.configured:
            return True
        is_set = bool(model_overrides(self.suite.project.environ)) and then.address is not None
        return is_set and (then.model, then.address) != (header.model, header.address)


@asynccontextmanager
async def surveyed(suite: Suite, baseline: Aligned) -> AsyncIterator[Survey]:
    """It costs nothing. Within the block, trials can be replayed again."""
    replayable = suite.project.has_model and baseline.run.header.source is Source.LIVE
    recordings = [
        each
        for each in (baseline.recordings.values() if replayable else ())
        if each.task in suite.tasks and each.status is not Status.ERROR
    ]
    if not recordings:
        yield Survey(suite, baseline, None)
        return
    async with open_runner(suite, Source.REPLAY) as runner:
        survey = Survey(suite, baseline, runner)
        patience = asyncio.create_task(survey.reusable.test_patience(suite))
        try:
            await survey.run(recordings)
            await survey.find_outdated()
            survey.is_impatient = await patience
        finally:
            await stop(patience)
        yield survey


def _rest(before: Trial, replayed: Trial) -> Usage | None:
    """What the recorded trial spent from the point at which the replay left it."""
    whole, saved = Usage.total(before.usages), replayed.reuse.saved if replayed.reuse else None
    # Past a step that only the provider can judge, the replay went on and a live run would not.
    has_left = bool(replayed.reuse and replayed.reuse.difference)
    return whole.less(saved) if whole and saved and has_left else whole
