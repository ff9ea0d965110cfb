"""Each limit of loading and storing takes what lies at it, and refuses the next step."""

import json
import os
from contextlib import suppress

import pytest
from pydantic import ValidationError

from passgate.drafting import reading
from passgate.errors import GitError, InputError
from passgate.host import git, keys
from passgate.host.environment import child_environment
from passgate.importers import ImportOptions, table
from passgate.records import Evidence
from passgate.storage import runfile
from passgate.storage.scrubbing import scrub
from passgate.suite import loading, templates, yaml_core
from passgate.suite.agent_config import AgentConfig
from passgate.suite.config import GatePolicy, Slice
from passgate.suite.suggestions import suggest
from support.loading import load, mistake
from support.results import import_results, promptfoo_output, promptfoo_row, refusal
from support.results import load as imported

MB = 2**20
CHECKED = {"id": "a", "prompt": "a", "outcome": [{"type": "no_tools"}]}


def read_import(path):
    return import_results(path, ImportOptions())


@pytest.mark.parametrize(
    ("start", "read", "megabytes"),
    [
        (b"task,outcome\n", read_import, 200),
        (b'{"task": "a", "outcome": "pass"}\n', read_import, 200),
        (b'{"eval": ', read_import, 200),
        (b"<testsuite>", read_import, 50),
        (b"PK\3\4", read_import, 2000),
        (b"[", lambda path: list(reading.read_values(path)), 100),
        (b"{\n", runfile.read_run, 4096),
    ],
)
def test_a_file_one_byte_past_its_limit_is_refused(tmp_path, start, read, megabytes):
    (path := tmp_path / "file").write_bytes(start)
    os.truncate(path, megabytes * MB + 1)
    with pytest.raises(InputError, match=f"the limit is {megabytes} MB"):
        read(path)


def test_a_file_may_be_as_large_as_its_limit(scratch):
    config = b"agent: {}\n#".ljust(5 * MB, b"x")
    assert load(scratch, {"passgate.yaml": config}).tasks
    assert "the limit is 5 MB" in mistake(scratch, {"passgate.yaml": config + b"x"})


def test_the_rows_of_a_template(scratch):
    task = {"rows": "r.csv", "template": CHECKED | {"id": "{{id}}"}}
    load(scratch, {"tasks/a.yaml": task, "r.csv": "id\na"})
    os.truncate(scratch.root / "r.csv", 20 * MB + 1)
    assert "the limit is 20 MB" in mistake(scratch)


def test_the_limits_that_other_tests_lower_are_those_of_the_manual():
    found = (loading.TASK_LIMIT, table.ROW_LIMIT, runfile.LINE_LIMIT, templates.ROWS_LIMIT)
    assert found == (20_000, 200_000, 256 * MB, 20 * MB)


def test_the_depth_of_yaml():
    assert yaml_core.parse("[" * 100 + "a" + "]" * 100)
    with pytest.raises(yaml_core.YamlMistake, match="more than 100 levels"):
        yaml_core.parse("[" * 101 + "a" + "]" * 101)


def test_the_size_of_yaml_with_its_aliases():
    def text(aliases):
        return f"a: &a {'x' * (MB - 100)}\nb: [{'*a, ' * aliases}]"

    assert yaml_core.parse(text(49))
    with pytest.raises(yaml_core.YamlMistake, match="over the limit"):
        yaml_core.parse(text(50))


@pytest.mark.parametrize(("model", "key"), [(GatePolicy, "max_rounds"), (Slice, "rounds")])
def test_rounds(model, key):
    assert getattr(model(**{key: 100}), key) == 100
    with pytest.raises(ValidationError, match="100"):
        model(**{key: 101})


def test_turns(scratch):
    assert load(scratch, {"tasks/a.yaml": CHECKED | {"turns": ["a"] * 200}}).tasks
    assert "200" in mistake(scratch, {"tasks/a.yaml": CHECKED | {"turns": ["a"] * 201}})


def header(path, **plan):
    data = {"type": "run", "format": 1, "source": "live", "plan": {"tasks": ["a"]} | plan}
    path.write_text(json.dumps(data) + "\n")
    return runfile.stream_run(path)[0]


