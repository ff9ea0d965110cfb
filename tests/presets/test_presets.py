"""Each preset with its real program. `make presets` installs them, and runs these."""

import hashlib
import json
import re
import threading
from dataclasses import replace
from datetime import date, timedelta

import pytest

from passgate.records import Role
from passgate.suite.presets import preset
from support.coding import ANY, needs_sandbox
from support.guides import follow
from support.other_days import yesterday
from support.presets import MODELS, NAMES, SHELLS, init, live, only, provider_of, shell
from support.provider import Say, call, fail

pytestmark = needs_sandbox
READERS = {
    "claude-code": ("Read", "file_path"),
    "gemini-cli": ("read_file", "file_path"),
    "opencode": ("read", "filePath"),
    "pi": ("read", "path"),
}
# It fails if another trial has been in this home.
FIX = 'mkdir "$HOME/notes" && echo "def add(a, b): return a + b" > calc.py'
# Aider asks a model that it does not know for whole files.
EDIT = "calc.py\n```\ndef add(a, b): return a + b\n```\n"


def calls_of(name):
    """Those that fail, and then the one that does the work."""
    if name == "aider":
        return []
    missing = [(READERS[name][0], {READERS[name][1]: "missing.txt"})] if name in READERS else []
    # opencode keeps a command's exit code from the model too.
    exits = [] if name == "opencode" else [shell(name, "echo no; exit 3")]
    return [*missing, *exits, shell(name, FIX)]


def steps(name, calls):
    finish = preset(name).finish
    last = Say(EDIT if name == "aider" else "Fixed.", [tuple(finish.values())] if finish else [])
    return [*(Say(calls=[each]) for each in calls), last]


def script(says):
    return [
        {"text": each.text, "calls": [{"name": name, "args": args} for name, args in each.calls]}
        for each in says
    ]


def project(scratch, name, says, task=None, **config):
    coding = {
        "id": "add",
        "prompt": "Fix add in calc.py.",
        "files": {"calc.py": "def add(a, b): return a - b\n"},
        "outcome": [{"type": "command", "run": ["python", "check.py"], "hidden": "hidden"}],
        "constraints": [{"type": "only_changes", "paths": ["calc.py"]}],
        "script": script(says),
    }
    usual = {"agent": {"preset": name}, "model": {"name": MODELS.get(name)}}
    scratch.git("init", "-q", "-b", "main")
    scratch.commit(
        {
            "passgate.yaml": usual | {"run": {"concurrency": 4}} | config,
            "tasks/add.yaml": coding | (task or {}),
            "hidden/check.py": "import calc; assert calc.add(1, 2) == 3",
        }
    )


def evidence(scratch, *flags):
    scratch.passgate("run", "--out", "../run.jsonl", *flags)
    return scratch.trials("../run.jsonl")[0]


@pytest.mark.parametrize("sandbox", [{"sandbox": False}, {}], ids=["open", "default"])
@pytest.mark.parametrize("name", NAMES)
def test_a_coding_task_passes_side_by_side_and_replays_as_the_same(scratch, name, sandbox):
    calls = calls_of(name)
    says = steps(name, calls)
    project(scratch, name, says, **sandbox)
    trial = evidence(scratch)
    assert (trial["status"], trial["reasons"], trial["unserved"]) == ("pass", [], [])
    failed = [each["is_error"] for each in trial["evidence"]["tools"]][: len(calls)]
    assert failed == [each[1] != shell(name, FIX)[1] for each in calls]
    assert trial["evidence"]["response"] == says[-1].text.strip()

    together, started = threading.Barrier(4), []

    def model(seen):
        # The first four trials are all in flight at once.
        if not seen.results and len(started) < 4:
            started.append(seen)
            together.wait(120)
        return says[len(seen.results)]

    with provider_of(model) as provider:
        env = live(provider, name)
        summary = scratch.json("baseline", "refresh", env=env, expect=0)["summary"]
        assert (summary["passed"], summary["trials"], together.broken) == (4, 4, False)
        assert scratch.json("doctor", "--live", env=env, expect=0)["volatile"] == []
    report = scratch.json("check")
    assert [(e["task"], e["state"]) for e in report["replays"]] == [("add", "same")]
    assert (report["touch"]["trials"], report["touch"]["same"]) == (4, True)


