"""What is said about the offline check."""

from collections import Counter
from collections.abc import Sequence

from passgate.records import (
    Agreement,
    CheckFinding,
    CheckReport,
    Count,
    FindingKind,
    Replayed,
    ReplayState,
    Severity,
    Source,
    TaskInfo,
)
from passgate.records.wording import count
from passgate.reporting import causes, display, edits, reuse, sections
from passgate.reporting.causes import FailingTask
from passgate.reporting.document import (
    Block,
    Bullets,
    Document,
    Headline,
    Line,
    Mood,
    Paragraph,
    Quote,
    fold,
    joined,
    section,
)
from passgate.reporting.steps import Ignored

_TO_MEASURE = "To measure it, run `passgate gate --live`, or add the label for live runs."
_TO_MEND = "Mend that, and run `passgate check` again."


def sources_of(check: CheckReport) -> list[Source]:
    return [Source.SYNTHETIC, Source.SCRIPTED, *([Source.REPLAY] if check.replays else [])]


def describe_check(
    check: CheckReport,
    advice: Sequence[str] | None = None,
    more: Sequence[Block] = (),
    *,
    is_aside: bool = False,
) -> Document:
    """`advice` takes the place of the check's own, and `more` goes into the fold. `is_aside` says
    that the comment is about something else, of which this commit's edits are not the cause."""
    is_open = check.passed and needs_trials(check) > 0 and not is_aside
    if advice is None:
        advice = [_TO_MEASURE] * is_open if check.passed else [_TO_MEND]
    price = [reuse.price(check.touch)] if check.touch and is_open else []
    first = _first_difference(check) if is_open else None
    warnings = sum(each.severity is Severity.WARNING for each in check.findings)
    remarks = [count(warnings, "warning")] * bool(warnings)
    remarks += sections.changes_in_short(check.changes, check.settings)
    rest = [
        *more,
        *([Paragraph(reuse.touched(check.touch))] if check.touch else []),
        *(edits.all_edits(first.edits) if first else []),
        *results(check),
        *sections.skipped_assertions(present_tasks(check)),
        *sections.suite_changes(check.changes, check.settings),
        *sections.suite_fold(check.fingerprint, present_tasks(check)),
    ]
    body = [
        *_faults(check),
        *(edits.word_diff(first.edits) if first else []),
        *sections.next_step(joined([[each] for each in (*advice, *price)], " ")),
        sections.details(remarks, rest),
    ]
    return Document(headline(check), body)


def needs_trials(check: CheckReport) -> int:
    """On how many tasks the change does something that only a live run can judge."""
    touched = check.touch.touched_tasks if check.touch else 0
    return max(len(_replays_in(check, ReplayState.STALE)), touched)


def headline(check: CheckReport) -> Headline:
    kind = "Check" if check.agreement else "Offline check"
    title = f"{kind} {'passed' if check.passed else 'failed'}"
    mood = Mood.GOOD if check.passed else Mood.BAD
    return Headline(mood, [*display.title(title, check.suite), *_cause(check)])


def _cause(check: CheckReport) -> Line:
    tasks, sentences = count(len(present_tasks(check)), "task"), []
    if failures := check.failures:
        where = "Replays met" if check.suite_is_sound else "The tasks and their checks have"
        sentences.append(f"{where} {count(len(failures), 'fault')}.")
    if broken := len(_replays_in(check, ReplayState.BROKEN)):
        sentences.append(f"{broken:,} of {tasks} broke, with the very replies that passed before.")
    if sentences:
        return [" ".join(sentences)]
    if not (number := needs_trials(check)):
        same = check.touch and check.touch.same
        return [f"Nothing failed in {tasks}", ", and the agent acts as it did." if same else "."]
    first = _first_difference(check)
    cause = edits.after(first.step, first.edits, ", since") if first and first.step else []
    return [f"But only live trials can judge {number:,} of {tasks}", *cause, "."]


def _replays_in(check: CheckReport, state: ReplayState) -> list[Replayed]:
    return [each for each in check.replays if each.state is state]


def _first_difference(check: CheckReport) -> Replayed | None:
    stale = _replays_in(check, ReplayState.STALE)
    steps = Counter(each.step for each in stale if each.step)
    return max(stale, key=lambda each: (steps[each.step or ""], bool(each.edits)), default=None)


