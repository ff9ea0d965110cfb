"""passgate's own agent: ask the model, run the tools that it calls, and repeat."""

from dataclasses import replace

from passgate.agents.contract import Assignment, Attempt
from passgate.agents.talk import Talk
from passgate.agents.toolbox import Toolbox
from passgate.agents.trial_model import ModelSource, TrialModel, excused
from passgate.errors import AgentFailure, GraderError, RunnerError
from passgate.models.faults import Cause, Refusal
from passgate.models.requests import Request
from passgate.models.wire import Call, Json, Said, Turn
from passgate.records import ErrorKind, Role, TrialError
from passgate.suite.agent_config import AgentConfig


class BuiltinAgent:
    def __init__(self, config: AgentConfig, models: ModelSource, toolbox: Toolbox) -> None:
        self._config = config
        self._models = models
        self._toolbox = toolbox

    async def attempt(self, assignment: Assignment) -> Attempt:
        model = self._models.connect(assignment)
        talk = Talk(assignment, model)
        response, failure, error, timed_out = "", None, None, False
        try:
            response = await self._converse(talk, model)
        except TimeoutError:
            failure, timed_out = f"the agent timed out after {assignment.timeout:g} s", True
        except AgentFailure as gave_out:
            failure = str(gave_out)
        except Refusal as refusal:
            failure = str(refusal)
            if refusal.cause is Cause.HISTORY:
                # The history is passgate's work here, so the agent cannot be to blame for it.
                error = TrialError(kind=ErrorKind.PROVIDER, message=failure)
        except GraderError as trouble:
            error = TrialError(kind=ErrorKind.GRADER, message=str(trouble))
        except RunnerError as trouble:
            error = TrialError(kind=ErrorKind.RUNNER, message=str(trouble))
        finally:
            await self._toolbox.end_trial(assignment)
        evidence = model.session.ledger.evidence((), self._config.tool_error_patterns)
        attempt = Attempt(evidence.model_copy(update={"response": response}), failure=failure)
        attempt = excused(attempt, error) if error else attempt
        return talk.finish(model.settle(attempt, timed_out=timed_out))

    async def _converse(self, talk: Talk, model: TrialModel) -> str:
        model.session.ledger.note(Said(Role.SYSTEM, self._config.system or ""))
        messages: list[Json] = [*talk.now.earlier]
        used_ids: set[str] = set()
        while True:
            answer = await self._answer(talk.now, model, messages, used_ids)
            if not await talk.goes_on(answer):
                return answer
            # Some providers refuse a message that is empty.
            if answer.strip():
                messages.append({"role": "assistant", "content": answer})

    async def _answer(
        self, assignment: Assignment, model: TrialModel, messages: list[Json], used_ids: set[str]
    ) -> str:
        system, wire, ledger = self._config.system, model.format, model.session.ledger
        ledger.note(Said(Role.USER, assignment.prompt))
        tools = await self._toolbox.specs(assignment.tools)
        messages.append({"role": "user", "content": assignment.prompt})
        async with model.deadline.running():
            for _ in range(self._config.max_turns):
                request = Request(wire, wire.request(system, messages, tools))
                reply, turn = await model.session.send(request)
                turn = _with_unique_ids(turn, used_ids)
                ledger.note(turn)
                owed = [call for call in turn.calls if not call.hosted]
                if turn.failure or not (owed or turn.paused):
                    return turn.answer
                results = []
                for call in owed:
                    results.append(await self._toolbox.run(call, assignment, model.deadline))
                    ledger.note(results[-1])
                messages += wire.follow_up(reply, results)
        raise AgentFailure(f"the agent ran out of turns (max_turns is {self._config.max_turns})")


def _with_unique_ids(turn: Turn, used: set[str]) -> Turn:
    """Some servers leave a call's id empty, or give every call the same."""

    def unique(call: Call) -> Call:
        if not call.hosted and (not call.id or call.id in used):
            call = call._replace(id=f"passgate_{len(used)}")
        used.add(call.id)
        return call

    return replace(turn, calls=[unique(call) for call in turn.calls]) if turn.calls else turn
