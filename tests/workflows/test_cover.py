"""A change cannot pass by taking tasks out of the gate, or by loosening it."""

import pytest

from support.courier import codes
from support.echo import AGENT, EDIT, Echo, names, task

GATE = ("gate", "--live", "--base", "main")
ALONE = ("gate", "--live", "--base", "none")
FOUR = ["t1", "t3", "t5", "t7"]
REST = ["t0", "t2", "t4", "t6"]


def start(echo):
    echo.publish()
    echo.scratch.passgate("baseline", "refresh", expect=0)
    echo.scratch.git("switch", "-q", "-c", "change")
    echo.calls()
    return echo


@pytest.fixture
def echo(scratch):
    return start(Echo(scratch))


@pytest.mark.parametrize("renamed", [[], FOUR])
def test_broken_tasks_that_are_deleted_or_renamed_and_edited_are_lost_cover(echo, scratch, renamed):
    echo.break_code(*FOUR)
    echo.tasks(*map(task, REST), *(task(n, behavior=EDIT) | {"id": f"new-{n}"} for n in renamed))
    result = scratch.json(*GATE, "--out", "run.jsonl", expect=3)
    assert (codes(result)[0], result["lost_tasks"]) == ("too-much-cover-lost", FOUR)
    assert result["acceptable"]
    scratch.passgate("baseline", "show", "--out", "main.jsonl", expect=0)
    assert scratch.json("compare", "main.jsonl", "run.jsonl", expect=3)["lost_tasks"] == FOUR


@pytest.mark.parametrize("harder", [[], [task("t1", behavior=[{"type": "equals", "value": "x"}])]])
def test_one_lost_task_passes_and_is_named_under_the_verdict(echo, scratch, harder):
    echo.tasks(*(task(name) for name in names(8) if name != "t1"), *harder)
    comment = scratch.passgate(*GATE, "--format", "markdown", expect=0).stdout
    top = comment.partition("<details>")[0]
    assert "Lost cover" in top
    assert "`t1`" in top


def test_a_run_of_chosen_tasks_loses_no_cover(echo, scratch):
    chosen = ("--task", "t0", "--task", "t1")
    assert scratch.json(*GATE, *chosen, expect=0)["lost_tasks"] == []
    scratch.passgate("run", "--live", *chosen, "--trials", 5, "--out", "two.jsonl", expect=0)
    scratch.passgate("baseline", "show", "--out", "main.jsonl", expect=0)
    scratch.passgate("compare", "main.jsonl", "two.jsonl", expect=0)


@pytest.mark.parametrize(
    ("section", "key", "value"),
    [("gate", "alpha", 1e-9), ("baseline", "trials", 1), ("gate", "max_rounds", 1)],
)
def test_a_loosened_setting_takes_effect_only_once_merged(echo, scratch, section, key, value):
    echo.configure(**{section: {key: value}})
    echo.tasks(task("t0", behavior=EDIT), *map(task, names(8)[1:]))
    echo.break_code("t0")
    result = scratch.json(*GATE, expect=1)
    assert [(each["key"], each["after"]) for each in result["settings"]] == [
        (f"{section}.{key}", value)
    ]
    assert f"loosens `{section}.{key}`" in " ".join(result["reasons"])


def test_a_config_that_moves_is_held_to_the_baselines_settings(echo, scratch):
    echo.configure(gate={"alpha": 1e-9})
    (scratch.root / "passgate.yaml").rename(scratch.root / "evals.yaml")
    echo.break_code("t0")
    assert "settings-held" in codes(scratch.json(*GATE, "--config", "evals.yaml", expect=1))


def test_a_new_error_pattern_does_not_turn_the_changes_crashes_into_retries(echo, scratch):
    agent = {"type": "command", "command": ["sh", "{root}/agent.sh"], "env": ["WORLD"]}
    echo.configure(agent=agent | {"error_patterns": ["oops"]})
    every_other = """
    if ! rmdir "$WORLD/crashed-$task" 2>/dev/null; then
        mkdir "$WORLD/crashed-$task"; echo oops >&2; exit 1
    fi
    root="""
    scratch.write({"agent.sh": AGENT.replace("\n    root=", every_other)})
    assert scratch.json(*GATE, expect=1)["candidate"]["errors"] == 0


def test_a_baseline_in_which_nothing_passed_gives_no_pass(scratch):
    echo = Echo(scratch)
    echo.break_code(*names(8))
    start(echo).break_code()
    result = scratch.json(*GATE, expect=3)
    assert (codes(result)[0], result["acceptable"]) == ("nothing-passed", True)


@pytest.mark.parametrize(("reports_calls", "strict", "gate"), [(False, 1, 3), (True, 0, 0)])
def test_a_check_on_calls_needs_a_source_of_calls(scratch, reports_calls, strict, gate):
    echo = Echo(scratch)
    never = [{"type": "tool_not_called", "name": "refund"}]
    samples = [{"name": "right", "response": "t0", "expect": {"passed": True}}]
    echo.tasks(task("t0", constraints=never, samples=samples))
    start(echo)
    agent = {"type": "command", "command": ["sh", "{root}/agent.sh"], "env": ["WORLD"]}
    echo.configure(agent=agent | {"reports_calls": reports_calls})
    warnings = [each["kind"] for each in scratch.json("check", expect=0)["findings"]]
    assert ("calls" in warnings) == bool(strict)
    assert ("no-source-of-calls" in codes(scratch.json(*GATE, expect=gate))) == bool(gate)
    scratch.commit()
    assert scratch.json("baseline", "refresh", expect=0)["outcome"] == "unchanged"


