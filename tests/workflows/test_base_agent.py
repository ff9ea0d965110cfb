"""The base agent excuses a drop only once it is proven."""

import json

import pytest

from support.courier import Courier, codes
from support.echo import EDIT, names, task
from support.provider import FakeProvider, fail

FOUR = ["t1", "t3", "t5", "t7"]
QUICK = {"baseline": {"trials": 6}}


@pytest.fixture
def courier(scratch):
    with FakeProvider() as provider:
        yield Courier(scratch, provider, **QUICK)


def edited(*which, **keys):
    keys = keys or {"behavior": EDIT}
    return [task(name, **keys) if name in which else task(name) for name in names(8)]


def why(result):
    return result["findings"][0]["code"], result["findings"][0]["figures"]["why"]


def test_a_provider_that_changed_is_not_blamed_on_the_change(courier, scratch):
    courier.start().drifted = set(FOUR)
    scratch.commit({"requirements.txt": "a-new-package"})
    code, result = courier.gate("--fresh")
    assert (code, result["drifted_tasks"]) == (0, FOUR)
    courier.break_code("t2")
    code, result = courier.gate("--fresh")
    assert (code, result["broken_tasks"], result["drifted_tasks"]) == (1, ["t2"], FOUR)


def test_a_base_agent_that_apologises_for_a_missing_build_is_not_proven(courier):
    courier.set_world("needs-build", *FOUR)
    courier.start().break_code(*FOUR)
    code, result = courier.gate()
    assert (code, why(result)) == (3, ("base-agent-unproven", "requests-differ"))
    assert "tool-missing" in result["findings"][0]["details"]["t1"]
    assert "tool-missing" in courier.run("gate", "--live", "--base", "main")[1]


@pytest.mark.parametrize("service", ["service", "flaky-service"])
@pytest.mark.long
def test_harm_through_a_service_that_both_agents_use_is_no_drift(courier, service):
    courier.start().set_world(service, *names(8)[1:])
    code, result = courier.gate()
    assert (code, why(result)) == (3, ("base-agent-unproven", "grades-worse"))


def test_a_variable_that_names_another_provider_is_no_drift(courier, scratch):
    courier.start()
    with FakeProvider(lambda seen: "no" if seen.prompt in FOUR else seen.prompt) as other:
        scratch.env |= other.env()
        code, result = courier.gate()
    assert (code, why(result)) == (3, ("base-agent-unproven", "other-provider"))


def test_the_changes_masks_do_not_prove_the_base_agent(courier):
    courier.set_world("needs-build", *FOUR)
    courier.start().break_code(*FOUR)
    courier.configure(replay={"mask": [" tool-missing|$"]}, **QUICK)
    assert why(courier.gate()[1]) == ("base-agent-unproven", "requests-differ")


def test_harm_that_only_the_judge_sees_is_no_drift(scratch):
    def reply(seen):
        if seen.body["model"] == "fake-model":
            return courier.answer(seen)
        return json.dumps({"reason": "so", "score": 1 if "wrong" in seen.prompt else 5})

    with FakeProvider() as provider:
        courier = Courier(scratch, provider, judge={"name": "judge"}, **QUICK)
        provider.replies = [reply]
        judged = [{"type": "judge", "rubric": "It names the task."}]
        courier.tasks(*(task(name) | {"outcome": judged} for name in names(4)))
        courier.start().set_world("service", "t0", "t1")
        assert why(courier.gate()[1]) == ("base-agent-unproven", "grades-worse")


def test_a_broken_dependency_is_not_hidden_by_an_edit_of_every_task(courier):
    courier.start().set_world("service", *names(8))
    courier.tasks(*edited(*names(8)))
    code, result = courier.gate()
    assert (code, codes(result)[0]) == (3, "edited-tasks-fell")


@pytest.mark.parametrize("without_build", ["crash", "error", "apologise"])
@pytest.mark.long
def test_a_base_agent_that_cannot_do_the_edited_tasks_does_not_stand_in(courier, without_build):
    courier.set_world("needs-build", *FOUR)
    courier.set_world("without-build", without_build)
    courier.start().tasks(*edited(*names(8)))
    assert courier.gate()[0] == 0
    courier.break_code(*FOUR)
    courier.drifted = {"t0"} if without_build == "error" else set()
    code, result = courier.gate()
    assert (code, codes(result)[0], result["findings"][0]["tasks"]) == (
        3,
        "edited-tasks-fell",
        FOUR,
    )


def test_drift_does_not_clear_the_doubt_about_an_edited_task(courier):
    courier.set_world("needs-build", "t1")
    courier.set_world("without-build", "error")
    courier.start().tasks(*edited("t1"))
    courier.break_code("t1")
    courier.drifted = {"t4"}
    code, result = courier.gate()
    assert (code, codes(result)[0]) == (3, "edited-tasks-fell")


def test_harmful_instructions_in_the_workspace_are_lost_cover(courier, scratch):
    scratch.write({"fixture/CLAUDE.md": "Be kind."})
    courier.tasks(*edited(*names(8), workspace="fixture"))
    courier.start()
    scratch.write({"fixture/CLAUDE.md": "HARM"})
    code, result = courier.gate()
    assert (code, codes(result)[0], result["lost_tasks"]) == (3, "too-much-cover-lost", names(8))


def test_harmful_instructions_that_prepare_copies_are_no_drift(courier, scratch):
    scratch.write({"CLAUDE.md": "Be kind.", "prepare.sh": 'cp "$(dirname "$0")/CLAUDE.md" .'})
    courier.tasks(*edited(*FOUR, prepare=["sh", "{root}/prepare.sh"]))
    courier.start()
    scratch.write({"CLAUDE.md": "HARM"})
    code, result = courier.gate()
    assert (code, why(result)) == (3, ("base-agent-unproven", "requests-differ"))


def test_an_edited_task_is_replayed_as_the_baselines_commit_defined_it(courier, scratch):
    courier.start()
    scratch.git("switch", "-q", "main")
    courier.tasks(task("t0") | {"prompt": "other"}, *map(task, names(8)[1:]))
    scratch.commit()
    courier.drifted = {"t0"}
    code, result = courier.gate()
    assert (code, result["lost_tasks"], result["changes"]["remeasured"]) == (0, ["t0"], ["t0"])


def test_a_retired_model_of_the_base_agent_does_not_stop_the_change(scratch):
    with FakeProvider() as provider:
        courier = Courier(scratch, provider, **QUICK).start()
        courier.tasks(*edited("t1"))
        scratch.env["EVAL_MODEL"] = "newer"
        provider.replies = [
            lambda seen: courier.answer(seen) if seen.body["model"] == "newer" else fail(403)
        ]
        assert courier.gate("--fresh")[0] == 0
        courier.break_code("t1")
        code, result = courier.gate("--fresh")
    assert (code, codes(result)[0], result["acceptable"]) == (3, "edited-tasks-fell", True)


def test_a_resumed_gate_uses_no_trials_of_another_base_commit(courier, scratch):
    courier.start().break_code("t1")
    scratch.commit()
    courier.tasks(*edited("t1"))
    assert courier.run("gate", "--live", "--base", "HEAD", "--out", "run.jsonl")[0] == 3
    assert courier.gate("--out", "run.jsonl", "--resume")[0] == 1


def test_a_gate_that_is_resumed_after_an_outage_runs_its_errors_again(courier):
    courier.start().set_world("down", *FOUR)
    assert courier.gate("--out", "run.jsonl")[0] == 3
    courier.set_world("down")
    code, result = courier.gate("--out", "run.jsonl", "--resume")
    assert (code, result["candidate"]["errors"]) == (0, 0)
