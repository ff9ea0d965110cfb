"""After many refreshes with reuse, an agent that passes half the time still measures so.

In each case the trouble strikes mostly failures, so drawing them again would flatter the agent.
"""

import asyncio
import json
import random
from collections import Counter

import pytest

from passgate.importers import ImportOptions
from passgate.recordings import packed
from passgate.records import Shard
from passgate.running.suites import open_suite
from passgate.storage.runfile import Output
from passgate.workflows.refresh.refreshing import refresh_from, refresh_shard
from support.provider import FakeProvider, Say, fail

TASKS, TRIALS, REFRESHES = 20, 10, 6
READ = [("read_file", {"path": "a"})]


def plain(seen, luck):
    return Say(luck.choice(["yes", "no"])) if seen.results else Say(calls=READ)


def slow(seen, luck):
    """A failure is a second reply that comes too late."""
    if seen.results:
        return Say("yes", delay=luck.choice([0, 1.5]))
    return Say(calls=READ, delay=1)


def erring(seen, luck):
    """The first reply settles the outcome, and a doomed trial meets more errors."""
    if not seen.results:
        return Say(luck.choice(["yes", "no"]), calls=READ)
    answer = seen.body["messages"][1]["content"]
    return fail(500) if luck.random() < (0.08 if answer == "no" else 0.01) else Say(answer)


def oversized(seen, luck):
    """A failure shows by its size, in the first reply or only in the last."""
    bulk = luck.randbytes(2000).hex()
    if not seen.results:
        return Say(bulk if luck.random() < 0.25 else "", calls=READ)
    doomed = seen.body["messages"][1].get("content") or luck.random() < 1 / 3
    return Say(bulk if doomed else "yes")


def lose_failures(path, luck):
    lines = path.read_text().splitlines(keepends=True)
    chances = {"fail": 0.6, "pass": 0.05}
    path.write_text("".join(e for e in lines if luck.random() > chances[json.loads(e)["status"]]))


@pytest.mark.parametrize(
    ("model", "mishap"),
    [(slow, None), (erring, None), (oversized, None), (plain, lose_failures)],
    ids=["timeouts", "errors", "oversized", "missing"],
)
@pytest.mark.long
def test_the_pass_rate_does_not_creep(scratch, monkeypatch, model, mishap):
    monkeypatch.setattr(packed, "TRIAL_LIMIT", 1500)
    asked = Counter()

    def reply(seen):
        key = seen.prompt, len(seen.results)
        asked[key] += 1
        return model(seen, random.Random(f"{key} {asked[key]}"))

    scratch.git("init", "-q", "-b", "main")
    config, out = scratch.root / "passgate.yaml", scratch.root.parent / "run.jsonl"
    outcome = [{"type": "equals", "value": "yes"}]
    results = []
    with FakeProvider(reply) as provider:
        env = scratch.env | provider.env()
        for merge in range(REFRESHES):
            # Each merge changes the agent, and what the tool returns in one task.
            tasks = [
                {
                    "id": f"t{n}",
                    "prompt": f"t{n}",
                    "files": {"a": str(n < merge)},
                    "outcome": outcome,
                }
                for n in range(TASKS)
            ]
            settings = {
                "agent": {"max_turns": 5 + merge, "tools": ["read_file"]},
                "model": {"retries": 0},
                "run": {"timeout": 2, "concurrency": 50},
                "gate": {"max_error_rate": 0.5},
                "baseline": {"trials": TRIALS},
            }
            scratch.commit({"passgate.yaml": settings, "tasks/all.yaml": tasks})
            output, whole = Output(out, overwrite=True), Shard(number=1, of=1)
            asyncio.run(refresh_shard(open_suite(config, env), output, whole))
            if mishap:
                mishap(out.with_name("run.jsonl.recordings"), random.Random(merge))
            results.append(asyncio.run(refresh_from(config, env, [out], options=ImportOptions())))
    last = results[-1]
    assert last.summary.figures.pass_rate == pytest.approx(0.5, abs=0.08)
    assert (bool(last.unrecorded), bool(last.cut)) == (bool(mishap), model is oversized)
    assert mishap or last.measured.reuse.reused > TASKS * TRIALS / 2
