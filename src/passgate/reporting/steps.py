"""Sets the steps of a failed trial against those of a passing one."""

import re
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cache
from itertools import groupby, takewhile, zip_longest

from passgate.models.ledger import transcribe
from passgate.recordings.matching import hides, unordered_sorted
from passgate.records import Evidence, Message, Role, RunSummary, ToolCall

MOST_COMPARED = 4_000_000
"""Pairs of items that one alignment may look at. Past it, the stretch counts as replaced."""

_WORKSPACE = re.compile(r"(?:(?:/[\w.-]{1,64}){0,10}/)?passgate-[a-z0-9_]{8}\b")
_SESSION = re.compile(r"-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-")
_UUID = re.compile(rf"[0-9a-f]{{8}}{_SESSION.pattern}[0-9a-f]{{12}}")
_PORT = re.compile(r"(?:(?<=127\.0\.0\.1:)|(?<=localhost:)|(?<=\[::1\]:))\d+")
_TIME = re.compile(r"(?<![\d:])\d\d:\d\d:\d\d(?:\.\d+)?")
_ID = re.compile(r"(?<![^\W_])(?=[^\W_]*?\d[A-Za-z]+\d[A-Za-z]*\d)[^\W_]{12,64}\b")
MASKED = "<masked>"
_WORDS = re.compile(r"\w+|\W")


@dataclass(frozen=True)
class Ignored:
    """What differs between any two trials: folders, ids, ports, times of day and masked text."""

    masks: tuple[re.Pattern[str], ...] = ()

    @classmethod
    def of(cls, *runs: RunSummary | None) -> "Ignored":
        masks = []
        for header in (run.header for run in runs if run):
            for mask in header.masks:
                with suppress(re.error):
                    masks.append(re.compile(mask))
        return cls(tuple(dict.fromkeys(masks)))

    def hide(self, text: str) -> str:
        text = unordered_sorted(text, self.masks)
        for mask in filter(hides, self._for(text)):
            text = mask.sub(MASKED, text)
        return text

    def words(self, text: str) -> list[tuple[str, str]]:
        """Each word with what it is compared as. An ignored stretch is one word."""
        hiding = filter(hides, self._for(text))
        spans = (found.span() for each in hiding for found in each.finditer(text))
        words, at = [], 0
        for start, end in sorted(spans):
            if end > max(at, start):
                words += [(word, word) for word in _WORDS.findall(text, at, max(at, start))]
                words.append((text[max(at, start) : end], MASKED))
                at = end
        return words + [(word, word) for word in _WORDS.findall(text, at)]

    def _for(self, text: str) -> list[re.Pattern[str]]:
        """Two patterns are slow, so they are tried only where they can match."""
        return [
            *[_WORKSPACE] * ("passgate-" in text),
            *[_UUID] * bool(_SESSION.search(text)),
            *self.masks,
            *(_PORT, _TIME, _ID),
        ]


@dataclass(frozen=True)
class StepPair:
    passing: Message | None
    failing: Message | None
    same: bool = False


def steps_of(evidence: Evidence) -> list[Message]:
    steps = evidence.transcript
    if evidence.tools and not any(step.role is Role.CALL for step in steps):
        steps = _with_reported_calls(steps, evidence.tools)
    last = next((step.text for step in steps[-1:] if step.role is Role.ASSISTANT), "")
    if evidence.response.strip() in ("", last.strip()):
        return steps
    # The agent's code can change the model's last words, and the checks see what it made of them.
    turn = max(len(evidence.turns), 1)
    return [*steps, Message(role=Role.ASSISTANT, text=evidence.response, turn=turn)]


def _with_reported_calls(said: list[Message], calls: list[ToolCall]) -> list[Message]:
    """An agent that bypasses the gateway reports its calls. Each goes before its turn's answer."""
    last = {step.turn: step for step in said}

    def place(step: Message) -> tuple[int, bool]:
        is_answer = step is last.get(step.turn) and step.role is Role.ASSISTANT
        return -1 if step.role is Role.SYSTEM else step.turn, is_answer

    return sorted([*said, *transcribe(calls)], key=place)


