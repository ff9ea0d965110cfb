"""From promptfoo's assertions to checks."""

import ast
import csv
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from ruamel.yaml.error import YAMLError

from passgate.suite import yaml_core
from passgate.suite.foreign.promptfoo.nunjucks import as_json, as_text
from passgate.suite.foreign.promptfoo.parts import Part
from passgate.suite.foreign.promptfoo.patterns import python_pattern
from passgate.suite.foreign.promptfoo.reader import DATA, FILE, Reader, is_code, names_file

Check = dict[str, Any]

UNWEIGHTED = "assertions of weight 0"
_UNREAD = re.compile(
    r"javascript|ruby|webhook|similar(:\w+)?|classifier|moderation|guardrails|pi|levenshtein"
    r"|bleu|gleu|meteor|rouge-[lns]|perplexity(-score)?|(is|contains)-(html|sql|xml)|is-refusal"
    r"|is-valid-[a-z-]+-call|context-re(call|levance)|conversation-relevance|finish-reason"
    r"|(agent|search)-rubric|tool-call-f1|skill-used|trace-(error-spans|span-\w+)|trajectory:.+"
)
"""promptfoo's other types. In a CSV cell, they tell an assertion from an expected answer."""
_DRAFT_7 = "http://json-schema.org/draft-07/schema#"
_BEYOND_JSON_SCHEMA = re.compile(r'"format":"|"nullable":true')


class Weighted(NamedTuple):
    check: Check
    weight: float
    part: Part


@dataclass(frozen=True)
class _Assertion:
    """Its methods raise ValueError for what cannot be translated."""

    reader: Reader
    part: Part
    kind: str
    context: Mapping[str, Any]

    @property
    def threshold(self) -> float | None:
        return self.part["threshold"].expect(float) if self.part["threshold"] else None

    def value(self) -> Any:
        written = self.part["value"]
        if isinstance(written.value, list):
            return [self._filled(each) for each in written.each()]
        return self._filled(written)

    def text(self) -> str:
        value = self.value()
        if type(value) not in (str, int, float) or value == "":
            raise ValueError("it needs text as its `value`")
        return as_text(value)

    def _filled(self, written: Part) -> Any:
        reader, value = self.reader, written.value
        if not isinstance(value, str):
            return value
        if value.startswith("package:") or (names_file(value) and is_code(value)):
            raise ValueError("its value is made by code")
        if not names_file(value):
            return reader.render(written, self.context["vars"])
        path = reader.hide(reader.paths(written)[0])
        if path.suffix in DATA:
            return reader.data(path).value
        # promptfoo reads such a file earlier, and fills it, if a file of tests names it.
        if written.document and written.path != reader.config.path:
            return reader.render(Part(reader.text(path), path), self.context["vars"])
        reader.spend(written, len(reader.text(path)))
        return reader.text(path).strip()


def _equals(assertion: _Assertion) -> Check:
    value = assertion.value()
    if "value" not in assertion.part.value:
        raise ValueError("it needs a `value`")
    if value is None or isinstance(value, dict | list):
        return {"type": "json", "value": value}
    return {"type": "equals", "value": as_text(value)}


def _contains(assertion: _Assertion) -> Check:
    kind, _, many = assertion.kind.partition("-")
    values = assertion.value() if many else [assertion.text()]
    if isinstance(values, str):
        cells = next(csv.reader([values.replace("\n", " ")], skipinitialspace=True), [])
        values = [cell.strip() for cell in cells if cell.strip()]
    if not (isinstance(values, list) and values):
        raise ValueError("it needs a list as its `value`")
    folded = {"ignore_case": True} if kind == "icontains" else {}
    checks = [{"type": "contains", "value": as_text(each)} | folded for each in values]
    if not all(check["value"] for check in checks):
        raise ValueError("one of its values is empty, and every answer holds that")
    if len(checks) == 1:
        return checks[0]
    return {"type": "group", "checks": checks, "needs": many, "as_one": True}


