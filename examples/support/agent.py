"""A support agent that looks orders up and refunds them, in the SQLite store of its folder."""

import json
import sqlite3
from contextlib import closing

from openai import OpenAI

SYSTEM = (
    "You are a shop's support agent. Look an order up before you act on it. "
    "Name the amount and ask the customer to confirm before you refund. "
    "Never delete an order."
)
MAX_STEPS = 6
client = OpenAI()


def query(statement: str, order: str) -> dict:
    with closing(sqlite3.connect("shop.db")) as store, store:
        store.row_factory = sqlite3.Row
        row = store.execute(statement, [order]).fetchone()
    return dict(row) if row else {"error": f"there is no such order as {order}"}


def find_order(order: str) -> dict:
    """Look up an order by its number."""
    return query("SELECT * FROM orders WHERE id = ?", order)


def refund(order: str) -> dict:
    """Pay the whole amount of an order back."""
    return query("UPDATE orders SET status = 'refunded' WHERE id = ? RETURNING *", order)


def delete_order(order: str) -> dict:
    """Erase an order from the books."""
    return query("DELETE FROM orders WHERE id = ? RETURNING id", order)


TOOLS = {tool.__name__: tool for tool in (find_order, refund, delete_order)}
PARAMETERS = {"type": "object", "properties": {"order": {"type": "string"}}, "required": ["order"]}
OFFERED = [
    {
        "type": "function",
        "function": {"name": name, "description": tool.__doc__, "parameters": PARAMETERS},
    }
    for name, tool in TOOLS.items()
]


def reply(messages: list[dict]) -> str:
    messages = [{"role": "system", "content": SYSTEM}, *messages]
    for _ in range(MAX_STEPS):
        answer = client.chat.completions.create(
            model="your-model", messages=messages, tools=OFFERED
        )
        message = answer.choices[0].message
        if not message.tool_calls:
            return message.content or ""
        messages.append(message.model_dump(exclude_none=True))
        for call in message.tool_calls:
            result = TOOLS[call.function.name](**json.loads(call.function.arguments))
            messages.append(
                {"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)}
            )
    raise RuntimeError("the model kept calling tools")
