"""The layout of the baseline branch.

store.json                        marks the branch as passgate's, and gives its format
vercel.json                       stops the builds of a host that ignores [skip ci]
SUITE/index.json                  the suite's baselines, the last stored first
SUITE/trend.jsonl.zst             the counts of each task, in many more of them
SUITE/COMMIT/run.jsonl            a run file
SUITE/COMMIT/recordings.jsonl     its model traffic, continued in recordings.jsonl.2 and so on
"""

import json
from collections.abc import Callable
from dataclasses import dataclass

from pydantic import TypeAdapter

from passgate.baselines.branch import Branch, Edits
from passgate.errors import GitError, StoreError
from passgate.host.files import MEGABYTE
from passgate.records import BaselineEntry

FORMAT = 2
"""Format 1 has the same layout, without the trend."""
BASELINES_KEPT = 20
RECORDINGS_KEPT = 5

PART_SIZE = 40 * MEGABYTE
"""Hosts warn of larger files, and refuse much larger ones."""
_MARKER = "store.json"
_NO_DEPLOYMENT = {"vercel.json": b'{"git": {"deploymentEnabled": false}}\n'}
_INDEX = TypeAdapter(list[BaselineEntry])


@dataclass(frozen=True)
class Store:
    """One suite's baselines. Whatever is wrong with the branch is a StoreError."""

    branch: Branch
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
            if found not in (1, FORMAT):
                raise StoreError(f"the baseline store has format {found!r}; upgrade passgate")
            if not any(path.startswith(f"{self.suite}/") for path in paths):
                return []
            return _INDEX.validate_json(self._read(f"{self.suite}/index.json"))
        except (ValueError, KeyError, TypeError) as error:
            raise self.corrupt(f"{_MARKER} or {self.suite}/index.json is unreadable") from error

    def run(self, entry: BaselineEntry) -> bytes:
        return self._read(self._run_path(entry))

    def recordings(self, entry: BaselineEntry) -> bytes:
        paths = sorted(self._recordings_paths(entry), key=lambda path: (len(path), path))
        return b"".join(map(self._read, paths))

    def trend(self) -> bytes | None:
        path = self._trend_path()
        return self._read(path) if path in self.branch.paths() else None

    def put(
        self,
        entry: BaselineEntry,
        run: bytes,
        recordings: bytes,
        trend: Callable[[], bytes] = bytes,
    ) -> None:
        """`trend` is asked again if another writer gets in first."""
        first = self._recordings_path(entry)
        parts = {
            f"{first}.{number}" if start else first: recordings[start : start + PART_SIZE]
            for number, start in enumerate(range(0, len(recordings), PART_SIZE), 1)
        }

        def edit() -> Edits:
            entries = [entry, *(each for each in self.entries() if each.commit != entry.commit)]
            return {
                **{self._run_path(each): None for each in entries[BASELINES_KEPT:]},
                **dict.fromkeys(self._recordings_paths(entry, *entries[RECORDINGS_KEPT:])),
                _MARKER: json.dumps({"format": FORMAT}).encode() + b"\n",
                **_NO_DEPLOYMENT,
                self._trend_path(): trend() or None,
                f"{self.suite}/index.json": _INDEX.dump_json(entries[:BASELINES_KEPT], indent=1),
                self._run_path(entry): run,
                **parts,
            }

        self.branch.update(edit, f"Store the baseline of {self.suite} at {entry.commit[:12]}")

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

    def _recordings_paths(self, *entries: BaselineEntry) -> list[str]:
        starts = tuple(map(self._recordings_path, entries))
        return [path for path in self.branch.paths() if path.startswith(starts)]

    def _trend_path(self) -> str:
        return f"{self.suite}/trend.jsonl.zst"

    def _run_path(self, entry: BaselineEntry) -> str:
        return f"{self.suite}/{entry.commit}/run.jsonl"

    def _recordings_path(self, entry: BaselineEntry) -> str:
        return f"{self.suite}/{entry.commit}/recordings.jsonl"