HISTORY = [{"role": "user", "content": "I am Ada."}, {"role": "assistant", "content": "Hi, Ada."}]


@pytest.mark.parametrize(
    ("history", "sandbox"), [([], {"sandbox": False}), (HISTORY, {})], ids=["open", "history"]
)
@pytest.mark.parametrize("name", NAMES)
def test_a_conversation_is_remembered_and_replays_as_the_same(scratch, name, history, sandbox):
    ending = steps(name, [])[-1].calls
    earlier = [*(each["content"] for each in history), "Pick a fruit.", "A quince."]

    def model(seen):
        return Say("It is yellow." if "Its colour?" in str(seen.body) else "A quince.", ending)

    answers = [{"value": "A quince.", "turn": 1}, {"value": "It is yellow."}]
    task = {"prompt": "Pick a fruit.", "turns": ["Its colour?"], "history": history}
    task["outcome"] = [{"type": "equals"} | each for each in answers]
    project(scratch, name, steps(name, []), task, baseline={"trials": 2}, **sandbox)
    with provider_of(model) as provider:
        summary = scratch.json("baseline", "refresh", env=live(provider, name), expect=0)["summary"]
    assert (summary["passed"], summary["trials"]) == (2, 2)
    later = [str(seen.body) for seen in provider.requests if "Its colour?" in str(seen.body)]
    later = [body for body in later if "complexity_score" not in body]
    assert [[words for words in earlier if words in body] for body in later] == [earlier] * 2
    assert [(e["task"], e["state"]) for e in scratch.json("check")["replays"]] == [("add", "same")]


@pytest.mark.parametrize("name", only(*SHELLS))
def test_calls_that_run_side_by_side_replay_as_the_same(scratch, name):
    calls = [shell(name, f"cat {each}/notes.txt") for each in "abc"]
    if name in READERS:
        calls[:0] = [(READERS[name][0], {READERS[name][1]: f"{each}/notes.txt"}) for each in "abc"]
    files = {f"{each}/notes.txt": f"  {each}  \n" for each in "abc"}
    files |= {f"{e}/{rules}.md": f"Rule {e}." for e in "abc" for rules in ("CLAUDE", "AGENTS")}
    task = {"files": files, "outcome": [{"type": "contains", "value": "Fixed."}]}
    project(scratch, name, steps(name, []), task)

    def model(seen):
        return steps(name, [])[-1] if seen.results else Say(calls=calls)

    with provider_of(model) as provider:
        summary = scratch.json("baseline", "refresh", env=live(provider, name), expect=0)["summary"]
    assert (summary["passed"], summary["trials"]) == (4, 4)
    report = scratch.json("check")
    assert [each["detail"] for each in report["replays"]] == [None]
    assert (report["touch"]["trials"], report["touch"]["same"]) == (4, True)


DELEGATIONS = {
    "claude-code": ("Agent", {"description": "Look", "run_in_background": False}),
    "gemini-cli": ("invoke_agent", {"agent_name": "generalist"}),
    "opencode": ("task", {"description": "Look", "subagent_type": "general"}),
}


