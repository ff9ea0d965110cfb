"""Small results in the shapes that other tools write, and a short way to import them."""

import io
import json
import zipfile
from collections import Counter

import pytest

from passgate.errors import InputError
from passgate.importers import ImportOptions, stream_results
from passgate.records import Run


def import_results(path, options):
    header, trials = stream_results(path, options)
    return Run(header, list(trials))


def load(scratch, content, name="results", **options):
    """The name has no suffix, since formats are told apart by content."""
    scratch.write({name: content})
    return import_results(scratch.root / name, ImportOptions(**options))


def refusal(scratch, content, **options):
    with pytest.raises(InputError) as caught:
        load(scratch, content, **options)
    return str(caught.value).removeprefix(f"{scratch.root}/")


def statuses(run):
    """For each task, the first letters of its trials' statuses."""
    found = dict.fromkeys(run.header.plan.tasks, "")
    for trial in run.trials:
        assert trial.trial == len(found[trial.task])
        found[trial.task] += trial.status[0]
    return found


def counts(run):
    """Tasks, passes, failures and errors."""
    seen = Counter(trial.status for trial in run.trials)
    return len(run.header.plan.tasks), seen["pass"], seen["fail"], seen["error"]


def promptfoo_row(description, passed=True, case=None, **fields):
    reason = "All assertions passed" if passed else "Expected output to be 4"
    test = {"description": description, "vars": {}, "assert": [{"type": "equals", "value": "4"}]}
    return {
        "provider": {"id": "openai:small", "label": ""},
        "prompt": {"raw": "2+2?", "label": "{{question}}"},
        "promptIdx": 0,
        "testCase": test | (case or {}),
        "success": passed,
        "failureReason": 0 if passed else 1,
        "gradingResult": {"pass": passed, "reason": reason},
        "response": {
            "output": "4" if passed else "5",
            "tokenUsage": {"prompt": 9, "completion": 1},
        },
        "latencyMs": 250,
        "cost": 0,
    } | fields


def promptfoo_output(*rows, **fields):
    numbered = [{"testIdx": index} | row for index, row in enumerate(rows)]
    return {
        "evalId": "eval-1",
        "results": {"version": 3, "results": numbered, "stats": {}},
    } | fields


def deepeval_case(name, score=1, **fields):
    metric = {"name": "Match", "success": score >= 0.5, "score": score}
    return {
        "name": name,
        "input": "2+2?",
        "success": score >= 0.5,
        "metricsData": [metric],
    } | fields


def deepeval_run(*cases, **fields):
    return {"testCases": list(cases), "conversationalTestCases": [], "testPassed": 0} | fields


def inspect_sample(name, value="C", epoch=1, **fields):
    return {"id": name, "epoch": epoch, "scores": {"match": {"value": value}}} | fields


def inspect_log(*samples, **fields):
    ids = list(dict.fromkeys(sample["id"] for sample in samples))
    spec = {"model": "mock/model", "dataset": {"sample_ids": ids}, "config": {}}
    return {"status": "success", "eval": spec, "plan": {}, "samples": list(samples)} | fields


def zipped(members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content if isinstance(content, bytes) else json.dumps(content))
    return packed.getvalue()


def harbor_trial(task, reward=1.0, exception=None, **fields):
    return {
        "task_name": task,
        "source": "bench",
        "agent_info": {"name": "coder", "model_info": None},
        "agent_result": {"n_input_tokens": 100, "n_cache_tokens": 40, "n_output_tokens": 7},
        "verifier_result": None if reward is None else {"rewards": {"reward": reward}},
        "exception_info": exception and {"exception_type": exception, "exception_message": "late"},
        "started_at": "2026-01-05T10:00:00Z",
        "finished_at": "2026-01-05T10:01:30Z",
    } | fields


def harbor_job(*trials, **fields):
    """The files of a job in the folder `job`."""
    summary = {"finished_at": "2026-01-05T11:00:00", "n_total_trials": len(trials)} | fields
    files = {f"job/trial-{number}/result.json": trial for number, trial in enumerate(trials)}
    return files | {"job/result.json": summary}
