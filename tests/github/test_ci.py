"""`passgate ci` from end to end: real git, depth-1 clones, a real agent and the fake GitHub."""

import json
import re

import pytest

from support.actions import BROKEN, WORDS, agent, config, push_event, suite
from support.gating import LIVE
from support.github import TOKEN

NEEDS_A_KEY = config(model={"name": "m", "base_url": "http://127.0.0.1:9/v1"})


def test_refresh_check_pass_and_regression(hosted, github):
    refreshed = hosted.ci(hosted.push_main(suite()), process=True)
    assert (refreshed.code, refreshed.spent, refreshed.outputs["verdict"]) == (0, 48, "refreshed")
    assert hosted.work.git("ls-remote", "origin", "passgate-baseline")

    offline = hosted.ci(hosted.push_pull({"notes.txt": "harmless"}))
    assert (offline.code, offline.spent, offline.outputs["verdict"]) == (0, 0, "checked")
    assert "Offline check passed" in github.comment()

    harmless = hosted.ci(hosted.pull.event("labeled", LIVE))
    assert (harmless.code, harmless.outputs["verdict"]) == (0, "pass")
    assert harmless.spent == int(harmless.outputs["trials"]) > 0

    harmful = hosted.ci(hosted.push_pull(agent(BROKEN)), process=True)
    assert (harmful.code, harmful.outputs["verdict"]) == (1, "regression")
    assert "::error title=passgate::❌ Regression" in harmful.log
    assert github.states(hosted.pull.head) == {"passgate/default": "failure"}
    for text in (github.comment(), harmful.summary):
        assert "Regression" in text.split("\n")[0]
        assert all(f"say-{word}" in text for word in BROKEN)
        assert f"Candidate `{hosted.pull.head[:7]}`" in text

    again = hosted.ci(hosted.pull.event("unlabeled", LIVE))
    assert (again.code, again.spent) == (1, 0)
    assert all(paragraph in github.comment() for paragraph in harmful.summary.strip().split("\n\n"))


def test_what_agents_say_is_inert_and_holdout_details_stay_out(measured, github):
    hostile = "x\n::error::planted\n##[error]planted\nverdict=pass\n<!-- passgate {} -->"
    secret = {"tasks/secret.yaml": {**suite()["tasks/say.yaml"][-1], "id": "say-secret"}}
    secret["tasks/secret.yaml"]["outcome"] = [{"type": "equals", "value": "the-held-out-answer"}]
    ran = measured.ci(measured.push_pull(agent(WORDS, hostile) | secret, labels=[LIVE]))
    assert (ran.code, ran.outputs["verdict"]) == (1, "regression")
    assert "planted" in ran.log
    assert not re.search(r"^\s*::error::|##\[", ran.log, re.MULTILINE)
    assert github.comment().count("<!--") == 1
    files = {path.name: path.read_text() for path in ran.folder.iterdir()}
    assert files.keys() >= {"run.jsonl", "base.jsonl", "report.html", "report.json", "check.json"}
    for text in (*files.values(), github.comment(), ran.log):
        assert "the-held-out-answer" not in text
        assert TOKEN not in text
    assert "say-hotel" not in files["report.html"] + github.comment()


def test_with_a_read_only_token_the_exit_code_follows_the_gate(measured, github):
    github.fail("POST|PATCH", 403)
    ran = measured.ci(measured.push_pull(agent(BROKEN), labels=[LIVE]))
    assert (ran.code, github.comments) == (1, {})
    assert "say-alpha" in ran.summary
    assert "::warning title=passgate::This verdict is recorded nowhere" in ran.log


def test_the_base_is_the_test_merges_parent_when_the_events_base_lags(measured):
    measured.push_pull({"notes.txt": "harmless"}, labels=[LIVE])
    slipped = measured.ci(measured.push_main(agent(BROKEN)))
    assert slipped.code == 0
    assert "::warning title=passgate::A regression reached the default branch" in slipped.log
    assert "say-alpha" in slipped.summary
    ran = measured.ci(measured.push_pull({"notes.txt": "still harmless"}))
    assert ran.outputs["verdict"] == "pass"
    report = json.loads((ran.folder / "report.json").read_text())
    assert report["baseline"]["pass_rate"] == 0.5


def test_a_live_verdict_is_required_only_when_watched_files_change(measured):
    env = {"PASSGATE_REQUIRE_LIVE": "true", "PASSGATE_LABEL": "measure", "PASSGATE_SHARD": ""}
    assert measured.ci(measured.push_pull({"docs/a.md": "words"}), env=env).code == 0
    ran = measured.ci(measured.push_pull(agent(["zulu"])), env=env)
    assert (ran.code, ran.spent) == (3, 0)
    assert "add the label `measure`" in ran.summary


