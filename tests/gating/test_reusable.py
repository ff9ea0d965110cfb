"""Which recording a trial starts from, and what an offline replay of them all counts."""

import asyncio
from dataclasses import replace
from types import SimpleNamespace

import pytest

from passgate.gating.reuse import Reusable, held_to
from passgate.gating.survey import Survey
from passgate.records import Trial
from passgate.running.runner import TrialResult
from passgate.workflows.check.checking import states
from support.gates import aligned, days_ago, project_of, recordings_of, run_of
from support.loading import load

MIXED = {"a": ["error", "pass", "fail"], "b": (1, 1)}
WHOLE = {"before": "pass", "replies": 2}
FAILS = {"status": "fail", "reasons": ["it is wrong"]}


def reusable(run, recordings=None, config=None, **options):
    found = aligned(run, recordings=recordings_of(run) if recordings is None else recordings)
    return Reusable(found, project_of(**config or {}).config, **options)


def recorded(tasks, **header):
    run = run_of(tasks, **header)
    return replace(run, trials=[each.model_copy(update={"recorded": True}) for each in run.trials])


def served(found, task):
    loads = (found.recording(task, slot) for slot in range(4))
    return [load().exchanges[0].reply["trial"] for load in loads if load]


def test_graded_trials_come_first_and_only_a_refresh_finishes_the_errors():
    assert served(reusable(recorded(MIXED)), "a") == [1, 2]
    assert served(reusable(recorded(MIXED), refreshing=True), "a") == [1, 2, 0]


@pytest.mark.parametrize(
    ("source", "options"),
    [("live", {"fresh": True}), ("live", {"config": {"reuse": False}}), ("scripted", {})],
)
def test_reuse_can_be_turned_off(source, options):
    found = reusable(recorded(MIXED, source=source), **options)
    assert (served(found, "a"), found.identity) == ([], None)


@pytest.mark.parametrize(("age", "trials"), [(6.99, [1, 2]), (7.01, [])])
def test_replies_are_reused_up_to_the_baselines_age(age, trials):
    run, config = recorded(MIXED), {"baseline": {"max_age_days": 7}}
    assert served(reusable(run, recordings_of(run, age), config), "a") == trials


@pytest.mark.parametrize(("age", "trials"), [(6.99, []), (7.01, [1, 2])])
def test_a_task_that_could_not_be_continued_runs_fresh_for_as_long(age, trials):
    run = recorded(MIXED, unreusable={"a": days_ago(age)})
    assert served(reusable(run, config={"baseline": {"max_age_days": 7}}), "a") == trials


def test_a_task_that_collapsed_or_lost_a_recording_runs_fresh_as_a_whole():
    run = recorded(MIXED)
    for found in (reusable(recorded(MIXED, fell=["a"])), reusable(run, recordings_of(run)[2:])):
        assert (served(found, "a"), served(found, "b")) == ([], [0])


def test_a_change_can_neither_add_a_mask_nor_turn_reuse_on():
    ours = project_of(replay={"mask": ["old", "new"]}).config
    held = held_to(ours, {"replay.mask": ["old", "gone"], "reuse": False})
    assert (held.replay.mask, held.reuse) == (["old"], False)
    assert held_to(ours, {}) == ours


class Replays:
    """A runner whose trials end as `ending(task, count)` says."""

    def __init__(self, ending):
        self.ending, self.asked = ending, []

    async def attempt(self, task, number, recording):
        self.asked.append(task.id)
        fields = {"status": "pass", "reuse": WHOLE} | self.ending(task.id, len(self.asked))
        trial = Trial.model_validate({"task": task.id, "trial": number} | fields)
        return TrialResult(trial, difference=trial.reuse.difference)


def leaves(replies):
    left = {"replies": replies, "live_from": "agent", "step": "a step", "difference": "it differs"}
    return {"status": "error", "reuse": WHOLE | left | {"saved": {"input_tokens": 10 * replies}}}


