"""An edit of promptfoo's template is a change to the agent."""

import pytest

from support.promptfoo import CONFIG, case, load
from support.provider import FakeProvider

TESTS = [case(f"t{n}", description=f"t{n}") for n in range(6)]
FUNCTION = {"type": "function", "function": "bot.py:reply"}


def answer(text):
    """Told to be rude, it fails one test."""
    return "no" if "rude" in text and text.endswith("t0") else "ok"


def chat(system):
    return [{"role": "system", "content": system}, {"role": "user", "content": "{{q}}"}]


@pytest.fixture
def provider(scratch):
    with FakeProvider(lambda seen: answer(seen.system + seen.prompt)) as started:
        scratch.env |= started.env()
        yield started


def start(scratch, config, files=None, agent=None):
    load(scratch, config | {"tests": TESTS}, files)
    scratch.write({"passgate.yaml": {"agent": agent or {}}})
    scratch.git("init", "-q", "-b", "main")
    scratch.commit()
    scratch.passgate("baseline", "refresh", expect=0)
    scratch.git("checkout", "-q", "-b", "change")


def gate(scratch, files):
    scratch.commit(files)
    found = scratch.json("gate", "--live")
    return found["verdict"], [each["code"] for each in found["findings"]]


def inline(template, tests=TESTS):
    return {CONFIG: {"prompts": [template], "tests": tests}}


def test_a_harmful_template_is_a_regression_and_a_harmless_one_passes(scratch, provider):
    start(scratch, {"prompts": ["Be kind. {{q}}"]})
    assert gate(scratch, inline("Be rude. {{q}}"))[0] == "regression"
    assert gate(scratch, inline("Be warm. {{q}}"))[0] == "pass"


def test_so_is_a_harmful_system_message_which_the_builtin_agent_gets_as_one(scratch, provider):
    start(scratch, {"prompts": ["c.json"]}, {"c.json": chat("Be kind.")}, {"system": "Own."})
    assert provider.requests[0].system == "Own.\n\nBe kind."
    assert gate(scratch, {"c.json": chat("Be rude.")})[0] == "regression"


def test_so_is_a_file_that_the_agent_reads_as_well(scratch):
    bot = """
        from pathlib import Path

        def reply(prompt):
            assert prompt.startswith(Path(__file__).with_name("system.md").read_text())
            return "no" if "rude" in prompt and prompt.endswith("t0") else "ok"
    """
    files = {"c.json": chat("file://system.md"), "system.md": "Be kind.", "bot.py": bot}
    start(scratch, {"prompts": ["c.json"]}, files, FUNCTION)
    verdict, codes = gate(scratch, {"system.md": "Be rude."})
    assert (verdict, "base-agent-steady" in codes) == ("regression", True)


def test_harm_is_not_green_where_the_tests_changed_with_the_template(scratch, provider):
    start(scratch, {"prompts": ["Be kind. {{q}}"]})
    renamed = [each | {"vars": {"ask": each["vars"]["q"]}} for each in TESTS]
    verdict, codes = gate(scratch, inline("Be rude. {{ask}}", renamed))
    assert (verdict, codes[0]) == ("inconclusive", "edited-tasks-fell")
    assert gate(scratch, inline("Be warm. {{ask}}", renamed))[0] == "pass"


KIND, RUDE = "Be kind. {{q}}", "Be rude. {{q}}"


def labelled(**prompts):
    return [{"raw": text, "label": label} for label, text in prompts.items()]


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        ([KIND, RUDE], [RUDE, KIND], "pass"),
        ([KIND, RUDE], labelled(prod=KIND, legacy=RUDE), "pass"),
        ([KIND], labelled(prod=KIND, naive=RUDE), "pass"),
        (labelled(prod=KIND), labelled(prod=RUDE, new="Be warm. {{q}}"), "regression"),
        (labelled(prod=KIND, cheap=RUDE), labelled(prod=RUDE, cheap=KIND), "regression"),
        ([KIND], labelled(prod=RUDE, new="Be warm. {{q}}"), "inconclusive"),
    ],
)
def test_a_prompt_is_followed_by_its_label_and_then_by_its_text(
    scratch, provider, before, after, verdict
):
    start(scratch, {"prompts": before})
    assert gate(scratch, {CONFIG: {"prompts": after, "tests": TESTS}})[0] == verdict


def test_a_prompt_that_takes_anothers_text_is_not_excused_by_a_new_assertion(scratch, provider):
    start(scratch, {"prompts": labelled(prod=KIND, cheap=RUDE)})
    more = {"defaultTest": {"assert": [{"type": "not-contains", "value": "sorry"}]}}
    config = {"prompts": labelled(prod=RUDE, cheap=RUDE), "tests": TESTS} | more
    assert gate(scratch, {CONFIG: config})[0] != "pass"
