"""What is said about a comparison: the verdict, what broke and why, what to do, and the rest."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from passgate.records import Better, Code, Comparison, RunSummary, Source, Verdict
from passgate.records.wording import count
from passgate.reporting import display, doubts, movement, numbers, reuse, sections, traffic
from passgate.reporting.bill import bill_in_words
from passgate.reporting.document import (
    Block,
    Document,
    Fold,
    Heading,
    Headline,
    Line,
    Link,
    Mood,
    Paragraph,
    Quote,
    joined,
)
from passgate.reporting.run import task_fold
from passgate.reporting.sections import FiguresColumn
from passgate.verdict.effects import Effect
from passgate.verdict.reasons import TO_GREEN, reasons

_STAND_INS = "The baseline's results here include fresh trials of the base commit's agent."
BLOCKED_BEFORE = "An earlier gate of this change found a regression."
_VERDICTS = {
    Verdict.PASS: (Mood.GOOD, "Pass"),
    Verdict.REGRESSION: (Mood.BAD, "Regression"),
    Verdict.INCONCLUSIVE: (Mood.UNSURE, "Inconclusive"),
    Verdict.NO_BASELINE: (Mood.NEUTRAL, "No baseline"),
}
WINNERS = {
    Better.BASE: "The base is better",
    Better.VARIANT: "The variant is better",
    Better.EACH: "Each side is better at something",
    Better.NEITHER: "Neither side is clearly better",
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
    if any(each.code is Code.BELOW_FLOOR for each in comparison.decision.findings[:1]):
        word = "Below the floor"
    if comparison.better:
        mood, word = Mood.NEUTRAL, WINNERS[comparison.better]
    title = display.title(word, comparison.suite, source_of(comparison) or Source.LIVE)
    return Headline(mood, [*title, *comparison.decision.reasons[:1]])


def describe_comparison(
    comparison: Comparison,
    now: datetime,
    page: str | None = None,
    advice: Sequence[str] = (),
    *,
    with_bill: bool = True,
) -> Document:
    """`page` is the address of the workflow run whose artifact holds the page."""
    body = [*overview(comparison), *next_steps(comparison, page, advice)]
    body += [*(bill_of(comparison) if with_bill else ()), *background(comparison)]
    return Document(headline(comparison), body, footer(comparison, now))


def bill_of(comparison: Comparison) -> list[Block]:
    return [Paragraph([bill_in_words(comparison.bill)])] if comparison.bill else []


def overview(comparison: Comparison) -> list[Block]:
    """Why the verdict is what it is."""
    decision = comparison.decision
    source = source_of(comparison)
    blocks = sections.source_notice(source) if source else []
    method = _method(comparison)
    more = [e for e in decision.reasons[1:] if e not in method and not e.startswith(TO_GREEN)]
    more += [_STAND_INS] if comparison.fresh_tasks else []
    more += [BLOCKED_BEFORE] if comparison.was_blocked else []
    remarks: list[Line] = [[" ".join(more)] if more else [], traffic.swaps(*_runs(comparison))]
    if line := joined(remarks, " "):
        blocks.append(Paragraph(line))
    blocks += reuse.savings(comparison.candidate)
    blocks += _commonest_error(comparison) if decision.verdict is Verdict.INCONCLUSIVE else []
    blocks += doubts.lost_cover(comparison) + doubts.unexplained(decision)
    for label, run in zip(labels(comparison), _runs(comparison), strict=True):
        blocks += sections.quoted(f"Problems with the {label.lower()}", run.problems if run else [])
    blocks += movement.violations(comparison) + movement.moved(comparison)
    if numbers.matter(decision):
        blocks += [Heading("Metrics and slices"), *numbers.gated(decision, labels(comparison))]
    return blocks


def next_steps(
    comparison: Comparison, page: str | None = None, advice: Sequence[str] = ()
) -> list[Block]:
    """The sentences of `advice` take the place of the verdict's own."""
    advice = advice or [
        each for each in comparison.decision.reasons[1:] if each.startswith(TO_GREEN)
    ]
    blocks: list[Block] = (
        [Heading("What to do next"), Paragraph([" ".join(advice)])] if advice else []
    )
    if page and comparison.candidate:
        where = Link("this run's artifact", f"{page}#artifacts")
        blocks.append(
            Paragraph(["To see the trials, open ", Quote("report.html"), " in ", where, "."])
        )
    return blocks


