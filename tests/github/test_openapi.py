"""The fake's replies and passgate's requests, against GitHub's OpenAPI description.

Opt in by setting GITHUB_OPENAPI to `generated/api.github.com.json` from the npm package
@octokit/openapi, which is too large to keep here.
"""

import json
import os
import re
from pathlib import Path

import pytest
from jsonschema import Draft4Validator

from support.gating import LIVE
from support.github import REPOSITORY

pytestmark = pytest.mark.skipif("GITHUB_OPENAPI" not in os.environ, reason="no GITHUB_OPENAPI")

# The fake gives only the fields of these that bear on a gate. Those it gives are still checked.
PARTIAL = ("pull-request", "pull-request-simple", "repository")


def with_nulls(node):
    """OpenAPI 3.0 says `nullable` where JSON Schema lists the type null."""
    if node.get("nullable") is True:
        return {"anyOf": [{"type": "null"}, node | {"nullable": False}]}
    return node


def relax(node):
    if isinstance(node, dict):
        node.pop("required", None)
    for child in node.values() if isinstance(node, dict) else node:
        if isinstance(child, dict | list):
            relax(child)


@pytest.fixture(scope="module")
def spec():
    spec = json.loads(Path(os.environ["GITHUB_OPENAPI"]).read_bytes(), object_hook=with_nulls)
    for name in PARTIAL:
        relax(spec["components"]["schemas"][name])
    return spec


def operation(spec, exchange):
    (found,) = [
        (template, methods[exchange.method.lower()])
        for template, methods in spec["paths"].items()
        if re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", template), exchange.path)
        and exchange.method.lower() in methods
    ]
    return found


def validate(spec, described, value):
    if "$ref" in described:
        described = spec["components"]["responses"][described["$ref"].rpartition("/")[2]]
    schema = described["content"]["application/json"]["schema"]
    Draft4Validator(schema | {"components": spec["components"]}).validate(value)


def test_every_exchange_is_as_github_describes_it(spec, player, github, tmp_path):
    player.label(LIVE, "regression")
    player.unlabel(LIVE)
    player.push()
    player.forge().open_pull_requests(REPOSITORY.partition("/")[0], "change")
    github.merged["abc"] = player.pull
    github.add_artifact(tmp_path, "a" * 40, 1)
    assert player.forge().pull_requests_of("abc")
    assert list(player.forge().artifacts(tmp_path.name))
    seen = set()
    for exchange in github.exchanges:
        if exchange.path != "/graphql":
            template, described = operation(spec, exchange)
            seen.add((exchange.method, template))
            validate(spec, described["responses"][str(exchange.status)], exchange.reply)
            if exchange.body:
                validate(spec, described["requestBody"], exchange.body)
    assert len(seen) == 11
