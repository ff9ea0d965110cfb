from support.echo import names, task
from support.projects import REPOSITORY
from support.provider import FakeProvider


def test_the_four_inspect_tasks_in_two_groups_make_eight_trials(scratch):
    config = ("--config", REPOSITORY / "passgate.yaml", "--tag", "inspect")
    done = scratch.passgate("ab", *config, "--variant", "terse", "--trials", 1, "--out", "ab.jsonl")
    assert done.stderr.startswith("8 scripted trials")
    assert len(scratch.trials("ab.jsonl")) == len(scratch.trials("ab.base.jsonl")) == 4
    assert "no measure of the agent" in done.stdout


def test_base_and_variant_take_turns_and_a_worse_variant_is_called(scratch):
    variants = {"cheap": {"agent": {"system": "Guess."}, "model": {"name": "small"}}}
    scratch.write({"passgate.yaml": {"agent": {"system": "Think."}, "variants": variants}})
    scratch.write({"tasks/t.yaml": [task(name) for name in names(4)]})
    arguments = ("ab", "--variant", "cheap", "--live", "--trials", 5, "--concurrency", 1)
    with FakeProvider(lambda seen: seen.prompt if seen.system == "Think." else "no") as provider:
        result = scratch.json(*arguments, env=provider.env(), expect=1)
    assert [(seen.prompt, seen.body["model"]) for seen in provider.requests[:4]] == [
        ("t0", "fake-model"),
        ("t0", "small"),
        ("t1", "small"),
        ("t1", "fake-model"),
    ]
    assert (result["difference"], len(provider.requests)) == (-1, 40)
    assert (result["better"], result["verdict"]) == ("base", "regression")


def test_a_variant_that_cannot_run_spends_nothing_on_the_base(scratch):
    variants = {"other": {"model": {"api_key_env": "OTHER_KEY"}}}
    scratch.write({"passgate.yaml": {"agent": {}, "variants": variants}, "tasks/t.yaml": task("a")})
    with FakeProvider("a") as provider:
        done = scratch.passgate("ab", "--variant", "other", "--live", env=provider.env(), expect=2)
    assert "OTHER_KEY" in done.stderr
    assert provider.requests == []
