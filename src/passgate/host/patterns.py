"""Match a user's regular expression for a bounded time, which only the `regex` library can."""

import re

from passgate.errors import RunnerError

SECONDS = 5.0

_BRACE = re.compile(r"(\\N\{[^}]*\}|\\.|\{\d*,?\d*\})|\{", re.DOTALL)
"""To `re`, a brace that starts no repeat is itself. To `regex`, `a{d}` would be a fuzzy match."""


def finds(pattern: str, text: str) -> bool:
    """Raises RunnerError after `SECONDS` of processor time."""
    import regex

    plain = _BRACE.sub(lambda found: found[1] or r"\{", pattern)
    try:
        return regex.search(plain, text, timeout=SECONDS) is not None
    except (TimeoutError, MemoryError):
        cause = f"/{pattern}/ took over {SECONDS:g} s; look for a repeat inside a repeat"
        raise RunnerError(cause) from None
    except regex.error as error:  # `re` takes a misspelt class, as in `[[:digits:]]`, for text.
        raise RunnerError(f"/{pattern}/ is not a regular expression: {error}") from None
