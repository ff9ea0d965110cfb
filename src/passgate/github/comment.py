"""The words of the comment: the reports, under what earlier runs and labels add to them."""

from dataclasses import dataclass, replace
from datetime import datetime

from passgate.github.job import Labels
from passgate.github.marker import LiveReport
from passgate.github.results import Assessment
from passgate.github.verdicts import JobResult
from passgate.records import Code, Decision, Verdict
from passgate.reporting.bill import bill_in_words
from passgate.reporting.check import needs_trials
from passgate.reporting.comment import live_comment, offline_comment
from passgate.reporting.details import BLOCKED_BEFORE
from passgate.reporting.inert import abridge, code
from passgate.reporting.sections import NEXT_STEP
from passgate.verdict.reasons import TO_GREEN

# With the marker and the sentences below, these keep a comment under 65,536 characters.
LIVE_LIMIT = 42_000
OFFLINE_LIMIT = 8_000
_PROBLEM_LIMIT = 1_000

_OBSTACLES = {
    JobResult.NO_KEY: "⚠️ **Inconclusive.** No trials were run",
    JobResult.OUTAGE: "⚠️ **Inconclusive.** Something that the gate depends on failed",
    JobResult.WRONG_CHECKOUT: "⚠️ **Inconclusive.** The checkout is not of the newest commit",
    JobResult.INVALID: "❌ **Not checked.** The suite or the action's inputs have a mistake",
}
_KEYLESS = (
    "Runs for forks and for Dependabot get none of the repository's secrets. To measure such a "
    "change, review it and push it to a branch of this repository. Otherwise, pass the key to the "
    "action's step in `env`."
)
_REPEATED = "Nothing that the live run on {} measured has changed, so its verdict stands."
_OUTDATED = (
    "This commit passed its live trials, but the base branch or its baseline has changed since."
)


@dataclass(frozen=True)
class CommentDraft:
    text: str
    report: LiveReport | None
    """The live report within the text."""


def draft(
    found: Assessment,
    earlier: LiveReport | None,
    labels: Labels,
    now: datetime,
    page: str | None = None,
) -> CommentDraft:
    """`earlier` is the live report in the comment so far, kept for as long as it matters."""
    lead, advice = _lead(found, labels), _advice(found, labels)
    if earlier and earlier.commit == found.same_as:
        earlier = replace(earlier, commit=found.commit)
    report = _live_report(found, now, page, advice) or (None if _is_outdated(found) else earlier)
    is_current = bool(report and report.commit == found.commit and _rests_on_trials(found))
    if report and report.commit != found.commit and not found.entry.regressed:
        report = None
    if report and is_current and not lead:
        # A report lacks the advice if it was cut short.
        parts = [report.text, _next_step([each for each in advice if each not in report.text])]
    else:
        lead = lead or _verdict_alone(found)
        if found.check and not is_current:
            limit = OFFLINE_LIMIT if report else LIVE_LIMIT
            is_aside = bool(lead) and found.result is not JobResult.LIVE_REQUIRED
            parts = [
                offline_comment(
                    found.check, limit=limit, lead=lead, advice=advice, is_aside=is_aside
                )
            ]
        else:
            parts = [lead or "", _next_step(advice)]
        parts += [_folded(report)] if report else []
    parts.append(_last_line(found))
    return CommentDraft("\n\n".join(part.strip() for part in parts if part), report)


def obstacle(result: JobResult, problem: str | None) -> str:
    cause = f": {code(abridge(problem, _PROBLEM_LIMIT))}" if problem else "."
    return _OBSTACLES[result] + cause


def _live_report(
    found: Assessment, now: datetime, page: str | None, advice: list[str]
) -> LiveReport | None:
    if (comparison := found.comparison) is None:
        return None
    if candidate := comparison.candidate:
        # The trials ran on a test merge, whose id no reviewer would recognise.
        header = candidate.header.model_copy(update={"commit": found.commit})
        candidate = candidate.model_copy(update={"header": header})
        comparison = comparison.model_copy(update={"candidate": candidate})
    comparison = comparison.model_copy(update={"was_blocked": False})
    advice = [*_remedy(comparison.decision), *advice]
    text = live_comment(
        comparison,
        now,
        check=found.check,
        limit=LIVE_LIMIT,
        page=page,
        advice=advice,
        # Later jobs show this report again, beside their own bills.
        with_bill=not comparison.bill,
    )
    return LiveReport(found.commit, text.strip())


def _remedy(decision: Decision) -> list[str]:
    """What the verdict advises and `_advice` does not, as for a doubt, an outage or the floor.

    Only its first sentence is taken: the second speaks of the accept label without naming it.
    """
    if decision.verdict is Verdict.REGRESSION and not decision.found(Code.BELOW_FLOOR):
        return []
    told = (each for each in decision.reasons if each.startswith(TO_GREEN))
    return [each.partition(". ")[0].removesuffix(".") + "." for each in told]


def _rests_on_trials(found: Assessment) -> bool:
    return found.result not in (JobResult.CHECK_FAILED, *_OBSTACLES)


