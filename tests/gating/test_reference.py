"""Edited and mismeasured tasks, lost cover, and mixes of all that can come with a real break."""

import random

import pytest

from passgate import GatePolicy
from passgate.gating.cover import MOST_LOST
from support.gates import ENDINGS, failing, gate, steady, unprovable

ALL = list(steady(8))
FOUR = ["t1", "t3", "t5", "t7"]
WELL = failing()


def test_the_base_agent_stands_in_on_an_edited_task_so_that_its_break_shows():
    played = gate(failing("t1"), WELL, edited=["t1"], baseline_trials=7)
    assert (played.decision.broken_tasks, played.fresh) == (["t1"], ["t1"])
    assert played.spent("base") == {"t1": 7}


def test_a_new_task_gets_one_trial_and_no_say():
    played = gate(failing("new"), WELL, tasks=[*ALL, "new"])
    assert (played.verdict, played.spent()["new"]) == ("pass", 1)


@pytest.mark.parametrize(("base", "verdict"), [(WELL, "pass"), (None, "inconclusive")])
def test_an_edit_of_every_task_needs_the_base_agent(base, verdict):
    assert gate(WELL, base, edited=ALL).verdict == verdict


def test_without_a_base_agent_an_edited_task_can_withhold_a_pass_but_not_convict():
    played = gate(failing("t1"), edited=["t1"])
    assert (played.first.code, played.first.figures) == (
        "edited-tasks-fell",
        {"why": "no-base-agent"},
    )
    assert gate(failing("t1", "t2"), edited=["t1"]).decision.broken_tasks == ["t2"]
    violated = iter(["violate"])
    once = gate(lambda task: next(violated, "pass"), edited=["t0"])
    assert (once.first.code, once.first.tasks) == ("edited-tasks-fell", ["t0"])


@pytest.mark.parametrize("ending", ["crash", "excused", "fail"])
def test_a_base_agent_that_cannot_do_the_edited_tasks_does_not_stand_in(ending):
    more = {"edited": ALL, "replay": unprovable("requests-differ")}
    base = failing(*FOUR, outcome=ending)
    assert gate(WELL, base, **more).verdict == "pass"
    played = gate(failing(*FOUR), base, **more)
    assert (played.codes[0], played.first.tasks) == ("edited-tasks-fell", FOUR)
    assert played.first.details == dict.fromkeys(FOUR * (ending == "crash"), "it crashed")


@pytest.mark.parametrize("proof", [{}, {"replay": unprovable(), "former": WELL}])
def test_a_task_that_was_made_harder_is_lost_cover_once_the_base_agent_is_seen_to_be_sound(proof):
    played = gate(failing("t1"), failing("t1"), edited=["t1"], **proof)
    assert (played.verdict, played.decision.lost_tasks) == ("pass", ["t1"])
    assert bool(played.spent("base", "former")) == bool(proof)
    played = gate(failing(*FOUR), failing(*FOUR), edited=FOUR, **proof)
    assert (played.codes[0], played.decision.lost_tasks) == ("too-much-cover-lost", FOUR)


def test_drift_does_not_clear_the_doubt_about_an_edited_task():
    base = {"t1": "excused", "t4": "fail"}
    played = gate(failing("t1", "t4"), lambda task: base.get(task, "pass"), edited=["t1"])
    assert played.codes[0] == "edited-tasks-fell"


@pytest.mark.parametrize("change", ["error", "fail"])
def test_an_outage_on_edited_tasks_is_not_for_the_label_to_clear(change):
    decision = gate(failing("t0", outcome=change), lambda _: "error", edited=["t0"]).decision
    assert (decision.verdict, decision.acceptable, decision.ungraded_tasks) == (
        "inconclusive",
        False,
        ["t0"],
    )


def test_stand_ins_that_took_recorded_replies_are_still_checked_for_drift():
    replies = iter([ENDINGS["pass"]._replace(replayed=True)] * 10)
    played = gate(failing("t0"), lambda task: next(replies, "fail"), edited=["t0"])
    assert (played.verdict, played.decision.drifted_tasks) == ("pass", ["t0"])


