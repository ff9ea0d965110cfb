"""Read a trial's metrics, with one price for each model on both sides of a comparison."""

from dataclasses import dataclass

from passgate.models.prices import Tiers, cost_of, tiers_of
from passgate.records import ModelUse, RunHeader, Source, Trial
from passgate.records.metrics import Values
from passgate.suite.config import Config
from passgate.suite.endpoints import address_digest, address_of, provider_address
from passgate.suite.model_config import Price, sdk_of


@dataclass(frozen=True)
class Gauge:
    config: Config
    """Today's, whose prices count."""
    header: RunHeader
    """Of the run that the trials are from."""

    def __call__(self, trial: Trial) -> Values:
        if not trial.graded or self.header.source is not Source.LIVE:
            return {}
        tokens = trial.usage.tokens if trial.usage else None
        spent = {
            "cost": self._cost(trial),
            # Another tool's results can give a cost without tokens.
            "tokens": tokens or None if self.header.imported_from else tokens,
            "seconds": trial.duration,
            "tool_calls": self._calls(trial),
        }
        return trial.scores | {name: value for name, value in spent.items() if value is not None}

    def _calls(self, trial: Trial) -> int | None:
        """None where a call would not have been counted, as in format 1."""
        calls = trial.calls_made
        if any(use.unread for use in trial.models) and not self.config.agent.reports_calls:
            return None
        is_seen = bool(calls or trial.models or self.config.agent.reports_calls)
        is_kept = self.header.configured is not None
        return calls if self.header.imported_from or (is_seen and is_kept) else None

    def _cost(self, trial: Trial) -> float | None:
        usage, model = trial.usage, self.header.model
        # Looking up a list price takes a second, which a run without prices need not wait for.
        if not usage or (usage.cost is None and "cost" not in self.config.gate.metrics):
            return None
        if self.header.imported_from:
            return usage.cost
        uses = trial.models or [ModelUse(name=model and model.name, requests=1, usage=usage)]
        costs = [self._cost_today(use) for use in uses]
        return None if None in costs else sum(filter(None, costs))

    def _cost_today(self, use: ModelUse) -> float | None:
        """A model that today's config cannot price keeps the cost that it had."""
        if not use.usage:
            return None
        if not use.usage.tokens:
            return use.usage.cost or 0
        tiers = self._tiers(use)
        return cost_of(use.usage, tiers, use.requests) if tiers else use.usage.cost

    def _tiers(self, use: ModelUse) -> Tiers:
        model, name = self.config.model, use.provider or ""
        if provider := self.config.providers.get(name):
            address = provider_address(name, provider)
            return tiers_of(use.name, provider, address, sdk_of(name)).result()
        if name or not model or self.header.address not in (None, address_digest(model)):
            return []
        # A single price is that of the model which the config names.
        if isinstance(model.price, Price) and model.name not in (None, use.name):
            return []
        return tiers_of(use.name, model, address_of(model) or "", model.api.sdk).result()