def background(comparison: Comparison) -> list[Block]:
    """What else a reviewer must know, and then the folds."""
    run, decision = comparison.candidate, comparison.decision
    blocks = sections.skipped_assertions(run.header.tasks) if run else []
    blocks += sections.suite_changes(comparison.changes, comparison.settings)
    blocks += sections.quoted("Notes", [*comparison.notes, *(run.notes if run else [])])
    blocks += traffic.interference(run) if run else []
    blocks += movement.noise(comparison) + _statistics(comparison) + movement.flaky(decision)
    blocks += numbers.other_scores(decision, labels(comparison))
    if run:
        blocks += traffic.models_fold(run)
        compared = {each.task for each in decision.tasks}
        blocks += task_fold("Tasks with nothing to compare with", run, but=compared)
        blocks += sections.budgets_and_skips(run)
        blocks += sections.suite_fold(run.header.fingerprints.suite, run.header.tasks)
    return blocks


def _method(comparison: Comparison) -> list[str]:
    """The reasons that only say how the gate went about it."""
    told = reasons(comparison.decision.found(Code.ROUNDS_RUN), Effect.NONE)
    return [each for each in told if each in comparison.decision.reasons]


def _statistics(comparison: Comparison) -> list[Block]:
    decision = comparison.decision
    if not (sides := _sides(comparison)):
        return []
    blocks: list[Block] = [sections.figures_table(sides)]
    if not numbers.matter(decision):
        blocks += numbers.gated(decision, labels(comparison))
    sentences = [*numbers.difference(decision), *_method(comparison)]
    if decision.paired:
        sentences.append("Each trial is set against the one that it started from.")
    blocks += [Paragraph([" ".join(sentences)])] if sentences else []
    blocks += _commonest_error(comparison) if decision.verdict is not Verdict.INCONCLUSIVE else []
    return [Fold("Statistics", blocks)]


def _commonest_error(comparison: Comparison) -> list[Block]:
    errors: Counter[str] = Counter()
    found = comparison.decision.found(Code.CHECK_ERRORED, Code.SERVER_FAILED)
    told = {task for each in found for task in each.tasks}
    for name, task in comparison.candidate.tasks.items() if comparison.candidate else ():
        if task.tally.errors and task.error and not (task.withheld or name in told):
            errors[task.error] += task.tally.errors
    return [Paragraph(["Commonest error: ", Quote(error)]) for error, _ in errors.most_common(1)]


def _runs(comparison: Comparison) -> tuple[RunSummary | None, RunSummary | None]:
    return comparison.baseline, comparison.candidate


def _sides(comparison: Comparison) -> list[FiguresColumn]:
    """The figures on the compared tasks or, if there are none, each run's own."""
    decision = comparison.decision
    sides = []
    for index, (label, run) in enumerate(zip(labels(comparison), _runs(comparison), strict=True)):
        if decision.tasks:
            splits = {split: pair[index] for split, pair in comparison.splits.items()}
            sides.append(
                FiguresColumn(label, (decision.baseline, decision.candidate)[index], splits, run)
            )
        elif run:
            sides.append(FiguresColumn(label, run.figures, run.splits, run))
    return sides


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
        if not comparison.bill:
            parts.append([f"Spent {sections.spending(*filter(None, spent))}"])
    if base := comparison.base_agent:
        parts.append([f"{count(base.trials, 'trial')} of the base commit's agent"])
    return joined(parts, " · ")


def _labelled(label: str, line: Line) -> Line:
    return [f"{label} ", *line] if line else []
