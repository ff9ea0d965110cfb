"""A pull request's trials pass from job to job through the artifact."""

import io
import shutil
import zipfile
from collections import defaultdict
from itertools import cycle

import pytest

from passgate.host.compression import zstd
from passgate.storage.runfile import stream_run
from support.actions import agent, config
from support.gating import LIVE, StandIn
from support.promptfoo import CONFIG, case
from support.provider import FakeProvider
from support.pushes import COMMENT, HARM, PROMPT, TOOL, careless, shop_files, starts
from support.shop import model, tasks

SUITE = [*tasks(2, 3), *tasks(0, 1, split="holdout", id="hidden", prompt="l-held-out")]


def files(*edits, suite=SUITE):
    return shop_files(*edits, suite=suite)


@pytest.fixture
def provider(hosted):
    with FakeProvider(careless()) as fake:
        assert hosted.ci(hosted.push_main(files()), env=fake.env()).code == 0
        yield fake


@pytest.fixture
def job(hosted, provider):
    def run(event, *flags, **env):
        """The verdict, and the requests that were paid for."""
        provider.requests.clear()
        run.last = hosted.ci(event, *flags, env=provider.env() | env)
        return run.last.outputs["verdict"], list(provider.requests)

    return run


def test_a_prompt_change_pays_once_from_its_label_to_its_merge(hosted, github, job):
    verdict, paid = job(hosted.push_pull(files(PROMPT), labels=[LIVE]))
    rounds = starts(paid) // 6
    assert (verdict, f"This run paid for {starts(paid)} trials" in github.comment()) == (
        "pass",
        True,
    )
    with zipfile.ZipFile(io.BytesIO(github.zips[github.artifacts[0]["id"]])) as archive:
        public = [
            zstd.decompress(archive.read(e)) if e.endswith(".zst") else archive.read(e)
            for e in archive.namelist()
        ]
    assert (b"Be helpful." in b"".join(public), b"l-held-out" in b"".join(public)) == (True, False)

    for pushed in ({"README.md": "Hello."}, files(PROMPT, COMMENT)):
        assert job(hosted.push_pull(pushed)) == ("pass", [])
        bill = f"In all, this pull request has paid for {starts(paid)} trials"
        assert (bill in github.comment(), github.comment().count("This run paid")) == (True, 1)
        assert "This run paid nothing" in github.comment()

    _, paid = job(hosted.push_pull(files(PROMPT, COMMENT, TOOL)))
    assert {len(seen.results) for seen in paid if seen.prompt != "l-held-out"} == {2}
    verdict, paid = job(hosted.merge())
    assert (verdict, starts(paid)) == ("refreshed", 5 * (4 - rounds) + 4)


@pytest.mark.long
def test_a_blocked_change_stays_blocked_for_nothing(hosted, github, provider, job):
    assert job(hosted.push_pull(files(HARM), labels=[LIVE]))[0] == "regression"
    provider.replies = [model]
    assert job(event := hosted.push_pull({})) == ("regression", [])
    assert job(event, GITHUB_RUN_ID="2", GITHUB_RUN_ATTEMPT="2") == ("regression", [])
    assert job(hosted.push_pull(files(HARM, COMMENT))) == ("regression", [])
    assert job(hosted.push_main({"helper.py": "# Main moves."})) == ("refreshed", [])
    assert job(hosted.rebase()) == ("regression", [])
    assert job(hosted.push_pull(files(PROMPT)))[0] == "pass"
    assert "An earlier gate of this change found a regression." in github.comment()


def expired(github):
    github.artifacts[0]["expired"] = True


def damaged(github):
    github.zips[github.artifacts[0]["id"]] += b"more"


def of_a_fork(github):
    github.artifacts[0]["workflow_run"]["head_repository_id"] = None


def of_another_commit(github):
    github.artifacts[0]["workflow_run"]["head_sha"] = "f" * 40


@pytest.mark.long
@pytest.mark.parametrize(
    ("mishap", "why"),
    [
        (expired, "has expired"),
        (lambda github: github.zips.clear(), "has expired"),
        (damaged, "is damaged"),
        (of_a_fork, "a fork's artifact"),
        (of_another_commit, "no artifact holds them"),
        (lambda github: github.fail("/actions/", 403), "actions: read"),
    ],
)
def test_without_its_artifact_a_job_pays_and_says_why(hosted, github, job, mishap, why):
    first = starts(job(hosted.push_pull(files(PROMPT), labels=[LIVE]))[1])
    mishap(github)
    verdict, paid = job(hosted.push_pull(files(PROMPT, COMMENT)))
    assert (verdict, starts(paid), why in github.comment()) == ("pass", first, True)
    assert f"has paid for {2 * first} trials" in github.comment()


