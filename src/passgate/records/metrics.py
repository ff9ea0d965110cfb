"""The names under which a trial's numbers are compared."""

import re
from collections.abc import Mapping
from types import MappingProxyType

SPENDING = ("cost", "tokens", "seconds", "tool_calls")
"""These are the agent's own, and worse when higher. Any other name is a score's."""
LARGEST = 10**15
"""Of a value, so that no sum or mean of them can overflow."""
NAME = r"^\w[\w .:/-]*$"
"""Of a score or a slice. Such a name is safe in a verdict's sentences."""
NAME_LIMIT = 64
"""Not a count in the pattern, which would then take 7 MB to compile."""

Values = Mapping[str, float]
"""One trial's, by name. Those that are unknown are left out."""
NO_VALUES: Values = MappingProxyType({})


def worse_sign(name: str) -> int:
    """1 if the metric is worse when higher, and -1 if when lower."""
    return 1 if name in SPENDING else -1


def score_name(text: str) -> str:
    """For a score that another tool named."""
    name = re.sub(r"^\W|[^\w .:/-]", "_", text.strip())[:NAME_LIMIT] or "score"
    return f"{name}_score" if name in SPENDING else name