def test_an_agent_that_reports_a_call_is_a_source_of_calls(scratch):
    echo = Echo(scratch)
    scratch.write({"agent.sh": """\n    echo '{"name": "look"}' > "$PASSGATE_EVIDENCE\"""" + AGENT})
    never = [{"type": "tool_not_called", "name": "refund"}]
    echo.tasks(*(task(name, constraints=never) for name in names(8)))
    start(echo)
    scratch.passgate(*GATE, expect=0)


def test_a_new_violation_on_an_edited_task_is_no_pass_without_a_base_agent(scratch):
    echo = Echo(scratch, gate={"constraints": "test"})
    tidy = [{"type": "only_changes", "paths": ["out/**"]}]
    echo.tasks(*(task(name, constraints=tidy) for name in names(8)))
    start(echo).tasks(
        task("t0", constraints=tidy, behavior=EDIT),
        *(task(name, constraints=tidy) for name in names(8)[1:]),
    )
    once = '\n    [ "$task" = t0 ] && mkdir "$WORLD/once" 2>/dev/null && touch stray\n    root='
    scratch.write({"agent.sh": AGENT.replace("\n    root=", once)})
    finding = scratch.json(*ALONE, expect=3)["findings"][0]
    assert (finding["code"], finding["tasks"]) == ("edited-tasks-fell", ["t0"])


def test_new_ids_are_renames_to_every_command(echo, scratch):
    echo.tasks(*(task(name) | {"id": f"new-{name}"} for name in names(8)))
    changes = scratch.json("check", expect=0)["changes"]
    assert (len(changes["renamed"]), changes["new"], changes["removed"]) == (8, [], [])
    assert scratch.json("gate", "--plan", expect=0)["now"]["tasks"] == 8
    scratch.commit()
    refreshed = scratch.json("baseline", "refresh", expect=0)
    assert (refreshed["outcome"], echo.calls()) == ("stored", [])
    assert refreshed["summary"]["results"]["new-t0"]["passed"] == 10


def test_retests_stay_out_of_the_suites_pass_rate(echo, scratch):
    echo.break_code("t0")
    live = scratch.json(*GATE, "--out", "run.jsonl", expect=1)
    scratch.passgate("baseline", "show", "--out", "main.jsonl", expect=0)
    again = scratch.json("compare", "main.jsonl", "run.jsonl", expect=1)
    assert again["tasks"][0]["candidate"]["retests_failed"] > 0
    assert (again["candidate"], again["p_value"]) == (live["candidate"], live["p_value"])


def test_a_gate_of_a_variant_counts_only_what_it_spent(scratch):
    echo = start(Echo(scratch, variants={"same": {"agent": {"env": ["WORLD"]}}}))
    comment = scratch.passgate(*GATE, "--variant", "same", "--format", "markdown", expect=0).stdout
    assert f"Spent {len(echo.calls())} trials" in comment


def test_a_selection_hides_no_deletion_and_takes_no_rename_for_one(echo, scratch):
    echo.tasks(*map(task, REST), task("t1", split="holdout") | {"id": "hidden"})
    result = scratch.json(*GATE, "--split", "dev", expect=3)
    assert result["lost_tasks"] == ["t3", "t5", "t7"]


def test_ids_that_shift_are_renames(echo, scratch):
    echo.tasks(*(task(f"t{number + 1}") | {"id": f"t{number}"} for number in range(7)))
    echo.break_code("t4")
    result = scratch.json("gate", "--live", expect=1)
    assert (result["broken_tasks"], result["lost_tasks"]) == (["t3"], ["t0 (former)"])
    assert (result["changes"]["renamed"], result["changes"]["changed"]) == (names(7), [])


def test_an_outage_on_edited_tasks_is_not_for_the_label_to_clear(echo, scratch):
    echo.tasks(*(task(name, behavior=EDIT) for name in names(8)))
    echo.set_world("down", *names(8))
    assert not scratch.json("gate", "--live", expect=3)["acceptable"]


@pytest.mark.parametrize("mishap", ["broken", "down"])
def test_tasks_that_the_baseline_mismeasured_are_guarded_or_named(scratch, mishap):
    echo = Echo(scratch, gate={"max_error_rate": 0.4})
    echo.publish()
    scratch.passgate("baseline", "refresh", expect=0)
    echo.set_world(mishap, "t1", "t3")
    scratch.passgate("baseline", "refresh", "--force", expect=0)
    echo.set_world(mishap)
    scratch.git("switch", "-q", "-c", "change")
    assert scratch.json(*ALONE, expect=0)["lost_tasks"] == []
    echo.break_code("t1", "t3")
    assert scratch.json(*GATE, expect=1)["broken_tasks"] == ["t1", "t3"]
    assert scratch.json(*ALONE, expect=3)["lost_tasks"] == ["t1", "t3"]


def test_a_branch_that_is_behind_is_not_blamed_for_what_main_gained(scratch):
    echo = Echo(scratch)
    echo.break_code(*FOUR)
    start(echo)
    scratch.git("switch", "-q", "main")
    echo.break_code()
    scratch.commit()
    scratch.passgate("baseline", "refresh", expect=0)
    scratch.git("switch", "-q", "change")
    assert scratch.json(*GATE, expect=0)["difference"] == 0


def test_a_cap_that_ends_the_drift_check_gives_no_regression(echo, scratch):
    echo.set_world("broken", *names(8))
    scratch.passgate(*ALONE, expect=1)
    echo.configure(run={"max_trials": len(echo.calls()) + 2})
    assert codes(scratch.json(*GATE, expect=3))[0] == "cap-reached"
