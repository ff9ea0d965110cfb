"""Run again, fresh, the tasks whose trials turn out not to be fit for reuse.

All of a task's trials go together. Which of them run into trouble depends on their path, so the
rest would be a biased sample.
"""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TypeVar

from passgate.agents.building import build
from passgate.gating.aligned import Aligned
from passgate.gating.kept import Kept
from passgate.gating.outdated import outdated_tasks
from passgate.gating.reuse import Reusable
from passgate.host.cancelling import stop
from passgate.recordings.packed import Packed
from passgate.records import RunHeader, Status, Trial
from passgate.records.wording import count
from passgate.storage.runfile import Output, has_content, read_run, stream_run, write_run
from passgate.suite.suite import Suite

log = logging.getLogger(__name__)

_REFUSED = "The provider would not go on from recorded replies"
_OUTDATED = "Reused replies no longer fit the day, or hold a value that cannot be renamed"
_IMPATIENT = "The agent no longer waits as long as its recorded replies took"
T = TypeVar("T")


class Unfit(Exception):
    """A trial could not go on from its recording, so its task's are no fair sample."""


class Fitness:
    """Finds the tasks whose reused trials are unfit. It examines each recording only once."""

    def __init__(self, suite: Suite, baseline: Aligned) -> None:
        self.suite = suite
        self._baseline = baseline
        self._examined: set[tuple[str, int | None]] = set()
        self._outdated: set[str] = set()

    async def unfit_tasks(self, trials: Iterable[Trial]) -> set[str]:
        reused = [(each, each.reuse) for each in trials if each.reuse]
        found = {each.task for each, _ in reused if each.is_unfit}
        suspects: dict[str, list[Packed]] = defaultdict(list)
        for trial, reuse in reused:
            key, is_open = (trial.task, reuse.number), trial.task not in {*found, *self._outdated}
            is_regraded = trial.graded and reuse.before not in (trial.status, Status.ERROR)
            if is_open and is_regraded and reuse.moved and key not in self._examined:
                self._examined.add(key)
                suspects[trial.task] += filter(None, [self._baseline.recordings.get(key)])
        self._outdated |= await outdated_tasks(self.suite, self._baseline, suspects)
        return found | (self._outdated & {each.task for each, _ in reused})

    async def require(self, trials: Iterable[Trial]) -> None:
        if await self.unfit_tasks(trials):
            raise Unfit


async def with_reuse(
    reusable: Reusable,
    kept: Kept,
    fitness: Fitness,
    output: Output,
    measure: Callable[[Output], Awaitable[T]],
) -> tuple[T, list[str]]:
    """`measure` fills a run file, or goes on with one. With notes on what was set aside."""
    suite, notes = fitness.suite, list[str]()
    if output.resume and has_content(output.path):
        reusable.leave_out(stream_run(output.path)[0].unreusable)
    # Both would build the agent at once.
    await build(suite.project)
    patience = asyncio.create_task(reusable.test_patience(suite))
    try:
        while True:
            results = []
            with suppress(Unfit):
                results.append(await measure(output))
            header = stream_run(output.path)[0] if has_content(output.path) else None
            if not (header and (header.reused_from or kept.gates)):
                return results[0], notes
            base = [output.for_base().path] * header.plan.sequential
            paths = [output.path, *filter(partial(is_of, header), base)]
            reused = [each for path in paths for each in read_run(path).trials if each.reuse]
            tasks = await fitness.unfit_tasks(reused)
            if not (tasks or (reused and await patience)):
                return results[0], notes
            # A gate would meet the same refusal in one task after another.
            is_of_all = not tasks or (_is_refused(reused) and header.plan.sequential)
            reusable.leave_out(suite.tasks if is_of_all else tasks)
            kept.leave_out({each.task for each in reused} if is_of_all else tasks)
            gone = [each for each in reused if is_of_all or each.task in tasks]
            notes.append(note_on(gone, is_impatient=not tasks))
            log.info("%s", notes[-1])
            for path in paths:
                _take_out(path, {each.task for each in gone}, marked=tasks)
            output = Output(output.path, resume=True)
    finally:
        await stop(patience)


def note_on(trials: Sequence[Trial], *, is_impatient: bool = False) -> str:
    why = _IMPATIENT if is_impatient else _REFUSED if _is_refused(trials) else _OUTDATED
    tasks = count(len({each.task for each in trials}), "task")
    advice = " If that recurs, set `reuse: false`." if why is _REFUSED else ""
    aside = f"{count(len(trials), 'trial')} {'was' if len(trials) == 1 else 'were'} set aside"
    return f"{why}, so {aside} and {tasks} ran fresh.{advice}"


def is_of(gate: RunHeader, path: Path) -> bool:
    """Whether the base agent's file is this gate's, and not that of an earlier one."""
    created = stream_run(path)[0].created if has_content(path) else None
    return bool(created and gate.created and created >= gate.created)


def _is_refused(trials: Iterable[Trial]) -> bool:
    return any(each.reuse and each.reuse.refused for each in trials)


def _take_out(path: Path, tasks: Collection[str], marked: Collection[str]) -> None:
    header, trials = stream_run(path)
    marks = header.unreusable | dict.fromkeys(marked, datetime.now(UTC).replace(microsecond=0))
    rest = (e for e in trials if not (e.task in tasks and (e.reuse or e.carried or e.kept)))
    write_run(path, header.model_copy(update={"unreusable": marks}), rest, overwrite=True)
