from datetime import datetime
from uuid import uuid4

ORDERS = {
    "A7": ("shipped", "Monday", 4000),
    "B2": ("packed", "Friday", 2550),
    "C9": ("delayed", "Tuesday", 1299),
    "D4": ("shipped", "Thursday", 7500),
}


def order_status(order: str) -> str:
    """Where an order is."""
    return f"{ORDERS[order][0]} ({_receipt()})"


def delivery_day(order: str) -> str:
    """When an order arrives."""
    return f"{ORDERS[order][1]} ({_receipt()})"


def refund_amount(order: str) -> str:
    """What a return of the order would pay back."""
    cents = ORDERS[order][2]
    return f"${cents / 100:.2f}"


def _receipt() -> str:
    """No two are alike, and the model repeats each."""
    return f"ticket {uuid4()}, {datetime.now():%Y-%m-%d %H:%M:%S}"
