"""Find a change of model that the trials did not measure, because something replaced it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from passgate.gating.aligned import Aligned
from passgate.gating.base_agent import BaseAgent
from passgate.models.meter import MOST_FIXED_VALUES
from passgate.records import Code, Finding, Run, RunHeader, Source, Trial


def overridden_config(before: Mapping[str, str] | None, header: RunHeader) -> list[Finding]:
    """`before` is what the config file said of the model before the change."""
    if before is None or header.configured is None or header.variant:
        return []
    keys = [
        f"`model.{key}`" for key in header.overridden if header.configured[key] != before.get(key)
    ]
    return [Finding.of(Code.CONFIG_OVERRIDDEN, keys=" and ".join(keys))] if keys else []


def unused_gateway(baseline: Aligned, run: Run) -> list[Finding]:
    tasks = {trial.task for trial in run.trials}
    used = any(trial.models for trial in baseline.run.trials if trial.task in tasks)
    return [Finding.of(Code.GATEWAY_UNUSED)] if used and run.avoids_gateway else []


async def replaced_changes(baseline: Aligned, run: Run, base: BaseAgent | None) -> list[Finding]:
    """The agent asks for something else than it did, and `model.name` or `params` hid that."""
    then, now = baseline.run.header.fingerprints, run.header.fingerprints
    trials = [trial for trial in run.trials if trial.task in baseline.shared]
    replaced = {trial.task for trial in trials for use in trial.models if use.asked or use.replaced}
    if run.header.source is not Source.LIVE or not replaced or then.agent == now.agent:
        return []
    before = [trial for trial in baseline.run.trials if trial.models]
    # The first release did not keep what the agent asked for, but its agent can show it again.
    unknown = {trial.task for trial in trials} - {trial.task for trial in before}
    if base and unknown & replaced:
        before += await base.replayed(unknown)
    known = {trial.task for trial in before}
    if known.isdisjoint(replaced):
        return [Finding.of(Code.MODELS_UNKNOWN)]
    changes = _Asked(trial for trial in trials if trial.task in known).changes_from(_Asked(before))
    if not changes:
        return []
    return [Finding(code=Code.REQUEST_REPLACED, tasks=sorted(changes), details=changes)]


class _Asked:
    """What an agent asked `model` for. Its system prompts tell its parts apart."""

    def __init__(self, trials: Iterable[Trial]) -> None:
        self.trials = list(trials)
        self.names: dict[str, set[str]] = defaultdict(set)
        """By prompt."""
        self.parts: Counter[str] = Counter()
        """For each name, the most prompts that it had in one trial."""
        self.values: dict[tuple[str | None, str], set[str]] = defaultdict(set)
        """By provider and key of `params`."""
        for use in (use for trial in self.trials for use in trial.models):
            for key, values in use.own.items():
                self.values[use.provider, key].update(values)
            if not use.provider and (name := use.asked or use.name):
                self.parts |= Counter({name: len(use.prompts)})
                for prompt in use.prompts:
                    self.names[prompt].add(name)

    def changes_from(self, before: "_Asked") -> dict[str, str]:
        """By task, one of them in words."""
        lessened = set(before.parts - self.parts)
        changes = {}
        for trial in self.trials:
            for use in trial.models:
                for key in use.replaced:
                    former = before.values[use.provider, key]
                    new = set(use.own.get(key, ())) - former
                    # One that varied already, as a computed limit does, says nothing.
                    if new and 0 < len(former) <= MOST_FIXED_VALUES:
                        was = " or ".join(sorted(former))
                        changes[trial.task] = f"asks for {key} {min(new)}, not {was}"
                if not use.asked:
                    continue
                by_prompt = (before.names[prompt] for prompt in use.prompts)
                former = next(
                    (names for names in by_prompt if names and use.asked not in names), set()
                )
                if use.asked not in before.parts:
                    former = former or lessened or set(before.parts)
                elif len(use.prompts) > before.parts[use.asked]:
                    former = former or lessened
                if former:
                    was = " or ".join(sorted(former))
                    changes[trial.task] = f"asks for {use.asked}, not {was}; {use.name} answered"
        return changes
