"""Judge a change against its baseline."""

from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from pathlib import Path

from passgate.errors import UsageError
from passgate.importers import ImportOptions
from passgate.records import (
    Comparison,
    Decision,
    Forecast,
    Plan,
    Run,
    RunHeader,
    Source,
    SuiteChanges,
    Tally,
    Usage,
    Verdict,
)
from passgate.running.allowance import Allowance
from passgate.running.execution import Job, execute, open_run
from passgate.running.runfile import Output, read_run
from passgate.running.runner import open_runner
from passgate.running.summary import summarize, tallies
from passgate.suite.fingerprints import fingerprints
from passgate.suite.suite import Project, Suite
from passgate.workflows.baseline_choice import baseline_for
from passgate.workflows.comparing import (
    aligned,
    compare_runs,
    comparison,
    decide,
    require_same_source,
    without,
)
from passgate.workflows.control import Control
from passgate.workflows.coverage import (
    unless_cut_short,
    unless_edited_and_failing,
    unless_unmeasured,
)
from passgate.workflows.driving import drive
from passgate.workflows.results import write_results
from passgate.workflows.run import remarks
from passgate.workflows.suites import header_for, open_settings, open_suite, runnable

UNFINISHED = "The gate had not finished; --resume goes on with it."


async def gate(
    suite: Suite,
    output: Output,
    *,
    live: bool,
    base: str | None = None,
    baseline: Run | None = None,
) -> Comparison:
    """Run only as many trials as the verdict needs.

    `base` is the commit that the change starts from. Its agent is run on changed tasks, and before
    a regression is called. Without `baseline`, the stored one is used.
    """
    source = Source.LIVE if live else Source.SCRIPTED
    found = baseline or baseline_for(suite.project, base)
    if isinstance(found, Decision):
        # A missing key is worth knowing about before there is a baseline, too.
        async with open_runner(suite, source):
            return Comparison(suite=suite.config.name, decision=found)
    require_same_source(found.header, RunHeader(source=source))
    chosen = runnable(suite, source)
    summary = summarize(found, suite.config.gate)
    if summary.problems:
        reason = "The baseline has too many errors or is incomplete, so no trial was run."
        decision = Decision(verdict=Verdict.INCONCLUSIVE, reasons=[reason])
        return Comparison(suite=suite.config.name, decision=decision, baseline=summary)
    result = await _run_gate(chosen, found, output, base)
    return result.model_copy(update={"notes": result.notes + remarks(suite, chosen, source)})


async def _run_gate(suite: Suite, baseline: Run, output: Output, base: str | None) -> Comparison:
    from passgate.stats.sequential import SequentialGate

    source = baseline.header.source
    header = header_for(suite, source, Plan(tasks=list(suite.tasks), sequential=True))
    baseline, changes = aligned(baseline, Run(header, []))
    if suite.selection:
        changes = changes.model_copy(update={"removed": []})
    allowance = Allowance(suite.config.run, source)
    async with AsyncExitStack() as resources:
        unfinished = header.model_copy(update={"incomplete": UNFINISHED})
        lane = await resources.enter_async_context(open_run(suite, unfinished, output, allowance))
        control = Control(suite, base, baseline.header, output, allowance, resources)
        before, changes = await _baseline_tallies(baseline, changes, control)
        test = SequentialGate(
            {task: (tally.passed, tally.graded) for task, tally in before.items()},
            suite.config.gate,
            violated={task for task, tally in before.items() if tally.violations},
        )
        decision = await drive(test, lane, f"{source} trials")
        stopped = allowance.stop
        decision = await control.rule_out_drift(unless_unmeasured(decision, before, changes))
        # One trial each shows how the tasks without a baseline do; it cannot show a regression.
        uncompared = [task for task in suite.tasks if task not in before]
        await execute([Job(lane, task, 0) for task in uncompared], "tasks without a baseline")
        if not stopped:
            lane.journal.mark_complete()
    candidate = read_run(output.path, examples=True)
    return _report(decision, baseline, candidate, changes, control)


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
    write_results(files, options, out, overwrite=True)
    candidate = read_run(out, examples=True)
    baseline = baseline_for(project, base)
    if isinstance(baseline, Decision):
        summary = summarize(candidate, project.config.gate)
        return Comparison(suite=project.config.name, decision=baseline, candidate=summary)
    if candidate.header.imported_from or not config.exists():
        return _judge_imported(project, baseline, candidate)
    suite = open_suite(config, environ)
    require_same_source(baseline.header, candidate.header)
    require_current(suite, candidate.header)
    allowance = Allowance(suite.config.run, candidate.header.source)
    async with AsyncExitStack() as resources:
        control = Control(
            suite, base, baseline.header, Output(out, overwrite=True), allowance, resources
        )
        baseline, changes = aligned(baseline, candidate)
        before, changes = await _baseline_tallies(baseline, changes, control)
        decision = decide(before, baseline, candidate, suite.config.gate)
        decision = await control.rule_out_drift(unless_unmeasured(decision, before, changes))
    return _report(decision, baseline, candidate, changes, control)


