"""The templates, which write all of the HTML."""

import json
import re
from base64 import b64encode
from functools import cache
from hashlib import sha256

from jinja2 import Environment, PackageLoader, StrictUndefined

from passgate.records.wording import amount, count
from passgate.reporting.as_text import excerpt_text, plain
from passgate.reporting.page.data import CUT, shown

MOST_ROWS = 200
"""Of a list outside the table of tasks, which has pages."""
_ENDS_A_SCRIPT = re.compile(r"<(?=/script|!--)", re.IGNORECASE)
_LOG_COMMAND = re.compile(r"^([^\S\n]*):(?=:)", re.MULTILINE)


@cache
def jinja() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        auto_reload=False,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"plain": plain, "excerpt": excerpt_text, "shown": shown}
    environment.filters |= {"amount": amount, "counted": count, "kind": _kind}
    environment.filters |= {"digest": _digest, "script_json": _script_json}
    environment.globals |= {"most_rows": MOST_ROWS, "cut": CUT}
    return environment


def drawn(macro: str, *values: object) -> str:
    """The HTML that the macro of this name, in the template of this name, makes of the values."""
    return str(getattr(jinja().get_template(f"{macro}.html").module, macro)(*values))


def harmless_in_a_log(html: str) -> str:
    """The same page, in which a CI runner finds no command: `##[`, or `::` starting a line."""
    return _LOG_COMMAND.sub(r"\1&#58;", html.replace(CUT, "")).replace("##[", "##&#91;")


def _script_json(value: object) -> str:
    """Jinja's `tojson` spells out every angle bracket, which would double the size of HTML."""
    text = json.dumps(value, separators=(",", ":"))
    return _ENDS_A_SCRIPT.sub(r"\\u003c", text).replace("##[", r"##\u005b")


def _kind(value: object) -> str:
    return type(value).__name__


def _digest(source: str) -> str:
    """How a content security policy names the one inline script or style that it allows."""
    return "sha256-" + b64encode(sha256(source.encode()).digest()).decode()
