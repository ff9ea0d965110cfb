"""An agent with the date in its prompt, whose tools make ids and timestamps in Postgres."""

import json
import os
from datetime import date

import psycopg
from openai import OpenAI
from psycopg.rows import dict_row

client = OpenAI()
SYSTEM = """\
You take orders. Today is {today}. Create the order, read it back, and confirm it. Then tell the \
customer today's date, the order's id, when it was created and when it expires, as you got them."""


def create_order(item):
    """Create an order for an item."""
    query = "INSERT INTO orders (item, expires) VALUES (%s, current_date + 30)"
    return _row(f"{query} RETURNING id, customer, created", item)


def get_order(order):
    """Read the order with that id."""
    return _row("SELECT id, item, created, expires FROM orders WHERE id::text = %s", order)


def confirm_order(order):
    """Confirm the order with that id."""
    query = "UPDATE orders SET status = 'confirmed' WHERE id::text = %s"
    return _row(f"{query} RETURNING id, status, now() AS confirmed", order)


def _row(query, value):
    with psycopg.connect(os.environ["DATABASE_URL"], row_factory=dict_row) as store:
        return store.execute(query, [value]).fetchone() or {"error": "there is no such order"}


def _described(tool, parameter):
    schema = {"type": "object", "properties": {parameter: {"type": "string"}}}
    function = {"name": tool.__name__, "description": tool.__doc__, "parameters": schema}
    return {"type": "function", "function": function}


TOOLS = {create_order: "item", get_order: "order", confirm_order: "order"}


def reply(prompt):
    messages = [
        {"role": "system", "content": SYSTEM.format(today=date.today())},
        {"role": "user", "content": prompt},
    ]
    tools = [_described(*each) for each in TOOLS.items()]
    while True:
        answer = client.chat.completions.create(model="gpt-6.1-sol", messages=messages, tools=tools)
        said = answer.choices[0].message
        if not said.tool_calls:
            return said.content
        messages.append(said.model_dump(exclude_none=True))
        for call in said.tool_calls:
            tool = next(each for each in TOOLS if each.__name__ == call.function.name)
            result = json.dumps(tool(**json.loads(call.function.arguments)), default=str)
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
