"""The layout of the baseline branch.

store.json                        marks the branch as passgate's, and gives its format
SUITE/index.json                  the suite's baselines, the last stored first
SUITE/COMMIT/run.jsonl            a run file
SUITE/COMMIT/recordings.jsonl     its model traffic
"""

import json
from dataclasses import dataclass

from pydantic import TypeAdapter

from passgate.baselines.branch import Branch, Edits
from passgate.errors import GitError, StoreError
from passgate.records import FORMAT, BaselineEntry

BASELINES_KEPT = 20
RECORDINGS_KEPT = 5

_MARKER = "store.json"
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
            if found != FORMAT:
                raise StoreError(f"the baseline store has format {found!r}; upgrade passgate")
            if not any(path.startswith(f"{self.suite}/") for path in paths):
                return []
            return _INDEX.validate_json(self._read(f"{self.suite}/index.json"))
        except (ValueError, KeyError, TypeError) as error:
            raise self.corrupt(f"{_MARKER} or {self.suite}/index.json is unreadable") from error

    def run(self, entry: BaselineEntry) -> bytes:
        return self._read(self._run_path(entry))

    def recordings(self, entry: BaselineEntry) -> bytes:
        path = self._recordings_path(entry)
        return self._read(path) if path in self.branch.paths() else b""

    def put(self, entry: BaselineEntry, run: bytes, recordings: bytes) -> None:
        def edit() -> Edits:
            entries = [entry, *(each for each in self.entries() if each.commit != entry.commit)]
            return {
                **{self._run_path(each): None for each in entries[BASELINES_KEPT:]},
                **{self._recordings_path(each): None for each in entries[RECORDINGS_KEPT:]},
                _MARKER: json.dumps({"format": FORMAT}).encode() + b"\n",
                f"{self.suite}/index.json": _INDEX.dump_json(entries[:BASELINES_KEPT], indent=1),
                self._run_path(entry): run,
                self._recordings_path(entry): recordings or None,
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

    def _run_path(self, entry: BaselineEntry) -> str:
        return f"{self.suite}/{entry.commit}/run.jsonl"

    def _recordings_path(self, entry: BaselineEntry) -> str:
        return f"{self.suite}/{entry.commit}/recordings.jsonl"
