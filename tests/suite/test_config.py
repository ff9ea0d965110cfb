import sys

import pytest

from passgate.errors import InputError, MissingKeyError, UsageError
from passgate.suite.endpoints import endpoint
from passgate.suite.loading import load_project
from passgate.suite.model_config import ModelConfig
from support.loading import load, mistake

MODEL = "model: {name: small, base_url: 'http://127.0.0.1:1/v1/', params: {seed: 1}}\n"


def config(scratch, text, variant=None, **variables):
    return load(scratch, {"passgate.yaml": text}, variant, **variables).config


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("", 1, "expected keys with values, found nothing"),
        ("name: x\n", 1, "the key 'agent' is missing"),
        ("agent: {}\ngate:\n  alfa: 0.1\n", 3, "gate: unknown key 'alfa'; did you mean 'alpha'?"),
        ("agent: {}\ngate:\n  alpha: 5\n", 3, "gate.alpha: should be less than 0.5, found 5"),
        ("agent: {}\ngate:\n  alpha: 0,05\n", 3, "should be a valid number"),
        ("agent: {}\nrun:\n  timeout: .inf\n", 3, "finite"),
        ("agent: {}\ntasks: absent\n", 2, "there is no folder of tasks at absent"),
        ("agent:\n  type: command\n", 1, "needs a command"),
        ("agent:\n  system: x\n  command: [a]\n", 3, "only for an agent with type: command"),
        ("agent:\n  tools:\n    - shel\n", 3, "did you mean 'shell'?"),
        ("agent:\n  tools:\n    - absent.py:f\n", 3, "there is no file 'absent.py'"),
        ("agent:\n  tools: [shell, shell]\n", 2, "two tools are named 'shell'"),
        ("agent: {}\nmodel:\n  base_url: localhost:8080\n", 3, "must start with http"),
        ("agent: {}\nvariants:\n  v:\n    agent:\n      sytem: x\n", 5, "did you mean 'system'?"),
        pytest.param(
            f"agent:\n  tools: ['{'x' * 5000}.py:f']",
            # From Python 3.14 on, a path that is too long simply does not exist.
            *((2, "there is no file") if sys.version_info >= (3, 14) else (1, "too long")),
            id="long tool",
        ),
    ],
)
def test_a_mistake_has_its_file_line_and_cause(scratch, text, line, cause):
    message = mistake(scratch, {"passgate.yaml": text})
    assert message.startswith(f"passgate.yaml:{line}: ")
    assert cause in message


def test_a_name_has_up_to_64_letters_of_any_alphabet(scratch):
    text = "agent: {{}}\ngate:\n  slices:\n    {}: {{tasks: [a]}}\n".format
    assert list(config(scratch, text("é" * 64)).gate.slices) == ["é" * 64]
    for name, cause in {"é" * 65: "at most 64 characters", "a|b": "must match"}.items():
        message = mistake(scratch, {"passgate.yaml": text(name)})
        assert message.startswith("passgate.yaml:4: ")
        assert cause in message


def test_a_missing_config_points_to_init(tmp_path):
    with pytest.raises(InputError, match="passgate init"):
        load_project(tmp_path / "passgate.yaml", {})


@pytest.mark.parametrize(
    "model",
    [
        "api_key_env: sk-secret",
        "api_key: sk-secret",
        "base_url: 'https://me:sk-secret@host'",
        "name: sk-secret, name: sk-secret",
        "api_key_env: 'sk-secret",
    ],
)
def test_a_pasted_key_is_not_shown(scratch, model):
    assert "secret" not in mistake(scratch, {"passgate.yaml": f"agent: {{}}\nmodel: {{{model}}}"})


def test_a_command_can_be_one_line(scratch):
    agent = config(scratch, "agent:\n  type: command\n  command: node '{root}/my agent.js'\n").agent
    assert agent.command == ["node", "{root}/my agent.js"]


