"""A secret reaches no file or output, however it is escaped or cut on the way."""

import base64
import json
import textwrap

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from passgate.host.keys import REDACTED, credentials_in, redact, redact_with_parts
from passgate.storage.scrubbing import secrets_of
from passgate.suite.loading import load_project
from support.agents import CLIENT, checked, first_trial, printed, refreshed, run_suite, step
from support.echo import task
from support.provider import FakeProvider, fail

MARK = "ZQX"
SECRET = f"{MARK}1\n{MARK}2\"{MARK}3\\{MARK}4'é/{MARK}5"
ENV = {"MY_SECRET": SECRET}

# Each prompt is the code that the agent runs. The padding puts a cut inside the secret.
AGENT = """
secret = os.environ["MY_SECRET"]
def report(**call):
    print(json.dumps(call), file=open(os.environ["PASSGATE_EVIDENCE"], "a"))
exec(sys.stdin.read())
"""
FILE = {"type": "file", "path": "f", "equals": "x"}
WAYS = {
    "quoted": ("print(secret)", {}),
    "quoted-and-cut": ("print('.' * 150 + secret)", {}),
    "escaped-by-the-agent": ("print(json.dumps(json.dumps(secret)), repr(secret))", {}),
    "last-words": ("sys.exit(secret + '.' * 390)", {}),
    "flood": ("print('.' * (2**20 - 6) + secret + '.' * 99)", {}),
    "call": (
        "report(name='f', args={'a': '.' * 143 + secret}, result=[secret])",
        {"type": "no_tools"},
    ),
    "file": ("open('f', 'w').write('.' * 150 + secret)", FILE),
    "command": (
        "open('f', 'w').write(secret + '.' * 390)",
        {"type": "command", "run": ["sh", "-c", "cat f; false"]},
    ),
    "schema": (
        "print(json.dumps('.' * 290 + secret))",
        {"type": "json_schema", "schema": {"type": "object"}},
    ),
}


def project(scratch, tasks, **config):
    agent = {"type": "command", "command": ["python", "-S", "{root}/agent.py"], "env": list(ENV)}
    scratch.write({"passgate.yaml": {"agent": agent} | config, "tasks/t.yaml": tasks})
    scratch.write({"agent.py": CLIENT + AGENT})


def test_no_way_of_printing_a_secret_keeps_any_of_it(scratch):
    keys = {name: {"outcome": [check]} if check else {} for name, (_, check) in WAYS.items()}
    project(scratch, [task(name, prompt=WAYS[name][0], **keys[name]) for name in WAYS])
    done = scratch.passgate("run", "--live", "--trials=1", "--out=run.jsonl", env=ENV, expect=0)
    kept = {each["task"]: json.dumps(each) for each in scratch.trials("run.jsonl")}
    assert [name for name in WAYS if MARK in kept[name] or "[redac" not in kept[name]] == []
    assert MARK not in done.stdout + done.stderr


def test_a_secret_in_model_traffic_reaches_neither_the_branch_nor_a_replays_report(scratch):
    project(
        scratch,
        [task("t", prompt="ask(json.dumps([secret])); print('t')")],
        model={},
        baseline={"trials": 1},
    )
    scratch.git("init", "-q")
    scratch.commit()
    with FakeProvider("t") as provider:
        refreshed(scratch, ENV | provider.env())
    stored = scratch.git("log", "-p", "passgate-baseline", "--glob=refs/passgate")
    assert REDACTED in stored
    assert MARK not in stored

    scratch.write({"agent.py": CLIENT + "ask('.' * 95 + os.environ['MY_SECRET'])"})
    report = printed(checked(scratch, ENV), "json")
    assert "[reda" in report
    assert MARK not in report


def test_a_secret_that_the_provider_quotes_is_removed_before_the_cut(scratch):
    project(scratch, [task("t", prompt="ask(secret)")], model={})
    with FakeProvider(fail(400, "." * 390 + SECRET)) as provider:
        trial = first_trial(scratch, ENV | provider.env())
    assert REDACTED in trial["error"]["message"]
    assert MARK not in json.dumps(trial)


def test_a_secret_in_a_long_shell_output_is_removed_before_the_cut(scratch):
    script = [step("shell", command='printf "%014990d%s%020000d" 0 "$MY_SECRET" 0'), {"text": "t"}]
    scratch.write({"passgate.yaml": {"agent": {"tools": ["shell"], "env": list(ENV)}}})
    scratch.write({"tasks/t.yaml": task("t", script=script)})
    written = run_suite(scratch, ENV, live=False).path.read_text()
    assert REDACTED in written
    assert MARK not in written


@pytest.mark.parametrize(
    "escape",
    [
        str,
        repr,
        ascii,
        json.dumps,
        lambda text: json.dumps(json.dumps(text, ensure_ascii=False)),
        lambda text: json.dumps(text).replace("/", "\\/").replace("<", "\\u003C"),
        lambda text: textwrap.indent(text, "    "),
    ],
)
@given(st.text("an\"'\\/<\n\r\t \x01é😀", min_size=2, max_size=12))
@settings(max_examples=30)
@example("\r\\n\n<")
def test_a_key_is_found_in_each_of_its_spellings(escape, middle):
    key = f"{MARK}{middle}{MARK}"
    assert f"before {REDACTED} after" in redact(escape(f"before {key} after"), [key])


def test_a_near_match_of_a_key_full_of_escapes_is_given_up():
    key = json.dumps(json.dumps(dict.fromkeys("abcdefghijklmnopqrstuvwxyz", "\n")))
    text = json.dumps(key[:-3])
    assert redact(text, [key]) == text


