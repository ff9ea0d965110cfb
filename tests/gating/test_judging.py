"""What the headers of two runs add to their trials."""

import pytest

from passgate.errors import UsageError
from passgate.gating.judging import policy_for
from passgate.gating.unmeasured import unmeasured
from passgate.models.meter import MOST_FIXED_VALUES
from support.gates import (
    ENDINGS,
    aligned,
    codes_of,
    failing,
    gate,
    judged,
    project_of,
    run_of,
    steady,
    unprovable,
)

COST = {"metrics": {"cost": "25%"}}


def policy(now, before=None, **settings):
    return policy_for(project_of(gate=settings), now.header, (before or now).header)


@pytest.mark.parametrize(
    ("header", "mode"),
    [
        ({"constrained": True}, "block"),
        ({"constrained": False}, "warn"),
        ({"constrained": True, "imported_from": "junit"}, "warn"),
    ],
)
def test_constraints_are_tested_only_where_there_are_any(header, mode):
    assert policy(run_of({}, **header), constraints="block").constraints == mode


def test_a_task_does_not_leave_a_slice_by_losing_its_tag_or_its_id():
    before = run_of(steady(3), tasks={"t0": {"tags": ["vip"]}, "t1": {}})
    now = run_of({"t0": [], "new": [], "t2": []}, {"new": "t1"}, tasks={"t2": {"tags": ["vip"]}})
    found = policy(now, aligned(before, now).run, slices={"vip": {"tasks": ["t1"]}})
    assert {"t0", "new", "t2"} <= set(found.slices["vip"].tasks)


def test_a_selection_drops_only_the_slices_and_scores_that_it_cannot_measure():
    settings = {
        "slices": {"in": {"tasks": ["t0"]}, "out": {"tasks": ["t1"]}},
        "metrics": {"tokens": "5%", "ours": 0.1, "theirs": 0.1},
    }
    tasks = {"t0": {"scores": ["ours"]}}
    part = policy(run_of(steady(1), tasks=tasks, left_out={"t1": "t1"}), **settings)
    assert (list(part.slices), list(part.metrics)) == (["in"], ["tokens", "ours"])
    whole = policy(run_of(steady(1), tasks=tasks), **settings)
    assert (len(whole.slices), len(whole.metrics)) == (2, 3)
    assert policy(run_of(steady(1), source="scripted"), **settings).metrics == {}


def test_a_scripted_run_is_never_set_against_a_live_one():
    with pytest.raises(UsageError, match="scripted run cannot be compared"):
        judged(run_of(steady(1)), run_of(steady(1), source="scripted"))


def test_retests_stay_out_of_the_suites_pass_rate():
    retests = [{"status": "fail", "purpose": "retest", "round": n} for n in range(5)]
    now = run_of(steady(4, 1) | {"t0": ["fail", *retests]}, plan={"sequential": True})
    found = judged(run_of(steady(4)), now).decision
    assert (found.candidate.pass_rate, found.tasks[0].candidate.retests_failed) == (0.75, 5)


def test_a_base_agent_that_fell_without_recordings_names_the_tasks_and_the_way_out():
    both = failing("t1", "t3")
    found = gate(both, both, replay=unprovable()).decision
    assert (found.verdict, found.broken_tasks) == ("inconclusive", ["t1", "t3"])
    assert "refresh --force" in " ".join(found.reasons)


def spending(tokens, cost=None, other=()):
    def trial(task, number):
        usage = {"input_tokens": tokens + number, "cost": cost and cost * (tokens + number)}
        name = "dear" if task in other else "a"
        return {"usage": usage, "models": [{"name": name, "requests": 1, "usage": usage}]}

    return run_of({task: [trial(task, n) for n in range(6)] for task in steady(8)})


def priced(dollars):
    return {"price": {"a": {"input": dollars, "output": dollars}}}


def test_both_sides_are_priced_from_one_table():
    before = spending(100, 1e-6)
    dearer = judged(before, spending(100, 1e-5), model=priced(10), gate=COST)
    wordier = judged(before, spending(300, 1e-7), model=priced(0.1), gate=COST)
    assert (dearer.decision.verdict, wordier.decision.verdict) == ("pass", "regression")


