"""A commit's entry, written as commit statuses and read back from them.

`passgate/NAME` holds what live runs found, and acceptances. `passgate/NAME/hold` marks a commit
that inherits a regression, which is how one survives a force-push. A description is a sentence
for people, and then the entry's fields in brackets: a status has no other place for data.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import reduce

from passgate.github.repository import CommitStatus
from passgate.github.verdicts import CommitState, JobResult
from passgate.records import Verdict

_VERDICTS = {
    Verdict.PASS: ("success", "Pass: live trials found no regression"),
    Verdict.REGRESSION: ("failure", "Regression: live trials show that the agent got worse"),
    Verdict.INCONCLUSIVE: ("error", "Inconclusive: live trials gave no answer"),
    Verdict.NO_BASELINE: ("success", "No baseline: there is nothing to compare with yet"),
}
_ACCEPTED = ("success", "Accepted: for this commit only")
_WITHDRAWN = ("pending", "Waiting: a live run must clear the earlier regression")
_BROKEN = ("pending", "Waiting: a live run must clear the broken replays")
_REOPENED = ("pending", "Outdated: the base or its baseline has changed since the live run")
_MENDED = ("success", "Checked: the replays are no longer broken")
_SUPERSEDED = ("success", "Superseded: this commit now has a live verdict of its own")

_FIELDS = re.compile(r".* \[((?:\w+=[\w-]+ ?)+)\]")


def read_entry(suite: str, statuses: Sequence[CommitStatus]) -> CommitState:
    descriptions = _descriptions(_context(suite), statuses)
    descriptions += _descriptions(_hold_context(suite), statuses)
    return reduce(CommitState.merged, map(_entry, descriptions), CommitState())


def updates(
    suite: str, entry: CommitState, statuses: Sequence[CommitStatus]
) -> Iterator[dict[str, str]]:
    """The statuses to post, so that the newest of each context say what `entry` does."""
    for context, choose in ((_context(suite), _verdict), (_hold_context(suite), _hold)):
        newest = next(iter(_descriptions(context, statuses)), None)
        wanted = choose(entry, newest is not None)
        if wanted and wanted[1] != newest:
            yield {"context": context, "state": wanted[0], "description": wanted[1]}


def _entry(description: str) -> CommitState:
    if fields := _FIELDS.fullmatch(description):
        with suppress(ValueError):
            return CommitState.model_validate(dict(each.split("=") for each in fields[1].split()))
    return CommitState()


def _verdict(entry: CommitState, written: bool) -> tuple[str, str] | None:
    result, own = entry.result(), entry.but(held_by=None)
    if result is JobResult.ACCEPTED:
        return _with_fields(*_ACCEPTED, own)
    if result is JobResult.HELD:
        return _with_fields(*_WITHDRAWN, own) if written else None
    if result is JobResult.CHECK_FAILED:
        return _with_fields(*_BROKEN, own)
    if entry.verdict:
        return _with_fields(*_VERDICTS[entry.verdict], own.but(broken=False))
    if entry.reopened:
        return _with_fields(*_REOPENED, own)
    return _MENDED if written else None


def _hold(entry: CommitState, written: bool) -> tuple[str, str] | None:
    if entry.settled or not entry.held_by:
        return _SUPERSEDED if written else None
    held = CommitState(held_by=entry.held_by, unlabelled=entry.unlabelled, reopened=entry.reopened)
    if entry.accepted:
        return _with_fields(*_ACCEPTED, held)
    return _with_fields("failure", "Held: a live run must clear a regression", held)


def _with_fields(state: str, sentence: str, entry: CommitState) -> tuple[str, str]:
    fields = entry.model_dump(mode="json", exclude_defaults=True)
    data = " ".join(f"{name}={1 if value is True else value}" for name, value in fields.items())
    return state, f"{sentence} [{data}]" if data else sentence


def _descriptions(context: str, statuses: Sequence[CommitStatus]) -> list[str]:
    ours = [status for status in statuses if status.context.casefold() == context.casefold()]
    return [status.description or "" for status in ours]


def _context(suite: str) -> str:
    return f"passgate/{suite}"


def _hold_context(suite: str) -> str:
    return f"passgate/{suite}/hold"
