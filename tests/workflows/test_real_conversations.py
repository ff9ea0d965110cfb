"""200 real conversations of an airline's agent, each as a task."""

import gzip
import json

import pytest

from support.projects import SHARED, needs_shared
from support.provider import FakeProvider, Raw
from support.shop import Shop

FILE = SHARED / "data/conversations/tau-airline.jsonl.gz"
CODE = f"""
    import gzip
    ROWS = [json.loads(line) for line in gzip.open({str(FILE)!r})]

    def result_of(message):
        return message["content"]

    def reply(prompt):
        messages = []
        for each in ROWS[int(prompt)]["messages"]:
            if each["role"] == "assistant":
                each = ask(*messages, user=prompt)
            elif each["role"] == "tool":
                each = each | dict(content=result_of(each))
            messages.append(each)
        return "done"
"""


@needs_shared
@pytest.mark.long
def test_a_change_to_one_tools_result_pays_for_what_follows_it(scratch):
    with gzip.open(FILE) as file:
        rows = [json.loads(line) for line in file]

    def recorded(seen):
        message = rows[int(seen.body["user"])]["messages"][len(seen.body["messages"])]
        return Raw({"choices": [{"message": message, "finish_reason": "stop"}]})

    outcome = [{"type": "equals", "value": "done"}]
    suite = [{"id": f"t{n}", "prompt": str(n), "outcome": outcome} for n in range(len(rows))]
    with FakeProvider(recorded) as provider:
        shop = Shop(scratch, provider)
        shop.publish(code=CODE, suite=suite, trials=1)
        assert len(shop.paid) == 2454
        longer = '["content"] + "!" * (message["name"] == "cancel_reservation")'
        shop.edit('return message["content"]', f"return message{longer}")
        steps = shop.refresh()["measured"]["reuse"]["steps"]
    assert (len(shop.paid), steps) == (258, {"the result of cancel_reservation": 46})
