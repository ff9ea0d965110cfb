"""Keep what the judge or the simulated user is asked in one trial, and reuse recorded answers."""

import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from passgate.errors import GraderError
from passgate.models.matching import Difference, differences
from passgate.models.places import Places
from passgate.records import Exchange, Usage

if TYPE_CHECKING:
    from passgate.models.asking import Answer, Asker

JUDGE, USER = "judge", "user"
"""The `api` of their exchanges."""
_NAMES = {JUDGE: "the judge", USER: "the simulated user"}
_PARTS = {JUDGE: ("rubric", "material"), USER: ("goal", "conversation")}


class RecordedAsker:
    """No mask applies, as one could hide the very words that are to be judged or answered."""

    def __init__(
        self,
        role: str,
        live: "Asker | None",
        recorded: Sequence[Exchange],
        places: Places,
        earlier: Sequence[Exchange] = (),
        keep: Callable[[Exchange], None] | None = None,
    ) -> None:
        """`earlier` holds what a killed run gave to `keep` during this trial."""
        self._earlier = [each for each in earlier if each.api == role]
        self._keep = keep
        self.role = role
        self.name = _NAMES[role]
        self._live = live
        self._unused = list(recorded)
        self._places = places
        self.exchanges: list[Exchange] = []
        self.paid: list[Usage | None] = []
        self.saved: list[Usage | None] = []
        self.miss: str | None = None
        """How the first question that it could not answer differs."""
        self._left = False

    def leave(self) -> None:
        """Take nothing more from the recording, which someone else has left."""
        self._left = True

    async def ask(self, system: str, prompt: str) -> "Answer":
        """Raises what an Asker does, and GraderError for a new question offline."""
        from passgate.models.asking import Answer

        request = dict(
            zip(_PARTS[self.role], map(self._places.hide, (system, prompt)), strict=True)
        )
        if found := None if self.miss or self._left else self._take(request):
            self.saved.append(found.usage)
        else:
            found = await self._pay(request, system, prompt)
            self.paid.append(found.usage)
        self.exchanges.append(found)
        text = self._places.restore(str(found.reply.get("text")))
        return Answer(text, found.usage, found.reply.get("failure"))

    async def _pay(self, request: dict[str, str], system: str, prompt: str) -> Exchange:
        if self._live is None:
            raise GraderError(f"{self.name} is asked something that the recording does not hold")
        for each in self._earlier:
            if (each.request, each.upstream) == (request, self._live.upstream):
                self._earlier.remove(each)
                return each
        answer = await self._live.ask(system, prompt)
        exchange = Exchange(
            api=self.role,
            upstream=self._live.upstream,
            request=request,
            reply={"text": self._places.hide(answer.text), "failure": answer.failure},
            usage=answer.usage,
            created=int(time.time()),
        )
        if self._keep:
            self._keep(exchange)
        return exchange

    def _take(self, request: dict[str, str]) -> Exchange | None:
        first: Difference | None = None
        for each in self._unused:
            upstream = self._live.upstream if self._live else each.upstream
            then, now = each.request | {self.role: each.upstream}, request | {self.role: upstream}
            if then == now:
                self._unused.remove(each)
                return each
            first = first or next(differences(then, now))
        self.miss = f"{self.name}'s {first}" if first else f"{self.name} is asked something new"
        return None
