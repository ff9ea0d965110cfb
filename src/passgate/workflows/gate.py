"""Judge a change against its baseline."""

from dataclasses import replace
from itertools import count, takewhile

from passgate.gating.aligned import Aligned, Baseline
from passgate.gating.base_commit import BaseCommit
from passgate.gating.judging import judge, require_same_source
from passgate.gating.keeping import KeptFolder
from passgate.gating.reuse import Reusable
from passgate.gating.setting_aside import with_reuse
from passgate.records import Code, Comparison, Finding, Plan, Run, Source, Trial
from passgate.running.runner import open_runner
from passgate.running.suites import header_for, runnable
from passgate.running.summary import summarize
from passgate.storage.runfile import Output, has_content, read_run, stream_run, write_run
from passgate.suite.suite import Suite
from passgate.verdict.decide import decide
from passgate.workflows.push import UNFINISHED, Push
from passgate.workflows.run import remarks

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
            return Comparison(suite=name, decision=decide(start.why_no_baseline()))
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


def _whole_rounds(run: Run) -> list[Trial]:
    """Those of the shards, up to the first that lacks a grade of any task."""
    graded = {(e.task, e.trial): e for e in run.trials if e.round is None and e.graded}
    rounds = ([graded.get((task, number)) for task in run.header.plan.tasks] for number in count())
    return [each for trials in takewhile(all, rounds) for each in trials if each]
