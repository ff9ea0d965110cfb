"""The folder in which a change keeps the trials of its gates, for the next gate and the refresh.

Each gate has a folder of its own, which is never changed:

gate.json            what was measured, how that ended, and what the change has paid
candidate.jsonl      a run file
candidate.zst        its recordings
base.jsonl, base.zst the same of the base agent
"""

import logging
import shutil
import time
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import AwareDatetime, Field

from passgate.errors import PassgateError
from passgate.gating.aligned import Baseline
from passgate.recordings.bundle import bundled, unbundled
from passgate.recordings.file import read_recordings, recordings_path
from passgate.records import Amount, Code, Record, Run, RunHeader, Verdict
from passgate.reporting.holdout import held_out, public_header, public_recordings, public_trial
from passgate.stats.trials import Side
from passgate.storage.runfile import line_of, stream_run, write_run

log = logging.getLogger(__name__)

GATES_OF_A_CHANGE, GATES_IN_ALL = 5, 20
_NOTE = "gate.json"


class GateNote(Record):
    change: str | None = None
    """Its branch, where several share the folder."""
    created: AwareDatetime
    """When the oldest of its trials was run."""
    baseline: AwareDatetime | None = None
    """The same of the baseline."""
    agents: dict[Side, str] = Field(default_factory=dict)
    """A digest of the files and settings of each."""
    verdict: Verdict | None = None
    """None if it was stopped."""
    codes: list[Code] = Field(default_factory=list)
    paid: Amount = Field(default_factory=Amount)
    """By the change so far."""


@dataclass(frozen=True)
class KeptGate:
    folder: Path
    note: GateNote

    def trials(self, side: Side) -> Baseline | None:
        """With their evidence. Raises PassgateError or OSError."""
        if not (path := self.folder / f"{side}.jsonl").exists():
            return None
        header, trials = stream_run(path)
        recordings = unbundled(path.with_suffix(".zst").read_bytes())
        return Baseline(Run(header, list(trials)), lambda: recordings)


@dataclass(frozen=True)
class KeptFolder:
    path: Path
    change: str | None = None
    is_public: bool = False
    """Then it holds only the grades of holdout tasks."""
    notes: list[str] = field(default_factory=list)
    """Why trials that were paid for cannot be used."""

    def gates(self) -> list[KeptGate]:
        """The last first."""
        found = []
        for path in sorted(self.path.glob(f"[0-9]*/{_NOTE}"), reverse=True):
            try:
                found.append(KeptGate(path.parent, GateNote.model_validate_json(path.read_bytes())))
            except (OSError, ValueError):
                self.discard(path.parent)
        return found

    def own(self) -> list[KeptGate]:
        return [each for each in self.gates() if each.note.change == self.change]

    def discard(self, folder: Path) -> None:
        self.notes.append("The trials that an earlier gate kept are damaged, so none is used.")
        shutil.rmtree(folder, ignore_errors=True)

    def forget(self, change: str | None) -> None:
        self._drop([each for each in self.gates() if each.note.change == change])

    def hide(self, header: RunHeader) -> None:
        """Drop the gates that show a task which `header` holds out."""
        for each in self.gates() if self.is_public else ():
            with suppress(OSError, PassgateError):
                then = stream_run(each.folder / f"{Side.CANDIDATE}.jsonl")[0]
                if held_out(header).intersection(then.tasks) - held_out(then):
                    self._drop([each])

    def add(
        self,
        note: GateNote,
        files: Mapping[Side, Path],
        blamed: Collection[str] = (),
        *,
        anew: bool = False,
    ) -> None:
        """`blamed` are the tasks that blocked. `anew` drops the change's earlier gates.

        A mishap costs money, but not the verdict.
        """
        name = f"{time.time_ns():020}"
        partial = self.path / f"partial-{name}"
        try:
            for side, path in files.items():
                alone = (
                    _on_their_own(path, blamed) if self.is_public and side is Side.CANDIDATE else ()
                )
                self._copy(path, partial / f"{side}.jsonl", alone)
            (partial / _NOTE).write_bytes(line_of(note))
            partial.rename(self.path / name)
        except (OSError, PassgateError) as error:
            log.warning("The trials could not be kept for the next gate: %s", error)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
        # Those that blocked go last, or a few more pushes would free their agents for a new draw.
        earlier = sorted(self.own()[1:], key=lambda e: e.note.verdict is not Verdict.REGRESSION)
        self._drop([*earlier[0 if anew else GATES_OF_A_CHANGE - 1 :], *self.gates()[GATES_IN_ALL:]])

    def _copy(self, run_file: Path, to: Path, alone: Collection[str]) -> None:
        header, trials = stream_run(run_file)
        recordings = read_recordings(recordings_path(run_file))
        if self.is_public:
            recordings = list(public_recordings(header, recordings))
            trials = (
                public_trial(header, each).model_copy(
                    update={"recorded": False} if each.task in alone else {}
                )
                for each in trials
            )
        write_run(to, public_header(header) if self.is_public else header, trials)
        to.with_suffix(".zst").write_bytes(bundled(recordings))

    def _drop(self, gates: Sequence[KeptGate]) -> None:
        for each in gates:
            with suppress(OSError):
                shutil.rmtree(each.folder)


def _on_their_own(run_file: Path, blamed: Collection[str]) -> set[str]:
    """The holdout tasks for which the replays of the others cannot speak.

    They call a tool that no other task calls, or they are all that blocked.
    """
    header, trials = stream_run(run_file)
    hidden, tools = held_out(header), defaultdict[str, set[str]](set)
    found = set(blamed) if hidden.issuperset(blamed) else set()
    for each in trials:
        if each.evidence:
            tools[each.task].update(call.name for call in each.evidence.tools)
        elif each.task in hidden and each.calls and not (each.kept and each.recorded):
            found.add(each.task)
    shown = {name for task, names in tools.items() if task not in hidden for name in names}
    return found.union(task for task in hidden if tools[task] - shown)
