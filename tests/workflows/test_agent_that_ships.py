"""A change of model, service or build is measured, or is no pass."""

import json

import pytest

from support.agents import KINDS, bot
from support.provider import KEY, FakeProvider, Raw

CODE = """
    def reply(prompt):
        ask({"role": "system", "content": "Guard."}, prompt, model="small")
        return ask({"role": "system", "content": "Help."}, prompt, model="good")["content"]
"""
TASKS = [
    {"id": name, "prompt": name, "outcome": [{"type": "contains", "value": "yes"}]}
    for name in "abcd"
]


@pytest.fixture
def provider():
    with FakeProvider(lambda seen: "yes" if seen.model in ("good", "fake-model") else "no") as fake:
        yield fake


def publish(scratch, env, kind="function", code=CODE, agent=None, **config):
    scratch.git("init", "-q", "-b", "main")
    scratch.write(bot(kind, code, agent, baseline={"trials": 4}, run={"concurrency": 2}, **config))
    scratch.commit({"tasks/all.yaml": TASKS})
    scratch.passgate("baseline", "refresh", env=env, expect=0)


def edit(scratch, old, new, file="bot.py"):
    text = (scratch.root / file).read_text()
    assert old in text
    scratch.write({file: text.replace(old, new)})


def gate(scratch, env):
    result = scratch.json("gate", "--live", "--base", "main", env=env)
    return result["verdict"], {finding["code"] for finding in result["findings"]}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.long
def test_a_model_that_is_swapped_in_the_code_is_measured(scratch, provider, kind):
    env = provider.env(model="")
    publish(scratch, env, kind)
    edit(scratch, '"good"', '"weak"')
    assert {each["state"] for each in scratch.json("check")["replays"]} == {"stale"}
    verdict, codes = gate(scratch, env)
    assert (verdict, "base-agent-steady" in codes) == ("regression", True)


@pytest.mark.parametrize("kind", ["function", "http"])
@pytest.mark.long
def test_a_warm_agent_is_proven_when_the_provider_drifts(scratch, provider, kind):
    env = provider.env(model="")
    publish(scratch, env, kind)
    provider.replies = [lambda seen: "yes" if seen.prompt in "ab" else "no"]
    edit(scratch, "Help.", "Help!")
    verdict, codes = gate(scratch, env)
    assert (verdict, "drift" in codes) == ("pass", True)


def test_a_change_to_a_replaced_name_is_no_pass_unless_it_is_now_the_configured_one(
    scratch, provider
):
    env = provider.env()
    publish(scratch, env)
    text = scratch.passgate("gate", "--live", env=env, expect=0).stdout
    assert "The model good was replaced by fake-model" in text
    for old, new, verdict in [
        ('"good"', '"weak"', "inconclusive"),
        ('"Help."}, prompt, model="weak"', '"Help."}, prompt, model="small"', "inconclusive"),
        ('"Help."', '"Help kindly."', "inconclusive"),
        ('model="small")["', 'model="fake-model")["', "pass"),
    ]:
        edit(scratch, old, new)
        found, codes = gate(scratch, env)
        assert (found, "request-replaced" in codes) == (verdict, verdict != "pass"), new


def test_a_baseline_without_the_names_says_so(scratch, provider):
    env = provider.env()
    publish(scratch, env)
    scratch.passgate("baseline", "refresh", "--shard", "1/1", "--force", "--out", "old", env=env)
    lines = map(json.loads, (scratch.root / "old").read_text().splitlines())
    kept = [{key: each[key] for key in each.keys() - {"models", "configured"}} for each in lines]
    scratch.write({"old": "".join(json.dumps(each) + "\n" for each in kept)})
    scratch.passgate("baseline", "refresh", "old", expect=0)
    edit(scratch, '"good"', '"weak"')
    assert "models-unknown" in gate(scratch, env)[1]


def test_a_name_in_the_config_that_a_variable_overrides_is_no_pass(scratch, provider):
    env = provider.env()
    publish(scratch, env, model={"name": "good"})
    assert gate(scratch, env)[0] == "pass"
    edit(scratch, '"good"', '"weak"', "passgate.yaml")
    verdict, codes = gate(scratch, env)
    assert (verdict, "config-overridden" in codes) == ("inconclusive", True)


def test_a_service_that_changed_is_not_taken_for_the_models_drift(scratch, provider):
    code = """
        def reply(prompt):
            found = post({}, "/providers/search/find").read().decode()
            return ask(found, model="good" if found == "much" else "weak")["content"]
    """
    env = provider.env(model="")
    with FakeProvider(Raw("much")) as search:
        providers = {"search": {"base_url": search.root, "url_env": "SEARCH_URL"}}
        publish(scratch, env, code=code, providers=providers)
        search.replies = [Raw("nothing")]
        verdict, codes = gate(scratch, env)
    assert (verdict, "base-agent-unproven" in codes) == ("inconclusive", True)


def test_each_side_is_built_once_from_its_own_source(scratch, provider):
    log = scratch.root.parent / "builds"
    build = ["sh", "-c", 'cp bot.py built.py && echo "$PWD" >> "$LOG"']
    agent = {"build": build, "set": {"LOG": str(log)}, "function": "built.py:reply"}
    scratch.write({".gitignore": "built.py"})
    env = provider.env(model="")
    publish(scratch, env, agent=agent)
    edit(scratch, '"good"', '"weak"')
    log.unlink()
    assert gate(scratch, env)[0] == "regression"
    ours, theirs = log.read_text().split()
    assert ours == str(scratch.root) != theirs


