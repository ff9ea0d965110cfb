"""Which tasks a config of promptfoo gives."""

import pytest

from passgate.suite.fingerprints import agent_fingerprint, task_fingerprints
from passgate.suite.foreign.promptfoo import nunjucks
from passgate.suite.watching import watch_filter, watched_files
from support.promptfoo import CONFIG, OK, case, load, mistake, prompts

SCRIPT = {"type": "javascript", "value": "output.length > 3"}


def values(task):
    return [check.value for check in task.outcome]


def test_defaults_scenarios_and_lists_multiply_as_in_promptfoo(scratch):
    def wants(text):
        return [{"type": "contains", "value": text}]

    suite = load(
        scratch,
        {
            "prompts": ["{{tone}} {{q}} {{lang}}"],
            "defaultTest": {"vars": {"tone": "calm", "lang": "en"}, "assert": wants("all")},
            "tests": [case(["a", "b"], []), case("c", options={"disableDefaultAsserts": True})],
            "scenarios": [
                {
                    "config": [{"vars": {"lang": "fr"}, "assert": wants("{{lang}}!")}],
                    "tests": [case("d", vars={"tone": "loud"})],
                }
            ],
        },
    )
    assert {task.prompt: values(task) for task in suite.loaded} == {
        "calm a en": ["all"],
        "calm b en": ["all"],
        "calm c en": ["ok"],
        "loud d fr": ["all", "fr!", "ok"],
    }


def test_files_are_read_and_those_with_answers_are_private(scratch):
    answer = [{"type": "equals", "value": "file://answer.txt"}]
    shown = {
        "ask.txt": "Say {{q}}",
        "notes/1.md": "one\n",
        "notes/2.md": "two\n",
    }
    hidden = {
        "t/a.yaml": [case("a"), {"vars": "vars.yaml", "assert": "file://asserts.yaml"}],
        "t/vars.yaml": {"q": "b"},
        "asserts.yaml": OK,
        "default.yaml": {"options": {"suffix": "!"}},
        "more.jsonl": '{"vars": {"q": "c", "gold": "file://gold.txt"}, "assert": '
        '[{"type": "equals", "value": "{{gold}}"}]}\n\n',
        "gold.txt": "golden\n",
        "answer.txt": "right\n",
    }
    config = {
        "prompts": "ask.txt",
        "defaultTest": "file://default.yaml",
        "tests": ["file://t/a*.yaml", "more.jsonl", case("file://notes/*.md", answer)],
    }
    scratch.git("init", "-q")
    scratch.commit(shown | hidden)
    suite = load(scratch, config)
    assert [(task.prompt, *values(task)) for task in suite.loaded] == [
        ("Say a!", "ok"),
        ("Say b!", "ok"),
        ("Say c!", "golden"),
        ("Say one!", "right"),
        ("Say two!", "right"),
    ]
    private = {str(path.relative_to(scratch.root)) for path in suite.task_files}
    assert private == {*hidden, CONFIG, "tasks/a.yaml"}
    assert shown.keys() <= watched_files(suite).keys()


def test_yaml_means_what_it_means_to_promptfoo(scratch):
    config = """
        prompts: ['{{q}} {{zip}} {{price}}']
        templates: {polite: {type: contains, value: please}}
        tests:
          - vars:
              q: Order #12
              zip: 02134
              price: 1.50
            assert: [$ref: '#/templates/polite']
    """
    [task] = load(scratch, config).loaded
    assert (task.prompt, values(task)) == ("Order 2134 1.5", ["please"])


