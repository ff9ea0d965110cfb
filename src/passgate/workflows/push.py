"""One gate among those of a change: what it takes from the earlier ones, pays, and leaves."""

from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass
from typing import Self

from passgate.gating.aligned import Aligned
from passgate.gating.base_agent import BaseAgent
from passgate.gating.base_commit import BaseCommit
from passgate.gating.keeping import GateNote, KeptFolder
from passgate.gating.kept import Kept
from passgate.gating.learning import learn_in_place
from passgate.gating.live import LiveTrials
from passgate.gating.reuse import Reusable
from passgate.gating.setting_aside import Fitness, Unfit, is_of
from passgate.records import Amount, Bill, Comparison, Decision, Run, RunHeader, Source, Verdict
from passgate.reporting.holdout import held_out
from passgate.running.allowance import Allowance
from passgate.running.execution import open_run
from passgate.stats.trials import Side
from passgate.storage.runfile import Output, has_content, stream_run
from passgate.suite.suite import Suite
from passgate.verdict.effects import EFFECTS, Effect
from passgate.workflows.identity import agents_of

UNFINISHED = "The gate had not finished; --resume goes on with it."


@dataclass
class Push:
    fitness: Fitness
    start: BaseCommit
    baseline: Aligned
    output: Output
    allowance: Allowance
    kept: Kept
    folder: KeptFolder | None
    """None if nothing is kept."""
    earlier: list[GateNote]
    """Of the same change, the last first."""
    is_fresh: bool

    @classmethod
    async def of(
        cls,
        suite: Suite,
        start: BaseCommit,
        baseline: Aligned,
        header: RunHeader,
        output: Output,
        folder: KeptFolder | None,
        *,
        fresh: bool = False,
    ) -> Self:
        # A service that runs elsewhere can change while no file does.
        if header.source is not Source.LIVE or not suite.config.agent.is_started_here:
            folder = None
        if folder:
            folder.hide(header)
        agents = (
            agents_of(suite, header, start.commit, on_runner=folder.is_public) if folder else {}
        )
        kept = await Kept.of(None if fresh else folder, suite, header, agents, baseline.run.header)
        if folder and folder.is_public and not all(each.is_alike for each in kept.gates):
            # Their prompts may have changed places, and a public file does not say which was which.
            kept.leave_out(task for task in held_out(header) if header.info(task).wording)
        earlier = [each.note for each in folder.own()] if folder else []
        fitness, allowance = Fitness(suite, baseline), Allowance(suite.config.run, header.source)
        return cls(fitness, start, baseline, output, allowance, kept, folder, earlier, fresh)

    def take_in(self, shards: Run) -> None:
        """They had caps of their own."""
        self.allowance.files.add(self.output.path)
        for trial in shards.trials:
            self.allowance.put_on_bill(trial)

    @asynccontextmanager
    async def live(
        self, reusable: Reusable, header: RunHeader, output: Output
    ) -> AsyncIterator[LiveTrials]:
        """A run of fixed trials is in `output` already, and is added to."""
        suite, allowance = self.fitness.suite, self.allowance
        record = bool(self.folder and suite.config.reuse)
        own = output if header.incomplete == UNFINISHED else Output(output.path, resume=True)
        async with AsyncExitStack() as resources:
            base = None
            if commit := self.start.commit:
                base = BaseAgent(
                    suite,
                    commit,
                    self.baseline,
                    output,
                    allowance,
                    resources,
                    reusable.identity,
                    record=record,
                )
            yield LiveTrials(
                self.fitness,
                reusable,
                self.kept,
                lambda: resources.enter_async_context(
                    open_run(suite, header, own, allowance, record=record)
                ),
                base,
            )
            if base:
                await base.learn()
        await learn_in_place(suite, output.path)

    @contextmanager
    def kept_if_stopped(self) -> Iterator[None]:
        """Or stopping a gate that looks bad would draw it again."""
        try:
            yield
        except Unfit:
            raise
        except BaseException:
            self._keep(None)
            raise

    def ended(self, result: Comparison) -> Comparison:
        self._keep(result.decision)
        if not (result.candidate and result.candidate.header.source is Source.LIVE):
            return result
        notes = [*result.notes, *dict.fromkeys(self.folder.notes if self.folder else ())]
        was_blocked = any(each.verdict is Verdict.REGRESSION for each in self.earlier)
        update = {"bill": self._bill(), "notes": notes, "was_blocked": was_blocked}
        return result.model_copy(update=update)

    def _bill(self) -> Bill:
        before = self.earlier[0].paid if self.earlier else Amount()
        return self.allowance.bill().model_copy(update={"before": before})

    def _keep(self, decision: Decision | None) -> None:
        """A gate that took all of its trials from an earlier one adds nothing to that."""
        bill, path, verdict = self._bill(), self.output.path, decision and decision.verdict
        is_news = verdict is Verdict.REGRESSION and not any(
            each.is_same and each.note.verdict is verdict for each in self.kept.gates
        )
        if not (self.folder and (bill.paid.trials or is_news) and has_content(path)):
            return
        header, files = stream_run(path)[0], {Side.CANDIDATE: path}
        if is_of(header, base := self.output.for_base().path):
            files[Side.BASE] = base
        note = GateNote(
            change=self.folder.change,
            created=min(filter(None, [header.created, self.kept.oldest])),
            baseline=self.baseline.run.header.created,
            agents=dict(self.kept.agents),
            verdict=verdict,
            codes=[each.code for each in decision.findings] if decision else [],
            paid=bill.in_all,
        )
        blocks = (
            [e for e in decision.findings if EFFECTS[e.code] is Effect.BLOCK] if decision else []
        )
        blamed = {task for each in blocks for task in each.tasks}
        self.folder.add(note, files, blamed, anew=self.is_fresh and not header.left_out)
