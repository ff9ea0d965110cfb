"""The agents in examples/sdk, written with the official SDKs."""

import re
import shutil

import pytest

from passgate.suite.documents import YamlFile
from support.projects import REPOSITORY
from support.provider import FakeProvider, call

STREAMED = ["chat-streamed", "responses-streamed", "anthropic-streamed"]
AZURE = "/azure/openai/deployments/your-model/chat/completions?api-version=2024-10-21"
GEMINI = "/gemini/v1/models/your-model:generateContent"
CLIENTS = {
    "two": {
        ("/openai/chat/completions", "authorization", "Bearer key-of-openai-0123"),
        ("/anthropic/v1/messages", "x-api-key", "key-of-anthropic-0123"),
    },
    "gemini": {(GEMINI, "x-goog-api-key", "key-of-gemini-0123")},
    "azure": {(AZURE, "api-key", "key-of-azure-0123")},
}


@pytest.mark.parametrize("variant", [None, "responses", "anthropic", *STREAMED])
@pytest.mark.long
def test_an_sdk_agent_passes_against_its_script(scratch, variant):
    shutil.copytree(REPOSITORY / "examples/sdk", scratch.root, dirs_exist_ok=True)
    chosen = ["--variant", variant] if variant else []
    scratch.passgate("run", *chosen, "--out", "run.jsonl", expect=0)
    (trial,) = scratch.trials("run.jsonl")
    assert trial["status"] == "pass", trial
    assert trial["evidence"]["tools"][0]["result"] == {"order": "A7", "status": "shipped"}


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.long
def test_an_official_client_reaches_its_own_provider_with_its_own_key(scratch, client, streamed):
    shutil.copytree(REPOSITORY / "examples/sdk", scratch.root, dirs_exist_ok=True)
    config = YamlFile(scratch.root / "providers.yaml").data
    keys = {f"EVAL_{name.upper()}_KEY": f"key-of-{name}-0123" for name in config["providers"]}
    variant = f"{client}-streamed" if streamed else client
    chosen = ["--variant", variant] if variant in config["variants"] else []

    def reply(seen):
        asks = seen.body.get("tools") and not seen.results
        return call("find_order", order="A7") if asks else "shipped"

    with FakeProvider(reply) as provider:
        for name, entry in config["providers"].items():
            entry["base_url"] = f"{provider.root}/{name}"
        scratch.write({"passgate.yaml": config})
        found = scratch.json("doctor", "--live", *chosen, env=keys, expect=0)
    assert (found["trial"]["status"], found["replays"]) == ("pass", True)
    # A Chat stream gives its usage only if the agent asks, and its request is not altered.
    assert (found["trial"]["usage"] is None) is (streamed and client != "gemini")
    assert {bool(seen.streamed) for seen in provider.requests} == {streamed}
    assert "sk-passgate" not in str(provider.requests)
    names = ("authorization", "x-api-key", "api-key", "x-goog-api-key")
    sent = {
        (re.sub(r"beta|\?alt=sse", "", seen.path.replace("streamG", "g")), name, seen.headers[name])
        for seen in provider.requests
        for name in names
        if name in seen.headers
    }
    assert sent == CLIENTS[client]