def test_rows_of_a_csv_file(scratch):
    rows = (
        "\ufeffq, __expected,__expected2,__description,__prefix\r\n"
        "France?,Paris,,Capital,Now: \r\n"
        ",,,,\r\n"
        '"a, b",note: this,"not-icontains-any: x, ""y, z""",,\r\n'
        "c,grade: is kind,latency(2000),,\r\n"
    )
    first, second, third = load(scratch, {"tests": "file://t.csv"}, {"t.csv": rows.encode()}).loaded
    assert (first.id, first.prompt, first.outcome[0].type) == ("capital", "Now: France?", "equals")
    plain, group = second.outcome
    assert (second.prompt, plain.value) == ("a, b", "note: this")
    assert (group.negated, [each.value for each in group.checks]) == (True, ["x", "y, z"])
    assert (third.outcome[0].rubric, third.outcome[1].seconds) == ("is kind", 2)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("q;__expected\na;b\n", "t.csv:1: promptfoo's columns are separated by commas"),
        ("q,__Expected\na,b\n", "t.csv:1: the column '__Expected' must be written as __expected"),
        ("q,__expected\na,b\na,b,c\n", "t.csv:3: the row has 3 cells"),
        ("Title,\nq,__expected\na,b\n", "t.csv:2: the header must be the first line"),
        ('q,__expected\n"a,b\n', "t.csv:2: the row's quotes do not pair up"),
        ("Q,__expected\na,b\n", "t.csv:2: the test gives its prompt nothing to ask"),
        (
            "q,__expected\na,similar(0.8):b\n",
            "t.csv:2: passgate cannot run the assertion 'similar'",
        ),
    ],
)
def test_a_mistake_in_a_row_has_its_line(scratch, rows, message):
    assert mistake(scratch, {"tests": "t.csv"}, {"t.csv": rows}).startswith(message)


@pytest.mark.parametrize(
    ("name", "chat"),
    [
        (
            "c.json",
            [
                {"role": "system", "content": "file://system.md"},
                {"role": "user", "content": "Hi"},
                {"role": "assistant", "content": "Hello"},
                {"role": "user", "content": "{{q}}"},
            ],
        ),
        (
            "c.yaml",
            "- role: system\n  content: Be {{tone}}.\n{% for m in past %}"
            "- {role: {{m.role}}, content: {{m.text}} }\n{% endfor %}"
            "- role: user\n  content: {{ q | dump }}\n",
        ),
    ],
)
def test_a_chat_gives_a_system_message_and_a_history(scratch, name, chat):
    past = [{"role": "user", "text": "Hi"}, {"role": "assistant", "text": "Hello"}]
    tests = [case('say "a"\nnow', vars={"tone": "kind", "past": past})]
    files = {name: chat, "system.md": "Be {{tone}}."}
    [task] = load(scratch, {"prompts": [f"file://{name}"], "tests": tests}, files).loaded
    assert (task.wording.system, task.prompt) == ("Be kind.", 'say "a"\nnow')
    assert [each.content for each in task.history] == ["Hi", "Hello"]


def test_each_prompt_gives_a_task_and_no_provider_does(scratch):
    config = {
        "prompts": [{"label": "Short", "raw": "S {{q}}"}, "file://p.txt"],
        "providers": ["openai:a", "openai:b"],
        "tests": [case(description="One"), case(description="Two", prompts=["Short"])],
    }
    tasks = load(scratch, config, {"p.txt": "A {{q}}\n---\nB {{q}}\n"}).tasks
    assert {name: task.prompt for name, task in tasks.items()} == {
        "one/short": "S Hi",
        "one/p-txt-1": "A Hi",
        "one/p-txt-2": "B Hi",
        "two/short": "S Hi",
    }


def test_ids_outlast_new_tests_another_order_and_an_edited_template(scratch):
    def ids(config):
        return {task.prompt.removeprefix("Say "): task.id for task in load(scratch, config).loaded}

    twins = [case(q, description="Twin") for q in "de"]
    tests = [case("a", description="Named"), case("b"), case(["c1", "c2"]), *twins]
    before = ids(tests)
    after = ids({"prompts": "Say {{q}}", "tests": [case("z"), *reversed(tests)]})
    assert len(set(before.values())) == 6
    assert before.items() < after.items()


def test_identical_tests_get_ids_of_their_own(scratch):
    assert len(load(scratch, [case(), case(), case(checks=OK * 2)]).tasks) == 3


@pytest.mark.parametrize(
    ("edit", "files", "is_the_agents"),
    [
        ({"prompts": ["{{rules}} {{doc}} {{q}}!"]}, {}, True),
        ({"defaultTest": {"vars": {"rules": "Lie."}}}, {}, True),
        ({}, {"doc.md": "Other."}, True),
        ({}, {"unshown.md": "Other."}, False),
        ({"tests": [case("Bye", description="T", vars={"doc": "file://doc.md"})]}, {}, False),
    ],
)
def test_a_template_belongs_to_the_agent_and_a_test_does_not(scratch, edit, files, is_the_agents):
    def marks(config, files):
        suite = load(scratch, config, files)
        assert watch_filter(suite, scratch.root)(scratch.root / CONFIG)
        return agent_fingerprint(suite), task_fingerprints(suite)["t"]

    own = {"doc": "file://doc.md", "unshown": "file://unshown.md"}
    config = {
        "prompts": ["{{rules}} {{doc}} {{q}}"],
        "defaultTest": {"vars": {"rules": "Be true."}},
        "tests": [case(description="T", vars=own)],
    }
    scratch.write({"doc.md": "Doc.", "unshown.md": "Unshown.", ".gitignore": "doc.md"})
    scratch.git("init", "-q")
    before, after = marks(config, {}), marks(config | edit, files)
    assert (before[0] != after[0], before[1] == after[1]) == (is_the_agents, is_the_agents)