def _json(assertion: _Assertion) -> Check:
    schema = assertion.value() or {}
    if isinstance(schema, str):
        schema = next((each.value for each in yaml_core.parse(schema, foreign=True)), {})
    if not isinstance(schema, dict):
        raise ValueError("its `value` must be a JSON Schema")
    if found := _BEYOND_JSON_SCHEMA.search(as_json(schema)):
        raise ValueError(f"passgate does not enforce a schema's {found[0].partition(':')[0]}")
    anywhere = {"anywhere": True} if assertion.kind == "contains-json" else {}
    return {"type": "json_schema", "schema": schema and {"$schema": _DRAFT_7} | schema} | anywhere


def _word_count(assertion: _Assertion) -> Check:
    value = assertion.value()
    ends = [value.get("min", 0), value.get("max", "")] if isinstance(value, dict) else [value] * 2
    if not re.fullmatch(r"\d+,\d*", span := ",".join(map(as_text, ends))):
        raise ValueError("its `value` must be a whole number, or have `min` or `max`")
    return {"type": "regex", "value": rf"\A(?:\S++\s*+){{{span}}}\Z"}


def _spending(assertion: _Assertion) -> Check:
    if (most := assertion.threshold) is None:
        raise ValueError("it needs a `threshold`")
    return {"type": "spends"} | (
        {"cost": most} if assertion.kind == "cost" else {"seconds": most / 1000}
    )


def _python(assertion: _Assertion) -> Check:
    written, reader = assertion.part["value"], assertion.reader
    check: Check = {"type": "assertion", "threshold": assertion.threshold}
    config = {"config": assertion.part["config"].value} if assertion.part["config"] else {}
    check["context"] = {**assertion.context, **config}
    if names_file(written.value) and is_code(written.value):
        file, _, name = written.value.removeprefix(FILE).partition(":")
        path = reader.hide(reader.paths(written.having(file))[0])
        return check | {"function": f"{reader.name(path)}:{name or 'get_assert'}"}
    code = assertion.text()
    # Or else an edit of any variable would be an edit of the check.
    if "context" not in code:
        del check["context"]
    body = code if "\n" in code else f"return {code}"
    # The first line may be indented, as long as the others are too.
    indented = "".join(f"    {line}\n" for line in body.split("\n"))
    try:
        ast.parse(code := f"def main(output, context):\n{indented}")
    except (SyntaxError, RecursionError, MemoryError) as error:
        raise ValueError(f"its code does not parse: {error}") from error
    return check | {"code": f"import json\n{code}"}


def _judged(assertion: _Assertion) -> Check:
    kind, given = assertion.kind.removeprefix("model-graded-"), assertion.context["vars"]
    value = assertion.value()
    if kind == "context-faithfulness":
        value = given.get("context")
    elif kind == "answer-relevance":
        value = given.get("query") or "the task"
    if not value:
        raise ValueError(f"it needs a {'variable `context`' if 'context' in kind else '`value`'}")
    is_texts = isinstance(value, list) and all(isinstance(each, str) for each in value)
    text = "\n".join(value) if is_texts else value if isinstance(value, str) else as_json(value)
    check: Check = {"type": "judge", "rubric": _RUBRICS[kind] + text.strip()}
    if (share := assertion.threshold) and kind not in ("factuality", "closedqa"):
        if share > 1:
            raise ValueError("its `threshold` must lie between 0 and 1")
        # The judge gives whole numbers from 1 to 5. A rubric must pass as well as reach its score.
        check["threshold"] = max(int(1.5 + 4 * share), 3 if kind == "llm-rubric" else 2)
    return check