@pytest.fixture
def surveyed(scratch):
    def survey(ending, trials=3, before=None, services=False, **gate):
        tasks = [{"id": e, "prompt": e, "outcome": [{"type": "equals", "value": e}]} for e in "ab"]
        suite = load(scratch, {"tasks/a.yaml": tasks})
        suite = replace(suite, project=project_of(gate=gate))
        own = [{"usage": {"input_tokens": 30}} | (before or {})] * trials
        run, runner = recorded({"a": own, "b": own}), Replays(ending)
        recordings = [e.model_copy(update={"services": services}) for e in recordings_of(run)]
        found = Survey(suite, aligned(run, recordings=recordings), runner)
        asyncio.run(found.run(recordings))

        def states_of(*edited):
            return {t: e.state for t, e in asyncio.run(states(found, set(edited), 1)).items()}

        return SimpleNamespace(
            touch=found.touch(run.header)[0], asked=runner.asked, states=states_of
        )

    return survey


def test_only_what_follows_the_first_difference_is_due(surveyed):
    touch = surveyed(lambda task, count: leaves(2) if task == "a" else {}).touch
    assert (touch.touched, touch.trials, touch.touched_tasks, touch.same) == (3, 6, 1, False)
    assert (touch.steps, touch.round_tokens) == ({"a step": 3}, 10)


def test_a_task_whose_first_request_differs_is_replayed_once(surveyed):
    found = surveyed(lambda task, count: leaves(0))
    assert (sorted(found.asked), found.touch.steps) == (["a", "b"], {"a step": 6})


@pytest.mark.parametrize("services", [True, False])
def test_an_agent_that_calls_services_is_never_the_same(surveyed, services):
    touch = surveyed(lambda task, count: {}, services=services).touch
    assert (touch.touched, touch.services, touch.same) == (0, services, not services)


@pytest.mark.parametrize(
    ("metrics", "after", "same"),
    [
        ({"tidy": 0.05}, {"scores": {"tidy": 0}}, False),
        ({"tidy": 0.05}, {}, True),
        ({}, {"scores": {"tidy": 0}, "duration": 9}, True),
        ({"tool_calls": 0}, {"calls": 2}, False),
        ({"seconds": 0.5}, {"duration": 1.5}, True),
        ({"seconds": 0.5}, {"duration": 1.51}, False),
        ({}, FAILS, False),
        ({}, {"constraints": False}, False),
    ],
)
def test_a_grade_or_a_gated_metric_that_moves_is_not_the_same(surveyed, metrics, after, same):
    before = {"scores": {"tidy": 1}, "duration": 1, "calls": 1}
    touch = surveyed(lambda task, count: before | after, before=before, metrics=metrics).touch
    assert (touch.same, touch.altered) == (same, 0 if same else 6)


def test_a_replay_that_errs_is_tried_three_times(surveyed):
    found = surveyed(lambda task, count: {"status": "error"} if task == "a" else {}, trials=1)
    assert sorted(found.asked) == ["a", "a", "a", "b"]


@pytest.mark.parametrize(("repeats", "state"), [(19, "stale"), (20, "broken")])
def test_offline_a_flip_must_repeat_twenty_times(surveyed, repeats, state):
    found = surveyed(lambda task, count: FAILS if task == "a" and count <= 2 + repeats else {}, 1)
    assert found.states() == {"a": state, "b": "same"}


def test_once_one_flip_is_sure_the_others_repeat_twice(surveyed):
    found = surveyed(lambda task, count: FAILS, trials=1)
    assert (found.states(), found.asked.count("b")) == ({"a": "broken", "b": "broken"}, 1 + 2)


def test_a_stricter_check_is_stale_and_not_the_codes_fault(surveyed):
    assert surveyed(lambda task, count: FAILS, 1).states("a") == {"a": "stale", "b": "broken"}
    crash = FAILS | {"agent_failure": "it crashed"}
    assert surveyed(lambda task, count: crash, 1).states("a")["a"] == "broken"


def test_an_agent_that_no_longer_waits_touches_every_trial(scratch):
    run = recorded({"a": (2, 2)})
    survey = Survey(load(scratch), aligned(run, recordings=recordings_of(run)), None)
    survey.is_impatient = True
    assert survey.touch(run.header)[0].steps == {"a reply that the agent no longer waits for": 2}
