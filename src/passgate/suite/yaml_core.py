"""YAML 1.2's core schema, read into plain values that remember their lines.

The library parses. Values are made here, because its own also include dates, sets and bytes, come
without lines, and have no limit on what aliases expand to.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.cyaml import CParser  # type: ignore[attr-defined]
from ruamel.yaml.error import YAMLError

from passgate.host.files import MEGABYTE

DEPTH_LIMIT = 100
EXPANDED_LIMIT = 50 * MEGABYTE

_BYTES_FOR_A_VALUE = 50
_TEXT_TAGS = {"!", "tag:yaml.org,2002:str"}
_WORDS = {
    spelling: value
    for word, value in {"": None, "~": None, "null": None, "true": True, "false": False}.items()
    for spelling in (word, word.title(), word.upper())
}
_WHOLE = re.compile(r"-?(0|[1-9][0-9]{0,999})")
_CODE = re.compile(r"[-+]?[0-9]+|0o[0-7]+|0x[0-9a-fA-F]+")
"""Other whole numbers, which are as likely to be a postcode, a phone number or an address."""
_FRACTION = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_HASH_IN_TEXT = re.compile(r" #[^\s#]")
"""People put a space after the # of a comment, or two before it."""
# What both parsers accept, and read differently: to YAML 1.2 it is all text.
_READ_DIFFERENTLY = re.compile(r"[\[{,]\s*:|&[\w-]+[?:]|[\x85\u2028\u2029\ufeff]")


class YamlMistake(ValueError):
    def __init__(self, cause: str, line: int) -> None:
        super().__init__(cause)
        self.line = line


class _Spelt(float):
    """Where text is wanted, as in a flag, 3.10 must not become 3.1."""

    text: str

    def __str__(self) -> str:
        return self.text


@dataclass(slots=True)
class Node:
    value: Any
    line: int
    size: int = _BYTES_FOR_A_VALUE
    """With aliases expanded."""
    height: int = 0
    children: dict[Any, tuple[int, "Node"]] = field(default_factory=dict)
    """By key or index, each with the line at which its entry starts."""

    def add(self, key: Any, line: int, child: "Node") -> None:
        self.children[key] = line, child
        self.size += child.size + len(str(key))
        self.height = max(self.height, child.height + 1)
        if self.size > EXPANDED_LIMIT:
            limit = EXPANDED_LIMIT // MEGABYTE
            raise YamlMistake(
                f"with its aliases expanded, it is over the limit of {limit} MB", line
            )
        _check_depth(self.height, line)


def parse(text: str, *, foreign: bool = False) -> list[Node]:
    """The documents that hold anything. Raises YamlMistake or the library's YAMLError.

    A `foreign` file means what it does to its own tool, so nothing is refused as a likely slip.

    The speed limit in docs/figures.md needs the C parser, which is seven times as fast.
    But it follows YAML 1.1, which refuses `[tools.py:name]`.
    """
    if not _READ_DIFFERENTLY.search(text):
        try:
            return _Builder(iter(CParser(text).get_event, None), text, foreign).documents()
        except YAMLError:
            pass
    return _Builder(YAML(typ="safe", pure=True).parse(text), text, foreign).documents()


