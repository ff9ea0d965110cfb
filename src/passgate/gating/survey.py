"""Replay the baseline's trials through the changed agent, offline, and see what it touches."""

from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from statistics import fmean

from passgate.gating.aligned import Aligned
from passgate.gating.reuse import Reusable, in_order
from passgate.recordings.packed import Packed
from passgate.recordings.replay import IMPATIENT
from passgate.records import RunHeader, Source, Status, Touch, Trial, Usage
from passgate.records.reuse import MOST_STEPS, step_of
from passgate.reporting.holdout import public_trial
from passgate.running.progress import progress
from passgate.running.runner import Runner, TrialResult, open_runner
from passgate.running.scheduling import for_each
from passgate.suite.endpoints import model_overrides
from passgate.suite.strict import Margin
from passgate.suite.suite import Suite

_ATTEMPTS = 3
"""At a replay that ends in an error."""
_NO_RECORDING = "the start, for lack of a recording to reuse"
_OTHER_MODEL = "the model or its address"


@dataclass(frozen=True)
class Replay:
    recording: Packed
    result: TrialResult

    @property
    def flipped(self) -> bool:
        """It fails where it passed, and the agent asked the model nothing new."""
        statuses = self.recording.status, self.result.trial.status
        return statuses == (Status.PASS, Status.FAIL) and not self.result.difference

    @property
    def differs_at_once(self) -> bool:
        reuse = self.result.trial.reuse
        return bool(self.result.difference and reuse and not reuse.replies)


class Survey:
    def __init__(self, suite: Suite, baseline: Aligned, runner: Runner | None) -> None:
        self._suite = suite
        self._baseline = baseline
        self._runner = runner
        self.reusable = Reusable(baseline, suite.config)
        self.replays: dict[str, list[Replay]] = {}

    async def again(self, recording: Packed) -> Replay:
        assert self._runner
        task = self._suite.tasks[recording.task]
        unpacked = recording.unpack_among(self._baseline.recordings_of(recording.task))
        for _ in range(_ATTEMPTS):
            result = await self._runner.attempt(task, recording.trial or 0, unpacked)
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
                await for_each(batch, work, self._suite.config.run.concurrency)
        self.replays = {
            task: sorted(replays, key=lambda each: each.recording.trial or 0)
            for task, replays in sorted(self.replays.items())
        }

    def touch(self, header: RunHeader) -> tuple[Touch, dict[str, float]]:
        """With the share of each task's trials that it touches. `header` is of a live run."""
        suite, baseline = self._suite, self._baseline
        reusable, other_model = self.reusable, self._has_other_model(header)
        by_trial = {
            (task, each.recording.trial): each.result
            for task, replays in self.replays.items()
            for each in replays
        }
        trials, touched, steps, altered = Counter[str](), Counter[str](), Counter[str](), 0
        dues: list[Usage | None] = []
        untouched: list[tuple[float, float]] = []
        for before in in_order(baseline.run.trials):
            if not (before.graded and (task := before.task) in suite.tasks):
                continue
            trials[task] += 1
            step, due = None, Usage.total(before.usages)
            if other_model:
                step = _OTHER_MODEL
            elif reusable.impatient:
                step = IMPATIENT
            elif task not in self.replays or not reusable.recording(task, trials[task] - 1):
                step = _NO_RECORDING
            elif (result := by_trial.get((task, before.trial))) is None:
                step = step_of(public_trial(header, self.replays[task][0].result.trial))
            elif not result.trial.reused:
                step, due = step_of(public_trial(header, result.trial)), _rest(before, result.trial)
            else:
                grades = [(each.status, each.violated) for each in (before, result.trial)]
                known = result.trial.status is Status.FAIL or not suite.tasks[task].variables
                differs = grades[0] != grades[1] or self._metrics_differ(before, result.trial)
                altered += (known and differs) or result.shortfall is not None
                untouched.append((before.duration or 0, result.trial.duration or 0))
            if step:
                steps[step] += 1
                touched[task] += 1
                dues.append(due)
        unknown = suite.tasks.keys() - trials
        total, rounds = Usage.total(dues), trials.total() / max(len(trials), 1) or 1
        services = any(each.services for each in baseline.recordings.values())
        services |= any(task.variables for task in suite.tasks.values())
        changes = baseline.changes
        altered = max(altered, self._slower(untouched))
        touch = Touch(
            trials=trials.total(),
            touched=touched.total(),
            tasks=len(suite.tasks),
            touched_tasks=len(touched) + len(unknown),
            altered=altered,
            steps=dict(steps.most_common(MOST_STEPS)),
            services=services,
            same=not (
                touched or unknown or altered or services or changes.changed or changes.removed
            ),
            round_tokens=total and round(total.tokens / rounds),
            round_cost=total and total.cost and total.cost / rounds,
            max_rounds=suite.config.gate.max_rounds,
        )
        return touch, {task: touched[task] / count for task, count in trials.items()}

    def _metrics_differ(self, before: Trial, after: Trial) -> bool:
        """Of those that are gated. The same requests have the same tokens and cost."""
        then, now = (each.scores | {"tool_calls": each.calls_made} for each in (before, after))
        return any(then.get(name) != now.get(name) for name in self._suite.config.gate.metrics)

    def _slower(self, seconds: Sequence[tuple[float, float]]) -> int:
        """How many of these trials take longer, if their mean is beyond a gated tolerance."""
        tolerance = self._suite.config.gate.metrics.get("seconds")
        if tolerance is None or not seconds:
            return 0
        then, now = map(fmean, zip(*seconds, strict=True))
        is_beyond = now > then + Margin.parse(tolerance).at(then)
        return sum(after > before for before, after in seconds) if is_beyond else 0

    def _has_other_model(self, header: RunHeader) -> bool:
        """As far as can be known: an offline run may lack the EVAL_ variables."""
        then = self._baseline.run.header
        if then.configured is not None and then.configured != header.configured:
            return True
        is_set = bool(model_overrides(self._suite.project.environ)) and then.address is not None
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
        await survey.reusable.test_patience(suite)
        await survey.run(recordings)
        yield survey


def _rest(before: Trial, replayed: Trial) -> Usage | None:
    """What the recorded trial spent from the point at which the replay left it."""
    whole, saved = Usage.total(before.usages), replayed.reuse.saved if replayed.reuse else None
    return whole.less(saved) if whole and saved else whole