def _faults(check: CheckReport) -> list[Block]:
    cases = [FailingTask(e.task or check.suite, [], remark=_fault(e)) for e in check.failures]
    cases += (
        FailingTask(each.task, [], remark=[causes.in_a_cell(each.detail or "", each.task)])
        for each in _replays_in(check, ReplayState.BROKEN)
    )
    advice = next((each.advice for each in check.failures if each.advice), None)
    hint: list[Block] = [Paragraph(["Advice: ", Quote(advice)])] if advice else []
    return [*causes.table((), cases, Ignored()), *hint]


def results(check: CheckReport) -> list[Block]:
    blocks = [*sections.source_notice(*sources_of(check)), Bullets(_totals(check))]
    blocks += section("Failures", _findings(check, Severity.FAILURE))
    blocks += section("Broken replays", _replays(check, ReplayState.BROKEN))
    blocks += section("Stale replays", _replays(check, ReplayState.STALE))
    blocks += section("Warnings", _findings(check, Severity.WARNING))
    return blocks + fold("Notes", _findings(check, Severity.NOTE))


def present_tasks(check: CheckReport) -> dict[str, TaskInfo]:
    """Removed tasks are listed only so that a removed holdout task stays hidden."""
    removed = set(check.changes.removed)
    return {task: info for task, info in check.tasks.items() if task not in removed}


def _totals(check: CheckReport) -> list[list[Line]]:
    def ratio(count: Count, outcome: str) -> str:
        return f"{count.good:,} of {count.tried:,} {outcome}" if count.tried else "none"

    states = Counter(replay.state for replay in check.replays)
    replays = ", ".join(f"{states[state]:,} {state}" for state in ReplayState)
    lines = [
        f"Samples: {ratio(check.samples, 'graded as expected')}",
        f"Scripts: {ratio(check.scripts, 'pass their own task')}",
        f"Attacks on the graders: {ratio(check.attacks, 'stopped')}",
        f"Replays: {replays if check.replays else 'none'}",
    ]
    lines += [_agreement(check.agreement)] if check.agreement else []
    return [[[line]] for line in lines]


def _agreement(found: Agreement) -> str:
    right, wrong = found.right, found.wrong
    if not found.interval:
        return "The judge, live: no case hangs on it"
    low, high = map(display.percent, found.interval)
    tokens = count(found.usage.tokens, "token") if found.usage else f"{display.UNKNOWN} tokens"
    return (
        f"The judge, live: agrees on {right.good + wrong.good:,} of "
        f"{count(right.tried + wrong.tried, 'case')} (95% interval {low} to {high}). It passed "
        f"{right.good:,} of the {right.tried:,} right ones and failed {wrong.good:,} of the "
        f"{wrong.tried:,} wrong ones, for {tokens}"
    )


def _findings(check: CheckReport, severity: Severity) -> list[list[Line]]:
    return [_finding(finding) for finding in check.findings if finding.severity is severity]


def _finding(finding: CheckFinding) -> list[Line]:
    line = joined([[Quote(finding.task)] if finding.task else [], _fault(finding)], ", ")
    return [line, ["Advice: ", Quote(finding.advice)]] if finding.advice else [line]


def _fault(finding: CheckFinding) -> Line:
    if finding.kind is FindingKind.SAMPLE and finding.name:
        return [
            "Its checks misjudge the sample answer ",
            Quote(finding.name),
            ": ",
            Quote(finding.message),
        ]
    what: Line = [f"{finding.kind} (", Quote(finding.name), ")"] if finding.name else [finding.kind]
    return [*what, ": ", Quote(finding.message)]


def _replays(check: CheckReport, state: ReplayState) -> list[list[Line]]:
    """Tasks with the same detail share an item, since one prompt edit makes them all stale."""
    by_detail: dict[str | None, list[str]] = {}
    for replay in _replays_in(check, state):
        by_detail.setdefault(replay.detail, []).append(replay.task)
    label = "First difference: " if state is ReplayState.STALE else "Failure: "
    items = []
    for detail, tasks in by_detail.items():
        explanation: list[Line] = [[label, Quote(detail)]] if detail else []
        items.append([sections.names(tasks), *explanation])
    return items
