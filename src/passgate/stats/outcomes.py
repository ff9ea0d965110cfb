"""Single trials, in the order in which they are paired."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple


class Outcome(NamedTuple):
    passed: bool
    kept: bool = True
    """It broke no hard constraint."""
    reused: bool = False
    """Its recording answered every request."""


Outcomes = Mapping[str, Sequence[Outcome | None]]
"""For each task, that of each round. None is an error."""
