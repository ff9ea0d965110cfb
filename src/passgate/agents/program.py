"""What a command, a function's worker and a service have in common."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from passgate.agents.contract import Assignment
from passgate.host.deadline import Deadline
from passgate.host.process import Finished, tail
from passgate.host.rooms import Needs

NOT_MY_FAULT = 75
_PLACEHOLDER = re.compile(r"\{(\w+)\}")


@dataclass(frozen=True)
class Launch:
    """What a program is started with."""

    env: Mapping[str, str]
    values: Mapping[str, str]
    """Of the placeholders that no trial changes."""
    needs: Needs = field(default_factory=Needs)
    messages: Path | None = None
    """Where a command finds the conversation."""


@dataclass(frozen=True)
class Ending:
    """What the program itself showed of a trial."""

    response: str = ""
    trouble: str | None = None
    """How it gave out, if it did."""
    output: str = ""
    """Its error output, in which `agent.error_patterns` are looked for."""
    blameless: bool = False
    crashed: bool = False
    timed_out: bool = False

    @classmethod
    def crash(cls, what: str, output: str) -> "Ending":
        return cls(trouble=with_output(what, output), output=output, crashed=True)

    @classmethod
    def of(cls, who: str, finished: Finished, seconds: float) -> "Ending":
        """Of a process that did not end well. `seconds` was its time limit."""
        after = f" after {seconds:g} s" if finished.timed_out else ""
        what = f"{who} {finished.ending()}{after}"
        return cls(
            finished.stdout.strip(),
            what if finished.flooded else with_output(what, finished.stderr),
            finished.stderr,
            blameless=finished.code == NOT_MY_FAULT,
            crashed=not (finished.timed_out or finished.flooded),
            timed_out=finished.timed_out,
        )


class Program(Protocol):
    """Runs one trial at a time. `start` and `run` raise RunnerError where it is not to blame."""

    @property
    def is_warm(self) -> bool:
        """Whether it is up, and can take another trial."""

    async def start(self, deadline: Deadline) -> Ending | None:
        """None once it is ready."""

    async def run(self, assignment: Assignment, deadline: Deadline) -> Ending: ...

    async def aclose(self) -> None: ...


def with_output(what: str, output: str) -> str:
    return f"{what}: {tail(output)}" if output.strip() else what


def filled(text: str, values: Mapping[str, str]) -> str:
    """In one pass, so that a value is never read for placeholders. Unknown ones stay."""
    return _PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), text)