class _Builder:
    def __init__(self, stream: Iterator[Any], text: str, foreign: bool) -> None:
        self._events = stream
        self._scalar = _foreign_scalar if foreign else _scalar
        self._lines = text.split("\n") if not foreign and _HASH_IN_TEXT.search(text) else []
        self._anchors: dict[str, Node] = {}

    def documents(self) -> list[Node]:
        nodes = (self._node(each, 0) for each in self._events if isinstance(each, events.NodeEvent))
        return [node for node in nodes if node.value is not None]

    def _node(self, event: Any, depth: int) -> Node:
        line = _line(event)
        _check_depth(depth, line)
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self._anchors:
                cause = f"no anchor is named {event.anchor!r}; text that starts with * needs quotes"
                raise YamlMistake(cause, line)
            return self._anchors[event.anchor]
        if event.tag and not (event.tag in _TEXT_TAGS and isinstance(event, events.ScalarEvent)):
            cause = f"the tag {event.tag!r} is not read; text that starts with ! needs quotes"
            raise YamlMistake(cause, line)
        if isinstance(event, events.ScalarEvent):
            node = Node(self._scalar(event), line, _BYTES_FOR_A_VALUE + len(event.value))
            self._require_whole(event, node.value)
        elif isinstance(event, events.SequenceStartEvent):
            node = self._sequence(line, depth + 1)
        else:
            node = self._mapping(line, depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _require_whole(self, event: Any, value: Any) -> None:
        """YAML takes all from the # of `Order #1234` on for a comment."""
        end = event.end_mark
        if event.style or not isinstance(value, str | None) or end.line >= len(self._lines):
            return
        if _HASH_IN_TEXT.match(rest := self._lines[end.line][end.column :]):
            raise YamlMistake(
                f"{rest.strip()[:30]!r} would be dropped as a comment; put the whole text in "
                "quotes, or put a space after the # if it is a comment",
                end.line + 1,
            )

    def _entries(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), events.CollectionEndEvent):
            yield event

    def _sequence(self, line: int, depth: int) -> Node:
        node = Node([], line)
        for index, event in enumerate(self._entries()):
            child = self._node(event, depth)
            node.add(index, _line(event), child)
            node.value.append(child.value)
        return node

    def _mapping(self, line: int, depth: int) -> Node:
        node = Node({}, line)
        for event in self._entries():
            key, at = self._node(event, depth).value, _line(event)
            if isinstance(key, dict | list):
                raise YamlMistake("text that starts with { or [ needs quotes", at)
            if key in node.children:
                first = node.children[key][0]
                raise YamlMistake(f"the key {key!r} is repeated; it is already at line {first}", at)
            node.add(key, at, self._node(next(self._events), depth))
        if "<<" in node.children:
            _merge(node, *node.children.pop("<<"))
        node.value = {key: child.value for key, (_, child) in node.children.items()}
        return node


def _merge(node: Node, line: int, merged: Node) -> None:
    """`<<: *defaults` adds the keys that a mapping does not have itself."""
    is_list = isinstance(merged.value, list)
    for source in [child for _, child in merged.children.values()] if is_list else [merged]:
        if not isinstance(source.value, dict):
            raise YamlMistake("<< needs keys with values to merge, as in <<: *defaults", line)
        node.children = source.children | node.children


def _scalar(event: Any) -> Any:
    text = event.value
    if event.style or event.tag:
        # JSON writers escape an emoji as two halves, which the parser leaves apart.
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if text in _WORDS:
        return _WORDS[text]
    if _WHOLE.fullmatch(text):
        return int(text)
    if _CODE.fullmatch(text):
        cause = f"{text[:30]} would not stay as it is written; put it in quotes if it is text"
        raise YamlMistake(f"{cause}, or else write the plain number", _line(event))
    if _FRACTION.fullmatch(text):
        number = _Spelt(text)
        number.text = text
        return float(text) if repr(number) == text else number
    return float(text.replace(".", "")) if _NOT_FINITE.fullmatch(text) else text


def _foreign_scalar(event: Any) -> Any:
    """As JavaScript has it, where 007 and 7.0 are both 7."""
    text = event.value
    if not (event.style or event.tag) and _CODE.fullmatch(text) and len(text) < 1000:
        return int(text, 0 if text[:2] in ("0o", "0x") else 10)
    value = _scalar(event)
    if isinstance(value, float):
        return int(value) if value.is_integer() else float(value)
    return value


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _check_depth(depth: int, line: int) -> None:
    if depth > DEPTH_LIMIT:
        raise YamlMistake(f"it is nested more than {DEPTH_LIMIT} levels deep", line)
