"""Each baseline's counts, kept long after its trials are gone, and what they show."""

from collections import Counter, defaultdict
from collections.abc import Container, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Annotated

from pydantic import Field, NonNegativeInt, PositiveInt

from passgate.baselines.store import Details, Store
from passgate.errors import StoreError
from passgate.gating.packing import run_bytes
from passgate.gating.stored import Stored
from passgate.host.compression import zstd
from passgate.recordings.bundle import bundled
from passgate.recordings.packed import Packed
from passgate.records import Amount, BaselineEntry, Decline, Record, Run
from passgate.records.history import MOST_SHOWN
from passgate.reporting.holdout import held_out
from passgate.running.outcomes import tallies
from passgate.stats.estimates import figures

POINTS_KEPT = 2000
MOST_COMMITS = 20


class Point(Record):
    entry: BaselineEntry
    counts: dict[str, tuple[NonNegativeInt, PositiveInt]]
    """Passes and graded trials, by each task's key: its fingerprint, or its id if it has none."""
    grades: dict[str, Annotated[str, Field(pattern="^[a-zA-Z]*$")]] = Field(default_factory=dict)
    """By the same keys, as `stats.decline` reads them. Another tool's trials have none, as
    their order may depend on how they ended."""
    names: dict[str, str | None] | None = None
    """Only in the last point, and for the keys of all: the task's latest id, or None if it is
    held out."""


def read_history(store: Store, alpha: float) -> list[BaselineEntry]:
    """The last stored first. Those that a report shows say which tasks moved."""
    from passgate.gating.moves import moves
    from passgate.stats.decline import change

    points = read_trend(store)
    names, entries = _names(store, points), [each.entry for each in points]
    for place, point in list(enumerate(points))[-MOST_SHOWN:]:
        if alike := _alike(points[:place], point.entry):
            last, decline = alike[-1], point.entry.decline
            found = {
                # The baseline that came before it then may have been replaced since.
                "change": change(last.counts, point.counts),
                "moves": moves(last.entry.commit, last.counts, point.counts, names, alpha),
                "decline": decline and _with_sudden(decline, [*alike, point], alpha),
            }
            entries[place] = point.entry.model_copy(update=found)
    return entries[::-1]


def read_trend(store: Store) -> list[Point]:
    """The oldest first. A store without a trend has only what its runs show."""
    entries, content = store.entries(), store.trend()
    if content is None:
        points: list[Point] = []
        for entry in reversed(entries):
            with suppress(StoreError):
                points.append(_point(points, entry, Stored(store, entry).run()))
        return points
    try:
        return [Point.model_validate_json(line) for line in zstd.decompress(content).splitlines()]
    except (zstd.ZstdError, ValueError) as error:
        raise store.corrupt(f"the trend of {store.suite} is unreadable") from error


def save(
    store: Store,
    run: Run,
    recordings: Sequence[Packed],
    alpha: float,
    drawn: Container[tuple[str, int]] = (),
    paid: Amount | None = None,
) -> Decline | None:
    """`drawn` are the trials that the baseline before does not have."""
    header = run.header
    assert header.commit and header.created
    entry = BaselineEntry(
        commit=header.commit,
        created=header.created,
        source=header.source,
        model=header.model and header.model.name,
        tasks=len(header.plan.tasks),
        trials=len(run.trials),
        pass_rate=figures(tallies(run)).pass_rate,
    )
    added: list[Point] = []

    def trend() -> bytes:
        points = read_trend(store)
        others = [each for each in points if each.entry.commit != entry.commit]
        own = _with_bill(entry, paid, [each.entry for each in points])
        added.append(_with_decline(_point(others, own, run, drawn), others, alpha))
        return _written([*others, added[-1]], _renamed(_names(store, points), run))

    details, slim = None, run
    if recordings:
        ordered = sorted(recordings, key=lambda each: (each.task, each.trial or 0))
        details = Details(run_bytes(run), bundled(ordered))
        slim = Run(header, [trial.slim() for trial in run.trials])
    store.put(entry, run_bytes(slim), details, trend)
    return added[-1].entry.decline


def _with_bill(
    entry: BaselineEntry, paid: Amount | None, earlier: Sequence[BaselineEntry]
) -> BaselineEntry:
    """The baseline that it replaces was paid for too."""
    replaced = next((each for each in earlier if each.commit == entry.commit), None)
    if replaced is None:
        return entry.model_copy(update={"paid": paid})
    total = replaced.paid + paid if replaced.paid and paid else None
    return entry.model_copy(update={"paid": total, "refreshes": replaced.refreshes + 1})


