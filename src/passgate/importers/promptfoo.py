"""The JSON that `promptfoo eval --output results.json` writes."""

from collections import Counter
from datetime import datetime
from enum import IntEnum
from pathlib import Path
from typing import Any

from pydantic import Field

from passgate.errors import InputError
from passgate.host.json_text import as_text
from passgate.importers.imported import (
    Amount,
    Count,
    Imported,
    ImportedGrade,
    hashed,
    shortened,
)
from passgate.importers.options import ImportOptions, choose
from passgate.importers.reading import Camel, Results, shaped
from passgate.records import ErrorKind, Evidence, Status, Usage

NAME = "promptfoo"
DESCRIPTION = "promptfoo's JSON output"

_CACHED = "the answer came from promptfoo's cache, and is no new trial; run it with --no-cache"


class _FailureReason(IntEnum):
    NONE = 0
    ASSERTION = 1
    ERROR = 2


class _Labelled(Camel):
    id: str | None = None
    label: str | None = None

    @property
    def name(self) -> str:
        return self.label or self.id or ""


class _TokenUsage(Camel):
    prompt: Count = 0
    completion: Count = 0


class _Response(Camel):
    output: Any = None
    token_usage: _TokenUsage | None = None
    cached: bool | None = None


class _Grading(Camel):
    passed: bool = Field(alias="pass")
    reason: str | None = None
    component_results: list["_Grading"] | None = None
    metadata: dict[str, Any] | None = None

    @property
    def grader_failed(self) -> bool:
        failed = [part for part in self.component_results or [] if not part.passed]
        return bool((self.metadata or {}).get("graderError")) or (
            bool(failed) and all(part.grader_failed for part in failed)
        )


class _TestCase(Camel):
    description: str | None = None
    vars: dict[str, Any] | None = None
    assertions: Any = Field(default=None, alias="assert")
    options: dict[str, Any] | None = None

    def spellings(self) -> list[str]:
        # promptfoo adds variables of its own, which differ between the repeats of a case.
        inputs = {
            name: value
            for name, value in sorted((self.vars or {}).items())
            if not name.startswith(("__", "_conversation", "sessionId"))
        }
        shown = shortened(", ".join(f"{name}={as_text(value)}" for name, value in inputs.items()))
        name = shortened(self.description or "") or shown or "test"
        fuller = f"{name} ({shown})" if shown and shown != name else name
        return [name, fuller, f"{fuller} [{hashed([inputs, self.assertions, self.options])}]"]


class _Row(Camel):
    provider: _Labelled
    prompt: _Labelled
    prompt_idx: int
    test_idx: int
    test_case: _TestCase
    repeat_group_id: str | None = None
    success: bool
    score: Any = None
    named_scores: Any = None
    failure_reason: int = _FailureReason.NONE
    error: str | None = None
    grading_result: _Grading | None = None
    response: _Response | None = None
    latency_ms: Amount | None = None
    cost: Amount | None = None

    @property
    def case(self) -> str:
        """Not `test_idx`: each repeat has its own."""
        return self.repeat_group_id or self.test_case.spellings()[-1]

    @property
    def scores(self) -> dict[str, object]:
        named = self.named_scores if isinstance(self.named_scores, dict) else {}
        return named | {"score": self.score}


class _Summary(Camel):
    timestamp: datetime | None = None
    results: list[_Row]


class _RuntimeOptions(Camel):
    repeat: int | None = None


class _OutputFile(Camel):
    results: _Summary
    runtime_options: _RuntimeOptions | None = None


def wrong_form(path: Path, flaw: str) -> InputError:
    advice = "give passgate the JSON from `promptfoo eval --output results.json`"
    return InputError(path, f"promptfoo's {flaw}; {advice}")


def recognises(results: Results) -> bool:
    is_row = results.head.startswith('{"') and results.mentions("testCase")
    if is_row and results.mentions("promptIdx") and not results.mentions("stats"):
        raise wrong_form(results.path, "JSON Lines do not say whether the run was complete")
    summary = results.mentions("evalId", "promptIdx") and results.json.get("results")
    return isinstance(summary, dict) and summary.keys() >= {"results", "stats"}


def read(results: Results, options: ImportOptions) -> Imported:
    output = shaped(_OutputFile, results.json, results.path, DESCRIPTION)
    rows = sorted(output.results.results, key=lambda row: (row.test_idx, row.prompt_idx))
    provider = choose(
        results.path, "provider", (row.provider.name for row in rows), options.provider
    )
    rows = [row for row in rows if row.provider.name == provider]
    rows = _of_one_prompt(results.path, rows, options.prompt)
    imported = Imported(provider, output.results.timestamp, _incomplete(output, rows))
    ids = imported.name({row.case: row.test_case.spellings() for row in rows})
    for row in rows:
        imported.add(ids[row.case], _grade(row), row.scores, **_details(row))
    return imported


def _of_one_prompt(path: Path, rows: list[_Row], wanted: str | None) -> list[_Row]:
    """Labels can be long or shared, so a prompt can also be chosen by its column's number."""
    labels = {row.prompt_idx: row.prompt.name for row in rows}
    names = {index: f"{index + 1}: {shortened(label)}" for index, label in sorted(labels.items())}
    meant = [names[index] for index in names if wanted in (labels[index], str(index + 1))]
    chosen = choose(path, "prompt", names.values(), meant[0] if len(meant) == 1 else wanted)
    return [row for row in rows if names[row.prompt_idx] == chosen]


def _incomplete(output: _OutputFile, rows: list[_Row]) -> str | None:
    if rows and not any(row.test_case.assertions for row in rows):
        return "no promptfoo test has an assertion, so nothing was scored"
    repeat = (output.runtime_options and output.runtime_options.repeat) or 1
    counts = Counter(row.case for row in rows if "repeat" not in (row.test_case.options or {}))
    if any(count < repeat for count in counts.values()):
        return f"the promptfoo run was cut short: some tests lack some of their {repeat} repeats"
    return None


def _grade(row: _Row) -> ImportedGrade:
    if row.response and row.response.cached:
        return ImportedGrade(Status.ERROR, _CACHED)
    if row.success:
        return ImportedGrade(Status.PASS)
    grading = row.grading_result
    if grading is None or row.failure_reason == _FailureReason.ERROR:
        return ImportedGrade(Status.ERROR, row.error or "", ErrorKind.PROVIDER)
    status = Status.ERROR if grading.grader_failed else Status.FAIL
    return ImportedGrade(status, grading.reason or row.error or "", ErrorKind.GRADER)


def _details(row: _Row) -> dict[str, Any]:
    response = row.response or _Response()
    details: dict[str, Any] = {"duration": row.latency_ms and row.latency_ms / 1000}
    if response.output is not None:
        details["evidence"] = Evidence(response=as_text(response.output))
    if tokens := response.token_usage:
        # promptfoo writes a cost of 0 where it knows no price.
        details["usage"] = Usage(
            input_tokens=tokens.prompt, output_tokens=tokens.completion, cost=row.cost or None
        )
    return details