def _judge_imported(project: Project, baseline: Run, candidate: Run) -> Comparison:
    config = project.config
    header = candidate.header.model_copy(
        update={"suite": config.name, "settings": config.settings()}
    )
    result = compare_runs(project, baseline, Run(header, candidate.trials))
    if not header.imported_from:
        return result
    decision = unless_cut_short(result.decision, tallies(baseline), result.changes, config.gate)
    return result.model_copy(update={"decision": decision})


def plan(suite: Suite, *, base: str | None = None, baseline: Run | None = None) -> Forecast:
    """What the gate can be expected to spend and to catch. Nothing is run."""
    from passgate.stats.forecast import forecast

    found = baseline or baseline_for(suite.project, base)
    if isinstance(found, Decision):
        raise UsageError(f"a plan is made from a baseline. {found.reasons[0]}")
    counts = {
        task: (tally.passed, tally.graded)
        for task, tally in tallies(found).items()
        if task in suite.tasks and tally.graded
    }
    if not counts:
        raise UsageError("the baseline has no graded trial of any selected task")
    result = forecast(counts, suite.config.gate)
    trials = [trial for trial in found.trials if trial.task in counts and trial.graded]
    usage = Usage.total(each for trial in trials for each in (trial.usage, trial.judge_usage))
    share = result.now.expected_trials / len(trials)
    return result.model_copy(
        update={
            "source": found.header.source,
            "expected_tokens": usage and round(usage.tokens * share),
            "expected_cost": usage and usage.cost and usage.cost * share,
        }
    )


def require_current(suite: Suite, header: RunHeader) -> None:
    now = fingerprints(suite)
    if (header.fingerprints.agent, header.fingerprints.suite) != (now.agent, now.suite):
        raise UsageError(
            "the results are not of this checkout's agent, model and tasks; every job needs the "
            "same commit and the same EVAL_PROVIDER and EVAL_MODEL"
        )


async def _baseline_tallies(
    baseline: Run, changes: SuiteChanges, control: Control
) -> tuple[dict[str, Tally], SuiteChanges]:
    fresh = await control.remeasure(changes.changed)
    counts = without(tallies(baseline), changes.changed) | fresh
    comparable = {
        task: tally
        for task, tally in counts.items()
        if task in control.suite.tasks and tally.graded
    }
    return comparable, changes.model_copy(update={"remeasured": sorted(fresh)})


def _report(
    decision: Decision, baseline: Run, candidate: Run, changes: SuiteChanges, control: Control
) -> Comparison:
    if control.base:
        counts = tallies(baseline), tallies(candidate)
        decision = unless_edited_and_failing(decision, *counts, changes)
    result = comparison(control.suite.project, decision, baseline, candidate, changes)
    notes = control.allowance.why_stopped() + control.notes
    return result.model_copy(update={"control": control.summary(), "notes": notes})
