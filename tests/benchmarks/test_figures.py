"""The benchmarks still run on today's source, and the tables say what they measured."""

import importlib
import re
import subprocess
import sys

import pytest
from scipy.stats import binomtest

from support.projects import REPOSITORY


@pytest.fixture
def module(monkeypatch):
    monkeypatch.syspath_prepend(REPOSITORY / "benchmarks")
    return importlib.import_module


@pytest.mark.parametrize("blocked", [0, 3, 150, 300])
def test_a_share_has_the_longer_arm_of_its_interval(module, blocked):
    shown = module("figure_tables").share([1] * blocked + [0] * (300 - blocked), 1)
    rate, arm = map(float, shown.removesuffix("%").split("±"))
    low, high = binomtest(blocked, 300).proportion_ci(method="wilson")
    assert rate == blocked / 3
    assert arm == pytest.approx(max(100 * high - rate, rate - 100 * low), rel=0.1)


def test_blocks_that_cluster_in_one_history_widen_the_margin(module):
    share = module("figure_tables").share
    assert (share([0.1] * 10, 10), share([1] + [0] * 9, 10)) == ("10±7%", "10±23%")


def test_a_median_over_its_limit_shows_as_missed(module, capsys):
    harness = module("harness")
    table = harness.Table()
    table.add("Met", [4, 5, 9], "ms", 5)
    assert table.exit_code == 0
    table.add("Over", [1.15], "times", 1.1)
    assert table.exit_code == harness.MISSED
    assert capsys.readouterr().out.splitlines() == [
        "| Met | 5 ms (4\N{EN DASH}9, n=3) | 5 |",
        "| Over | 1.15 times | 1.1, **missed** |",
    ]


def test_a_part_that_fails_leaves_no_earlier_figure(module, tmp_path, monkeypatch):
    figures = module("figures")
    raw = figures.Raw(tmp_path)
    raw.path("tables").write_text('{"rows": "| Earlier | 1 | |"}')
    monkeypatch.setitem(figures.TIMED, "tables", "--rows many")
    assert not figures.run("tables", raw, "here", 0)
    assert raw.rows("tables") == "| `tables.py` | **failed** | |"


def test_every_table_has_its_place_and_every_cell_its_case(module, tmp_path):
    figures = module("figures")
    pages = "".join((REPOSITORY / page).read_text() for page in figures.PAGES)
    places = re.findall(r"<!-- figures: (\w+) -->", pages)
    assert sorted(places) == sorted([*figures.blocks(figures.Raw(tmp_path)), "outside"])
    for grid in figures.GRIDS.values():
        assert all(e.row in module("gate").TABLES[e.table][1] for e in grid.simulations())


@pytest.mark.long
@pytest.mark.parametrize(
    "parts", ["rules month troubles added decline", "store soak", "slots speed reuse gateway check"]
)
def test_the_quick_mode_measures_each_part(module, tmp_path, parts):
    command = [REPOSITORY / "benchmarks/figures.py", "--quick", "--raw", tmp_path, *parts.split()]
    done = subprocess.run([sys.executable, *command], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    figures = module("figures")
    raw, page = figures.Raw(tmp_path / "quick"), (tmp_path / "quick/figures.md").read_text()
    for part in parts.split():
        text = figures.blocks(raw)[part] if part in figures.GRIDS else raw.rows(part)
        assert text in page
        assert "not measured" not in text
