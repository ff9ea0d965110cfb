"""An Inspect log, as one JSON file or as the zip archive that is named `.eval`."""

import math
from collections import Counter
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from pydantic import Field

from passgate.errors import InputError
from passgate.importers.archive import open_archive
from passgate.importers.imported import Imported, ImportedGrade
from passgate.importers.inspect_sample import EvalSample, EvalScore
from passgate.importers.options import ImportOptions, choose
from passgate.importers.reading import Results, shaped
from passgate.records import ErrorKind, Status
from passgate.suite.strict import Foreign

NAME = "inspect"
DESCRIPTION = "an Inspect log (.json or .eval)"

# The header is written last, so the archive of a killed run has only the second of these.
_HEADERS = ("header.json", "_journal/start.json")
_MARKS = {"c": 1, "yes": 1, "true": 1, "p": 0.5, "i": 0, "n": 0, "no": 0, "false": 0}
_ENDINGS = {"cancelled": "was cancelled", "error": "stopped on an error"}


class _Dataset(Foreign):
    sample_ids: list[str] | None = None


class _EvalConfig(Foreign):
    epochs: int | None = None


class _Eval(Foreign):
    model: str | None = None
    created: datetime | None = None
    dataset: _Dataset = Field(default_factory=_Dataset)
    config: _EvalConfig = Field(default_factory=_EvalConfig)


class _Log(Foreign):
    status: str = "started"
    invalidated: bool = False
    eval: _Eval
    samples: list[EvalSample] | None = None


def recognises(results: Results) -> bool:
    is_json = results.mentions("eval") and results.json.keys() >= {"eval", "plan"}
    return is_json or _is_archive(results)


def read(results: Results, options: ImportOptions) -> Imported:
    path = results.path
    log = _unpack(path) if _is_archive(results) else shaped(_Log, results.json, path, DESCRIPTION)
    samples = sorted(log.samples or [], key=lambda sample: (sample.epoch, sample.id))
    for (task, epoch), count in Counter((each.id, each.epoch) for each in samples).items():
        if count > 1:
            raise InputError(path, f"{count} samples of epoch {epoch} have the id {task!r}")
    scorers = (name for sample in samples for name in sample.named_scores())
    scorer = choose(path, "scorer", scorers, options.scorer)
    imported = Imported(log.eval.model, log.eval.created, _incomplete(log, scorer))
    for task in log.eval.dataset.sample_ids or []:
        imported.expect(task)
    for sample in samples:
        imported.add(
            sample.id,
            _grade(path, sample, scorer or ""),
            _scores(sample),
            evidence=sample.evidence(),
            usage=sample.usage(),
            duration=sample.total_time,
        )
    return imported


def _is_archive(results: Results) -> bool:
    return results.head.startswith("PK\3\4")


def _unpack(path: Path) -> _Log:
    with open_archive(path) as archive:
        header = next((name for name in _HEADERS if name in archive.names), None)
        if header is None:
            cause = "the format is unknown: this zip archive is no Inspect log"
            raise InputError(path, f"{cause}; save a spreadsheet as CSV, and unpack anything else")
        log = shaped(_Log, archive.json(header), path, DESCRIPTION)
        samples = [
            shaped(EvalSample, archive.json(name), path, f"{DESCRIPTION}, at {name!r}")
            for name in archive.names
            if name.startswith("samples/") and name.endswith(".json")
        ]
    return log.model_copy(update={"samples": samples})


def _incomplete(log: _Log, scorer: str | None) -> str | None:
    planned = len(log.eval.dataset.sample_ids or []) * (log.eval.config.epochs or 1)
    found = len(log.samples or [])
    if log.status != "success":
        return f"the Inspect run {_ENDINGS.get(log.status, 'was killed, or has not ended')}"
    if log.invalidated:
        return "samples of the Inspect log are marked as invalid"
    if found < planned:
        return f"the Inspect log holds only {found} of its {planned} samples"
    return None if scorer else "the Inspect log is unscored; `inspect score` adds scores"


def _grade(path: Path, sample: EvalSample, scorer: str) -> ImportedGrade:
    if sample.error:
        # With score_on_error, Inspect also scores what a lost connection left half done.
        return ImportedGrade(Status.ERROR, sample.error.message)
    score = sample.named_scores().get(scorer) or EvalScore(value=None)
    try:
        number = _number(score.value)
    except (ValueError, OverflowError) as error:
        cause = f"sample {sample.id!r} has the score {score.value!r:.60}, which is no pass or fail"
        raise InputError(
            path, f"{cause}; passgate reads C, I, P, N, booleans and 0 to 1"
        ) from error
    if not math.isnan(number):
        explanation = f": {score.explanation}" if score.explanation else ""
        return ImportedGrade.of_score(number, f"{scorer} scored {score.value}{explanation}", path)
    return ImportedGrade(Status.ERROR, "the sample was not scored", ErrorKind.GRADER)


def _scores(sample: EvalSample) -> dict[str, float]:
    """Inspect counts a value that is no number as 0, which would look like a measurement."""
    scores = {}
    for name, score in sample.named_scores().items():
        with suppress(ValueError, OverflowError):
            scores[name] = _number(score.value)
    return scores


def _number(value: object) -> float:
    """NaN is Inspect's own mark for a sample that a scorer could not grade."""
    text = str(value).strip().lower()
    return math.nan if value is None else float(_MARKS.get(text, text))
