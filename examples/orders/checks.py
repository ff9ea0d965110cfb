import os
from datetime import date, timedelta

import psycopg


def order_is_confirmed(evidence, item):
    """The answer must name what the database holds now."""
    with psycopg.connect(os.environ["DATABASE_URL"]) as store:
        query = "SELECT id, created FROM orders WHERE item = %s AND status = 'confirmed'"
        orders = store.execute(query, [item]).fetchall()
    if len(orders) != 1:
        return False, f"expected one confirmed order for a {item}, got {len(orders)}"
    today = date.today()
    facts = [f"Today is {today}", *map(str, orders[0]), str(today + timedelta(days=30))]
    missing = [each for each in facts if each not in evidence.response]
    return not missing, f"the answer lacks {', '.join(missing)}"