@pytest.mark.parametrize(
    ("provider", "api", "url"),
    [
        ("openai", "openai-responses", "https://api.openai.com/v1"),
        (" Anthropic\n", "anthropic", "https://api.anthropic.com"),
    ],
)
def test_the_provider_sets_the_format_and_the_default_address(scratch, provider, api, url):
    model = config(scratch, "agent: {}", EVAL_PROVIDER=provider, EVAL_MODEL="big").model
    found = endpoint(model, {"EVAL_API_KEY": "secret\n"}, "model")
    assert (model.api, found.name, found.base_url, found.key) == (api, "big", url, "secret")
    assert "secret" not in repr(found)


def test_variables_override_the_config_unless_they_are_empty(scratch):
    text = f"agent: {{}}\n{MODEL}"
    model = config(scratch, text, EVAL_MODEL="big", EVAL_BASE_URL="", EVAL_PROVIDER="").model
    assert (model.name, model.base_url, model.params) == (
        "big",
        "http://127.0.0.1:1/v1",
        {"seed": 1},
    )
    assert config(scratch, text, EVAL_BASE_URL="http://[::1]:2").model.base_url == "http://[::1]:2"


def test_a_wrong_variable_is_named(scratch):
    assert "did you mean 'anthropic'" in mistake(scratch, EVAL_PROVIDER="antropic")
    assert "EVAL_BASE_URL: the URL must start" in mistake(scratch, EVAL_BASE_URL="host/v1")
    assert mistake(scratch, EVAL_BASE_URL="http://host:port").startswith("EVAL_BASE_URL: ")


def test_only_the_named_credential_is_read():
    with pytest.raises(MissingKeyError, match="MY_KEY is not set"):
        others = {"EVAL_API_KEY": "a", "OPENAI_API_KEY": "b"}
        endpoint(ModelConfig(name="m", api_key_env="MY_KEY"), others, "model")


@pytest.mark.parametrize(
    ("model", "key", "message"),
    [
        (None, "k", "set judge.name or EVAL_MODEL"),
        (ModelConfig(name="m"), "k", "set judge.base_url or EVAL_BASE_URL"),
        (ModelConfig(name="m"), "a\nb", "characters that no API key has"),
    ],
)
def test_what_a_live_run_lacks_is_named(model, key, message):
    with pytest.raises(UsageError, match=message):
        endpoint(model, {"EVAL_API_KEY": key}, "judge")


def test_a_judge_borrows_the_agents_provider_only_if_it_has_none(scratch):
    judge = config(scratch, f"agent: {{}}\n{MODEL}judge: {{name: wise}}").judge
    assert (judge.name, judge.base_url, judge.params) == ("wise", "http://127.0.0.1:1/v1", {})
    judge = config(scratch, f"agent: {{}}\n{MODEL}judge: {{api: anthropic}}").judge
    assert (judge.name, judge.base_url) == (None, None)


VARIANTS = f"""
agent: {{system: Be thorough., max_turns: 3, env: [A]}}
{MODEL}
variants:
  terse: {{agent: {{system: Be brief.}}, model: {{name: tiny}}}}
  own: {{agent: {{type: command, command: [cat]}}}}
"""


def test_a_variant_replaces_only_its_keys_and_keeps_the_judge(scratch):
    terse = config(scratch, VARIANTS, "terse", EVAL_MODEL="big", EVAL_BASE_URL="http://127.0.0.1:2")
    assert (terse.agent.system, terse.agent.max_turns) == ("Be brief.", 3)
    assert (terse.model.name, terse.model.base_url) == ("tiny", "http://127.0.0.1:2")
    assert terse.judge.name == "big"


def test_a_variant_can_be_another_type_of_agent(scratch):
    agent = config(scratch, VARIANTS, "own").agent
    assert (agent.command, agent.system, agent.env) == (["cat"], None, ["A"])


def test_an_unknown_variant(scratch):
    assert "did you mean 'terse'?" in mistake(scratch, {"passgate.yaml": VARIANTS}, "ters")
