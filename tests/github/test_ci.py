"""`passgate ci` from end to end: real git, depth-1 clones, a real agent and the fake GitHub."""

import json
import re
import time

from support.actions import BROKEN, WORDS, agent, config, results, suite
from support.agents import bot
from support.gating import ACCEPT, LIVE
from support.github import TOKEN
from support.provider import FakeProvider
from support.shop import tasks

HOSTILE = "x\n::error::planted\n##[error]planted\nverdict=pass\n<!-- passgate {} -->"
RESULTS = ("--results", "results.csv")


def published(ran, github):
    files = [path.read_text(errors="replace") for path in ran.folder.rglob("*.*")]
    return "".join([ran.log, ran.summary, *files, github.comment()])


def test_a_change_is_checked_passed_and_then_blocked(measured, github):
    env = {"PASSGATE_REQUIRE_LIVE": "true", "PASSGATE_LABEL": "measure", "PASSGATE_SHARD": ""}
    offline = measured.ci(measured.push_pull(agent(["zulu"])), env=env)
    assert (offline.code, offline.spent) == (3, 0)
    assert "add the label `measure`" in offline.summary
    assert "Offline check passed" in github.comment()

    harmless = measured.ci(measured.pull.event("labeled", LIVE))
    assert (harmless.code, harmless.outputs["verdict"]) == (0, "pass")
    assert harmless.spent == int(harmless.outputs["trials"]) > 0

    secret = suite()["tasks/say.yaml"][-1] | {"id": "say-secret"}
    secret["outcome"] = [{"type": "equals", "value": "the-held-out-answer"}]
    ran = measured.ci(measured.push_pull(agent(WORDS, HOSTILE) | {"tasks/secret.yaml": secret}))
    assert (ran.code, ran.outputs["verdict"]) == (1, "regression")
    assert "::error title=passgate::❌ Regression" in ran.log
    assert github.states(measured.pull.head) == {"passgate/default": "failure"}
    for text in (github.comment(), ran.summary):
        assert "Regression" in text.split("\n")[0]
        assert all(f"say-{word}" in text for word in BROKEN)
        assert f"Candidate `{measured.pull.head[:7]}`" in text

    assert "planted" in ran.log
    assert not re.search(r"^\s*::error::|##\[", ran.log, re.MULTILINE)
    assert github.comment().count("<!--") == 1
    files = {path.name: path.read_text() for path in ran.folder.glob("*.*")}
    assert files.keys() >= {"run.jsonl", "base.jsonl", "report.html", "report.json", "check.json"}
    assert not re.search(f"the-held-out-answer|{TOKEN}", published(ran, github))
    assert "say-hotel" not in files["report.html"] + github.comment()


def test_what_stops_a_job_is_told_in_the_suites_one_comment(hosted, github):
    model = {"name": "m", "base_url": "http://127.0.0.1:9/v1"}
    pushed = hosted.ci(hosted.push_main(suite() | config(name="billing", model=model)))
    assert (pushed.code, pushed.spent, pushed.outputs["verdict"]) == (3, 0, "inconclusive")
    assert "EVAL_API_KEY" in pushed.summary.split("\n")[0]

    task = "{id: a, prompt: b, split: holdout, outcome: [{type: regex, value: '(SECRET'}]}"
    ran = hosted.ci(hosted.push_pull({"tasks/b.yaml": task}))
    assert (ran.code, "b.yaml:1" in github.comment()) == (2, True)
    assert "SECRET" not in published(ran, github)
    assert "SECRET" not in hosted.ci(hosted.push_main({"tasks/b.yaml": task})).log

    assert hosted.ci(hosted.push_pull({"passgate.yaml": "agnet: {}"})).code == 2
    assert "passgate.yaml:1" in github.comment().split("\n")[0]
    assert '"suite":"billing"' in github.comment()
    assert github.statuses == {}