def _lead(found: Assessment, labels: Labels) -> str | None:
    """The first line, where the first line of a report would not tell how the job ends."""
    origin = _short(found.commit if found.entry.settled else found.entry.held_by or "")
    earlier = "" if origin == _short(found.commit) else f" found at {origin}"
    match found.result:
        case JobResult.ACCEPTED if not (found.entry.regressed or found.entry.verdict):
            return (
                f"✅ **Broken replays accepted.** The label {code(labels.accept)} accepts them, "
                f"for commit {_short(found.commit)} only."
            )
        case JobResult.ACCEPTED if not found.entry.regressed:
            return (
                f"✅ **Accepted without an answer.** The label {code(labels.accept)} accepts the "
                f"inconclusive verdict, for commit {_short(found.commit)} only."
            )
        case JobResult.ACCEPTED:
            return (
                f"✅ **Regression accepted.** The label {code(labels.accept)} accepts the "
                f"regression{earlier}, for commit {_short(found.commit)} only."
            )
        case JobResult.HELD:
            return (
                f"❌ **Regression not cleared.** Live trials found a regression at {origin}, "
                "and a live run must clear it."
            )
        case JobResult.LIVE_REQUIRED:
            return (
                "⚠️ **Live verdict required.** This change alters the agent, and has had no trials."
            )
    return obstacle(found.result, found.problem) if found.result in _OBSTACLES else None


def _verdict_alone(found: Assessment) -> str | None:
    """For a verdict whose report is gone, as after a force-push back to an older commit."""
    words = {
        JobResult.PASS: "✅ **Pass.** An earlier live run on {} found no regression.",
        JobResult.REGRESSION: "❌ **Regression.** An earlier live run on {} blocked this change.",
        JobResult.INCONCLUSIVE: "⚠️ **Inconclusive.** An earlier live run on {} gave no answer.",
        JobResult.NO_BASELINE: "**No baseline.** An earlier run on {} had nothing to compare with.",
    }.get(found.result)
    return words and f"{words.format(_short(found.commit))} Its job summary has the details."


def _next_step(advice: list[str]) -> str:
    return f"**{NEXT_STEP}** {' '.join(advice)}" if advice else ""


def _last_line(found: Assessment) -> str:
    """How this job came by its verdict, and its bill."""
    sentences = []
    if found.result in (JobResult.PASS, JobResult.REGRESSION) and not found.comparison:
        sentences.append(_REPEATED.format(_short(found.same_as or found.commit)))
    if found.was_blocked and found.result is JobResult.PASS:
        sentences.append(BLOCKED_BEFORE)
    if found.bill:
        sentences.append(bill_in_words(found.bill, change="this pull request"))
    return f"<sub>{' '.join(sentences)}</sub>" if sentences else ""


def _is_outdated(found: Assessment) -> bool:
    return bool(found.entry.reopened and not (found.entry.verdict or found.entry.regressed))


def _advice(found: Assessment, labels: Labels) -> list[str]:
    result, entry = found.result, found.entry
    labelled = (
        f" while the pull request has the label {code(labels.live)}" if found.needs_label else ""
    )
    accepts = f"a maintainer adds the label {code(labels.accept)} (anew for each commit)"
    advice = [_OUTDATED] if _is_outdated(found) else []
    if result is JobResult.NO_KEY:
        advice.append(_KEYLESS)
    is_unmeasured = result is JobResult.CHECKED and found.check and needs_trials(found.check)
    if is_unmeasured:
        advice.append(
            f"This can merge unmeasured. To measure it, add the label {code(labels.live)}."
        )
    if result is JobResult.LIVE_REQUIRED:
        advice.append(f"To get to green, add the label {code(labels.live)}, which runs the trials.")
    if result is JobResult.CHECK_FAILED and found.check and found.check.suite_is_sound:
        advice.append(
            f"To get to green, push a fix, or add the label {code(labels.live)}: a live pass "
            "clears the replays."
        )
        advice += [] if found.check.failures else [f"To merge in spite of them, {accepts}."]
    elif result in (JobResult.CHECK_FAILED, JobResult.INVALID):
        advice.append(
            "To get to green, mend that and push; `passgate check` shows it on your own machine. "
            "No label clears it."
        )
    if result is JobResult.WRONG_CHECKOUT:
        advice.append(
            "To try again, add or remove any label, or push: a re-run gets the same checkout. If "
            "that recurs, see that the workflow checks out the pull request."
        )
    if result in (JobResult.INCONCLUSIVE, JobResult.OUTAGE):
        advice.append(f"To try again, re-run all jobs{labelled}.")
    if result is JobResult.INCONCLUSIVE and entry.clearable and not entry.regressed:
        advice.append(f"To merge without an answer, {accepts}.")
    if entry.regressed and not entry.accepted:
        if result not in (JobResult.REGRESSION, JobResult.HELD):
            advice.append("The regression found earlier still stands: a live run must clear it.")
        advice.append(
            f"To clear the regression, push a fix{labelled}. To merge in spite of it, {accepts}."
        )
    return advice


def _folded(report: LiveReport) -> str:
    title = f"The last live run, on {report.commit[:7]}"
    return f"<details><summary>{title}</summary>\n\n{report.text}\n\n</details>"


def _short(commit: str) -> str:
    return f"`{commit[:7]}`"