def test_a_base_build_that_installs_into_shared_packages_is_undone(scratch, provider):
    packages = scratch.root / ".venv/lib/python3.11/site-packages"
    packages.mkdir(parents=True)
    install = f"rm -f {packages}/bot.py && cp bot.py {packages}"
    scratch.write({".gitignore": ".venv"})
    env = provider.env(model="")
    publish(scratch, env, agent={"build": ["sh", "-c", install]})
    edit(scratch, '"good"', '"weak"')
    assert gate(scratch, env)[0] == "regression"
    assert '"weak"' in (packages / "bot.py").read_text()


def test_a_build_that_fails_is_told_before_anything_is_spent(scratch, provider):
    agent = {"build": ["sh", "-c", "echo type error; exit 2"]}
    scratch.write(bot("function", CODE, agent) | {"tasks/all.yaml": TASKS})
    said = scratch.passgate("run", "--live", env=provider.env(), expect=2).stderr
    assert ("agent.build exited with 2: type error" in said, provider.requests) == (True, [])


def test_a_variable_that_holds_the_key_is_withheld_and_named(scratch, provider):
    code = "def reply(prompt): return ask(str(os.environ))['content']"
    scratch.write(bot("function", code, {"env": ["AUTH"]}) | {"tasks/all.yaml": TASKS})
    done = scratch.passgate("run", "--live", env=provider.env() | {"AUTH": f"Bearer {KEY}"})
    assert "holds a provider's key: AUTH" in done.stdout
    assert KEY not in str([seen.body for seen in provider.requests])


def test_a_cost_cap_stops_at_a_model_of_unknown_price(scratch, provider):
    limits = {"max_cost": 100, "concurrency": 1}
    scratch.write(bot("function", CODE, run=limits) | {"tasks/all.yaml": TASKS})
    result = scratch.json("run", "--live", env=provider.env(model=""), expect=3)
    assert (result["trials"], "no known `price`" in result["problems"][0]) == (1, True)


def test_a_service_that_runs_elsewhere_is_never_taken_for_unchanged(scratch, provider):
    provider.replies = [Raw({"a": "yes"})]
    agent = {"type": "http", "url": f"{provider.root}/v1/chat/completions", "answer": "a"}
    scratch.git("init", "-q", "-b", "main")
    config = {"agent": agent, "baseline": {"trials": 4}}
    scratch.commit({"passgate.yaml": config, "tasks/all.yaml": TASKS})
    scratch.passgate("baseline", "refresh", expect=0)
    provider.replies = [Raw({"a": "no"})]
    assert gate(scratch, {})[0] == "regression"
    refresh = scratch.json("baseline", "refresh")
    assert (refresh["outcome"], refresh["trials_spent"]) == ("stored", 16)


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [("0", "2", "inconclusive"), ("0.2", "None", "inconclusive"), ("0.2", "0", "pass")],
)
def test_a_change_to_a_replaced_parameter_is_no_pass(scratch, provider, old, new, verdict):
    code = f"def reply(prompt): return ask(prompt, model='good', temperature={old})['content']"
    env = provider.env(model="")
    publish(scratch, env, code=code, model={"params": {"temperature": 0}})
    edit(scratch, f"temperature={old}", f"temperature={new}")
    assert {each["state"] for each in scratch.json("check")["replays"]} == {"stale"}
    assert gate(scratch, env)[0] == verdict


def test_a_part_that_moves_to_another_parts_model_is_seen_with_a_new_prompt(scratch, provider):
    plan = 'ask({"role": "system", "content": "Plan."}, prompt, model="good"); return'
    env = provider.env(model="good")
    publish(scratch, env, code=CODE.replace("return", plan))
    edit(scratch, '"Help."}, prompt, model="good"', '"Help!"}, prompt, model="small"')
    assert "request-replaced" in gate(scratch, env)[1]


def test_a_change_in_what_a_warm_agent_asks_of_a_service_is_stale(scratch, provider):
    code = """
        import functools, uuid
        login = functools.cache(lambda: post({}, "/providers/shop/login").read())
        def reply(prompt):
            login()
            headers = {"ledger": "real", "traceparent": uuid.uuid4().hex}
            post({"order": prompt}, "/providers/shop/refund", **headers)
            return ask(prompt, model="good")["content"]
    """
    with FakeProvider(Raw("done")) as shop:
        providers = {"shop": {"base_url": shop.root, "url_env": "SHOP_URL"}}
        publish(scratch, provider.env(model=""), code=code, providers=providers)
    for state, *change in [
        ("same", "def reply", "def  reply"),
        ("stale", 'post({"order"', '0 and post({"order"'),
        ("stale", 'post({"order"', 'for _ in "ab": post({"order"'),
        ("stale", '"real"', '"test"'),
        ("stale", shop.root, f"{shop.root}/old", "passgate.yaml"),
    ]:
        edit(scratch, *change)
        assert {each["state"] for each in scratch.json("check")["replays"]} == {state}, change
        scratch.git("checkout", ".")