def test_what_cannot_be_run_names_its_line_and_the_way_out(scratch):
    config = """
        prompts: ['{{q}}']
        tests:
          - vars: {q: a}
            assert:
              - {type: contains, value: a}
              - {type: not-javascript, value: 'true'}
    """
    assert mistake(scratch, config) == (
        f"{CONFIG}:6: passgate cannot run the assertion 'javascript'; to leave it out, add "
        "`skip: [javascript]` beside `from`"
    )
    [task] = load(scratch, config, skip=["javascript"]).loaded
    assert (values(task), task.skipped) == (["a"], ["javascript"])


@pytest.mark.parametrize(
    ("config", "name"),
    [
        ([case(provider="openai:a")], "provider"),
        ([case(options={"transform": "output.trim()"})], "transform"),
        ([case(checks=[*OK, OK[0] | {"transform": "output.a"}])], "transform"),
        ([case(), case("b", providerOutput="ok")], "providerOutput"),
        ({"tests": [case()], "extensions": ["file://hooks.py:run"]}, "extensions"),
        ({"tests": [case(vars={"u": 1})], "providers": [{"config": {"body": "{{u}}"}}]}, "vars"),
        ([case(checks=[*OK, {"type": "regex", "value": "(?i)a"}])], "regex"),
        ([case(checks=[*OK, {"type": "regex", "value": "(a"}])], "regex"),
        ([case(checks=[*OK, {"type": "is-json", "value": {"format": "uri"}}])], "is-json"),
        ([case(checks=[*OK, {"type": "python", "value": "1 +"}])], "python"),
        (
            [case(checks=[{"type": "llm-rubric", "value": "a", "rubricPrompt": "b"}])],
            "rubricPrompt",
        ),
    ],
)
def test_nothing_is_left_out_unasked(scratch, config, name):
    assert f"`skip: [{name}]`" in mistake(scratch, config)
    assert name in load(scratch, config, skip=[name]).loaded[0].skipped


def test_a_test_with_no_check_is_no_task_and_is_told_of(scratch):
    unweighted = [OK[0] | {"weight": 0}]
    tests = [case("a", [SCRIPT]), case("b", []), case("c", unweighted), case("d")]
    [task] = load(scratch, tests, skip=["javascript"]).loaded
    assert task.skipped == ["assertions of weight 0", "javascript", "3 whole tests with no check"]
    for unchecked in (tests[:3], [case(threshold=0)]):
        assert "any answer would pass" in mistake(scratch, unchecked, skip=["javascript"])


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ([case("{{ env.SECRET }}")], "no variable of the environment goes into a task"),
        ({"prompts": ["{{q}} {{env['A']}}"], "tests": [case()]}, "no variable of the environment"),
        ([case("file://../outside.txt")], "leads out of the repository"),
        ([case("file://../*.txt")], "leads out of the repository"),
        ([case("file://link.txt")], "leads out of the repository"),
        ([case("file://.env")], "may hold secrets"),
        ([case("file://missing.txt")], "there is no file 'missing.txt'"),
        ([case("file://make.py")], "made by code"),
        ({"tests": "file://make.py:tests"}, "makes tests with code"),
        ({"tests": "https://example.invalid/a.csv"}, "name a file in the repository"),
        ({"prompts": ["file://make.py:ask"], "tests": [case()]}, "comes from code or a service"),
        ([case(vars={name: list("abcdefghij") for name in "vwxyz"})], "over 20,000 tasks"),
        ([{"vars": {"q": "a"}, "assert": ["contains"]}], "expected keys with values"),
        ([case(threshold="high")], "threshold: expected a number"),
        ([case(checks=[{"$ref": "#/nowhere"}])], "leads to nothing"),
    ],
)
def test_bad_input_is_refused(scratch, config, message):
    (outside := scratch.root.with_name("outside.txt")).write_text("secret")
    (scratch.root / "link.txt").symlink_to(outside)
    assert message in mistake(scratch, config, {".env": "A=secret", "make.py": ""})


