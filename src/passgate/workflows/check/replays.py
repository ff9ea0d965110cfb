"""Say what a survey's replays show of each task."""

from passgate.gating.survey import Replay, Survey
from passgate.records import CheckState, Replayed, ReplayState, Status
from passgate.running.scheduling import for_each

FIRST_REPEATS = 20
"""With 1,000 trials and a grader that fails half the time, one check in 4,000 sees so many."""
LATER_REPEATS = 2
"""Once one flip is sure the check has failed, and the others only need naming."""


async def states(survey: Survey, edited: set[str], concurrency: int) -> dict[str, Replayed | str]:
    """Text is why a replay itself went wrong, which says nothing about the agent."""
    broken: dict[str, Replay] = {}

    async def confirm(task: str) -> None:
        for replay in survey.replays[task]:
            # A stricter check fails the old answer without the agent's code being at fault.
            excused = task in edited and not replay.result.trial.agent_failure
            if replay.flipped and not excused and await repeats(replay):
                broken[task] = replay
                return

    async def repeats(replay: Replay) -> bool:
        for done in range(FIRST_REPEATS):
            if broken and done >= LATER_REPEATS:
                break
            if not (await survey.again(replay.recording)).flipped:
                return False
        return True

    await for_each(survey.replays, confirm, concurrency)
    return {
        task: _state(task, replays, broken.get(task), edited=task in edited)
        for task, replays in survey.replays.items()
    }


def _state(
    task: str, replays: list[Replay], broken: Replay | None, *, edited: bool
) -> Replayed | str:
    if broken:
        return Replayed(task=task, state=ReplayState.BROKEN, detail=_reasons(broken))
    details = []
    for replay in replays:
        result, reuse = replay.result, replay.result.trial.reuse
        difference = result.difference or (reuse and reuse.difference)
        states = {check.state for check in result.trial.checks}
        if (
            result.trial.status is Status.ERROR
            and not difference
            and states != {CheckState.SKIPPED}
        ):
            return _reasons(replay)
        if replay.flipped and edited:
            lead = "the task has changed, and the recorded answer no longer passes"
            details.append(f"{lead}: {_reasons(replay)}")
        elif replay.flipped:
            details.append(f"a trial that passed fails now and then: {_reasons(replay)}")
        elif detail := difference or result.shortfall:
            details.append(detail)
    state = ReplayState.STALE if details else ReplayState.SAME
    return Replayed(task=task, state=state, detail=next(iter(details), None))


def _reasons(replay: Replay) -> str:
    return "; ".join(replay.result.trial.reasons)