@pytest.mark.parametrize("name", only(*DELEGATIONS))
def test_the_calls_of_subagents_are_read(scratch, name):
    tool, args = DELEGATIONS[name]

    def model(seen):
        part = next((each for each in "12" if f"Part {each}." in str(seen.said(Role.USER))), None)
        if part and not seen.results:
            return Say(calls=[shell(name, f"echo part {part}; exit {int(part) - 1}")])
        if part and "complete_task" in str(seen.body["tools"]):
            return call("complete_task", result={"response": "Done."})
        if seen.results:
            return "Done."
        return Say(calls=[(tool, args | {"prompt": f"Part {each}."}) for each in "12"])

    project(scratch, name, steps(name, []), baseline={"trials": 3})
    with provider_of(model) as provider:
        scratch.env |= live(provider, name)
        calls = evidence(scratch, "--live")["evidence"]["tools"]
        scratch.passgate("baseline", "refresh", expect=0)
    ran = {e["args"]["command"][:11]: e["is_error"] for e in calls if e["name"] == SHELLS[name][0]}
    assert ran == {"echo part 1": False, "echo part 2": name != "opencode"}
    assert [each["is_error"] for each in calls if each["name"] == tool] == [False, False]
    assert [each["detail"] for each in scratch.json("check")["replays"]] == [None]


@pytest.mark.parametrize("name", only("codex"))
def test_a_call_that_is_hidden_in_code_cannot_be_ruled_out(scratch, name):
    code = f"text(await tools.exec_command({{cmd: '{FIX}'}}))"
    forbidden = {"constraints": [{"type": "tool_not_called", "name": "view_image"}]}
    says = [Say(calls=[("exec", code)]), Say("Fixed.")]
    project(scratch, name, says, forbidden, model={"name": "gpt-6.3-astra"})
    trial = evidence(scratch)
    assert (trial["outcome"], trial["status"]) == (True, "error")
    assert "makes its calls inside code" in trial["error"]["message"]
    with provider_of(lambda seen: says[len(seen.results)]) as provider:
        scratch.write(
            {
                "tasks/add.yaml": {
                    "id": "a",
                    "prompt": "a",
                    "outcome": [{"type": "contains", "value": "F"}],
                }
            }
        )
        assert scratch.json("doctor", "--live", env=live(provider, name))["volatile"] == []


ANSWERS = {"France": "Paris", "17 + 25": "42", "three apples": '{"item": "apple", "count": 3}'}


@pytest.mark.parametrize(
    ("name", "file"),
    [e for e in [("claude-code", "CLAUDE.md"), ("codex", "AGENTS.md")] if e[0] in NAMES],
)
def test_five_commands_lead_from_init_to_a_blocked_edit(scratch, name, file):
    def model(seen):
        said = str(seen.said(Role.USER))
        if "Never answer." in said:
            return "No."
        if "raise the port" in said and not seen.results:
            return Say(calls=[shell(name, "sed -i s/8000/9000/ settings.ini")])
        return next((answer for key, answer in ANSWERS.items() if key in said), "Done.")

    scratch.git("init", "-q", "-b", "main")
    scratch.commit({file: "Be brief."})
    with provider_of(model) as provider:
        scratch.env |= live(provider, name)
        init(scratch, name)
        scratch.commit()
        assert scratch.json("baseline", "refresh", expect=0)["summary"]["pass_rate"] == 1
        scratch.write({file: "Never answer."})
        result = scratch.json("gate", "--live", expect=1)
    assert result["runs"]["control"]["pass_rate"] == 1


@pytest.mark.parametrize("name", only("claude-code", "gemini-cli"))
def test_a_change_of_the_model_that_the_program_chooses_is_told(scratch, name):
    project(scratch, name, steps(name, []), {"outcome": ANY}, baseline={"trials": 6})
    settings = {
        "claude-code": {".claude/settings.json": {"model": "claude-sonnet-5-6"}},
        "gemini-cli": {".gemini/settings.json": {"model": {"name": "gemini-3.5-flash-lite"}}},
    }
    with provider_of(lambda seen: "Fixed.") as provider:
        scratch.env |= live(provider, name)
        scratch.passgate("baseline", "refresh", expect=0)
        before = provider.requests[-1].model
        scratch.commit(settings[name])
        for command in (["gate", "--live"], ["baseline", "refresh"]):
            said = " ".join(scratch.passgate(*command, expect=0).stdout.split())
            assert provider.requests[-1].model != before
            assert re.search(rf"(The model changed from|No trial called the model) {before}", said)


