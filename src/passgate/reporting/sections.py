"""Parts that several reports share."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from passgate.records import (
    Figures,
    RunSummary,
    SettingChange,
    Source,
    Split,
    SuiteChanges,
    TaskInfo,
    Usage,
)
from passgate.records.wording import count
from passgate.reporting import display
from passgate.reporting.document import (
    Block,
    Bullets,
    Fold,
    Line,
    Notice,
    Paragraph,
    Quote,
    Strong,
    Table,
    fold,
    joined,
    section,
)

MOST_NAMES = 30
NEXT_STEP = "Next step."


@dataclass(frozen=True)
class FiguresColumn:
    label: str
    figures: Figures
    splits: Mapping[Split, Figures]
    run: RunSummary | None


def source_notice(*sources: Source) -> list[Block]:
    caveat = display.caveat(*sources)
    return [Notice([caveat])] if caveat else []


def next_step(line: Line) -> list[Block]:
    return [Paragraph([Strong(NEXT_STEP), " ", *line])] if line else []


def details(remarks: Sequence[str], blocks: list[Block]) -> Fold:
    """All that a reader can do without. `remarks` say what in it they may not want to miss."""
    return Fold(f"Details ({'; '.join(remarks)})" if remarks else "Details", blocks)


def names(tasks: Sequence[str]) -> Line:
    more = len(tasks) - MOST_NAMES
    shown = joined([[Quote(task)] for task in tasks[:MOST_NAMES]], ", ")
    return [*shown, f" and {more:,} more"] if more > 0 else shown


def quoted(title: str, texts: Iterable[str]) -> list[Block]:
    return section(title, [[[Quote(text)]] for text in dict.fromkeys(texts)])


def figures_table(sides: Sequence[FiguresColumn]) -> Table:
    rows = {"Pass rate (95% interval)": [display.pass_rate(side.figures) for side in sides]}
    if any(Split.HOLDOUT in side.splits for side in sides):
        for split in Split:
            rows[f"Pass rate, {split}"] = [_split(side.splits.get(split)) for side in sides]
    rows |= _by_k(sides, "pass@{} (any try passes)", lambda figures: figures.pass_at_k)
    rows |= _by_k(sides, "pass^{} (every try passes)", lambda figures: figures.pass_hat_k)
    rows["Trials"] = [_trials(side) for side in sides]
    if any(side.run and side.run.reuse for side in sides):
        rows["Reuse"] = [_reuse(side.run) for side in sides]
    rows["Tokens per trial"] = [_tokens_per_trial(side.run) for side in sides]
    rows["Time per trial"] = [_time_per_trial(side.run) for side in sides]
    return Table(
        ["", *(side.label for side in sides)],
        [[[cell] for cell in (label, *cells)] for label, cells in rows.items()],
    )


def _split(figures: Figures | None) -> str:
    if figures is None:
        return display.UNDEFINED
    return f"{display.percent(figures.pass_rate)} on {count(figures.tasks, 'task')}"


def _by_k(
    sides: Sequence[FiguresColumn],
    label: str,
    estimates: Callable[[Figures], dict[str, float | None]],
) -> dict[str, list[str]]:
    columns = [estimates(side.figures) for side in sides]
    ks = sorted({int(k) for column in columns for k in column})
    if not set(ks) - {1}:  # At k = 1 both estimates are the pass rate.
        return {}
    cells = [_rates([column.get(str(k)) for k in ks]) for column in columns]
    return {label.format(", ".join(map(str, ks))): cells}


def _rates(by_k: list[float | None]) -> str:
    """Once k exceeds the trials, it does so for every later k too."""
    known = ", ".join(display.percent(rate) for rate in by_k if rate is not None)
    if not known:
        return "too few trials"
    return f"{known} (then too few trials)" if None in by_k else known


def _trials(side: FiguresColumn) -> str:
    figures = side.figures
    tallies = [task.tally for task in side.run.tasks.values()] if side.run else []
    retests = sum(tally.retests_passed + tally.retests_failed for tally in tallies)
    text = f"{display.coverage(figures)}, {count(figures.errors, 'error')}"
    text += f", {figures.missing:,} missing" if figures.missing else ""
    return text + (f", {count(retests, 'retest')}" if retests else "")


def _reuse(run: RunSummary | None) -> str:
    if not (run and (found := run.reuse)):
        return display.UNDEFINED
    return f"{found.reused:,} reused in full, {found.continued:,} continued, {found.fresh:,} fresh"


def _tokens_per_trial(run: RunSummary | None) -> str:
    if not (run and run.trials and (usage := run.by_role.get("agent"))):
        return display.UNKNOWN
    return f"{usage.tokens / run.trials:,.0f}"


def _time_per_trial(run: RunSummary | None) -> str:
    if not run or not run.trials or run.seconds is None:
        return display.UNKNOWN
    return display.duration(run.seconds / run.trials)


def spending(*runs: RunSummary) -> str:
    usage = Usage.total(run.paid for run in runs)
    trials = count(sum(run.trials for run in runs), "trial")
    if reused := sum(run.reuse.reused for run in runs if run.reuse):
        trials += f" ({reused:,} reused)"
    if usage and not usage.tokens and usage.cost is None:
        return f"{trials}, no tokens"
    tokens = count(usage.tokens, "token") if usage else f"tokens {display.UNKNOWN}"
    return f"{trials}, {tokens}, cost {display.cost(usage.cost if usage else None)}"


def origin(run: RunSummary, *, with_model: bool = True) -> Line:
    """What a run measured, as far as it says."""
    header = run.header
    parts: list[Line] = [
        [display.digest(header.commit)] if header.commit else [],
        ["variant ", Quote(header.variant)] if header.variant else [],
        ["model ", Quote(header.model.name)] if header.model and with_model else [],
        ["agent version ", Quote(header.agent_version)] if header.agent_version else [],
        ["read from ", Quote(header.imported_from)] if header.imported_from else [],
    ]
    return joined(parts, ", ")


def budgets_and_skips(run: RunSummary) -> list[Block]:
    def by_task(texts: Mapping[str, list[str]]) -> list[list[Line]]:
        return [[[Quote(task), ": ", Quote("; ".join(of))]] for task, of in texts.items() if of]

    over = by_task({task: summary.over_budget for task, summary in run.tasks.items()})
    skipped = by_task({task: summary.skipped for task, summary in run.tasks.items()})
    return [*fold("Over budget, which fails no trial", over), *fold("Checks skipped", skipped)]


def skipped_types(tasks: Mapping[str, TaskInfo]) -> dict[str, list[str]]:
    """For each type of another tool's assertions, the tasks that go without it."""
    found: dict[str, list[str]] = {}
    for task, info in tasks.items():
        for kind in dict.fromkeys(info.skipped):
            found.setdefault(kind, []).append(task)
    return dict(sorted(found.items()))


