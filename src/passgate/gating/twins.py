"""Run the base agent from the same recorded replies as each of the change's trials had."""

from collections.abc import Mapping, Sequence
from functools import partial

from passgate.gating.candidate import Tried
from passgate.gating.driver import execute_reusing
from passgate.models.recording import is_of_model
from passgate.records import Plan, Purpose, Recording, Reuse, Run
from passgate.running.execution import Job, Load, OpenRun
from passgate.running.gauge import Gauge
from passgate.running.summary import outcome, tallies
from passgate.stats.batches import ATTEMPTS
from passgate.stats.twins import Twins


async def run_twins(run: OpenRun, tried: Mapping[str, Sequence[Tried]], first: int) -> Twins:
    """Those that the run holds already are not run again."""
    jobs: dict[tuple[str, int], Job] = {}
    waiting = [each for trials in tried.values() for each in trials if each.trial.graded]
    for attempt in range(ATTEMPTS):
        purpose = Purpose.RETRY if attempt else Purpose.ROUND
        batch = []
        for each in waiting:
            number = first + each.trial.trial * ATTEMPTS + attempt
            batch.append(Job(run, each.trial.task, number, purpose, following(each)))
            jobs[_key(each)] = batch[-1]
        await execute_reusing(batch, "base agent")
        waiting = [
            e for e, job in zip(waiting, batch, strict=True) if job.trial and not job.trial.graded
        ]
    twins = {key: job.trial for key, job in jobs.items() if job.trial}
    last = [each.model_copy(update={"purpose": Purpose.ROUND}) for each in twins.values()]
    rounds = {
        task: [twins.get(_key(each)) for each in trials if each.trial.purpose is not Purpose.RETEST]
        for task, trials in tried.items()
    }
    header = run.journal.header.model_copy(update={"plan": Plan()})
    gauge = Gauge(run.suite.config, header)
    counts = {
        task: tally.model_copy(update={"values": [gauge(e) if e else {} for e in rounds[task]]})
        for task, tally in tallies(Run(header, last)).items()
    }
    ended = {task: [outcome(e) if e else None for e in trials] for task, trials in rounds.items()}
    return Twins(counts, ended)


def following(tried: Tried) -> Load | None:
    """The recording that `tried` started from, cut off where that trial went live."""
    load, reuse = tried.recording, tried.trial.reuse
    return partial(_as_far_as, load, reuse) if load and reuse else None


def _key(tried: Tried) -> tuple[str, int]:
    return tried.trial.task, tried.trial.trial


def _as_far_as(load: Load, reuse: Reuse) -> Recording:
    """The recording up to the point at which another trial left it."""
    recording = load()
    if reuse.live_from is None:
        return recording
    exchanges = recording.exchanges
    if reuse.live_from != "judge":
        replies = [each for each in exchanges if not each.setup and is_of_model(each)]
        exchanges = [*(each for each in exchanges if each.setup), *replies[: reuse.replies]]
    spoken = recording.spoken[: reuse.user_replies]
    return recording.model_copy(update={"exchanges": exchanges, "spoken": spoken, "judged": []})