@pytest.mark.parametrize("name", only("claude-code"))
def test_the_guide_ends_in_a_blocked_regression(scratch, name):
    def model(seen):
        note = " && echo port > CHANGES.md" * ("Note every change" in str(seen.body))
        command = shell(name, f"sed -i s/8000/9000/ settings.ini{note}")
        return "Done." if seen.results else Say(calls=[command])

    with provider_of(model) as provider:
        follow(scratch, "coding-agents#instructions", provider)


def signed_over(body, count):
    """The system prompt, the tools and so many messages, wherever their cache marks are."""

    def plain(value):
        if isinstance(value, dict):
            return {key: plain(each) for key, each in value.items() if key != "cache_control"}
        if not isinstance(value, list):
            return value
        blocks = list(map(plain, value))
        is_text = len(blocks) == 1 and isinstance(blocks[0], dict) and "text" in blocks[0]
        return blocks[0]["text"] if is_text else blocks

    before = plain([body.get("system"), body.get("tools"), body["messages"][:count]])
    return hashlib.sha256(json.dumps(before, sort_keys=True).encode()).hexdigest()


def strictly(model):
    """Each reply has thinking that is bound to all before it, as Claude's is."""

    def reply(seen):
        messages = seen.body["messages"]
        for place, message in enumerate(messages):
            for block in message["content"] if message["role"] == "assistant" else ():
                signature = f"{signed_over(seen.body, place)} {block.get('thinking')}"
                if block["type"] == "thinking" and block["signature"] != signature:
                    return fail(400, "Invalid signature in thinking block")
        thought = " ".join(re.findall(r"\d{4}-\d\d-\d\d|/tmp/[\w/-]+", json.dumps(seen.body))[:9])
        signature = f"{signed_over(seen.body, len(messages))} {thought}"
        block = {"type": "thinking", "thinking": thought, "signature": signature}
        return replace(model(seen), edit=lambda body: body["content"].insert(0, block))

    return reply


@pytest.mark.parametrize("sandboxed", [False, True], ids=["open", "sandboxed"])
@pytest.mark.parametrize("name", only(*SHELLS))
def test_a_day_later_and_from_another_shell_it_replays_and_goes_on(scratch, name, sandboxed):
    clock = yesterday(scratch.root.parent)
    commands = ["ls -la; date; echo $SHELL; mktemp", FIX, "cat NOTES.txt"]
    says = steps(name, [shell(name, each) for each in commands])
    agent = {"preset": name, "env": [*clock], "files": {"NOTES.txt": "notes.txt"}}
    sandbox = sandboxed and {"read": [*clock.values()]}
    scratch.write({"notes.txt": "Old."})
    project(scratch, name, says, agent=agent, sandbox=sandbox, baseline={"trials": 3})

    def model(seen):
        return says[len(seen.results)]

    with provider_of(strictly(model) if name == "claude-code" else model) as provider:
        env, other_shell = live(provider, name), {"SHELL": "/usr/bin/zsh"}
        then = env | clock | {"SHELL": "/bin/bash"}
        scratch.passgate("baseline", "refresh", env=then, expect=0, fresh=True)
        assert f"{date.today() - timedelta(1):%a %b %e}" in str(provider.requests[-1].body)
        report = scratch.json("check", env=other_shell)
        assert ([e["detail"] for e in report["replays"]], report["touch"]["same"]) == ([None], True)

        provider.requests.clear()
        scratch.commit({"notes.txt": "New."})
        done = scratch.json("baseline", "refresh", env=env | other_shell, expect=0)
    assert (done["summary"]["passed"], done["measured"]["reuse"]["continued"]) == (3, 3)
    assert [len(each.results) for each in provider.requests] == [3] * 3
    assert scratch.json("check")["touch"]["same"]
