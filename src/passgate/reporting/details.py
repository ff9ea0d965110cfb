"""What is folded away under a comparison's verdict."""

from collections import Counter
from datetime import datetime

from passgate.records import Code, Comparison, RunSummary, Verdict
from passgate.records.wording import count
from passgate.reporting import causes, display, edits, movement, numbers, reuse, sections, traffic
from passgate.reporting.blocking import blamed, failing_tasks, first_difference, opening_reason
from passgate.reporting.document import Block, Bullets, Fold, Item, Line, Paragraph, Quote, joined
from passgate.reporting.movement import Movement, labels
from passgate.reporting.run import Showing, showing, task_fold
from passgate.reporting.sections import FiguresColumn
from passgate.verdict.effects import Effect
from passgate.verdict.reasons import TO_GREEN, reasons

BLOCKED_BEFORE = "An earlier gate of this change found a regression."
_STAND_INS = "The baseline's results here include fresh trials of the base commit's agent."
_WITH_REASONS = (Code.NEW_VIOLATIONS, Code.COVER_LOST)
"""They block nothing, and yet a reviewer wants to know of each task."""


def remarks(comparison: Comparison) -> list[str]:
    """What a reviewer should know is in the fold, without opening it."""
    decision, run = comparison.decision, comparison.candidate

    def tasks(code: Code) -> int:
        return sum(len(each.tasks) for each in decision.found(code))

    new = (run.tasks[task].tally for task in comparison.changes.new if run and task in run.tasks)
    counts = {
        "no pass yet in {} that this adds": sum(showing(each) is Showing.FAILED for each in new),
        "{} no longer guarded": tasks(Code.COVER_LOST),
        "new violations in {}": tasks(Code.NEW_VIOLATIONS),
        "{} improved": len(decision.improved_tasks),
    }
    facts = {
        "a metric got worse": decision.found(Code.METRIC_ROSE, Code.METRIC_UNSURE),
        "perhaps under the floor": decision.found(Code.FLOOR_UNSURE),
        "the provider changed too": decision.drifted_tasks and decision.verdict is not Verdict.PASS,
        "the provider's model is another": decision.found(Code.MODEL_RENAMED),
        "requests were altered or not served": run and traffic.interference(run),
        "blocked before": comparison.was_blocked,
    }
    return [
        *(text.format(count(number, "task")) for text, number in counts.items() if number),
        *sections.changes_in_short(comparison.changes, comparison.settings),
        *(text for text, applies in facts.items() if applies),
    ]


def background(comparison: Comparison) -> list[Block]:
    run, decision = comparison.candidate, comparison.decision
    measured = run or comparison.baseline
    blocks = sections.source_notice(measured.header.source) if measured else []
    blocks += [*_findings(comparison), *reuse.savings(run), *problems(comparison)]
    blocks += sections.skipped_assertions(run.header.tasks) if run else []
    blocks += sections.suite_changes(comparison.changes, comparison.settings)
    blocks += sections.quoted("Notes", [*comparison.notes, *(run.notes if run else [])])
    blocks += traffic.interference(run) if run else []
    blocks += [] if comparison.baseline_was_run else movement.improved(decision, "What improved")
    blocks += _tasks(comparison) + _statistics(comparison) + movement.flaky(decision)
    blocks += numbers.other_scores(decision, labels(comparison))
    if run:
        blocks += traffic.models_fold(run)
        compared = {each.task for each in decision.tasks}
        blocks += task_fold("Tasks with nothing to compare with", run, but=compared)
        blocks += sections.budgets_and_skips(run)
        blocks += sections.suite_fold(run.header.fingerprints.suite, run.header.tasks)
    return blocks


def problems(comparison: Comparison) -> list[Block]:
    runs = comparison.baseline, comparison.candidate
    return [
        block
        for label, run in zip(labels(comparison), runs, strict=True)
        for block in sections.quoted(
            f"Problems with the {label.lower()}", run.problems if run else []
        )
    ]


def commonest_error(run: RunSummary | None) -> str | None:
    errors: Counter[str] = Counter()
    for task in run.tasks.values() if run else ():
        if task.tally.errors and task.error and not task.withheld:
            errors[task.error] += task.tally.errors
    return next((error for error, _ in errors.most_common(1)), None)


