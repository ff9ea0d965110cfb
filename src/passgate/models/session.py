"""One trial's dealings with its upstreams: what was said, what it cost and what went wrong."""

import asyncio
from collections.abc import Callable
from dataclasses import replace

from passgate.blame.refusals import Cause, Refusal
from passgate.models.ledger import Ledger
from passgate.models.meter import Meter
from passgate.models.requests import Backend, Reply, Request, ServiceReply, ServiceRequest, Target
from passgate.models.wire import CUT_OFF

REQUEST_LIMIT = 1000
_MOST_UNSERVED = 10
_LABEL_TOKENS = 5
"""A request for so few tokens wants a label, and is meant to be cut off."""


class Session:
    def __init__(self, backend: Backend, meter: Meter | None = None) -> None:
        self.ledger = Ledger()
        self.meter = meter or Meter()
        self.called = False
        """Whether the gateway has had a request for an upstream, well-formed or not."""
        self.refusal: Refusal | None = None
        """The one that the agent did not recover from."""
        self.unserved: list[str] = []
        self.failed_probe: str | None = None
        """The probe that the agent sent last, if that was not served."""
        self.on_lost: Callable[[], None] | None = None
        """Called when nothing that the agent still does can change how the trial ends."""
        self.halts: Callable[[Request], bool] = lambda _: False
        """Whether the trial ends at this request. Whoever says so must stop the agent."""
        self.on_reply: Callable[[Request], None] = lambda _: None
        self._backend = backend
        self._requests = 0
        self._refused_at = 0
        self.is_lost = False

    async def send(self, request: Request) -> Reply:
        """Raises Refusal."""
        number, self.called = self._admit(), True
        if self.halts(request):
            # An error would send the agent down a path that it does not take for its users.
            await asyncio.Future()
        account = self.meter.count(request)
        try:
            reply = await self._backend.send(request)
        except Refusal as refusal:
            if refusal.paid:
                self.meter.charge(account, refusal.paid, reused=False)
            self.refuse(request.target, refusal, for_good=not refusal.recoverable)
            raise
        self.meter.charge(account, reply.turn.usage, reused=reply.turn.reused)
        account.answered_as(reply.body)
        self.on_reply(request)
        self.failed_probe = None
        failure = reply.turn.failure
        if failure == CUT_OFF and 0 < (request.output_limit or 0) <= _LABEL_TOKENS:
            reply, failure = Reply(reply.body, replace(reply.turn, failure=None)), None
        if failure:
            self.refuse(request.target, Refusal(Cause.AGENT, failure), for_good=False)
        elif not self.is_lost and number > self._refused_at:
            # A request that ran beside the refused one, as a guardrail's does, is no recovery.
            self.refusal = None
        return reply

    async def forward(self, request: ServiceRequest) -> ServiceReply:
        """Raises Refusal."""
        self._admit()
        if request.generates:
            self.ledger.unread[self.ledger.turn] = str(request.target)
        try:
            reply = await self._backend.forward(request)
        except Refusal as refusal:
            if request.is_probe:
                self.refuse_probe(request.target)
            else:
                self.refuse(request.target, _naming(request.target, refusal), for_good=True)
            raise
        if not (request.is_probe or request.counts_tokens):
            self.called = True
            self.meter.charge(self.meter.count(request), reply.usage, reused=reply.reused)
        return reply

    def report(self, target: Target) -> None:
        """That it was not served."""
        if str(target) not in self.unserved and len(self.unserved) < _MOST_UNSERVED:
            self.unserved.append(str(target))

    def refuse_probe(self, target: Target) -> None:
        self.report(target)
        self.failed_probe = str(target)

    def refuse(self, target: Target | None, refusal: Refusal, *, for_good: bool) -> None:
        if target and refusal.cause is Cause.UNSERVED:
            self.report(target)
        if self.is_lost:
            return
        self.refusal, self.is_lost, self._refused_at = refusal, for_good, self._requests
        if for_good and self.on_lost:
            self.on_lost()

    def _admit(self) -> int:
        self._requests += 1
        if self._requests > REQUEST_LIMIT:
            message = f"the agent made more than {REQUEST_LIMIT:,} requests"
            self.refuse(None, Refusal(Cause.AGENT, message, 400), for_good=True)
        # This is what keeps an agent's own retries from multiplying ours.
        if self.is_lost and self.refusal:
            raise self.refusal.with_traceback(None)
        return self._requests


def _naming(target: Target, refusal: Refusal) -> Refusal:
    """The agent may go on without what it asked for, and then is not the one that ships."""
    if refusal.cause in (Cause.STALE, Cause.UNSERVED):
        return refusal
    if refusal.cause is Cause.SETTINGS and refusal.status in (404, 405):
        message = f"{target} was not served: {refusal}. If it is not needed, see agent.ignore_paths"
        return Refusal(Cause.UNSERVED, message, refusal.status)
    cause = Cause.OUTAGE if refusal.recoverable else refusal.cause
    return Refusal(cause, f"{target} failed: {refusal}", refusal.status)
