"""Take a prompt change from its label to its merge under act, and count what each job pays.

It uses the fake GitHub and a fake provider, and needs act on PATH.
"""

import sys

from acting import Act, main, require, workflows

from support.actions import Hosted
from support.github import TOKEN, FakeGitHub
from support.provider import FakeProvider
from support.pushes import COMMENT, HARM, PROMPT, TOOL, careless, shop_files, starts
from support.shop import model


def scenario(folder):
    with FakeGitHub() as github, FakeProvider(careless()) as provider:
        hosted, act = Hosted(folder, github), Act(folder, github.server_url, github.api_url, TOKEN)
        act.settings = provider.env()

        def job(step, event, verdict):
            """It gives the requests that the job paid for."""
            is_pull = "pull_request" in event
            provider.requests.clear()
            clone = hosted.checkout("refs/pull/1/merge" if is_pull else "main")
            how = ("passgate.yml", "pull_request") if is_pull else ("passgate-baseline.yml", "push")
            ran = act.run(clone, *how, event)
            if ran.outputs.get("verdict") != verdict:
                sys.exit(f"{ran.log}\n{step}: expected {verdict}")
            head = hosted.pull.head if is_pull else event["after"]
            github.add_artifact(act.uploads / "passgate-default", head, len(github.zips))
            print(f"{step:<28} {verdict:<11} {len(provider.requests)} requests", flush=True)
            return list(provider.requests)

        job("first baseline", hosted.push_main(shop_files() | workflows("--gateway")), "refreshed")
        job(
            "harmful prompt",
            hosted.push_pull(shop_files(HARM), labels=["live-evals"]),
            "regression",
        )
        provider.replies = [model]
        paid = job("empty commit", hosted.push_pull({}), "regression")
        paid += job("comment", hosted.push_pull(shop_files(HARM, COMMENT)), "regression")
        paid += job("main moves", hosted.push_main({"helper.py": "# A comment."}), "refreshed")
        paid += job("rebase", hosted.rebase(), "regression")
        require(not paid, "a block stands for nothing")

        gated = starts(job("harmless prompt", hosted.push_pull(shop_files(PROMPT)), "pass"))
        paid = job("README", hosted.push_pull({"README.md": "Hello."}), "pass")
        paid += job("comment", hosted.push_pull(shop_files(PROMPT, COMMENT)), "pass")
        require(not paid, "a pass stands for nothing")
        paid = job("one tool", hosted.push_pull(shop_files(PROMPT, COMMENT, TOOL)), "pass")
        require({len(seen.results) for seen in paid} == {2}, "only the tool's result goes live")
        paid = job("merge", hosted.merge(), "refreshed")
        require(starts(paid) == 6 * 4 - gated, "the merge pays for the rounds that are lacking")


if __name__ == "__main__":
    main(__doc__, scenario, ["act"])
