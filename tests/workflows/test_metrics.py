"""`gate.metrics` and `gate.slices`, end to end."""

import pytest

from support.provider import FakeProvider, Say
from support.shop import Shop, tasks, verdict

CODE = """
    def reply(prompt):
        return ask({"role": "system", "content": "Be brief."}, prompt)["content"]
"""
PRICE = {"price": {"input": 1, "output": 1}}


class Model:
    tokens = 100

    def __init__(self):
        self.asked = {}

    def __call__(self, seen):
        count = self.asked[seen.prompt] = self.asked.get(seen.prompt, 0) + 1
        slips = "hasty" in seen.system and seen.prompt.startswith("c") and count % 5 < 2
        text = "no" if slips else "yes" if "vague" in seen.system else "yes, surely"
        return Say(text, usage=(self.tokens * (3 if "wordy" in seen.system else 1), count % 7))


@pytest.fixture
def shop(scratch):
    with FakeProvider(model := Model()) as provider:
        shop = Shop(scratch, provider)
        shop.model = model
        yield shop


def test_tripled_tokens_are_told_without_any_setting_and_do_not_block(shop):
    shop.publish(code=CODE, suite=tasks(0, 20))
    shop.edit("brief", "wordy")
    said, codes = verdict(shop.gate())
    assert (said, "metric-rose" in codes) == ("pass", True)
    assert "tokens" in shop.comment().partition("<details")[0].lower()


def test_a_metric_blocks_beyond_its_tolerance_which_the_change_cannot_loosen(shop):
    shop.publish(code=CODE, gate={"metrics": {"tokens": "25%"}})
    shop.edit("brief", "short")
    assert verdict(shop.gate())[0] == "pass"
    shop.edit("short", "wordy")
    shop.edit("25%", "900%", "passgate.yaml")
    said, codes = verdict(shop.gate())
    assert (said, {"metric-worse", "settings-held"} <= codes) == ("regression", True)


def test_a_provider_that_turned_costly_is_not_laid_on_the_change(shop):
    shop.publish(code=CODE, gate={"metrics": {"tokens": "25%"}})
    shop.model.tokens = 300
    shop.edit("brief", "short")
    said, codes = verdict(shop.gate())
    assert (said, "metric-drift" in codes) == ("pass", True)
    shop.edit("short", "wordy")
    assert verdict(shop.gate())[0] == "regression"


def test_both_sides_are_priced_from_one_table(shop):
    shop.publish(code=CODE, model=PRICE, gate={"metrics": {"cost": "25%"}})
    shop.edit('"input": 1', '"input": 10', "passgate.yaml")
    assert verdict(shop.gate("--fresh"))[0] == "pass"
    shop.edit('"input": 10', '"input": 0.1', "passgate.yaml")
    shop.edit("brief", "wordy")
    assert verdict(shop.gate())[0] == "regression"


def test_a_metric_that_has_no_values_gives_no_pass(shop):
    shop.publish(code=CODE, gate={"metrics": {"cost": "25%"}})
    shop.edit("brief", "short")
    said, codes = verdict(shop.gate())
    assert (said, "metric-unmeasured" in codes) == ("inconclusive", True)


def test_a_score_that_falls_blocks_though_every_trial_passes(shop):
    scored = [{"type": "python", "function": "c.py:f", "score": "firmness"}]
    files = {"c.py": "def f(evidence): return 0.9 if 'surely' in evidence.response else 0.6"}
    gate = {"metrics": {"firmness": 0.05}}
    shop.publish(code=CODE, suite=tasks(behavior=scored), files=files, gate=gate)
    shop.edit("brief", "vague")
    result = shop.gate()
    assert (result["verdict"], result["candidate"]["pass_rate"]) == ("regression", 1)


def test_a_metric_or_slice_that_names_nothing_is_refused(shop):
    shop.publish(code=CODE, trials=1)
    for gate in ('{"metrics": {"token": "5%"}}', '{"slices": {"critical": {"rounds": 5}}}'):
        shop.scratch.git("checkout", "passgate.yaml")
        shop.edit('"model"', f'"gate": {gate}, "model"', "passgate.yaml")
        assert "passgate.yaml:" in shop.scratch.passgate("check", expect=2).stderr


@pytest.mark.long
def test_a_slice_catches_what_the_suite_would_miss_even_if_the_change_takes_its_tag_off(shop):
    suite = tasks(3, 0, tags=["critical"]) + tasks(0, 17)
    shop.publish(code=CODE, suite=suite, trials=10, gate={"slices": {"critical": {"rounds": 10}}})
    shop.edit("brief", "short")
    assert verdict(shop.gate())[0] == "pass"
    assert sum(seen.prompt == "c0" for seen in shop.paid) == 10
    assert sum(seen.prompt == "l0" for seen in shop.paid) < 4

    shop.edit("short", "hasty")
    shop.scratch.write({"tasks/all.yaml": suite[:1] + tasks(3, 17)[1:]})
    result = shop.gate()
    [dropped] = [each for each in result["findings"] if each["code"] == "slice-dropped"]
    assert (result["verdict"], dropped["tasks"]) == ("regression", ["c0", "c1", "c2"])


def test_a_task_that_moves_to_a_model_without_a_price_gives_no_pass(shop):
    code = "def reply(prompt): return ask(prompt, model='dear' if prompt == '' else 'a')['content']"
    prices = {"price": {"a": PRICE["price"]}}
    shop.publish(code=code, model=prices, gate={"metrics": {"cost": "25%"}})
    shop.edit("prompt == ''", "prompt == 'c0'")
    said, codes = verdict(shop.gate())
    assert (said, "metric-unmeasured" in codes) == ("inconclusive", True)


def test_the_score_of_a_check_that_is_turned_round_is_worse_when_it_rises(shop):
    scored = [{"type": "not_python", "function": "c.py:f", "threshold": 0.7, "score": "rude"}]
    files = {"c.py": "def f(evidence): return 0.1 if 'surely' in evidence.response else 0.6"}
    gate = {"metrics": {"rude": 0.05}}
    shop.publish(code=CODE, suite=tasks(behavior=scored), files=files, gate=gate)
    shop.edit("brief", "vague")
    assert verdict(shop.gate())[0] == "regression"


def test_the_plan_counts_the_rounds_that_a_metric_needs(shop):
    shop.publish(code=CODE, gate={"metrics": {"tokens": 0}})

    def plans():
        return [shop.run("gate", "--plan", *flags)["now"] for flags in ([], ["--fresh"])]

    shop.edit("brief", "short")
    with_metric = plans()
    shop.edit('"tokens": 0', "", "passgate.yaml")
    shop.refresh()
    shop.edit("short", "brief")
    for more, fewer in zip(with_metric, plans(), strict=True):
        assert more["expected_trials"] > 1.5 * fewer["expected_trials"]


def test_a_task_does_not_leave_a_slice_by_being_renamed(shop):
    shop.publish(code=CODE, suite=tasks(1, 3), gate={"slices": {"vip": {"tasks": ["c0"]}}})
    shop.scratch.write({"tasks/all.yaml": [e | {"id": f"new-{e['id']}"} for e in tasks(1, 3)]})
    shop.edit('"c0"', '"new-l0"', "passgate.yaml")
    shop.edit("brief", "short")
    shop.gate()
    assert sum(seen.prompt == "c0" for seen in shop.paid) == 10
