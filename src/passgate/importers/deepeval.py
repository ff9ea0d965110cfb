"""The last run that deepeval leaves in `.deepeval/`, and the copies in its results folder."""

import re
from collections.abc import Iterator
from statistics import fmean
from typing import Any
from unicodedata import normalize

from pydantic import Field

from passgate.errors import InputError
from passgate.importers.imported import (
    Amount,
    Count,
    Imported,
    ImportedGrade,
    hashed,
    shortened,
)
from passgate.importers.options import ImportOptions
from passgate.importers.reading import Camel, Results, shaped
from passgate.records import ErrorKind, Evidence, Message, Role, Status, ToolCall, Usage
from passgate.records.metrics import LARGEST

NAME = "deepeval"
DESCRIPTION = "deepeval's last run"

_WRAPPER = "testRunData"
_BY_POSITION = re.compile(r"(conversational_)?test_case_(\d+|None)")
_PARAMETERS = re.compile(r"(?<=\w)\[(?:(?P<own>.*?)-?(?:(?<=[\[-])\d+-\d+)?)\]$")
_BY_INDEX = re.compile(r"[A-Za-z_]+\d+")


class _Metric(Camel):
    name: str = "Expectations"
    success: bool | None = None
    score: float | None = None
    reason: str | None = None
    error: str | None = None
    flaky: bool = False

    @property
    def decides(self) -> bool:
        """One without a threshold only gives a score."""
        return not self.flaky and (self.success is not None or self.error is not None)


class _Span(Camel):
    error: str | None = None
    metrics_data: list[_Metric] | None = None


class _Trace(Camel):
    """Its own metrics are listed with the test case's."""

    base_spans: list[_Span] | None = None
    agent_spans: list[_Span] | None = None
    llm_spans: list[_Span] | None = None
    retriever_spans: list[_Span] | None = None
    tool_spans: list[_Span] | None = None

    @property
    def spans(self) -> list[_Span]:
        return [span for _, kind in self for span in kind or ()]


class _Call(Camel):
    name: str
    input_parameters: Any = None
    output: Any = None


class _Turn(Camel):
    role: str
    content: str
    tools_called: list[_Call] | None = None


class _Case(Camel):
    """Of a single turn or of a conversation."""

    name: str
    success: bool | None = None
    metrics_data: list[_Metric] | None = None
    expectations_data: _Metric | None = None
    trace: _Trace | None = None
    input: str | None = None
    actual_output: str | None = None
    expected_output: str | None = None
    context: list[str] | None = None
    tools_called: list[_Call] | None = None
    scenario: str | None = None
    expected_outcome: str | None = None
    turns: list[_Turn] = Field(default_factory=list)
    completion_time: Amount | None = None
    token_cost: Amount | None = None
    input_token_count: Count | None = None
    output_token_count: Count | None = None

    @property
    def spans(self) -> list[_Span]:
        return self.trace.spans if self.trace else []

    @property
    def metrics(self) -> list[_Metric]:
        parts = [self.metrics_data, *(span.metrics_data for span in self.spans)]
        own = [metric for part in parts for metric in part or ()]
        return [*own, self.expectations_data] if self.expectations_data else own

    def spellings(self) -> tuple[str, ...]:
        """Of nothing that the agent wrote, nor of a position, which one new case would shift."""
        # A simulated user's words differ from run to run, and its scenario does not.
        opening = next((turn.content for turn in self.turns if turn.role == "user"), "")
        asked = normalize("NFC", self.input or self.scenario or opening)
        name = "" if _BY_POSITION.fullmatch(self.name) else normalize("NFC", self.name)
        is_named, own = bool(name), ""
        if name.startswith("test") and (found := _PARAMETERS.search(name)):
            # pytest adds the repeat, as in [2-5], and numbers the parameters that it cannot print.
            own = found["own"]
            is_named = not any(map(_BY_INDEX.fullmatch, own.split("-")))
            name = name[: found.start()] + (f"[{own}]" if own and is_named else "")
        name, shown = shortened(name), shortened(asked)
        fuller = f"{name} ({shown})" if name and shown else name or shown or "test"
        given = [asked, self.expected_output, self.expected_outcome, self.context]
        fullest = f"{fuller} [{hashed(given)}]"
        return (name, fuller, fullest) if is_named else (fuller, fullest, f"{fuller} [{own}]")


