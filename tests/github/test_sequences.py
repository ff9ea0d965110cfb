"""Random sequences of pushes, labels, re-runs and faults, beside a model of what must hold."""

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from support.gating import ACCEPT, LIVE, Player, StandIn

READS = ["GET .*/comments", "GET .*/statuses", "/pulls/", "/user"]
WRITES = ["POST .*/statuses", "(POST|PATCH) .*/comments"]

verdicts = st.sampled_from(["regression", "pass", "inconclusive", "no-baseline"])
# One fault per run: a verdict that reaches neither place is beyond remembering.
faults = st.none() | st.builds(
    lambda pattern, reply, times: {"pattern": pattern, "times": times} | reply,
    st.sampled_from([*READS, *WRITES]),
    st.sampled_from([{"status": 429}, {"status": 500}, {"status": 502, "lands": True}]),
    st.sampled_from([1, 2, 1000]),
)


class PullRequestLife(RuleBasedStateMachine):
    def __init__(self, github):
        super().__init__()
        github.reset()
        self.github, self.player = github, Player(github)
        self.pull = self.player.pull
        self.jobs = []
        self.settled = {}
        self.accepted = set()
        self.red = False
        self.statuses_know_all = self.comment_knows_all = True

    @initialize(verdict=verdicts)
    def open_with_the_label(self, verdict):
        self.start(self.pull.event("labeled", LIVE), verdict, None)

    @rule(force=st.booleans(), verdict=verdicts, fault=faults)
    def push(self, force, verdict, fault):
        # The manual's one exception: with the comment behind, a force-push needs a sound run.
        if force and not self.comment_knows_all:
            force, fault = self.statuses_know_all, None
        self.start(self.player.pushed(force=force), verdict, fault)

    @rule(name=st.sampled_from([LIVE, ACCEPT, "docs"]), verdict=verdicts, fault=faults)
    def toggle_a_label(self, name, verdict, fault):
        action = "unlabeled" if name in self.pull.labels else "labeled"
        self.start(self.pull.event(action, name), verdict, fault)

    @rule(which=st.integers(1, 20), verdict=verdicts, fault=faults)
    def rerun(self, which, verdict, fault):
        self.play(self.jobs[-which % len(self.jobs)], verdict, fault)

    @precondition(lambda self: self.statuses_know_all)
    @rule()
    def delete_the_comment(self):
        self.github.comments.clear()
        self.comment_knows_all = False

    @invariant()
    def there_is_one_comment_at_most(self):
        assert len(self.github.own_comments()) <= 1

    def start(self, event, verdict, fault):
        self.jobs.append(self.player.job(event))
        self.play(self.jobs[-1], verdict, fault)

    def play(self, job, verdict, fault):
        commit, work = job.change().head, StandIn(verdict)
        shown = self.shown()
        if fault:
            self.github.fail(**fault)
        result = self.player.run(job, work)
        self.github.faults.clear()
        unwritten = " ".join(self.player.ending.warnings)
        self.statuses_know_all &= result != "outage" and "status was not" not in unwritten
        self.comment_knows_all &= "comment was not" not in unwritten

        assert not (work.spent and commit in self.settled), "spent twice"
        if work.spent and verdict in ("pass", "regression"):
            self.settled[commit] = verdict
        if job.event.adds(ACCEPT):
            self.accepted.add(commit)
        if self.settled.get(commit) == "regression":
            assert result.blocks or (result == "accepted" and commit in self.accepted)
        if commit != self.pull.head:
            assert self.shown() == shown or self.pull.head not in "".join(
                self.github.own_comments()
            )
            return
        if commit in self.settled:
            self.red = self.settled[commit] == "regression"
        if self.red and not result.blocks:
            assert result == "accepted" and commit in self.accepted
        if self.settled.get(commit) == "pass" and not fault:
            assert result == "pass"

    def shown(self):
        return [body.rpartition("<!--")[0] for body in self.github.own_comments()]


def test_red_stays_red_and_nothing_is_spent_twice(github):
    run_state_machine_as_test(
        lambda: PullRequestLife(github),
        settings=settings(max_examples=10, stateful_step_count=12),
    )
