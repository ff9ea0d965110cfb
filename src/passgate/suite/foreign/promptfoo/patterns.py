"""From JavaScript's regular expressions, without flags, to Python's."""

import re

_ESCAPE = r"\\(?:k<\w+>|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|c[A-Za-z]|.)"
_TOKEN = re.compile(rf"{_ESCAPE}|\[(?:\\.|[^\]\\])*+\]|\(\?<(?![=!])|\{{,|\$", re.DOTALL)
_IN_CLASS = re.compile(rf"{_ESCAPE}|[\[&|~]", re.DOTALL)
_FOREIGN = re.compile(r"\(\?(?:[a-zA-Z]+\)|P|>|#)|[*+?}]\+")
_TOKENS = {"$": r"\Z", "(?<": "(?P<", "{,": r"\{,", "[]": "(?!)", "[^]": r"[\s\S]"}
_ASCII = {r"\d": "0-9", r"\w": "A-Za-z0-9_"}
_NOT_ASCII = {r"\D": r"\x00-/:-\U0010ffff", r"\W": r"\x00-/:-@\[-^`{-\U0010ffff"}


def python_pattern(pattern: str) -> str:
    """Raises ValueError for what only Python would accept."""
    if found := _FOREIGN.search(_TOKEN.sub("_", pattern)):
        raise ValueError(f"JavaScript has no {found[0]!r}, so promptfoo fails every answer")
    return _TOKEN.sub(_token, pattern)


def _token(found: re.Match[str]) -> str:
    token = found[0]
    if token in _TOKENS:
        return _TOKENS[token]
    if token.startswith("["):
        return f"[{_IN_CLASS.sub(lambda inner: _member(inner[0]), token[1:-1])}]"
    if token.lower() in _ASCII or token in (r"\b", r"\B"):
        return f"(?a:{token})"
    return f"(?P={token[3:-1]})" if token.startswith(r"\k<") else _member(token)


def _member(token: str) -> str:
    if len(token) == 1:
        return "\\" + token
    if len(token) == 3:
        return re.escape(chr(ord(token[2]) % 32))
    if token in _ASCII | _NOT_ASCII:
        return (_ASCII | _NOT_ASCII)[token]
    # A letter that has no meaning after a backslash stands for itself, as in \A or \p.
    return (
        token[1] if len(token) == 2 and token[1].isalpha() and token[1] not in "bfnrtvsS" else token
    )
