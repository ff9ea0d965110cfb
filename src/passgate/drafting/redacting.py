"""Keep keys out of a draft, which is meant to be committed."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from passgate.host.keys import REDACTED, SHORTEST_KEY, redact_with_parts, without_url_passwords

_VARIABLE = re.compile(r"(?i)(^|_)((API)?KEY|TOKEN|SECRET|PASSWORD)(_\d+)?$")
_NAME = (
    r"(?i:(?:api|secret|access|private)[_-]?key|secret|passw(?:or)?d"
    r"|(?:access|auth|api|refresh|session)[_-]?token|(?<![\w-])token)"
)
_TOKEN = r"(?=[\w.~+/-]{0,200}\d)[\w.~+/-]{16,}=*"
_FIELD = re.compile(rf"{_NAME}$")
_SHAPES = re.compile(
    # JSON inside text spells a line break with a letter, which must not hide the key after it.
    r"(?:(?<![\w-])|(?<=\\[nrt]))(?:"
    r"(?:sk|xai|pplx|glpat|xox[abeprs])-(?=[\w-]{0,200}[\dA-Z])[\w-]{20,}"
    r"|(?:gh[pousr]|github_pat|gsk|hf|[sr]k_live|[sr]k_test)_(?=\w{0,200}[\dA-Z])\w{20,}"
    r"|AIza[\w-]{30,}|(?:AKIA|ASIA)[A-Z\d]{16}\b|eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]*)"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[\w\s+/=\\]*(?:-----END [A-Z ]{0,40}-----)?",
    re.ASCII,
)
_LABELLED = re.compile(
    rf"""((?i:Bearer|Authorization: Basic) |{_NAME}[\\"' ]{{0,4}}[:=][\\"' ]{{0,4}}){_TOKEN}""",
    re.ASCII,
)


class Redactor:
    def __init__(self, environ: Mapping[str, str], known: Iterable[str]) -> None:
        values = {value.strip() for name, value in environ.items() if _VARIABLE.search(name)}
        keys = (key for key in {*values, *known} if len(key) >= SHORTEST_KEY)
        self._keys = sorted(keys, key=len, reverse=True)
        self.found = False

    def text(self, text: str) -> str:
        clean = _SHAPES.sub(REDACTED, redact_with_parts(text, self._keys))
        clean = without_url_passwords(_LABELLED.sub(rf"\1{REDACTED}", clean))
        self.found |= clean != text
        # Half of an emoji, which JavaScript can leave, has no UTF-8 form.
        return clean.encode(errors="replace").decode()

    def value(self, value: Any, name: str = "") -> Any:
        if isinstance(value, dict):
            return {self.text(key): self.value(each, key) for key, each in value.items()}
        if isinstance(value, list):
            return [self.value(each, name) for each in value]
        if isinstance(value, str) and _FIELD.search(name) and re.fullmatch(_TOKEN, value):
            self.found = True
            return REDACTED
        return self.text(value) if isinstance(value, str) else value
