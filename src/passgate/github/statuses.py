"""A commit's entry, written as commit statuses and read back from them.

`passgate/NAME` holds what live runs found, and acceptances. `passgate/NAME/hold` marks a commit
that inherits a regression, which is how one survives a force-push.
"""

import re
from collections.abc import Iterator, Sequence

from passgate.github.forge import CommitStatus
from passgate.github.verdicts import Entry, JobResult
from passgate.records import Verdict

# Entries are read from the descriptions: several share a state, and Gitea has no `state` field.
_VERDICTS = {
    Verdict.PASS: ("success", "Pass: live trials found no regression"),
    Verdict.REGRESSION: ("failure", "Regression: live trials show that the agent got worse"),
    Verdict.INCONCLUSIVE: ("error", "Inconclusive: live trials gave no answer"),
    Verdict.NO_BASELINE: ("success", "No baseline: there is nothing to compare with yet"),
}
_ACCEPTED = ("success", "Accepted: a known regression, for this commit only")
_WITHDRAWN = ("pending", "Waiting: a live run must clear the earlier regression")
_SUPERSEDED = ("success", "Superseded: this commit now has a live verdict of its own")
_HELD = re.compile(r"(?:Held|Accepted): .* ([0-9a-f]{1,64})")


def read_entry(suite: str, statuses: Sequence[CommitStatus]) -> Entry:
    entry = Entry()
    for description in _descriptions(_context(suite), statuses):
        word = _first_word(description)
        found = [each for each, (_, text) in _VERDICTS.items() if _first_word(text) == word]
        accepted = word == _first_word(_ACCEPTED[1])
        entry = entry.merged(Entry(verdict=next(iter(found), None), accepted=accepted))
    for description in _descriptions(_hold_context(suite), statuses):
        if held := _HELD.fullmatch(description):
            return entry.but(held_by=held[1])
    return entry


def updates(suite: str, entry: Entry, statuses: Sequence[CommitStatus]) -> Iterator[dict[str, str]]:
    """The statuses to post, so that the newest of each context say what `entry` does."""
    for context, choose in ((_context(suite), _verdict), (_hold_context(suite), _hold)):
        newest = next(iter(_descriptions(context, statuses)), None)
        wanted = choose(entry, newest is not None)
        if wanted and wanted[1] != newest:
            yield {"context": context, "state": wanted[0], "description": wanted[1]}


def _verdict(entry: Entry, written: bool) -> tuple[str, str] | None:
    result = entry.result()
    if result is JobResult.ACCEPTED:
        return _ACCEPTED
    if result is JobResult.HELD:
        return _WITHDRAWN if written else None
    return _VERDICTS[entry.verdict] if entry.verdict else None


def _hold(entry: Entry, written: bool) -> tuple[str, str] | None:
    if entry.settled or not entry.regressed:
        return _SUPERSEDED if written else None
    if entry.accepted:
        return "success", f"Accepted: for this commit only, the regression at {entry.held_by}"
    return "failure", f"Held: a live run must clear the regression at {entry.held_by}"


def _descriptions(context: str, statuses: Sequence[CommitStatus]) -> list[str]:
    ours = [status for status in statuses if status.context.casefold() == context.casefold()]
    return [status.description or "" for status in ours]


def _first_word(description: str) -> str:
    return description.partition(":")[0]


def _context(suite: str) -> str:
    return f"passgate/{suite}"


def _hold_context(suite: str) -> str:
    return f"passgate/{suite}/hold"