def skipped_assertions(tasks: Mapping[str, TaskInfo]) -> list[Block]:
    if not (number := sum(bool(info.skipped) for info in tasks.values())):
        return []
    lead = f"In {count(number, 'task')} from another tool's tests, this is left out: "
    return [Paragraph([lead, *names(list(skipped_types(tasks))), "."])]


def suite_changes(changes: SuiteChanges, settings: Sequence[SettingChange]) -> list[Block]:
    remeasured = set(changes.remeasured)
    kinds = {
        "New, with nothing to compare": changes.new,
        "Changed": [task for task in changes.changed if task not in remeasured],
        "Changed, and compared with fresh trials of the base commit's agent": changes.remeasured,
        "Renamed, and compared as before": changes.renamed,
        "Removed": changes.removed,
    }
    tasks: list[list[Line]] = [[[f"{kind}: ", *names(ids)]] for kind, ids in kinds.items() if ids]
    edits: list[list[Line]] = [
        [[Quote(each.key), ": ", _setting(each.before), " → ", _setting(each.after)]]
        for each in settings
    ]
    return [
        *section("Changes to the tasks", tasks),
        *section("Changes to the gate's own settings", edits),
    ]


def changes_in_short(changes: SuiteChanges, settings: Sequence[SettingChange]) -> list[str]:
    kinds = {"added": changes.new, "edited": changes.changed, "removed": changes.removed}
    found = [f"{count(len(tasks), 'task')} {kind}" for kind, tasks in kinds.items() if tasks]
    return [*found, f"{count(len(settings), 'setting')} changed"] if settings else found


def _setting(value: object) -> Quote:
    return Quote(json.dumps(value, ensure_ascii=False, default=str))


def suite_fold(fingerprint: str | None, tasks: Mapping[str, TaskInfo]) -> list[Block]:
    """The suite's fingerprint, its splits and where its tasks came from."""
    if not fingerprint:
        return []
    held_out = sum(info.split is Split.HOLDOUT for info in tasks.values())
    sizes = f"{count(len(tasks) - held_out, 'dev task')} and {held_out:,} held out."
    by_source: dict[str, list[str]] = {}
    for task, info in tasks.items():
        if info.source:
            by_source.setdefault(info.source, []).append(task)
    items: list[list[Line]] = [[["Fingerprint ", display.digest(fingerprint), f"; {sizes}"]]]
    items += [[["From ", Quote(source), ": ", *names(ids)]] for source, ids in by_source.items()]
    return [Fold("The suite", [Bullets(items)])]
