"""The traffic of one trial's agent, user and judge: what was reused, and what is to be kept."""

from collections.abc import Sequence
from typing import Any

from passgate.agents import Attempt
from passgate.agents.users import ATTEMPTS
from passgate.models.lookup import NEW_REQUEST
from passgate.models.recorded_asker import RecordedAsker
from passgate.records import ErrorKind, Exchange, Recording, Reuse, Trial, Usage
from passgate.running.scrubbing import scrub_exchange


def reuse_of(
    recording: Recording, attempt: Attempt, user: RecordedAsker | None, judge: RecordedAsker | None
) -> Reuse:
    reuse = attempt.reuse or Reuse()
    askers = [each for each in (user, judge) if each]
    update: dict[str, Any] = {
        "before": recording.status,
        "user_replies": len(user.saved) if user else 0,
        "paid": Usage.total([reuse.paid, *(usage for each in askers for usage in each.paid)]),
        "saved": Usage.total([reuse.saved, *(usage for each in askers for usage in each.saved)]),
    }
    # The user is asked nothing of the recording once the agent has left it, so its miss is first.
    first = None if reuse.live_from else judge
    if user and user.miss:
        first = user
    if first and first.miss:
        update |= {"live_from": first.role, "step": first.name, "difference": first.miss}
    elif recording.cut and reuse.step == NEW_REQUEST:
        update["step"] = "the end of a recording that was too large to keep whole"
    return reuse.model_copy(update=update)


def recording_of(
    trial: Trial,
    attempt: Attempt,
    user: RecordedAsker | None,
    judge: RecordedAsker | None,
    source: Recording | None,
    secrets: Sequence[str],
) -> Recording:
    """`source` is the one that the trial started from."""
    if source and trial.reused and not trial.graded:
        # A mishap of ours is no reason to pay for the rest of it again.
        return source.model_copy(update={"trial": trial.trial, "status": trial.status})
    clean = {id(each.request) for each in (source.exchanges if source else ())}

    def scrubbed(exchanges: Sequence[Exchange]) -> list[Exchange]:
        return [e if id(e.request) in clean else scrub_exchange(e, secrets) for e in exchanges]

    spoken = user.exchanges if user else []
    if trial.error and trial.error.kind is ErrorKind.USER:
        # What went wrong is asked again when the trial is continued.
        spoken = spoken[:-ATTEMPTS]
    return Recording(
        task=trial.task,
        trial=trial.trial,
        status=trial.status,
        exchanges=scrubbed(attempt.exchanges),
        spoken=scrubbed(spoken),
        judged=scrubbed(judge.exchanges if judge else ()),
    )