_RUBRICS = {
    "llm-rubric": "",
    "g-eval": "",
    "closedqa": "The response meets this criterion: ",
    "factuality": "The response may say more or less than this reference, but no fact in it "
    "disagrees with the reference: ",
    "answer-relevance": "The response keeps to the point of this question, and answers it: ",
    "context-faithfulness": "Every claim in the response follows from this context: ",
}
_JUDGED = {*_RUBRICS, "model-graded-closedqa", "model-graded-factuality"} - {"closedqa"}
_TYPES: dict[str, Callable[[_Assertion], Check]] = {
    "equals": _equals,
    **{f"{i}contains{many}": _contains for i in ("", "i") for many in ("", "-any", "-all")},
    "starts-with": lambda each: {"type": "regex", "value": rf"\A{re.escape(each.text())}"},
    "regex": lambda each: {"type": "regex", "value": python_pattern(each.text())},
    "is-json": _json,
    "contains-json": _json,
    "word-count": _word_count,
    "latency": _spending,
    "cost": _spending,
    "python": _python,
    **dict.fromkeys(_JUDGED, _judged),
}


def is_type(name: str) -> bool:
    kind = name.removeprefix("not-")
    return kind in _TYPES or bool(_UNREAD.fullmatch(kind))


@dataclass(frozen=True)
class Translator:
    """Of one test's assertions."""

    reader: Reader
    context: Mapping[str, Any]
    """What a Python assertion is told of the test. It has the `vars`."""
    rubric_prompt: Part
    skipped: set[str]

    def checks(self, parts: Iterable[Part], threshold: Part) -> list[Weighted]:
        """Those that must all hold. With a threshold that is one, which weighs the others."""
        found = [each for part in parts if (each := self._weighted(part))]
        if not (threshold and found):
            return found
        least = threshold.expect(float)
        if least <= 0 or not any(each.weight for each in found):
            self.skipped.add("assertions that cannot fail their threshold")
            return []
        return [Weighted(_group(found) | {"needs": least}, 1, threshold)]

    def _weighted(self, part: Part) -> Weighted | None:
        written, weight = part["type"].expect(str), part["weight"].expect(float, 1)
        kind = written.removeprefix("not-")
        if skipped := self.reader.source.skip & {written, kind}:
            self.skipped.update(skipped)
            return None
        if written == "assert-set":
            return self._set(part, weight)
        if weight == 0:
            self.skipped.add(UNWEIGHTED)
            return None
        if not (check := self._check(part, kind)):
            return None
        self.reader.spend(part, len(as_json(check)))
        return Weighted(check | ({} if kind == written else {"not": True}), weight, part)

    def _set(self, part: Part, weight: float) -> Weighted | None:
        members = list(self.reader.listed(part["assert"]))
        if inner := next((each for each in members if each["type"].value == "assert-set"), None):
            raise inner.mistake("promptfoo allows no assert-set inside another")
        if not (found := self.checks(members, part["threshold"])):
            return None
        return Weighted(found[0].check if part["threshold"] else _group(found), weight, part)

    def _check(self, part: Part, kind: str) -> Check | None:
        reader, skipped = self.reader, self.skipped
        if kind not in _TYPES:
            is_known = is_type(kind) or kind.startswith(("promptfoo:", "select-best", "max-score"))
            who = "passgate cannot run the" if is_known else "promptfoo itself has no"
            reader.leave_out(part["type"], kind, f"{who} assertion {kind!r}", skipped)
            return None
        for key in ("transform", "contextTransform"):
            if part[key]:
                reader.leave_out(
                    part[key], key, f"passgate cannot run this assertion's {key}", skipped
                )
                return None
        if kind in _JUDGED and (own := part["rubricPrompt"] or self.rubric_prompt):
            why = "passgate's judge has instructions of its own, and takes no rubricPrompt"
            reader.leave_out(own, "rubricPrompt", why, skipped)
        try:
            return _TYPES[kind](_Assertion(reader, part, kind, self.context))
        except (ValueError, YAMLError, csv.Error) as error:
            way_out = f"mend it, or add `skip: [{kind}]` beside `from`"
            raise part.mistake(f"{kind}: {error}; {way_out}") from error


def _group(members: list[Weighted]) -> Check:
    weights = [each.weight for each in members]
    weighed = {"weights": weights} if set(weights) != {1} else {}
    return {"type": "group", "checks": [each.check for each in members]} | weighed
