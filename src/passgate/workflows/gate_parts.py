"""A gate whose trials others run: shards, or another tool."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from passgate.errors import UsageError
from passgate.gating.aligned import Aligned, Baseline
from passgate.gating.base_commit import BaseCommit
from passgate.gating.judging import judge, policy_for, require_same_source
from passgate.gating.keeping import KeptFolder
from passgate.gating.kept import Kept
from passgate.gating.learning import learn_in_place
from passgate.gating.reuse import Reusable
from passgate.gating.setting_aside import Fitness, Unfit, note_on
from passgate.gating.thin import thin_size
from passgate.importers import ImportOptions
from passgate.records import Amount, Comparison, Plan, Run, RunHeader, RunSummary, Shard, Source
from passgate.running.execution import Start
from passgate.running.suites import header_for, open_settings, open_suite
from passgate.running.summary import summarize
from passgate.stats.trials import Side, Slot
from passgate.storage.runfile import Output, read_run
from passgate.suite.fingerprints import fingerprints
from passgate.suite.suite import Suite
from passgate.verdict.decide import decide
from passgate.workflows.gate import gate
from passgate.workflows.identity import agents_of
from passgate.workflows.push import Push
from passgate.workflows.results import write_results
from passgate.workflows.run import run_plan


async def gate_shard(
    suite: Suite,
    output: Output,
    baseline: Baseline,
    shard: Shard,
    trials: int | None,
    folder: KeptFolder | None = None,
) -> RunSummary:
    """This machine's part of a fixed number of trials. `gate_results` judges the parts."""
    header = header_for(suite, Source.LIVE, Plan(tasks=list(suite.tasks)))
    aligned = Aligned(baseline, Run(header, []))
    trials = trials or _shards_begin(aligned, suite) or suite.config.gate.max_rounds
    fixed = policy_for(suite.project, header, aligned.run.header).fixed_rounds()
    plan = Plan(tasks=list(suite.tasks), trials=trials, shard=shard).grown_to(fixed)
    reusable = Reusable(aligned, suite.config)
    if await reusable.test_patience(suite):
        reusable.leave_out(suite.tasks)
    header = reusable.described(header).model_copy(update={"plan": plan})
    kept = await Kept.of(folder, suite, header, agents_of(suite, header), aligned.run.header)

    def starts(task: str, number: int) -> Start:
        slot = Slot(Side.CANDIDATE, task, round=number)
        return kept.start(slot, reusable.recording(task, number), last=True)

    summary = await run_plan(suite, header, output, record=suite.config.reuse, starts=starts)
    await learn_in_place(suite, output.path)
    return summary


async def gate_results(
    config: Path,
    environ: Mapping[str, str],
    files: Sequence[Path],
    *,
    base: str | None,
    out: Path,
    options: ImportOptions,
    folder: KeptFolder | None = None,
) -> Comparison:
    """Judge finished results: the shards of one run, or what another tool wrote."""
    project = open_settings(config, environ)
    name = project.config.name
    write_results(files, options, out, overwrite=True)
    run = read_run(out, examples=True)
    start = BaseCommit(project, base)
    if (baseline := start.baseline()) is None:
        summary = summarize(run, project.config.gate)
        return Comparison(suite=name, decision=decide(start.why_no_baseline()), candidate=summary)
    described = {"suite": name, "settings": project.config.settings(), "left_out": {}}
    run = Run(run.header.model_copy(update=described), run.trials)
    project, aligned = start.held(baseline), Aligned(baseline, run)
    require_same_source(baseline.run.header.source, run.header.source)
    if not config.exists() or run.header.imported_from:
        return await judge(project, aligned, run, configured=start.configured())
    written, output = open_suite(config, environ), Output(out, overwrite=True)
    suite = replace(written, project=project)
    _require_current(suite, run.header)
    again = partial(gate, written, output, live=True, base=base, baseline=baseline, folder=folder)
    is_whole = run.header.source is Source.LIVE and not (run.header.incomplete or run.missing())
    is_ours = run.header.reused_from in (None, aligned.identity) and not run.header.plan.sequential
    goes_on = is_whole and is_ours and _shards_begin(aligned, suite)
    reusable = Reusable(aligned, project.config, fresh=run.header.reused_from != aligned.identity)
    # If a task's trials could not go on from their recordings, the whole gate is run afresh.
    with suppress(Unfit):
        await Fitness(suite, aligned).require(run.trials)
        if goes_on:
            return await again(shards=run)
        push = await Push.of(suite, start, aligned, run.header, output, folder)
        push.take_in(run)
        with push.kept_if_stopped():
            async with push.live(reusable, run.header, output) as live:
                result = await judge(project, aligned, run, live, configured=start.configured())
        return push.ended(result)
    result = await again(fresh=True)
    wasted = sum((Amount(trials=int(not e.is_free), usage=e.paid) for e in run.trials), Amount())
    bill = result.bill and result.bill.model_copy(update={"paid": result.bill.paid + wasted})
    return result.model_copy(update={"notes": [note_on(run.trials), *result.notes], "bill": bill})


def _shards_begin(baseline: Aligned, suite: Suite) -> int | None:
    """How many rounds shards run of a gate that one machine finishes, as a thin baseline needs."""
    size = thin_size(baseline, suite.config.gate, has_base=False)
    return size and min(size, suite.config.gate.max_rounds)


def _require_current(suite: Suite, header: RunHeader) -> None:
    now = fingerprints(suite)
    if (header.fingerprints.agent, header.fingerprints.suite) != (now.agent, now.suite):
        raise UsageError(
            "the results are not of this checkout's agent, model and tasks; every job needs the "
            "same commit and the same EVAL_PROVIDER and EVAL_MODEL"
        )