@pytest.mark.parametrize(
    ("template", "filled"),
    [
        ("{{ yes }} {{ none_ }} {{ absent }} {{ list }} {{ map }}", "true   1,2 [object Object]"),
        ("{{ map | dump }} {{ list | join('+') }} {{ list.length }}", '{"a":"é"} 1+2 2'),
        ("{% if empty %}A{% endif %}{% if absent %}B{% elif map.a == 'é' %}C{% endif %}", "AC"),
        ("{% for n in list %}{{ n * 2 }}{{ ',' if not loop.last }}{% endfor %}", "2,4"),
        ("{{ absent | default('d') | upper }}{{ none_ | default('d') }}{{ absent or 'o' }}", "Do"),
        ("{% raw %}{{ a }}{% endraw %}{# note #}{{ nested }}", "{{ a }}is true {{ absent }}"),
        ("{{ q.__class__ }}{{ map.items }}|", "|"),
    ],
)
def test_templates_are_filled_as_by_nunjucks(scratch, template, filled):
    given = {"yes": True, "none_": None, "list": [1, 2], "empty": [], "map": {"a": "é"}}
    tests = [case("", vars=given | {"nested": "is {{yes}} {{ absent }}"})]
    assert prompts(scratch, {"prompts": ["{{q}}" + template], "tests": tests}) == [filled]


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{{ range(9) }}", "does not read the `call`"),
        ("{% include 'a.txt' %}", "does not read the `include`"),
        ("{{ q | mine }}", "the filter 'mine'"),
        ("{{ q * 99999999999 }}", "does not fit its use"),
        ("{% if %}", "in its line 1"),
        ("{% for a in q %}" * 12 + "{% endfor %}" * 12, "over the limit"),
        ("{% set q = q ~ q %}" * 60, "over the limit"),
        ("{{ q" + " | replace('l', 'llllllllll')" * 30 + " }}", "over the limit"),
    ],
)
def test_a_template_is_held_within_limits(scratch, monkeypatch, template, message):
    monkeypatch.setattr(nunjucks, "STEP_LIMIT", 10_000)
    monkeypatch.setattr(nunjucks, "CHARACTER_LIMIT", 1_000_000)
    assert message in mistake(scratch, {"prompts": [template], "tests": [case("Hello")]})


def test_a_test_may_name_the_only_provider(scratch):
    config = {
        "providers": [{"id": "a", "label": "A"}],
        "tests": [case(provider="a", providers=["A"])],
    }
    assert load(scratch, config).loaded[0].skipped == []


def test_prompts_that_are_the_questions_keep_their_ids(scratch):
    def ids(*questions):
        config = {"prompts": questions, "defaultTest": {"assert": OK}}
        return {task.prompt: task.id for task in load(scratch, config).loaded}

    assert ids("Who?", "Why?").items() < ids("How?", "Why?", "Who?").items()


def test_a_test_need_not_fill_every_prompt(scratch):
    config = {"prompts": ["A {{q}}", "B {{other}}"], "tests": [case()]}
    assert prompts(scratch, config) == ["A Hi", "B "]


def test_a_variable_from_code_matters_only_where_it_is_used(scratch):
    made = {"context": "file://find.py"}
    assert prompts(scratch, [case(vars=made)]) == ["Hi"]
    for test in (
        case("{{context}}", vars=made),
        case(vars=made, checks=[{"type": "contains", "value": "a {{context}}"}]),
        case(vars=made, checks=[{"type": "python", "value": "True"}]),
    ):
        assert "'context' is made by code" in mistake(scratch, [test])


def test_a_prompt_that_promptfoo_would_not_fill_is_named(scratch):
    config = {"prompts": ["{{#each q}}\n{{q}}"], "tests": [case()]}
    assert "a tag is left open" in mistake(scratch, config)


def test_an_edit_inside_a_group_edits_the_task(scratch):
    def mark(*words):
        checks = [{"type": "contains-any", "value": words}]
        return task_fingerprints(load(scratch, [case(checks=checks, description="T")]))["t"]

    assert mark("a", "b") == mark("a", "b") != mark("a", "c")