def test_the_first_pull_request_has_no_baseline_and_a_lost_store_is_an_error(hosted, github):
    hosted.push_main(suite())
    first = hosted.ci(hosted.push_pull({"notes.txt": "first"}, labels=[LIVE]))
    assert (first.code, first.outputs["verdict"]) == (0, "no-baseline")
    gone = f"url.{hosted.folder / 'gone'}.insteadOf"
    env = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": gone}
    env["GIT_CONFIG_VALUE_0"] = hosted.remote.as_uri()
    lost = hosted.ci(hosted.pull.event("reopened"), env=env)
    assert (lost.code, lost.spent) == (3, 0)
    assert "Inconclusive" in github.comment().split("\n")[0]


def test_a_missing_key_explains_itself(hosted, github):
    pushed = hosted.ci(hosted.push_main(suite() | NEEDS_A_KEY))
    labelled = hosted.ci(hosted.push_pull({"notes.txt": "x"}, labels=[LIVE]))
    for ran in (pushed, labelled):
        assert (ran.code, ran.spent, ran.outputs["verdict"]) == (3, 0, "inconclusive")
        assert "EVAL_API_KEY" in ran.summary.split("\n")[0]
    assert "forks" in github.comment()
    assert github.statuses == {}


def test_a_broken_config_is_reported_in_the_suites_one_comment(hosted, github):
    hosted.push_main(suite() | config(name="billing"))
    assert hosted.ci(hosted.push_pull({"passgate.yaml": "agnet: {}"})).code == 2
    assert "passgate.yaml:1" in github.comment().split("\n")[0]
    assert hosted.ci(hosted.push_pull(config(name="billing"))).code == 0
    assert hosted.ci(hosted.push_pull({"passgate.yaml": "["})).code == 2
    assert '"suite":"billing"' in github.comment()


def test_a_failed_offline_check_exits_1_and_spends_nothing(measured, github):
    task = suite()["tasks/say.yaml"][0] | {"id": "lax"}
    task["samples"] = [{"name": "wrong", "response": "alpha", "expect": {"passed": False}}]
    ran = measured.ci(measured.push_pull({"tasks/lax.yaml": task}, labels=[LIVE]))
    assert (ran.code, ran.spent, ran.outputs["verdict"]) == (1, 0, "check-failed")
    assert "Offline check failed" in github.comment().split("\n")[0]


def test_a_merge_group_writes_no_comment_and_no_baseline(hosted, github):
    commit = hosted.push_main(suite())["after"]
    event = {"merge_group": {"head_sha": commit, "base_sha": commit}}
    assert hosted.ci(event, trigger="merge_group").outputs["verdict"] == "checked"
    assert github.writes() == []
    assert not hosted.work.git("ls-remote", "origin", "passgate-baseline")


def test_results_of_an_earlier_step_are_stored_and_gated(hosted, github):
    def results(broken):
        rows = [f"{word},{'fail' if word in broken else 'pass'}" for word in WORDS * 6]
        return {"results.csv": "\n".join(["task,outcome", *rows])}

    flags = ("--results", "results.csv")
    assert hosted.ci(hosted.push_main({"a": "no config"}), *flags, files=results([])).code == 0
    event = hosted.push_pull({"a": "changed"})
    missing = hosted.ci(event, *flags)
    assert (missing.code, "results.csv" in missing.summary) == (2, True)
    assert hosted.ci(event, *flags, files=results(BROKEN)).code == 1
    assert hosted.ci(event, *flags, files=results([])).code == 1
    assert "`alpha`" in github.comment()
    assert LIVE not in github.comment()


@pytest.mark.parametrize(("kept", "cap", "code"), [(7, 0.1, 0), (4, 0.1, 3), (4, 0.5, 3)])
def test_results_that_lack_many_tasks_are_no_pass(hosted, github, kept, cap, code):
    def results(words):
        return {"results.csv": "task,outcome\n" + "".join(f"{word},pass\n" for word in words * 6)}

    flags = ("--results", "results.csv")
    hosted.ci(hosted.push_main(config()), *flags, files=results(WORDS))
    event = hosted.push_pull(config(gate={"max_error_rate": cap}))
    assert hosted.ci(event, *flags, files=results(WORDS[:kept])).code == code
    assert "`hotel`" in github.comment()
    assert ("Changes to the gate's own settings" in github.comment()) == (cap != 0.1)


@pytest.mark.parametrize(
    ("trigger", "event", "code", "words"),
    [
        ("push", push_event("a" * 40, "refs/heads/topic"), 0, "only the default branch"),
        ("push", push_event("a" * 40, "refs/tags/main"), 0, "only the default branch"),
        ("pull_request", {"action": "closed"}, 0, "closed"),
        ("pull_request", {}, 2, "no pull_request event"),
        ("pull_request_target", {}, 2, "secrets"),
        ("issue_comment", {}, 2, "does not run on issue_comment"),
    ],
)
def test_other_events_run_nothing(hosted, github, trigger, event, code, words):
    hosted.push_main(suite())
    ran = hosted.ci(event, trigger=trigger)
    assert (ran.code, ran.spent, github.exchanges) == (code, 0, [])
    assert words in ran.summary


def test_outside_a_job_it_says_what_to_use(scratch):
    assert "GITHUB_EVENT_NAME is not set" in scratch.passgate("ci", expect=2).stderr
