"""Make a record safe to keep: no key in it, and nothing that JSON cannot carry."""

import math
import re
from collections.abc import Sequence
from typing import Any, TypeVar

from pydantic_core import to_json

from passgate.host.keys import SHORTEST_KEY, credentials_in, redact_with_parts
from passgate.records import Exchange, Record
from passgate.suite.model_config import IN_HEADER
from passgate.suite.suite import Project, Suite

DEPTH_LIMIT = 100
_SECRET_NAME = re.compile(
    r"(?i)KEY|TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|AUTH|COOKIE|WEBHOOK|_(PASS|PWD|PAT)$"
)
_SAME_IN_JSON = re.compile(r"[A-Za-z0-9_.-]+")

R = TypeVar("R", bound=Record)


def secrets_of(*owners: Project | Suite) -> list[str]:
    """The keys that their runs can meet, longest first."""
    values = set()
    for owner in owners:
        project, tasks = (owner.project, owner.tasks) if isinstance(owner, Suite) else (owner, {})
        config = project.config
        given = set(config.agent.env).union(*(task.variables for task in tasks.values()))
        names = {"GITHUB_TOKEN", *config.key_variables(), *filter(_SECRET_NAME.search, given)}
        for header, template in config.agent.headers.items():
            names |= set(IN_HEADER.findall(template) if _SECRET_NAME.search(header) else ())
        values |= {project.environ.get(name, "").strip() for name in names}
        for value in (
            *(project.environ.get(name, "") for name in given),
            *config.agent.set.values(),
        ):
            values.update(credentials_in(value))
    return sorted((each for each in values if len(each) >= SHORTEST_KEY), key=len)[::-1]


def scrub(record: R, secrets: Sequence[str] = ()) -> R:
    data = record.model_dump(exclude_defaults=True)
    if _is_plainly_clean(data, secrets):
        return record
    clean = _value(data, secrets, DEPTH_LIMIT)
    return record if clean == data else record.model_validate(clean)


def scrub_exchange(exchange: Exchange, secrets: Sequence[str]) -> Exchange:
    """A key in a reply may lie across the pieces of its stream, so those are not kept then."""
    clean = scrub(exchange, secrets)
    return clean if clean.reply == exchange.reply else clean.model_copy(update={"events": None})


def _is_plainly_clean(data: Any, secrets: Sequence[str]) -> bool:
    """Most records are, and one look at their JSON is much quicker than a walk through them."""
    if not all(map(_SAME_IN_JSON.fullmatch, secrets)):
        return False
    try:
        text = to_json(data, inf_nan_mode="constants").decode()
    except ValueError:
        return False
    return (
        text.count("{") + text.count("[") < DEPTH_LIMIT
        and not ("NaN" in text or "Infinity" in text)
        and redact_with_parts(text, secrets) == text
    )


def scrub_text(text: str, secrets: Sequence[str]) -> str:
    if len(text) >= SHORTEST_KEY:
        text = redact_with_parts(text, secrets)
    return text if text.isascii() else text.encode(errors="replace").decode()


def _value(value: Any, secrets: Sequence[str], depth: int) -> Any:
    if isinstance(value, str):
        return scrub_text(value, secrets)
    if isinstance(value, dict | list) and not depth:
        return "[nested too deeply]"
    if isinstance(value, dict):
        return {
            _value(key, secrets, 0): _value(each, secrets, depth - 1) for key, each in value.items()
        }
    if isinstance(value, list):
        return [_value(each, secrets, depth - 1) for each in value]
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return value