@pytest.mark.long
def test_a_pass_is_measured_again_when_main_has_moved(hosted, github, provider, job):
    def together(seen):
        return "no" if "helpful" in str(seen.body) and "there" in str(seen.body) else model(seen)

    provider.replies = [together]
    assert job(hosted.push_pull(files(PROMPT), labels=[LIVE]))[0] == "pass"
    assert job(hosted.push_main(files(('"found"', '"there"'))))[0] == "refreshed"
    hosted.test_merge()
    assert job(hosted.pull.event("labeled", "other"))[0] == "regression"


@pytest.mark.long
def test_shards_carry_trials_and_one_machine_finishes_the_gate(hosted, github, provider, job):
    def sharded(event):
        artifacts, paid = hosted.folder / "artifacts", []
        shutil.rmtree(artifacts, ignore_errors=True)
        for number in "12":
            paid += job(event, "--shard", f"{number}/2")[1]
            shutil.copytree(job.last.folder, artifacts / job.last.outputs["artifact"])
        verdict, more = job(event, "--artifacts", artifacts)
        return verdict, starts(paid + more)

    suite = tasks(2, 4)
    assert job(hosted.push_main(files(suite=suite)))[0] == "refreshed"
    provider.replies = [
        lambda seen: "no" if "careless" in str(seen.body) and seen.prompt == "l0" else model(seen)
    ]
    verdict, paid = sharded(hosted.push_pull(files(HARM, suite=suite), labels=[LIVE]))
    assert (verdict, f"This run paid for {paid} trials" in github.comment()) == ("regression", True)
    assert sharded(hosted.push_pull(files(HARM, COMMENT, suite=suite))) == ("regression", 0)
    assert sharded(hosted.push_pull(files(PROMPT, suite=suite))) == ("pass", 6 * 4)
    assert sharded(hosted.merge()) == ("refreshed", 0)


def test_an_agent_without_recordings_keeps_its_verdict_without_any_artifact(measured, github):
    event = measured.push_pull(agent(["alpha", "bravo", "charlie"]), labels=[LIVE])
    assert measured.ci(event).outputs["verdict"] == "regression"
    github.artifacts.clear()
    ran = measured.ci(measured.push_pull({"README.md": "Hello."}))
    assert (ran.outputs["verdict"], ran.spent) == ("regression", 0)
    assert "say-alpha" in github.comment()
    assert "so its verdict stands" in github.comment()
    measured.push_main({".github/workflows/lint.yml": "on: push"})
    assert measured.ci(measured.rebase()).spent == 0
    assert measured.ci(measured.push_pull({".github/workflows/gate.yml": "on: push"})).spent > 0


@pytest.mark.parametrize("verdict", ["pass", "regression"])
def test_a_verdict_goes_with_what_was_measured(anywhere, verdict):
    anywhere.label(LIVE, StandIn(verdict, agent="same"))
    anywhere.unlabel(LIVE, StandIn(agent="same"))
    assert anywhere.push(StandIn("inconclusive", agent="same"), force=True) == verdict
    assert anywhere.spent == 1


def test_a_pass_of_another_merge_does_not_meet_the_requirement(anywhere):
    anywhere.label(LIVE, StandIn("pass", agent="before"))
    event = anywhere.pull.event("unlabeled", LIVE)
    for _ in range(2):
        job = anywhere.job(event, require_live=True)
        assert anywhere.run(job, StandIn(agent="after")) == "live-required"
        assert "**Pass" not in anywhere.ending.summary


def test_a_keyless_change_that_alters_nothing_is_green_on_expired_recordings(hosted, provider):
    settings = {"baseline": {"max_age_days": 0}}
    assert hosted.ci(hosted.push_main(shop_files(**settings)), env=provider.env()).code == 0
    ran = hosted.ci(hosted.push_pull({"uv.lock": "new"}), "--require-live", "unless-same")
    assert (ran.code, ran.outputs["verdict"]) == (0, "checked")


@pytest.mark.long
def test_holdout_tasks_that_alone_call_a_tool_are_measured_when_the_code_changes(hosted, job):
    def changed(*edits):
        return files(*edits, suite=[*tasks(0, 3), *tasks(3, 0, split="holdout")])

    job(hosted.push_main(changed()))
    assert job(hosted.push_pull(changed(PROMPT), labels=[LIVE]))[0] == "pass"
    assert job(hosted.push_pull({"README.md": "Hello."})) == ("pass", [])
    assert job(hosted.push_pull(changed(PROMPT, ('"cancelled"', '"oops"'))))[0] == "regression"
    assert job(hosted.push_pull(changed(PROMPT, TOOL)))[0] == "pass"


