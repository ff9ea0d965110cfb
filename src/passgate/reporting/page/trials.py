"""What the page says of one trial."""

from dataclasses import dataclass, replace
from enum import Enum, auto
from shlex import quote

from passgate.records import CheckResult, CheckState, Comparison, Purpose, Status, Trial
from passgate.records.wording import amount, count
from passgate.reporting import display, movement
from passgate.reporting.excerpt import failed_turns
from passgate.reporting.movement import labels
from passgate.reporting.page.data import shown
from passgate.reporting.page.files import ChangedFiles, changed_files
from passgate.reporting.page.transcripts import Transcript, folded, side_by_side
from passgate.reporting.steps import Ignored
from passgate.reporting.trial_evidence import (
    LeftOut,
    ReportSide,
    TrialPlace,
    Viewed,
    reasons_of,
    runs_of,
)

_STATES = [CheckState.FAILED, CheckState.ERROR, CheckState.SKIPPED, CheckState.HELD]


class Room(Enum):
    """How much of a trial the page has room for."""

    EVERYTHING = auto()
    CHECKS = auto()
    RESULT = auto()

    @classmethod
    def left(cls, used: int, for_steps: int, for_checks: int) -> "Room":
        if used < for_steps:
            return cls.EVERYTHING
        return cls.CHECKS if used < for_checks else cls.RESULT


class NoSteps(Enum):
    """Why a trial's steps are not shown."""

    NO_ROOM = auto()
    IMPORTED = auto()
    ONLY_EXAMPLES = auto()
    """Its results hold the steps of another trial that ended alike, as a stored baseline does."""
    NOT_KEPT = auto()


@dataclass(frozen=True)
class Steps:
    against: str | None
    """The caption of the passing trial that they are set against."""
    files: ChangedFiles
    transcript: Transcript


@dataclass(frozen=True)
class TrialView:
    title: str
    status: Status
    option: str
    """That of `passgate view` which gives its task all the room."""
    troubles: list[str]
    """The reasons that no check gave, such as a crash."""
    checks: list[CheckResult]
    facts: list[tuple[str, str]]
    steps: Steps | NoSteps


class TrialViews:
    def __init__(self, report: Viewed) -> None:
        self.report = report
        self.runs = runs_of(report)
        self.ignored = Ignored.of(*self.runs.values())
        before, after = labels(report) if isinstance(report, Comparison) else ("", "This run")
        self.side_names = {
            ReportSide.CANDIDATE: after,
            ReportSide.BASE_AGENT: "Base agent",
            ReportSide.BASELINE: before,
        }
        self._with_evidence = {
            (side, task, trial.status)
            for side, run in self.runs.items()
            for task, summary in run.tasks.items()
            for trial in summary.trials
            if trial.evidence or isinstance(trial, LeftOut)
        }

    def of(self, side: ReportSide, task: str, nth: int, room: Room) -> TrialView:
        """`nth` is its place among its task's trials, from 1."""
        trial = self.runs[side].tasks[task].trials[nth - 1]
        place, is_own = TrialPlace(side, task, trial.trial), side is ReportSide.CANDIDATE
        of_checks = {text for e in trial.checks for text in (e.reason, f"{e.aspect}: {e.reason}")}
        view = TrialView(
            title=f"Trial {nth}" if is_own else f"{self.side_names[side]}: trial {nth}",
            status=trial.status,
            option=shown(f"--task {quote(task)}"),
            troubles=[each for each in reasons_of(trial) if each not in of_checks],
            checks=sorted(trial.checks, key=lambda check: _STATES.index(check.state)),
            facts=_facts(trial),
            steps=self._steps(place, trial, room),
        )
        if room is Room.RESULT:
            return replace(view, troubles=[], checks=[], facts=[], steps=NoSteps.NO_ROOM)
        return view

    def _steps(self, place: TrialPlace, trial: Trial, room: Room) -> Steps | NoSteps:
        if trial.evidence is None:
            return self._why_no_evidence(place, trial)
        if room is not Room.EVERYTHING:
            return NoSteps.NO_ROOM
        caption, passing = self._reference(place, trial)
        other = passing.evidence if passing else None
        compared = [other, trial.evidence] if other else [trial.evidence]
        return Steps(
            caption if other else None,
            changed_files(trial.evidence, other, self.ignored),
            folded(side_by_side(compared, self.ignored, failed_turns(trial))),
        )

    def _why_no_evidence(self, place: TrialPlace, trial: Trial) -> NoSteps:
        run = self.runs[place.side]
        if isinstance(trial, LeftOut):
            return NoSteps.NO_ROOM
        if trial.graded and (place.side, place.task, trial.status) in self._with_evidence:
            return NoSteps.ONLY_EXAMPLES
        return NoSteps.IMPORTED if run.header.imported_from else NoSteps.NOT_KEPT

    def _reference(self, place: TrialPlace, trial: Trial) -> tuple[str, Trial | None]:
        """The passing trial that a failed one is set against, with its caption."""
        if place.side is not ReportSide.CANDIDATE or trial.status is not Status.FAIL:
            return "", None
        own = self.runs[place.side].tasks[place.task].passing
        if isinstance(self.report, Comparison):
            passing = movement.passing_trial(self.report, place.task)
            if passing is not own:
                return "A passing trial, before the change", passing
        return "A passing trial of this run", own


def _facts(trial: Trial) -> list[tuple[str, str]]:
    facts = [("Time", display.duration(trial.duration))]
    usages = zip(("Agent", "Simulated user", "Judge"), trial.usages, strict=True)
    for role, usage in usages:
        if usage and (usage.tokens or usage.cost):
            facts.append((role, f"{count(usage.tokens, 'token')}, cost {display.cost(usage.cost)}"))
    facts += [(f"Score {name}", amount(score)) for name, score in trial.scores.items()]
    facts += [("Over budget", text) for text in trial.over_budget]
    if trial.purpose is not Purpose.ROUND:
        facts.append(("Purpose", trial.purpose))
    return facts + _reuse(trial)


def _reuse(trial: Trial) -> list[tuple[str, str]]:
    if not (reuse := trial.reuse):
        return []
    if trial.reused:
        return [("Reused", f"a recorded {reuse.before}, in full")]
    if reuse.replies:
        return [("Reused", f"a recorded {reuse.before}, up to {reuse.step or 'a new request'}")]
    where = f", as its first request differs at {reuse.step}" if reuse.step else ""
    return [("Fresh", f"no recorded reply was used{where}")]