def test_a_key_is_found_when_a_log_puts_a_prefix_on_its_lines():
    key = "first-line\nsecond-line"
    assert redact_with_parts(textwrap.indent(key, "E "), [key]) == f"E {REDACTED}\nE {REDACTED}"


@pytest.mark.parametrize(
    ("value", "password"),
    [
        ("postgres://app:ZQXhunter2@db:5432/shop", "ZQXhunter2"),
        ("postgres://app:ZQX@db/shop", "ZQX"),
        ("redis://:ZQX%40p%2Fword@cache", "ZQX@p/word"),
        ("host=db user=app password=ZQXhunter2 port=5432", "ZQXhunter2"),
        ("Server=db;Uid=app;Pwd=ZQXhunter2;", "ZQXhunter2"),
        ("Server=db;Password={hunter2;ZQX};", "hunter2;ZQX"),
        ("host=db password='correct ZQX battery'", "correct ZQX battery"),
        ("app:ZQXhunter2@tcp(db:3306)/shop", "ZQXhunter2"),
        ("jdbc:oracle:thin:app/ZQXhunter2@db:1521/shop", "ZQXhunter2"),
        ("https://recipes.example/v1?app_id=1&app_key=ZQXhunter2", "ZQXhunter2"),
        ("Endpoint=db;Key=abc-ZQXhunter2", "abc-ZQXhunter2"),
        ("https://search.example/v1?api_key=ZQXhunter2&q=1", "ZQXhunter2"),
        ("https://ZQX0123456789abcdef@errors.example/1", "ZQX0123456789abcdef"),
    ],
)
def test_the_credential_in_any_variable_is_a_secret(value, password):
    secrets = sorted(credentials_in(value), key=len, reverse=True)
    assert MARK not in redact(f"cannot connect to {value!r}", secrets)
    assert (MARK in redact(f"bad password {password}", secrets)) == (len(password) < 8)


def test_a_password_that_is_a_common_word_is_taken_only_in_its_address():
    url = "postgres://postgres:postgres@db/shop"
    said = redact(f"Use postgres, at {url}", list(credentials_in(url)))
    assert said == "Use postgres, at postgres://[redacted]@db/shop"
    assert list(credentials_in("postgres://app:bookstore@db/app")) == ["app:bookstore"]


@pytest.mark.parametrize(
    "value",
    [
        "https://example.org:8080/a?b=c&sort_key=created_at",
        "vertex:claude-sonnet-4-5@20250929",
        "mailto:customer-care@example.com",
    ],
)
def test_an_ordinary_value_holds_no_credential(value):
    assert list(credentials_in(value)) == []


def test_a_tools_error_keeps_no_password_of_an_address_that_passgate_never_saw(scratch):
    tools = f"def find(): raise OSError('no postgres://app:{MARK[0]}' + '{MARK[1:]}hunter2@db')"
    scratch.write({"passgate.yaml": {"agent": {"tools": ["tools.py:find"]}}, "tools.py": tools})
    scratch.write({"tasks/t.yaml": task("t", script=[step("find"), {"text": "t"}])})
    written = run_suite(scratch, live=False).path.read_text()
    assert "postgres://app:[redacted]@db" in written
    assert MARK not in written


@given(st.binary(max_size=7), st.text(min_size=8, max_size=30), st.binary(max_size=7))
def test_a_secret_is_found_anywhere_in_base64(before, key, after):
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        whole = encode(before + key.encode() + after).decode()
        left = redact(whole, [key]).replace(REDACTED, "")
        assert len(left) <= len(whole) - len(key.encode()) * 4 // 3 + 2


def test_a_database_password_reaches_neither_the_report_nor_the_branch(scratch):
    url = f"postgres://app:{MARK}hunter2@db/shop"
    ways = {
        "raised": "raise OSError('cannot connect to ' + os.environ['DATABASE_URL'])",
        "basic": "import base64; print(base64.b64encode(b'me:' + secret.encode()).decode())",
        "unknown": "raise OSError('amqp://app:' + 'ZQ' + 'Xfromafile@queue')",
        "fine": "print('fine')",
    }
    agent = {"type": "command", "command": ["python", "-S", "{root}/agent.py"]}
    config = {"agent": agent | {"env": ["DATABASE_URL", *ENV]}, "baseline": {"trials": 1}}
    project(scratch, [task(name, prompt=code) for name, code in ways.items()], **config)
    scratch.git("init", "-q", "-b", "main")
    commit = scratch.commit()
    env = {"DATABASE_URL": url, "MY_SECRET": "a-long-secret-word"}
    said = printed(refreshed(scratch, env), "markdown")
    stored = scratch.git("show", f"passgate-baseline:default/{commit}/run.jsonl")
    for text in (said, stored):
        assert "postgres://[redacted]@db/shop" in text
        assert MARK not in text
        assert base64.b64encode(b"me:a-long-secret-word").decode()[6:-2] not in text


def test_a_variable_is_a_secret_by_its_name(scratch):
    secret = ["A_KEY", "token", "SECRETS", "PASSWD", "PASSPHRASE", "CREDENTIALS", "OAUTH", "COOKIE"]
    secret += ["WEBHOOK_URL", "DB_PASS", "DB_PWD", "GH_PAT"]
    env = {name: f"value-of-{name}" for name in [*secret, "PASS_RATE", "MY_PATH", "REGION"]}
    scratch.write({"passgate.yaml": {"agent": {"env": list(env)}}})
    found = secrets_of(load_project(scratch.root / "passgate.yaml", env))
    assert set(found) == {env[name] for name in secret}
