"""Gates in memory: the product's own loop, with agents that are functions of a task."""

import asyncio
import random
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from passgate import Decision, GatePolicy
from passgate.baselines.store import Store
from passgate.gating.aligned import Aligned, Baseline
from passgate.gating.judging import judge
from passgate.gating.loop import findings, recording_number, settle
from passgate.gating.setup import Setup
from passgate.recordings.packed import Packed
from passgate.records import (
    Code,
    Exchange,
    Finding,
    Purpose,
    Recording,
    Run,
    RunHeader,
    Status,
    Tally,
    Trial,
)
from passgate.stats.trials import Fault, Outcome, Side, Slot, Trials
from passgate.suite.config import Config
from passgate.suite.suite import Project

ENDINGS = {
    "pass": Outcome(Status.PASS),
    "fail": Outcome(Status.FAIL),
    "violate": Outcome(Status.FAIL, violated=True),
    "crash": Outcome(Status.FAIL, fault=Fault.CRASH, detail="it crashed"),
    "timeout": Outcome(Status.FAIL, fault=Fault.TIMEOUT),
    "silence": Outcome(Status.ERROR, fault=Fault.TIMEOUT),
    "error": Outcome(Status.ERROR, fault=Fault.PROVIDER),
    "excused": Outcome(Status.ERROR),
    "raise": Outcome(Status.ERROR, fault=Fault.UNGRADABLE, detail="checks.py:f raised"),
    "judge": Outcome(Status.ERROR, fault=Fault.GRADER, detail="the judge gave no score"),
    "server": Outcome(Status.ERROR, fault=Fault.SERVER, detail="it did not connect"),
    "capped": Outcome(None, fault=Fault.CAPPED, detail="the cap was reached"),
    "refused": Outcome(None, fault=Fault.REFUSED, detail="the key was refused"),
    "absent": Outcome(None, fault=Fault.NO_AGENT),
}


def ending(word):
    return word if isinstance(word, Outcome) else ENDINGS[word]


class Played(NamedTuple):
    decision: Decision
    slots: list
    fresh: list

    @property
    def verdict(self):
        return self.decision.verdict

    @property
    def codes(self):
        return [each.code for each in self.decision.findings]

    @property
    def first(self):
        return self.decision.findings[0]

    def spent(self, side="candidate", purpose=None):
        """By task. Replays cost nothing."""
        ours = (e for e in self.slots if e.side == side and e.purpose is not Purpose.PROOF)
        return Counter(each.task for each in ours if purpose in (None, each.purpose))


def as_recorded(task, recorded):
    return recorded


def unprovable(why="no-recordings", detail=""):
    return lambda task, recorded: Outcome(None, doubt=why, detail=detail)


def gate(change, base=None, baseline=None, policy=None, *, replay=as_recorded, **setup):
    """`baseline` has each task's (passes, trials), or its endings. `former` is the base agent on
    the old definitions. With `reuses`, an agent is also given its recording's outcome."""
    stored = {t: _stored(own) for t, own in (steady(8) if baseline is None else baseline).items()}
    former, done = setup.pop("former", base), setup.pop("finished", None)
    setup = {"tasks": list(stored), "has_base": base is not None} | setup
    if done is not None:
        setup |= {"is_finished": True, "is_sequential": False}
        done = {task: [ending(change(task)) for _ in range(done)] for task in setup["tasks"]}
    setup = Setup(policy=policy or GatePolicy(), **setup)
    asked = []

    def trial(slot):
        own = stored.get(slot.task)
        if slot.purpose is Purpose.PROOF:
            recorded = own[slot.round % len(own)]
            return ending(replay(slot.task, recorded))._replace(recorded=recorded.status)
        agent = former if slot.purpose is Purpose.FORMER else base
        agent = change if slot.side is Side.CANDIDATE else agent
        if not setup.reuses:
            return ending(agent(slot.task))
        number = slot.round if slot.purpose is Purpose.DRIFT else recording_number(slot, setup)
        return ending(
            agent(slot.task, own[number] if number is not None and number < len(own) else None)
        )

    async def run(slots, trials):
        asked.extend(slots)
        assert len(asked) < 100_000, "the gate never ends"
        return {slot: trial(slot) for slot in slots}

    found = findings(asyncio.run(settle(Trials.of(stored, done), setup, run)), setup)
    return Played(found.decision(), asked, found.fresh)


def _stored(own):
    if isinstance(own, tuple):
        return [ENDINGS["pass"]] * own[0] + [ENDINGS["fail"]] * (own[1] - own[0])
    return list(map(ending, own))


