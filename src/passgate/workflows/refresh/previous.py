"""The baseline that HEAD has so far, and how much of it still holds."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Self

from passgate.baselines.store import Store
from passgate.errors import UsageError
from passgate.gating.aligned import Aligned, Baseline
from passgate.gating.learning import VolatileLearner, is_due
from passgate.gating.stored import nearest, open_store, require_storable
from passgate.gating.survey import surveyed
from passgate.gating.unwatched import has_changed
from passgate.records import Plan, Run, RunHeader, Shard, Source, Split
from passgate.running.suites import header_for
from passgate.suite.config import FULL_TRIALS
from passgate.suite.suite import Project, Suite


@dataclass(frozen=True)
class Previous:
    project: Project
    store: Store
    commit: str
    baseline: Baseline | None
    learned: bool = False
    """Its recordings have just learned what varies in them, which is worth storing."""

    @classmethod
    def of(cls, project: Project, source: Source) -> Self:
        store = open_store(project)
        commit = project.git.commit()
        if commit is None:
            raise UsageError("a baseline belongs to a commit, and this repository has none yet")
        require_storable(store, source)
        stored = nearest(project, store, commit)
        baseline = stored.baseline() if stored and stored.entry.source is source else None
        return cls(project, store, commit, baseline)

    async def planned(
        self, suite: Suite, source: Source, *, force: bool, shard: Shard | None = None
    ) -> RunHeader:
        """The header of a run of the tasks that must be measured."""
        settings = suite.config.baseline
        header = header_for(suite, source, Plan())
        holding: set[str] = set()
        # A service that runs elsewhere can change while no file does.
        known = suite.config.agent.is_started_here
        if self.baseline and known and not force and (old := self.baseline.run.header).created:
            young = datetime.now(UTC) - old.created < timedelta(days=settings.max_age_days)
            if young and settings.trials in (None, old.plan.trials):
                holding = self.holding(header) - self._lacking(suite, header)
        if holding and await self._has_changed_unwatched(suite.only(holding), header):
            holding = set()
        tasks = [task for task in suite.tasks if task not in holding]
        # Only a replay of the new trials can show that, and no shard sees them all.
        provable = source is Source.LIVE and suite.project.has_model
        if shard:
            is_public = all(info.split is not Split.HOLDOUT for info in header.tasks.values())
            provable &= is_public and bool(self.baseline and self.baseline.run.header.provable)
        plan = Plan(
            tasks=tasks, trials=suite.config.baseline_trials(provable=provable), shard=shard
        )
        if shard and not (force or settings.trials):
            plan = plan.grown_to(await self._untouched_rounds(suite.only(tasks), header, plan))
        return header.model_copy(update={"plan": plan.grown_to(_of_slices(suite, header))})

    async def _untouched_rounds(self, suite: Suite, header: RunHeader, plan: Plan) -> Counter[str]:
        """Shards must all know beforehand whether the baseline keeps the rounds that it has."""
        aligned = self.aligned(header)
        have = Counter(each.task for each in aligned.run.trials) if aligned else Counter[str]()
        if not (aligned and any(have[task] > plan.count(task) for task in plan.tasks)):
            return Counter()
        async with surveyed(suite, aligned) as survey:
            return Counter() if survey.touch(header)[0].touched else have

    def aligned(self, header: RunHeader) -> Aligned | None:
        plan = Plan(tasks=[*header.plan.tasks, *header.fingerprints.tasks])
        now = Run(header.model_copy(update={"plan": plan}), [])
        return Aligned(self.baseline, now) if self.baseline else None

    def holding(self, header: RunHeader) -> set[str]:
        """The tasks on which it measured the same agent doing the same thing, beyond doubt."""
        aligned = self.aligned(header)
        if aligned is None:
            return set()
        old, new = aligned.run.header, header.fingerprints
        if old.fingerprints.agent is None or old.fingerprints.agent != new.agent:
            return set()
        if old.fingerprints.docs not in (None, new.docs):
            return set()
        measured = {task for task, tally in aligned.shared.items() if tally.graded}
        return measured.intersection(old.fingerprints.tasks) - {*aligned.changes.changed, *old.fell}

    def _lacking(self, suite: Suite, header: RunHeader) -> set[str]:
        """The tasks that have too few trials, or have lost their recordings."""
        aligned = self.aligned(header)
        assert aligned
        usual = suite.config.baseline_trials(provable=aligned.run.header.provable)
        due, have = _of_slices(suite, header), Counter(each.task for each in aligned.run.trials)
        recorded = {each.task for each in aligned.run.trials if each.recorded}
        lost = recorded - {task for task, _ in aligned.recordings}
        return lost.union(task for task, count in have.items() if count < due.get(task, usual))

    async def _has_changed_unwatched(self, suite: Suite, header: RunHeader) -> bool:
        aligned = self.aligned(header)
        if not (aligned and (then := aligned.run.header.commit)) or then == self.commit:
            return False
        async with surveyed(suite, aligned) as survey:
            return await has_changed(survey, then)


def _of_slices(suite: Suite, header: RunHeader) -> dict[str, int]:
    """Every gate runs all of a slice's rounds, so they would be topped up every time."""
    if suite.config.baseline.trials or not suite.config.gate.slices:
        return {}
    from passgate.gating.judging import policy_for

    return dict.fromkeys(policy_for(suite.project, header, header).fixed_rounds(), FULL_TRIALS)


async def with_volatile_learned(previous: Previous, suite: Suite, source: Source) -> Previous:
    """For recordings from before that was done. Their commit's agent replays them."""
    baseline = previous.baseline if suite.project.has_model and suite.config.reuse else None
    if not (baseline and any(map(is_due, baseline.read_recordings()))):
        return previous
    aligned = previous.aligned(header := header_for(suite, source, Plan()))
    assert aligned
    then = aligned.run.header
    # What an edited prompt now says is not what the agent varies.
    tasks = [
        task
        for task in suite.tasks
        if task not in aligned.changes.changed or then.info(task).setup == header.info(task).setup
    ]
    learner = VolatileLearner(suite, list(aligned.recordings.values()), tasks)
    if not (learner.due and then.commit):
        return previous
    await learner.from_copy(then.commit, then)
    stored = baseline.read_recordings()
    found = [
        new.model_copy(update={"task": old.task})
        for old, new in zip(stored, learner.recordings(), strict=True)
    ]
    has_learned = any(old.volatile != new.volatile for old, new in zip(stored, found, strict=True))
    return replace(previous, baseline=Baseline(baseline.run, lambda: found), learned=has_learned)