def test_the_trials_and_shards_of_a_run(tmp_path):
    path = tmp_path / "run"
    assert header(path, trials=1_000_000, shard={"number": 1000, "of": 1000})
    with pytest.raises(InputError, match="1,000,000 trials"):
        header(path, trials=1_000_001)
    with pytest.raises(InputError, match="N at most 1,000"):
        header(path, shard={"number": 1, "of": 1001})


def test_a_line_of_a_run_file(tmp_path, monkeypatch):
    header(path := tmp_path / "run")
    monkeypatch.setattr(runfile, "LINE_LIMIT", path.stat().st_size + 1)
    assert runfile.read_run(path).header
    monkeypatch.setattr(runfile, "LINE_LIMIT", path.stat().st_size)
    with pytest.raises(InputError, match="a line is over"):
        runfile.read_run(path)


@pytest.mark.parametrize(("levels", "is_cut"), [(97, False), (98, True)])
def test_the_depth_of_what_is_kept(levels, is_cut):
    call = {"name": "f", "result": json.loads("[" * levels + "]" * levels)}
    assert ("too deeply" in scrub(Evidence(tools=[call])).model_dump_json()) is is_cut


def test_the_shortest_key_and_part_of_a_key():
    assert keys.redact("1234567 abcdefgh", ["1234567", "abcdefgh"]) == "1234567 [redacted]"
    key = "abcdefghijklmnopqrstuvwxyz"
    assert keys.redact_with_parts(f"{key[:15]} {key[:16]}", [key]) == f"{key[:15]} [redacted]"


def test_an_imported_reason_and_name(scratch):
    (trial,) = imported(scratch, f"task,outcome,reason\na,fail,{'x' * 2001}").trials
    assert trial.reasons == ["x" * 2000]
    rows = (promptfoo_row(None, case={"vars": {"q": "x" * length}}) for length in range(70, 90))
    names = imported(scratch, promptfoo_output(*rows)).header.plan.tasks
    assert max(len(name) for name in names if "…" not in name) == 80


@pytest.mark.parametrize("more", [0, 1])
def test_lists_of_choices(scratch, more):
    agents = "".join(f"a{number},t,pass\n" for number in range(30 + more))
    assert refusal(scratch, f"agent,task,outcome\n{agents}").count("…") == more
    assert suggest("word", list(map(str, range(20 + more)))).count("…") == more


def test_the_time_of_a_git_call(scratch, monkeypatch):
    monkeypatch.setattr(git, "TIMEOUT_SECONDS", 0.1)
    with pytest.raises(GitError, match="timed out"):
        git.Git(scratch.root, scratch.env).run("-c", "alias.nap=!sleep 600", "nap")


def test_the_variables_that_every_child_gets():
    basics = "HOME LANG LANGUAGE LC_ALL LC_CTYPE LD_LIBRARY_PATH LOGNAME PATH PYTHONPATH SHELL"
    names = f"{basics} SSL_CERT_DIR SSL_CERT_FILE TERM TMPDIR TZ USER VIRTUAL_ENV".split()
    given = child_environment(dict.fromkeys([*names, "MINE", "OTHER"], "1"), ["MINE"])
    assert set(given) == {*names, "MINE", "PYTHONDONTWRITEBYTECODE"}


LEAST = {
    "builtin": {},
    "command": {"command": ["a"]},
    "function": {"function": "a.py:f"},
    "http": {"url": "http://127.0.0.1:{port}/", "start": ["a", "{port}"]},
}


@pytest.mark.parametrize(
    ("key", "value", "types"),
    [
        ("system", "a", "builtin"),
        ("tools", [], "builtin"),
        ("max_turns", 1, "builtin"),
        ("command", ["a"], "command"),
        ("function", "a.py:f", "function"),
        ("start_timeout", 1, "function http"),
        ("error_patterns", ["a"], "command function http"),
        ("reports_calls", True, "command function http"),
        ("ignore_paths", ["/a"], "command function http"),
        *((key, value, "http") for key, value in LEAST["http"].items()),
        ("ready", "/a", "http"),
        ("body", {"q": "{prompt}"}, "http"),
        ("headers", {"a": "b"}, "http"),
        ("answer", "a", "http"),
    ],
)
def test_the_keys_of_each_type_of_agent(key, value, types):
    accepted = []
    for name, least in LEAST.items():
        with suppress(ValidationError):
            accepted.append(AgentConfig.model_validate({"type": name, **least, key: value}).type)
    assert accepted == types.split()
