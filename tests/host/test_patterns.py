import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError

from passgate.errors import RunnerError
from passgate.host import patterns
from passgate.suite.strict import Pattern

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")

SIGNS = r"a i ß . \w \W \s \S \d \D \b ^ $ \A \Z a{d} [a-k] [^a] [^\W\d] [^\S\n] [a&&b]"
ATOMS = st.sampled_from(SIGNS.split())
SHAPES = "{}{} {}|{} ({}){}\\1? (?:{})*{} (?:{}){{1,2}}?{} (?={}){} (?!{}){} (?i:{}){} (?>{}){}"
PATTERNS = st.recursive(
    ATOMS, lambda inner: st.builds(str.format, st.sampled_from(SHAPES.split()), inner, inner)
)


@given(
    st.sampled_from(["", "(?i)", "(?ms)"]),
    PATTERNS.filter(lambda pattern: pattern.count("\\1") < 2),
    st.text("abiIßéK 1\n_{d}&", max_size=5),
)
def test_a_pattern_finds_what_re_finds(flags, pattern, text):
    assert patterns.finds(flags + pattern, text) == bool(re.search(flags + pattern, text))


@pytest.mark.parametrize(
    ("pattern", "text", "found"),
    [
        ("Hello {s}", "Hello!!!!", False),
        (r"\N{DIGIT ONE}\{2}{,2}", "1{2", True),
        ("(?i)straße", "STRASSE", False),
        ("(?x) a {1, 2} # [", "a{1,2}", True),
        (r"(?P<q>')?x(?(q)'|!)(?<!x!)", "'x'", True),
    ],
)
def test_the_dialect_is_pythons(pattern, text, found):
    assert patterns.finds(pattern, text) is found


def test_the_limit_holds_in_any_thread(monkeypatch):
    monkeypatch.setattr(patterns, "SECONDS", 0.05)
    with ThreadPoolExecutor() as pool, pytest.raises(RunnerError, match="took over"):
        pool.submit(patterns.finds, "(a|aa)+$", "a" * 99 + "!").result()


def test_a_repeat_that_would_fill_the_memory_is_refused():
    with pytest.raises(ValidationError, match="a million repeats"):
        TypeAdapter(Pattern).validate_python("x{4000000000}")


def test_a_misspelt_class_is_named():
    with pytest.raises(RunnerError, match="not a regular expression"):
        patterns.finds("[[:digits:]]", "1")
