"""passgate's own agent: ask the model, run the tools that it calls, and repeat."""

from dataclasses import replace

from passgate.agents.contract import Assignment, Attempt
from passgate.agents.dialogue import Dialogue
from passgate.agents.toolbox import Toolbox
from passgate.agents.trial_model import ModelSource, TrialModel
from passgate.blame.refusals import Refusal
from passgate.blame.trials import Ending
from passgate.host.deadline import Deadline
from passgate.models.requests import Request
from passgate.models.wire import Call, Json, ModelTurn, Said
from passgate.records import Role
from passgate.suite.agent_config import AgentConfig


class BuiltinAgent:
    def __init__(self, config: AgentConfig, models: ModelSource, toolbox: Toolbox) -> None:
        self._config = config
        self._models = models
        self._toolbox = toolbox

    async def attempt(self, assignment: Assignment) -> Attempt:
        model = self._models.connect(assignment)
        dialogue = Dialogue(assignment, self._config, model)
        try:
            ending = await dialogue.hold(_ToolLoop(self._config, model, self._toolbox).take_turn)
        finally:
            await self._toolbox.end_trial(assignment)
        return dialogue.attempt(ending)


class _ToolLoop:
    """Of one trial."""

    def __init__(self, config: AgentConfig, model: TrialModel, toolbox: Toolbox) -> None:
        self._config = config
        self._model = model
        self._toolbox = toolbox
        self._messages: list[Json] = []
        self._used_ids: set[str] = set()

    async def take_turn(self, assignment: Assignment, deadline: Deadline) -> Ending:
        config, wire, session = self._config, self._model.format, self._model.session
        messages, note = self._messages, session.ledger.note
        system = "\n\n".join(filter(None, [config.system, assignment.system])) or config.system
        if assignment.turn == 1:
            note(Said(Role.SYSTEM, system or ""))
            messages += assignment.earlier
        elif (answer := assignment.earlier[-1])["content"].strip():
            # Some providers refuse a message that is empty.
            messages.append(answer)
        note(Said(Role.USER, assignment.prompt))
        messages.append({"role": "user", "content": assignment.prompt})
        tools = await self._toolbox.specs(assignment)
        try:
            async with deadline.running():
                for _ in range(config.max_turns):
                    request = Request(wire, wire.request(system, messages, tools))
                    reply, turn = await session.send(request)
                    note(turn := _with_unique_ids(turn, self._used_ids))
                    owed = [call for call in turn.calls if not call.hosted]
                    if turn.failure or not (owed or turn.paused):
                        return Ending(turn.answer)
                    results = []
                    for call in owed:
                        results.append(await self._toolbox.run(call, assignment, deadline))
                        note(results[-1])
                    messages += wire.follow_up(reply, results)
        except TimeoutError:
            return Ending.timeout(deadline.seconds)
        except Refusal as refusal:
            return Ending(trouble=str(refusal))
        return Ending(trouble=f"the agent ran out of turns (max_turns is {config.max_turns})")


def _with_unique_ids(turn: ModelTurn, used: set[str]) -> ModelTurn:
    """Some servers leave a call's id empty, or give every call the same."""

    def unique(call: Call) -> Call:
        if not call.hosted and (not call.id or call.id in used):
            call = call._replace(id=f"passgate_{len(used)}")
        used.add(call.id)
        return call

    return replace(turn, calls=[unique(call) for call in turn.calls]) if turn.calls else turn
