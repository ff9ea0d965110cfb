"""What a command, a function's worker and a service have in common."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from passgate.agents.contract import Assignment
from passgate.blame.trials import Ending
from passgate.host.deadline import Deadline
from passgate.host.rooms import Needs

_PLACEHOLDER = re.compile(r"\{(\w+)\}")


@dataclass(frozen=True)
class Launch:
    """What a program is started with."""

    env: Mapping[str, str]
    values: Mapping[str, str]
    """Of the placeholders that no trial changes."""
    needs: Needs
    messages: Path
    """Where a command finds the conversation."""


class Program(Protocol):
    """Runs one trial at a time. `start` and `run` raise RunnerError where it is not to blame."""

    @property
    def is_warm(self) -> bool:
        """Whether it is up, and can take another trial."""

    async def start(self, deadline: Deadline) -> Ending | None:
        """None once it is ready."""

    async def run(self, assignment: Assignment, deadline: Deadline) -> Ending: ...

    async def renew(self) -> None:
        """Forget the last trial. One that cannot is no longer warm."""

    async def aclose(self) -> None: ...


def filled(text: str, values: Mapping[str, str]) -> str:
    """In one pass, so that a value is never read for placeholders. Unknown ones stay."""
    return _PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), text)
