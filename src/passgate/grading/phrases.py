"""Look for a phrase in prose or source code."""

import re
import unicodedata
from pathlib import Path

from passgate.host.files import MEGABYTE

SEARCH_LIMIT = MEGABYTE


def composed(text: str) -> str:
    """An accented letter can be written as one character or as two, and looks the same."""
    return unicodedata.normalize("NFC", text)


def plain(text: str) -> str:
    """Without letter case and spacing, which make no difference to a reader."""
    return " ".join(composed(text).casefold().split())


def mentions(text: str, phrase: str) -> bool:
    """As whole words, or as a whole number: 7 is not in 1.7."""
    text, phrase = plain(text), plain(phrase)
    if not phrase or phrase not in text:
        return False
    return re.search(rf"(?<!\w)(?<!\d\.){re.escape(phrase)}(?!\w|\.\d)", text) is not None


def readable_text(path: Path) -> str:
    """The start of a file; nothing for a pipe or a broken link."""
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        return file.read(SEARCH_LIMIT).decode(errors="replace")
