"""Forecast what the gate will spend and catch."""

from dataclasses import replace

from passgate.errors import UsageError
from passgate.gating.aligned import Aligned, Baseline
from passgate.gating.base_commit import BaseCommit
from passgate.gating.forecast import POWER, forecast
from passgate.gating.judging import policy_for
from passgate.gating.keeping import KeptFolder
from passgate.gating.kept import Kept
from passgate.gating.reuse import Reusable
from passgate.gating.setup import Setup
from passgate.gating.survey import surveyed
from passgate.gating.thin import thin_size
from passgate.records import Forecast, Plan, Run, Usage
from passgate.running.outcomes import table_of
from passgate.running.suites import header_for
from passgate.stats.trials import Side
from passgate.suite.suite import Suite
from passgate.verdict.decide import decide
from passgate.workflows.identity import agents_of


async def plan(
    suite: Suite,
    *,
    base: str | None = None,
    baseline: Baseline | None = None,
    fresh: bool = False,
    folder: KeptFolder | None = None,
) -> Forecast:
    """What the gate can be expected to spend and to catch. Only replays are run."""
    start = BaseCommit(suite.project, base)
    baseline = baseline or start.baseline()
    if baseline is None:
        reason = decide(start.why_no_baseline()).reasons[0]
        raise UsageError(f"a plan is made from a baseline. {reason}")
    source = baseline.run.header.source
    header = header_for(suite, source, Plan(tasks=list(suite.tasks)))
    aligned = Aligned(baseline, Run(header, []))
    tasks = [task for task, tally in aligned.shared.items() if tally.graded]
    if not tasks:
        raise UsageError("the baseline has no graded trial of any selected task")
    suite = replace(suite, project=start.held(baseline))
    thin = thin_size(aligned, suite.config.gate, has_base=bool(start.commit))
    setup = Setup(tasks, policy_for(suite.project, header, aligned.run.header), thin=thin)
    touch, shares = None, dict[str, float]()
    if Reusable(aligned, suite.config, fresh=fresh).identity:
        async with surveyed(suite, aligned) as survey:
            touch, shares = survey.touch(header)
    stored = table_of({Side.STORED: aligned.run}, suite.config if setup.policy.metrics else None)
    found = await forecast(stored, replace(setup, reuses=touch is not None), shares)
    if touch:
        tokens, cost = touch.round_tokens, touch.round_cost
        times = found.outlook.expected_trials / len(tasks)
    else:
        trials = [
            each for each in aligned.run.trials if each.task in aligned.shared and each.graded
        ]
        usage = Usage.total(each for trial in trials for each in trial.usages)
        tokens, cost = (usage.tokens, usage.cost) if usage else (None, None)
        times = found.outlook.expected_trials / len(trials)
    agents = agents_of(suite, header, on_runner=False) if folder else {}
    kept = await Kept.of(None if fresh else folder, suite, header, agents, aligned.run.header)
    is_measured = any(each.is_same and each.is_whole for each in kept.gates)
    return Forecast(
        is_measured=is_measured,
        power=POWER,
        now=found.outlook,
        reliable_tasks=found.reliable_tasks,
        below_floor=found.below_floor,
        source=source,
        expected_tokens=tokens and round(tokens * times),
        expected_cost=cost and cost * times,
        touch=touch,
        paid_trials=found.paid_trials if touch else None,
    )
