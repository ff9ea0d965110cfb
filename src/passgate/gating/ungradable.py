"""Trials that a check cannot grade. A change causes those as easily as failures, and they would
otherwise drop out of its pass rate.
"""

from collections.abc import Iterable, Sequence

from passgate.records import Code, ErrorKind, Finding, Purpose, Run, Tally, Trial
from passgate.stats.exact import at_most, suite_p_value
from passgate.stats.pairs import paired, profile_of

_OF_ERRORS = {
    Code.TOO_MANY_ERRORS,
    Code.TOUCHED_TRIALS_ERRORED,
    Code.SLICE_ERRORED,
    Code.RETESTS_ERRORED,
    Code.UNGRADED_TASKS,
    Code.NOTHING_GRADED,
}
"""The outages that nothing but a count of errors shows."""


def grader_erred(trial: Trial) -> bool:
    """A trial that was stored without its error may have."""
    return not trial.graded and (trial.error is None or trial.error.kind is ErrorKind.GRADER)


def with_ungradable(
    findings: Sequence[Finding], baseline: Run, candidate: Run, alpha: float
) -> list[Finding]:
    """With a doubt if the change has more such trials, or if they alone look like an outage.

    One is enough if the baseline has none and its error repeats, as that check can be mended once
    and for all.
    """
    known = {trial.task for trial in baseline.trials}
    ours = [trial for trial in candidate.trials if trial.task in known]
    if not (erred := list(filter(grader_erred, ours))):
        return list(findings)
    before = _tallies(baseline.trials)
    rose = any(each.ungradable for each in ours) and not any(e.failed for e in before.values())
    rose = rose or at_most(suite_p_value(profile_of(paired(before, _tallies(ours)))), alpha)
    rest = list(findings)
    if all(trial.ungradable for trial in _left_ungraded(ours)):
        rest = [e for e in rest if e.code not in _OF_ERRORS or e.figures.get("side") == "baseline"]
    if not rose and len(rest) == len(findings):
        return rest
    details = {trial.task: trial.error.message for trial in erred if trial.error}
    figures: dict[str, int | float | str] = {"trials": len(erred), "all": len(ours)}
    doubt = Finding(
        code=Code.CHECK_ERRORED, tasks=sorted(details), figures=figures, details=details
    )
    return [*rest, doubt]


def _tallies(trials: Iterable[Trial]) -> dict[str, Tally]:
    """With a trial that could be graded as a pass."""
    counts: dict[str, list[int]] = {}
    for trial in trials:
        if trial.graded or grader_erred(trial):
            counts.setdefault(trial.task, [0, 0])[not trial.graded] += 1
    return {task: Tally(passed=graded, failed=errors) for task, (graded, errors) in counts.items()}


def _left_ungraded(trials: Sequence[Trial]) -> list[Trial]:
    """The errors that no further attempt followed."""
    again = {(each.task, each.trial - 1) for each in trials if each.purpose is not Purpose.ROUND}
    return [each for each in trials if not each.graded and (each.task, each.trial) not in again]
