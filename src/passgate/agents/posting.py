"""The request that gives a service its prompt, and the answer in its reply."""

from collections.abc import Mapping
from contextlib import suppress
from functools import reduce
from typing import Any

import httpx
from httpx_sse import EventSource

from passgate.agents.contract import Assignment
from passgate.agents.program import filled
from passgate.errors import AgentFailure, RunnerError
from passgate.host.json_text import as_text
from passgate.host.process import tail
from passgate.models.wire import MISSHAPEN, as_value, dump
from passgate.suite.agent_config import AgentConfig
from passgate.suite.model_config import IN_HEADER

_EVENTS = "text/event-stream"


def request_for(
    config: AgentConfig, url: str, assignment: Assignment, env: Mapping[str, str]
) -> httpx.Request:
    """Raises RunnerError."""
    session = {"session": assignment.session}
    # A server may close a kept connection just as the next trial takes it.
    headers = {"content-type": "application/json", "connection": "close"}
    for name, template in config.headers.items():
        try:
            value = IN_HEADER.sub(lambda found: env[found[1]].strip(), filled(template, session))
        except KeyError as missing:
            raise RunnerError(f"the header {name} needs the variable {missing.args[0]}") from None
        if not (value.isascii() and value.isprintable()):
            raise RunnerError(f"the header {name} holds characters that HTTP does not allow")
        headers[name.lower()] = value.strip()
    content = dump(_body(config.body, assignment)).encode(errors="replace")
    return httpx.Request("POST", filled(url, session), headers=headers, content=content)


def _body(template: Any, assignment: Assignment) -> Any:
    if isinstance(template, dict):
        return {key: _body(each, assignment) for key, each in template.items()}
    if isinstance(template, list):
        return [_body(each, assignment) for each in template]
    if template == "{messages}":
        return assignment.messages
    if isinstance(template, str):
        return filled(template, {**assignment.values, "messages": dump(assignment.messages)})
    return template


def answer_in(response: httpx.Response, text: str, path: str | None) -> str:
    """Of a stream of events, the pieces joined. Raises AgentFailure if `path` leads nowhere."""
    kind = response.headers.get("content-type", "")
    if kind.startswith(_EVENTS):
        # The blank line ends a last event that the service left open.
        whole = httpx.Response(200, headers={"content-type": _EVENTS}, text=f"{text}\n\n")
        events = EventSource(whole).iter_sse()
        pieces = [each.data for each in events if each.data not in ("", "[DONE]")]
    else:
        pieces = [text]
    if not path:
        return "".join(said if isinstance(said := as_value(each), str) else each for each in pieces)
    found = []
    for piece in pieces:
        with suppress(*MISSHAPEN):
            found.append(reduce(_step, path.split("."), as_value(piece)))
    if not found:
        raise AgentFailure(f"the service's reply has no {path}: {tail(text, 200) or 'it is empty'}")
    return "".join(as_text(each) for each in found if each is not None)


def _step(value: Any, key: str) -> Any:
    return value[int(key)] if isinstance(value, list) else value[key]
