"""Judge a change against its baseline."""

from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from pathlib import Path

from passgate.errors import UsageError
from passgate.gating.aligned import Aligned, Baseline
from passgate.gating.base_agent import BaseAgent
from passgate.gating.base_commit import BaseCommit
from passgate.gating.candidate import LiveCandidate
from passgate.gating.judging import finished_candidate, judge, policy_for, require_same_source
from passgate.importers import ImportOptions
from passgate.records import (
    Code,
    Comparison,
    Finding,
    Forecast,
    Plan,
    Run,
    RunHeader,
    Source,
    Usage,
)
from passgate.running.allowance import Allowance
from passgate.running.execution import open_run
from passgate.running.runfile import Output, read_run
from passgate.running.runner import open_runner
from passgate.running.suites import header_for, open_settings, open_suite, runnable
from passgate.running.summary import summarize
from passgate.stats.forecast import forecast
from passgate.suite.fingerprints import fingerprints
from passgate.suite.suite import Suite
from passgate.verdict.decide import decide
from passgate.workflows.results import write_results
from passgate.workflows.run import remarks

UNFINISHED = "The gate had not finished; --resume goes on with it."
_NO_BASE = "Changed tasks were not compared: pass --base to run the base commit's agent on them."


async def gate(
    suite: Suite,
    output: Output,
    *,
    live: bool,
    base: str | None = None,
    baseline: Baseline | None = None,
) -> Comparison:
    """Run only as many trials as the verdict needs.

    `base` is the commit that the change starts from. Its agent is run on changed tasks, and before
    a regression is called. Without `baseline`, the stored one is used.
    """
    source, name = Source.LIVE if live else Source.SCRIPTED, suite.config.name
    start = BaseCommit(suite.project, base)
    baseline = baseline or start.baseline()
    if baseline is None:
        # A missing key is worth knowing about before there is a baseline, too.
        async with open_runner(suite, source):
            return Comparison(suite=name, decision=decide([start.why_no_baseline()]))
    require_same_source(baseline.run.header.source, source)
    chosen = replace(runnable(suite, source), project=start.held(baseline))
    summary = summarize(baseline.run, chosen.config.gate)
    if summary.problems or baseline.run.header.plan.shard:
        decision = decide([Finding.of(Code.UNUSABLE_BASELINE)])
        return Comparison(suite=name, decision=decision, baseline=summary)
    header = header_for(chosen, source, Plan(tasks=list(chosen.tasks), sequential=True))
    aligned = Aligned(baseline, Run(header, []))
    allowance = Allowance(chosen.config.run, source)
    async with AsyncExitStack() as resources:
        unfinished = header.model_copy(update={"incomplete": UNFINISHED})
        run = await resources.enter_async_context(open_run(chosen, unfinished, output, allowance))
        agent = None
        if start.commit:
            agent = BaseAgent(chosen, start.commit, aligned, output, allowance, resources)
        result = await judge(
            chosen.project,
            aligned,
            LiveCandidate(run),
            header,
            agent,
            configured=start.configured(),
        )
    stops = dict.fromkeys([*allowance.why_stopped(), *result.notes])
    notes = [*stops, *remarks(suite, chosen, source)]
    notes += [_NO_BASE] if aligned.changes.changed and not agent else []
    return result.model_copy(update={"notes": notes})


async def gate_results(
    config: Path,
    environ: Mapping[str, str],
    files: Sequence[Path],
    *,
    base: str | None,
    out: Path,
    options: ImportOptions,
) -> Comparison:
    """Judge finished results: the shards of one run, or what another tool wrote."""
    project = open_settings(config, environ)
    name = project.config.name
    write_results(files, options, out, overwrite=True)
    run = read_run(out, examples=True)
    start = BaseCommit(project, base)
    if (baseline := start.baseline()) is None:
        summary = summarize(run, project.config.gate)
        return Comparison(suite=name, decision=decide([start.why_no_baseline()]), candidate=summary)
    described = {"suite": name, "settings": project.config.settings(), "left_out": {}}
    run = Run(run.header.model_copy(update=described), run.trials)
    project, aligned = start.held(baseline), Aligned(baseline, run)
    candidate = finished_candidate(baseline.run, run)
    allowance = Allowance(project.config.run, run.header.source)
    async with AsyncExitStack() as resources:
        agent = None
        if config.exists() and not run.header.imported_from:
            suite = replace(open_suite(config, environ), project=project)
            _require_current(suite, run.header)
            if start.commit:
                output = Output(out, overwrite=True)
                agent = BaseAgent(suite, start.commit, aligned, output, allowance, resources)
        return await judge(
            project, aligned, candidate, run.header, agent, configured=start.configured()
        )


def plan(suite: Suite, *, base: str | None = None, baseline: Baseline | None = None) -> Forecast:
    """What the gate can be expected to spend and to catch. Nothing is run."""
    start = BaseCommit(suite.project, base)
    baseline = baseline or start.baseline()
    if baseline is None:
        reason = decide([start.why_no_baseline()]).reasons[0]
        raise UsageError(f"a plan is made from a baseline. {reason}")
    source = baseline.run.header.source
    header = header_for(suite, source, Plan(tasks=list(suite.tasks)))
    aligned = Aligned(baseline, Run(header, []))
    graded = {task: tally for task, tally in aligned.shared.items() if tally.graded}
    if not graded:
        raise UsageError("the baseline has no graded trial of any selected task")
    counts = {task: (tally.passed, tally.graded) for task, tally in graded.items()}
    policy = policy_for(start.held(baseline), header)
    if policy.constraints == "block" and any(tally.violations for tally in graded.values()):
        policy = policy.model_copy(update={"constraints": "test"})
    result = forecast(counts, policy)
    trials = [trial for trial in aligned.run.trials if trial.task in counts and trial.graded]
    usage = Usage.total(each for trial in trials for each in (trial.usage, trial.judge_usage))
    share = result.now.expected_trials / len(trials)
    return result.model_copy(
        update={
            "source": source,
            "expected_tokens": usage and round(usage.tokens * share),
            "expected_cost": usage and usage.cost and usage.cost * share,
        }
    )


def _require_current(suite: Suite, header: RunHeader) -> None:
    now = fingerprints(suite)
    if (header.fingerprints.agent, header.fingerprints.suite) != (now.agent, now.suite):
        raise UsageError(
            "the results are not of this checkout's agent, model and tasks; every job needs the "
            "same commit and the same EVAL_PROVIDER and EVAL_MODEL"
        )
