"""Tell from an exception's name that a model's provider failed, and not the agent."""

import re

from passgate.models.faults import says_spent

_CLIENT = re.compile(
    r"(com\.)?(openai|anthropic|litellm|groq|mistralai|cohere|pydantic_ai|langchain_\w+|botocore"
    r"|google\.(genai|api_core))\."
)
_OF_CLIENTS_ONLY = re.compile(r"RateLimitError|API(Connection|(Connection)?Timeout)Error")
"""These count without a module, which JavaScript's errors lack."""
_OUTAGE = re.compile(
    r"(RateLimit|API(Connection|Timeout)|Timeout|InternalServer|Server|ServiceUnavailable"
    r"|Overloaded|Authentication|Unauthorized|PermissionDenied|BudgetExceeded|ResourceExhausted"
    r"|Throttling)(Error|Exception)?"
)
_STATUS = re.compile(r"\s*((Error code|status_code): )?(40[1238]|429|5\d\d)\b")
_OVERLOADED = re.compile(r"\bOverloaded\b|\boverloaded_error\b")
"""An error inside a stream has no status."""


def is_outage(kind: str, message: str) -> bool:
    """`kind` is the type of what was raised. A message alone can quote anything."""
    module, _, name = kind.rpartition(".")
    if not module:
        return bool(_OF_CLIENTS_ONLY.fullmatch(name))
    said = _STATUS.match(message) or _OVERLOADED.search(message) or says_spent(message)
    return bool(_CLIENT.match(kind) and (_OUTAGE.fullmatch(name) or said))