def test_a_task_that_moves_to_a_model_without_a_price_gives_no_pass():
    result = judged(spending(100), spending(100, other=["t0"]), model=priced(1), gate=COST)
    assert (result.decision.verdict, codes_of(result)[0]) == ("inconclusive", "metric-unmeasured")


def found(before, now, configured=None):
    return [each.code for each in unmeasured(aligned(before, now), now, configured)]


@pytest.mark.parametrize(
    ("blind", "calls", "codes"), [(True, 0, ["no-source-of-calls"]), (True, 1, []), (False, 0, [])]
)
def test_a_check_on_calls_needs_a_source_of_calls(blind, calls, codes):
    run = run_of({"t": [{"calls": calls}]}, tasks={"t": {"blind": blind}})
    assert found(run, run) == codes


def test_an_agent_that_stops_calling_the_gateway_is_named():
    calling, silent = {"models": [{"name": "a"}]}, {"uncalled": True}
    before = run_of({"t": [calling]})
    assert found(before, run_of({"t": [silent]})) == ["gateway-unused"]
    assert found(before, run_of({"t": [silent, calling]})) == []
    assert found(run_of({"t": [silent]}), run_of({"t": [silent]})) == []


def asking(agent, **parts):
    """The model that each system prompt asks for. `configured` answers them all."""
    uses = [
        {
            "name": "configured",
            "asked": None if name == "configured" else name,
            "prompts": [prompt for prompt in parts if parts[prompt] == name],
        }
        for name in dict.fromkeys(parts.values())
    ]
    return run_of({"t": [{"models": uses}]}, agent=agent)


@pytest.mark.parametrize(
    ("parts", "hidden"),
    [
        ({"guard": "small", "help": "good"}, False),
        ({"guard": "small", "reworded": "good"}, False),
        ({"guard": "small", "help": "configured"}, False),
        ({"guard": "small", "help": "weak"}, True),
        ({"guard": "small", "help": "small"}, True),
        ({"guard": "small", "reworded": "small"}, True),
    ],
)
def test_a_change_to_a_replaced_name_is_no_pass_unless_it_is_now_the_configured_one(parts, hidden):
    before = asking("old", guard="small", help="good")
    assert found(before, asking("new", **parts)) == ["request-replaced"] * hidden
    assert found(before, asking("old", **parts)) == []


def test_a_part_that_moves_to_another_parts_model_is_seen_with_a_new_prompt():
    before = asking("old", guard="small", plan="configured", help="configured")
    now = asking("new", guard="small", plan="configured", reworded="small")
    assert found(before, now) == ["request-replaced"]


def test_a_baseline_without_the_names_says_so():
    assert found(run_of({"t": (1, 1)}), asking("new", help="weak")) == ["models-unknown"]


@pytest.mark.parametrize(("values", "hidden"), [(MOST_FIXED_VALUES, 1), (MOST_FIXED_VALUES + 1, 0)])
def test_a_change_to_a_replaced_parameter_is_no_pass_unless_it_always_varied(values, hidden):
    def run(agent, own):
        use = {"name": "a", "replaced": {"seed": own[0]}, "own": {"seed": own}}
        return run_of({"t": [{"models": [use]}]}, agent=agent)

    before = run("old", list(map(str, range(values))))
    assert found(before, run("new", ["99"])) == ["request-replaced"] * hidden
    assert found(before, run("new", ["0"])) == []


def test_a_name_in_the_config_that_a_variable_overrides_is_no_pass():
    before, now = (run_of({}, configured={"name": e}, overridden=["name"]) for e in "ab")
    assert found(before, now) == ["config-overridden"]
    assert found(before, before) == found(before, now, {"name": "b"}) == []


def test_harm_after_the_last_request_shows_even_beside_drift():
    def agent(task, recorded):
        """Its recordings answer every request, so the provider has no part in how it does."""
        return ENDINGS["fail"]._replace(touched=False) if recorded else "fail"

    played = gate(
        agent,
        lambda task, recorded: recorded._replace(touched=False) if recorded else "fail",
        reuses=True,
    )
    assert played.verdict == "regression"
