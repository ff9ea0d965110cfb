"""Find the recorded exchange that a request repeats, or say where it leaves the recording."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import zip_longest
from typing import Literal, NamedTuple

from pydantic_core import to_json

from passgate.blame.refusals import Cause, Refusal
from passgate.host.keys import conceal
from passgate.models.formats import FORMATS
from passgate.models.wire import Json, Result, Said
from passgate.recordings.edits import Aligned, count_words, edits, prose_of
from passgate.recordings.matching import (
    ABSENT,
    Difference,
    differences,
    essence,
    hides,
    messages_of,
    unordered_sorted,
)
from passgate.recordings.notation import HTTP, IN_EFFECT, only_reads
from passgate.recordings.ordering import in_order
from passgate.recordings.renaming import Renaming
from passgate.records import Edit, Exchange, Role
from passgate.records.recording import UPSTREAM
from passgate.records.reuse import INSTRUCTIONS, RESULT, SYSTEM_PROMPT
from passgate.renaming.match import RENAMED_ELSEWHERE, Match
from passgate.suite.model_config import Api

NEW_REQUEST = "a new request"
OUTDATED = "a date or a number that cannot be renamed"
_SECRET = "a secret, which no recording holds"
_USER_MESSAGE = "a user message"
_ASKED = "the model that the agent asks for"
_OPTIONS = "the options"
_LONGEST_STEP = 100
_FEWEST_WORDS_OF_A_RESULT = 12
"""A skill reaches the model as the result of a tool. A shorter result is data."""
_PLACES = {
    "tools": "the definitions of the tools",
    "model": "the model",
    _ASKED: "the model",
    f"{UPSTREAM}.model": "the model",
    f"{UPSTREAM}.address": "the provider's address",
    f"{UPSTREAM}.base_url": "the provider's address",
    UPSTREAM: "the headers",
}

Message = Said | Result


class Miss(NamedTuple):
    step: str
    """The tool, message or setting at which the request differs, in the same words for any task."""
    text: str
    differences: Sequence[Difference] = ()
    edits: Sequence[Edit] = ()


@dataclass
class Course:
    """Whether a trial still follows its recording. Once the agent, the simulated user or the judge
    has left it, nobody takes anything more from it."""

    miss: Miss | None = None
    left_by: Literal["agent", "user", "judge"] | None = None
    doubt: str | None = None
    """A step that the agent got past, though only the provider can say how that would go."""
    outdated: bool = False
    """A reply held a value that cannot be renamed."""
    refused: bool = False
    """The provider would not go on from recorded replies, as when their signatures have expired."""

    def outdate(self) -> Refusal:
        """For a live trial, which then ends."""
        self.outdated = True
        self.leave("agent", Miss(OUTDATED, why := f"the trial holds {OUTDATED}"))
        return Refusal(Cause.STALE, why, 400)

    def leave(self, who: Literal["agent", "user", "judge"], miss: Miss) -> None:
        if not self.miss:
            self.miss, self.left_by = miss, who


class _Comparable:
    def __init__(self, exchange: Exchange, masks: Sequence[re.Pattern[str]]) -> None:
        self.exchange = exchange
        self._masks = masks
        self.length = len(messages_of(exchange.request))

    @cached_property
    def literal(self) -> bytes:
        """Most requests are repeated to the letter, which is much quicker to see."""
        each = self.exchange
        return to_json([each.api, each.provider, each.asked, each.options, each.request])

    @cached_property
    def frame(self) -> Json:
        """What must be equal to the letter."""
        each = self.exchange
        known = {_ASKED: each.asked, _OPTIONS: None if each.api == HTTP else each.options}
        fields = {"the provider": each.provider or "model", "the wire format": str(each.api)}
        return fields | {key: value for key, value in known.items() if value is not None}

    @cached_property
    def content(self) -> Json:
        each = self.exchange
        if each.api != HTTP:
            return essence(each.request, self._masks)
        options = {} if each.options is None else {_OPTIONS: each.options}
        content: Json = unordered_sorted(options | each.request, self._masks)
        return content

    def differences_to(self, sent: "_Comparable", match: Match) -> list[Difference]:
        request = self.exchange.request
        align = partial(match.aligned, is_data=True) if self.exchange.api == HTTP else match.request
        found: list[Difference] = []
        if not (self.literal == sent.literal and align(request, request) == request):
            aligned = align(self.content, sent.content)
            found += filter(
                self._counts, differences(self.frame | aligned, sent.frame | sent.content)
            )
        if (then := self.exchange.upstream) != sent.exchange.upstream:
            now = {key: then[key] for key in IN_EFFECT if key in then}
            now |= sent.exchange.upstream
            found += (
                each
                for each in differences(then, now, UPSTREAM)
                if header_in(each.place) not in {mask.pattern for mask in self._masks}
            )
        return [each for each in found if not each.place.startswith(self.exchange.unknown)]

    def said(self) -> list[Message]:
        request = unordered_sorted(in_order(self.exchange.request, self._masks), self._masks)
        return list(FORMATS[Api(self.exchange.api)].history(request))

    def _counts(self, difference: Difference) -> bool:
        place, then, now = difference
        if place in ("model", _ASKED, _OPTIONS) and (then is ABSENT or now is ABSENT):
            return False
        return place != _ASKED or bool(now != self.content.get("model"))


class Lookup:
    """Gives each recorded exchange once, to a request that matches its own, in any order."""

    def __init__(
        self, exchanges: Sequence[Exchange], masks: Sequence[re.Pattern[str]], renaming: Renaming
    ) -> None:
        self._masks = masks
        self._match = partial(renaming.match, masks=list(filter(hides, masks)))
        self._unused = [_Comparable(each, masks) for each in exchanges if not each.setup]
        self._setup = [_Comparable(each, masks) for each in exchanges if each.setup]
        self.recorded = len(self._unused)

    @property
    def used(self) -> int:
        return self.recorded - len(self._unused)

    def take(self, request: Exchange) -> Exchange | None:
        sent, taken = _Comparable(request, self._masks), None
        for entry in (e for e in (*self._unused, *self._setup) if e.length == sent.length):
            if not entry.differences_to(sent, match := self._match(entry.exchange)):
                # Requests that run side by side may differ in nothing but a fixed id.
                taken = taken if taken and match.has_learned else (entry, match)
                if not match.has_learned:
                    break
        if not taken:
            return None
        entry, match = taken
        match.take()
        found = entry.exchange
        pool = self._setup if found.setup else self._unused
        pool.remove(entry)
        # What sets a worker up may be needed again, but others that match come first.
        if found.setup and (found.api != HTTP or only_reads(found)):
            pool.append(entry)
        return found

    def explain(self, request: Exchange, tools: Mapping[str, str]) -> Miss:
        """`tools` are the names of the calls so far, by id."""
        sent, is_http = _Comparable(request, self._masks), request.api == HTTP
        address = f"{request.request['method']} {request.request['path']}" if is_http else ""
        what = f"request {self.used + 1}" + (f" ({address})" if is_http else "")
        alike = [
            (entry.differences_to(sent, self._match(entry.exchange)), entry)
            for entry in (*self._unused, *(self._setup if is_http else ()))
            if (entry.exchange.api == HTTP) == is_http
        ]
        if not alike:
            return Miss(NEW_REQUEST, f"{what} is new: the recording holds {self.recorded}")
        # Another model differs in several places, and is one change.
        found, nearest = min(
            alike, key=lambda pair: len({_PLACES.get(each.place, each.place) for each in pair[0]})
        )
        step, edited = (address, []) if is_http else self._place(nearest, sent, found[0], tools)
        return Miss(step[:_LONGEST_STEP], f"{what}: {found[0]}", found, edited)

    def _place(
        self, recorded: _Comparable, sent: _Comparable, first: Difference, tools: Mapping[str, str]
    ) -> tuple[str, list[Edit]]:
        """Where a request to a model differs, and the words that were edited in it."""

        def aligned(old: str, new: str) -> str:
            found = self._match(recorded.exchange).text(old, new)
            return found.replace(RENAMED_ELSEWHERE, "")

        then, now = _new_message(recorded, sent, self._match(recorded.exchange))
        step = _speaker(now, tools) if now else _setting(first.place)
        old, new = (prose_of(e.said(), e.exchange.request.get("tools")) for e in (recorded, sent))
        has_same_tools = old.keys() == new.keys()
        if recorded.length != sent.length and step != _USER_MESSAGE:
            del new[INSTRUCTIONS]
        if isinstance(then, Result) and now and count_words(then.text) >= _FEWEST_WORDS_OF_A_RESULT:
            old[step], new[step] = then.text, now.text
        edited = edits(old, new, aligned)
        places = [each.place for each in edited]
        if step == _USER_MESSAGE and INSTRUCTIONS in places:
            return INSTRUCTIONS, edited
        if places and not now and has_same_tools and first.place.endswith(".description"):
            return places[0], edited
        if step not in places and _is_a_secret(then, now, aligned):
            return next(iter(places), _SECRET), edited
        return step, edited


def header_in(place: str) -> str | None:
    """The mask that leaves out the header at that place. Its value is not kept."""
    name = place.removeprefix(f"{UPSTREAM}.")
    return name if name != place and name.startswith("header ") else None


def _new_message(
    recorded: _Comparable, sent: _Comparable, match: Match
) -> tuple[Message | None, Message | None]:
    """The first one that the recorded request lacks, after the one that stood in its place."""
    known = {each.text for each in recorded.said()}
    return next(
        (
            (then, now)
            for then, now in zip_longest(recorded.said(), sent.said())
            if now and now.text not in known
            if not then or match.text(then.text, now.text) != now.text
        ),
        (None, None),
    )


def _speaker(message: Message, tools: Mapping[str, str]) -> str:
    if isinstance(message, Result):
        return RESULT + (message.name or tools.get(message.call_id) or "a tool")
    return SYSTEM_PROMPT if message.role is Role.SYSTEM else _USER_MESSAGE


def _is_a_secret(then: Message | None, now: Message | None, aligned: Aligned) -> bool:
    """Whether they differ only in what the recording has redacted."""
    if not (then and now):
        return False
    hidden = conceal(now.text)
    return hidden != now.text and aligned(then.text, hidden) == hidden


def _setting(place: str) -> str:
    key = re.split(r"[.\[]", place)[0]
    other = key if key.startswith("the ") else f"the request's {key}"
    return _PLACES.get(place) or _PLACES.get(key) or other
