"""The prompt and the one tool that the agents share."""

import json

SYSTEM = "You answer questions about orders. Look an order up before you answer."
MAX_TURNS = 5
TOOL = {"name": "find_order", "description": "Look up an order by its number."}
PARAMETERS = {"type": "object", "properties": {"order": {"type": "string"}}, "required": ["order"]}
ORDERS = {"A7": "shipped", "B2": "cancelled"}


def find_order(arguments: dict) -> str:
    order = str(arguments.get("order"))
    if order not in ORDERS:
        return f"Error: there is no order {order}"
    return json.dumps({"order": order, "status": ORDERS[order]})
