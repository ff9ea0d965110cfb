"""An answer that an agent repeats from its own cache is no new trial."""

from passgate.agents import Attempt
from passgate.agents.trial_model import excused
from passgate.records import ErrorKind, Trial, TrialError

_CACHED = (
    "the agent never called the gateway, and repeated the answer of an earlier trial; "
    "turn its cache off"
)


class Answers:
    """Those that it gave in the trials of one run file, after it had asked its model."""

    def __init__(self) -> None:
        self._seen: set[int] = set()

    def add(self, trial: Trial) -> None:
        if trial.models and trial.evidence:
            self._seen.add(hash((trial.task, trial.evidence.response)))

    def unless_cached(self, task: str, attempt: Attempt) -> Attempt:
        is_repeat = hash((task, attempt.evidence.response)) in self._seen
        if attempt.uncalled and is_repeat and not attempt.error:
            return excused(attempt, TrialError(kind=ErrorKind.RUNNER, message=_CACHED))
        return attempt
