"""Find what the trials did not measure: calls that nothing shows, and models that were replaced."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping

from passgate.gating.aligned import Aligned
from passgate.models.meter import MOST_FIXED_VALUES
from passgate.records import Code, Finding, Run, Source, Trial


def unmeasured(
    baseline: Aligned, run: Run, configured: Mapping[str, str] | None
) -> Iterator[Finding]:
    """`configured` is what the config file said of the model before the change, if known."""
    header, tasks = run.header, {trial.task for trial in run.trials}
    # An agent that has reported any call is known to report them.
    if (blind := sorted(t for t, info in header.tasks.items() if info.blind)) and not run.has_calls:
        yield Finding.of(Code.NO_SOURCE_OF_CALLS, blind)
    if run.avoids_gateway and any(e.models for e in baseline.run.trials if e.task in tasks):
        yield Finding.of(Code.GATEWAY_UNUSED)
    yield from _replaced_changes(baseline, run)
    before = baseline.run.header.configured if configured is None else configured
    if before is not None and (now := header.configured) is not None and not header.variant:
        keys = [f"`model.{key}`" for key in header.overridden if now[key] != before.get(key)]
        if keys:
            yield Finding.of(Code.CONFIG_OVERRIDDEN, keys=" and ".join(keys))


def _replaced_changes(baseline: Aligned, run: Run) -> Iterator[Finding]:
    """The agent asks for something else than it did, and `model.name` or `params` hid that."""
    then, now = baseline.run.header.fingerprints, run.header.fingerprints
    trials = [trial for trial in run.trials if trial.task in baseline.shared]
    replaced = {trial.task for trial in trials for use in trial.models if use.asked or use.replaced}
    if run.header.source is not Source.LIVE or not replaced or then.agent == now.agent:
        return
    before = [trial for trial in baseline.run.trials if trial.models]
    known = {trial.task for trial in before}
    if known.isdisjoint(replaced):
        yield Finding.of(Code.MODELS_UNKNOWN)
    elif changes := _Asked(e for e in trials if e.task in known).changes_from(_Asked(before)):
        yield Finding(code=Code.REQUEST_REPLACED, tasks=sorted(changes), details=changes)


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
