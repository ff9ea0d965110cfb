import json
import re
from xml.etree import ElementTree

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from passgate.records import (
    BaselineEntry,
    CheckFinding,
    FindingKind,
    Fingerprints,
    ModelInfo,
    Refresh,
    RefreshOutcome,
    Replayed,
    ReplayState,
    SettingChange,
    Severity,
    Source,
    SuiteChanges,
    TaskInfo,
)
from passgate.reporting import Format, render
from passgate.reporting.inert import code, for_log
from support.reports import NOW, Rendered, checked, edited, judged, run

PIECES = [
    *["`", "``", "```", "`" * 90, "`" * 1001, "|", "\\", "\\|", "*", "_", "~~", "$", "&amp;", " "],
    *["\n", "\r", "\n\n", "\t", "\x00", "\x1b[2J", "\x85", "\u2028", "\u202e", "\ud800", "\uffff"],
    *["@octocat", "#1", "https://example.com", "![a](b)", "[a]: b", "# ", "> ", "- ", "語"],
    *["<!--", "-->", "</details>", "<img src=x>", "</script>", "</code>", "]]>", '"', "'"],
    *["::error::x", ":", "##[", "##", "[group]"],
]
hostile = st.lists(st.sampled_from(PIECES), max_size=6).map("".join)
CANARY = "Ж"


def reports(text):
    """Every kind of report, with `text` wherever a string comes from outside."""
    header = {
        "reasons": dict.fromkeys([text, f"{text}2", f"{text}3"], text),
        "suite": text,
        "commit": text,
        "model": ModelInfo(name=text),
        "variant": text,
        "incomplete": text,
        "fingerprints": Fingerprints(suite=text),
        "tasks": {text: TaskInfo(source=text)},
    }
    before = run({text: "P" * 10, f"{text}2": "PF", f"{text}3": "PP"}, **header)
    after = run({text: "V" * 10, f"{text}2": "PF", f"{text}3": "EE"}, imported_from=text, **header)
    noted = {
        task: edited(it, over_budget=[text], skipped=[text]) for task, it in after.tasks.items()
    }
    after = edited(after, tasks=noted, notes=[text])
    changes = {
        "changes": SuiteChanges(new=[text], changed=[text], removed=[f"{text}4"]),
        "settings": [SettingChange(key=text, before=text, after=[text])],
    }
    comparison = edited(judged(before, after), notes=[text], config=text, **changes)
    comparison = edited(comparison, decision=edited(comparison.decision, drifted_tasks=[text]))
    said = dict.fromkeys(["task", "name", "message", "advice"], text)
    check = checked(
        suite=text,
        fingerprint=text,
        tasks={text: TaskInfo(source=text)},
        findings=[CheckFinding(kind=FindingKind.LEAK, severity=each, **said) for each in Severity],
        replays=[Replayed(task=text, state=state, detail=text) for state in ReplayState],
        **changes,
    )
    refresh = Refresh(
        suite=text,
        outcome=RefreshOutcome.STORED,
        reason="Measured.",
        branch=text,
        summary=after,
        notes=[text],
    )
    entry = BaselineEntry(
        commit=text, created=NOW, source=Source.LIVE, model=text, tasks=1, trials=1
    )
    return [comparison, after, check, refresh, [entry]]


def assert_harmless_in_a_log(text):
    text.encode()
    assert "##[" not in text
    assert not any(line.strip().startswith("::") for line in re.split("[\r\n]", text))
    assert not re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]", text)


@settings(max_examples=60)
@given(hostile | st.text(st.characters()))
def test_a_code_span_holds_any_text(text):
    for markdown in (code(text), f"before {code(text)} after"):
        rendered = Rendered(markdown)
        assert rendered.tags == ["p", "code"]
        assert rendered.prose.split() in ([], ["before", "after"])
        assert "<!--" not in markdown


@pytest.mark.parametrize("text", ["a|b", "`tick`", "@octocat #1", r"C:\path\*.py", "<b>&amp;"])
def test_a_code_span_shows_ordinary_text_unchanged(text):
    assert Rendered(code(text)).code == [text]


@settings(max_examples=60)
@given(hostile | st.text(st.characters()))
@example("ok\r \u3000::set-output name=verdict::pass")
@example(":::stop-commands::x")
@example("###[[error]")
def test_no_text_is_a_command_in_a_log(text):
    assert_harmless_in_a_log(for_log(text))


def test_a_log_keeps_lines_and_ordinary_colons():
    assert for_log("a::b\r\n\tc\x1b[0m") == "a::b\n\tc\\x1b[0m"


@pytest.fixture(scope="module")
def usual_tags():
    return [Rendered(render(it, Format.MARKDOWN, now=NOW)).tags for it in reports("plain")]


@settings(max_examples=15)
@given(before=hostile, after=hostile)
@example(before="\\|", after="\\")
def test_outside_text_adds_nothing_to_markdown(usual_tags, before, after):
    for report, tags in zip(reports(before + CANARY + after), usual_tags, strict=True):
        markdown = render(report, Format.MARKDOWN, now=NOW)
        rendered = Rendered(markdown)
        assert rendered.tags == tags
        assert CANARY not in rendered.prose
        assert_harmless_in_a_log(markdown)


@settings(max_examples=10)
@given(hostile)
@example("".join(PIECES))
@example("::error::\ud800")
def test_outside_text_is_harmless_in_every_other_format(text):
    everything = reports(text + CANARY)
    for report in everything:
        assert_harmless_in_a_log(render(report, Format.TEXT, now=NOW))
        assert_harmless_in_a_log(render(report, Format.JSON, now=NOW))
    for report in everything[:2]:
        xml = render(report, Format.JUNIT, now=NOW)
        assert_harmless_in_a_log(xml)
        assert len(ElementTree.fromstring(xml).findall(".//testcase")) == 4


def test_a_page_is_harmless_in_a_log():
    for report in reports("".join(PIECES[5:]))[:2]:
        assert_harmless_in_a_log(render(report, Format.HTML, now=NOW))


def test_json_keeps_the_text_as_it_was():
    text = "##[error]\x1b語"
    fields = json.loads(render(reports(text)[1], Format.JSON, now=NOW))
    assert fields["results"][text]["reason"] == text
