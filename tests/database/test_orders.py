"""examples/orders against a real Postgres, a day after its baseline. `make database` runs these."""

import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from datetime import date, timedelta
from pathlib import Path

import pytest

from support.other_days import yesterday
from support.projects import REPOSITORY, Scratch
from support.provider import KEY, FakeProvider, call

TRIALS = 8
THEIR_PYTHON = REPOSITORY / ".examples/venv/bin/python"


def model(seen):
    """It repeats what it was told."""
    results = [json.loads(each.text) for each in seen.results]
    if not results:
        return call("create_order", item=seen.prompt.split()[2])
    if "error" in results[-1]:
        return "That did not work."
    if len(results) < 3:
        return call(["get_order", "confirm_order"][len(results) - 1], order=results[-1]["id"])
    today, order = re.search(r"Today is [\d-]+", seen.system)[0], results[1]
    return f"{today}. Order {order['id']} of {order['created']} expires on {order['expires']}."


@contextmanager
def postgres(port, env=None):
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        # Postgres will not run as root.
        options = {"user": "nobody" if os.geteuid() == 0 else None, "cwd": folder}
        create = [programs / "initdb", "-D", "data", "-U", "postgres", "-A", "trust", "--no-sync"]
        subprocess.run(create, check=True, stdout=subprocess.DEVNULL, **options)
        address = ["-h", "127.0.0.1", "-p", port]
        start = [programs / "postgres", "-D", "data", *address, "-k", "", "-F"]
        with subprocess.Popen(start, env=env, stderr=subprocess.DEVNULL, **options) as server:
            try:
                while subprocess.run([programs / "pg_isready", "-q", *address]).returncode:
                    assert server.poll() is None
                    time.sleep(0.1)
                yield
            finally:
                server.terminate()


class Orders:
    def __init__(self, folder, provider):
        self.scratch, self.provider = Scratch(folder / "project"), provider
        shutil.copytree(REPOSITORY / "examples/orders", self.scratch.root)
        self.scratch.env["PATH"] = f"{folder}:{self.scratch.env['PATH']}"
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = str(probe.getsockname()[1])
        self.edit("passgate.yaml", "5432", self.port)
        self.scratch.git("init", "-q", "-b", "main")
        self.set_clock({})

    def set_clock(self, env):
        """For passgate, and for the Python that runs the agent and the check."""
        self.clock, python = env, self.scratch.root.with_name("python")
        words = shlex.join(["env", *map("=".join, env.items()), str(THEIR_PYTHON)])
        python.write_text(f'#!/bin/sh\nexec {words} "$@"\n')
        python.chmod(0o755)

    def edit(self, file, old, new):
        path = self.scratch.root / file
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def run(self, *words, expect=0):
        """What it printed. `paid` are the requests that reached the provider."""
        before = len(self.provider.requests)
        env = {"EVAL_BASE_URL": self.provider.url, "EVAL_API_KEY": KEY} | self.clock
        done = self.scratch.passgate(*words, "--format=json", env=env, expect=expect, fresh=True)
        self.paid = self.provider.requests[before:]
        return json.loads(done.stdout) if done.stdout else done.stderr

    def refresh(self, expect=0):
        self.scratch.commit()
        return self.run("baseline", "refresh", expect=expect)


@pytest.fixture(scope="module")
def yesterdays(tmp_path_factory):
    with FakeProvider(model) as provider, tempfile.TemporaryDirectory() as public:
        Path(public).chmod(0o755)
        orders = Orders(tmp_path_factory.mktemp("orders"), provider)
        orders.set_clock(yesterday(Path(public)))
        with postgres(orders.port, orders.clock):
            summary = orders.refresh()["summary"]
        assert (summary["passed"], len(orders.paid)) == (TRIALS, 4 * TRIALS)
        assert f"Today is {date.today() - timedelta(1)}" in orders.paid[0].system
        orders.set_clock({})
        with postgres(orders.port):
            yield orders


@pytest.fixture
def orders(yesterdays):
    git = yesterdays.scratch.git
    stored = git("rev-parse", "passgate-baseline")
    git("checkout", "-q", "-f", "-B", "change", "main")
    yield yesterdays
    git("branch", "-f", "passgate-baseline", stored)
    shutil.rmtree(yesterdays.scratch.root / ".passgate", ignore_errors=True)


def test_a_comment_is_free_in_the_check_the_gate_and_the_refresh(orders):
    orders.edit("shop.py", "client = OpenAI()", "client = OpenAI()  # One for all.")
    assert orders.run("check")["touch"]["same"]
    assert (orders.run("gate", "--live")["verdict"], orders.paid) == ("pass", [])
    assert (orders.refresh()["summary"]["passed"], orders.paid) == (TRIALS, [])


def test_a_change_to_the_last_tool_pays_only_from_there(orders):
    orders.edit("shop.py", "RETURNING id, status,", "RETURNING id, status, item, expires,")
    assert orders.run("gate", "--live")["verdict"] == "pass"
    assert {len(each.results) for each in orders.paid} == {3}
    gated = len(orders.paid)
    assert (orders.refresh()["summary"]["passed"], gated + len(orders.paid)) == (TRIALS, TRIALS)
    assert orders.run("check")["touch"]["same"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("today=date.today()", "today=date(2024, 5, 1)"),
        ("current_date + 30", "current_date + 3"),
        ("SELECT id, item", "SELECT customer AS id, item"),
        ("status = 'confirmed' WHERE", "status = 'confirmed' WHERE false AND"),
    ],
    ids=["an edited date", "a shorter expiry", "a swapped id", "a broken tool"],
)
def test_harm_is_measured_live_and_blocked(orders, old, new):
    orders.edit("shop.py", old, new)
    assert orders.run("gate", "--live", expect=1)["verdict"] == "regression"
    assert orders.paid


def test_trials_that_share_a_database_are_refused_with_the_cause(tmp_path):
    with FakeProvider(model) as provider, postgres((orders := Orders(tmp_path, provider)).port):
        url = f"postgresql://postgres@127.0.0.1:{orders.port}/orders"
        orders.edit("passgate.yaml", "orders_{worker}", "orders")
        orders.edit("checks.py", 'os.environ["DATABASE_URL"]', repr(url))
        assert orders.run("doctor", "--live", expect=1)["disturbed"]
        refusal = orders.refresh(expect=2)
    assert "{worker}" in refusal and "concurrency: 1" in refusal
    assert not orders.scratch.git("branch", "--list", "passgate-baseline")
