"""What a reader must see of a comparison: the verdict and its cause, the tasks, and what to do."""

from collections.abc import Sequence
from datetime import datetime

from passgate.blame.refusals import NO_SUCH_MODEL, QUOTA_SPENT, REFUSED
from passgate.records import Better, Code, Comparison, ErrorKind, Source, Verdict
from passgate.records.wording import count
from passgate.reporting import causes, details, display, edits, movement, sections, traffic
from passgate.reporting.bill import bill_in_words
from passgate.reporting.blocking import (
    blamed,
    drifted_tasks,
    failing_tasks,
    first_difference,
    opening_reason,
)
from passgate.reporting.causes import FailingTask
from passgate.reporting.document import (
    Block,
    Document,
    Headline,
    Line,
    Link,
    Mood,
    Paragraph,
    Quote,
    ShellCommand,
    joined,
)
from passgate.verdict.effects import Effect
from passgate.verdict.reasons import TO_GREEN, blocks_in_short, deciding, points, reasons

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
_AFTER_DRIFT = (
    "This change can merge. The default branch has the same failures, and its maintainer should "
    "measure it anew with `passgate baseline refresh --force`."
)
_OF_PROVIDER = f"{ErrorKind.PROVIDER}: "
_REFUSALS = tuple(_OF_PROVIDER + each for each in (REFUSED, NO_SUCH_MODEL, QUOTA_SPENT))
_AFTER_REFUSAL = "Waiting will not help: mend what the error names, which may be this change."
_LEAST_RISE = 0.005


def source_of(comparison: Comparison) -> Source | None:
    """Both sides have the same, since sources are never compared with each other."""
    run = comparison.candidate or comparison.baseline
    return run.header.source if run else None


def describe_comparison(
    comparison: Comparison,
    now: datetime,
    page: str | None = None,
    advice: Sequence[str] = (),
    more: Sequence[Block] = (),
) -> Document:
    """`page` is the page's address. `advice` takes the place of the verdict's own, and `more` goes
    into the fold."""
    title, steps = headline(comparison), next_steps(comparison, page, advice)
    if page and comparison.candidate and not steps:
        title = Headline(title.mood, [*title.line, " ", Link("See the trials", page), "."])
    rest = [*details.background(comparison), *more, Paragraph(details.origins(comparison, now))]
    body = [*overview(comparison), *steps, sections.details(details.remarks(comparison), rest)]
    return Document(title, body, bill_of(comparison))


def headline(comparison: Comparison) -> Headline:
    decision = comparison.decision
    mood, word = _VERDICTS[decision.verdict]
    if any(each.code is Code.BELOW_FLOOR for each in decision.findings[:1]):
        word = "Below the floor"
    if comparison.better:
        mood, word = Mood.NEUTRAL, WINNERS[comparison.better]
    title = display.title(word, comparison.suite, source_of(comparison) or Source.LIVE)
    swaps = traffic.swaps(comparison.baseline, comparison.candidate)
    return Headline(mood, [*title, *joined([_cause(comparison, bool(swaps)), swaps], " ")])


def _cause(comparison: Comparison, is_swapped: bool) -> Line:
    decision, findings = comparison.decision, deciding(comparison.decision.findings)
    if (reason := opening_reason(comparison)) is not None:
        error = _outage(comparison) or ""
        if not error.startswith(_OF_PROVIDER):
            return [reason]
        what = "refused the requests" if error.startswith(_REFUSALS) else "failed"
        return [f"The provider {what}, so this is no verdict. {reason}"]
    if decision.verdict is Verdict.PASS:
        tasks = count(len(decision.drifted_tasks), "task")
        return [f"{tasks} fell, but also without this change, so the provider's model has drifted."]
    line: Line = [blocks_in_short(findings)]
    # What is under the floor need not have changed.
    if findings[0].code is not Code.BELOW_FLOOR and not is_swapped:
        flip = first_difference(_blamed(comparison))
        if flip:
            line += (
                edits.after(flip.step, flip.edits)
                if flip.step
                else [", with no new request to the model"]
            )
    if (decision.difference or 0) >= _LEAST_RISE and findings[0].code is not Code.BELOW_FLOOR:
        line.append(f", though the pass rate is {points(decision.difference or 0)} higher overall")
    return [*line, "."]


def overview(comparison: Comparison) -> list[Block]:
    """The tasks that keep it from passing, and one excerpt."""
    decision, ignored = comparison.decision, movement.ignored_in(comparison)
    cases, findings = _blamed(comparison), deciding(decision.findings)
    is_ab = comparison.baseline_was_run
    columns = movement.labels(comparison) if is_ab else ("Passed before", "After")
    others = [] if decision.verdict is Verdict.REGRESSION else reasons(findings[1:], Effect.NONE)
    blocks: list[Block] = [Paragraph([" ".join(others)])] if others else []
    blocks += causes.table(columns, cases or drifted_tasks(comparison), ignored)
    if is_ab:
        blocks += movement.improved(decision, "Where the variant is better")
    if error := not cases and _outage(comparison):
        blocks.append(Paragraph(["Commonest error: ", Quote(error)]))
    elif decision.verdict is Verdict.INCONCLUSIVE and not cases:
        blocks += details.problems(comparison)
    flip = first_difference(cases)
    words = edits.word_diff(flip.edits) if flip else []
    return blocks + (words or causes.one_excerpt(cases, ignored))


def next_steps(
    comparison: Comparison, page: str | None = None, advice: Sequence[str] = ()
) -> list[Block]:
    decision = comparison.decision
    advice = advice or [each for each in decision.reasons[1:] if each.startswith(TO_GREEN)]
    if decision.verdict is Verdict.PASS and decision.drifted_tasks:
        advice = [*advice, _AFTER_DRIFT]
    if (_outage(comparison) or "").startswith(_REFUSALS):
        advice = [_AFTER_REFUSAL, *advice]
    commands = (case.command() for case in _blamed(comparison)[: causes.IN_PLAIN_SIGHT])
    command = next(filter(None, commands), None)
    if not (advice or command):
        return []
    ways: list[Line] = [
        [Link("See the trials", page), "."] if page and comparison.candidate else [],
        ["Reproduce: ", ShellCommand(command)] if command else [],
    ]
    line = joined(ways, " ")
    return [*sections.next_step([" ".join(advice)] * bool(advice)), *[Paragraph(line)] * bool(line)]


def bill_of(comparison: Comparison) -> Line:
    if comparison.bill:
        return [bill_in_words(comparison.bill)]
    if not comparison.candidate:
        return []
    run_here = comparison.baseline if comparison.baseline_was_run else None
    runs = filter(None, [comparison.candidate, comparison.base_agent, run_here])
    return [f"Spent {sections.spending(*runs)}"]


def _blamed(comparison: Comparison) -> list[FailingTask]:
    return failing_tasks(comparison, blamed(comparison.decision))


def _outage(comparison: Comparison) -> str | None:
    """The commonest error, if errors kept the gate from an answer."""
    decision = comparison.decision
    if decision.verdict is not Verdict.INCONCLUSIVE or decision.acceptable:
        return None
    return details.commonest_error(comparison.candidate) or details.commonest_error(
        comparison.base_agent
    )
