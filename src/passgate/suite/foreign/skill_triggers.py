"""skill-creator's lists of prompts that should, or should not, make the agent load a skill."""

import hashlib
from collections.abc import Iterator
from typing import Any

from passgate.suite.foreign.skill_evals import blame_at, hide_evals, listed, trigger_check
from passgate.suite.foreign.source import Format, Source, Translated

_LISTS = ("queries", "evals", "test_cases", "cases", "tests")


def _claims(data: Any) -> bool:
    entries = listed(data, _LISTS)[1]
    return any(isinstance(each, dict) and "should_trigger" in each for each in entries)


def _read(source: Source) -> Iterator[Translated]:
    hide_evals(source)
    at, entries = listed(source.document.data, _LISTS)
    for index, entry in enumerate(entries):
        blame = blame_at(source, [*at, index])
        query = entry.get("query", entry.get("prompt")) if isinstance(entry, dict) else None
        if not (isinstance(query, str) and query.strip()):
            raise blame([], "a trigger prompt needs text as its `query`")
        check = trigger_check(source, entry.get("should_trigger"), blame)
        # An entry has no id, and its place changes whenever one is added before it.
        start = "".join(filter(str.isprintable, " ".join(query.split())))[:40].strip()
        mark = hashlib.sha256(query.encode()).hexdigest()[:4]
        task = {
            "id": f"{check['name']}/trigger-{mark} {start}",
            "source": source.name(source.document.path),
            "prompt": query,
            # skill-creator too goes by the model's first reply.
            "stop_after": 1,
            "behavior": [check],
        }
        yield Translated(task, blame)


FORMAT = Format(
    "skill-creator's trigger prompts", ("**/*trigger*eval*.json", "**/evals/*trigger*.json", "**/evals/eval_set.json"), _claims, _read, is_of_skill=True
)
