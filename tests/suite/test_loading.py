import sys

import pytest

from passgate.errors import UsageError
from passgate.suite import loading
from passgate.suite.suite import Selection
from support.loading import TASK, load, mistake


@pytest.mark.parametrize(
    ("more", "line", "cause"),
    [
        ("behaviour: []", 5, "unknown key 'behaviour'; did you mean 'behavior'?"),
        ("Tags: []", 5, "did you mean 'tags'?"),
        ("  - type: equal\n    value: x", 5, "unknown check type 'equal'; did you mean 'equals'?"),
        ("  - type: equals\n    valeu: x", 6, "outcome[1]: unknown key 'valeu'"),
        ("  - type: equals\n    value: 42", 6, "expected text, found 42; put it in quotes"),
        ("  - type: regex\n    value: (", 6, "is not a regular expression"),
        ("  - type: equals", 5, "the key 'value' is missing"),
        ("  - equals", 5, "a check needs a type"),
        ("  - type: json\n    value: [.nan]", 6, "finite number"),
        ("workspace: fixtures/absent", 5, "there is no folder 'fixtures/absent'"),
        ("  - type: command\n    run: make\n    hidden: absent", 7, "there is no folder 'absent'"),
        ("  - type: python\n    function: absent.py:f", 6, "there is no file 'absent.py'"),
        ("files:\n  ok: x\n  a/../../b: x", 7, "the path 'a/../../b' leaves the workspace"),
        ("  - type: file\n    exists: true\n    path: /etc/hosts", 7, "leaves the workspace"),
        ("constraints:\n  - {type: unchanged, paths: [../a]}", 6, "leaves the workspace"),
        ("prepare: make && make seed", 5, "'&&' needs a shell"),
        ("tools:\n  - shell\n  - read", 7, "the agent has no tool 'read'"),
        ("tags: smoke", 5, "expected a list, found 'smoke'"),
        ("split: test", 5, "should be 'dev' or 'holdout'"),
        ("script:\n  - text: a\n  - {}", 7, "needs text or calls"),
        ("samples:\n  - name: a\n    expect: {}", 7, "expect needs one of"),
        pytest.param(
            f"workspace: {'x' * 5000}",
            # From Python 3.14 on, a path that is too long simply does not exist.
            *((5, "there is no folder") if sys.version_info >= (3, 14) else (1, "too long")),
            id="long path",
        ),
    ],
)
def test_a_mistake_in_a_task_has_its_file_line_and_cause(scratch, more, line, cause):
    message = mistake(scratch, {"tasks/a.yaml": f"{TASK}{more}\n"})
    assert message.startswith(f"tasks/a.yaml:{line}: ")
    assert cause in message


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id: a\nprompt: b\n", "tasks/a.yaml:1: a task needs a check"),
        ("- {id: a, prompt: b, behavior: [{type: no_tools}]}\n- id: b\n", ":2: the key 'prompt'"),
        (TASK.replace("Say hi.", "''"), "tasks/a.yaml:2: prompt: must not be empty"),
        ("just words\n", "tasks/a.yaml:1: expected keys with values, found 'just words'"),
        (TASK.replace("id: a", "id: 1.10"), ":1: id: expected text, found 1.1; put it in quotes"),
        (TASK.replace("id: a", 'id: "a\\nb"'), "an id must be one line of visible text"),
        ("# nothing yet\n", "tasks: no task selected"),
    ],
)
def test_a_file_that_is_no_task(scratch, text, message):
    assert message in mistake(scratch, {"tasks/a.yaml": text})


def test_a_repeated_id_names_both_places(scratch):
    message = mistake(scratch, {"tasks/more/b.yml": f"# copied\n{TASK}"})
    assert message == "tasks/more/b.yml:2: the id 'a' is repeated; it is already at tasks/a.yaml:1"


def test_tasks_are_found_at_any_depth_but_not_in_hidden_places(scratch):
    files = {
        "passgate.yaml": "tasks: .\nagent: {}\n",
        "deep/er/b.YML": [
            {"id": n, "prompt": "p", "behavior": [{"type": "no_tools"}]} for n in (2, 1)
        ],
        "empty.yaml": "",
        ".github/workflows/ci.yml": "on: push\n",
        "tasks/.#a.yaml": "an editor's lock",
        "notes.md": "no task",
    }
    assert list(load(scratch, files).tasks) == ["2", "1", "a"]


def test_paths_start_at_the_configs_folder(scratch, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    suite = load(scratch, {"tasks/a.yaml": f"{TASK}workspace: seed\n", "seed/x": ""})
    assert suite.root / suite.tasks["a"].workspace.folder == scratch.root / "seed"


def test_the_number_of_tasks_is_limited(scratch, monkeypatch):
    monkeypatch.setattr(loading, "TASK_LIMIT", 1)
    message = mistake(scratch, {"tasks/b.yaml": TASK.replace("id: a", "id: b")})
    assert "tasks/b.yaml:1: a suite can have at most 1 tasks" in message


@pytest.fixture
def three(scratch):
    check = {"prompt": "p", "behavior": [{"type": "no_tools"}]}
    tasks = [
        {"id": "alpha", "tags": ["x"]} | check,
        {"id": "beta", "tags": ["x", "y"], "split": "holdout"} | check,
        {"id": "gamma"} | check,
    ]
    return load(scratch, {"tasks/a.yaml": tasks})


@pytest.mark.parametrize(
    ("selection", "ids"),
    [
        (Selection(), ["alpha", "beta", "gamma"]),
        (Selection(ids=("gamma", "alpha")), ["alpha", "gamma"]),
        (Selection(tags=("y", "z")), ["beta"]),
        (Selection(tags=("x",), split="dev"), ["alpha"]),
    ],
)
def test_selection(three, selection, ids):
    assert list(three.select(selection).tasks) == ids


def test_selecting_nothing_is_a_mistake(three):
    with pytest.raises(UsageError, match="no task selected by --task alpa; did you mean 'alpha'"):
        three.select(Selection(ids=("beta", "alpa")))
    with pytest.raises(UsageError, match="no task selected by --tag y --split dev"):
        three.select(Selection(tags=("y",), split="dev"))


def test_the_command_exits_with_2(scratch):
    scratch.write({"passgate.yaml": "agent: {}\n", "tasks/a.yaml": f"{TASK}promt: x\n"})
    assert "tasks/a.yaml:5: unknown key 'promt'" in scratch.passgate("check", expect=2).stderr
