"""The config's `gate` as it applies to one run."""

from typing import Any

from passgate.records import RunHeader, Source
from passgate.records.metrics import SPENDING
from passgate.suite.config import GatePolicy
from passgate.suite.suite import Project


def policy_for(project: Project, header: RunHeader, baseline: RunHeader) -> GatePolicy:
    """With each slice's tasks named. No part of `alpha` goes to a test that has nothing to test."""
    policy = project.config.gate
    constrained = header.constrained and not header.imported_from
    update: dict[str, Any] = {} if constrained else {"constraints": "warn"}
    # Taking a tag off a task has effect only once it is merged.
    tagged = [(task, info.tags) for run in (header, baseline) for task, info in run.tasks.items()]
    update["slices"] = {}
    for name, part in policy.slices.items():
        tasks = {*part.tasks, *(task for task, tags in tagged if name in tags)}
        tasks.update(task for task, info in baseline.tasks.items() if info.former in part.tasks)
        if tasks.intersection(header.plan.tasks) or not header.left_out:
            update["slices"][name] = part.model_copy(update={"tasks": sorted(tasks)})
    scores = {name for info in header.tasks.values() for name in info.scores}
    update["metrics"] = {
        name: tolerance
        for name, tolerance in policy.metrics.items()
        if header.source is Source.LIVE
        if name in (*SPENDING, *scores) or not header.left_out
    }
    return policy.model_copy(update=update)
