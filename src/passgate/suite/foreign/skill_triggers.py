"""skill-creator's lists of prompts that should, or should not, make the agent load a skill."""

import hashlib
import unicodedata
from collections.abc import Iterator
from typing import Any

from passgate.suite.documents import Place
from passgate.suite.foreign.skill_evals import (
    blame_at,
    hide_evals,
    listed,
    skill_name,
    trigger_check,
)
from passgate.suite.foreign.source import Format, Source, Translated
from passgate.suite.skills import tested_skill

_LISTS = ("queries", "evals", "test_cases", "cases", "tests")


def _entries(data: Any) -> Iterator[tuple[Place, Any]]:
    """Some files have one list of each kind."""
    at, entries = listed(data, _LISTS)
    yield from (([*at, index], each) for index, each in enumerate(entries))
    for key in ("should_trigger", "should_not_trigger") if isinstance(data, dict) else ():
        for index, each in enumerate(listed(data, (key,))[1]):
            entry = each if isinstance(each, dict) else {"query": each}
            yield [key, index], entry | {"should_trigger": key == "should_trigger"}


def _claims(data: Any) -> bool:
    return any(isinstance(each, dict) and "should_trigger" in each for _, each in _entries(data))


def _read(source: Source) -> Iterator[Translated]:
    hide_evals(source)
    skill, name = skill_name(source), source.name(source.document.path)
    # A lone skill can be renamed without a move of its tests, which then keep their ids.
    is_lone = (folder := tested_skill(source.document.path)) and source.root.is_relative_to(folder)
    lead = "" if is_lone else f"{skill}/"
    for place, entry in _entries(source.document.data):
        blame = blame_at(source, place)
        query = entry.get("query", entry.get("prompt")) if isinstance(entry, dict) else None
        if not (isinstance(query, str) and query.strip()):
            raise blame([], "a trigger prompt needs text as its `query`")
        check = trigger_check(skill, entry.get("should_trigger"), blame)
        # An entry has no id, and its place changes whenever one is added before it.
        words = unicodedata.normalize("NFC", " ".join(query.split()))
        start = "".join(filter(str.isprintable, words))[:40].strip()
        mark = hashlib.sha256(words.encode()).hexdigest()[:6]
        task = {
            "id": f"{lead}trigger-{mark} {start}",
            "source": name,
            "prompt": query,
            # skill-creator too goes by the model's first reply.
            "stop_after": 1,
            "behavior": [check],
        }
        yield Translated(task, blame)


FORMAT = Format(
    "skill-creator's trigger prompts",
    ("**/*trigger*eval*.json", "**/evals/*trigger*.json", "**/evals/eval_set.json"),
    _claims,
    _read,
    is_of_skill=True,
)