def speaker(step: Message) -> str:
    name = {
        Role.SYSTEM: "System",
        Role.USER: "User",
        Role.ASSISTANT: "Agent",
        Role.CALL: "Call",
        Role.RESULT: "Error" if step.is_error else "Result",
    }[step.role]
    if step.role is Role.RESULT and step.tool:
        return f"{name} of {step.tool}"
    return f"{name} {step.tool}" if step.tool else name


def instructions_apart(steps: list[Message]) -> tuple[list[Message], list[Message]]:
    """What the agent was told, and what followed.

    Otherwise an edited prompt would always be the first difference, and hide the place where the
    behavior changed.
    """
    told = [*takewhile(lambda step: step.role in (Role.SYSTEM, Role.USER) or not step.turn, steps)]
    return told, steps[len(told) :]


def align(passing: list[Message], failing: list[Message], ignored: Ignored) -> list[StepPair]:
    """Equal steps face each other, and between those the steps of one kind do."""

    hide = cache(ignored.hide)

    def key(step: Message) -> tuple[Hashable, ...]:
        return *_kind(step), step.is_error, hide(step.text)

    passing = _in_order_of(failing, passing, key)
    pairs = []
    for same, old, new in stretches([*map(key, passing)], [*map(key, failing)]):
        left, right = passing[old], failing[new]
        for _, one, other in stretches([*map(_kind, left)], [*map(_kind, right)]):
            pairs += [StepPair(*steps, same) for steps in zip_longest(left[one], right[other])]
    return pairs


def _kind(step: Message) -> tuple[Hashable, ...]:
    return step.turn, step.role, step.tool


def _in_order_of(
    model: list[Message], steps: list[Message], key: Callable[[Message], Hashable]
) -> list[Message]:
    """Tools that run side by side end in any order, so the same results are put in the same."""

    def runs(all_steps: list[Message]) -> list[list[Message]]:
        return [[*run] for _, run in groupby(all_steps, lambda step: step.role is Role.RESULT)]

    results = ([*map(key, run)] for run in runs(model) if run[0].role is Role.RESULT)
    orders = {frozenset(keys): keys for keys in results}
    ordered = []
    for run in runs(steps):
        if order := orders.get(frozenset(map(key, run))):
            run.sort(key=lambda step: order.index(key(step)))
        ordered += run
    return ordered


def stretches(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[tuple[bool, slice, slice]]:
    """Cuts both into stretches that face each other, and says of each whether it is the same."""
    start, end = shared_ends(old, new)
    a, b = old[start : len(old) - end], new[start : len(new) - end]
    middle = [(False, 0, len(a), 0, len(b))]
    if a and b and len(a) * len(b) <= MOST_COMPARED:
        codes = SequenceMatcher(None, a, b, autojunk=len(b) > 500).get_opcodes()
        middle = [(tag == "equal", i, j, k, m) for tag, i, j, k, m in codes]
    spans = [
        (True, -start, 0, -start, 0),
        *middle,
        (True, len(a), len(a) + end, len(b), len(b) + end),
    ]
    return [
        (same, slice(start + i, start + j), slice(start + k, start + m))
        for same, i, j, k, m in spans
        if j > i or m > k
    ]


def shared_ends(old: Sequence[Hashable], new: Sequence[Hashable]) -> tuple[int, int]:
    """How many items both begin with, and how many of the rest both end with."""

    def shared(one: Sequence[Hashable], other: Sequence[Hashable]) -> int:
        return sum(
            1 for _ in takewhile(lambda two: two[0] == two[1], zip(one, other, strict=False))
        )

    start = shared(old, new)
    return start, shared(old[start:][::-1], new[start:][::-1])


def in_three(old: str, new: str, ignored: Ignored) -> list[list[str]]:
    """Each text in three parts: what both begin with, what differs, and what both end with."""
    texts = [ignored.words(old), ignored.words(new)]
    start, end = shared_ends(*([key for _, key in words] for words in texts))
    return [
        [
            "".join(word for word, _ in part)
            for part in (words[:start], words[start : len(words) - end], words[len(words) - end :])
        ]
        for words in texts
    ]
