"""Writes a report for other programs. Transcripts stay in the run file."""

import json
from collections.abc import Sequence
from typing import Any

from passgate.records import (
    BaselineEntry,
    CheckReport,
    Comparison,
    Diagnosis,
    Forecast,
    Record,
    Refresh,
    RunSummary,
)
from passgate.reporting.check import present_tasks, sources_of
from passgate.reporting.comparison import source_of
from passgate.reporting.display import caveat
from passgate.reporting.sections import skipped_types

Fields = dict[str, Any]

_FROM_HEADER = {"source", "suite", "commit", "created", "model", "variant", "imported_from"}


def as_json(fields: Fields | list[Fields]) -> str:
    # Escaped as JSON allows, so that the value stays and a CI runner sees no command in it.
    return json.dumps(fields, indent=2).replace("##[", r"##\u005b") + "\n"


def comparison_fields(comparison: Comparison) -> Fields:
    source = source_of(comparison)
    decision = comparison.decision
    fields = {"verdict": decision.verdict, "reasons": decision.reasons} | _dump(decision)
    fields |= {"source": source, "notice": source and caveat(source)}
    # Programs know the base agent's run by the name `control`.
    runs = {
        "baseline": comparison.baseline,
        "candidate": comparison.candidate,
        "control": comparison.base_agent,
    }
    fields |= _dump(comparison, exclude={"decision", "splits", "base_agent", *runs})
    fields["splits"] = {
        split: {"baseline": _dump(before), "candidate": _dump(after)}
        for split, (before, after) in comparison.splits.items()
    }
    return fields | {"runs": {name: run and run_fields(run) for name, run in runs.items()}}


def run_fields(run: RunSummary) -> Fields:
    header = run.header
    results = {
        task: _dump(summary.tally)
        | {"pass_rate": summary.tally.rate}
        | _dump(summary, exclude={"tally", "passing", "failing", "trials", "withheld"})
        | _dump(header.info(task), exclude={"skipped"})
        for task, summary in run.tasks.items()
    }
    return (
        header.model_dump(mode="json", include=_FROM_HEADER)
        | {"notice": caveat(header.source), "fingerprint": header.fingerprints.suite}
        | _dump(run.figures)
        | _dump(run, exclude={"header", "figures", "tasks"})
        | {"skipped_assertions": skipped_types(header.tasks), "results": results}
    )


def check_fields(check: CheckReport) -> Fields:
    sources = sources_of(check)
    return (
        {"passed": check.passed, "sources": sources, "notice": caveat(*sources)}
        | _dump(check)
        | {"skipped_assertions": skipped_types(present_tasks(check))}
    )


def refresh_fields(refresh: Refresh) -> Fields:
    return _dump(refresh, exclude={"summary", "comparison", "measured"}) | {
        "measured": refresh.measured and run_fields(refresh.measured),
        "summary": refresh.summary and run_fields(refresh.summary),
        "comparison": refresh.comparison and comparison_fields(refresh.comparison),
    }


def forecast_fields(forecast: Forecast) -> Fields:
    return _dump(forecast) | {"notice": caveat(forecast.source)}


def diagnosis_fields(found: Diagnosis) -> Fields:
    return {"works": found.works, "notice": caveat(found.source)} | _dump(found)


def history_fields(entries: Sequence[BaselineEntry]) -> list[Fields]:
    return [_dump(entry) | {"notice": caveat(entry.source)} for entry in entries]


def _dump(record: Record, exclude: set[str] | None = None) -> Fields:
    return record.model_dump(mode="json", exclude=exclude)
