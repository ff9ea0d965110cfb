"""Each baseline's counts, kept long after its trials are gone, and what they show."""

from collections import Counter, defaultdict
from collections.abc import Container, Sequence
from contextlib import suppress
from typing import Annotated

from pydantic import Field, NonNegativeInt, PositiveInt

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
    grades: dict[str, Annotated[str, Field(pattern="^[a-zA-Z]*$")]] = Field(default_factory=dict)
    """By the same names, as `stats.decline` reads them. Another tool's trials have none, as
    their order may depend on how they ended."""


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
) -> BaselineEntry:
    """`drawn` are the trials that the baseline before does not have."""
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
    point = _point(others(), entry, run, alpha, drawn)
    details = None
    if recordings:
        ordered = sorted(recordings, key=lambda each: (each.task, each.trial or 0))
        details = Details(run_bytes(run), bundled(ordered))
        run = Run(header, [trial.slim() for trial in run.trials])
    store.put(entry, run_bytes(run), details, lambda: _written([*others(), point]))
    return point.entry


def _point(
    earlier: Sequence[Point],
    entry: BaselineEntry,
    run: Run,
    alpha: float = 0,
    drawn: Container[tuple[str, int]] = (),
) -> Point:
    """With `alpha`, it is tested for a decline."""
    from passgate.stats.decline import change, slow_decline

    counts, grades, seen = {}, dict[str, str](), Counter[str]()
    letters = defaultdict[str, str](str)
    for trial in () if run.header.imported_from else sorted(run.trials, key=lambda e: e.trial):
        letter = trial.status.value[0]
        letters[trial.task] += letter.upper() if (trial.task, trial.trial) in drawn else letter
    for task, tally in sorted(tallies(run).items()):
        mark = run.header.fingerprints.tasks.get(task, task) + (run.header.info(task).imports or "")
        seen[mark] += 1
        if tally.graded:
            counts[f"{mark}/{seen[mark]}"] = (tally.passed, tally.graded)
            grades |= {f"{mark}/{seen[mark]}": letters[task]} if letters else {}
    alike = [each for each in earlier if each.entry.source is entry.source]
    step = change(alike[-1].counts, counts) if alike else None
    entry = entry.model_copy(update={"change": step})
    known = alike[-1].entry.decline if alike else None
    standing = next(
        (n for n, e in enumerate(alike) if known and e.entry.commit == known.best), None
    )
    graded = [*(each.grades for each in alike), grades]
    if alpha and (fall := slow_decline([e.counts for e in alike], counts, alpha, standing, graded)):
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
    return Point(entry=entry, counts=counts, grades=grades)


def _written(points: Sequence[Point]) -> bytes:
    lines = (each.model_dump_json(exclude_defaults=True) for each in points[-POINTS_KEPT:])
    return zstd.compress("\n".join(lines).encode())
