"""For tests of the presets' real programs."""

import os

from passgate.suite.presets import preset
from support.provider import KEY, FakeProvider

NAMES = os.environ["PASSGATE_PRESETS"].split()
MODELS = dict.fromkeys(["opencode", "pi", "mini-swe-agent", "aider"], "gpt-6.1-sol")
MODELS["codex"] = "gpt-5.5"
"""The others choose their own."""
SHELLS = {
    "claude-code": ("Bash", "command"),
    "codex": ("exec_command", "cmd"),
    "gemini-cli": ("run_shell_command", "command"),
    "opencode": ("bash", "command"),
    "pi": ("bash", "command"),
    "mini-swe-agent": ("bash", "command"),
}


def only(*names):
    return [name for name in names if name in NAMES]


def shell(name, command):
    tool, key = SHELLS[name]
    return tool, {key: command}


def init(scratch, name):
    model = ["--model", MODELS[name]] if name in MODELS else []
    scratch.passgate("init", "--preset", name, *model, expect=0)


def provider_of(model):
    """Left to choose its model, Gemini CLI first asks a small one how hard the task is."""
    easy = '{"complexity_reasoning": "Easy.", "complexity_score": 10}'
    return FakeProvider(lambda seen: easy if "complexity_score" in str(seen.body) else model(seen))


def live(provider, name):
    address = provider.url if "openai" in preset(name).model.api else provider.root
    return {"EVAL_BASE_URL": address, "EVAL_API_KEY": KEY}
