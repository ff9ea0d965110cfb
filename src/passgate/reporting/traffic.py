"""What the agent asked of its providers, and what passgate altered or could not serve."""

from collections.abc import Mapping

from passgate.records import ModelUse, RunSummary, Source
from passgate.records.wording import count
from passgate.reporting import display
from passgate.reporting.document import Block, Fold, Line, Quote, Table, joined, section
from passgate.reporting.sections import names

MOST_MODELS = 20


def swaps(before: RunSummary | None, after: RunSummary | None) -> Line:
    """Another model, or another version of the agent's program, is the likeliest cause of all."""
    if not (before and after):
        return []
    old, new = _models(before), _models(after)
    lines: list[Line] = []
    added, gone = sorted(new - old), sorted(old - new)
    if added and gone:
        lines.append(["The model changed from ", *names(gone), " to ", *names(added), "."])
    elif added and old:
        lines.append(["The agent now also calls the model ", *names(added), "."])
    # A run of a few tasks need not call every model.
    elif gone and new and before.tasks.keys() <= after.tasks.keys():
        lines.append(["No trial called the model ", *names(gone), ", which the baseline used."])
    was, now = before.header.agent_version, after.header.agent_version
    if was and now and was != now:
        lines.append(["The agent's version changed from ", Quote(was), " to ", Quote(now), "."])
    return joined(lines, " ")


def _models(run: RunSummary) -> set[str]:
    called = {use.name for use in run.models if use.name and run.header.source is Source.LIVE}
    return called or ({run.header.model.name} if run.header.model else set())


def interference(run: RunSummary) -> list[Block]:
    """Where the agent that was measured is not quite the one that ships."""
    return interference_with(run.header.source, run.models, run.unserved, run.header.withheld)


def interference_with(
    source: Source, models: list[ModelUse], unserved: Mapping[str, int], withheld: list[str]
) -> list[Block]:
    lines: list[Line] = []
    for use in models[:MOST_MODELS] if source is Source.LIVE else ():
        if use.unread:
            to = Quote(use.name or use.provider or "model")
            requests = count(use.unread, "request")
            lines.append([f"passgate could not read the tool calls in {requests} to ", to, "."])
        if use.asked and use.name:
            lines.append(
                [
                    "The model ",
                    Quote(use.asked),
                    " was replaced by ",
                    Quote(use.name),
                    f" in {count(use.requests, 'request')}.",
                ]
            )
        lines += (
            [
                "The agent's own ",
                Quote(f"{key}: {value}"),
                " was replaced by ",
                Quote("headers" if key.startswith("header ") else "params"),
                ".",
            ]
            for key, value in use.replaced.items()
            if value != "null"
        )
    lines += (
        [Quote(request), f" was not served, in {count(trials, 'trial')}."]
        for request, trials in unserved.items()
    )
    if withheld:
        lines.append(
            [
                "Withheld from the agent, as the value holds a provider's key: ",
                *names(withheld),
                ".",
            ]
        )
    return section("What passgate replaced, withheld or did not serve", [[line] for line in lines])


def models_fold(run: RunSummary) -> list[Block]:
    """Of a single model, the figures say all that is needed."""
    named = len(run.models) == 1 and run.header.model is not None
    if named or not run.models or run.header.source is not Source.LIVE:
        return []
    return [Fold(f"Models and services ({len(run.models):,})", [models_table(run.models)])]


def models_table(models: list[ModelUse]) -> Table:
    rows: list[list[Line]] = [
        [
            [Quote(use.provider or "model")],
            [Quote(use.name)] if use.name else [],
            [f"{use.requests:,}"],
            [f"{use.usage.tokens:,}" if use.usage else display.UNKNOWN],
            [display.cost(use.usage.cost if use.usage else None)],
        ]
        for use in models[:MOST_MODELS]
    ]
    return Table(["Provider", "Model", "Requests", "Tokens", "Cost"], rows)
