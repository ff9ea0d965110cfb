"""The sharded workflow's jobs, with a copied folder in place of the artifact store."""

import json
import shutil

from support.actions import BROKEN, agent, suite
from support.gating import LIVE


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