@pytest.mark.parametrize(
    ("tasks", "lost", "verdict"),
    [(8, 1, "pass"), (8, 2, "inconclusive"), (30, 3, "pass"), (30, 4, "inconclusive")],
)
def test_one_task_or_a_tenth_of_the_passing_ones_may_be_deleted(tasks, lost, verdict):
    names = list(steady(tasks))
    played = gate(WELL, WELL, steady(tasks), tasks=names[lost:], removed=names[:lost])
    assert (played.verdict, played.decision.lost_tasks) == (verdict, names[:lost])
    assert (lost <= max(1, MOST_LOST * tasks)) == (verdict == "pass")


@pytest.mark.parametrize(
    "mishap", [{"t1": (0, 10), "t3": (0, 10)}, {"t1": ["error"], "t3": ["error"]}]
)
def test_tasks_that_the_baseline_mismeasured_are_guarded_or_named(mishap):
    more = {"baseline": steady(8) | mishap, "collapsed": ["t1", "t3"]}
    assert gate(WELL, **more).decision.lost_tasks == []
    assert gate(failing("t1", "t3"), WELL, **more).decision.broken_tasks == ["t1", "t3"]
    alone = gate(failing("t1", "t3"), **more)
    assert (alone.verdict, alone.decision.lost_tasks) == ("inconclusive", ["t1", "t3"])
    down = gate(failing("t1", "t3"), lambda _: "error", **more)
    assert down.codes[0] == "base-agent-outage"


def some(rng, among, chance=0.5):
    """Often none of them, so that every mix of the ingredients comes up."""
    return rng.sample(among, rng.randint(1, len(among))) if among and rng.random() < chance else []


def mixed(rng, *, broken=(), service=(), drifted=(), unbuilt=(), down=(), **setup):
    """`service` harms both agents and their replays. The base agent lacks a build for `unbuilt`."""
    without_build = rng.choice(["crash", "excused", "fail"])

    def agent(own):
        def run(task):
            if task in down:
                return "error"
            return own.get(task) or ("fail" if task in (*service, *drifted) else "pass")

        return run

    def replay(task, recorded):
        return (
            "fail"
            if task in service
            else recorded._replace(doubt="requests-differ" * (task in unbuilt))
        )

    change, base = (
        agent(dict.fromkeys(broken, "fail")),
        agent(dict.fromkeys(unbuilt, without_build)),
    )
    policy, finished = GatePolicy(constraints="warn"), rng.choice([None, 6])
    more = {"replay": replay, "finished": finished, "baseline_trials": 6}
    return gate(change, base, steady(8, 6), policy, **more, **setup).decision


def test_a_real_break_is_never_green():
    for seed in range(150):
        rng = random.Random(seed)
        broken = rng.sample(ALL, rng.choice([1, 1, 2, 4, 7]))
        removed = some(rng, broken, 0.25)
        tasks = [task for task in ALL if task not in removed]
        decision = mixed(
            rng,
            **{"service" if rng.random() < 0.3 else "broken": broken},
            drifted=some(rng, [task for task in ALL if task not in broken]),
            unbuilt=some(rng, ALL),
            down=some(rng, ALL, 0.2)[:2],
            edited=some(rng, tasks),
            tasks=tasks,
            removed=removed,
        )
        if decision.verdict == "pass":
            assert decision.lost_tasks == broken[:1] == broken, seed
        else:
            assert decision.reasons[-1].startswith("To get to green"), seed


def test_harmless_changes_edits_and_true_drift_are_green():
    for seed in range(60):
        rng = random.Random(seed)
        edited = some(rng, ALL, 0.7)
        drifted = some(rng, [task for task in ALL if task not in edited], 0.7)[:4]
        assert (
            mixed(rng, edited=edited, drifted=drifted, unbuilt=some(rng, edited)).verdict == "pass"
        ), seed
