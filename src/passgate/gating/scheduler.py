"""Run the slots that the loop asks for, and leave no place idle while a slow trial ends.

A trial that is started early is handed over only when it is asked for. So no verdict depends on
which trials were quick, and a wrong guess can only waste one.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial

from passgate.gating.loop import origin, wanted
from passgate.gating.setup import Setup
from passgate.records import Purpose, Status
from passgate.stats.trials import Outcome, Side, Slot, Trials

RunTrial = Callable[[Slot, Slot | None], Awaitable[Outcome]]
"""The second slot is that of the trial which it repeats."""

_EARLY = (Purpose.ROUND, Purpose.RETEST, Purpose.DRIFT)
_THINKING_SHARE = 0.1
"""Of the time, for looking ahead."""
_SHORTEST_PAUSE = 0.05
"""For which a place is idle first. A batch of quick trials has ended by then."""


class Scheduler:
    """Close it with `aclose`."""

    def __init__(self, setup: Setup, run_trial: RunTrial, places: int) -> None:
        self._setup = setup
        self._run_trial = run_trial
        self._places = places
        self._free = asyncio.Semaphore(places)
        self._ended = asyncio.Event()
        self._running: dict[Slot, asyncio.Task[None]] = {}
        self._results: dict[Slot, Outcome] = {}
        self._failure: BaseException | None = None
        self._sides: set[Side] = set()
        """An agent is set up only once it is certain to be needed."""
        self._pause = _SHORTEST_PAUSE

    async def run(self, slots: Sequence[Slot], trials: Trials) -> dict[Slot, Outcome]:
        self._sides.update(slot.side for slot in slots if slot.purpose in _EARLY)
        self._start((slot, origin(slot, trials)) for slot in slots)
        loop = asyncio.get_running_loop()
        awaited, due = list(slots), None
        while awaited:
            if awaited[-1] in self._results:
                awaited.pop()
                continue
            self._ended.clear()
            if due is not None and due <= loop.time():
                self._look_ahead(trials)
                due = None
            elif due is None and len(self._running) < self._places:
                due = loop.time() + self._pause
            with suppress(TimeoutError):
                async with asyncio.timeout_at(due):
                    await self._ended.wait()
            if self._failure:
                raise self._failure
        return {slot: self._results[slot] for slot in slots}

    def halt(self, side: Side, outcome: Outcome) -> None:
        """Cancel the other trials of that side, which then have this outcome."""
        for slot, task in self._running.items():
            if (
                slot.side is side
                and slot not in self._results
                and task is not asyncio.current_task()
            ):
                self._results[slot] = outcome
                task.cancel()

    async def finish(self) -> None:
        """Let those end that were started in vain, as they are paid for."""
        if self._running:
            await asyncio.wait(self._running.values())
        if self._failure:
            raise self._failure

    async def aclose(self) -> None:
        running = list(self._running.values())
        for task in running:
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)

    def _start(self, slots: Iterable[tuple[Slot, Slot | None]]) -> None:
        async def work(slot: Slot, repeated: Slot | None) -> None:
            async with self._free:
                self._results[slot] = await self._run_trial(slot, repeated)
                # Work that never waits, as a script's does, must still let a Ctrl-C through.
                await asyncio.sleep(0)

        def ended(task: asyncio.Task[None], slot: Slot) -> None:
            del self._running[slot]
            self._failure = self._failure or (None if task.cancelled() else task.exception())
            self._ended.set()

        for slot, repeated in slots:
            if not self._has(slot):
                self._running[slot] = task = asyncio.create_task(work(slot, repeated))
                task.add_done_callback(partial(ended, slot=slot))

    def _has(self, slot: Slot) -> bool:
        return slot in self._results or slot in self._running

    def _look_ahead(self, trials: Trials) -> None:
        """Start what comes next whether the trials in flight end well or badly."""
        began = time.process_time()
        good = self._foreseen(trials, Status.PASS)
        bad = self._foreseen(trials, Status.FAIL) if good else {}
        certain = [
            (slot, repeated)
            for slot, repeated in good.items()
            if slot in bad and slot.side in self._sides and slot.purpose in _EARLY
            if repeated is None or repeated in self._results
        ]
        self._start(certain[: max(self._places - len(self._running), 0)])
        self._pause = max((time.process_time() - began) / _THINKING_SHARE, _SHORTEST_PAUSE)

    def _foreseen(self, trials: Trials, ending: Status) -> dict[Slot, Slot | None]:
        while slots := wanted(trials, self._setup):
            if new := [slot for slot in slots if not self._has(slot)]:
                return {slot: origin(slot, trials) for slot in new}
            trials += {s: self._results.get(s) or self._guess(s, trials, ending) for s in slots}
        return {}

    def _guess(self, slot: Slot, trials: Trials, ending: Status) -> Outcome:
        """It ends so only if its task is known to do that at times."""
        seen = [e for side in Side for e in trials.outcomes(side, slot.task) if e.graded]
        like = next((e for e in seen if e.status is ending), seen[0] if seen else Outcome(ending))
        return like._replace(touched=self._setup.reuses or None)
