import asyncio

import pytest

from passgate.errors import InputError, ProviderError
from passgate.records import Source
from passgate.storage.runfile import Output, read_run
from passgate.suite.fingerprints import task_fingerprints
from passgate.workflows.regrade import regrade
from passgate.workflows.run import run
from support.grading import suite_at, write_task
from support.provider import FakeProvider, fail

HELLO = {"type": "equals", "value": "hello"}
GREETS = {"type": "contains", "value": "ell"}
WRONG = {"type": "equals", "value": "hi"}
JUDGE = {"type": "judge", "rubric": "It is polite."}


class Stored:
    """A live run of a shell agent, whose task is then edited."""

    def __init__(self, scratch, checks, script="echo hello", judge=None, **task):
        agent = {"type": "command", "command": ["sh", "-c", f"touch {{root}}/ran; {script}"]}
        self.config = {"agent": agent, "run": {"trials": 2}}
        if judge:
            self.config["judge"] = {"name": "j", "base_url": judge.url}
        self.scratch, self.task = scratch, task
        self.path, self.out = scratch.root / "run.jsonl", scratch.root / "out.jsonl"
        asyncio.run(run(self.suite(checks), Output(self.path), live=True))
        (scratch.root / "ran").unlink()

    def suite(self, checks, **task):
        write_task(self.scratch, self.config, outcome=checks, **self.task | task)
        return suite_at(self.scratch, {"EVAL_API_KEY": "key"})

    def regrade(self, checks, *, live=False, **task):
        before = self.path.read_bytes()
        suite = self.suite(checks, **task)
        summary = asyncio.run(regrade(suite, self.path, out=self.out, live=live, overwrite=True))
        assert self.path.read_bytes() == before
        assert not (self.scratch.root / "ran").exists()
        self.comparable = summary.header.fingerprints.tasks == task_fingerprints(suite)
        self.trial = read_run(self.out).trials[0]
        self.skipped = " ".join(summary.tasks["t"].skipped)
        return summary


def test_todays_checks_are_applied_to_the_stored_evidence(scratch):
    stored = Stored(scratch, [WRONG])
    summary = stored.regrade([HELLO])
    assert summary.notes == ["Regraded 2 trials; changed: 2 from fail to pass."]
    assert (stored.trial.status, stored.trial.reasons) == ("pass", [])
    assert summary.header.source is Source.LIVE
    assert stored.comparable


def test_the_workspace_is_rebuilt(scratch):
    script = "rm old; mkdir old; echo new > old/new"
    stored = Stored(scratch, [WRONG], script, files={"old": "", "kept": ""})
    stored.regrade([{"type": "command", "run": "grep -r new old kept"}])
    assert (stored.trial.status, stored.skipped) == ("pass", "")


def test_a_check_that_cannot_be_applied_is_named_and_gives_no_pass(scratch):
    file = {"type": "file", "path": "a.bin", "contains": "text"}
    stored = Stored(scratch, [file], r"printf '\377' > a.bin; echo hello")
    stored.regrade([file, HELLO])
    assert stored.trial.status == "fail"
    assert "content of a.bin; its earlier result is kept" in stored.skipped
    assert not stored.comparable
    stored.regrade([{"type": "command", "run": "true"}, HELLO])
    assert (stored.trial.status, stored.trial.error.kind) == ("error", "grader")


def test_the_judge_is_asked_only_with_live(scratch):
    with FakeProvider('{"score": 1}', '{"score": 1}', '{"score": 5}') as judge:
        stored = Stored(scratch, [HELLO, JUDGE], judge=judge)
        stored.regrade([GREETS, JUDGE])
        assert (stored.trial.status, len(judge.requests)) == ("fail", 2)
        assert "judge: it is skipped without --live" in stored.skipped
        stored.regrade([GREETS, JUDGE], live=True)
        assert (stored.trial.status, stored.comparable) == ("pass", True)


def test_a_trial_that_the_judge_never_saw_does_not_pass_offline(scratch):
    with FakeProvider(fail(401)) as judge:
        stored = Stored(scratch, [WRONG, JUDGE], judge=judge)
        with pytest.raises(ProviderError):
            stored.regrade([HELLO, JUDGE], live=True)
        assert not stored.out.exists()
    assert stored.regrade([HELLO, JUDGE]).problems
    assert stored.trial.status == "error"


@pytest.mark.parametrize(("code", "status"), [(1, "fail"), (75, "error")])
def test_crashes_and_runner_errors_stay_as_they_were(scratch, code, status):
    stored = Stored(scratch, [WRONG], f"echo hello; exit {code}")
    stored.regrade([{"type": "no_tools"}])
    assert stored.trial.status == status
    assert str(code) in stored.trial.reasons[0]


def test_a_grader_error_is_mended_by_a_mended_grader(scratch):
    stored = Stored(scratch, [{"type": "command", "run": "no-such-program"}])
    assert "2 from error to pass" in stored.regrade([HELLO]).notes[0]
    assert stored.trial.error is None


def test_evidence_for_another_prompt_is_not_made_comparable(scratch):
    stored = Stored(scratch, [HELLO])
    stored.regrade([HELLO], prompt="Something else.")
    assert "earlier one" in stored.skipped
    assert not stored.comparable


def test_the_input_is_replaced_only_on_request(scratch):
    stored = Stored(scratch, [WRONG])
    stored.suite([HELLO])
    assert (
        "--overwrite"
        in scratch.passgate("regrade", "run.jsonl", "--out", stored.path, expect=2).stderr
    )
    assert scratch.trials("run.jsonl")[0]["status"] == "fail"
    scratch.passgate("regrade", "run.jsonl", "--out", stored.path, "--overwrite", expect=0)
    assert scratch.trials("run.jsonl")[0]["status"] == "pass"


def test_a_run_of_other_tasks_is_refused(scratch):
    with pytest.raises(InputError, match="no trial in it"):
        Stored(scratch, [HELLO]).regrade([HELLO], id="other")


@pytest.mark.parametrize("batch", [1, 2, 3])
def test_every_trial_is_regraded_wherever_a_batch_ends(scratch, monkeypatch, batch):
    monkeypatch.setattr("passgate.workflows.regrade._BATCH", batch)
    assert Stored(scratch, [WRONG]).regrade([HELLO]).figures.passed == 2
