"""The one path to a verdict, for live trials, shards, imported results and finished runs.

align baseline ─ measure ─ base agent ─ findings ─ decide ─ report
"""

from collections.abc import Mapping, Sequence

from passgate.errors import UsageError
from passgate.gating.aligned import Aligned, Baseline
from passgate.gating.base_agent import BaseAgent
from passgate.gating.base_commit import held_settings
from passgate.gating.candidate import Candidate, FinishedCandidate
from passgate.gating.cover import lost_cover, unseen_calls
from passgate.gating.drift import rule_out_drift
from passgate.gating.policy import policy_for
from passgate.gating.stand_ins import reference_for
from passgate.gating.ungradable import with_ungradable
from passgate.gating.unmeasured import overridden_config, replaced_changes, unused_gateway
from passgate.records import Code, Comparison, Finding, Run, RunHeader, Source
from passgate.running.execution import Recordings, no_recordings
from passgate.running.summary import split_figures, summarize
from passgate.suite.config import Config
from passgate.suite.loading import DEFAULT_CONFIG
from passgate.suite.suite import Project
from passgate.verdict.decide import decide


async def judge(
    project: Project,
    baseline: Aligned,
    candidate: Candidate,
    header: RunHeader,
    base: BaseAgent | None = None,
    ks: Sequence[int] = (),
    configured: Mapping[str, str] | None = None,
) -> Comparison:
    """`header` is the candidate's. `configured` is the model in the base commit's config file."""
    configured = baseline.run.header.configured if configured is None else configured
    policy = policy_for(project, header, baseline.run.header)
    paired = header.reused_from is not None and header.reused_from == baseline.identity
    reference = await reference_for(baseline, base, project.config, paired=paired)
    remeasured = sorted(reference.fresh.intersection(baseline.changes.changed))
    await reference.measure(candidate, policy)
    if base and policy.drift and header.source is Source.LIVE:
        reference, weighed = await rule_out_drift(candidate, reference, base, policy)
    else:
        weighed = reference.weigh(candidate, policy)
    run = await candidate.finish()
    findings = [
        *with_ungradable(weighed.findings, baseline.run, run, policy.alpha),
        *lost_cover(baseline, reference, run, policy.alpha),
        *unseen_calls(run),
        *unused_gateway(baseline, run),
        *await replaced_changes(baseline, run, base),
        *overridden_config(configured, header),
        *held_settings(project),
    ]
    decision = decide(findings, weighed.statistics)
    before = split_figures({each.task: each.baseline for each in decision.tasks}, header, ks)
    after = split_figures({each.task: each.candidate for each in decision.tasks}, header, ks)
    return Comparison(
        suite=header.suite,
        decision=decision,
        baseline=summarize(baseline.run, policy, ks),
        candidate=summarize(run, policy, ks),
        base_agent=base and base.summary(),
        fresh_tasks=sorted(reference.fresh),
        splits={split: (before[split], after[split]) for split in after},
        changes=baseline.changes.model_copy(update={"remeasured": remeasured}),
        settings=baseline.settings,
        notes=base.notes() if base else [],
        config=None if project.path == DEFAULT_CONFIG else str(project.path),
    )


async def compare_runs(
    project: Project, baseline: Run, candidate: Run, ks: Sequence[int] = ()
) -> Comparison:
    """Without a base agent."""
    aligned = Aligned(Baseline(baseline), candidate)
    finished = finished_candidate(baseline, candidate, project.config, ks)
    return await judge(project, aligned, finished, candidate.header, ks=ks)


def finished_candidate(
    baseline: Run,
    candidate: Run,
    config: Config,
    ks: Sequence[int] = (),
    recordings: Recordings = no_recordings,
) -> Candidate:
    require_same_source(baseline.header.source, candidate.header.source)
    gaps = [
        Finding.of(Code.INCOMPLETE_RUN, side=side)
        for side, run in (("baseline", baseline), ("candidate", candidate))
        if run.header.incomplete or run.header.plan.shard
    ]
    return FinishedCandidate(candidate, config, gaps, ks, recordings)


def require_same_source(baseline: Source, candidate: Source) -> None:
    if baseline != candidate:
        raise UsageError(
            f"a {candidate} run cannot be compared with a {baseline} baseline: "
            "only live results measure the agent, and they are compared with nothing else"
        )
