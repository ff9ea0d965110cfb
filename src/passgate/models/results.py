"""Read a tool's result as agent frameworks put it on the wire."""

import ast
import re
import warnings
from contextlib import suppress
from typing import Any

from passgate.models.wire import Result, as_value, dump, parse, text_of

_LITERAL_LIMIT = 100_000
_ERROR_START = re.compile(
    r"\s*((?i:[\w.]*(error|exception)[:(]|error (executing|calling|invoking)|an error occurred"
    r"|traceback \(|invalid input for tool )"
    # Node's system errors, which the Vercel AI SDK sends as they are.
    r"|E(NOENT|ACCES|PERM|EXIST|ISDIR|NOTDIR|NOTEMPTY|INVAL|MFILE|NOSPC|ROFS|PIPE): "
    r"|(connect|getaddrinfo|read|write|spawn \S+) E[A-Z_]{4,}\b|fetch failed$)"
)
_ERROR_ENDS = ("Fix the errors and try again.", "Please fix your mistakes.")
"""What pydantic-ai and LangChain put after an error."""


def read_result(call_id: Any, content: Any, is_error: bool | None = None) -> Result:
    """Without the format's own flag, an error is recognised by how the result looks."""
    text = text_of(content)
    value = _value(text)
    if is_error is None and isinstance(value, dict):
        is_error = any(value.get(key) for key in ("error", "is_error", "isError"))
    elif is_error is None:
        said = value if isinstance(value, str) else text
        is_error = bool(_ERROR_START.match(said)) or said.rstrip().endswith(_ERROR_ENDS)
    return Result(str(call_id or ""), text, value, is_error)


def _value(text: str) -> Any:
    """The OpenAI Agents SDK sends a dict or a list as Python prints it."""
    value = as_value(text)
    if value is text and text.startswith(("{", "[")) and len(text) <= _LITERAL_LIMIT:
        unreadable = (SyntaxError, ValueError, TypeError, MemoryError, RecursionError)
        with suppress(*unreadable), warnings.catch_warnings(action="ignore"):
            return parse(dump(ast.literal_eval(text)))
    return value
