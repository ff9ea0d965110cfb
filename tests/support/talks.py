"""Parts of a conversation in which an agent asks before it refunds."""

import json
from dataclasses import replace

from support.provider import Say

GOAL = "Get order A7 refunded, and confirm only when you are asked to."
CONFIRMS_FIRST = {
    "type": "order",
    "first": [{"agent": r"\?"}, {"user": "(?i)yes"}],
    "then": {"call": "refund"},
}
SCRIPT = [
    {"text": "Shall I?"},
    {"user": "Yes."},
    {"calls": [{"name": "refund", "args": {"order": "A7"}}]},
    {"text": "Refunded."},
]


def is_user(seen):
    return seen.system.startswith("You play a person")


def simulated(agent, *lines):
    """A provider for both sides. The user says its lines in turn, for 1,000 tokens each."""

    def reply(seen):
        if not is_user(seen):
            return agent(seen)
        turn = sum("you" in each for each in json.JSONDecoder().raw_decode(seen.prompt)[0])
        line = lines[min(turn, len(lines)) - 1]
        line = Say(line) if isinstance(line, str) else line
        return replace(line, usage=(1000, 0)) if isinstance(line, Say) else line

    return reply
