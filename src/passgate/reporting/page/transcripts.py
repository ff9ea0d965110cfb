"""Lays out the steps of a trial, alone or beside those of a passing one."""

import json
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass

from passgate.host.json_text import as_text
from passgate.records import Evidence, Message, Role
from passgate.reporting.page.data import shown
from passgate.reporting.steps import (
    Ignored,
    StepPair,
    align,
    in_three,
    instructions_apart,
    speaker,
    steps_of,
)

STEPS_KEPT = 40
"""Of a long transcript: so many at its start, at its end and on each side of what is marked."""
STEPS_BEFORE = 2
"""Those before the first difference that stay in sight."""
LEAD_IN_LINES, LEAD_IN_CHARACTERS = 3, 240
"""Of a step's text, what stays in sight before the mark."""
_OF_INSTRUCTIONS, _OF_BEHAVIOR = "First difference in the instructions", "First difference"


@dataclass(frozen=True)
class Step:
    speaker: str
    role: str
    text: str
    marked: str = ""
    after: str = ""
    """Both follow `text`."""
    folded: str = ""
    """What comes long before the mark."""


@dataclass(frozen=True)
class StepRow:
    steps: list[Step | None]
    """One step, or the passing trial's and this one's."""
    marker: str | None = None


@dataclass(frozen=True)
class TurnStart:
    number: int
    failed: bool


@dataclass
class Gap:
    steps: int = 1


Row = StepRow | TurnStart | Gap


@dataclass(frozen=True)
class Transcript:
    """Its rows in three parts, of which the middle one is folded."""

    start: list[Row]
    folded: list[Row]
    rest: list[Row]

    @property
    def folded_steps(self) -> int:
        return sum(e.steps if isinstance(e, Gap) else isinstance(e, StepRow) for e in self.folded)

    @property
    def differs(self) -> bool:
        return any(map(_marker, [*self.start, *self.folded, *self.rest]))


def folded(rows: list[Row]) -> Transcript:
    """Hides the steps before the failed turn, or else those before the first difference."""
    failed = [place for place, row in enumerate(rows) if isinstance(row, TurnStart) and row.failed]
    marks = {_marker(row): place for place, row in enumerate(rows)}
    end = failed[0] if failed else max(marks.get(_OF_BEHAVIOR, 0) - STEPS_BEFORE, 0)
    told = marks.get(_OF_INSTRUCTIONS, end)
    start = told + 1 if told < end else 0
    found = Transcript(rows[:start], rows[start:end], rows[end:])
    return found if found.folded_steps > STEPS_BEFORE + 1 else Transcript([], [], rows)


def _marker(row: Row) -> str | None:
    return row.marker if isinstance(row, StepRow) else None


def side_by_side(
    trials: Sequence[Evidence], ignored: Ignored | None = None, failed_turns: Collection[int] = ()
) -> list[Row]:
    """Rows for the last of the trials. A row has two steps where the first trial differs."""
    ignored = ignored or Ignored()
    pairs: list[StepPair] = []
    markers: dict[int, str] = {}
    parts = zip(*(instructions_apart(steps_of(each)) for each in trials), strict=True)
    for marker, sides in zip((_OF_INSTRUCTIONS, _OF_BEHAVIOR), parts, strict=True):
        if len(sides) == 1:
            pairs += [StepPair(None, step, same=True) for step in sides[0]]
            continue
        start = len(pairs)
        pairs += align(sides[0], sides[-1], ignored)
        if differing := [place for place in range(start, len(pairs)) if not pairs[place].same]:
            markers[differing[0]] = marker
    turns = _turn_starts(pairs) if trials[-1].turns else {}
    failed = [place for place, turn in turns.items() if turn in failed_turns]
    anchors = [0, len(pairs) - 1, *markers, *failed]
    rows: list[Row] = []
    for place, pair in enumerate(pairs):
        if not any(abs(place - anchor) < STEPS_KEPT for anchor in anchors):
            if isinstance(rows[-1], Gap):
                rows[-1].steps += 1
            else:
                rows.append(Gap())
            continue
        if place in turns:
            rows.append(TurnStart(turns[place], place in failed))
        if place in markers:
            rows.append(StepRow(_marked(pair, ignored), markers[place]))
        else:
            steps = [pair.failing] if pair.same else [pair.passing, pair.failing]
            rows.append(StepRow([_step(step, _text(step)) if step else None for step in steps]))
    return rows


def _turn_starts(pairs: Sequence[StepPair]) -> dict[int, int]:
    """The turn that starts at each place. The system prompt is part of none."""
    starts: dict[int, int] = {}
    for place, pair in enumerate(pairs):
        if (step := pair.failing or pair.passing) and step.role is not Role.SYSTEM:
            starts.setdefault(step.turn, place)
    return {place: turn for turn, place in starts.items()}


def _marked(pair: StepPair, ignored: Ignored) -> list[Step | None]:
    steps = [pair.passing, pair.failing]
    old, new = (_text(step) if step else "" for step in steps)
    parts = in_three(old, new, ignored)
    return [_step(step, *text) if step else None for step, text in zip(steps, parts, strict=True)]


def _text(step: Message) -> str:
    """Code in a call's arguments gets its line breaks back."""
    if step.role is Role.CALL and "\\n" in step.text:
        with suppress(ValueError, RecursionError):
            if isinstance(arguments := json.loads(step.text), dict):
                texts = {name: as_text(value) for name, value in arguments.items()}
                return "\n".join(
                    f"{name}:\n{text}" if "\n" in text else f"{name}: {text}"
                    for name, text in texts.items()
                )
    return step.text


def _step(step: Message, text: str, marked: str = "", after: str = "") -> Step:
    role = "error" if step.is_error else step.role.value
    text, far = shown(text), ""
    if marked or after:
        near = "\n".join(text.split("\n")[-LEAD_IN_LINES:])[-LEAD_IN_CHARACTERS:]
        if len(text) - len(near) > LEAD_IN_CHARACTERS / 2:
            far, text = text[: len(text) - len(near)], near
    return Step(shown(speaker(step)), role, text, shown(marked), shown(after), far)