def _findings(comparison: Comparison) -> list[Block]:
    """Each in its full sentence, with the tasks that it is about."""
    decision = comparison.decision
    about = {
        reasons([each], Effect.NONE)[0]: each.tasks for each in decision.findings if each.tasks
    }
    rest = decision.reasons[opening_reason(comparison) is not None :]
    told = [each for each in rest if not each.startswith(TO_GREEN)]
    told += [_STAND_INS] if comparison.fresh_tasks else []
    told += [BLOCKED_BEFORE] if comparison.was_blocked else []
    items: list[Item] = [
        [[each], sections.names(about[each])] if each in about else [[each]] for each in told
    ]
    return [Bullets(items)] if items else []


def _tasks(comparison: Comparison) -> list[Block]:
    decision, ignored = comparison.decision, movement.ignored_in(comparison)
    behind = blamed(decision)
    others = {
        task: finding
        for finding in reversed(decision.findings)
        if finding.code in _WITH_REASONS or finding.details
        for task in finding.tasks
        if task not in behind
    }
    worse = (Movement.BROKEN, Movement.UNGRADED, Movement.LOWER)
    lower = [each.task for each, move in movement.moves(decision) if move in worse]
    groups = {
        "Other tasks to look at": failing_tasks(comparison, others),
        "Lower, perhaps by chance": failing_tasks(
            comparison, {task: None for task in lower if task not in behind and task not in others}
        ),
    }
    at_fault = failing_tasks(comparison, behind)
    blocks = edits.all_edits(flip.edits) if (flip := first_difference(at_fault)) else []
    blocks += causes.in_full("The tasks behind the verdict, with every reason", at_fault, ignored)
    for title, cases in groups.items():
        blocks += causes.in_full(title, cases, ignored, excerpts=0)
    return blocks


def _statistics(comparison: Comparison) -> list[Block]:
    decision = comparison.decision
    if not (sides := _sides(comparison)):
        return []
    blocks: list[Block] = [sections.figures_table(sides)]
    blocks += numbers.gated(decision, labels(comparison))
    sentences = numbers.difference(decision)
    if decision.paired:
        sentences.append(
            "Each trial is set against the one that it started from, and the baseline's column is "
            "of those alone."
        )
    blocks += [Paragraph([" ".join(sentences)])] if sentences else []
    if error := commonest_error(comparison.candidate):
        blocks.append(Paragraph(["Commonest error: ", Quote(error)]))
    return [Fold("Statistics", blocks)]


def _sides(comparison: Comparison) -> list[FiguresColumn]:
    """The figures on the compared tasks or, if there are none, each run's own."""
    decision, runs = comparison.decision, (comparison.baseline, comparison.candidate)
    sides = []
    for index, (label, run) in enumerate(zip(labels(comparison), runs, strict=True)):
        if decision.tasks:
            splits = {split: pair[index] for split, pair in comparison.splits.items()}
            sides.append(
                FiguresColumn(label, (decision.baseline, decision.candidate)[index], splits, run)
            )
        elif run:
            sides.append(FiguresColumn(label, run.figures, run.splits, run))
    return sides


def origins(comparison: Comparison, now: datetime) -> Line:
    before, after = labels(comparison)
    baseline, candidate = comparison.baseline, comparison.candidate
    parts: list[Line] = []
    if baseline:
        created = None if comparison.baseline_was_run else baseline.header.created
        age: Line = [f"{display.age(created, now)} old"] if created else []
        same_model = candidate is not None and candidate.header.model == baseline.header.model
        origin = sections.origin(baseline, with_model=not same_model)
        parts.append(_labelled(before, joined([origin, age], ", ")))
    if candidate:
        parts.append(_labelled(after, sections.origin(candidate)))
    if base := comparison.base_agent:
        parts.append([f"{count(base.trials, 'trial')} of the base commit's agent"])
    return joined(parts, " · ")


def _labelled(label: str, line: Line) -> Line:
    return [f"{label} ", *line] if line else []
