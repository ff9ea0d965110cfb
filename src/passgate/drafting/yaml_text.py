"""Write YAML that is pleasant to edit, and that passgate's loader reads back exactly."""

import io
import math
import re
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.nodes import Node
from ruamel.yaml.representer import SafeRepresenter

from passgate.host.json_text import as_text

_DEEPEST = 40
_LONGEST_INLINE = 70
_PLAIN = re.compile(r"(?!(?i:y|n|yes|no|on|off|true|false|null)$)[^\W\d_][\w ,.'!@/()-]*")
_BLOCK = re.compile(r"(?s)\S.*\n.*\S\n?")


class _Representer(SafeRepresenter):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def text(self, text: str) -> Node:
        style = None if _PLAIN.fullmatch(text) else '"'
        if style and text.replace("\n", "").isprintable():
            if "\n" not in text:
                style = "'" if '"' in text else style
            elif _BLOCK.fullmatch(text):
                style = "|"
        node: Node = self.represent_scalar("tag:yaml.org,2002:str", text, style)
        return node

    def mapping(self, data: dict[str, Any]) -> Node:
        node: Node = self.represent_mapping("tag:yaml.org,2002:map", data, _fits(data))
        return node


class _Block(dict[str, Any]):
    """A mapping that is never written on one line."""


def _fits(data: Any) -> bool:
    text = as_text(data)
    return len(text) <= _LONGEST_INLINE and "\\n" not in text


_Representer.add_representer(str, _Representer.text)
_Representer.add_representer(dict, _Representer.mapping)
_Representer.add_representer(_Block, _Representer.represent_dict)


def entry(key: str, value: Any) -> str:
    """One key of a task, with its value."""
    yaml, stream = YAML(typ="safe", pure=True), io.StringIO()
    yaml.Representer = _Representer
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.default_flow_style = False
    # The library can add or lose a space where it folds a long line.
    yaml.width = 10**9
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(_Block({key: value}), stream)
    return stream.getvalue()


def comment(text: str) -> str:
    return "".join(
        f"# {''.join(each if each.isprintable() else ' ' for each in line)}\n"
        for line in text.split("\n")
    )


def list_item(text: str) -> str:
    return "- " + re.sub(r"\n(?=[^\n])", "\n  ", text)


def carried(value: Any) -> Any:
    """The value, or its JSON text if a task file cannot hold it."""
    return value if _is_loadable(value, _DEEPEST) else as_text(value)


def _is_loadable(value: Any, depth: int) -> bool:
    if isinstance(value, dict):
        # The loader takes this key for a merge, even in quotes.
        return "<<" not in value and _is_loadable(list(value.values()), depth)
    if isinstance(value, list):
        return depth > 0 and all(_is_loadable(each, depth - 1) for each in value)
    return not isinstance(value, float) or math.isfinite(value)
