"""Other tools' numbers, through `passgate import`."""

import pytest

from passgate.running.metrics import metrics_of
from passgate.suite.config import Config
from support import results


def imported(scratch, content, *options):
    scratch.write({"results": content})
    done = scratch.passgate("import", "results", "--out", "run.jsonl", *options)
    assert done.returncode == 0, done.stderr
    return scratch.trials("run.jsonl"), done.stderr


def table(header, *rows):
    lines = [f"t{number};pass;{row}" for number, row in enumerate(rows)]
    return "\n".join([f"task;outcome;{header}", *lines])


def test_promptfoos_scores_are_kept_unless_the_test_errored(scratch):
    named = {"tone (avg)": 0.25, "cost": 1, "odd": "high", "nan": float("nan"), "big": 10**400}
    output = results.promptfoo_output(
        results.promptfoo_row("a", score=0.75, namedScores=named),
        results.promptfoo_row("b", False, score=0, namedScores=[]),
        results.promptfoo_row("c", False, score=0, failureReason=2),
        results.promptfoo_row("d", score=None),
    )
    assert [trial["scores"] for trial in imported(scratch, output)[0]] == [
        {"score": 0.75, "tone _avg_": 0.25, "cost_score": 1},
        {"score": 0},
        {},
        {},
    ]


def test_every_scorer_of_inspect_gives_a_score(scratch):
    values = {
        "match": "P",
        "yes": "Yes",
        "flag": False,
        "stars": "4.5",
        "parts": {"a": 7, "b": "C"},
    }
    values |= {"word": "good", "list": [1], "nan": float("nan"), "inf": "inf", "none": None}
    scores = {name: {"value": value} for name, value in values.items()}
    log = results.inspect_log(results.inspect_sample("a", scores=scores))
    [trial], _ = imported(scratch, log, "--scorer", "match")
    assert trial["status"] == "fail"
    expected = {"match": 0.5, "yes": 1, "flag": 0, "stars": 4.5, "parts.a": 7, "parts.b": 1}
    assert trial["scores"] == expected


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["0.93", "", "-1", "1e-3", ".5"], [0.93, None, -1, 0.001, 0.5]),
        (["0,93", "1,234", "1.234,5", "2,5E-01"], [0.93, 1.234, 1234.5, 0.25]),
        (["1,234", "1,234.5", "1\u202f234"], [1234, 1234.5, 1234]),
        (["1.234", "2"], [1.234, 2]),
        (["50%", "12,5 %", "\u22122"], [0.5, 0.125, -2]),
        (["1", "NaN", "inf", "1e999", "#DIV/0!", "n/a"], [1, None, None, None, None, None]),
        (["fine", "slow", "3"], [None, None, None]),
        (["2026-01-05", "1.2.3"], [None, None]),
    ],
)
def test_a_column_of_numbers_is_a_score(scratch, cells, numbers):
    trials, warnings = imported(scratch, table("Grounded", *cells))
    assert [trial["scores"].get("grounded") for trial in trials] == numbers
    assert warnings == ""


def test_another_column_settles_the_decimal_mark(scratch):
    [trial], _ = imported(scratch, table("a;b;c", "0,5;1,250;1.250"))
    assert trial["scores"] == {"a": 0.5, "b": 1.25, "c": 1250}


@pytest.mark.parametrize(
    ("cells", "warning"),
    [
        (["1", "1,250"], ":3: the column 'a' is left out, as '1,250' may hold a decimal comma"),
        (["0.5", "0.7", "o.9"], ":4: the column 'a' is left out, as 'o.9' is no number"),
        (["0.5", "0,7"], ":3: the column 'a' is left out, as '0,7' is no number"),
    ],
)
def test_a_column_in_doubt_is_named_and_the_table_still_imports(scratch, cells, warning):
    trials, warnings = imported(scratch, table("a", *cells))
    assert [(each["status"], each["scores"]) for each in trials] == [("pass", {})] * len(cells)
    assert warning in warnings


def test_spending_that_a_row_leaves_out_is_unknown_and_not_zero(scratch):
    run = results.load(scratch, table("cost;tokens;tool_calls", "1;5;0", "1;;"))
    values = [metrics_of(each, run.header, Config(agent={})) for each in run.trials]
    assert values == [{"cost": 1, "tokens": 5, "tool_calls": 0}, {"cost": 1}]


def test_spending_is_no_score(scratch):
    content = table("cost;tokens;seconds;tool_calls;trial", "$0.02;1,200;3.5;4;1", ";;-1;;1")
    (full, empty), _ = imported(scratch, content)
    assert (full["usage"]["cost"], full["usage"]["input_tokens"]) == (0.02, 1200)
    assert (full["duration"], full["calls"], full["scores"]) == (3.5, 4, {})
    assert (empty["usage"], empty["duration"]) == (None, None)


def test_a_long_column_is_settled_by_all_its_cells(scratch, caplog):
    rows = "".join(f"t{number};pass;1.250;1.250\n" for number in range(600))
    run = results.load(scratch, f"task;outcome;a;b\n{rows}last;pass;0,5;high\n")
    assert [trial.scores for trial in run.trials[::600]] == [{"a": 1250}, {"a": 0.5}]
    assert "results:602: the column 'b' is left out, as 'high'" in caplog.text
