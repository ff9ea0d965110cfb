"""From two runs to a comparison, for live trials, shards, imported results and finished runs."""

from collections.abc import Mapping, Sequence
from typing import Any

from passgate.errors import UsageError
from passgate.gating.aligned import Aligned, Baseline
from passgate.gating.base_commit import held_settings
from passgate.gating.live import LiveTrials
from passgate.gating.loop import findings
from passgate.gating.setup import Setup
from passgate.gating.thin import most_rounds, thin_size
from passgate.gating.unmeasured import unmeasured
from passgate.records import Code, Comparison, Finding, Run, RunHeader, Source
from passgate.records.metrics import SPENDING
from passgate.running.outcomes import table_of
from passgate.running.summary import split_figures, summarize
from passgate.stats.trials import Side
from passgate.suite.config import GatePolicy
from passgate.suite.loading import DEFAULT_CONFIG
from passgate.suite.suite import Project
from passgate.verdict.better import which_is_better


async def judge(
    project: Project,
    baseline: Aligned,
    run: Run,
    live: LiveTrials | None = None,
    *,
    is_finished: bool = True,
    ks: Sequence[int] = (),
    configured: Mapping[str, str] | None = None,
    with_floor: bool = True,
) -> Comparison:
    """`run` is the change's, as far as it has got. `configured` is the model in the base commit's
    config file."""
    header, then, changes = run.header, baseline.run.header, baseline.changes
    require_same_source(then.source, header.source)
    trials = table_of({Side.STORED: baseline.run, Side.CANDIDATE: run}, project.config)
    policy, thin = policy_for(project, header, then), None
    untested = []
    if not with_floor:
        policy = policy.model_copy(update={"floor": None})
    elif project.config.gate.floor and not policy.floor:
        untested = [Finding.of(Code.FLOOR_UNTESTED, why="some-tasks")]
    if live and not is_finished:
        thin = thin_size(baseline, policy, has_base=bool(live.base))
    setup = Setup(
        tasks=list(trials.sample(Side.CANDIDATE).tallies),
        policy=policy,
        edited=changes.changed,
        collapsed=then.fell,
        removed=changes.removed,
        baseline_trials=project.config.baseline_trials(provable=bool(thin)),
        thin=thin,
        reuses=header.reused_from is not None and header.reused_from == baseline.identity,
        is_finished=is_finished,
        is_sequential=header.plan.sequential,
        has_base=bool(live and live.base),
        is_live=header.source is Source.LIVE,
        gaps=[
            Finding.of(Code.INCOMPLETE_RUN, side=side)
            for side, each in (("baseline", then), ("candidate", header))
            if each.incomplete or each.plan.shard
        ],
    )
    if live:
        trials, run = await live.settle(trials, setup, run)
    found = findings(trials, setup, ks)
    decision = found.decision(
        *unmeasured(baseline, run, configured), *held_settings(project), *untested
    )
    before = split_figures({e.task: e.partners or e.baseline for e in decision.tasks}, header, ks)
    after = split_figures({each.task: each.candidate for each in decision.tasks}, header, ks)
    base = live.base if live else None
    return Comparison(
        suite=header.suite,
        decision=decision,
        baseline=summarize(baseline.run, setup.policy, ks),
        candidate=summarize(run, setup.policy, ks),
        base_agent=base and base.summary(),
        fresh_tasks=found.fresh,
        splits={split: (before[split], after[split]) for split in after},
        changes=changes.model_copy(
            update={"remeasured": sorted({*found.fresh} & {*changes.changed})}
        ),
        settings=baseline.settings,
        notes=base.notes() if base else [],
        config=None if project.path == DEFAULT_CONFIG else str(project.path),
    )


async def compare_runs(
    project: Project,
    baseline: Run,
    candidate: Run,
    ks: Sequence[int] = (),
    *,
    with_floor: bool = True,
) -> Comparison:
    """Without a base agent."""
    aligned = Aligned(Baseline(baseline), candidate)
    return await judge(project, aligned, candidate, ks=ks, with_floor=with_floor)


async def compare_variant(project: Project, base: Run, variant: Run) -> Comparison:
    """An A/B test, which no floor bears on."""
    result = await compare_runs(project, base, variant, with_floor=False)
    swapped = await compare_runs(project, variant, base, with_floor=False)
    better, decision = which_is_better(result.decision, swapped.decision)
    update = {"decision": decision, "better": better, "baseline_was_run": True}
    return result.model_copy(update=update)


def require_same_source(baseline: Source, candidate: Source) -> None:
    if baseline != candidate:
        raise UsageError(
            f"a {candidate} run cannot be compared with a {baseline} baseline: "
            "only live results measure the agent, and they are compared with nothing else"
        )


def policy_for(project: Project, header: RunHeader, baseline: RunHeader) -> GatePolicy:
    """The config's `gate`, with each slice's tasks named and no test that has nothing to test."""
    policy = project.config.gate
    constrained = header.constrained and not header.imported_from
    update: dict[str, Any] = {} if constrained else {"constraints": "warn"}
    update["max_rounds"] = most_rounds(project, baseline)
    update["floor"] = None if header.left_out else policy.floor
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
