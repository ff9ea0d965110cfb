"""What is said about a comparison of two runs."""

from collections import Counter
from datetime import datetime

from passgate.records import Comparison, Decision, RunSummary, Source, Verdict
from passgate.reporting import display, doubts, movement, sections, traffic
from passgate.reporting.document import (
    Block,
    Document,
    Heading,
    Headline,
    Line,
    Mood,
    Paragraph,
    Quote,
    joined,
)
from passgate.reporting.run import task_fold
from passgate.reporting.sections import Side

_VERDICTS = {
    Verdict.PASS: (Mood.GOOD, "Pass"),
    Verdict.REGRESSION: (Mood.BAD, "Regression"),
    Verdict.INCONCLUSIVE: (Mood.UNSURE, "Inconclusive"),
    Verdict.NO_BASELINE: (Mood.NEUTRAL, "No baseline"),
}


def source_of(comparison: Comparison) -> Source | None:
    """Both sides have the same, since sources are never compared with each other."""
    run = comparison.candidate or comparison.baseline
    return run.header.source if run else None


def labels(comparison: Comparison) -> tuple[str, str]:
    if comparison.candidate and comparison.candidate.header.variant:
        return "Base", "Variant"
    return "Baseline", "Candidate"


def headline(comparison: Comparison) -> Headline:
    mood, word = _VERDICTS[comparison.decision.verdict]
    title = display.title(word, comparison.suite, source_of(comparison) or Source.LIVE)
    return Headline(mood, [*title, *comparison.decision.reasons[:1]])


def describe_comparison(comparison: Comparison, now: datetime) -> Document:
    body = [*overview(comparison), *movement.moved(comparison), *background(comparison)]
    return Document(headline(comparison), body, footer(comparison, now))


def overview(comparison: Comparison) -> list[Block]:
    """Why the verdict is what it is, and the figures of both sides."""
    decision = comparison.decision
    source = source_of(comparison)
    blocks = sections.source_notice(source) if source else []
    if more := decision.reasons[1:]:
        blocks.append(Paragraph([" ".join(more)]))
    blocks += doubts.lost_cover(comparison) + doubts.unexplained(decision)
    for label, run in zip(labels(comparison), _runs(comparison), strict=True):
        blocks += sections.quoted(f"Problems with the {label.lower()}", run.problems if run else [])
    blocks += movement.violations(comparison)
    if sides := _sides(comparison):
        if any(isinstance(block, Heading) for block in blocks):
            blocks.append(Heading("Figures"))
        blocks.append(sections.figures_table(sides))
    if comparison.fresh_tasks:
        fresh = "The baseline's results here include fresh trials of the base commit's agent."
        blocks.append(Paragraph([fresh]))
    if decision.difference is not None:
        blocks.append(Paragraph([_difference(decision, decision.difference)]))
    return blocks + (_commonest_error(comparison.candidate) if comparison.candidate else [])


def _commonest_error(run: RunSummary) -> list[Block]:
    errors: Counter[str] = Counter()
    for task in run.tasks.values():
        if task.tally.errors and task.error and not task.withheld:
            errors[task.error] += task.tally.errors
    return [Paragraph(["Commonest error: ", Quote(error)]) for error, _ in errors.most_common(1)]


def background(comparison: Comparison) -> list[Block]:
    run = comparison.candidate
    blocks = sections.suite_changes(comparison.changes, comparison.settings)
    blocks += sections.quoted("Notes", [*comparison.notes, *(run.notes if run else [])])
    blocks += traffic.interference(run) if run else []
    blocks += movement.flaky(comparison.decision)
    if run:
        blocks += traffic.models_fold(run)
        compared = {each.task for each in comparison.decision.tasks}
        blocks += task_fold("Tasks with nothing to compare with", run, but=compared)
        blocks += sections.budgets_and_skips(run)
        blocks += sections.suite_fold(run.header.fingerprints.suite, run.header.tasks)
    return blocks


def _runs(comparison: Comparison) -> tuple[RunSummary | None, RunSummary | None]:
    return comparison.baseline, comparison.candidate


def _sides(comparison: Comparison) -> list[Side]:
    """The figures on the compared tasks or, if there are none, each run's own."""
    decision = comparison.decision
    sides = []
    for index, (label, run) in enumerate(zip(labels(comparison), _runs(comparison), strict=True)):
        if decision.tasks:
            splits = {split: pair[index] for split, pair in comparison.splits.items()}
            sides.append(Side(label, (decision.baseline, decision.candidate)[index], splits, run))
        elif run:
            sides.append(Side(label, run.figures, run.splits, run))
    return sides


def _difference(decision: Decision, difference: float) -> str:
    details = []
    if decision.interval:
        low, high = map(display.signed, decision.interval)
        level = f"{100 * decision.confidence:.3g}% " if decision.confidence else ""
        details.append(f"{level}interval {low} to {high}")
    if decision.p_value is not None:
        details.append("p < 0.001" if decision.p_value < 0.001 else f"p = {decision.p_value:.3f}")
    text = f"Change in pass rate: {display.signed(difference)} points"
    text += f" ({'; '.join(details)})." if details else "."
    # A pass says this in its reason.
    is_outage = decision.verdict is Verdict.INCONCLUSIVE and not decision.acceptable
    if is_outage and decision.possible_drop:
        drop = display.points(decision.possible_drop)
        text += f" Even on the graded trials, a drop of about {drop} is still possible."
    return text


def footer(comparison: Comparison, now: datetime) -> Line:
    before, after = labels(comparison)
    baseline, candidate = _runs(comparison)
    side_by_side = comparison.baseline_was_run
    parts: list[Line] = []
    if baseline:
        created = None if side_by_side else baseline.header.created
        age: Line = [f"{display.age(created, now)} old"] if created else []
        same_model = candidate is not None and candidate.header.model == baseline.header.model
        origin = sections.origin(baseline, with_model=not same_model)
        parts.append(_labelled(before, joined([origin, age], ", ")))
    if candidate:
        parts.append(_labelled(after, sections.origin(candidate)))
        spent = [candidate, comparison.base_agent, baseline if side_by_side else None]
        parts.append([f"Spent {sections.spending(*filter(None, spent))}"])
    if base := comparison.base_agent:
        parts.append([f"{base.trials:,} of the trials ran the base commit's agent"])
    return joined(parts, " · ")


def _labelled(label: str, line: Line) -> Line:
    return [f"{label} ", *line] if line else []
