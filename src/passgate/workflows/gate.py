"""Judge a change against its baseline."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import count, takewhile
from pathlib import Path

from passgate.errors import UsageError
from passgate.gating.aligned import Aligned, Baseline
from passgate.gating.base_commit import BaseCommit
from passgate.gating.judging import judge, policy_for, require_same_source
from passgate.gating.keeping import KeptFolder
from passgate.gating.kept import Kept
from passgate.gating.learning import learn_in_place
from passgate.gating.reuse import Reusable
from passgate.gating.setting_aside import Fitness, Unfit, note_on, with_reuse
from passgate.gating.thin import thin_size
from passgate.importers import ImportOptions
from passgate.records import (
    Amount,
    Code,
    Comparison,
    Finding,
    Plan,
    Run,
    RunHeader,
    RunSummary,
    Shard,
    Source,
    Trial,
)
from passgate.running.execution import Start
from passgate.running.runner import open_runner
from passgate.running.suites import header_for, open_settings, open_suite, runnable
from passgate.running.summary import summarize
from passgate.stats.trials import Side, Slot
from passgate.storage.runfile import Output, has_content, read_run, stream_run, write_run
from passgate.suite.fingerprints import fingerprints
from passgate.suite.suite import Suite
from passgate.verdict.decide import decide
from passgate.workflows.identity import agents_of
from passgate.workflows.push import UNFINISHED, Push
from passgate.workflows.results import write_results
from passgate.workflows.run import remarks, run_plan

_NO_BASE = "Changed tasks were not compared: name a commit in --base to run its agent on them."


async def gate(
    suite: Suite,
    output: Output,
    *,
    live: bool,
    base: str | None = None,
    baseline: Baseline | None = None,
    fresh: bool = False,
    folder: KeptFolder | None = None,
    shards: Run | None = None,
) -> Comparison:
    """Run only as many trials as the verdict needs.

    `base` is the commit that the change starts from. Its agent is run on changed tasks, and before
    a regression is called. Without `baseline`, the stored one is used. `fresh` reuses nothing.
    `folder` has the trials of the change's earlier gates, and gets these. `shards` are rounds that
    other machines have run, which `output` holds.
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
    push = await Push.of(chosen, start, aligned, header, output, folder, fresh=fresh)
    if shards:
        push.take_in(shards)
        unfinished = {"incomplete": UNFINISHED, "reused_from": shards.header.reused_from}
        write_run(
            output.path,
            header.model_copy(update=unfinished),
            stream_run(output.path)[1],
            overwrite=True,
        )
        output = Output(output.path, resume=True)

    async def measure(output: Output) -> Comparison:
        ours = reusable.described(header)
        unfinished = ours.model_copy(update={"incomplete": UNFINISHED})
        # All the rounds that the shards have paid for count, and not just the first.
        done = _whole_rounds(read_run(output.path)) if shards else []
        async with push.live(reusable, unfinished, output) as live:
            return await judge(
                chosen.project,
                aligned,
                Run(ours, done),
                live,
                is_finished=False,
                configured=start.configured(),
            )

    if output.resume and has_content(output.path):
        fresh = fresh or stream_run(output.path)[0].reused_from is None
    reusable = Reusable(aligned, chosen.config, fresh=fresh)
    with push.kept_if_stopped():
        result, set_aside = await with_reuse(reusable, push.kept, push.fitness, output, measure)
    notes = list(dict.fromkeys([*push.allowance.why_stopped(), *set_aside, *result.notes]))
    notes += remarks(suite, chosen, source)
    if aligned.changes.changed and not start.commit:
        notes.append(_NO_BASE)
    return push.ended(result.model_copy(update={"notes": notes}))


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
        return Comparison(suite=name, decision=decide([start.why_no_baseline()]), candidate=summary)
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


def _whole_rounds(run: Run) -> list[Trial]:
    """Those of the shards, up to the first that lacks a grade of any task."""
    graded = {(e.task, e.trial): e for e in run.trials if e.round is None and e.graded}
    rounds = ([graded.get((task, number)) for task in run.header.plan.tasks] for number in count())
    return [each for trials in takewhile(all, rounds) for each in trials if each]


def _require_current(suite: Suite, header: RunHeader) -> None:
    now = fingerprints(suite)
    if (header.fingerprints.agent, header.fingerprints.suite) != (now.agent, now.suite):
        raise UsageError(
            "the results are not of this checkout's agent, model and tasks; every job needs the "
            "same commit and the same EVAL_PROVIDER and EVAL_MODEL"
        )
