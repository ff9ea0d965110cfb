"""Keep what the judge or the simulated user is asked in one trial, and reuse recorded answers."""

import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Literal

from passgate.errors import GraderError
from passgate.recordings.in_flight import InFlight
from passgate.recordings.lookup import Course, Miss
from passgate.recordings.matching import Difference, differences
from passgate.recordings.notation import Places
from passgate.recordings.renaming import Renaming
from passgate.records import Exchange, Usage
from passgate.renaming.match import Match

if TYPE_CHECKING:
    from passgate.models.asking import Answer, Asker

Speaker = Literal["judge", "user"]
"""This is the `api` of their exchanges."""

_NAMES = {"judge": "the judge", "user": "the simulated user"}
_PARTS = {"judge": ("rubric", "material"), "user": ("goal", "conversation")}


class RecordedAsker:
    """No mask applies, as one could hide the very words that are to be judged or answered."""

    def __init__(
        self,
        speaker: Speaker,
        live: "Asker | None",
        recorded: Sequence[Exchange],
        kept: Sequence[Exchange],
        places: Places,
        course: Course,
        renaming: Renaming,
        in_flight: InFlight | None,
    ) -> None:
        self._speaker, self._name = speaker, _NAMES[speaker]
        self._live = live
        self._unused = list(recorded)
        self._kept = list(kept)
        self._earlier = [e for e in in_flight.earlier if e.api == speaker] if in_flight else []
        self._places = places
        self._course = course
        self._renaming = renaming
        self._in_flight = in_flight
        self.exchanges: list[Exchange] = []
        self.paid: list[Usage | None] = []
        self.saved: list[Usage | None] = []
        self.carried: list[Exchange] = []
        """Those of the paid ones that an earlier gate bought."""

    async def ask(self, system: str, prompt: str) -> "Answer":
        """Raises what an Asker does, and GraderError for a new question offline."""
        from passgate.models.asking import Answer

        texts = map(self._places.hide, (system, prompt))
        request = dict(zip(_PARTS[self._speaker], texts, strict=True))
        found = None if self._course.miss else self._take(self._unused, request)
        if found:
            self.saved.append(found.usage)
            text = self._renamed(found)
        elif found := self._take(self._kept, request):
            self._leave(request)
            self.paid.append(found.usage)
            self.carried.append(found)
            text = self._renamed(found)
        else:
            self._leave(request)
            found = self._take(self._earlier, request) or await self._pay(request, system, prompt)
            self.paid.append(found.usage)
            text = self._places.restore(str(found.reply.get("text")))
        self.exchanges.append(found)
        return Answer(text, found.usage, found.reply.get("failure"))

    def _renamed(self, exchange: Exchange) -> str:
        text = str(exchange.reply.get("text"))
        if self._speaker == "user" and self._renaming.cannot_rename(text, exchange.clock):
            self._course.outdated = True
            if self._live:
                raise GraderError(str(self._course.outdate()))
        return str(self._renaming.for_agent(text, exchange.clock, self._places))

    def _take(self, pool: list[Exchange], request: dict[str, str]) -> Exchange | None:
        for each in pool:
            match = self._renaming.match(each)
            if not any(self._differences(each, request, match)):
                match.take()
                pool.remove(each)
                return each
        return None

    def _leave(self, request: dict[str, str]) -> None:
        match = self._renaming.match
        found = (d for each in self._unused for d in self._differences(each, request, match(each)))
        first = next(found, None)
        text = f"{self._name}'s {first}" if first else f"{self._name} is asked something new"
        self._course.leave(self._speaker, Miss(self._name, text))

    def _differences(
        self, recorded: Exchange, request: dict[str, str], match: Match
    ) -> Iterator[Difference]:
        upstream = self._live.upstream if self._live else recorded.upstream
        then = match.aligned(recorded.request, request) | {self._speaker: recorded.upstream}
        return differences(then, request | {self._speaker: upstream})

    async def _pay(self, request: dict[str, str], system: str, prompt: str) -> Exchange:
        if self._live is None:
            raise GraderError(f"{self._name} is asked something that the recording does not hold")
        clock = self._renaming.now()
        answer = await self._live.ask(system, prompt)
        exchange = Exchange(
            api=self._speaker,
            upstream=self._live.upstream,
            clock=clock,
            request=request,
            reply={"text": self._places.hide(answer.text), "failure": answer.failure},
            usage=answer.usage,
            created=int(time.time()),
        )
        if self._in_flight:
            self._in_flight.add(exchange)
        return exchange
