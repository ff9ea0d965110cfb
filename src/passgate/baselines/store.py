"""The layout of the baseline branch.

store.json                        marks the branch as passgate's, and gives its format
vercel.json                       stops the builds of a host that ignores [skip ci]
SUITE/index.json                  the suite's baselines, the last stored first
SUITE/trend.jsonl.zst             the counts of each task and the bill, in many more of them
SUITE/COMMIT/run.jsonl            a run file

A baseline with recordings names a ref, which holds them and its run file with the transcripts.
"""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from pydantic import TypeAdapter

from passgate.baselines.branch import Branch, Edits
from passgate.baselines.refs import Refs
from passgate.errors import GitError, StoreError
from passgate.host.files import MEGABYTE
from passgate.records import BaselineEntry

FORMAT = 3
"""Formats 1 and 2 have the recordings beside the run file, and format 1 has no trend."""
BASELINES_KEPT = 20
RECORDINGS_KEPT = 5

PART_SIZE = 40 * MEGABYTE
"""Hosts warn of larger files, and refuse much larger ones."""
_MARKER = "store.json"
_EMPTY = {
    _MARKER: json.dumps({"format": FORMAT}).encode() + b"\n",
    "vercel.json": b'{"git": {"deploymentEnabled": false}}\n',
}
_RUN, _RECORDINGS = "run.jsonl", "recordings"
_INDEX = TypeAdapter(list[BaselineEntry])


class Details(NamedTuple):
    """What is too large for every clone to get."""

    run: bytes | None
    """With transcripts."""
    recordings: bytes


@dataclass(frozen=True)
class Store:
    """One suite's baselines. Whatever is wrong with the branch is a StoreError."""

    branch: Branch
    refs: Refs
    suite: str

    def entries(self) -> list[BaselineEntry]:
        """The last stored first."""
        if self.branch.tip is None:
            return []
        paths = self.branch.paths()
        if _MARKER not in paths:
            raise self.corrupt(f"it has no {_MARKER}, so it may not be passgate's at all")
        try:
            found = json.loads(self._read(_MARKER))["format"]
            if found not in range(1, FORMAT + 1):
                raise StoreError(f"the baseline store has format {found!r}; upgrade passgate")
            if not any(path.startswith(f"{self.suite}/") for path in paths):
                return []
            return _INDEX.validate_json(self._read(f"{self.suite}/index.json"))
        except (ValueError, KeyError, TypeError) as error:
            raise self.corrupt(f"{_MARKER} or {self.suite}/index.json is unreadable") from error

    def run(self, entry: BaselineEntry) -> bytes:
        return self._read(self._run_path(entry))

    def details(self, entry: BaselineEntry) -> Details:
        if entry.ref:
            files = self.refs.read(entry.ref)
            self.refs.keep_only(_refs_of(self.entries()))
        else:
            files = {path: self._read(path) for path in self._old_recordings(entry)}
        run, parts = files.pop(_RUN, None), sorted(files, key=lambda path: (len(path), path))
        return Details(run, b"".join(files[part] for part in parts))

    def is_current(self) -> bool:
        """Otherwise storing a baseline upgrades or mends it."""
        entries = self.entries()
        if entries and (ref := entries[0].ref) and not self.refs.is_stored(ref):
            return False
        is_old = entries and json.loads(self._read(_MARKER))["format"] != FORMAT
        return not (self.refs.are_accepted if self._old_recordings(*entries) else is_old)

    def require_writable(self) -> None:
        self.branch.require_writable(_EMPTY)

    def trend(self) -> bytes | None:
        path = self._trend_path()
        return self._read(path) if path in self.branch.paths() else None

    def put(
        self,
        entry: BaselineEntry,
        run: bytes,
        details: Details | None,
        trend: Callable[[], bytes] = bytes,
    ) -> None:
        """`trend` is asked again if another writer gets in first."""
        # Clones would go on getting the recordings that its history holds.
        anew = bool(self._old_recordings(*self.entries())) and self.refs.are_accepted
        entry = self._with_ref(entry, details)
        before, after = set[str](), set[str]()

        def edit() -> Edits:
            old = self.entries()
            entries = [entry, *(each for each in old if each.commit != entry.commit)]
            entries[1:RECORDINGS_KEPT] = map(self._upgraded, entries[1:RECORDINGS_KEPT])
            entries[RECORDINGS_KEPT:] = (self._with_ref(e, None) for e in entries[RECORDINGS_KEPT:])
            before.update(_refs_of(old))
            after.clear()
            after.update(_refs_of(entries))
            unmoved = [each for each in entries[1:RECORDINGS_KEPT] if not each.ref]
            return {
                **{self._run_path(each): None for each in entries[BASELINES_KEPT:]},
                **dict.fromkeys(self._old_recordings(*(e for e in old if e not in unmoved))),
                **_EMPTY,
                self._trend_path(): trend() or None,
                f"{self.suite}/index.json": _INDEX.dump_json(entries[:BASELINES_KEPT], indent=1),
                self._run_path(entry): run,
            }

        message = f"Store the baseline of {self.suite} at {entry.commit[:12]}"
        try:
            self.branch.update(edit, message, anew=anew)
        except StoreError:
            self.refs.delete(_refs_of([entry]) - _refs_of(self.entries()))
            raise
        self.refs.delete(before - after)

    def corrupt(self, cause: str) -> StoreError:
        # A change that names another branch is held to this one, so it cannot be the repair.
        if self.branch.is_ours():
            repair = (
                f"Delete the branch with `{self.branch.command_to_delete()}`, lifting its "
                "protection if it has any, and refresh every suite's baseline on the default "
                "branch. If that has been done, `git fetch --prune` brings this clone up to date"
            )
        else:
            repair = (
                "passgate never wrote to that branch. Commit an unused name as baseline.branch to "
                "the default branch itself, and refresh there"
            )
        return StoreError(
            f"the baseline store on the branch {self.branch.name} is corrupt: {cause}. {repair}"
        )

    def _read(self, path: str) -> bytes:
        try:
            return self.branch.read(path)
        except GitError as error:
            raise self.corrupt(f"{path} cannot be read") from error

    def _with_ref(self, entry: BaselineEntry, details: Details | None) -> BaselineEntry:
        if details is None:
            return entry.model_copy(update={"ref": None})
        files = {
            f"{_RECORDINGS}.{number}": details.recordings[start : start + PART_SIZE]
            for number, start in enumerate(range(0, len(details.recordings), PART_SIZE), 1)
        }
        files |= {_RUN: details.run} if details.run else {}
        return entry.model_copy(update={"ref": self.refs.write(entry.commit[:12], files)})

    def _upgraded(self, entry: BaselineEntry) -> BaselineEntry:
        is_due = not entry.ref and self._old_recordings(entry) and self.refs.are_accepted
        return self._with_ref(entry, self.details(entry)) if is_due else entry

    def _old_recordings(self, *entries: BaselineEntry) -> list[str]:
        starts = tuple(f"{self.suite}/{each.commit}/{_RECORDINGS}" for each in entries)
        return [path for path in self.branch.paths() if path.startswith(starts)]

    def _trend_path(self) -> str:
        return f"{self.suite}/trend.jsonl.zst"

    def _run_path(self, entry: BaselineEntry) -> str:
        return f"{self.suite}/{entry.commit}/{_RUN}"


def _refs_of(entries: Iterable[BaselineEntry]) -> set[str]:
    return {each.ref for each in entries if each.ref}
