"""The run file: JSON Lines, a header and then one line for each trial."""

import fcntl
import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from io import FileIO
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from passgate.errors import InputError, RunnerError
from passgate.host.files import MEGABYTE, check_size, unreadable
from passgate.records import FORMAT, Plan, Record, Run, RunHeader, Status, Trial
from passgate.storage import upgrade
from passgate.storage.scrubbing import scrub
from passgate.suite.documents import explain

FILE_LIMIT = 4096 * MEGABYTE
LINE_LIMIT = 256 * MEGABYTE
PLAN_LIMIT = 1_000_000
"""Trials in one run. A plan is listed in memory, trial by trial."""
SHARD_LIMIT = 1000
_OURS = re.compile(rb'\A\W*\{[^\n]*"type"\s*:\s*"(run|trial)"')

R = TypeVar("R", bound=Record)


@dataclass(frozen=True)
class Output:
    """Where a run file goes, and what happens to one that is there already."""

    path: Path
    resume: bool = False
    overwrite: bool = False

    def for_base(self) -> "Output":
        """For the trials of the agent that this run is set against."""
        path = self.path.with_name(f"{self.path.stem}.base.jsonl")
        return Output(path, self.resume, self.overwrite)


def is_run_file(path: Path) -> bool:
    if path.is_dir():
        return False
    try:
        with path.open("rb") as file:
            return bool(_OURS.search(file.read(MEGABYTE)))
    except OSError as error:
        raise unreadable(path, error) from error


def read_run(path: Path, *, examples: bool = False) -> Run:
    return collect(*stream_run(path), examples=examples)


def collect(header: RunHeader, trials: Iterable[Trial], *, examples: bool = False) -> Run:
    """Evidence is dropped, but with `examples` for one trial of each status in each task.

    That trial has the commonest reason of its kind, so a report can show the two together.
    """
    if not examples:
        return Run(header, [trial.slim() for trial in trials])
    kept: list[Trial] = []
    places: dict[tuple[str, Status], int] = {}
    reasons: dict[tuple[str, Status], Counter[str]] = defaultdict(Counter)

    def fitness(trial: Trial) -> tuple[bool, int, str]:
        """The lowest is the best example."""
        reason = "".join(trial.reasons[:1])
        return trial.evidence is None, -reasons[trial.task, trial.status][reason], reason

    for trial in trials:
        kind = (trial.task, trial.status)
        reasons[kind]["".join(trial.reasons[:1])] += 1
        held = places.get(kind)
        if held is None or fitness(trial) < fitness(kept[held]):
            if held is not None:
                kept[held] = kept[held].slim()
            places[kind] = len(kept)
            kept.append(trial)
        else:
            kept.append(trial.slim())
    return Run(header, kept)


def stream_run(path: Path) -> tuple[RunHeader, Iterator[Trial]]:
    """The trials are read as they are asked for. A last line that a kill tore is left out."""
    check_size(path, FILE_LIMIT)
    first = next(read_lines(path), None)
    if first is None or first[1].get("type") != "run":
        cause = 'a run file starts with a header that has "type": "run"'
        raise InputError(path, cause, first and first[0])
    header = parse(RunHeader, path, first[0], upgrade.header(first[1]))
    _check_plan(header.plan, len(header.plan.tasks), path, first[0])
    return header, _trials(path, header.plan)


def _check_plan(plan: Plan, tasks: int, path: Path, line: int) -> None:
    if max(tasks, 1) * (plan.trials or 1) + sum(map(abs, plan.more.values())) > PLAN_LIMIT:
        cause = f"plan.trials for every task is more than the {PLAN_LIMIT:,} trials of one run"
        raise InputError(path, cause, line)
    if plan.shard and not plan.shard.number <= plan.shard.of <= SHARD_LIMIT:
        cause = f"plan.shard must be I of N, with I from 1 to N and N at most {SHARD_LIMIT:,}"
        raise InputError(path, cause, line)


def _trials(path: Path, plan: Plan) -> Iterator[Trial]:
    lines = read_lines(path)
    _, first_line = next(lines)
    seen: dict[tuple[str, int], int] = {}
    tasks = set(plan.tasks)
    for line, data in upgrade.trials(lines, first_line):
        if data.get("type") == "run":
            raise InputError(path, "a second header; `passgate merge` joins run files", line)
        trial = parse(Trial, path, line, data)
        if trial.task not in tasks:
            # A baseline's plan takes in every task that has a trial.
            tasks.add(trial.task)
            _check_plan(plan, len(tasks), path, line)
        first = seen.setdefault((trial.task, trial.trial), line)
        if first != line:
            cause = f"trial {trial.trial} of {trial.task!r} is already on line {first}"
            raise InputError(path, cause, line)
        yield trial


