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
from passgate.gating.survey import Replay, Survey
from passgate.recordings.packed import Packed
from passgate.records import Code, Purpose, Run, RunHeader, Source, Trial, Verdict
from passgate.running.execution import Load, Start
from passgate.running.outcomes import outcome_of, slot_of
from passgate.running.runner import open_runner
from passgate.stats.trials import TESTED, Fault, Side, Slot
from passgate.suite.suite import Suite
from passgate.verdict.effects import EFFECTS, Effect

MOST_TRIES = 30
"""At one recording. What a tool does three times in ten is missed once in 44,000 times."""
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
        self._is_settled = note.verdict is not Verdict.INCONCLUSIVE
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
        if fault is Fault.UNGRADABLE:
            # Only a replay can show that its check works again.
            return self._is_settled or self.trials.recording_of(trial) is not None
        return trial.graded or (fault in TESTED and not self._doubts_errors)


@dataclass
class _Gate:
    note: GateNote
    sides: dict[Side, _Side]
    is_alike: bool
    """Its agent had today's files and settings."""
    is_same: bool = False
    """It measured today's agent."""

    @property
    def is_whole(self) -> bool:
        """Whether it got to a verdict on all of today's tasks."""
        changes = self.sides[Side.CANDIDATE].trials.changes
        is_settled = self.note.verdict in (Verdict.PASS, Verdict.REGRESSION)
        return is_settled and not (changes.new or changes.changed)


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
            gate = _Gate(each.note, sides, nearness(each)[0])
            if Side.CANDIDATE in sides and await _examine(gate, suite, header):
                found.gates.append(gate)
            if gate.is_same and gate.is_whole:
                break
        return found

    @property
    def oldest(self) -> datetime | None:
        """When the trials that are taken as they are were run."""
        return min((each.note.created for each in self.gates if each.is_same), default=None)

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
            return gate.is_same and (gate.is_alike or trial.recorded)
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
    return Code.BASE_AGENT_UNPROVEN in note.codes and note.verdict is not Verdict.REGRESSION


async def _examine(gate: _Gate, suite: Suite, header: RunHeader) -> bool:
    """Whether it is of any use. This also finds out if it measured today's agent."""
    ours = gate.sides[Side.CANDIDATE]
    aligned, then = ours.trials, ours.trials.run.header
    recorded = [
        (trial, packed)
        for trial in ours.ended()
        if trial.task in suite.tasks and (packed := aligned.recording_of(trial))
    ]
    if not (recorded and suite.project.has_model and suite.config.reuse):
        gate.is_same = gate.is_alike and not _met_a_fault(gate.note)
        return True
    async with open_runner(suite, Source.REPLAY) as runner:
        survey = Survey(suite, aligned, runner)
        await survey.run([packed for _, packed in recorded])
        replays = [each for own in survey.replays.values() for each in own]
        outdated = {each.recording.task for each in replays if each.result.is_outdated}
        unedited = [each for each in recorded if each[0].task not in aligned.changes.changed]
        if gate.is_alike:
            is_same = await _can_repeat(survey, [e for e in unedited if e[0].task not in outdated])
        else:
            # A replay says nothing of these, nor of how long the agent now takes.
            is_shown = (then.model, then.address) == (header.model, header.address) and not (
                survey.calls_services or "seconds" in suite.config.gate.metrics
            )
            first = {(e.recording.task, e.recording.trial): e for e in replays}
            found = ((trial, first.get((trial.task, trial.trial))) for trial, _ in unedited)
            is_same = (
                is_shown
                and bool(unedited)
                and all(replay and survey.repeats(trial, replay.result) for trial, replay in found)
            )
    if any(each.result.replies for each in replays) and await ours.reusable.test_patience(suite):
        return False
    # Its own agent cannot be asked whether it is the day that made these fail.
    outdated.update(e.recording.task for e in replays if e.result.has_moved and e.is_worse)
    for side in gate.sides.values():
        side.reusable.leave_out(outdated)
    gate.is_same = is_same and not _met_a_fault(gate.note)
    # Its timeouts would be drawn again, and its other trials would not.
    return gate.is_same or not _has_timeouts(gate.note, ours.ended())


async def _can_repeat(survey: Survey, recorded: Sequence[tuple[Trial, Packed]]) -> bool:
    """Whether the agent sooner or later gets as far with each recording as the one that made it.

    One that varies by itself does. One whose packages or variables have changed never does.
    """

    def fits(trial: Trial, replay: Replay) -> bool:
        packed, reuse = replay.recording, replay.result.trial.reuse
        if survey.repeats(trial, replay.result):
            return True
        if packed.faithful or not reuse:
            return False
        if packed.volatile is None or packed.cut:
            return not replay.differs_at_once
        return reuse.step == packed.unsettled

    for trial, packed in recorded:
        tried = [each for each in survey.replays[trial.task] if each.recording is packed]
        while not (tried and fits(trial, tried[-1])):
            if len(tried) == MOST_TRIES:
                return False
            tried.append(await survey.again(packed))
    return True


def _has_timeouts(note: GateNote, trials: Sequence[Trial]) -> bool:
    return Code.ERRORS_ROSE in note.codes and any(e.timed_out and not e.graded for e in trials)
