"""A stand-in model that gives a task's scripted replies, in whichever format it is asked."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from passgate.blame.refusals import Cause, Refusal
from passgate.models import stand_ins
from passgate.models.requests import Backend, Reply, Request, ServiceReply, ServiceRequest
from passgate.models.wire import Call, as_value, dump
from passgate.suite.tasks import ScriptStep, When


class ScriptedModel(Backend):
    """Each step is used once. One that asks for a request comes before those that take any."""

    def __init__(self, script: Sequence[ScriptStep]) -> None:
        self._steps = [step for step in script if not step.user]
        self._turns = 0

    async def send(self, request: Request) -> Reply:
        step = self._asking_for(request) or self._next_plain() or ScriptStep(text="")
        self._turns += 1
        calls = [
            Call(f"call_{self._turns}_{number}", call.name, call.args)
            for number, call in enumerate(step.calls, 1)
        ]
        body = request.format.compose(f"scripted_{self._turns}", step.text or "", calls)
        return Reply(body, request.format.read(body))

    async def forward(self, request: ServiceRequest) -> ServiceReply:
        if request.counts_tokens:
            return stand_ins.token_count(request)
        if request.embeds:
            return stand_ins.embeddings(request)
        if request.is_probe or not (step := self._asking_for(request)):
            message = f"the script has no step for {request.target}"
            if request.target.provider:
                message += f"; give one `when: {{provider: {request.target.provider}}}`"
            raise Refusal(Cause.UNSERVED, message, 404)
        text = step.text or ""
        kind = "text/plain; charset=utf-8" if as_value(text) is text else "application/json"
        return ServiceReply(200, {"content-type": kind}, text.encode())

    def _asking_for(self, request: Request | ServiceRequest) -> ScriptStep | None:
        for index, step in enumerate(self._steps):
            if step.when and _fits(step.when, request):
                return self._steps.pop(index)
        return None

    def _next_plain(self) -> ScriptStep | None:
        index = next((index for index, step in enumerate(self._steps) if not step.when), None)
        return None if index is None else self._steps.pop(index)


def _fits(when: When, request: Request | ServiceRequest) -> bool:
    is_call, target = isinstance(request, Request), request.target
    tools = request.tools if isinstance(request, Request) else []
    text = dump([target.path, target.query, request.body])
    return (
        (when.provider == target.provider if when.provider else is_call)
        and (not when.model or fnmatchcase(request.model or "", when.model))
        and (not when.tool or when.tool in tools)
        and (not when.contains or dump(when.contains)[1:-1] in text)
    )
