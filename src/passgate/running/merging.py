"""Join the files of one measurement."""

from collections import ChainMap, Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from passgate.errors import InputError, UsageError
from passgate.records import RunHeader, Trial


@dataclass(frozen=True)
class ResultsFile:
    path: Path
    header: RunHeader
    trials: Iterable[Trial]


def merge(parts: Sequence[ResultsFile]) -> tuple[RunHeader, Iterator[Trial]]:
    """All the shards of one run; or other tools' files, as further trials of the same tasks."""
    first = parts[0]
    if len(parts) == 1 and not first.header.plan.shard:
        return first.header, iter(first.trials)
    if all(part.header.imported_from for part in parts):
        return _pooled(parts)
    for part in parts:
        _require_same_run(part, first)
    _require_every_shard(parts)
    baselines = {part.header.reused_from for part in parts}
    header = first.header.model_copy(
        update={
            "plan": first.header.plan.model_copy(update={"shard": None}),
            "created": min(filter(None, (part.header.created for part in parts)), default=None),
            "reused_from": first.header.reused_from if len(baselines) == 1 else None,
            "unreusable": dict(ChainMap(*(part.header.unreusable for part in parts))),
        }
    )
    return header, chain.from_iterable(map(_own_trials, parts))


def _require_same_run(part: ResultsFile, first: ResultsFile) -> None:
    ours, theirs = part.header, first.header
    if not ours.plan.shard:
        raise InputError(part.path, "is not a shard; only runs made with --shard can be merged")
    assert theirs.plan.shard
    for what, differs in {
        "source": ours.source != theirs.source,
        "suite": (ours.suite, ours.fingerprints.suite) != (theirs.suite, theirs.fingerprints.suite),
        "agent": ours.fingerprints.agent != theirs.fingerprints.agent,
        "commit": ours.commit != theirs.commit,
        "number of shards": ours.plan.shard.of != theirs.plan.shard.of,
        "plan": (ours.plan.tasks, ours.plan.trials) != (theirs.plan.tasks, theirs.plan.trials),
    }.items():
        if differs:
            raise InputError(part.path, f"does not match {first.path}: it has another {what}")


def _require_every_shard(parts: Sequence[ResultsFile]) -> None:
    paths: dict[int, Path] = {}
    for part in parts:
        shard = part.header.plan.shard
        assert shard
        if shard.number in paths:
            raise InputError(part.path, f"shard {shard} is repeated; so is {paths[shard.number]}")
        paths[shard.number] = part.path
    assert shard
    if absent := [f"{n}/{shard.of}" for n in range(1, shard.of + 1) if n not in paths]:
        raise UsageError(f"missing shards: {', '.join(absent)}")


def _own_trials(part: ResultsFile) -> Iterator[Trial]:
    slots = set(part.header.plan.slots())
    for trial in part.trials:
        if (trial.task, trial.trial) not in slots:
            cause = f"trial {trial.trial} of {trial.task!r} belongs to another shard"
            raise InputError(part.path, cause)
        yield trial


def _pooled(parts: Sequence[ResultsFile]) -> tuple[RunHeader, Iterator[Trial]]:
    first = parts[0]
    seen = set()
    for part in parts:
        if part.path.resolve() in seen:
            raise InputError(part.path, "is repeated, and its trials would count twice")
        ours, theirs = part.header, first.header
        if (ours.imported_from, ours.model) != (theirs.imported_from, theirs.model):
            raise InputError(part.path, f"does not match {first.path}: another format or model")
        seen.add(part.path.resolve())
    tasks = dict.fromkeys(task for part in parts for task in part.header.plan.tasks)
    header = first.header.model_copy(
        update={
            "plan": first.header.plan.model_copy(update={"tasks": list(tasks), "trials": None}),
            "incomplete": next(filter(None, (part.header.incomplete for part in parts)), None),
        }
    )
    return header, _renumbered(trial for part in parts for trial in part.trials)


def _renumbered(trials: Iterable[Trial]) -> Iterator[Trial]:
    counts: Counter[str] = Counter()
    for trial in trials:
        yield trial.model_copy(update={"trial": counts[trial.task]})
        counts[trial.task] += 1
