"""Makes text from agents, models, tasks and files safe to show."""

import re

# Terminal controls, marks that reorder or break a line, and what UTF-8 or XML cannot hold.
_UNPRINTABLE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_LEADING_COLONS = re.compile(r"^([^\S\n]*):(?=:)", re.MULTILINE)
# Markdown parsers give up on a very long delimiter, and would then read the text as markup.
_LONG_BACKTICKS = re.compile(r"(`{10})`+")


def printable(text: str) -> str:
    """The text with plain line breaks, and with other control characters spelled out."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def for_log(text: str) -> str:
    """Printable text in which a CI runner finds no command: `##[`, or `::` starting a line."""
    return _LEADING_COLONS.sub(r"\1: ", printable(text)).replace("##[", "## [")


def one_line(text: str) -> str:
    return re.sub(r"[\n\t]+ *", " ", printable(text)).strip()


def abridge(text: str, limit: int) -> str:
    """At most `limit` characters. Both ends stay, since a cause often comes last."""
    if len(text) <= limit:
        return text
    tail = limit // 3
    return f"{text[: limit - tail - 1]}…{text[len(text) - tail :]}"


def code(text: str) -> str:
    """A Markdown code span. Escaping would not do: GitHub finds mentions in the rendered text.

    In a table cell, the caller must also escape each `|`.
    """
    text = _for_code(one_line(text)) or " "
    fence = _fence(text, 1)
    padding = " " if "`" in text else ""
    return f"{fence}{padding}{text}{padding}{fence}"


def diff_block(text: str) -> str:
    """A Markdown code block, in which the lines that start with `-` and `+` are colored."""
    text = _for_code(text)
    fence = _fence(text, 3)
    return f"{fence}diff\n{text}\n{fence}"


def _for_code(text: str) -> str:
    # An HTML comment could pose as the marker by which a sticky comment is found.
    return _LONG_BACKTICKS.sub(r"\1…", for_log(text).replace("<!--", "<! --"))


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])
