"""skill-creator's `evals/evals.json`: prompts with input files, and expectations for a judge.

A model writes these files and a model reads them, so their keys vary. The usual other names count.
"""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from passgate.errors import InputError
from passgate.host.files import walk
from passgate.host.links import plain
from passgate.suite.documents import Blame, Place
from passgate.suite.foreign.source import Format, Source, Translated
from passgate.suite.skills import SKILL, Skill, tested_skill

_LISTS = ("evals", "test_cases", "cases", "tests", "scenarios")
_PROMPTS = ("prompt", "query", "input")
_EXPECTATIONS = ("expectations", "assertions", "expected_behavior")
_OUTPUTS = ("expected_output", "expected")
_STATEMENTS = ("text", "description", "assertion")
_LABELS = ("id", "name", "eval_name", "title", "description", "category", "difficulty", "notes")
_KNOWN = {*_PROMPTS, *_EXPECTATIONS, *_OUTPUTS, *_LABELS, "files", "should_trigger", "tags"}


def listed(data: Any, keys: tuple[str, ...]) -> tuple[Place, list[Any]]:
    """The file's list of tests, with its place."""
    if isinstance(data, dict):
        key = next((each for each in keys if isinstance(data.get(each), list)), None)
        return ([key], data[key]) if key else ([], [])
    return [], data if isinstance(data, list) else []


def skill_name(source: Source) -> str | None:
    if folder := tested_skill(source.document.path):
        skill = Skill.at(folder, source.root)
        if source.root.is_relative_to(folder) and not skill.own_name:
            cause = "its front matter gives no `name`, so its tests cannot tell which skill it is"
            raise InputError(os.path.relpath(folder / SKILL), cause, 1)
        return skill.name
    data = source.document.data
    name = data.get("skill_name") if isinstance(data, dict) else None
    return name.strip() or None if isinstance(name, str) else None


def trigger_check(skill: str | None, should: Any, blame: Blame) -> dict[str, Any]:
    if not isinstance(should, bool):
        raise blame(["should_trigger"], "should_trigger must be true or false")
    if not skill:
        cause = "nothing says which skill is to trigger; keep this file in that skill's folder"
        raise blame(["should_trigger"], cause)
    return {"type": "skill_used" if should else "not_skill_used", "name": skill}


def blame_at(source: Source, entry: Place) -> Blame:
    return lambda place, cause: source.document.mistake([*entry, *place], cause)


def hide_evals(source: Source) -> None:
    """What lies beside the file, such as a reference solution, is no part of the skill."""
    folder = source.document.path.resolve().parent
    if folder.name == "evals" and not source.root.is_relative_to(folder):
        source.private.update(path for _, path in walk(folder))


def _claims(data: Any) -> bool:
    at, entries = listed(data, _LISTS)
    keys = {key for each in entries if isinstance(each, dict) for key in each}
    is_promptfoos_too = at in (["tests"], ["scenarios"])
    if is_promptfoos_too and not data.keys().isdisjoint(["prompts", "providers"]):
        return False
    if not keys.isdisjoint([*_EXPECTATIONS, *_OUTPUTS]):
        return True
    return "should_trigger" not in keys and (
        "prompt" in keys or (bool(at) and not is_promptfoos_too)
    )


def _read(source: Source) -> Iterator[Translated]:
    hide_evals(source)
    at, entries = listed(source.document.data, _LISTS)
    skill = skill_name(source)
    for index, entry in enumerate(entries):
        blame = blame_at(source, [*at, index])
        if not isinstance(entry, dict):
            raise blame([], "an eval needs keys with values, such as `prompt`")
        prompt = next((entry[key] for key in _PROMPTS if key in entry), None)
        if not (isinstance(prompt, str) and prompt.strip()):
            raise blame([], "an eval needs text as its `prompt`")
        task = {
            "id": f"{skill or 'eval'}/{entry.get('id', entry.get('name', index + 1))}",
            "source": source.name(source.document.path),
            "outcome": [
                {"type": "judge", "rubric": each, "show_calls": True} for each in _rubrics(entry)
            ],
        }
        # skill-creator does not define these, and so does nothing with them.
        unknown = sorted(str(key) for key in entry if key not in _KNOWN and entry[key])
        if "should_trigger" in entry:
            task["behavior"] = [trigger_check(skill, entry["should_trigger"], blame)]
        elif not task["outcome"]:
            raise blame([], "the eval has no `expectations` and no `expected_output` to judge by")
        inputs = _inputs(source, prompt, entry.get("files") or [], blame)
        task["skipped"] = [*unknown, *inputs.pop("skipped")]
        yield Translated(task | inputs, blame)


def _rubrics(entry: dict[str, Any]) -> list[str]:
    """skill-creator grades only the expectations. A first draft of its file has none yet."""
    found = [entry[key] for key in _EXPECTATIONS if entry.get(key)]
    each = [one for own in found for one in (own if isinstance(own, list) else [own])]
    if each or not (output := next(filter(None, map(entry.get, _OUTPUTS)), None)):
        return list(map(_statement, each))
    return [f"The result is this: {_statement(output)}"]


def _statement(expectation: Any) -> str:
    if isinstance(expectation, dict):
        rest = {key: each for key, each in expectation.items() if key not in ("id", "name")}
        if len(rest) == 1 and rest.keys() <= set(_STATEMENTS):
            (expectation,) = rest.values()
    if isinstance(expectation, str):
        return expectation
    return f"This assertion holds: {json.dumps(expectation, ensure_ascii=False)}"


def _inputs(source: Source, prompt: str, names: Any, blame: Blame) -> dict[str, Any]:
    """The agent is told of the files, as skill-creator tells it."""
    file = source.document.path.resolve()
    copies, files, missing = {}, {}, []
    for index, name in enumerate(names if isinstance(names, list) else [names]):
        if isinstance(name, dict) and isinstance(name.get("content"), str):
            files[str(name.get("path") or name.get("name"))] = name["content"]
            continue
        name = name.get("path") if isinstance(name, dict) else name
        if not isinstance(name, str):
            raise blame(["files", index], "an entry of `files` must be a file's path")
        if not (path := _input(name, file, source.root, source.top)):
            if "files" in source.skip:
                missing.append(name)
                continue
            cause = f"there is no input file {name!r} in the skill's folder; add it, or go without"
            raise blame(["files", index], f"{cause} by `skip: [files]`")
        if file.is_relative_to(path):
            raise blame(["files", index], f"{name!r} holds the evals, which the agent must not see")
        copies[re.sub(r"^(\.\./)+", "", str(plain(Path(name))))] = source.name(path)
    if unnamed := [place for place in (*copies, *files, *missing) if place not in prompt]:
        prompt += f"\n\nInput files: {', '.join(unnamed)}"
    return {
        "prompt": prompt,
        "copies": copies,
        "files": files,
        "skipped": ["files"] * bool(missing),
    }


def _input(name: str, file: Path, root: Path, top: Path) -> Path | None:
    if Path(name).is_absolute() or "\0" in name or len(name) > 255:
        return None
    folders = (tested_skill(file) or file.parent.parent, file.parent, root)
    # A path may start with the name that the folder had on its author's machine.
    paths = (plain(e / own) for own in (name, name.partition("/")[2]) if own for e in folders)
    return next((path for path in paths if path.is_relative_to(top) and path.exists()), None)


FORMAT = Format("skill-creator's evals", ("**/evals/evals.json",), _claims, _read, is_of_skill=True)
