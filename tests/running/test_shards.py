import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from passgate.errors import UsageError
from passgate.importers import ImportOptions
from passgate.records import Plan, Shard
from passgate.storage.runfile import Output
from passgate.workflows.results import write_results
from support.agents import run_suite
from support.echo import Echo, names
from support.projects import Scratch

SHARDS = [f"{number}.jsonl" for number in (1, 2, 3, 4)]


@given(st.integers(0, 12), st.integers(1, 6), st.integers(1, 9))
def test_shards_are_an_even_partition(tasks, trials, count):
    plan = Plan(tasks=names(tasks), trials=trials)
    parts = [
        plan.model_copy(update={"shard": Shard(number=number + 1, of=count)}).slots()
        for number in range(count)
    ]
    assert sorted(slot for part in parts for slot in part) == sorted(plan.slots())
    assert max(map(len, parts)) - min(map(len, parts)) <= 1


@pytest.fixture(scope="module")
def sharded(tmp_path_factory):
    scratch = Scratch(tmp_path_factory.mktemp("shards") / "project")
    scratch.root.mkdir()
    Echo(scratch, tasks=5).break_code("t1", "t3")
    for number, name in enumerate(SHARDS, start=1):
        words = ("run", "--live", "--trials", 3, "--shard", f"{number}/4", "--out", name)
        scratch.passgate(*words, expect=0)
    run_suite(scratch, trials=3, output=Output(scratch.root / "whole.jsonl"))
    return scratch


def merge(scratch, *names):
    files = [scratch.root / name for name in names]
    write_results(files, ImportOptions(), scratch.root / "joined.jsonl", overwrite=True)


def refusal(scratch, *names):
    with pytest.raises(UsageError) as raised:
        merge(scratch, *names)
    return str(raised.value).replace(f"{scratch.root}/", "")


def test_four_shards_merged_give_the_figures_of_one_run_and_one_gives_no_verdict(sharded):
    sharded.passgate("merge", *reversed(SHARDS), "--out", "merged.jsonl", expect=0)
    result = sharded.json("compare", "whole.jsonl", "merged.jsonl")
    for field in ("passed", "failed", "errors", "pass_rate", "pass_at_k", "pass_hat_k", "interval"):
        assert result["candidate"][field] == result["baseline"][field]
    assert (result["candidate"]["passed"], result["candidate"]["failed"]) == (9, 6)
    assert sharded.json("compare", "whole.jsonl", "1.jsonl")["verdict"] == "inconclusive"


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (SHARDS[:1], "missing shards: 2/4, 3/4, 4/4"),
        ([*SHARDS, "2.jsonl"], "shard 2/4 is repeated"),
        (["whole.jsonl", *SHARDS], "whole.jsonl: is not a shard"),
    ],
)
def test_missing_and_repeated_shards_are_refused(sharded, files, message):
    assert message in refusal(sharded, *files)
    assert not (sharded.root / "joined.jsonl").exists()


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda header: header["fingerprints"].update(agent="x"), "another agent"),
        (lambda header: header["fingerprints"].update(suite="x"), "another suite"),
        (lambda header: header.update(source="scripted"), "another source"),
        (lambda header: header.update(commit="abc"), "another commit"),
        (lambda header: header["plan"].update(trials=4), "another plan"),
    ],
)
def test_a_mismatched_shard_is_refused(sharded, edit, message):
    first, rest = (sharded.root / "4.jsonl").read_text().split("\n", 1)
    edit(header := json.loads(first))
    (sharded.root / "odd.jsonl").write_text(f"{json.dumps(header)}\n{rest}")
    said = refusal(sharded, *SHARDS[:3], "odd.jsonl")
    assert f"odd.jsonl: does not match 1.jsonl: it has {message}" in said


def test_tables_are_pooled_as_further_trials(scratch):
    scratch.write({"a.csv": "task,outcome\nx,pass\n", "b.csv": "task,outcome\nx,fail\ny,pass\n"})
    merge(scratch, "a.csv", "b.csv")
    assert [
        (each["task"], each["trial"], each["status"]) for each in scratch.trials("joined.jsonl")
    ] == [
        ("x", 0, "pass"),
        ("x", 1, "fail"),
        ("y", 0, "pass"),
    ]
    assert "twice" in refusal(scratch, "a.csv", "a.csv")
