"""Judge a change against its baseline."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path

from passgate.errors import UsageError
from passgate.gating.aligned import Aligned, Baseline
from passgate.gating.base_agent import BaseAgent
from passgate.gating.base_commit import BaseCommit
from passgate.gating.judging import judge, policy_for, require_same_source
from passgate.gating.live import LiveTrials
from passgate.gating.reuse import Reusable
from passgate.gating.setting_aside import Fitness, Unfit, note_on, with_reuse
from passgate.importers import ImportOptions
from passgate.records import (
    Code,
    Comparison,
    Finding,
    Plan,
    Run,
    RunHeader,
    RunSummary,
    Shard,
    Source,
)
from passgate.running.allowance import Allowance
from passgate.running.execution import open_run
from passgate.running.runner import open_runner
from passgate.running.suites import header_for, open_settings, open_suite, runnable
from passgate.running.summary import summarize
from passgate.storage.runfile import Output, has_content, read_run, stream_run
from passgate.suite.fingerprints import fingerprints
from passgate.suite.suite import Suite
from passgate.verdict.decide import decide
from passgate.workflows.results import write_results
from passgate.workflows.run import remarks, run_plan

UNFINISHED = "The gate had not finished; --resume goes on with it."
_NO_BASE = "Changed tasks were not compared: name a commit in --base to run its agent on them."


async def gate(
    suite: Suite,
    output: Output,
    *,
    live: bool,
    base: str | None = None,
    baseline: Baseline | None = None,
    fresh: bool = False,
) -> Comparison:
    """Run only as many trials as the verdict needs.

    `base` is the commit that the change starts from. Its agent is run on changed tasks, and before
    a regression is called. Without `baseline`, the stored one is used. `fresh` reuses nothing.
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
    allowance, fitness = Allowance(chosen.config.run, source), Fitness(chosen, aligned)

    async def measure(output: Output) -> Comparison:
        ours = reusable.described(header)
        unfinished = ours.model_copy(update={"incomplete": UNFINISHED})
        async with _live(fitness, start, aligned, reusable, unfinished, output, allowance) as live:
            return await judge(
                chosen.project,
                aligned,
                Run(ours, []),
                live,
                is_finished=False,
                configured=start.configured(),
            )

    if output.resume and has_content(output.path):
        fresh = fresh or stream_run(output.path)[0].reused_from is None
    reusable = Reusable(aligned, chosen.config, fresh=fresh)
    result, set_aside = await with_reuse(reusable, fitness, output, measure)
    notes = list(dict.fromkeys([*allowance.why_stopped(), *set_aside, *result.notes]))
    notes += remarks(suite, chosen, source)
    if aligned.changes.changed and not start.commit:
        notes.append(_NO_BASE)
    return result.model_copy(update={"notes": notes})


async def gate_shard(
    suite: Suite, output: Output, baseline: Baseline, shard: Shard, trials: int
) -> RunSummary:
    """This machine's part of a fixed number of trials. `gate_results` judges the parts."""
    plan = Plan(tasks=list(suite.tasks), trials=trials, shard=shard)
    header = header_for(suite, Source.LIVE, plan)
    aligned = Aligned(baseline, Run(header, []))
    fixed = policy_for(suite.project, header, aligned.run.header).fixed_rounds()
    more = {task: due for task, due in fixed.items() if task in suite.tasks and due > trials}
    header = header.model_copy(update={"plan": plan.model_copy(update={"more": more})})
    reusable = Reusable(aligned, suite.config)
    if await reusable.test_patience(suite):
        reusable.leave_out(suite.tasks)
    return await run_plan(suite, reusable.described(header), output, recordings=reusable.recording)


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
    reusable = Reusable(aligned, project.config, fresh=run.header.reused_from != aligned.identity)
    require_same_source(baseline.run.header.source, run.header.source)
    if not config.exists() or run.header.imported_from:
        return await judge(project, aligned, run, configured=start.configured())
    suite = replace(open_suite(config, environ), project=project)
    _require_current(suite, run.header)
    allowance, output = (
        Allowance(project.config.run, run.header.source),
        Output(out, overwrite=True),
    )
    with suppress(Unfit):
        await (fitness := Fitness(suite, aligned)).require(run.trials)
        async with _live(fitness, start, aligned, reusable, run.header, output, allowance) as live:
            return await judge(project, aligned, run, live, configured=start.configured())
    result = await gate(open_suite(config, environ), output, live=True, base=base, fresh=True)
    return result.model_copy(update={"notes": [note_on(run.trials), *result.notes]})


@asynccontextmanager
async def _live(
    fitness: Fitness,
    start: BaseCommit,
    baseline: Aligned,
    reusable: Reusable,
    header: RunHeader,
    output: Output,
    allowance: Allowance,
) -> AsyncIterator[LiveTrials]:
    """A run of fixed trials is in `output` already, and is added to."""
    suite = fitness.suite
    own = output if header.incomplete == UNFINISHED else Output(output.path, resume=True)
    async with AsyncExitStack() as resources:
        base = None
        if commit := start.commit:
            base = BaseAgent(
                suite, commit, baseline, output, allowance, resources, reusable.identity
            )
        yield LiveTrials(
            fitness,
            reusable,
            lambda: resources.enter_async_context(open_run(suite, header, own, allowance)),
            base,
        )


def _require_current(suite: Suite, header: RunHeader) -> None:
    now = fingerprints(suite)
    if (header.fingerprints.agent, header.fingerprints.suite) != (now.agent, now.suite):
        raise UsageError(
            "the results are not of this checkout's agent, model and tasks; every job needs the "
            "same commit and the same EVAL_PROVIDER and EVAL_MODEL"
        )
