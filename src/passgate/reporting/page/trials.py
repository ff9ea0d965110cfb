"""Every trial, as data for the page's script, in as much detail as there is room for."""

from passgate.records import CheckResult, CheckState, Comparison, Purpose, Status, Trial
from passgate.records.wording import amount, count
from passgate.reporting import display, movement
from passgate.reporting.excerpt import failed_turns
from passgate.reporting.page.data import Json, Pool, shown
from passgate.reporting.page.files import changed_files
from passgate.reporting.page.transcripts import side_by_side
from passgate.reporting.steps import Ignored
from passgate.reporting.trial_evidence import ReportSide, TrialPlace, Viewed, by_importance, runs_of

CHECKS_LIMIT = 8_000_000
TRANSCRIPTS_LIMIT = 20_000_000
"""Characters in all. The most telling trials come first, so theirs are the ones that fit."""

_STATES = [CheckState.FAILED, CheckState.ERROR, CheckState.SKIPPED, CheckState.HELD]


def trial_details(report: Viewed, pool: Pool) -> dict[TrialPlace, Json]:
    trials = by_importance(report)
    ignored = Ignored.of(*runs_of(report).values())
    # A trial's id, for the address, is its place among those of its task.
    details: dict[TrialPlace, Json] = {
        TrialPlace(side, task, trial.trial): {
            "id": str(nth) if side is ReportSide.CANDIDATE else f"{side}-{nth}",
            "status": trial.status,
        }
        for side, run in runs_of(report).items()
        for task, summary in run.tasks.items()
        for nth, trial in enumerate(summary.trials, 1)
    }
    for place, trial in trials.items():
        if pool.size < CHECKS_LIMIT:
            details[place] |= {"grade": pool.add(_grade(trial)), "facts": pool.add(_facts(trial))}
    limit = pool.size + TRANSCRIPTS_LIMIT
    for place, trial in trials.items():
        if not trial.evidence or pool.size >= limit:
            continue
        caption, passing = _reference(report, place, trial)
        other = passing.evidence if passing else None
        shown_trials = [other, trial.evidence] if other else [trial.evidence]
        rows = side_by_side(shown_trials, ignored, failed_turns(trial))
        details[place] |= {
            "against": caption if other else None,
            "steps": [pool.add(_pooled(row, pool)) for row in rows],
            "files": [pool.add(file) for file in changed_files(trial.evidence, other, ignored)],
        }
    return details


def _pooled(row: Json, pool: Pool) -> Json:
    """The passing trial's steps stand beside many others."""
    if "steps" not in row:
        return row
    return row | {"steps": [step and pool.add(step) for step in row["steps"]]}


def _reference(report: Viewed, place: TrialPlace, trial: Trial) -> tuple[str, Trial | None]:
    """The passing trial that a failed one is set against, with its caption."""
    if place.side is not ReportSide.CANDIDATE or trial.status is not Status.FAIL:
        return "", None
    own = runs_of(report)[ReportSide.CANDIDATE].tasks[place.task].passing
    passing = movement.passing_trial(report, place.task) if isinstance(report, Comparison) else own
    return (
        "A passing trial of this run" if passing is own else "A passing trial, before the change",
        passing,
    )


def _grade(trial: Trial) -> Json:
    """The reasons that no check gave, such as a crash, and then every check, the failed first."""
    of_checks = {text for e in trial.checks for text in (e.reason, f"{e.aspect}: {e.reason}")}
    troubles = [each for each in trial.reasons if each not in of_checks]
    if error := trial.error:
        troubles = [f"{error.kind}: {error.message}", *(e for e in troubles if e != error.message)]
    checks = sorted(trial.checks, key=lambda check: _STATES.index(check.state))
    return {"troubles": [*map(shown, troubles)], "checks": [*map(_check, checks)]}


def _check(check: CheckResult) -> Json:
    return {
        "state": check.state,
        "name": shown(f"{check.aspect} · {check.type}"),
        "reason": shown(check.reason),
        "score": None if check.score is None else amount(check.score),
    }


def _facts(trial: Trial) -> Json:
    facts = [("Time", display.duration(trial.duration))]
    usages = zip(("Agent", "Simulated user", "Judge"), trial.usages, strict=True)
    for role, usage in usages:
        if usage and (usage.tokens or usage.cost):
            facts.append((role, f"{count(usage.tokens, 'token')}, cost {display.cost(usage.cost)}"))
    facts += [(f"Score {name}", amount(score)) for name, score in trial.scores.items()]
    facts += [("Over budget", text) for text in trial.over_budget]
    if trial.purpose is not Purpose.ROUND:
        facts.append(("Run as", f"a {trial.purpose}"))
    if reuse := trial.reuse:
        how = "in full" if trial.reused else f"up to {reuse.step or 'a new request'}"
        facts.append(("Reused", f"a recorded {reuse.before}, {how}"))
    return {"pairs": [[shown(name), shown(text)] for name, text in facts]}
