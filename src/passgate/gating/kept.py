"""Which trials of a change's earlier gates serve again, and how.

An earlier gate that measured this very agent gives its trials as they are, so that no flaky tool or
grader is drawn again either. Any other only gives replies, for as long as the agent asks the same.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Self

from passgate.errors import PassgateError
from passgate.gating.aligned import Aligned
from passgate.gating.keeping import GATES_OF_A_CHANGE, GateNote, KeptFolder, KeptGate
from passgate.gating.reuse import Reusable
from passgate.gating.survey import Survey
from passgate.recordings.packed import Packed
from passgate.records import Code, Purpose, Run, RunHeader, Source, Trial
from passgate.running.execution import Load, Start
from passgate.running.outcomes import outcome_of, slot_of
from passgate.running.runner import open_runner
from passgate.stats.trials import TESTED, Fault, Side, Slot
from passgate.suite.suite import Suite
from passgate.verdict.effects import EFFECTS, Effect

_OF_THE_MOMENT = (Purpose.DRIFT, Purpose.RETEST, Purpose.ERRORS)
"""These trials of the base agent must have met the provider that the change's did."""


class _Side:
    """One agent's trials in one gate."""

    def __init__(self, trials: Aligned, suite: Suite, note: GateNote) -> None:
        self.trials = trials
        self.reusable = Reusable(trials, suite.config, refreshing=True)
        self._doubts_errors = any(
            each is Code.TIMEOUTS_UNEXPLAINED or EFFECTS[each] is Effect.OUTAGE
            for each in note.codes
        )
        self._attempts: dict[tuple[str, Purpose, int], list[Trial]] = defaultdict(list)
        for each in sorted(trials.run.trials, key=lambda trial: trial.attempt):
            if not (each.is_unfit or (each.timed_out and self._doubts_errors)):
                self._attempts[slot_of(each)[1:-1]].append(each)

    def ended(self) -> list[Trial]:
        return [each for own in self._attempts.values() for each in own if self._has_ended(each)]

    def result(self, slot: Slot, *, last: bool) -> Trial | None:
        """`last` is for a run that makes one attempt, and wants the one that counted."""
        if slot.task in self.trials.changes.changed:
            return None
        own = list(filter(self._has_ended, self._attempts.get(slot[1:-1], ())))
        return next(iter(own[-1:] if last else own[slot.attempt :]), None)

    def replies(self, slot: Slot) -> Load | None:
        own = self._attempts.get(slot[1:-1])
        packed = self.trials.recording_of(own[-1]) if own else None
        return self.reusable.loading(packed) if packed else None

    def _has_ended(self, trial: Trial) -> bool:
        """Otherwise an outage ended it, and it goes on."""
        fault = outcome_of(trial).fault
        is_its_own = fault is Fault.UNGRADABLE or (fault in TESTED and not self._doubts_errors)
        return trial.graded or is_its_own


@dataclass
class _Gate:
    note: GateNote
    sides: dict[Side, _Side]
    is_same: bool = False
    """It measured today's agent."""


