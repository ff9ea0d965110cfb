"""Find the tasks whose replies the clock has outrun in a way that no date in them shows.

A model may pick Saturday from a list of days, or count the days that are left. Then the very agent
that made the recording no longer gets its grade.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from passgate.errors import GitError, UsageError
from passgate.gating.aligned import Aligned
from passgate.gating.other_agent import replayer_of
from passgate.recordings.packed import Packed
from passgate.running.runner import Runner
from passgate.running.scheduling import for_each
from passgate.suite.suite import Suite

MOST_TRIED = 4
"""Of one task's recordings."""
ODD_REPLAYS = 3
"""Of one recording, before the good ones lead by one. A check that fails one time in ten gets there
once in 230 times."""


async def outdated_tasks(
    suite: Suite, baseline: Aligned, suspects: Mapping[str, Sequence[Packed]]
) -> set[str]:
    """`suspects` are recordings that got another grade after their dates were renamed."""
    found, header = set[str](), baseline.run.header
    # A stricter check regrades the old agent too, and that is no reason to draw again.
    suspects = {t: own for t, own in suspects.items() if t not in baseline.changes.changed}
    if not (suspects and header.commit):
        return found
    with suppress(UsageError, GitError):
        async with replayer_of(suite, header.commit, header) as runner:

            async def examine(task: str) -> None:
                for each in suspects[task][:MOST_TRIED]:
                    if task not in found and await _is_outdated(runner, suite, baseline, each):
                        found.add(task)

            await for_each(suspects, examine, suite.config.run.concurrency)
    return found


async def _is_outdated(runner: Runner, suite: Suite, baseline: Aligned, packed: Packed) -> bool:
    recording = packed.unpack_among(baseline.recordings_of(packed.task))
    odd = good = 0
    while odd < ODD_REPLAYS and good <= odd:
        result = await runner.attempt(suite.tasks[packed.task], 0, recording)
        trial = result.trial
        is_settled = packed.volatile is not None and not (packed.unsettled or packed.cut)
        # A crash is more likely a package's doing, which both agents share.
        is_regraded = trial.graded and trial.status is not packed.status and not trial.gave_out
        is_odd = is_settled if result.leaves else is_regraded
        if is_odd and result.has_moved:
            odd += 1
        else:
            good += 1
    return odd == ODD_REPLAYS
