"""Make a baseline of a refresh's trials and of those that still hold, and store it."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime

from passgate.errors import UsageError
from passgate.gating.aligned import Aligned
from passgate.gating.learning import is_provable
from passgate.gating.trend import save
from passgate.recordings.packed import Packed
from passgate.records import Amount, Finding, Refresh, RefreshOutcome, Run, RunHeader, RunSummary
from passgate.records.wording import count
from passgate.running.outcomes import tallies
from passgate.running.summary import summarize
from passgate.suite.config import GatePolicy
from passgate.workflows.refresh.previous import Previous

NO_REFS = (
    "The remote refuses refs below refs/passgate/, so no recording is stored and gates can reuse "
    "no reply of the baseline."
)
_NO_ANSWER = (
    "The agent crashed or timed out in every trial, so the stored baseline was left alone. It may "
    "lack a package, a variable in `agent.env`, or files from your home (`agent.home: shared`)."
)


async def store(
    previous: Previous,
    fresh: Run,
    recordings: list[Packed],
    measured: RunSummary | None = None,
    paid: Amount | None = None,
) -> Refresh:
    """`paid` is for the history, and None if it is unknown."""
    config = previous.project.config
    measured = measured or summarize(fresh, config.gate)
    aligned = previous.aligned(fresh.header)
    if aligned and measured.reuse and not measured.problems:
        problems = _hidden_outage(fresh, aligned, config.gate.max_error_rate)
        measured = measured.model_copy(update={"problems": problems})
    result = Refresh(
        suite=config.name,
        branch=config.baseline.branch,
        outcome=RefreshOutcome.REJECTED,
        reason="These trials cannot be relied on, so the stored baseline was left alone.",
        trials_spent=sum(not trial.is_free for trial in fresh.trials),
        measured=measured if measured.reuse else None,
        summary=measured,
    )
    kept = fresh.header.fingerprints.tasks.keys() - set(fresh.header.plan.tasks)
    graded = [trial for trial in fresh.trials if trial.graded]
    if graded and not kept and all(trial.gave_out for trial in graded):
        return result.model_copy(update={"reason": _NO_ANSWER})
    if measured.problems or (fresh.header.plan.tasks and not graded):
        return result
    own = {(trial.task, trial.trial) for trial in fresh.trials}
    recordings = [
        each
        for each in recordings
        if each.task not in kept and (each.trial is None or (each.task, each.trial) in own)
    ]
    if aligned and kept:
        recordings += (each for each in aligned.recordings.values() if each.task in kept)
    whole = _completed(previous, aligned, fresh, kept, recordings)
    before = previous.baseline.run if previous.baseline else None
    has_news = bool(fresh.trials) or previous.learned or not previous.store.is_current()
    if not has_news and before and _same_description(before.header, whole.header):
        reason = "The agent, the model and the tasks are unchanged, and the baseline is young."
        summary = summarize(before, config.gate)
        update = {"outcome": RefreshOutcome.UNCHANGED, "reason": reason, "summary": summary}
        return result.model_copy(update=update | {"below_floor": _below_floor(before, config.gate)})
    notes = []
    if recordings and not previous.store.refs.are_accepted:
        recordings, notes = [], [NO_REFS]
    drawn = {(trial.task, trial.trial) for trial in fresh.trials if not trial.reused}
    baseline = _as_baseline(whole, recordings)
    decline = save(previous.store, baseline, recordings, config.gate.alpha, drawn, paid)
    have = {(each.task, each.trial) for each in recordings}
    comparison = None
    if before and not kept:
        from passgate.gating.judging import compare_runs

        comparison = await compare_runs(previous.project, before, whole, with_floor=False)
    if fell := len(whole.header.fell):
        notes.append(f"{count(fell, 'task')} fell, and the next refresh measures that again.")
    return result.model_copy(
        update={
            "outcome": RefreshOutcome.STORED,
            "reason": _what_was_measured(len(whole.header.plan.tasks), len(kept)),
            "summary": summarize(whole, config.gate),
            "comparison": comparison,
            "notes": notes,
            "decline": decline,
            "below_floor": _below_floor(whole, config.gate),
            "unrecorded": sorted(
                {
                    e.task
                    for e in whole.trials
                    if have and e.recorded and (e.task, e.trial) not in have
                }
            ),
            "cut": sorted({each.task for each in recordings if each.cut}),
        }
    )


def _below_floor(baseline: Run, policy: GatePolicy) -> Finding | None:
    """It is stored all the same, since the change that mends it needs a baseline too."""
    if not policy.floor:
        return None
    from passgate.stats.floor import Floor

    floor = Floor(tallies(baseline), policy.floor, policy)
    return floor.findings()[0] if floor.blocks else None


def _hidden_outage(fresh: Run, before: Aligned, limit: float) -> list[str]:
    """Among the trials without a recording, of tasks that could be graded before."""
    graded = {task for task, tally in before.shared.items() if tally.graded > tally.errors}
    live = [e for e in fresh.trials if e.touched or (not e.reuse and e.task in graded)]
    errors = sum(not each.graded for each in live)
    if errors <= limit * len(live):
        return []
    return [f"{errors:,} of the {len(live):,} trials that needed the provider were not graded."]


def _as_baseline(run: Run, recordings: Sequence[Packed]) -> Run:
    """It says nothing of where its trials came from, and promises no recording that it lacks."""
    tasks = {each.task for each in recordings}
    own = {"reuse": None, "carried": None, "kept": False}
    trials = [
        each.model_copy(update=own | {"recorded": each.recorded and each.task in tasks})
        for each in run.trials
    ]
    update = {"reused_from": None, "provable": is_provable(trials, recordings)}
    return Run(run.header.model_copy(update=update), trials)


def _completed(
    previous: Previous,
    aligned: Aligned | None,
    fresh: Run,
    kept: set[str],
    recordings: Sequence[Packed],
) -> Run:
    """The fresh trials together with the previous baseline's on the `kept` tasks."""
    header, config = fresh.header, previous.project.config
    trials = list(fresh.trials)
    created = header.created or datetime.now(UTC).replace(microsecond=0)
    if kept:
        if not aligned or not kept <= previous.holding(header):
            raise UsageError("the stored baseline changed while these trials ran; refresh again")
        trials += (trial for trial in aligned.run.trials if trial.task in kept)
        created = aligned.run.header.created or created
    if any(trial.reuse or trial.carried or trial.kept for trial in fresh.trials):
        # Reuse does not make a reply younger.
        paid = (datetime.fromtimestamp(each.created, UTC) for each in recordings if each.created)
        created = min([created, *paid])
    fell = []
    if aligned and fresh.trials and not header.imported_from:
        from passgate.stats.falls import collapsed_tasks

        fell = collapsed_tasks(aligned.unedited, tallies(fresh), config.gate.alpha)
    if all(trial.gave_out for trial in fresh.trials):
        fell = sorted({trial.task for trial in fresh.trials})
    # One shard may have drawn a task anew, while another kept its trials.
    mixed = {each.task for each in fresh.trials if each.reuse and each.task in header.unreusable}
    fell = sorted({*fell, *mixed})
    tasks = sorted({*header.plan.tasks, *(trial.task for trial in trials)})
    plan = header.plan.model_copy(update={"tasks": tasks})
    if kept and plan.trials:
        fewest = min(Counter(trial.task for trial in trials).values())
        plan = plan.model_copy(update={"trials": min(plan.trials, fewest)})
    update = {
        "suite": config.name,
        # Another tool's idea of the commit cannot be looked up in this history.
        "commit": previous.commit if header.imported_from else header.commit or previous.commit,
        "created": created,
        "settings": header.settings or config.settings(),
        "plan": plan,
        "fell": fell,
    }
    return Run(header.model_copy(update=update), trials)


def _same_description(old: RunHeader, new: RunHeader) -> bool:
    sliced = set(new.settings.get("gate.slices", ()))

    def described(header: RunHeader) -> tuple[object, ...]:
        tasks = {
            task: (info.split, info.source, info.imports, sliced.intersection(info.tags))
            for task, info in header.tasks.items()
        }
        return header.fingerprints, tasks, header.settings

    return described(old) == described(new) and old.configured in (None, new.configured)


def _what_was_measured(tasks: int, kept: int) -> str:
    if kept:
        return (
            f"{tasks - kept} of {tasks} tasks were measured; the earlier trials of the rest hold."
        )
    return f"All {tasks} tasks were measured." if tasks > 1 else "The one task was measured."
