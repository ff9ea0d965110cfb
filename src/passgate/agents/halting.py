"""When a trial ends before its agent does: after `stop_after`, or for want of an MCP server."""

import json
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path

from passgate.host.process import tail
from passgate.models.ledger import Ledger
from passgate.models.requests import Request
from passgate.models.wire import Said
from passgate.records import Role
from passgate.suite.mentions import text_of
from passgate.suite.presets import Servers


class ReplyLimit:
    """Replies to requests with tools are the main model's. One without may be a router's or a
    guardrail's, so it counts only among those with the same system prompt."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._given: Counter[str | None] = Counter()

    def count(self, request: Request) -> None:
        self._given[_part(request)] += 1

    def forbids(self, request: Request) -> bool:
        return max(self._given[None], self._given[_part(request)]) >= self._most

    @property
    def is_reached(self) -> bool:
        return self._given[None] >= self._most


def _part(request: Request) -> str | None:
    if request.tools:
        return None
    said = (each for each in request.format.history(request.body) if isinstance(each, Said))
    return f"{request.model} {[each.text for each in said if each.role is Role.SYSTEM]}"


def failed_server(servers: Servers, ledger: Ledger, home: Path, output: str) -> str | None:
    """Why the program went without one, if it did. `output` is its error output."""
    logs = "\n".join(map(text_of, sorted(home.glob(servers.logs)))) if servers.logs else ""
    text = "\n".join([*ledger.opening(), output, logs])
    if not (found := next(filter(None, (re.search(each, text) for each in servers.failed)), None)):
        return None
    cause = f"an MCP server failed to connect: {tail(found[1])}"
    if said := servers.said and re.search(servers.said, logs):
        with suppress(ValueError):
            cause += f". {tail(json.loads(said[1]))}"
    return cause