@pytest.mark.long
def test_a_held_out_template_that_is_edited_after_a_pass_is_measured(hosted, job):
    def changed(template, *edits):
        tests = [case(str(n), [{"type": "contains", "value": "yes"}]) for n in range(3)]
        suite = [*tasks(2, 3), {"from": CONFIG, "split": "holdout"}]
        return files(*edits, suite=suite) | {CONFIG: {"prompts": [template], "tests": tests}}

    job(hosted.push_main(changed("l{{q}}")))
    assert job(hosted.push_pull(changed("l{{q}}", PROMPT), labels=[LIVE]))[0] == "pass"
    _, paid = job(hosted.push_pull(changed("l{{q}}, rudely", PROMPT)))
    assert {each.prompt for each in paid} == {f"l{n}, rudely" for n in range(3)}


@pytest.mark.long
def test_kept_top_ups_are_not_taken_for_a_held_out_prompt_that_has_moved(hosted, provider, job):
    def changed(prompts, *edits):
        tests = [case("0", [{"type": "contains", "value": "yes"}])]
        suite = [*tasks(0, 2), {"from": CONFIG, "split": "holdout"}]
        return files(*edits, suite=suite) | {CONFIG: {"prompts": prompts, "tests": tests}}

    def top_ups():
        trials = stream_run(job.last.folder / "base.jsonl")[1]
        return {(e.task, e.status) for e in trials if e.purpose == "top-up" and "holdout" in e.task}

    def answer(seen):
        """A drop so small that the gate needs more rounds than the baseline has."""
        slips = "careless" in str(seen.body) and not next(turns[seen.prompt])
        return "no" if slips or "bad" in seen.prompt else "yes"

    turns, good, bad = defaultdict(lambda: cycle(range(3))), "p{{q}}", "p{{q}} bad"
    provider.replies = [answer]
    job(hosted.push_main(changed([good, bad])))
    job(hosted.push_pull(changed([good, bad], HARM), labels=[LIVE]))
    before = top_ups()
    job(hosted.push_pull(changed([bad, good], HARM)))
    (one, its_status), (other, others_status) = before
    assert its_status != others_status
    assert top_ups() == {(one, others_status), (other, its_status)}


@pytest.mark.long
def test_a_task_that_is_now_held_out_leaves_the_artifact(hosted, job):
    job(hosted.push_pull(files(PROMPT), labels=[LIVE]))
    job(hosted.push_pull(files(PROMPT, suite=[SUITE[0] | {"split": "holdout"}, *SUITE[1:]])))
    kept = [path.read_text() for path in job.last.folder.glob("kept/*/candidate.jsonl")]
    assert (len(kept), '"c0"' in kept[0], '"text":"c0"' in kept[0]) == (1, True, False)
    assert '"text":"c1"' in kept[0]


@pytest.mark.long
@pytest.mark.parametrize("has_artifacts", [True, False])
def test_a_pass_is_not_repeated_for_an_agent_that_a_package_has_broken(
    hosted, github, job, has_artifacts
):
    package = hosted.folder / "package"
    uses = (
        'return said["content"]',
        f'return "" if os.path.exists("{package}") else said["content"]',
    )
    assert job(hosted.push_pull(files(uses), labels=[LIVE]))[0] == "pass"
    package.touch()
    github.artifacts[:] = github.artifacts * has_artifacts
    assert job(hosted.push_pull({}))[0] == "regression"


def test_a_secret_that_is_now_set_makes_another_agent(measured):
    needs = agent()["agent.sh"].replace("read -r word", 'read -r word; [ "$TOOL_KEY" ] || word=no')
    settings = config()
    settings["passgate.yaml"]["agent"]["env"].append("TOOL_KEY")
    assert measured.ci(measured.push_pull(settings | {"agent.sh": needs}, labels=[LIVE])).code == 1
    assert measured.ci(measured.push_pull({}), env={"TOOL_KEY": "a-long-enough-key"}).code == 0


@pytest.mark.long
def test_the_merge_queue_does_not_draw_again(hosted, provider):
    def queued(head):
        group = {"head_sha": head, "base_sha": hosted.pull.base}
        group["head_ref"] = f"refs/heads/gh-readonly-queue/main/pr-1-{hosted.pull.base}"
        provider.requests.clear()
        flags = ("--require-live", "true")
        ran = hosted.ci({"merge_group": group}, *flags, trigger="merge_group", env=provider.env())
        return ran.outputs["verdict"], bool(provider.requests)

    hosted.push_pull(files(HARM))
    assert queued("1" * 40) == ("regression", True)
    provider.replies = [model]
    assert queued("2" * 40) == ("regression", False)


def test_a_regression_that_a_pass_has_cleared_does_not_come_back_when_main_moves(anywhere):
    anywhere.label(LIVE, "regression")
    anywhere.push(StandIn("pass", agent="before"))
    assert anywhere.unlabel(LIVE, StandIn(agent="after")) == "checked"
    assert anywhere.label("other", StandIn(agent="after")) == anywhere.push() == "checked"
