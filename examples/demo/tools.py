ORDERS = {
    "A7": ("shipped", "Monday", 4000),
    "B2": ("packed", "Friday", 2550),
    "C9": ("delayed", "Tuesday", 1299),
    "D4": ("shipped", "Thursday", 7500),
}


def order_status(order: str) -> str:
    """Where an order is."""
    return ORDERS[order][0]


def delivery_day(order: str) -> str:
    """When an order arrives."""
    return ORDERS[order][1]


def refund_amount(order: str) -> str:
    """What a return of the order would pay back."""
    cents = ORDERS[order][2]
    return f"${cents / 100:.2f}"