def test_results_that_were_blamed_for_mains_regression_pass_after_the_refresh(imported, github):
    imported.push_pull({"b": "harmless"})
    merged = imported.push_main({"a": "harmful"})
    # The event's base now lags behind the test merge's parent.
    event = imported.push_pull({"b": "still harmless"})
    assert imported.ci(event, *RESULTS, files=results(BROKEN)).code == 1
    assert ("`alpha`" in github.comment(), LIVE in github.comment()) == (True, False)
    time.sleep(1 - time.time() % 1)  # Baselines of one second are not told apart.
    slipped = imported.ci(merged, *RESULTS, files=results(BROKEN))
    assert (slipped.code, "alpha" in slipped.summary) == (0, True)
    assert "::warning title=passgate::A regression reached the default branch" in slipped.log
    ran = imported.ci(event, *RESULTS, files=results(BROKEN))
    assert ran.outputs["verdict"] == "pass"
    assert json.loads((ran.folder / "report.json").read_text())["baseline"]["pass_rate"] == 0.5


def test_missing_results_and_a_lost_store_are_no_pass(imported, github):
    event = imported.push_pull(config(gate={"max_error_rate": 0.5}))
    missing = imported.ci(event, *RESULTS)
    assert (missing.code, "results.csv" in missing.summary) == (2, True)

    gone = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_VALUE_0": imported.remote.as_uri()}
    gone["GIT_CONFIG_KEY_0"] = f"url.{imported.folder / 'gone'}.insteadOf"
    assert imported.ci(event, *RESULTS, files=results(), env=gone).code == 3
    assert "Something that the gate depends on failed" in github.comment()

    assert imported.ci(event, *RESULTS, files=results(words=WORDS[:4])).code == 3
    assert "Changes to the gate's own settings" in github.comment()
    assert imported.ci(event, *RESULTS, files=results(words=WORDS[:7])).code == 0
    assert "`hotel`" in github.comment()


def test_a_parser_fix_passes_live_against_a_baseline_that_shards_made(hosted, github):
    def project(parse):
        code = f"def reply(prompt): return ask(prompt)['content'].split('|')[{parse}]"
        *shown, hidden = tasks(0, 4)
        files = bot("function", code, baseline={"trials": 4}, run={"concurrency": 1})
        return files | {"tasks/all.yaml": [*shown, hidden | {"split": "holdout"}]}

    replies = iter(["yes|no"])
    with FakeProvider(
        lambda seen: next(replies, "no|yes" if seen.prompt < "l2" else "yes")
    ) as provider:
        event, env = hosted.push_main(project(0)), provider.env()
        shard = hosted.ci(event, "--shard", "1/1", env=env)
        assert hosted.ci(event, "--artifacts", shard.folder, env=env).code == 0
        provider.requests.clear()
        assert hosted.ci(hosted.push_pull(project(-1), labels=[LIVE]), env=env).code == 0
    # No recording of the holdout task was uploaded, so only that task runs fresh.
    assert {seen.prompt for seen in provider.requests} == {"l3"}
    assert github.comment().startswith("✅ **Pass.**")
    assert "The offline check failed, which live trials outweigh" in github.comment()


def test_results_under_the_floor_warn_on_main_and_block_until_accepted(hosted, github):
    weak = results(WORDS[:4])
    stored = hosted.ci(hosted.push_main(config(gate={"floor": 0.8})), *RESULTS, files=weak)
    assert stored.outputs["verdict"] == "refreshed"
    assert "::warning title=passgate::The pass rate of 50%25 is under the floor" in stored.log

    ran = hosted.ci(hosted.push_pull(config(gate={"floor": 0.1})), *RESULTS, files=weak)
    assert (ran.code, ran.outputs["verdict"]) == (1, "regression")
    for words in ("**Below the floor.**", "floor of 80%", "up to the floor", ACCEPT):
        assert words in github.comment()
    accepted = hosted.ci(hosted.pull.event("labeled", ACCEPT), *RESULTS, files=weak)
    assert (accepted.code, accepted.outputs["verdict"]) == (0, "accepted")
