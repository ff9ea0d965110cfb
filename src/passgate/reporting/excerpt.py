"""A few lines of a failed trial that show where it went wrong."""

import json
import re
from itertools import groupby

from passgate.records import CheckState, Evidence, Message, Role, Trial
from passgate.reporting import diffs
from passgate.reporting.document import Excerpt, Line, Quote, Sign
from passgate.reporting.steps import (
    Ignored,
    StepPair,
    align,
    in_three,
    instructions_apart,
    speaker,
    steps_of,
)

MOST_LINES = 8
LEAD_IN = 40
"""Characters of a long step that are shown before the place where it differs."""
_OF_FILES = {"file", "command", "python", "judge", "unchanged", "only_changes"}
"""The checks that can fail because of a file without naming it."""
_QUOTED = re.compile(r'"((?:\\.|[^"\\])+)"')
_SIGNS = "in a passing trial (-) and a failed one (+):"

Lines = list[tuple[Sign, str]]
Captioned = tuple[Line, Excerpt]


def excerpt(failing: Trial, passing: Trial | None, ignored: Ignored) -> Captioned | None:
    """The failed turn, a wrong file, the first step that differs, or else the last steps."""
    evidence, other = failing.evidence, passing.evidence if passing else None
    if evidence is None:
        return None
    if turns := failed_turns(failing):
        return _turn(evidence, turns[0])
    if not failing.agent_failure and (file := _file(failing, evidence, other, ignored)):
        return file
    if evidence.turns:
        return _turn(evidence, len(evidence.turns))
    if other and (difference := _first_difference(evidence, other, ignored)):
        return difference
    last = [step for step in steps_of(evidence) if step.role is not Role.SYSTEM][-3:]
    return _captioned(["The end of a failed trial:"], [*map(_said, last)])


def failed_turns(trial: Trial) -> list[int]:
    failed = (check for check in trial.checks if check.state is CheckState.FAILED)
    return [*dict.fromkeys(check.turn for check in failed if check.turn)]


def _turn(evidence: Evidence, number: int) -> Captioned | None:
    turns = evidence.turns_from("")
    number = min(number, len(turns))
    turn = turns[number - 1]
    calls = [
        e for e in steps_of(evidence) if e.turn == number and (e.role is Role.CALL or e.is_error)
    ]
    lines: Lines = [(" ", f"User: {turn.user}"), *_at_most([*map(_said, calls)], MOST_LINES - 2)]
    lines += [(" ", f"Agent: {turn.response}")] if turn.response else []
    return _captioned([f"Turn {number} of {len(turns)} in a failed trial:"], lines)


def _file(
    trial: Trial, evidence: Evidence, other: Evidence | None, ignored: Ignored
) -> Captioned | None:
    """Of the files that the trials left differently, one that a reason names comes first."""
    ours, theirs = diffs.files_of(evidence), diffs.files_of(other) if other else {}
    reasons = "\n".join(trial.reasons)
    named = {name for name in ours | theirs if name in reasons}
    if not named and not any(
        e.type in _OF_FILES for e in trial.checks if e.state is CheckState.FAILED
    ):
        return None
    for name in sorted(ours | theirs, key=lambda name: name not in named):
        now, then = ours.get(name), theirs.get(name)
        if diffs.end_alike(now, then, ignored):
            continue
        untouched = (now or theirs[name]).old
        old, new = (each.new if each else untouched for each in (then, now))
        if old is None or new is None or not (hunks := diffs.hunks(old, new, 2, ignored)):
            continue
        hunk = max(hunks, key=lambda hunk: max(len(e.text) * _is_named(e, reasons) for e in hunk))
        own = (untouched or "").split("\n")
        if all(e.sign == " " or (e.sign == "-" and e.text not in own) for e in hunk):
            # A minus would read as if the failed trial had deleted them.
            lines: Lines = [("!" if sign == "-" else sign, text) for sign, text in _balanced(hunk)]
            caption = ", which in a failed trial lacks what a passing one wrote (!):"
            return _captioned(["The file ", Quote(name), caption], lines)
        if now and then:
            caption = f", {_SIGNS}"
        elif now:
            caption = f", which a failed trial {now.change}:"
        else:
            caption = f", which a passing trial {theirs[name].change} (-) and a failed one did not:"
        return _captioned(["The file ", Quote(name), caption], _balanced(hunk))
    return None


def _is_named(line: diffs.DiffLine, reasons: str) -> bool:
    """Whether it is a changed line that a reason quotes, or that holds what a reason quotes."""
    text = json.dumps(line.text.strip(), ensure_ascii=False)[1:-1]
    is_quoted = text in reasons or any(each in text for each in _QUOTED.findall(reasons))
    return line.sign != " " and is_quoted


def _balanced(hunk: list[diffs.DiffLine]) -> Lines:
    """A long removal must leave room for what took its place."""
    runs = groupby(hunk, lambda line: line.sign)
    most = MOST_LINES if len(hunk) <= MOST_LINES else 3
    lines = [e for _, run in runs for e in _at_most([(e.sign, e.text) for e in run], most)]
    return _at_most(lines, MOST_LINES + 4)


def _first_difference(evidence: Evidence, other: Evidence, ignored: Ignored) -> Captioned | None:
    (_, passing), (_, failing) = (instructions_apart(steps_of(each)) for each in (other, evidence))
    pairs = align(passing, failing, ignored)
    differing = [place for place, pair in enumerate(pairs) if not pair.same]
    if not differing:
        return None
    first, last = differing[0], len(pairs) - 1
    lines = [_said(pair.failing) for pair in pairs[max(first - 1, 0) : first] if pair.failing]
    lines += _contrasted(pairs[first], ignored)
    if last > first:
        lines += [(" ", "…")] if last > first + 1 else []
        lines += _contrasted(pairs[last], ignored)
    return _captioned(["Where a passing trial (-) and a failed one (+) part ways:"], lines)


def _contrasted(pair: StepPair, ignored: Ignored) -> Lines:
    if pair.same and pair.failing:
        return [_said(pair.failing)]
    steps: dict[Sign, Message | None] = {"-": pair.passing, "+": pair.failing}
    old, new = (step.text if step else "" for step in steps.values())
    parts = in_three(old, new, ignored)
    return [
        (sign, f"{speaker(step)}: {'…' * (len(start) > LEAD_IN)}{start[-LEAD_IN:]}{differs}{end}")
        for (sign, step), (start, differs, end) in zip(steps.items(), parts, strict=True)
        if step
    ]


def _said(step: Message) -> tuple[Sign, str]:
    return " ", f"{speaker(step)}: {step.text}"


def _at_most(lines: Lines, most: int) -> Lines:
    return (
        lines
        if len(lines) <= most
        else [*lines[: most - 1], (" ", f"… {len(lines) - most + 1:,} more")]
    )


def _captioned(caption: Line, lines: Lines) -> Captioned | None:
    return (caption, Excerpt(lines)) if lines else None
