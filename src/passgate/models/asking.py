"""Put one question to a live model, as the judge and the simulated user do."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from typing import NamedTuple

from passgate.blame.refusals import Cause, Refusal
from passgate.errors import ProviderError
from passgate.host.deadline import Deadline
from passgate.models.formats import FORMATS
from passgate.models.provider import Provider
from passgate.models.requests import Request, header_digests
from passgate.models.waiting import Waits
from passgate.models.wire import dump
from passgate.records import Usage
from passgate.suite.endpoints import Endpoint, address_digest
from passgate.suite.model_config import ModelConfig

ANSWER_SECONDS = 300


class Answer(NamedTuple):
    text: str
    usage: Usage | None
    failure: str | None = None
    """How the model gave out. The text is then empty, as it may have been only a draft."""


class Asker:
    def __init__(self, provider: Provider, endpoint: Endpoint, concurrency: int) -> None:
        model = endpoint.config
        assert isinstance(model, ModelConfig)
        self.upstream = {
            "address": address_digest(model) or "",
            "model": f"{model.api} {model.name}",
            "params": dump(model.params),
        } | header_digests(model.headers)
        """All that bears on an answer, beside the question."""
        self._wire = FORMATS[model.api]
        self._provider = provider
        self._slots = asyncio.Semaphore(concurrency)

    async def ask(self, system: str, prompt: str) -> Answer:
        """Raises ProviderError, for a context overflow too."""
        wire = self._wire
        request = Request(wire, wire.request(system, [{"role": "user", "content": prompt}], ()))
        deadline = Deadline(ANSWER_SECONDS)
        try:
            async with self._slots, deadline.running():
                _, turn = await self._provider.send(request, Waits(deadline))
        except Refusal as refusal:
            raise ProviderError(str(refusal), fatal=refusal.cause is Cause.FATAL) from refusal
        except TimeoutError:
            raise ProviderError(f"the provider gave no answer in {ANSWER_SECONDS} s") from None
        return Answer("" if turn.failure else turn.answer, turn.usage, turn.failure)


@asynccontextmanager
async def open_asker(endpoint: Endpoint, concurrency: int) -> AsyncIterator[Asker]:
    async with aclosing(Provider(endpoint, patience=ANSWER_SECONDS)) as provider:
        yield Asker(provider, endpoint, concurrency)
