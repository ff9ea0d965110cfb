import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from passgate.errors import InputError
from passgate.suite import yaml_core
from passgate.suite.agent_config import AgentConfig
from passgate.suite.documents import FILE_LIMIT, YamlFile

NEEDS_THE_PYTHON_PARSER = "\nother: [tools.py:name]\n"


def read(scratch, text):
    content = text if isinstance(text, bytes) else text.encode()
    return YamlFile(scratch.write({"a.yaml": content}).root / "a.yaml")


@pytest.mark.parametrize("tail", ["", NEEDS_THE_PYTHON_PARSER], ids=["c", "python"])
@pytest.mark.parametrize(
    ("text", "value"),
    [
        *((word, word) for word in ["no", "Yes", "on", "2024-01-02", "12:30", "1_000", "=", "<<"]),
        ("True", True),
        ("~", None),
        ("", None),
        ("-10", -10),
        ("'02134'", "02134"),
        ("C# and F#1", "C# and F#1"),
        ("'Order #1234'", "Order #1234"),
        ("|\n  Order #1234\n", "Order #1234\n"),
        ("text # a comment", "text"),
        ("text  #a comment", "text"),
        ("12 #a comment", 12),
        ("1e3", 1000.0),
        ("-.inf", float("-inf")),
        ("'12'", "12"),
        ("!!str 12", "12"),
        ("|\n  12\n", "12\n"),
        ("[why?, http://h:1/v, a.py:f]", ["why?", "http://h:1/v", "a.py:f"]),
        ("[:a]", [":a"]),
        (r'"\ud83d\ude00"', "😀"),
        ("[&x {a: 1, b: 1}, {b: 2, <<: *x}]", [{"a": 1, "b": 1}, {"a": 1, "b": 2}]),
        ("{<<: [{a: 1}, {a: 2, b: 2}]}", {"a": 1, "b": 2}),
    ],
)
def test_values_are_those_of_yaml_1_2(scratch, text, value, tail):
    assert repr(read(scratch, f"key: {text}{tail}").data["key"]) == repr(value)


def test_a_version_stays_as_written_where_text_is_wanted(scratch):
    written = read(scratch, "{preset: pi, args: [--python, 3.10], set: {V: 1.50}}")
    agent = AgentConfig.model_validate(written.data)
    assert (agent.args, agent.set) == (["--python", "3.10"], {"V": "1.50"})


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e30, 1e30) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=5), inner),
    max_leaves=8,
)


@given(JSON, st.sampled_from([None, 2, "\t"]))
def test_json_is_yaml(value, indent):
    (document,) = yaml_core.parse(json.dumps([value], indent=indent))
    assert document.value == [value]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffa: |\r\n  x\r\n  y\r\nb: 1\r\n",
        "---\na: |\n  x\n  y\nb: 1\n---\n# nothing more\n",
        "\n# A title\n\na: |\n  x\n  y\nb:\t1\t# tabs may separate\n",
    ],
)
def test_files_as_editors_save_them(scratch, text):
    assert read(scratch, text).data == {"a": "x\ny\n", "b": 1}


def test_a_merged_key_has_the_line_where_it_is_written(scratch):
    document = read(scratch, "- &base\n  a: 1\n- <<: *base\n  b: 2\n")
    assert [document.line([1, key]) for key in ("a", "b", "absent")] == [2, 4, 3]


def bomb(first, step):
    return f"a0: &a0 {first}\n" + "".join(
        f"a{n + 1}: &a{n + 1} {step.replace('*', f'*a{n}')}\n" for n in range(200)
    )


MISTAKES = {
    "repeated key": ("a: 1\nb: 2\na: 3\n", ":3: the key 'a' is repeated; it is already at line 1"),
    "repeated beside a merge": ("<<: {}\na: 1\na: 2\n", ":3: the key 'a' is repeated"),
    "hash": ("a: 1\nvalue: Order #1234 has shipped\n", ":2: '#1234 has shipped' would be dropped"),
    "hash, in Python's parser": ("a: [b.py:c]\nv: é😀 #1\n", ":2: '#1' would be dropped"),
    "hash after wide letters": ("v: é😀 #1\n", ":1: '#1' would be dropped"),
    "hash in a list": ("a:\n  - Post in\n    room #3\n", ":3: '#3' would be dropped"),
    "only a hash": ("colour: #fff\n", ":1: '#fff' would be dropped"),
    "postcode": ("a: 1\nb: {zip: 02134}\n", ":2: 02134 would not stay as it is written; put it in"),
    "phone": ("phone: +4930123\n", ":1: +4930123 would not stay"),
    "address": ("to: 0x1F\n", ":1: 0x1F would not stay"),
    "tab": ("a:\n\tb: 1\n", "spaces here, not tabs"),
    "no-break space": ("a:\xa0b\nc: d\n", "a no-break space stands where a space should"),
    "two documents": ("a: 1\n---\nb: 2\n", ":3: a second YAML document"),
    "colon": ("a: 1\nb: Note: this\n", "a colon and a space needs quotes"),
    "root": ("a: [python, {root}/agent.py]\n", "text with { needs quotes"),
    "placeholder": ("a: 1\nb: {{question}}\n", ":2: text that starts with { or [ needs quotes"),
    "glob": ("a:\n  - *.py\n", ":2: no anchor is named '.py'; text that starts with *"),
    "negated glob": ("a:\n  - !docs/**\n", ":2: the tag '!docs/**' is not read"),
    "python tag": ("a: !!python/name:os.getcwd\n", ":1: the tag"),
    "open quote": ('a: "b\nc: d\n', "quoted scalar that starts at line 1"),
    "control character": ("a: 1\nb: \x1b[0m\n", ":2: invalid YAML: it holds the control character"),
    "escape": ('a: "\\UFFFFFFFF"\n', "invalid YAML"),
    "version": ("%YAML 1.7\n---\na: 1\n", "invalid YAML"),
    "merge of text": ("<<: text\n", ":1: << needs keys with values"),
    "alias to itself": ("a: &a [*a]\n", "no anchor is named 'a'"),
    "alias bomb": (bomb("x", "[*, *, *]"), "with its aliases expanded, it is over the limit"),
    "merge bomb": (bomb("{k: v}", "{<<: [*, *]}"), "with its aliases expanded"),
    "text bomb": (f"a: &a {'x' * 2**20}\nb: [{'*a, ' * 60}]", "with its aliases expanded"),
    "deep aliases": (bomb("x", "[*]"), "nested more than 100 levels"),
    "deep": ("[" * 200_000, ":1: it is nested more than 100 levels"),
    "large": (b"#" * (FILE_LIMIT + 1), "the limit is 5 MB"),
    "latin-1": ("a: 1\nb: café\n".encode("latin-1"), ":2: the file is not UTF-8"),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_is_named(scratch, name):
    text, message = MISTAKES[name]
    with pytest.raises(InputError) as caught:
        read(scratch, text)
    assert message in str(caught.value)
