import sqlite3
from contextlib import closing


def orders_are(evidence, **expected):
    """The whole store counts, so that a refund of the wrong order fails too."""
    with closing(sqlite3.connect("shop.db")) as store:
        found = dict(store.execute("SELECT id, status FROM orders"))
    return found == expected, f"expected the orders to be {expected}, got {found}"
