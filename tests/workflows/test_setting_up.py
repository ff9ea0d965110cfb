"""What is settled before or beside an agent's trials."""

import asyncio

import pytest

from passgate.errors import UsageError
from passgate.records import Plan, Source
from passgate.running.suites import header_for
from passgate.storage.runfile import Output
from passgate.suite.loading import load_project
from passgate.workflows.check.checking import check
from passgate.workflows.run import run
from passgate.workflows.scaffold.options import InitOptions, _suits_gateway
from passgate.workflows.scaffold.starting import _given_files
from support.agents import command_rig
from support.echo import task
from support.gates import project_of
from support.grading import grade
from support.loading import load, mistake
from support.provider import KEY

TASKS = {"tasks/a.yaml": [task("a"), task("b")]}


def ran(scratch, environment):
    output = Output(scratch.root / "run.jsonl")
    return asyncio.run(run(load(scratch, TASKS, **environment), output, live=True))


def test_a_build_that_fails_is_told_before_anything_is_spent(scratch, provider):
    command_rig(scratch, "ask('Hi')", model={}, build=["sh", "-c", "echo type error; exit 2"])
    with pytest.raises(UsageError, match=r"agent\.build exited with 2: type error"):
        ran(scratch, provider.env())
    assert provider.requests == []


def test_a_variable_that_holds_the_key_is_withheld_and_named(scratch, provider):
    command_rig(scratch, "ask(str(os.environ))", model={}, env=["AUTH"]).scratch.write(TASKS)
    done = scratch.passgate(
        "run", "--live", "--trials", 1, env=provider.env() | {"AUTH": f"Bearer {KEY}"}
    )
    assert "holds a provider's key: AUTH" in done.stdout
    assert (len(provider.requests), KEY in str([e.body for e in provider.requests])) == (2, False)


def test_a_cost_cap_stops_at_a_model_of_unknown_price(scratch, provider):
    agent = {"type": "command", "command": ["python", "-S", "{root}/agent.py"]}
    command_rig(scratch, "ask('Hi')", model={})
    scratch.write(
        {"passgate.yaml": {"agent": agent, "model": {}, "run": {"max_cost": 100, "concurrency": 1}}}
    )
    summary = ran(scratch, provider.env(model=""))
    assert (len(provider.requests), "no known `price`" in summary.problems[0]) == (1, True)


@pytest.mark.parametrize("reports_calls", [False, True])
def test_a_check_on_calls_is_blind_without_a_source_of_calls(scratch, reports_calls):
    agent = {"type": "command", "command": ["cat"], "reports_calls": reports_calls}
    never = task("t", constraints=[{"type": "tool_not_called", "name": "refund"}])
    suite = load(scratch.write({"passgate.yaml": {"agent": agent}, "tasks/t.yaml": never}))
    warned = "calls" in [each.kind for each in asyncio.run(check(suite)).findings]
    assert warned == header_for(suite, Source.LIVE, Plan()).tasks["t"].blind != reports_calls


def test_a_name_that_a_variable_overrides_is_noted(scratch):
    config = {"passgate.yaml": {"agent": {}, "model": {"name": "good"}}}
    for name, overridden in [("good", []), ("other", ["name"])]:
        header = header_for(load(scratch, config, EVAL_MODEL=name), Source.LIVE, Plan())
        assert header.overridden == overridden


@pytest.mark.parametrize("gate", [{"metrics": {"token": "5%"}}, {"slices": {"vip": {"rounds": 5}}}])
def test_a_metric_or_slice_that_names_nothing_is_refused(scratch, gate):
    assert "passgate.yaml:" in mistake(scratch, {"passgate.yaml": {"agent": {}, "gate": gate}})


def test_the_score_of_a_check_that_is_turned_round_is_worse_when_it_rises(scratch):
    scratch.write({"c.py": "def f(evidence): return 0.6"})
    scored = {"function": "c.py:f", "threshold": 0.7}
    checks = [
        scored | {"type": "python", "score": "firm"},
        scored | {"type": "not_python", "score": "rude"},
    ]
    assert grade(scratch, *checks).scores == {"firm": 0.6, "rude": -0.6}


@pytest.mark.parametrize(("files", "last"), [(12, "f11"), (13, "1 more")])
def test_init_lists_twelve_of_the_agents_files(scratch, files, last):
    names = [f"f{number:02}" for number in range(files)]
    agent = {"type": "command", "command": ["cat"], "files": {name: name for name in names}}
    scratch.write(TASKS | dict.fromkeys(names, "") | {"passgate.yaml": {"agent": agent}})
    assert _given_files(load_project(scratch.root / "passgate.yaml", scratch.env))[-1] == last


@pytest.mark.parametrize(
    "name", ["requirements.txt", "pyproject.toml", "package.json", "notes.txt"]
)
def test_init_finds_a_models_client_in_a_manifest(scratch, name):
    agent = project_of(agent={"type": "command", "command": ["cat"]}).config.agent
    found = _suits_gateway(InitOptions("./"), agent, scratch.write({name: "openai"}).root)
    assert found == (name != "notes.txt")
