"""What the parts of the page's data share."""

import json
from typing import Any

from passgate.reporting.inert import abridge, printable

TEXT_LIMIT = 4_000

Json = dict[str, Any]


def shown(text: str, limit: int = TEXT_LIMIT) -> str:
    return printable(abridge(text, limit))


class Pool:
    """Trials repeat each other, so the page holds each of their parts once, under a number."""

    def __init__(self) -> None:
        self.parts: list[Json] = []
        self.size = 0
        """About as many characters as the parts and their numbers take in the page."""
        self._numbers: dict[str, int] = {}

    def add(self, part: Json) -> int:
        text = json.dumps(part)
        if text not in self._numbers:
            self._numbers[text] = len(self.parts)
            self.parts.append(part)
            self.size += len(text)
        self.size += 7
        return self._numbers[text]
