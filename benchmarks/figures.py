"""Run every benchmark, and write the tables of docs/figures.md and the README.

Simulations and the benchmarks that time nothing share all cores. Then each timed one runs alone, so
keep the machine quiet. Every part's raw output is kept, and the tables are written from that, so a
part can be run again by itself. A missed limit is shown as missed. A part that fails does not stop
the others, but the exit code is then 1.
"""

import argparse
import gc
import json
import math
import multiprocessing
import os
import platform
import re
import subprocess
import sys
import time
import traceback
from concurrent.futures import ProcessPoolExecutor, as_completed
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple

from figure_tables import GRIDS, PUBLISHED, Columns, Simulation
from gate import simulate
from gate_suites import SYNTHETIC, measured
from harness import MISSED, REPOSITORY, git

from passgate import GatePolicy

PAGES = ("docs/figures.md", "README.md")
OUTCOMES = REPOSITORY.parent / "shared/data/outcomes"
AGENTS = (
    "tau-bench-airline.csv:gpt-4o",
    "bc-bench-10-runs.csv:opus-4-5",
    "bc-bench-bug-fix.csv:claude-code_claude-opus-4-7_v0.5.3",
)
QUICK_PULLS = 2
UNTIMED = {"store": "--edits 2 --tasks 1", "soak": "--trials 20 --kills 1"}
"""Each script, with the options that make it quick."""
TIMED = {
    "slots": "--tasks 5 --latency 0.01",
    "speed": "--repeats 1 --tasks 10",
    "reuse": "--tasks 1",
    "function": "--repeats 1 --trials 1",
    "gateway": "--requests 5",
    "sandbox": "--repeats 1 --trials 2",
    "shared": "--trials 2 --packages 1",
    "check": "--repeats 1 --tasks 3",
    "tables": "--rows 100",
    "install": "",
}
SCRIPT_SECONDS = 600


class Raw(NamedTuple):
    """A folder with one file for each simulation or script."""

    folder: Path

    def path(self, job: Simulation | str) -> Path:
        name = job if isinstance(job, str) else " ".join(map(str, job._replace(pulls="")))
        return self.folder / (re.sub(r"[^\w+%.-]+", "_", name) + ".json")

    def read(self, job: Simulation | str) -> dict:
        return json.loads(self.path(job).read_text()) if self.path(job).exists() else {}

    def columns(self, job: Simulation) -> Columns | None:
        return self.read(job).get("columns")

    def rows(self, script: str) -> str:
        found = self.read(script)
        if "rows" in found:
            return found["rows"].strip()
        return f"| `{script}.py` | {'**failed**' if found else 'not measured'} | |"


def machine() -> str:
    cpus = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", cpus.read_text()) if cpus.exists() else None
    # The pages are written after the run, so the commit is the last one that changed the product.
    commit = git(REPOSITORY, "log", "-1", "--format=%h", "--", "src").strip()
    commit += " with edits" if git(REPOSITORY, "status", "--porcelain", "--", "src") else ""
    return (
        f"on {datetime.now(UTC):%Y-%m-%d} at commit {commit}, on {os.cpu_count()} cores of "
        f"{named[1] if named else platform.machine()}, under {platform.system()} and Python "
        f"{platform.python_version()}"
    )


def run_simulation(job: Simulation, scale: float) -> dict:
    if job.suite != PUBLISHED:
        suites = [SYNTHETIC[job.suite]]
    elif OUTCOMES.is_dir():
        suites = [measured(str(OUTCOMES / agent)) for agent in AGENTS]
    else:
        return {}
    policy, columns = GatePolicy(constraints=job.constraints), {}
    pulls = math.ceil(max(QUICK_PULLS, job.pulls * scale) / len(suites))
    for suite in suites:
        found = simulate(job.table, job.row, suite, policy, job.baseline_trials, pulls)
        columns = {name: columns.get(name, []) + values for name, values in found.items()}
    return {"columns": columns}


def run_script(name: str, *, quick: bool) -> dict:
    options = (UNTIMED | TIMED)[name].split() if quick else []
    command = [sys.executable, REPOSITORY / f"benchmarks/{name}.py", *options]
    if name == "function":
        # Its agents use a framework, which may call home.
        command.insert(0, REPOSITORY / "scripts/loopback-only")
    done = subprocess.run(command, capture_output=True, text=True, timeout=SCRIPT_SECONDS)
    if done.returncode not in (0, MISSED):
        return {"error": done.stdout + done.stderr}
    return {"rows": done.stdout, "log": done.stderr}


