"""The one table of a comparison's trials. Every count derives from it.

Only the standard library is used, so that `run` stays small.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from enum import Enum, StrEnum, auto
from functools import lru_cache
from operator import add
from typing import NamedTuple

from passgate.records import Purpose, Status, Tally
from passgate.records.metrics import NO_VALUES, Values

ATTEMPTS = 4
"""At one round of a task, before it counts as ungraded."""

_NEVER_RETRIED = (Purpose.ERRORS, Purpose.PROOF)


class Side(StrEnum):
    STORED = "stored"
    CANDIDATE = "candidate"
    BASE = "base"
    """The agent of the commit that the change starts from."""


class Slot(NamedTuple):
    side: Side
    task: str
    purpose: Purpose = Purpose.ROUND
    round: int = 0
    attempt: int = 0


class Fault(Enum):
    """What kept a trial from an answer."""

    TIMEOUT = auto()
    GRADER = auto()
    UNGRADABLE = auto()
    """A check gave its error again on the same evidence, so another attempt would hide it."""
    SERVER = auto()
    """An MCP server of the agent's did not connect."""
    CRASH = auto()
    PROVIDER = auto()

    # With these, the trial was not run, and no later one of its side will be.
    CAPPED = auto()
    REFUSED = auto()
    NO_AGENT = auto()


TESTED = {Fault.TIMEOUT, Fault.GRADER, Fault.UNGRADABLE, Fault.SERVER}
"""Those that a change can cause, and that would otherwise drop out of its pass rate."""


class Outcome(NamedTuple):
    """All that the gate's rules know of one trial."""

    status: Status | None
    """None if it was not run."""
    violated: bool = False
    fault: Fault | None = None
    touched: bool | None = None
    """Whether it left the recording that it started from. None if it had none."""
    replayed: bool = False
    """It took some recorded reply."""
    values: Values = NO_VALUES
    models: tuple[tuple[str, str], ...] = ()
    """Each model that it asked for, with a name under which that answered."""
    recorded: Status | None = None
    """How the trial of its recording was graded."""
    doubt: str = ""
    """Why a replay proves nothing."""
    detail: str = ""
    """What was seen. This can quote an agent or a provider."""

    @property
    def graded(self) -> bool:
        return self.status is Status.PASS or self.status is Status.FAIL

    @property
    def passed(self) -> bool:
        return self.status is Status.PASS


Tallies = Mapping[str, Tally]
Outcomes = Mapping[str, Sequence[Outcome]]
"""For each task, that of each round."""


class Sample(NamedTuple):
    """One side's trials, as the tests take them."""

    tallies: Tallies
    outcomes: Outcomes
    values: Outcomes
    """The trials whose metrics count. As a rule they are `outcomes`."""

    def only(self, tasks: Iterable[str]) -> "Sample":
        tallies = {task: self.tallies.get(task, _NO_TRIALS) for task in tasks}
        outcomes, values = (
            {task: each.get(task, ()) for task in tallies} for each in (self.outcomes, self.values)
        )
        return Sample(tallies, outcomes, values)

    def replaced_by(self, other: "Sample") -> "Sample":
        outcomes, values = {**self.outcomes, **other.outcomes}, {**self.values, **other.values}
        return Sample({**self.tallies, **other.tallies}, outcomes, values)


class Series:
    """The trials of one side, task and purpose: for each round, its attempts."""

    __slots__ = ("counts", "outcomes", "rounds")

    def __init__(self, rounds: Iterable[Sequence[Outcome]] = ()) -> None:
        self.rounds = tuple(rounds)
        self.outcomes = [each[0] if len(each) == 1 else _settled(each) for each in self.rounds]
        passed = failed = errors = missing = ungradable = touched = touched_errors = 0
        for each in self.outcomes:
            touched += bool(each.touched)
            if each.status is Status.PASS:
                passed += 1
            elif each.status is Status.FAIL:
                failed += 1
            elif each.status is None:
                missing += 1
            else:
                errors += 1
                ungradable += each.fault is Fault.UNGRADABLE
                touched_errors += bool(each.touched)
        violations = sum([each.violated for attempts in self.rounds for each in attempts])
        self.counts = _Counts(
            passed, failed, errors, missing, ungradable, violations, touched, touched_errors
        )

    def attempts(self) -> Iterator[Outcome]:
        return (each for attempts in self.rounds for each in attempts)