def _keys(run: Run) -> dict[str, str]:
    """By task. A key changes when the task is edited, and not when it is renamed."""
    keys, seen = {}, Counter[str]()
    for task in sorted(tallies(run)):
        mark = run.header.fingerprints.tasks.get(task, task) + (run.header.info(task).imports or "")
        seen[mark] += 1
        keys[task] = f"{mark}/{seen[mark]}"
    return keys


def _names(store: Store, points: Sequence[Point]) -> dict[str, str | None]:
    """A trend without any has those of the runs that are still stored."""
    if points and points[-1].names is not None:
        return points[-1].names
    names: dict[str, str | None] = {}
    for entry in reversed(store.entries()):
        with suppress(StoreError):
            names = _renamed(names, Stored(store, entry).results())
    return names


def _renamed(names: dict[str, str | None], run: Run) -> dict[str, str | None]:
    """A task that `run` holds out loses its name in its earlier forms too."""
    hidden, own = held_out(run.header), {key: task for task, key in _keys(run).items()}
    return {key: None if task in hidden else task for key, task in (names | own).items()}


def _alike(points: Sequence[Point], entry: BaselineEntry) -> list[Point]:
    return [each for each in points if each.entry.source is entry.source]


def _point(
    earlier: Sequence[Point], entry: BaselineEntry, run: Run, drawn: Container[tuple[str, int]] = ()
) -> Point:
    from passgate.stats.decline import change

    keys, letters = _keys(run), defaultdict[str, str](str)
    for trial in () if run.header.imported_from else sorted(run.trials, key=lambda e: e.trial):
        letter = trial.status.value[0]
        letters[trial.task] += letter.upper() if (trial.task, trial.trial) in drawn else letter
    graded = {task: tally for task, tally in sorted(tallies(run).items()) if tally.graded}
    counts = {keys[task]: (tally.passed, tally.graded) for task, tally in graded.items()}
    grades = {keys[task]: letters[task] for task in graded if task in letters}
    alike = _alike(earlier, entry)
    step = change(alike[-1].counts, counts) if alike else None
    return Point(entry=entry.model_copy(update={"change": step}), counts=counts, grades=grades)


def _with_decline(point: Point, earlier: Sequence[Point], alpha: float) -> Point:
    from passgate.stats.decline import slow_decline

    alike = _alike(earlier, point.entry)
    known = alike[-1].entry.decline if alike else None
    standing = next(
        (n for n, e in enumerate(alike) if known and e.entry.commit == known.best), None
    )
    counts, grades = [each.counts for each in alike], [each.grades for each in (*alike, point)]
    if not (fall := slow_decline(counts, point.counts, alpha, standing, grades)):
        return point
    since = [each.entry for each in (*alike[fall.best + 1 :], point)]
    lowest = sorted(since, key=lambda each: each.change or 0)[:MOST_COMMITS]
    decline = Decline(
        best=alike[fall.best].entry.commit,
        drop=fall.drop,
        tasks=fall.tasks,
        p_value=fall.p_value,
        baselines=len(since),
        commits={each.commit: each.change or 0 for each in since if each in lowest},
    )
    found = {"decline": _with_sudden(decline, [*alike, point], alpha)}
    return point.model_copy(update={"entry": point.entry.model_copy(update=found)})


def _with_sudden(decline: Decline, points: Sequence[Point], alpha: float) -> Decline:
    from passgate.gating.moves import is_sudden

    steepest = min(decline.commits, key=decline.commits.__getitem__, default=None)
    for before, after in pairwise(points):
        step = before.entry.commit, after.entry.commit
        if step[1] == steepest and is_sudden(decline, before.counts, after.counts, alpha):
            return decline.model_copy(update={"sudden": step})
    return decline


def _written(points: Sequence[Point], names: dict[str, str | None]) -> bytes:
    *earlier, last = kept = points[-POINTS_KEPT:]
    used = set[str]().union(*(each.counts for each in kept))
    last = last.model_copy(update={"names": {key: names[key] for key in names if key in used}})
    lines = [each.model_dump_json(exclude_defaults=True, exclude={"names"}) for each in earlier]
    return zstd.compress("\n".join([*lines, last.model_dump_json(exclude_defaults=True)]).encode())
