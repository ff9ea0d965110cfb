"""Forecast what the gate will spend and catch."""

from dataclasses import replace

from passgate.errors import UsageError
from passgate.gating.aligned import Aligned, Baseline
from passgate.gating.base_commit import BaseCommit
from passgate.gating.policy import policy_for
from passgate.gating.reuse import Reusable
from passgate.gating.survey import surveyed
from passgate.records import (
    Forecast,
    Plan,
    Run,
    Usage,
)
from passgate.running.suites import header_for
from passgate.running.summary import with_values
from passgate.stats.forecast import forecast, rehearse_reuse
from passgate.suite.suite import Suite
from passgate.verdict.decide import decide


async def plan(
    suite: Suite, *, base: str | None = None, baseline: Baseline | None = None, fresh: bool = False
) -> Forecast:
    """What the gate can be expected to spend and to catch. Only replays are run."""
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
    suite = replace(suite, project=start.held(baseline))
    policy = policy_for(suite.project, header, aligned.run.header)
    if policy.constraints == "block" and any(tally.violations for tally in graded.values()):
        policy = policy.model_copy(update={"constraints": "test"})
    trials = [trial for trial in aligned.run.trials if trial.task in counts and trial.graded]
    measured = (
        with_values(graded, Run(aligned.run.header, trials), suite.config) if policy.metrics else {}
    )
    values = {task: tally.values for task, tally in measured.items()}
    result = forecast(counts, policy, values)
    if Reusable(aligned, suite.config, fresh=fresh).identity:
        async with surveyed(suite, aligned) as survey:
            touch, shares = survey.touch(header)
        expected, paid = rehearse_reuse(counts, shares, policy, values)
        rounds = expected / len(counts)
        return result.model_copy(
            update={
                "now": result.now.model_copy(update={"expected_trials": expected}),
                "touch": touch,
                "paid_trials": paid,
                "expected_tokens": touch.round_tokens and round(touch.round_tokens * rounds),
                "expected_cost": touch.round_cost and touch.round_cost * rounds,
            }
        )
    usage = Usage.total(each for trial in trials for each in trial.usages)
    share = result.now.expected_trials / len(trials)
    return result.model_copy(
        update={
            "source": source,
            "expected_tokens": usage and round(usage.tokens * share),
            "expected_cost": usage and usage.cost and usage.cost * share,
        }
    )