class Trials:
    """Trials are only ever added, and adding makes a new table."""

    def __init__(self, series: Mapping[tuple[Side, Purpose], Mapping[str, Series]]) -> None:
        self._series = series
        self._samples: dict[tuple[Side, Purpose], Sample] = {}
        self._not_run: Mapping[Slot, Outcome] = {}
        self.faults = {
            each.fault
            for (side, _), tasks in series.items()
            if side is Side.CANDIDATE
            for own in tasks.values()
            for each in own.attempts()
        }
        """Those that the candidate has had."""

    @classmethod
    def of(cls, stored: Outcomes, candidate: Outcomes | None = None) -> "Trials":
        sides = {Side.STORED: stored, Side.CANDIDATE: candidate or {}}
        return cls(
            {
                (side, Purpose.ROUND): {task: Series(zip(own)) for task, own in tasks.items()}
                for side, tasks in sides.items()
            }
        )

    def __add__(self, results: Mapping[Slot, Outcome]) -> "Trials":
        """A task's rounds, and a round's attempts, must come in their order."""
        grown: dict[tuple[Side, Purpose], dict[str, list[Sequence[Outcome]]]] = {}
        for (side, task, purpose, number, attempt), outcome in results.items():
            tasks = grown.setdefault((side, purpose), {})
            if task not in tasks:
                tasks[task] = list(self.series(side, purpose).get(task, _EMPTY).rounds)
            earlier = tasks[task][number] if attempt else ()
            assert len(earlier) == attempt and (attempt or number == len(tasks[task]))
            tasks[task][number : number + 1] = [(*earlier, outcome)]

        table, sides = Trials({}), {side for side, _ in grown}
        table._series = dict(self._series) | {
            key: {**self.series(*key), **{task: Series(own) for task, own in tasks.items()}}
            for key, tasks in grown.items()
        }
        table._samples = {key: each for key, each in self._samples.items() if key[0] not in sides}
        faulty = {slot: each for slot, each in results.items() if each.fault}
        table._not_run = {**self._not_run, **{s: e for s, e in faulty.items() if not e.status}}
        table.faults = self.faults | {
            e.fault for s, e in faulty.items() if s.side is Side.CANDIDATE
        }
        return table

    def series(self, side: Side, purpose: Purpose = Purpose.ROUND) -> Mapping[str, Series]:
        return self._series.get((side, purpose), {})

    def outcomes(self, side: Side, task: str, purpose: Purpose = Purpose.ROUND) -> list[Outcome]:
        return self.series(side, purpose).get(task, _EMPTY).outcomes

    def of_base_agent(self, task: str) -> list[Outcome]:
        """Its trials that can stand in for the stored ones."""
        purposes = (Purpose.ROUND, Purpose.TOP_UP, Purpose.DRIFT, Purpose.RETEST)
        return [each for purpose in purposes for each in self.outcomes(Side.BASE, task, purpose)]

    def sample(self, side: Side, purpose: Purpose = Purpose.ROUND) -> Sample:
        """With the retests that belong to it. Only the base agent's count like its other trials."""
        if (side, purpose) not in self._samples:
            own, is_base = self.series(side, purpose), side is Side.BASE
            has_retests = purpose is (Purpose.DRIFT if is_base else Purpose.ROUND)
            retests = self.series(side, Purpose.RETEST) if has_retests else {}
            tallies = {
                task: _tally(each.counts, retests.get(task, _EMPTY).counts, is_base)
                for task, each in own.items()
            }
            outcomes = {task: each.outcomes for task, each in own.items()}
            if side is Side.STORED:
                # The n-th round starts from the recording of the n-th trial that was graded.
                outcomes |= {
                    task: [each for each in outcomes[task] if each.graded]
                    for task, tally in tallies.items()
                    if tally.errors or tally.missing
                }
            self._samples[side, purpose] = Sample(tallies, outcomes, outcomes)
        return self._samples[side, purpose]

    def lacking(self, side: Side, purpose: Purpose, rounds: Mapping[str, int]) -> list[Slot]:
        """The slots that bring each task up to so many rounds, the first rounds first."""
        slots = (
            Slot(side, task, purpose, number)
            for task, due in rounds.items()
            for number in range(len(self.outcomes(side, task, purpose)), due)
        )
        return sorted(slots, key=lambda slot: slot.round)

    def retries(self) -> list[Slot]:
        return [
            Slot(side, task, purpose, number, len(attempts))
            for (side, purpose), tasks in self._series.items()
            if side is not Side.STORED and purpose not in _NEVER_RETRIED
            for task, own in tasks.items()
            if own.counts.errors
            for number, attempts in enumerate(own.rounds)
            if attempts[-1].status is Status.ERROR and len(attempts) < ATTEMPTS
            if attempts[-1].fault is not Fault.UNGRADABLE
        ]

    def stop(self, side: Side, tasks: Collection[str] | None = None) -> Outcome | None:
        """The first trial of that side, and of those tasks, that was asked for and not run."""
        ours = ((slot, each) for slot, each in self._not_run.items() if slot.side is side)
        return next((each for slot, each in ours if tasks is None or slot.task in tasks), None)

    def with_timeouts_as_errors(self) -> "Trials":
        """To see what still stands against the candidate if its timeouts were not its own."""

        def excused(each: Outcome) -> Outcome:
            return each._replace(status=Status.ERROR) if each.fault is Fault.TIMEOUT else each

        changed = {
            (Side.CANDIDATE, purpose): {
                task: Series([*map(excused, attempts)] for attempts in own.rounds)
                for task, own in self.series(Side.CANDIDATE, purpose).items()
            }
            for purpose in (Purpose.ROUND, Purpose.RETEST)
        }
        table = Trials({**self._series, **changed})
        table._not_run = self._not_run
        return table


def tally_of(outcomes: Iterable[Outcome], retests: Iterable[Outcome] = ()) -> Tally:
    return _tally(Series(zip(outcomes)).counts, Series(zip(retests)).counts, False)


@lru_cache(maxsize=4096)
def shared_tally(**counts: int) -> Tally:
    """Most tasks have the same few counts, and records are slow to build."""
    return Tally(**counts)


class _Counts(NamedTuple):
    passed: int
    failed: int
    errors: int
    missing: int
    ungradable: int
    violations: int
    """A trial can break a constraint and then end in an error, so every attempt counts."""
    touched: int
    touched_errors: int


@lru_cache(maxsize=4096)
def _tally(rounds: _Counts, retests: _Counts, pooled: bool) -> Tally:
    if pooled:
        return Tally(**_Counts(*map(add, rounds, retests))._asdict())
    return Tally(
        **rounds._replace(violations=rounds.violations + retests.violations)._asdict(),
        retests_passed=retests.passed,
        retests_failed=retests.failed,
        retest_violations=retests.violations,
    )


def _settled(attempts: Sequence[Outcome]) -> Outcome:
    """The last attempt that was graded, or else the last that was run."""
    return max(reversed(attempts), key=lambda each: (each.graded, each.status is not None))


_EMPTY = Series()
_NO_TRIALS = Tally.model_construct()