def read_lines(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    try:
        with path.open("rb") as file:
            for line, text in enumerate(iter(lambda: file.readline(LINE_LIMIT), b""), start=1):
                if len(text) == LINE_LIMIT:
                    raise InputError(path, f"a line is over {LINE_LIMIT // MEGABYTE} MB", line)
                if not text.strip():
                    continue
                try:
                    data = json.loads(text)
                except (ValueError, RecursionError) as error:
                    if not text.endswith(b"\n"):
                        return
                    cause = error.msg if isinstance(error, json.JSONDecodeError) else error
                    raise InputError(path, f"the line is not JSON: {cause}", line) from error
                if not isinstance(data, dict):
                    raise InputError(path, "the line is not a JSON object", line)
                yield line, data
    except OSError as error:
        raise unreadable(path, error) from error


def parse(model: type[R], path: Path, line: int, data: dict[str, Any], known: int = FORMAT) -> R:
    if data.get("format", known) != known:
        cause = f"it has format {data['format']!r}, and this passgate reads {known}; upgrade it"
        raise InputError(path, cause, line)
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise InputError(path, explain(error)[1], line) from error


def line_of(record: Record) -> bytes:
    """ASCII only, because some readers also split lines at U+2028 and its like."""
    with suppress(ValueError):
        if (line := record.__pydantic_serializer__.to_json(record)).isascii():
            return line + b"\n"
    return json.dumps(record.model_dump(mode="json")).encode() + b"\n"


def _scrubbed_line(trial: Trial) -> bytes:
    """Only evidence holds free-form data, so other trials need a second look only if not ASCII."""
    with suppress(ValueError):
        if trial.evidence is None and b"\\u" not in (line := line_of(trial)):
            return line
    return line_of(scrub(trial))


def has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def write_run(
    path: Path, header: RunHeader, trials: Iterable[Trial], *, overwrite: bool = False
) -> None:
    """All or nothing: `trials` may still be reading the file that is replaced."""
    if has_content(path) and not overwrite:
        raise InputError(path, "the file exists; pass --overwrite to replace it")
    with claimed(path), replaced(path, header, trials):
        pass


@contextmanager
def claimed(path: Path) -> Iterator[FileIO]:
    """The file, open for appending. No other passgate can append to it or replace it meanwhile."""
    if path.exists() and not path.is_file():
        raise InputError(path, "a run file must be a regular file")
    is_new = not os.path.lexists(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("ab", buffering=0)
    except OSError as error:
        raise unwritable(path, error) from error
    with file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # The lock is worthless if the file was replaced after it was opened.
            is_ours = os.path.samestat(os.fstat(file.fileno()), path.stat())
        except (BlockingIOError, FileNotFoundError):
            is_ours = False
        if not is_ours:
            raise InputError(path, "another passgate is writing this file")
        try:
            yield file
        finally:
            if is_new and not has_content(path):
                path.unlink(missing_ok=True)


@contextmanager
def replaced(path: Path, header: RunHeader, trials: Iterable[Trial]) -> Iterator[FileIO]:
    """Put a new file in the place of a claimed one. It is claimed before it gets there."""
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    with ExitStack() as stack:
        try:
            appending = stack.enter_context(partial.open("ab", buffering=0))
            fcntl.flock(appending, fcntl.LOCK_EX)
            with partial.open("wb") as file:
                file.write(line_of(scrub(header)))
                file.writelines(map(_scrubbed_line, trials))
            partial.replace(path)
        except OSError as error:
            raise unwritable(path, error) from error
        finally:
            with suppress(OSError):
                partial.unlink()
        yield appending


def unwritable(path: Path, error: OSError) -> InputError | RunnerError:
    """A wrong path is the user's to mend; anything else, such as a full disk, is an outage."""
    cause = f"cannot be written: {error.strerror}"
    wrong_path = PermissionError | NotADirectoryError | FileExistsError | FileNotFoundError
    return (
        InputError(path, cause) if isinstance(error, wrong_path) else RunnerError(f"{path} {cause}")
    )
