"""What a back end is: the script, a recording or the providers, for one trial."""

from typing import Protocol

from passgate.models.requests import Reply, Request, ServiceReply, ServiceRequest


class Backend(Protocol):
    """Both methods raise Refusal."""

    async def send(self, request: Request) -> Reply: ...

    async def forward(self, request: ServiceRequest) -> ServiceReply: ...
