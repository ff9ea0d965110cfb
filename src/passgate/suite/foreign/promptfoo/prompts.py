"""A config's prompts, and the messages that each makes of a test's variables."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ruamel.yaml.error import YAMLError

from passgate.host.json_text import map_text, parse_json
from passgate.suite import yaml_core
from passgate.suite.foreign.promptfoo.nunjucks import as_json, names_in
from passgate.suite.foreign.promptfoo.parts import Part
from passgate.suite.foreign.promptfoo.reader import DATA, Reader, is_code, names_file
from passgate.suite.foreign.promptfoo.variables import Variables

_TEXT = (".txt", ".md", ".j2")
_ELSEWHERE = ("exec:", "portkey://", "langfuse://", "helicone://")
_SEPARATOR = re.compile(r"^[ \t]*---[ \t]*$", re.MULTILINE)


@dataclass(frozen=True)
class Prompt:
    template: Part
    label: str | None = None
    """Its label, its id or its file. An edit of its text leaves that alone."""
    aliases: tuple[str, ...] = ()
    """By which a test can choose it."""
    files: tuple[Path, ...] = ()

    def is_named(self, name: str) -> bool:
        start = name[:-1] if name.endswith("*") else f"{name}:"
        return any(each == name or each.startswith(start) for each in self.aliases)


class Chat(NamedTuple):
    system: str
    history: list[dict[str, str]]
    prompt: str
    names: frozenset[str]
    """The variables that the template asks for."""
    template: str


def prompts_in(reader: Reader) -> list[Prompt]:
    written = reader.config["prompts"]
    if written.value and isinstance(written.value, dict):
        entries = [e.having({"raw": raw, "label": e.value}) for raw, e in written.entries().items()]
    else:
        entries = list(written.each()) if written.value else [written.having("{{prompt}}")]
    return [prompt for entry in entries for prompt in _prompts(reader, entry)]


def _prompts(reader: Reader, entry: Part) -> Iterator[Prompt]:
    raw, names = entry, list[str]()
    if not isinstance(entry.value, str):
        raw = entry["raw"] or entry["id"]
        if not raw:
            raise entry.mistake("a prompt is text, or has `raw` or `id`; put a chat in a JSON file")
        names = [str(entry[key].value) for key in ("label", "id") if entry[key]]
    text = raw.expect(str)
    is_file = names_file(text) or (
        not re.search(r"\s|\{\{", text) and (is_code(text) or text.endswith((*_TEXT, *DATA, "*")))
    )
    if text.startswith(_ELSEWHERE) or (is_file and is_code(text)):
        raise raw.mistake(
            f"the prompt {text[:80]!r} comes from code or a service, which passgate does not ask "
            "as it loads; let the agent build it, and list '{{question}}' or the like here"
        )
    if not is_file:
        yield Prompt(raw, next(iter(names), None), (*names, text))
        return
    paths = reader.paths(raw)
    for path in paths:
        name = os.path.relpath(path, reader.config.path.parent)
        label = names[0] if names and len(paths) == 1 else name
        files = [path]
        for template in _templates(reader, path, raw, files):
            yield Prompt(Part(template, path), label, (*names, name), tuple(files))


def _templates(reader: Reader, path: Path, named: Part, files: list[Path]) -> list[str]:
    text = reader.text(path)
    if path.suffix == ".txt":
        return [each.strip() for each in _SEPARATOR.split(text) if each.strip()] or [""]
    if path.suffix == ".jsonl":
        return [line for line in text.split("\n") if line] or [""]
    if path.suffix in _TEXT:
        return [text]
    if path.suffix not in DATA:
        raise named.mistake(f"{path.name} is not read as a prompt; use text, JSON or YAML")

    def included(value: str) -> str:
        if not names_file(value):
            return value
        files.append(reader.paths(Part(value, path))[0])
        if is_code(value) or files[-1].suffix in DATA:
            raise Part(value, path).mistake(f"{value!r} is not read in a prompt; name a text file")
        reader.spend(named, len(reader.text(files[-1])))
        return reader.text(files[-1])

    # With tags around its messages, it is data only once it is filled.
    data = _json(text) if path.suffix == ".json" else _yaml(text)
    return [text if data is None else as_json(map_text(data, included))]


def chat_of(reader: Reader, template: Part, variables: Variables, test: Part) -> Chat:
    names = set[str]()

    def filled(text: str) -> str:
        names.update(needed := names_in(text))
        variables.require(needed)
        values = variables.values if is_json else variables.for_prompt(needed)
        return reader.render(template.having(text), values)

    # The texts in JSON are filled one by one, so that a quote in a variable cannot break it.
    if is_json := isinstance(data := _json(template.value), dict | list):
        text = as_json(data := map_text(data, filled), 2)
    else:
        text = filled(template.value)
        is_yaml = text.lstrip().startswith("- role:")
        data = _yaml(text) if is_yaml else _json(text)
        if data is None and (is_yaml or re.match(r'\s*\[\s*\{\s*"role"', text)):
            raise test.mistake(f"with these variables, the chat in {template.path} does not parse")
    if not (isinstance(data, list) and data and all(map(_is_message, data))):
        return Chat("", [], text, frozenset(names), template.value)
    messages = [_message(each, template) for each in data]
    system = []
    while messages and messages[0]["role"] in ("system", "developer"):
        system.append(messages.pop(0)["content"])
    roles = [each["role"] for each in messages]
    if roles[-1:] != ["user"] or not set(roles) <= {"user", "assistant"}:
        raise template.mistake(
            "a chat must be system messages, then those of the user and the assistant, and end "
            "with the user's"
        )
    *history, last = messages
    return Chat("\n\n".join(system), history, last["content"], frozenset(names), template.value)


def _is_message(value: Any) -> bool:
    return isinstance(value, dict) and "role" in value


def _message(written: dict[str, Any], template: Part) -> dict[str, str]:
    content = written.get("content")
    if isinstance(content, list) and all(isinstance(e, dict) and "text" in e for e in content):
        content = "\n".join(str(each["text"]) for each in content)
    if not isinstance(content, str) or "tool_calls" in written:
        raise template.mistake("a message of the chat holds more than text, and a task's cannot")
    return {"role": str(written["role"]), "content": content}


def _json(text: str) -> Any:
    with suppress(ValueError):
        return parse_json(text)


def _yaml(text: str) -> Any:
    with suppress(ValueError, YAMLError):
        return next((each.value for each in yaml_core.parse(text, foreign=True)), None)
