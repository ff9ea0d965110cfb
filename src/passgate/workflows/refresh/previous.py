"""The baseline that HEAD has so far, and how much of it still holds."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Self

from passgate.baselines.store import Store
from passgate.errors import UsageError
from passgate.gating.aligned import Aligned, Baseline
from passgate.gating.stored import nearest, open_store, require_storable
from passgate.gating.survey import surveyed
from passgate.gating.unwatched import has_changed
from passgate.records import Plan, Run, RunHeader, Shard, Source
from passgate.running.suites import header_for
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
            if young and old.plan.trials == settings.trials:
                holding = self.holding(header)
        if holding and await self._has_changed_unwatched(suite.only(holding), header):
            holding = set()
        tasks = [task for task in suite.tasks if task not in holding]
        plan = Plan(tasks=tasks, trials=settings.trials, shard=shard)
        return header.model_copy(update={"plan": plan})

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

    async def _has_changed_unwatched(self, suite: Suite, header: RunHeader) -> bool:
        aligned = self.aligned(header)
        if not (aligned and (then := aligned.run.header.commit)) or then == self.commit:
            return False
        async with surveyed(suite, aligned) as survey:
            return await has_changed(survey, then)
