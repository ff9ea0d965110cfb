import pytest

from passgate.importers import ImportOptions
from support.results import import_results, load, refusal, statuses


def suite(cases, name="suite"):
    return f'<testsuite name="{name}">{cases}</testsuite>'


def test_each_ending(scratch):
    cases = """
        <testcase classname="t" name="passes" time="1.5"><system-out>x</system-out></testcase>
        <testcase classname="t" name="fails" time="1,5"><failure message="4 != 5"/></testcase>
        <testcase name="fails plainly"><failure>\n  first line\nstack</failure></testcase>
        <testcase name="errors"><error message="no database"/></testcase>
        <testcase name="skipped"><skipped/></testcase>
        <testcase name="disabled" status="notrun"/>
        <testcase name="flaky"><flakyFailure/><flakyError/></testcase>
    """
    run = load(scratch, suite(cases))
    assert statuses(run) == {
        "t::passes": "p",
        "t::fails": "f",
        "fails plainly": "f",
        "errors": "e",
        "skipped": "",
        "disabled": "",
        "flaky": "fep",
    }
    passed, failed, plain, errored = run.trials[:4]
    assert (passed.duration, failed.duration) == (1.5, None)
    assert (failed.reasons, plain.reasons) == (["4 != 5"], ["first line"])
    assert errored.error.message == "no database"


def test_a_name_repeats_within_a_suite_but_never_merges_across_suites(scratch):
    case = '<testcase name="works"/>'
    nested = suite(suite(case * 2, "inner"), "one") + suite(case, "two")
    found = statuses(load(scratch, f"<testsuites>{nested}</testsuites>"))
    assert found == {"one::inner::works": "pp", "two::works": "p"}


@pytest.mark.parametrize(
    ("counts", "endings", "expected"),
    [
        ('tests="1"', ["", "", "<failure/>"], "fff"),
        ('tests="1"', ["", ""], "fp"),
        ('tests="1"', ["", "<skipped/>"], "f"),
        ('tests="3" errors="1"', ["", "", "<error/>"], "eee"),
        ('tests="2" errors="1"', ["", "<failure/>", "<error/>"], "ffe"),
        ('tests="3" errors="0"', ["", "", "<failure/>"], "ppf"),
        ('tests="3" errors="1"', ["", "", '<error message="failed on setup with x"/>'], "ppe"),
        ('tests="1" errors="1"', ["", "", '<error message="failed on setup with x"/>'], "eee"),
    ],
)
def test_an_attempt_that_pytest_ran_again_is_no_pass(scratch, counts, endings, expected):
    cases = "".join(f'<testcase name="a">{ending}</testcase>' for ending in endings)
    run = load(scratch, f'<testsuite name="pytest" {counts}>{cases}</testsuite>')
    assert statuses(run) == {"a": expected}


@pytest.mark.parametrize(
    ("failure", "status"),
    [
        ('message="openai.RateLimitError: Error code: 429 - quota">', "e"),
        ('message="anthropic.APIConnectionError: Connection error.">', "e"),
        ('message="anthropic.APIStatusError: Error code: 529">', "e"),
        ('message="litellm.exceptions.Timeout: litellm.Timeout">', "e"),
        ('message="google.genai.errors.ClientError: 429 RESOURCE_EXHAUSTED">', "e"),
        ('message="429: quota" type="com.openai.errors.RateLimitException">', "e"),
        ('message="anthropic.BadRequestError: Error code: 400 - Your credit balance is low">', "e"),
        ('message="litellm.exceptions.BadRequestError: Budget has been exceeded!">', "e"),
        ("message=\"anthropic.APIStatusError: {'error': {'type': 'overloaded_error'}}\">", "e"),
        (">RateLimitError: 429 quota\n  at generate", "e"),
        ('message="openai.BadRequestError: Error code: 400 - too long">', "f"),
        ('message="google.genai.errors.ClientError: 400 INVALID_ARGUMENT 429">', "f"),
        ('message="shop.errors.RateLimitError: 429">', "f"),
        ('message="AssertionError: openai.RateLimitError: Error code: 429">', "f"),
        ("message=\"assert 'openai.RateLimitError: 429' == 'yes'\">", "f"),
        ('message="assert openai.RateLimitError">', "f"),
        ('message="Failed: DID NOT RAISE openai.RateLimitError">', "f"),
        ('message="openai.RateLimitError: 429" type="AssertionError">', "f"),
        ('message="assert 0">During openai.RateLimitError: 429', "f"),
    ],
)
def test_a_providers_exception_is_an_error_and_a_quote_of_it_is_not(scratch, failure, status):
    case = f'<testcase name="a"><failure {failure}</failure></testcase>'
    assert statuses(load(scratch, suite(case))) == {"a": status}


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("a[1-3] a[2-3] a[3-3]", {"a": "ppp"}),
        ("a[x-1-2] a[x-2-2] a[7-1-2] a[7-2-2]", {"a[x]": "pp", "a[7]": "pp"}),
        ("a[1-2] a[2-2] a[1-3]", {"a[1-2]": "p", "a[2-2]": "p", "a[1-3]": "p"}),
        ("a[1-1]", {"a[1-1]": "p"}),
    ],
)
def test_numbered_repeats_are_one_task_and_parameters_are_not(scratch, names, expected):
    cases = "".join(f'<testcase name="{name}"/>' for name in names.split())
    assert statuses(load(scratch, suite(cases, "pytest"))) == expected


def test_a_folder_holds_repeats(scratch):
    scratch.write(
        {
            "1.xml": suite('<testcase name="a"/>', "Tests-20260105100000"),
            "again/2.XML": suite(
                '<testcase name="a"><failure/></testcase>', "Tests-20260105110000"
            ),
            "coverage.xml": "<coverage/>",
        }
    )
    assert statuses(import_results(scratch.root, ImportOptions())) == {"a": "pf"}


@pytest.mark.parametrize("cases", ["", '<testcase name="a"><skipped/></testcase>'])
def test_a_report_in_which_nothing_ran_is_incomplete(scratch, cases):
    run = load(scratch, suite(cases))
    assert (run.trials, run.header.incomplete) == ([], "no trial in the file was graded")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("<testsuite>\n<testcase name='a'>\n", "results:3: invalid XML"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><testsuite>&b;</testsuite>', "declares entities"),
        ('<?xml version="1.0" encoding="nonsense"?><testsuite/>', "unknown encoding"),
        (suite("<testcase/>"), "has no name"),
    ],
)
def test_a_mistake_is_named(scratch, text, message):
    assert message in refusal(scratch, text)


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("><failure/><rerunFailure/><rerunError/>", "eff"),
        (' status="disabled">', ""),
        (' status="skipped">', ""),
    ],
)
def test_the_other_marks_of_a_case(scratch, case, expected):
    report = f'<testsuite><testcase name="a"{case}</testcase></testsuite>'
    assert "".join(sorted(statuses(load(scratch, report))["a"])) == expected
