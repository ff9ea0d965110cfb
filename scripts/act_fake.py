"""Run the workflows under act for every event, against the fake GitHub. Needs act on PATH."""

from acting import Act, expect, main, require, workflows

from support.actions import BROKEN, Hosted, agent, suite
from support.github import TOKEN, FakeGitHub

FORK = "stranger/demo"
MERGE = "refs/pull/1/merge"
CALLER = """
    on: [pull_request, push]
    jobs:
      sharded:
        uses: ./.github/workflows/passgate-sharded.yml
"""
OWN_PROJECT = {
    "uv.toml": 'required-version = "==0.0.1"',
    ".python-version": "2.7",
    "pip.py": "raise SystemExit(1)",
}
"""Each would stop the install, if the checkout had a say in it."""


def scenario(folder):
    with FakeGitHub() as github:
        hosted, act = Hosted(folder, github), Act(folder, github.server_url, github.api_url, TOKEN)

        def run(workflow, trigger, event):
            clone = hosted.checkout(MERGE if trigger == "pull_request" else "main")
            return act.run(clone, workflow, trigger, event)

        files = suite() | workflows() | OWN_PROJECT | {".github/workflows/caller.yml": CALLER}
        pushed = hosted.push_main(files)
        ran = run("passgate-baseline.yml", "push", pushed)
        expect("push to main", ran, "refreshed", green=True, spends=True)

        github.fail("POST|PATCH", 403)
        opened = hosted.push_pull({"notes.txt": "harmless"}, repository=FORK)
        ran = run("passgate.yml", "pull_request", opened)
        expect("pull request, read-only token", ran, "checked", green=True, spends=False)
        github.faults.clear()
        origin = {"head_sha": hosted.pull.head, "head_repository": {"full_name": FORK}}
        finished = origin | {"id": 1, "event": "pull_request", "head_branch": "change"}
        ran = run("passgate-comment.yml", "workflow_run", {"workflow_run": finished})
        expect("workflow_run", ran, "relayed", green=True, spends=False)
        require("Offline check passed" in github.comment(), "the fork has its comment")

        ran = run("passgate.yml", "pull_request", hosted.pull.event("labeled", "live-evals"))
        expect("label", ran, "pass", green=True, spends=True)
        ran = run("passgate.yml", "pull_request", hosted.push_pull(agent(BROKEN)))
        expect("harmful push", ran, "regression", green=False, spends=True)
        require("say-alpha" in github.comment(), "the one comment names a broken task")
        for name in ("run.jsonl", "report.html"):
            require((act.uploads / "passgate-default" / name).exists(), f"{name} is uploaded")
        require((act.uploads / "report-default.html").is_file(), "the page is uploaded alone")
        require("/artifacts/" in github.comment(), "the comment links to the page")

        group = {"head_sha": pushed["after"], "base_sha": pushed["after"]}
        ran = run("passgate.yml", "merge_group", {"merge_group": group})
        expect("merge group", ran, "checked", green=True, spends=False)
        act.variables["STORAGE_FULL"] = "yes"
        ran = run("passgate.yml", "merge_group", {"merge_group": group})
        expect("artifact storage is full", ran, "checked", green=True, spends=False, full=True)
        ran = run("passgate.yml", "pull_request", hosted.push_pull(agent(BROKEN[1:])))
        expect("harmful push, storage full", ran, "regression", green=False, spends=True, full=True)
        require("#artifacts)" in github.comment(), "the comment links to the run")
        act.variables["STORAGE_FULL"] = ""

        ran = run("caller.yml", "pull_request", hosted.push_pull(agent(BROKEN[:3])))
        expect("harmful push, four shards", ran, "regression", green=False, spends=True)
        require("/artifacts/" in github.comment(), "the last job links to its page")
        ran = run("caller.yml", "push", hosted.push_main({"notes.txt": "new"}))
        expect("push to main, four shards", ran, "refreshed", green=True, spends=True)


if __name__ == "__main__":
    main(__doc__, scenario, ["act"])
