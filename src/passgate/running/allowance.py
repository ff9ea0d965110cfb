"""The caps on what one command may spend."""

import asyncio
from copy import copy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from passgate.errors import UsageError
from passgate.models.prices import tiers_of_named
from passgate.records import Amount, Bill, Source, Trial, Usage
from passgate.suite.config import RunConfig
from passgate.suite.suite import Project, Suite

_POLL_SECONDS = 0.01
_NEVER_ANSWERS = "The run stopped early, as the agent crashed or timed out in every trial so far."


@dataclass(frozen=True)
class Stop:
    reason: str
    """In passgate's own words."""
    detail: str | None = None
    """What the provider said."""
    outage: bool = False
    """Otherwise it is a cap, which running again would reach too."""


@dataclass
class _Spending:
    trials: int = 0
    tokens: int = 0
    cost: float = 0.0
    maybe_free: int = 0
    """Those of the trials that are still following their recordings."""
    unknown: bool = False
    """A provider reported no usage."""
    unpriced: bool = False
    paid: Amount = field(default_factory=Amount)
    saved: Amount = field(default_factory=Amount)
    cut_short: set[tuple[Path, str]] = field(default_factory=set)


class Allowance:
    """No trial starts once a cap is reached. Those in flight finish, as they are paid for."""

    def __init__(self, caps: RunConfig, source: Source, patience: int | None = None) -> None:
        """With `patience`, it gives up once the agent has given out in so many first trials."""
        self._patience = patience
        # Scripts cost nothing, so only the number of trials is capped for them.
        free = {"max_tokens": None, "max_cost": None}
        self._caps = caps if source is Source.LIVE else caps.model_copy(update=free)
        self._spent = _Spending()
        self.stop: Stop | None = None
        self.files: set[Path] = set()
        """The run files whose trials it has been charged for."""

    def for_another_agent(self) -> Self:
        """With the same caps and spending. A provider that refuses one may yet serve the other."""
        return copy(self)

    def require_enforceable(self, suite: Suite, agent: Project) -> None:
        caps = self._caps
        cap = "run.max_cost" if caps.max_cost else "run.max_tokens" if caps.max_tokens else None
        if cap and not agent.has_model:
            raise UsageError(
                f"{cap} cannot be enforced: without a `model`, passgate does not see what the "
                "agent spends. Configure one, or use run.max_trials"
            )
        priced = {"model": agent.config.model}
        if any(task.uses_judge for task in suite.tasks.values()):
            priced["judge"] = suite.config.judge
        if any(task.user for task in suite.tasks.values()):
            priced["user"] = suite.config.user
        for role, model in priced.items():
            # Where the agent chooses its own models, they are known only once it has asked.
            name = model and model.name
            if caps.max_cost and model and name and not tiers_of_named(model).result():
                raise UsageError(
                    f"run.max_cost cannot be enforced: the {role}'s price is unknown. "
                    f"Set {role}.price to {{input: …, output: …}}, for a million tokens"
                )

    async def admit(self, *, maybe_free: bool = False) -> bool:
        """Whether another trial may start; if so, it is counted."""
        most = self._caps.max_trials
        while most and self._spent.trials >= most and self._spent.maybe_free and not self.stop:
            await asyncio.sleep(_POLL_SECONDS)
        if self.stop is None and (reason := self._exhausted()):
            self.stop = Stop(reason)
        if self.stop:
            return False
        self._spent.trials += 1
        self._spent.maybe_free += maybe_free
        return True

    def withdraw(self, trial: tuple[Path, str], paid: Usage | None, *, maybe_free: bool) -> None:
        """For an admitted trial that was cancelled, and counts once it is run again."""
        self._spent.trials -= 1
        self._spent.maybe_free -= maybe_free
        self._spent.cut_short.add(trial)
        self.charge_for(paid)

    def has_charged(self, trial: tuple[Path, str]) -> bool:
        """For the replies that it had when it was cancelled."""
        return trial in self._spent.cut_short

    def charge(self, trial: Trial, *, admitted: bool = True, maybe_free: bool = False) -> None:
        """A trial that was not admitted was run before, and is on that run's bill."""
        self._spent.trials += (not admitted) - trial.is_free
        self._spent.maybe_free -= maybe_free
        if admitted and trial.graded and self._patience:
            self._patience = self._patience - 1 if trial.gave_out else None
            if self._patience == 0:
                self.stop = Stop(_NEVER_ANSWERS, outage=True)
        for usage in [trial.paid] if _has_unpaid(trial) else trial.usages:
            if usage is None:
                self._spent.unknown |= trial.graded and not trial.agent_failure
            else:
                self._count(usage)
        if admitted:
            self.put_on_bill(trial)

    def charge_for(self, usage: Usage | None) -> None:
        """For replies that belong to no trial of a run file."""
        if usage:
            self._count(usage)
            self._spent.paid += Amount(usage=usage)

    def put_on_bill(self, trial: Trial) -> None:
        """By itself, this counts toward no cap."""
        whole, paid = Usage.total(trial.usages), trial.paid
        if not (paid or trial.graded):
            # An outage must not make the whole bill unknown.
            whole = paid = Usage.total(filter(None, trial.usages))
        self._spent.paid += Amount(trials=int(not trial.is_free), usage=paid)
        if _has_unpaid(trial):
            saved = whole and paid and whole.less(paid)
            self._spent.saved += Amount(trials=int(trial.is_free), usage=saved)

    def bill(self) -> Bill:
        return Bill(paid=self._spent.paid, saved=self._spent.saved)

    def _count(self, usage: Usage) -> None:
        self._spent.tokens += usage.tokens
        self._spent.cost += usage.cost or 0
        self._spent.unpriced |= usage.cost is None and usage.tokens > 0

    @property
    def is_refused(self) -> bool:
        """None of the trials in flight can succeed any more."""
        return self.stop is not None and self.stop.outage

    def why_stopped(self) -> list[str]:
        return list(filter(None, [self.stop.reason, self.stop.detail])) if self.stop else []

    def _exhausted(self) -> str | None:
        caps = self._caps
        if caps.max_trials and self._spent.trials >= caps.max_trials:
            return f"The run stopped at its cap of {caps.max_trials:,} trials (run.max_trials)."
        if caps.max_tokens and self._spent.tokens >= caps.max_tokens:
            return f"The run stopped at its cap of {caps.max_tokens:,} tokens (run.max_tokens)."
        if caps.max_cost and self._spent.cost >= caps.max_cost:
            return f"The run stopped at its cost cap of {caps.max_cost:g} (run.max_cost)."
        if self._spent.unknown and (caps.max_tokens or caps.max_cost):
            return "The run stopped: the provider reports no usage, so its cap cannot be enforced."
        if self._spent.unpriced and caps.max_cost:
            return "The run stopped: a model has no known `price`, so run.max_cost cannot be kept."
        return None


def _has_unpaid(trial: Trial) -> bool:
    """Whether some of its replies may have been bought before this run."""
    return bool(trial.reuse or trial.carried or trial.kept)
