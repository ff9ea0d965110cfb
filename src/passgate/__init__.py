"""A regression gate for LLM agents."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from passgate.errors import PassgateError
    from passgate.gating.sequential import SequentialGate
    from passgate.records import Decision, Verdict
    from passgate.suite.config import GatePolicy

__all__ = ["Decision", "GatePolicy", "PassgateError", "SequentialGate", "Verdict"]

# Loaded on first use, so that starting the command does not pay for the statistics.
_HOMES = {
    "Decision": "passgate.records",
    "GatePolicy": "passgate.suite.config",
    "PassgateError": "passgate.errors",
    "SequentialGate": "passgate.gating.sequential",
    "Verdict": "passgate.records",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'passgate' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
