import json

import pytest

from passgate.records import Usage
from support.results import load, refusal, statuses
from support.results import promptfoo_output as output
from support.results import promptfoo_row as row


def test_a_result_keeps_its_details(scratch):
    outage = row("b", False, failureReason=2, gradingResult=None, error="500", response=None)
    run = load(scratch, output(row("a"), row("a", False), outage))
    assert statuses(run) == {"a": "pf", "b": "e"}
    _, failed, errored = run.trials
    assert (failed.reasons, failed.evidence.response) == (["Expected output to be 4"], "5")
    assert (failed.usage, failed.duration) == (Usage(input_tokens=9, output_tokens=1), 0.25)
    assert (errored.error.kind, errored.error.message, errored.usage) == ("provider", "500", None)
    assert (run.header.model.name, run.header.incomplete) == ("openai:small", None)


def test_cases_that_share_a_description_stay_apart_whatever_their_order(scratch):
    rows = [
        row("sum", case={"vars": {"x": 1}}),
        row("sum", False, case={"vars": {"x": 2}}),
        row("sum", case={"vars": {"x": 2}, "assert": [{"type": "is-json"}]}),
        row(None, case={"vars": {"q": "long " * 50 + "a"}}),
        row(None, False, case={"vars": {"q": "long " * 50 + "b"}}),
    ]
    found = statuses(load(scratch, output(*rows)))
    assert list(found.values()) == ["p", "f", "p", "p", "f"]
    assert "sum (x=1)" in found
    assert statuses(load(scratch, output(*reversed(rows)))) == found


def test_repeat_groups_keep_identical_cases_apart(scratch):
    rows = [row("a", group == "x", repeatGroupId=group) for group in "xxyy"]
    assert list(statuses(load(scratch, output(*rows))).values()) == ["pp", "ff"]


def test_promptfoos_own_variables_do_not_split_repeats(scratch):
    rows = [row(None, case={"vars": {"q": "hi", "__repeatIndex": n}}) for n in range(2)]
    assert statuses(load(scratch, output(*rows))) == {"q=hi": "pp"}


def test_providers_need_a_choice(scratch):
    two = output(row("a"), row("a", False, promptIdx=1, provider={"id": "x", "label": "big"}))
    assert "--provider: 'openai:small', 'big'" in refusal(scratch, two)
    assert statuses(load(scratch, two, provider="big")) == {"a": "f"}


def test_prompts_are_chosen_by_label_or_number(scratch):
    two = output(row("a"), row("a", False, promptIdx=1, prompt={"label": "terse"}))
    assert "--prompt: '1: {{question}}', '2: terse'" in refusal(scratch, two)
    for choice in ("terse", "2", "2: terse"):
        assert statuses(load(scratch, two, prompt=choice)) == {"a": "f"}


def test_two_columns_with_the_same_labels_are_not_pooled(scratch):
    two = output(row("a"), row("a", False, promptIdx=1))
    assert "--prompt" in refusal(scratch, two)
    assert "--prompt" in refusal(scratch, two, prompt="{{question}}")
    assert statuses(load(scratch, two, prompt="1")) == {"a": "p"}


@pytest.mark.parametrize(("other_passes", "status"), [(True, "e"), (False, "f")])
def test_a_failed_grader_is_an_error_unless_another_check_fails(scratch, other_passes, status):
    parts = [{"pass": False, "metadata": {"graderError": True}}, {"pass": other_passes}]
    graded = row("a", False, gradingResult={"pass": False, "componentResults": parts})
    assert statuses(load(scratch, output(graded))) == {"a": status}


@pytest.mark.parametrize(
    ("results", "why"),
    [
        (output(row("a", case={"assert": []})), "nothing was scored"),
        (output(row("a"), row("a"), row("b"), runtimeOptions={"repeat": 2}), "cut short"),
        (output(), "no trial"),
    ],
)
def test_incomplete_results_say_why(scratch, results, why):
    assert why in load(scratch, results).header.incomplete


@pytest.mark.parametrize("passed", [False, True])
def test_a_cached_answer_is_no_trial(scratch, passed):
    run = load(scratch, output(row("a", passed), row("a", passed, response={"cached": True})))
    assert statuses(run) == {"a": "pe" if passed else "fe"}
    assert "--no-cache" in run.trials[1].error.message


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(row("a")),
        f"{json.dumps(row('a' * 100_000))}\n" * 2,
        '<testsuites name="promptfoo"><testcase name="test 4: greeting"/></testsuites>',
    ],
    ids=["one line", "long lines", "junit"],
)
def test_its_other_forms_are_refused_in_favour_of_its_json(scratch, text):
    assert "--output results.json" in refusal(scratch, text)


def test_half_an_emoji_can_be_written_again(scratch):
    (trial,) = load(scratch, output(row("a", response={"output": "😀 \ud83d"}))).trials
    assert '"😀 ?"' in trial.model_dump_json()
