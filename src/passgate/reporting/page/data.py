"""What the parts of the page's data share."""

from typing import Any

from passgate.reporting.inert import abridge, printable

TEXT_LIMIT = 4_000
CUT = "\f"
"""Where a template's HTML is cut into parts. It is white space, and no shown text holds it."""

Json = dict[str, Any]


def shown(text: str, limit: int = TEXT_LIMIT) -> str:
    return printable(abridge(text, limit))


class Pool:
    """Trials repeat each other, so the page holds each part of their HTML once, under a number."""

    def __init__(self) -> None:
        self.size = 0
        """About as many characters as the parts and their numbers take in the page."""
        self._numbers: dict[str, int] = {}

    @property
    def parts(self) -> list[str]:
        return [*self._numbers]

    def add(self, html: str) -> list[int]:
        parts = html.split(CUT)
        for part in parts:
            if part not in self._numbers:
                self._numbers[part] = len(self._numbers)
                self.size += len(part)
        self.size += 7 * len(parts)
        return [self._numbers[part] for part in parts]
