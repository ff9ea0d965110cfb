"""Read a trial's metrics, with one price for each model on both sides of a comparison."""

from passgate.models.prices import Tiers, cost_of, tiers_of
from passgate.records import ModelUse, RunHeader, Source, Trial
from passgate.records.metrics import Values
from passgate.suite.config import Config
from passgate.suite.endpoints import address_digest, address_of, provider_address
from passgate.suite.model_config import Price, sdk_of


def metrics_of(trial: Trial, header: RunHeader, config: Config) -> Values:
    """`header` is of the trial's run. `config` is today's, whose prices count."""
    if not trial.graded or header.source is not Source.LIVE:
        return {}
    tokens = trial.usage.tokens if trial.usage else None
    spent = {
        "cost": _cost(trial, header, config),
        # Another tool's results can give a cost without tokens.
        "tokens": tokens or None if header.imported_from else tokens,
        "seconds": trial.duration,
        "tool_calls": trial.calls_made if header.imported_from else _calls(trial, config),
    }
    return trial.scores | {name: value for name, value in spent.items() if value is not None}


def _calls(trial: Trial, config: Config) -> int | None:
    """None where a call would not have been counted."""
    is_read = not any(use.unread for use in trial.models)
    is_seen = config.agent.reports_calls or (is_read and (trial.calls_made or trial.models))
    return trial.calls_made if is_seen else None


def _cost(trial: Trial, header: RunHeader, config: Config) -> float | None:
    usage, model = trial.usage, header.model
    # Loading the list prices takes a while, which a run without prices need not wait for.
    if not usage or (usage.cost is None and "cost" not in config.gate.metrics):
        return None
    if header.imported_from:
        return usage.cost
    uses = trial.models or [ModelUse(name=model and model.name, requests=1, usage=usage)]
    costs = [_cost_today(use, header, config) for use in uses]
    return None if None in costs else sum(filter(None, costs))


def _cost_today(use: ModelUse, header: RunHeader, config: Config) -> float | None:
    """A model that today's config cannot price keeps the cost that it had."""
    if not use.usage:
        return None
    if not use.usage.tokens:
        return use.usage.cost or 0
    tiers = _tiers(use, header, config)
    return cost_of(use.usage, tiers, use.requests) if tiers else use.usage.cost


def _tiers(use: ModelUse, header: RunHeader, config: Config) -> Tiers:
    model, name = config.model, use.provider or ""
    if provider := config.providers.get(name):
        return tiers_of(use.name, provider, provider_address(name, provider), sdk_of(name)).result()
    if name or not model or header.address not in (None, address_digest(model)):
        return []
    # A single price is that of the model which the config names.
    if isinstance(model.price, Price) and model.name not in (None, use.name):
        return []
    return tiers_of(use.name, model, address_of(model) or "", model.api.sdk).result()