@dataclass
class Kept:
    agents: Mapping[Side, str] = field(default_factory=dict)
    """Today's, as a gate's note has them."""
    gates: list[_Gate] = field(default_factory=list)
    _left_out: set[str] = field(default_factory=set)

    @classmethod
    async def of(
        cls,
        folder: KeptFolder | None,
        suite: Suite,
        header: RunHeader,
        agents: Mapping[Side, str],
        baseline: RunHeader | None,
    ) -> Self:
        """It replays them through today's agent, which costs nothing."""
        found = cls(agents)
        if not (folder and suite.config.agent.is_started_here and header.source is Source.LIVE):
            return found

        def nearness(gate: KeptGate) -> tuple[bool, bool]:
            is_alike = gate.note.agents.get(Side.CANDIDATE) == agents[Side.CANDIDATE]
            return is_alike, gate.note.change == folder.change

        young = (each for each in folder.gates() if _is_young(each.note, suite, baseline))
        for each in sorted(young, key=nearness, reverse=True)[:GATES_OF_A_CHANGE]:
            try:
                sides = {
                    side: _Side(Aligned(own, Run(header, [])), suite, each.note)
                    for side in (Side.CANDIDATE, Side.BASE)
                    if (own := each.trials(side))
                }
            except (OSError, PassgateError):
                folder.discard(each.folder)
                continue
            gate = _Gate(each.note, sides)
            if Side.CANDIDATE in sides and await _examine(gate, suite, header, nearness(each)[0]):
                found.gates.append(gate)
            if gate.is_same:
                break
        return found

    @property
    def oldest(self) -> datetime | None:
        """When the trials that are taken as they are were run."""
        return next((each.note.created for each in self.gates if each.is_same), None)

    def leave_out(self, tasks: Iterable[str]) -> None:
        self._left_out.update(tasks)

    def start(
        self,
        slot: Slot,
        recording: Load | None,
        *,
        answers_new_trial: bool = False,
        last: bool = False,
        regrades: bool = False,
    ) -> Start:
        """`recording` is the baseline's. With `regrades`, only replies are taken."""
        is_timed = slot.purpose is Purpose.ERRORS or (
            slot.side is Side.BASE and slot.purpose in _OF_THE_MOMENT
        )
        if slot.task in self._left_out or (is_timed and answers_new_trial):
            return Start(recording)
        gates = [each for each in self.gates if slot.side in each.sides]
        gates.sort(key=lambda each: not each.is_same)
        for gate in () if regrades else gates:
            own = gate.sides[slot.side]
            if trial := own.result(slot, last=last):
                packed = own.trials.recording_of(trial)
                if self._stands(gate, slot, trial, packed):
                    return Start(result=(trial, packed))
        loads = (gate.sides[slot.side].replies(slot) for gate in gates)
        return Start(recording, list(filter(None, loads)))

    def _stands(self, gate: _Gate, slot: Slot, trial: Trial, packed: Packed | None) -> bool:
        if trial.reused and not packed:
            # The baseline's recording grades it again for nothing.
            return False
        if slot.side is Side.CANDIDATE:
            return gate.is_same
        is_alike = gate.note.agents.get(Side.BASE) == self.agents.get(Side.BASE)
        if gate.is_same:
            # What the change's agent has from the base commit has made no difference to it.
            return is_alike or (trial.recorded and not packed)
        is_timeless = slot.purpose not in _OF_THE_MOMENT
        return is_alike and is_timeless and not (packed or _met_a_fault(gate.note))


def _is_young(note: GateNote, suite: Suite, baseline: RunHeader | None) -> bool:
    """Trials that are older than all of the baseline's may have met another provider."""
    measured = baseline and baseline.created
    if measured and note.baseline == measured:
        return True
    oldest = datetime.now(UTC) - timedelta(days=suite.config.baseline.max_age_days)
    return note.created > max(oldest, measured or oldest)


def _met_a_fault(note: GateNote) -> bool:
    """One that both agents share, such as a broken service, and that no file need show."""
    return Code.BASE_AGENT_UNPROVEN in note.codes


async def _examine(gate: _Gate, suite: Suite, header: RunHeader, is_alike: bool) -> bool:
    """Whether it is of any use. `is_alike` says that its agent had today's files and settings."""
    ours = gate.sides[Side.CANDIDATE]
    aligned, then = ours.trials, ours.trials.run.header
    recorded = [
        (trial, packed)
        for trial in ours.ended()
        if trial.task in suite.tasks and (packed := aligned.recording_of(trial))
    ]
    if not (recorded and suite.project.has_model and suite.config.reuse):
        gate.is_same = is_alike and not _met_a_fault(gate.note)
        return True
    async with open_runner(suite, Source.REPLAY) as runner:
        survey = Survey(suite, aligned, runner)
        await survey.run([packed for _, packed in recorded])
    replays = [each for own in survey.replays.values() for each in own]
    if any(each.result.replies for each in replays) and await ours.reusable.test_patience(suite):
        return False
    # Its own agent cannot be asked whether it is the day that made them fail.
    dated = {
        each.recording.task
        for each in replays
        if each.result.is_outdated or (each.result.has_moved and each.is_worse)
    }
    for side in gate.sides.values():
        side.reusable.leave_out(dated)
    unedited = [trial for trial, _ in recorded if trial.task not in aligned.changes.changed]
    repeats = survey.repeats(unedited)
    if is_alike:
        varies = bool(dated) or not all(packed.faithful for _, packed in recorded)
        gate.is_same = (repeats or varies) and not _met_a_fault(gate.note)
    elif (then.model, then.address) == (header.model, header.address) and unedited:
        gate.is_same = repeats and not (survey.calls_services or _met_a_fault(gate.note))
    # Its timeouts would be drawn again, and its other trials would not.
    return gate.is_same or not _has_timeouts(gate.note, ours.ended())


def _has_timeouts(note: GateNote, trials: Sequence[Trial]) -> bool:
    return Code.ERRORS_ROSE in note.codes and any(e.timed_out and not e.graded for e in trials)
