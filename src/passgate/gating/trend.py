"""Each baseline's counts, kept long after its trials are gone, and what they show."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from pydantic import NonNegativeInt, PositiveInt

from passgate.baselines.store import Details, Store
from passgate.errors import StoreError
from passgate.gating.packing import run_bytes
from passgate.gating.stored import Stored
from passgate.host.compression import zstd
from passgate.recordings.bundle import bundled
from passgate.recordings.packed import Packed
from passgate.records import BaselineEntry, Decline, Record, Run
from passgate.running.outcomes import tallies
from passgate.stats.estimates import figures

POINTS_KEPT = 2000
MOST_COMMITS = 20


class Point(Record):
    entry: BaselineEntry
    counts: dict[str, tuple[NonNegativeInt, PositiveInt]]
    """Passes and graded trials, by each task's fingerprint, or by its id if it has none."""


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


def save(store: Store, run: Run, recordings: Sequence[Packed], alpha: float) -> BaselineEntry:
    header = run.header
    assert header.commit and header.created

    def others() -> list[Point]:
        return [each for each in read_trend(store) if each.entry.commit != header.commit]

    entry = BaselineEntry(
        commit=header.commit,
        created=header.created,
        source=header.source,
        model=header.model and header.model.name,
        tasks=len(header.plan.tasks),
        trials=len(run.trials),
        pass_rate=figures(tallies(run)).pass_rate,
    )
    point = _point(others(), entry, run, alpha)
    details = None
    if recordings:
        ordered = sorted(recordings, key=lambda each: (each.task, each.trial or 0))
        details = Details(run_bytes(run), bundled(ordered))
        run = Run(header, [trial.slim() for trial in run.trials])
    store.put(entry, run_bytes(run), details, lambda: _written([*others(), point]))
    return point.entry


def _point(earlier: Sequence[Point], entry: BaselineEntry, run: Run, alpha: float = 0) -> Point:
    """With `alpha`, it is tested for a decline."""
    from passgate.stats.decline import change, slow_decline

    counts, seen = {}, Counter[str]()
    for task, tally in sorted(tallies(run).items()):
        mark = run.header.fingerprints.tasks.get(task, task) + (run.header.info(task).imports or "")
        seen[mark] += 1
        if tally.graded:
            counts[f"{mark}/{seen[mark]}"] = (tally.passed, tally.graded)
    alike = [each for each in earlier if each.entry.source is entry.source]
    step = change(alike[-1].counts, counts) if alike else None
    entry = entry.model_copy(update={"change": step})
    known = alike[-1].entry.decline if alike else None
    standing = next(
        (n for n, e in enumerate(alike) if known and e.entry.commit == known.best), None
    )
    if alpha and (fall := slow_decline([each.counts for each in alike], counts, alpha, standing)):
        since = [*(each.entry for each in alike[fall.best + 1 :]), entry]
        lowest = sorted(since, key=lambda each: each.change or 0)[:MOST_COMMITS]
        decline = Decline(
            best=alike[fall.best].entry.commit,
            drop=fall.drop,
            tasks=fall.tasks,
            p_value=fall.p_value,
            baselines=len(since),
            commits={each.commit: each.change or 0 for each in since if each in lowest},
        )
        entry = entry.model_copy(update={"decline": decline})
    return Point(entry=entry, counts=counts)


def _written(points: Sequence[Point]) -> bytes:
    lines = (each.model_dump_json(exclude_defaults=True) for each in points[-POINTS_KEPT:])
    return zstd.compress("\n".join(lines).encode())
