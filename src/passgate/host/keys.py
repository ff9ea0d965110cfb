"""Take keys out of text."""

import base64
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from urllib.parse import unquote

REDACTED = "[redacted]"
SHORTEST_KEY = 8
"""Anything shorter is a placeholder for a server that needs no key, and may be a common word."""
_SHORTEST_PART = 16
_WORD = r"[A-Za-z0-9_.-]+"
_BLANKS = " \t\r\n"
_PIECE = re.compile(rf"{_WORD}|[{_BLANKS}]+|\\+|.")
_STRETCH = re.compile(rf"[{_BLANKS}\\]*(?:{_WORD}|.|\Z)")
"""Up to a point where it is certain how much of an escaped text has been matched."""
_ESCAPE = r"\\{1,16}"
"""Each further level of quoting doubles the backslashes."""

_IN_URL = re.compile(r"(://[\w.%+~-]{0,200}:)[^\s/\"']{1,200}(?=@)")
_LOGIN = re.compile(r"://[^\s/:@]*(?::(?P<password>\S*))?@")
_MYSQL_LOGIN = re.compile(r"^[\w.-]+:(?P<password>\S+)@(?=\w+\(|/)")
_ORACLE_LOGIN = re.compile(r"(?<=:thin:)\w+/(?P<password>\S+)@")
_SETTING = re.compile(
    r"(?i)(?<![a-z])[\w-]{0,40}?"
    # A key that is only words, as in `sort_key=created_at`, opens nothing.
    r"(?:password|passwd|pwd|secret|token|sig|signature|key(?!=(?-i:[a-z_]{1,15})(?![^\s;&])))"
    r"""["']? ?[=:] ?["'{]?(?P<password>(?<=")[^"]+|(?<=')[^']+|(?<=\{)[^}]+|[^\s;&"']+)"""
)
_CREDENTIALS = (_LOGIN, _MYSQL_LOGIN, _ORACLE_LOGIN, _SETTING)
_PLAIN_WORD = re.compile(r"[A-Z]?[a-z]{1,12}")

_guarded: ContextVar[tuple[str, ...]] = ContextVar("guarded", default=())


@contextmanager
def guarding(keys: Iterable[str]) -> Iterator[None]:
    """`conceal` removes these keys in this block, and in the tasks that start in it."""
    token = _guarded.set(tuple(sorted({*_guarded.get(), *keys}, key=len, reverse=True)))
    try:
        yield
    finally:
        _guarded.reset(token)


def conceal(text: str) -> str:
    """For whatever is about to cut text, as the stump of a key cannot be recognised afterwards."""
    return redact(text, _guarded.get())


def without_url_passwords(text: str) -> str:
    """For messages, which may quote an address that passgate was never told of."""
    return _IN_URL.sub(rf"\1{REDACTED}", text)


def credentials_in(value: str) -> Iterator[str]:
    """Those in an address or a connection string.

    A password such as `postgres` is taken only with what stands around it. Taking that word out of
    every reply would change how a replay is graded.
    """
    for found in (e for form in _CREDENTIALS for e in form.finditer(value)):
        password, whole = found["password"], found[0].removeprefix("://").removesuffix("@")
        if password is None:
            # A long name is a token, as in the addresses of git hosts and error trackers.
            yield from [whole] if len(whole) >= _SHORTEST_PART else []
            continue
        yield whole if len(whole) >= SHORTEST_KEY else found[0]
        if not _PLAIN_WORD.fullmatch(password) and value.count(password) == 1:
            yield from (password, unquote(password))


def redact(text: str, keys: Iterable[str]) -> str:
    """Also where a key has been escaped as JSON, Python or a URL does it, indented or in base64."""
    for key in keys:
        for pattern in _patterns(key):
            text = pattern.sub(REDACTED, text)
    return text


def redact_with_parts(text: str, keys: Sequence[str]) -> str:
    """For text in which another program may have cut a key, or put a prefix on its lines."""
    text = redact(text, keys)
    for key in keys:
        if key[:_SHORTEST_PART] in text or key[-_SHORTEST_PART:] in text:
            for length in range(len(key) - 1, _SHORTEST_PART - 1, -1):
                text = text.replace(key[:length], REDACTED).replace(key[-length:], REDACTED)
        if "\n" in key:
            text = redact(text, map(str.strip, key.splitlines()))
    return text


@lru_cache(maxsize=4096)
def _patterns(key: str) -> tuple[re.Pattern[str], ...]:
    if len(key) < SHORTEST_KEY:
        return ()
    return tuple(map(_spellings, dict.fromkeys([key, *_in_base64(key)])))


def _in_base64(key: str) -> Iterator[str]:
    """The characters that the key alone decides, at each of the three places where it can start."""
    data = key.encode(errors="replace")
    for lead in range(3):
        start, end = (lead * 4 + 2) // 3, (lead + len(data)) * 4 // 3
        for encode in (base64.b64encode, base64.urlsafe_b64encode):
            yield encode(bytes(lead) + data)[start:end].decode()


def _spellings(key: str) -> re.Pattern[str]:
    if re.fullmatch(_WORD, key):
        return re.compile(re.escape(key))
    # Without atomic groups, a near match of a key full of quotes would take exponential time.
    stretches = ("".join(map(_spelt, _PIECE.findall(each))) for each in _STRETCH.findall(key))
    return re.compile("".join(f"(?>{each})" for each in stretches))


def _spelt(piece: str) -> str:
    if re.fullmatch(_WORD, piece):
        return re.escape(piece)
    if piece[0] in _BLANKS:
        blank = rf"(?:[{_BLANKS}]|{_ESCAPE}[nrt]|%20|\+)"
        return f"(?:{blank}{{{len(piece)}}}|{blank}+)"
    if piece[0] == "\\":
        return rf"\\{{{len(piece)},{len(piece) * 16}}}"
    written = {piece, json.dumps(piece)[1:-1], ascii(piece)[1:-1], f"\\u{ord(piece):04x}"}
    written.add("".join(f"%{byte:02x}" for byte in piece.encode(errors="replace")))
    forms = (_ESCAPE.join(map(re.escape, each.split("\\"))) for each in sorted(written))
    return rf"(?:(?i:{'|'.join(forms)})|{_ESCAPE}{re.escape(piece)})"