def compare(baseline, candidate, policy, *, partial=False, ks=()):
    """Two finished runs, each given by its tallies."""

    def outcomes(tally):
        graded = [ENDINGS["fail"]] * tally.failed + [ENDINGS["pass"]] * tally.passed
        broke = [each._replace(violated=True) for each in graded[: tally.violations]]
        ungraded = [ENDINGS["error"]] * tally.errors + [Outcome(None)] * tally.missing
        return broke + graded[tally.violations :] + ungraded

    trials = Trials.of(
        *({t: outcomes(e) for t, e in each.items()} for each in (baseline, candidate))
    )
    trials += {
        Slot(Side.CANDIDATE, task, Purpose.RETEST, number): ENDINGS[word]
        for task, each in candidate.items()
        for number, word in enumerate(
            ["pass"] * each.retests_passed + ["fail"] * each.retests_failed
        )
    }
    gaps = [Finding.of(Code.INCOMPLETE_RUN, side="candidate")] if partial else []
    setup = Setup(list(candidate), policy, is_finished=True, is_sequential=False, gaps=gaps)
    return findings(trials, setup, ks).decision()


def side(*counts, **named):
    """Tasks t0, t1 and so on from (passed, trials); named ones from a Tally."""
    tallies = {f"t{n}": Tally(passed=p, failed=trials - p) for n, (p, trials) in enumerate(counts)}
    return tallies | named


def steady(tasks, trials=10):
    return {f"t{n}": (trials, trials) for n in range(tasks)}


def failing(*tasks, outcome="fail"):
    return lambda task: outcome if task in tasks else "pass"


def noisy(rates, rng):
    return lambda task: "pass" if rng.random() < rates[task] else "fail"


def sometimes(outcome, share, seed=0, otherwise="pass"):
    rng = random.Random(seed)
    return lambda task: outcome if rng.random() < share else otherwise


def drive(gate, agent, violating=()):
    """Of a SequentialGate: the decision, and the trials spent on each task."""
    spent = Counter()
    while batch := gate.next_batch():
        spent.update(batch)
        for task in batch:
            gate.record(task, agent(task), violation=task in violating)
    return gate.decision(), spent


def flaky_suite(seed, tasks=30, trials=10):
    """A source of luck, true pass rates, and a baseline measured from them."""
    rng = random.Random(seed)
    rates = {f"t{n}": rng.betavariate(0.6, 0.4) for n in range(tasks)}
    baseline = {
        task: (sum(rng.random() < rate for _ in range(trials)), trials)
        for task, rate in rates.items()
    }
    return rng, rates, baseline


def lowered(rates, drop):
    kept = 1 - drop * len(rates) / sum(rates.values())
    return {task: rate * kept for task, rate in rates.items()}


def project_of(**config):
    """One that is on no disk."""
    found = Config.model_validate({"agent": {}} | config)
    return Project(Path("passgate.yaml"), Path("/nowhere"), found, {})


def days_ago(days):
    return datetime.now(UTC).replace(microsecond=0) - timedelta(days=days)


def run_of(tasks, /, marks=None, agent="agent", **header):
    """A task's trials are (passes, trials), or each a status or the fields of one that passed.
    Its fingerprint is its id, unless `marks` has another."""

    def fields(own):
        words = ["pass"] * own[0] + ["fail"] * (own[1] - own[0]) if isinstance(own, tuple) else own
        return [{"status": e} if isinstance(e, str) else {"status": "pass"} | e for e in words]

    prints = {"agent": agent, "tasks": {task: task for task in tasks} | (marks or {})}
    usual = {"source": "live", "commit": "c" * 40, "created": days_ago(0), "fingerprints": prints}
    return Run(
        RunHeader.model_validate(usual | {"plan": {"tasks": list(tasks)}} | header),
        [
            Trial.model_validate({"task": task, "trial": number} | each)
            for task, own in tasks.items()
            for number, each in enumerate(fields(own))
        ],
    )


def recordings_of(run, age=0):
    """One for each trial, whose one reply holds the trial's number."""
    paid = {"api": "openai-chat", "request": {}, "created": int(days_ago(age).timestamp())}
    return [
        Packed.of(
            Recording(
                task=each.task,
                trial=each.trial,
                status=each.status,
                exchanges=[Exchange(reply={"trial": each.trial}, **paid)],
            )
        )
        for each in run.trials
    ]


def aligned(before, now=None, recordings=()):
    return Aligned(Baseline(before, lambda: recordings), now or before)


def judged(before, now, **config):
    """Two finished runs, with their headers."""
    return asyncio.run(judge(project_of(**config), aligned(before, now), now))


def codes_of(comparison):
    return [each.code for each in comparison.decision.findings]


class MemoryBranch:
    """What a store needs of its branch."""

    name = "memory"

    def __init__(self):
        self.tip, self.files = None, {}

    def paths(self):
        return list(self.files)

    def read(self, path):
        return self.files[path]

    def update(self, edit, message, anew=False):
        self.files = {path: e for path, e in (self.files | edit()).items() if e is not None}
        self.tip = message


class MemoryRefs:
    def __init__(self):
        self.are_accepted, self.sets = True, {}

    def write(self, label, files):
        name = f"{label}-{abs(hash(tuple(files.items())))}"
        self.sets[name] = dict(files)
        return name

    def read(self, name):
        return dict(self.sets.get(name, {}))

    def delete(self, names):
        self.sets = {name: files for name, files in self.sets.items() if name not in names}

    def is_stored(self, name):
        return name in self.sets

    def keep_only(self, names):
        pass


def memory_store():
    return Store(MemoryBranch(), MemoryRefs(), "default")
