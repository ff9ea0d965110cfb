"""Take an agent through the turns of one conversation."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

from passgate.agents.contract import Assignment, Attempt
from passgate.agents.trial_model import TrialModel, excused
from passgate.errors import GraderError, ProviderError
from passgate.records import ErrorKind, Message, Role, TrialError, Turn


class Talk:
    def __init__(self, assignment: Assignment, model: TrialModel | None) -> None:
        self.now = assignment
        """For the turn that is under way."""
        self._history = assignment.earlier
        self._model = model
        self._turns: list[Turn] = []
        self._waited = 0.0
        self._error: TrialError | None = None

    async def goes_on(self, answer: str) -> bool:
        """Whether the user has more to say to the agent's `answer`."""
        now, model = self.now, self._model
        # A later turn that went well would hide what the provider did to this one.
        if not now.user or (model and (model.session.refusal or model.went_without)):
            return False
        messages = [*now.messages, {"role": "assistant", "content": answer}]
        began, said = time.monotonic(), None
        try:
            follows = not (model and model.replayed and model.replayed.miss)
            said = await now.user.reply(messages, follows=follows)
        except ProviderError as error:
            message = f"the simulated user: {error}"
            self._error = TrialError(kind=ErrorKind.PROVIDER, message=message, fatal=error.fatal)
        except GraderError as error:
            self._error = TrialError(kind=ErrorKind.USER, message=str(error))
        self._waited += time.monotonic() - began
        if said is None:
            return False
        self._turns.append(Turn(user=now.prompt, response=answer))
        self.now = replace(now, prompt=said, earlier=messages, turn=now.turn + 1)
        if model:
            model.session.ledger.turn = self.now.turn
        return True

    def finish(self, attempt: Attempt) -> Attempt:
        """With the turns in its evidence, and with the user's fault as its error."""
        if not (self.now.user or self._history):
            return attempt
        evidence = attempt.evidence
        turns = [*self._turns, Turn(user=self.now.prompt, response=evidence.response)]
        update = {
            "turns": turns,
            "tools": sorted(evidence.tools, key=lambda call: call.turn),
            "transcript": list(self._transcript(evidence.transcript, turns)),
        }
        attempt = replace(
            attempt,
            evidence=evidence.model_copy(update=update),
            waited=attempt.waited + self._waited,
        )
        return excused(attempt, self._error) if self._error and not attempt.error else attempt

    def _transcript(self, seen: Sequence[Message], turns: Sequence[Turn]) -> Iterator[Message]:
        """The model's traffic need not hold all that the user and the agent said to each other."""
        history = [Message(role=Role(e["role"]), text=e["content"], turn=0) for e in self._history]
        rest = list(seen)
        while rest and rest[0].role is Role.SYSTEM:
            yield rest.pop(0)
        for each in history:
            yield each
            if (sent := each.model_copy(update={"turn": 1})) in rest and each.role is Role.USER:
                rest.remove(sent)
        for number, turn in enumerate(turns, 1):
            steps = [each for each in rest if each.turn == number]
            if not any(e.role is Role.USER and turn.user.strip() in e.text for e in steps):
                steps.insert(0, Message(role=Role.USER, text=turn.user, turn=number))
            last = steps[-1].role, steps[-1].text.strip()
            if turn.response and last != (Role.ASSISTANT, turn.response.strip()):
                steps.append(Message(role=Role.ASSISTANT, text=turn.response, turn=number))
            yield from steps
