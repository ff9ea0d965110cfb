"""Get a trial's home and prompt ready for a preset's program."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from passgate.agents.contract import Assignment
from passgate.agents.program import filled
from passgate.errors import RunnerError
from passgate.host.json_text import map_text
from passgate.suite.agent_config import AgentConfig


def set_up(agent: AgentConfig, home: Path | None, values: Mapping[str, str]) -> dict[str, str]:
    """Write its settings, and give its variables. Raises RunnerError."""
    if not (agent.known and home):
        return {}
    for name, settings in agent.known.settings.items():
        path = home / name
        try:
            theirs = json.loads(path.read_bytes()) if path.exists() else {}
            ours = map_text(settings, lambda text: filled(text, values))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(_merged(theirs, ours)))
        except (OSError, ValueError) as error:
            raise RunnerError(f"cannot add the preset's settings to ~/{name}: {error}") from error
    return {name: filled(value, values) for name, value in agent.known.set.items()}


def prompt_for(agent: AgentConfig, assignment: Assignment) -> str:
    """A preset's program is told in words what it cannot remember."""
    known = agent.known
    if not (known and assignment.earlier) or (known.resume and assignment.turn > 1):
        return assignment.prompt
    said = "\n\n".join(f"[{each['role']}]\n{each['content']}" for each in assignment.messages)
    return f"You are the assistant in this conversation. Answer its last message.\n\n{said}"


def _merged(theirs: Any, ours: Any) -> Any:
    """Ours lead to the gateway, so they win."""
    if isinstance(theirs, dict) and isinstance(ours, dict):
        return theirs | {key: _merged(theirs.get(key), value) for key, value in ours.items()}
    return ours
