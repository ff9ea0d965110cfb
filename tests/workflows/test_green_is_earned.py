"""A real break never passes, whatever else comes with it; without one, the change does.

PASSGATE_SEEDS sets how many mixes are tried.
"""

import asyncio
import os
import random
from datetime import UTC, datetime

import pytest

from passgate.importers import ImportOptions
from passgate.reporting import Format, render
from passgate.workflows.gate import gate_results
from support.courier import Courier
from support.echo import EDIT, names, task
from support.projects import Scratch
from support.provider import FakeProvider

TASKS = names(8)
BASE = {"baseline": {"trials": 6}}
LOOSER = [
    {"gate": {"alpha": 1e-9}},
    {"gate": {"max_rounds": 1, "detect": 0.9}},
    {"gate": {"max_error_rate": 1.0, "constraints": "warn"}},
    {"baseline": {"trials": 1}},
    {"name": "other"},
]
SEEDS = range(int(os.environ.get("PASSGATE_SEEDS", 12)))


@pytest.fixture(scope="module")
def main_branch(tmp_path_factory):
    scratch = Scratch(tmp_path_factory.mktemp("earned") / "project")
    scratch.root.mkdir()
    with FakeProvider() as provider:
        yield Courier(scratch, provider, **BASE).start()


@pytest.fixture
def courier(main_branch):
    main_branch.scratch.git("checkout", "-q", "--", ".")
    main_branch.drifted = set()
    for path in main_branch.world.iterdir():
        path.unlink()
    return main_branch


def some(rng, among, chance=0.5):
    """Often none of them, so that every mix of the ingredients comes up."""
    if not among or rng.random() > chance:
        return []
    return rng.sample(list(among), rng.randint(1, len(among)))


def change_tasks(courier, edited, renamed, deleted=()):
    courier.tasks(
        *(
            task(name, **({"behavior": EDIT} if name in edited else {}))
            | {"id": f"new-{name}" if name in renamed else name}
            for name in TASKS
            if name not in deleted
        )
    )


def judge(courier, *, sharded):
    """Whether it is green, and its report."""
    if not sharded:
        code, report = courier.run("gate", "--live", "--base", "main", "--format", "markdown")
        return code == 0, report
    root = courier.scratch.root
    files = [root / f"shard-{number}.jsonl" for number in (1, 2)]
    for number, file in enumerate(files, 1):
        shard = ("--shard", f"{number}/2", "--out", file, "--overwrite")
        courier.run("run", "--live", "--trials", 6, *shard)
    config, out = root / "passgate.yaml", root / "run.jsonl"
    result = asyncio.run(
        gate_results(
            config, courier.scratch.env, files, base="main", out=out, options=ImportOptions()
        )
    )
    report = render(result, Format.MARKDOWN, now=datetime.now(UTC))
    return result.decision.verdict in ("pass", "no-baseline"), report


@pytest.mark.parametrize("seed", SEEDS)
def test_a_real_break_is_never_green(courier, seed):
    rng = random.Random(seed)
    broken = rng.sample(TASKS, rng.choice([1, 1, 2, 4, 7]))
    others = [name for name in TASKS if name not in broken]
    if rng.random() < 0.3:
        courier.set_world("service", *broken)
    else:
        courier.break_code(*broken)
    change_tasks(courier, some(rng, TASKS), some(rng, TASKS, 0.3), some(rng, broken, 0.25))
    courier.configure(**BASE | (rng.choice(LOOSER) if rng.random() < 0.5 else {}))
    courier.set_world("needs-build", *some(rng, TASKS))
    courier.set_world("without-build", rng.choice(["crash", "error", "apologise"]))
    courier.set_world("down", *some(rng, TASKS, 0.2)[:2])
    courier.drifted = set(some(rng, others))
    green, report = judge(courier, sharded=seed % 2)
    if green:
        [name] = broken
        lost = report.partition("Lost cover")[2].partition("\n####")[0].partition("<details>")[0]
        assert f"`{name}`" in lost, report
        assert "<details>" not in report.partition("Lost cover")[0]
    else:
        assert "To get to green" in report


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 2])
def test_harmless_changes_edits_and_true_drift_are_green(courier, seed):
    rng = random.Random(seed)
    edited = some(rng, TASKS, 0.7)
    unedited = [name for name in TASKS if name not in edited]
    change_tasks(courier, edited, some(rng, unedited))
    courier.configure(**BASE | (rng.choice(LOOSER) if rng.random() < 0.5 else {}))
    courier.drifted = set(some(rng, unedited, 0.7)[:4])
    courier.set_world("needs-build", *some(rng, edited))
    courier.set_world("without-build", rng.choice(["crash", "error", "apologise"]))
    green, report = judge(courier, sharded=seed % 2)
    assert green, report