class _TestRun(Camel):
    test_cases: list[_Case]
    conversational_test_cases: list[_Case] = Field(default_factory=list)
    hyperparameters: dict[str, Any] | None = None
    test_passed: int | None = None
    """Counted only once the run has ended."""


def recognises(results: Results) -> bool:
    if not results.mentions("conversationalTestCases", "testRunLink"):
        return False
    if results.json.keys() == {"testRunLink"}:
        cause = "deepeval uploaded this run, and left only a link here; use .latest_run_full.json"
        raise InputError(results.path, cause)
    return bool(results.json.keys() & {_WRAPPER, "testCases"})


def read(results: Results, options: ImportOptions) -> Imported:
    run = shaped(_TestRun, results.json.get(_WRAPPER, results.json), results.path, DESCRIPTION)
    model = (run.hyperparameters or {}).get("model")
    imported = Imported(
        model=model if isinstance(model, str) else None,
        incomplete="the deepeval run did not end" if run.test_passed is None else None,
    )
    cases = [(case, case.spellings()) for case in (*run.test_cases, *run.conversational_test_cases)]
    ids = imported.name({spellings: spellings for _, spellings in cases})
    for case, spellings in cases:
        imported.add(ids[spellings], _grade(case), _scores(case), **_details(case))
    return imported


def _grade(case: _Case) -> ImportedGrade:
    """deepeval fails a case whose metric raised, and passes one that no metric decided."""
    deciding = [each for each in case.metrics if each.decides]
    if failed := [each for each in deciding if not each.success and each.error is None]:
        reasons = (f"{each.name}: {each.reason or f'scored {each.score}'}" for each in failed)
        return ImportedGrade(Status.FAIL, "; ".join(reasons))
    if errors := [f"{each.name}: {each.error}" for each in deciding if each.error is not None]:
        return ImportedGrade(Status.ERROR, "; ".join(errors), ErrorKind.GRADER)
    if case.success is False:
        raised = next((span.error for span in case.spans if span.error), None)
        return ImportedGrade(Status.FAIL, raised or "deepeval failed it, though no metric did")
    if not deciding:
        return ImportedGrade(Status.ERROR, "no metric decided it", ErrorKind.GRADER)
    return ImportedGrade(Status.PASS)


def _scores(case: _Case) -> dict[str, float]:
    """One metric can score several steps of a trace."""
    scores: dict[str, list[float]] = {}
    for each in case.metrics:
        if each.score is not None and abs(each.score) <= LARGEST:
            scores.setdefault(each.name, []).append(each.score)
    return {name: fmean(own) for name, own in scores.items()}


def _details(case: _Case) -> dict[str, Any]:
    """`runDuration` and `evaluationCost` are the metrics', and say nothing of the agent."""
    answer = {"content": case.actual_output or "", "toolsCalled": case.tools_called}
    turns = case.turns or [
        _Turn(role="user", content=case.input or ""),
        _Turn.model_validate({"role": "assistant"} | answer),
    ]
    numbered = list(_numbered(turns))
    evidence = Evidence(
        response=next((e.content for e in reversed(turns) if e.role == "assistant"), ""),
        tools=[
            ToolCall(name=e.name, args=e.input_parameters or {}, result=e.output, turn=number)
            for number, turn in numbered
            for e in turn.tools_called or ()
        ],
        transcript=[
            Message(role=Role(turn.role), text=turn.content, turn=number)
            for number, turn in numbered
            if turn.role in (Role.USER, Role.ASSISTANT)
        ],
    )
    details: dict[str, Any] = {"evidence": evidence, "duration": case.completion_time}
    if case.input_token_count or case.output_token_count or case.token_cost is not None:
        details["usage"] = Usage(
            input_tokens=case.input_token_count or 0,
            output_tokens=case.output_token_count or 0,
            cost=case.token_cost,
        )
    return details


def _numbered(turns: list[_Turn]) -> Iterator[tuple[int, _Turn]]:
    """Each message of the user starts a turn of passgate's."""
    number = 0
    for turn in turns:
        number += turn.role == "user"
        yield max(number, 1), turn
