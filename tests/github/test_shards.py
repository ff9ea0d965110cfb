"""The sharded workflow's jobs, with a copied folder in place of the artifact store."""

import json
import shutil

import pytest

from support.actions import BROKEN, agent, config, suite
from support.gating import LIVE
from support.promptfoo import CONFIG, case


def run_shards(hosted, event, numbers, of):
    artifacts = hosted.folder / "artifacts"
    shards = [hosted.ci(event, "--shard", f"{number}/{of}") for number in numbers]
    for shard in shards:
        assert shard.code == 0, shard.log
        shutil.copytree(shard.folder, artifacts / shard.outputs["artifact"])
    return [shard.spent for shard in shards], hosted.ci(event, "--artifacts", artifacts)


def test_shards_give_the_figures_of_one_run_and_one_sticky_verdict(measured, github):
    event = measured.push_pull(agent(BROKEN), labels=[LIVE])
    _, last = run_shards(measured, event, [], 2)
    assert (last.code, last.spent, "no shard left" in last.summary) == (3, 0, True)
    spent, last = run_shards(measured, event, [1], 2)
    assert (spent, last.code, "missing shards: 2/2" in last.summary) == ([24], 2, True)

    spent, last = run_shards(measured, event, [2], 2)
    assert (spent, last.code, "say-alpha" in github.comment()) == ([24], 1, True)
    report = json.loads((last.folder / "report.json").read_text())
    assert (report["difference"], report["broken_tasks"]) == (-0.5, [f"say-{e}" for e in BROKEN])
    assert [report["candidate"][key] for key in ("passed", "failed", "errors")] == [24, 24, 0]

    written = github.writes()
    again = measured.ci(event, "--shard", "1/2")
    assert (again.code, again.spent, github.writes()) == (0, 0, written)


def test_shards_spend_nothing_without_a_baseline(hosted):
    hosted.push_main(suite())
    spent, last = run_shards(hosted, hosted.push_pull({"a": "b"}, labels=[LIVE]), [1], 2)
    assert (spent, last.spent, last.outputs["verdict"]) == ([0], 0, "no-baseline")


@pytest.mark.parametrize("sharded", ["baseline", "gate"])
def test_held_out_prompts_that_change_places_are_followed(hosted, sharded):
    def files(*prompts):
        tests = [case(f"t{n}", description=f"t{n}") for n in range(4)]
        tasks = {"tasks/a.yaml": [{"from": CONFIG, "split": "holdout"}]}
        return config() | agent() | tasks | {CONFIG: {"prompts": prompts, "tests": tests}}

    def job(kind, event):
        if kind != sharded:
            return hosted.ci(event)
        last = run_shards(hosted, event, [1], 1)[1]
        (uploaded,) = hosted.folder.glob("artifacts/*/*.jsonl")
        assert '"wording":[' not in uploaded.read_text()
        return last

    good, bad = "ok {{q}}", "no {{q}}"
    assert job("baseline", hosted.push_main(files(good, bad))).code == 0
    ran = job("gate", hosted.push_pull(files(bad, good), labels=[LIVE]))
    report = json.loads((ran.folder / "report.json").read_text())
    assert (report["verdict"], {each["difference"] for each in report["tasks"]}) == ("pass", {0})
