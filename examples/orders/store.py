"""Make the database that DATABASE_URL names, and leave it empty."""

import os

import psycopg
from psycopg import sql

TABLE = """
CREATE TABLE IF NOT EXISTS orders (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    customer uuid NOT NULL DEFAULT gen_random_uuid(),
    item text NOT NULL,
    status text NOT NULL DEFAULT 'open',
    created timestamptz NOT NULL DEFAULT now(),
    expires date NOT NULL
)
"""

url = os.environ["DATABASE_URL"]
name = url.rpartition("/")[2]
with psycopg.connect(url, dbname="postgres", autocommit=True) as server:
    if not server.execute("SELECT 1 FROM pg_database WHERE datname = %s", [name]).fetchone():
        server.execute(sql.SQL("CREATE DATABASE {}").format(sql.Identifier(name)))
with psycopg.connect(url) as store:
    store.execute(TABLE)
    store.execute("TRUNCATE orders")
