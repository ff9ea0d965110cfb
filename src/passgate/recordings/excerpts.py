"""Parts of recordings, for a trial that starts from them."""

from collections.abc import Sequence

from passgate.models.wire import dump
from passgate.recordings.notation import is_reusable
from passgate.records import Exchange, Recording, Reuse


def without_repeats(source: Recording | None, kept: Sequence[Recording]) -> list[Recording]:
    """Each went on from those before it, and no reply may be served twice in one trial."""
    seen: set[tuple[float | None, float, str]] = set()

    def new(exchanges: Sequence[Exchange]) -> list[Exchange]:
        marks = [(e.clock.now if e.clock else None, e.start, dump(e.reply)) for e in exchanges]
        found = [e for e, mark in zip(exchanges, marks, strict=True) if e.setup or mark not in seen]
        seen.update(marks)
        return found

    parts = ("exchanges", "spoken", "judged")
    whole = [*[source] * bool(source and kept), *kept]
    rest = [
        each.model_copy(update={name: new(getattr(each, name) or ()) for name in parts})
        for each in filter(None, whole)
    ]
    return rest[len(whole) - len(kept) :]


def as_far_as(recording: Recording, reuse: Reuse) -> Recording:
    """Up to the point at which another trial left it."""
    if reuse.live_from is None:
        return recording
    exchanges = recording.exchanges
    if reuse.live_from != "judge":
        replies = [each for each in exchanges if not each.setup and is_reusable(each)]
        exchanges = [*(each for each in exchanges if each.setup), *replies[: reuse.replies]]
    spoken = recording.spoken[: reuse.user_replies]
    return recording.model_copy(update={"exchanges": exchanges, "spoken": spoken, "judged": []})
