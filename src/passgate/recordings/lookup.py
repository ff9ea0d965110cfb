"""Find the recorded exchange that a request repeats, or say where it leaves the recording."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from pydantic_core import to_json

from passgate.models.formats import FORMATS
from passgate.models.wire import Json, Result, Said
from passgate.recordings.matching import ABSENT, Difference, differences, essence, masked
from passgate.recordings.notation import HTTP, IN_EFFECT, only_reads
from passgate.recordings.ordering import in_order
from passgate.records import Exchange, Role
from passgate.records.recording import UPSTREAM
from passgate.suite.model_config import Api

NEW_REQUEST = "a new request"
_ASKED = "the model that the agent asks for"
_OPTIONS = "the options"
_LONGEST_STEP = 100
_PLACES = {
    "tools": "the definitions of the tools",
    "model": "the model",
    _ASKED: "the model",
    f"{UPSTREAM}.model": "the model",
    f"{UPSTREAM}.address": "the provider's address",
    f"{UPSTREAM}.base_url": "the provider's address",
    UPSTREAM: "the headers",
}


class Miss(NamedTuple):
    step: str
    """The tool, message or setting at which the request differs, in the same words for any task."""
    text: str
    differences: Sequence[Difference] = ()


@dataclass
class Course:
    """Whether a trial still follows its recording. Once the agent, the simulated user or the judge
    has left it, nobody takes anything more from it."""

    miss: Miss | None = None
    left_by: Literal["agent", "user", "judge"] | None = None
    doubt: str | None = None
    """A step that the agent got past, though only the provider can say how that would go."""

    def leave(self, who: Literal["agent", "user", "judge"], miss: Miss) -> None:
        if not self.miss:
            self.miss, self.left_by = miss, who


class _Asking:
    def __init__(self, exchange: Exchange, masks: Sequence[re.Pattern[str]]) -> None:
        self.exchange = exchange
        self._masks = masks

    @cached_property
    def literal(self) -> bytes:
        """Most requests are repeated to the letter, which is much quicker to see."""
        each = self.exchange
        return to_json([each.api, each.provider, each.asked, each.options, each.request])

    @cached_property
    def comparable(self) -> Json:
        each = self.exchange
        options = masked(each.options, self._masks if each.api == HTTP else ())
        known = {_ASKED: each.asked, _OPTIONS: options}
        fields = {"the provider": each.provider or "model", "the wire format": str(each.api)}
        fields |= {key: value for key, value in known.items() if value is not None}
        return fields | (masked if each.api == HTTP else essence)(each.request, self._masks)

    def differences_to(self, sent: "_Asking") -> list[Difference]:
        found: list[Difference] = []
        if self.literal != sent.literal:
            found += filter(self._counts, differences(self.comparable, sent.comparable))
        if (then := self.exchange.upstream) != sent.exchange.upstream:
            now = {key: then[key] for key in IN_EFFECT if key in then}
            now |= sent.exchange.upstream
            found += (
                each
                for each in differences(then, now, UPSTREAM)
                if header_in(each.place) not in {mask.pattern for mask in self._masks}
            )
        return [each for each in found if not each.place.startswith(self.exchange.unknown)]

    def said(self) -> list[tuple[str, Said | Result]]:
        history = FORMATS[Api(self.exchange.api)].history(
            in_order(self.exchange.request, self._masks)
        )
        return [(masked(each.text, self._masks), each) for each in history]

    def _counts(self, difference: Difference) -> bool:
        place, then, now = difference
        if place in ("model", _ASKED, _OPTIONS) and (then is ABSENT or now is ABSENT):
            return False
        return place != _ASKED or bool(now != self.comparable.get("model"))


class Lookup:
    """Gives each recorded exchange once, to a request that matches its own, in any order."""

    def __init__(self, exchanges: Sequence[Exchange], masks: Sequence[re.Pattern[str]]) -> None:
        self._masks = masks
        self._unused = [_Asking(each, masks) for each in exchanges if not each.setup]
        self._setup = [_Asking(each, masks) for each in exchanges if each.setup]
        self.recorded = len(self._unused)

    @property
    def used(self) -> int:
        return self.recorded - len(self._unused)

    def take(self, request: Exchange) -> Exchange | None:
        sent = _Asking(request, self._masks)
        for pool in (self._unused, self._setup):
            for entry in pool:
                if not entry.differences_to(sent):
                    found = entry.exchange
                    pool.remove(entry)
                    # What sets a worker up may be needed again, but others that match come first.
                    if found.setup and (found.api != HTTP or only_reads(found)):
                        pool.append(entry)
                    return found
        return None

    def explain(self, request: Exchange, tools: Mapping[str, str]) -> Miss:
        """`tools` are the names of the calls so far, by id."""
        sent, is_http = _Asking(request, self._masks), request.api == HTTP
        address = f"{request.request['method']} {request.request['path']}" if is_http else ""
        what = f"request {self.used + 1}" + (f" ({address})" if is_http else "")
        alike = [
            (entry.differences_to(sent), entry)
            for entry in (*self._unused, *(self._setup if is_http else ()))
            if (entry.exchange.api == HTTP) == is_http
        ]
        if not alike:
            return Miss(NEW_REQUEST, f"{what} is new: the recording holds {self.recorded}")
        # Another model differs in several places, and is one change.
        found, nearest = min(
            alike, key=lambda pair: len({_PLACES.get(each.place, each.place) for each in pair[0]})
        )
        step = address or _message(nearest, sent, tools.get) or _setting(found[0].place)
        return Miss(step[:_LONGEST_STEP], f"{what}: {found[0]}", found)


def header_in(place: str) -> str | None:
    """The mask that leaves out the header at that place. Its value is not kept."""
    name = place.removeprefix(f"{UPSTREAM}.")
    return name if name != place and name.startswith("header ") else None


def _message(recorded: _Asking, sent: _Asking, tool_of: Callable[[str], str | None]) -> str | None:
    """The first one that the recorded request lacks."""
    known = {text for text, _ in recorded.said()}
    new = next((entry for text, entry in sent.said() if text not in known), None)
    if isinstance(new, Result):
        return f"the result of {new.name or tool_of(new.call_id) or 'a tool'}"
    return new and ("the system prompt" if new.role is Role.SYSTEM else "a user message")


def _setting(place: str) -> str:
    key = re.split(r"[.\[]", place)[0]
    other = key if key.startswith("the ") else f"the request's {key}"
    return _PLACES.get(place) or _PLACES.get(key) or other
