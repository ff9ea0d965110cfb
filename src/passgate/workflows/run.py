"""A fixed number of trials: of the agent, or of the agent and a variant side by side."""

import logging
from dataclasses import replace
from itertools import chain

from passgate.errors import UsageError
from passgate.grading import judge_warning
from passgate.records import Comparison, Plan, RunHeader, RunSummary, Shard, Source
from passgate.running.allowance import Allowance
from passgate.running.execution import Starts, execute, from_nothing, open_run
from passgate.running.suites import header_for, runnable
from passgate.running.summary import summarize
from passgate.storage.runfile import PLAN_LIMIT, Output, read_run
from passgate.suite.suite import Suite

log = logging.getLogger(__name__)


async def run(
    suite: Suite,
    output: Output,
    *,
    live: bool,
    trials: int | None = None,
    shard: Shard | None = None,
) -> RunSummary:
    source = Source.LIVE if live else Source.SCRIPTED
    chosen = runnable(suite, source)
    plan = Plan(tasks=list(chosen.tasks), trials=trials or suite.config.run.trials, shard=shard)
    summary = await run_plan(chosen, header_for(chosen, source, plan), output)
    return summary.model_copy(update={"notes": remarks(suite, chosen, source)})


async def run_plan(
    suite: Suite,
    header: RunHeader,
    output: Output,
    *,
    record: bool = False,
    starts: Starts = from_nothing,
    allowance: Allowance | None = None,
) -> RunSummary:
    _require_sane(header.plan)
    allowance = allowance or Allowance(suite.config.run, header.source)
    async with open_run(suite, header, output, allowance, record=record) as opened:
        await execute(opened.planned(starts), f"{header.source} trials")
    summary = summarize(opened.journal.run, suite.config.gate)
    return summary.model_copy(update={"problems": allowance.why_stopped() + summary.problems})


async def ab(
    base: Suite, variant: Suite, output: Output, *, live: bool, trials: int | None
) -> Comparison:
    """The variant's trials go to `output`, and the base's beside it."""
    from passgate.gating.judging import compare_variant

    base_output = output.for_base()
    source = Source.LIVE if live else Source.SCRIPTED
    first, second = runnable(base, source), runnable(variant, source)
    plan = Plan(tasks=list(first.tasks), trials=trials or base.config.run.trials)
    _require_sane(plan)
    if base.config.agent.build != variant.config.agent.build:
        raise UsageError(
            "both sides run in one folder, so a variant cannot have its own agent.build"
        )
    second = replace(second, project=replace(second.project, built=first.project.built))
    allowance = Allowance(base.config.run, source)
    allowance.require_enforceable(second, second.project)
    async with (
        open_run(first, header_for(first, source, plan), base_output, allowance) as one,
        open_run(second, header_for(second, source, plan), output, allowance) as other,
    ):
        # Each pair runs together and they take turns to go first, so that a provider's good or
        # bad minute falls on both.
        pairs = enumerate(zip(one.planned(), other.planned(), strict=True))
        jobs = list(chain.from_iterable(pair[::-1] if index % 2 else pair for index, pair in pairs))
        message = "%d %s trials: %d tasks, 2 groups, %d each."
        log.info(message, len(jobs), source, len(plan.tasks), plan.trials)
        await execute(jobs, f"{source} trials")
    before, after = (read_run(each.path, examples=True) for each in (base_output, output))
    notes = allowance.why_stopped() + remarks(base, first, source)
    result = await compare_variant(base.project, before, after)
    return result.model_copy(update={"notes": notes})


def remarks(suite: Suite, chosen: Suite, source: Source) -> list[str]:
    """What a reader of the results of `chosen`, the runnable part of `suite`, should know."""
    notes = []
    if left_out := len(suite.tasks) - len(chosen.tasks):
        notes.append(f"Tasks left out because they have no script: {left_out}.")
    if source is Source.LIVE and suite.config.live_sandbox and not suite.project.sandbox:
        notes.append("The trials ran without the sandbox, as --no-sandbox asked.")
    if source is Source.LIVE and (warning := judge_warning(suite)):
        notes.append(warning)
    return notes


def _require_sane(plan: Plan) -> None:
    total = len(plan.tasks) * (plan.trials or 0)
    if total > PLAN_LIMIT:
        raise UsageError(f"that is {total:,} trials, and one run can have {PLAN_LIMIT:,}")