def run(job: Simulation | str, raw: Raw, where: str, scale: float) -> bool:
    """Keep the job's output, and say whether it worked. A `scale` of 0 is the quick mode."""
    began, before = time.monotonic(), sum(os.times()[:4])
    try:
        is_script = isinstance(job, str)
        found = run_script(job, quick=not scale) if is_script else run_simulation(job, scale)
    except Exception:
        found = {"error": traceback.format_exc()}
    seconds, cpu = time.monotonic() - began, sum(os.times()[:4]) - before
    raw.path(job).write_text(json.dumps(found | {"where": where, "seconds": seconds, "cpu": cpu}))
    said = found.get("error") or found.get("rows", "")
    print(f"{raw.path(job).stem}: {seconds:.0f} s, {cpu:.0f} s of CPU\n{said}", end="", flush=True)
    return "error" not in found


def collect_seldom() -> None:
    """A simulation makes many small tuples and few cycles, so this saves a tenth of its time."""
    gc.freeze()
    gc.set_threshold(100_000)


def run_all(parts: list[str], raw: Raw, where: str, scale: float) -> bool:
    simulations = {each for part in parts if part in GRIDS for each in GRIDS[part].simulations()}
    shared = [*(part for part in UNTIMED if part in parts), *sorted(simulations, key=str)]
    run_one = partial(run, raw=raw, where=where, scale=scale)
    # The workers are started anew, so that NumPy reads this and keeps to one core in each.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(mp_context=spawn, initializer=collect_seldom) as pool:
        worked = [each.result() for each in as_completed(pool.submit(run_one, e) for e in shared)]
    del os.environ["OPENBLAS_NUM_THREADS"]
    return all([*worked, *(run_one(part) for part in TIMED if part in parts)])


def blocks(raw: Raw) -> dict[str, str]:
    jobs = [*UNTIMED, *TIMED, *(each for grid in GRIDS.values() for each in grid.simulations())]
    places = sorted({found["where"] for job in jobs if (found := raw.read(job))})
    head = "| What | Measured | Limit |\n|---|---|---|"
    return {
        "machine": "\n".join(f"Measured {place}." for place in places),
        "timed": "\n".join([head, *map(raw.rows, TIMED)]),
        "untimed": "\n".join([head, *map(raw.rows, UNTIMED)]),
        **{name: grid.markdown(raw.columns) for name, grid in GRIDS.items()},
    }


def filled(page: str, texts: dict[str, str]) -> str:
    """Each text goes between `<!-- figures: NAME -->` and the next `<!-- end -->`."""

    def fill(block: re.Match) -> str:
        return f"{block[1]}\n{texts[block[2]]}\n{block[3]}" if block[2] in texts else block[0]

    return re.sub(r"(<!-- figures: (\w+) -->).*?(<!-- end -->)", fill, page, flags=re.DOTALL)


def main() -> int:
    known = [*GRIDS, *UNTIMED, *TIMED]
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"by default all of {', '.join(known)}")
    parser.add_argument("--raw", type=Path, default=cache / "passgate-figures", help="a folder")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the simulated samples")
    parser.add_argument("--write", action="store_true", help="run nothing, and only write")
    parser.add_argument(
        "--quick",
        action="store_true",
        help="try the parts at tiny sizes, and write the pages into the folder's `quick`",
    )
    args, began = parser.parse_args(), time.monotonic()
    if unknown := sorted(set(args.parts) - set(known)):
        parser.error(f"there is no part {unknown[0]!r}; the parts are {', '.join(known)}")
    if args.scale <= 0:
        parser.error("--scale must be above 0")
    raw = Raw(args.raw / "quick" if args.quick else args.raw)
    raw.folder.mkdir(parents=True, exist_ok=True)
    worked = args.write or run_all(
        args.parts or known, raw, machine(), 0 if args.quick else args.scale
    )
    texts = blocks(raw)
    for page in (REPOSITORY / name for name in PAGES):
        text = filled(page.read_text(encoding="utf-8"), texts)
        (raw.folder / page.name if args.quick else page).write_text(text, encoding="utf-8")
    print(f"That took {time.monotonic() - began:.0f} s. The raw output is in {raw.folder}.")
    return int(not worked)


if __name__ == "__main__":
    sys.exit(main())
