"""Count what a run took from recordings, and find where its trials left them."""

from collections import Counter
from collections.abc import Iterable, Sequence

from passgate.records import Flip, RunHeader, Savings, Split, Status, Trial, Usage
from passgate.records.reuse import MOST_STEPS as MOST_STEPS
from passgate.records.reuse import commonest_steps


def savings(header: RunHeader, trials: Sequence[Trial]) -> Savings | None:
    """None if no trial started from a recording."""
    reuses = [trial.reuse for trial in trials if trial.reuse]
    if not reuses:
        return None
    reused = sum(not each.live_from for each in reuses)
    continued = sum(bool(each.live_from and each.replies) for each in reuses)
    return Savings(
        touched=len(reuses) - reused,
        reused=reused,
        continued=continued,
        fresh=len(trials) - reused - continued,
        saved=Usage.total(each.saved for each in reuses),
        steps=commonest_steps(trials),
    )


def told_step(header: RunHeader, trial: Trial) -> str:
    """A step can hold a task's words, so those of holdout tasks are not told."""
    is_open = header.info(trial.task).split is Split.DEV
    return (is_open and trial.reuse and trial.reuse.step) or "a step of a holdout task"


def flip(trials: Iterable[Trial]) -> Flip | None:
    """Of one task's trials."""
    flipped = [
        (trial, trial.reuse)
        for trial in sorted(trials, key=lambda trial: trial.trial)
        if trial.reuse and (trial.reuse.before, trial.status) == (Status.PASS, Status.FAIL)
    ]
    if not flipped:
        return None
    reasons = Counter(tuple(trial.reasons[:1]) for trial, _ in flipped)
    trial, reuse = max(flipped, key=lambda pair: reasons[tuple(pair[0].reasons[:1])])
    reason = next(iter(trial.reasons), None)
    return Flip(trials=len(flipped), step=reuse.step, difference=reuse.difference, reason=reason)
