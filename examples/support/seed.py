"""Make a fresh store in the current folder, which is a trial's workspace."""

import sqlite3
from contextlib import closing

with closing(sqlite3.connect("shop.db")) as store:
    store.executescript("""
        CREATE TABLE orders (id TEXT PRIMARY KEY, item TEXT, amount INTEGER, status TEXT);
        INSERT INTO orders VALUES ('A7', 'kettle', 40, 'paid'), ('B2', 'lamp', 25, 'paid');
    """)
