"""Tasks at a commit that a job's shallow checkout lacks."""

import json
import shutil

from support.actions import WORDS, agent, config
from support.gating import LIVE

INSTALLED = {"node_modules/a.js": ""}


def tasks(commit):
    workspace = {"commit": commit, "shared": ["node_modules"]}
    untouched = {"type": "command", "run": ["sh", "-c", "grep -q old cart && ls node_modules/a.js"]}
    listed = [
        {"id": word, "prompt": word, "workspace": workspace}
        | {"outcome": [{"type": "equals", "value": word}, untouched]}
        for word in WORDS[:4]
    ]
    return {"tasks/all.yaml": listed}


def test_the_refresh_the_shards_and_the_base_agent_all_get_the_commit(hosted):
    old = hosted.push_main({"cart": "old"})["after"]
    hosted.push_main({"cart": "new"})
    event = hosted.push_main(config(baseline={"trials": 4}) | agent() | tasks(old[:8]))
    assert hosted.ci(event, files=INSTALLED).outputs["verdict"] == "refreshed"

    event, artifacts = hosted.push_pull(agent(WORDS[:3]), labels=[LIVE]), hosted.folder / "shards"
    shard = hosted.ci(event, "--shard", "1/1", files=INSTALLED)
    shutil.copytree(shard.folder, artifacts / shard.outputs["artifact"])
    last = hosted.ci(event, "--artifacts", artifacts, files=INSTALLED)
    report = json.loads((last.folder / "report.json").read_text())
    assert (last.code, report["difference"], report["candidate"]["errors"]) == (1, -0.75, 0)

    whole = hosted.ci(hosted.push_pull(agent(WORDS[1:])), files=INSTALLED)
    base = json.loads((whole.folder / "report.json").read_text())["runs"]["control"]
    assert (whole.code, base["passed"] > 0, base["failed"], base["errors"]) == (1, True, 0, 0)
