"""Follow the prompts of another tool's test from one commit to the next.

The tasks that one test makes of several prompts have one fingerprint, and their ids can shift.
"""

from collections.abc import Callable, Hashable, Mapping
from typing import NamedTuple


class Prompted(NamedTuple):
    test: str
    label: str | None
    template: str | None


_SIGNS: tuple[Callable[[str, Prompted], Hashable], ...] = (
    lambda name, each: (name, each.template),
    lambda _, each: each.label,
    lambda _, each: each.template,
    lambda name, _: name,
    lambda *_: "the only one left",
)


def paired(before: Mapping[str, Prompted], after: Mapping[str, Prompted]) -> dict[str, str]:
    """Each former id with today's. One that could have become either of two is left out."""
    found: dict[str, str] = {}
    for sign in _SIGNS:
        groups: dict[Hashable, tuple[list[str], list[str]]] = {}
        for side, (tasks, taken) in enumerate(((before, {*found}), (after, {*found.values()}))):
            for name, each in tasks.items():
                if name not in taken and (mark := sign(name, each)):
                    groups.setdefault((each.test, mark), ([], []))[side].append(name)
        found |= {old[0]: new[0] for old, new in groups.values() if len(old) == len(new) == 1}
    return found
