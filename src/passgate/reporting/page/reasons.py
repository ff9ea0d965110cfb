"""The ways in which a task fails, and the trial that shows each."""

from dataclasses import dataclass

from passgate.records import TaskSummary
from passgate.reporting.steps import Ignored
from passgate.reporting.trial_evidence import reasons_of


@dataclass(frozen=True)
class Way:
    """Reasons that differ only in what any two trials differ in."""

    reason: str
    shown_by: int
    trials: list[int]
    """Like `shown_by`, each is a place among the task's trials, from 1."""


def shown_by(summary: TaskSummary) -> dict[str, int]:
    """For every reason, the place of the first trial that has it, with its steps if any has."""
    trials = sorted(enumerate(summary.trials, 1), key=lambda each: each[1].evidence is None)
    places: dict[str, int] = {}
    for place, trial in trials:
        for reason in reasons_of(trial):
            places.setdefault(reason, place)
    return places


def trial_showing(summary: TaskSummary, text: str) -> int | None:
    """`text` is a reason, with or without the name of its aspect."""
    places = shown_by(summary)
    shortened = (place for reason, place in places.items() if reason.endswith(f": {text}"))
    return places.get(text) or next(shortened, None)


def ways_of(summary: TaskSummary, leading: str | None, ignored: Ignored) -> list[Way]:
    """The one with the `leading` reason, then the commonest failures, and the errors last."""
    places = shown_by(summary)
    keys = {reason: ignored.hide(reason) for reason in places}
    ways: dict[str, Way] = {}
    for reason, place in places.items():
        ways.setdefault(keys[reason], Way(reason, place, []))
    for place, trial in enumerate(summary.trials, 1):
        for key in {keys[reason] for reason in reasons_of(trial)}:
            ways[key].trials.append(place)
    leaders = {key for reason, key in keys.items() if leading and reason.endswith(leading)}

    def rank(key: str) -> tuple[bool, bool, int]:
        way = ways[key]
        return key not in leaders, not summary.trials[way.shown_by - 1].graded, -len(way.trials)

    return [ways[key] for key in sorted(ways, key=rank)]
