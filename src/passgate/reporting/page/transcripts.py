"""Lays out the steps of a trial, alone or beside those of a passing one."""

import json
from collections.abc import Collection, Sequence
from contextlib import suppress

from passgate.host.json_text import as_text
from passgate.records import Evidence, Message, Role
from passgate.reporting.page.data import Json, shown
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


def side_by_side(
    trials: Sequence[Evidence], ignored: Ignored | None = None, failed_turns: Collection[int] = ()
) -> list[Json]:
    """Rows for the last of the trials. A row has two steps where the first trial differs."""
    ignored = ignored or Ignored()
    pairs: list[StepPair] = []
    markers: dict[int, str] = {}
    parts = zip(*(instructions_apart(steps_of(each)) for each in trials), strict=True)
    for marker, sides in zip(
        ("First difference in the instructions", "First difference"), parts, strict=True
    ):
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
    rows: list[Json] = []
    for place, pair in enumerate(pairs):
        if not any(abs(place - anchor) < STEPS_KEPT for anchor in anchors):
            rows.append({"leftOut": 1 + (rows.pop()["leftOut"] if "leftOut" in rows[-1] else 0)})
            continue
        if place in turns:
            rows.append({"turn": turns[place], "failed": place in failed})
        if place in markers:
            rows.append({"marker": markers[place], "steps": _marked(pair, ignored)})
        else:
            steps = [pair.failing] if pair.same else [pair.passing, pair.failing]
            rows.append({"steps": [step and _step(step, [_text(step)]) for step in steps]})
    return rows


def _turn_starts(pairs: Sequence[StepPair]) -> dict[int, int]:
    """The turn that starts at each place. The system prompt is part of none."""
    starts: dict[int, int] = {}
    for place, pair in enumerate(pairs):
        if (step := pair.failing or pair.passing) and step.role is not Role.SYSTEM:
            starts.setdefault(step.turn, place)
    return {place: turn for turn, place in starts.items()}


def _marked(pair: StepPair, ignored: Ignored) -> list[Json | None]:
    steps = [pair.passing, pair.failing]
    old, new = (_text(step) if step else "" for step in steps)
    parts = in_three(old, new, ignored)
    return [_step(step, text) if step else None for step, text in zip(steps, parts, strict=True)]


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


def _step(step: Message, parts: list[str]) -> Json:
    role = "error" if step.is_error else step.role.value
    return {"label": shown(speaker(step)), "role": role, "text": [shown(part) for part in parts]}
