"""What is said about the offline check."""

from collections import Counter

from passgate.records import (
    Agreement,
    CheckFinding,
    CheckReport,
    Count,
    ReplayState,
    Severity,
    Source,
    TaskInfo,
)
from passgate.records.wording import count
from passgate.reporting import display, reuse, sections
from passgate.reporting.document import (
    Block,
    Bullets,
    Document,
    Heading,
    Headline,
    Line,
    Mood,
    Paragraph,
    Quote,
    fold,
    joined,
    section,
)

_STALE_ADVICE = (
    "The agent now sends the model something else, so only a live run can tell how it does: "
    "add the label for live runs to the pull request, or run "
)


def sources_of(check: CheckReport) -> list[Source]:
    return [Source.SYNTHETIC, Source.SCRIPTED, *([Source.REPLAY] if check.replays else [])]


def describe_check(check: CheckReport) -> Document:
    body = [
        *results(check, advise=True),
        *sections.skipped_assertions(present_tasks(check)),
        *sections.suite_changes(check.changes, check.settings),
        *sections.suite_fold(check.fingerprint, present_tasks(check)),
    ]
    return Document(headline(check), body)


def headline(check: CheckReport) -> Headline:
    kind = "Check" if check.agreement else "Offline check"
    title = f"{kind} {'passed' if check.passed else 'failed'}"
    mood = Mood.GOOD if check.passed else Mood.BAD
    return Headline(mood, [*display.title(title, check.suite), in_short(check)])


def in_short(check: CheckReport) -> str:
    severities = Counter(finding.severity for finding in check.findings)
    states = Counter(replay.state for replay in check.replays)
    counts = [
        (severities[Severity.FAILURE], "failure"),
        (states[ReplayState.BROKEN], "broken replay"),
        (states[ReplayState.STALE], "stale replay"),
        (severities[Severity.WARNING], "warning"),
    ]
    found = ", ".join(count(number, noun) for number, noun in counts if number)
    tasks = count(len(present_tasks(check)), "task")
    return f"{found or 'No fault found'} in {tasks}."


def results(check: CheckReport, *, advise: bool) -> list[Block]:
    """`advise` speaks of a live run to come, which is idle beside a live verdict."""
    blocks: list[Block] = []
    if advise and (touch := check.touch):
        blocks.append(Paragraph([*reuse.touched(touch), f" {reuse.price(touch)}"]))
    blocks += [*sections.source_notice(*sources_of(check)), Bullets(_totals(check))]
    blocks += section("Failures", _findings(check, Severity.FAILURE))
    if broken := _replays(check, ReplayState.BROKEN):
        explanation = (
            "The model's replies were the recorded ones, yet a trial that passed fails every time."
        )
        blocks += [Heading("Broken replays"), Paragraph([explanation]), Bullets(broken)]
    if stale := _replays(check, ReplayState.STALE):
        advice = Paragraph([_STALE_ADVICE, Quote("passgate gate --live"), "."])
        blocks += [Heading("Stale replays"), *([advice] if advise else []), Bullets(stale)]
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
    what: Line = [f"{finding.kind} (", Quote(finding.name), ")"] if finding.name else [finding.kind]
    where = joined([[Quote(finding.task)] if finding.task else [], what], ", ")
    advice: list[Line] = [["Advice: ", Quote(finding.advice)]] if finding.advice else []
    return [[*where, ": ", Quote(finding.message)], *advice]


def _replays(check: CheckReport, state: ReplayState) -> list[list[Line]]:
    """Tasks with the same detail share an item, since one prompt edit makes them all stale."""
    by_detail: dict[str | None, list[str]] = {}
    for replay in check.replays:
        if replay.state is state:
            by_detail.setdefault(replay.detail, []).append(replay.task)
    label = "First difference: " if state is ReplayState.STALE else "Failure: "
    items = []
    for detail, tasks in by_detail.items():
        explanation: list[Line] = [[label, Quote(detail)]] if detail else []
        items.append([sections.names(tasks), *explanation])
    return items
