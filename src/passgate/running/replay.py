"""Run an agent against recorded model traffic."""

from collections.abc import Mapping

from passgate.records import Recording, Source
from passgate.running.progress import progress
from passgate.running.runner import TrialResult, open_runner
from passgate.running.scheduling import for_each
from passgate.suite.suite import Project, Suite


async def replay(
    suite: Suite,
    recordings: Mapping[str, Recording],
    *,
    agent: Project | None = None,
    proof: bool = False,
) -> dict[str, TrialResult]:
    """Once, for each task of the suite that has a recording. Only a `proof` costs anything."""
    tasks = [task for task in suite.tasks if task in recordings]
    results: dict[str, TrialResult] = {}
    if not tasks:
        return results
    async with open_runner(suite, Source.REPLAY, agent=agent, proof=proof) as runner:
        with progress("replays", len(tasks)) as bar:

            async def work(task: str) -> None:
                results[task] = await runner.attempt(suite.tasks[task], 0, recordings[task])
                bar.update()

            await for_each(tasks, work, suite.config.run.concurrency)
    return dict(sorted(results.items()))
