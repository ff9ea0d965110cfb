"""What is said about the pass rate from baseline to baseline."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime

from passgate.records import BaselineEntry, Decline, Direction, Movers, Moves, Source, TaskMove
from passgate.records.history import MOST_SHOWN
from passgate.records.wording import count
from passgate.reporting import display
from passgate.reporting.document import (
    Block,
    Bullets,
    Document,
    Headline,
    Line,
    Mood,
    Notice,
    Paragraph,
    Quote,
    ShellCommand,
    Strong,
    Table,
    joined,
    section,
)


def decline_in_words(decline: Decline) -> str:
    drop, tasks = display.points(decline.drop), count(decline.tasks, "task")
    below = f"{drop} below its best, at {_short(decline.best)}, on the {tasks} unchanged since."
    if not decline.sudden:
        return f"The pass rate is {below} That is more than chance explains."
    before, after = decline.sudden
    step = display.points(-decline.commits[after])
    fell = f"The pass rate fell by {step} from {_short(before)} to {_short(after)}"
    if decline.baselines == 1:
        return f"{fell}, on the {tasks} that both have unchanged."
    return f"{fell}. It is now {below}"


def decline_notice(decline: Decline) -> list[Block]:
    span = count(decline.baselines, "baseline")
    title = "Sudden fall." if decline.sudden else f"Decline over {span}."
    notice = Notice([Strong(title), f" {decline_in_words(decline)}"])
    ends = "..".join(map(_short, decline.sudden or (decline.best, "")))
    log: Line = [ShellCommand(f"git log {ends}"), " lists the commits."]
    if decline.sudden:
        return [notice, Paragraph(log)]
    which = "These steps fell most" if decline.baselines > len(decline.commits) else "Step by step"
    steps: list[list[Line]] = [
        [[display.digest(commit), f": {display.signed(change)} points"]]
        for commit, change in decline.commits.items()
    ]
    return [notice, Paragraph([*log, f" {which}:"]), Bullets(steps)]


def _short(commit: str) -> str:
    return "".join(filter(str.isalnum, commit))[:7]


def describe_history(entries: Sequence[BaselineEntry], now: datetime) -> Document:
    """`entries` have the last stored first."""
    frame, shown = history_frame(entries, now), entries[:MOST_SHOWN]
    if not entries:
        return frame
    moved = [[_step(e, e.moves), *lines] for e in shown if e.moves and (lines := moved_tasks(e))]
    header = ["Commit", "Pass rate", "Change", "Tasks that moved", "Paid", "Measured (UTC)"]
    header += ["Tasks", "Trials", "Source", "Model"]
    table = Table(header, [_row(entry) for entry in shown])
    body = [*frame.body, *section("What moved", moved), table]
    return Document(frame.headline, body, frame.footer)


def history_frame(entries: Sequence[BaselineEntry], now: datetime) -> Document:
    """All that is said of them together, without a row for each."""
    if not entries:
        return Document(Headline(Mood.NEUTRAL, ["No baseline is stored yet."]))
    last = entries[0]
    headline: Line = [
        Strong(f"{count(len(entries), 'stored baseline')}."),
        f" The last has a pass rate of {display.percent(last.pass_rate)},",
        f" and is {display.age(last.created, now)} old.",
    ]
    body = decline_notice(last.decline) if last.decline else []
    if any(entry.source is not Source.LIVE for entry in entries):
        body.append(Notice(["Figures whose source is not live are no measure of the agent."]))
    footer: Line = [
        "A change is in points, over the tasks that two baselines have unchanged. A task fell or "
        "rose if it moved by more than chance explains."
    ]
    if len(entries) > MOST_SHOWN:
        footer += [f" The last {MOST_SHOWN} are shown; ", Quote("--format json"), " has them all."]
    return Document(Headline(Mood.UNSURE if last.decline else Mood.NEUTRAL, headline), body, footer)


def moved_tasks(entry: BaselineEntry) -> list[Line]:
    lines: list[Line] = []
    for verb, way in _directions(entry.moves) if entry.moves else ():
        if way.clearly.tasks:
            title = Strong(f"{count(way.clearly.total, 'task')} {verb}.")
            lines += [[title], *_listed(way.clearly)]
        if way.perhaps.tasks:
            unsure = f"{count(way.perhaps.total, 'task')} perhaps {verb}."
            lines += [[unsure, " With so few trials, it could be chance."], *_listed(way.perhaps)]
        if way.others.tasks:
            title = Strong(f"{count(way.others.total, 'task')} {verb} together")
            lines += [[title, ", though chance could explain any one."], *_listed(way.others)]
    return lines


def moves_in_short(entry: BaselineEntry) -> str:
    if not (entry.moves and entry.moves.tasks):
        return display.UNDEFINED
    parts, by_chance = [], 0
    for verb, way in _directions(entry.moves):
        parts += [f"{way.clearly.total:,} {verb}"] if way.clearly.total else []
        parts += [f"{way.perhaps.total:,} perhaps {verb}"] if way.perhaps.total else []
        if way.others.tasks:
            parts.append(f"{way.others.total:,} {verb} together")
        else:
            by_chance += way.others.total
    return ", ".join(parts + [f"{by_chance:,} within chance"] * bool(by_chance)) or "none"


def change_in_words(entry: BaselineEntry) -> str:
    return display.UNDEFINED if entry.change is None else display.signed(entry.change)


def paid_in_words(entry: BaselineEntry) -> str:
    if entry.paid is None:
        return display.UNKNOWN
    trials, usage = entry.paid.trials, entry.paid.usage
    parts = [count(trials, "trial")] if trials else []
    parts += [count(usage.tokens, "token")] if usage and usage.tokens else []
    parts += [display.cost(usage.cost)] if usage and usage.cost else []
    refreshes = f" in {entry.refreshes:,} refreshes" if entry.refreshes > 1 else ""
    return (", ".join(parts) or "nothing") + refreshes


def measured_at(entry: BaselineEntry) -> str:
    return f"{entry.created.astimezone(UTC):%Y-%m-%d %H:%M}"


def _directions(moves: Moves) -> list[tuple[str, Direction]]:
    return [("fell", moves.fell), ("rose", moves.rose)]


def _step(entry: BaselineEntry, moves: Moves) -> Line:
    since: Line = [f": {change_in_words(entry)} points since ", display.digest(moves.since)]
    return [display.digest(entry.commit), *since]


def _listed(movers: Movers) -> list[Line]:
    """Tasks with the same counts share a line."""
    alike: dict[str, list[TaskMove]] = defaultdict(list)
    for each in movers.tasks:
        alike["{:,}/{:,} → {:,}/{:,}".format(*each.before, *each.after)].append(each)
    lines: list[Line] = [[f"{counts}: ", *_names(own)] for counts, own in alike.items()]
    more = movers.total - len(movers.tasks)
    return [*lines, [f"and {more:,} more"]] if more else lines


def _names(tasks: Sequence[TaskMove]) -> Line:
    names: list[Line] = [[Quote(each.task)] for each in tasks if each.task is not None]
    held_out = sum(each.held_out for each in tasks)
    unknown = len(tasks) - len(names) - held_out
    names += [[count(held_out, "holdout task")]] if held_out else []
    names += [[f"{count(unknown, 'task')} of unknown id"]] if unknown else []
    return joined(names, ", ")


def _row(entry: BaselineEntry) -> list[Line]:
    return [
        [display.digest(entry.commit)],
        [display.percent(entry.pass_rate)],
        [change_in_words(entry), *([", below its best"] if entry.decline else [])],
        [moves_in_short(entry)],
        [paid_in_words(entry)],
        [measured_at(entry)],
        [f"{entry.tasks:,}"],
        [f"{entry.trials:,}"],
        [entry.source.value],
        [Quote(entry.model) if entry.model else display.UNDEFINED],
    ]
