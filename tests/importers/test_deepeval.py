"""deepeval 4.3.1 wrote the two files in `logs/`: one by `evaluate`, and one by `deepeval test run`
with `--repeat 2 --ignore-errors --skip-on-missing-params`."""

from pathlib import Path

import pytest

from passgate.importers import ImportOptions
from support.gates import judged
from support.results import deepeval_case, deepeval_run, import_results, load, refusal, statuses

LOGS = Path(__file__).with_name("logs")


def sample(name):
    return import_results(LOGS / f"deepeval-{name}.json", ImportOptions())


def first(run, task):
    return next(trial for trial in run.trials if trial.task == task)


def test_repeats_are_trials_and_a_metric_that_raised_is_no_failure():
    run = sample("pytest")
    assert (run.header.imported_from, run.header.incomplete) == ("deepeval", None)
    assert statuses(run) == {
        "test_answers (When do you open?)": "pp",
        "test_answers (Do you ship to Malmö?)": "ff",
        "refund": "pf",
        "test_judge_away": "ee",
        "test_wrong_and_judge_away": "ff",
        "test_one_metric_skipped": "pp",
        "test_flaky_metric": "pp",
        "test_component": "ff",
        "test_complaint": "pf",
    }
    assert first(run, "test_judge_away").error.message == "Judge: the judge is away"
    assert first(run, "test_component").reasons == ["Brevity: 6 words"]


def test_a_trial_keeps_its_scores_its_steps_and_what_the_agent_spent():
    run = sample("pytest")
    scores = first(run, "test_flaky_metric").scores
    assert scores == {"Exact Match": 1, "Brevity": pytest.approx(2 / 7)}
    refund = first(run, "refund")
    assert (refund.duration, refund.usage.tokens, refund.usage.cost) == (1.5, 42, 0.002)
    assert [(e.name, e.args, e.result) for e in refund.evidence.tools] == [
        ("refund", {"order": 7}, "done")
    ]
    talk = first(run, "test_complaint")
    assert (talk.duration, talk.usage) == (None, None)
    assert [step.turn for step in talk.evidence.transcript] == [1, 1, 2, 2]
    assert (talk.evidence.response, talk.evidence.tools[0].turn) == ("Thank you for telling us", 2)


def test_cases_without_a_name_are_known_by_their_input():
    run = sample("evaluate")
    assert statuses(run) == {"When do you open?": "pf", "Do you ship to Malmö?": "f"}
    assert run.header.model.name == "shop-1"


@pytest.mark.parametrize("name", ["test_case_{}", "test_a[case{}]", "test_a[case{}-1-3]"])
def test_a_new_case_in_front_moves_no_id(scratch, name):
    def found(*inputs):
        cases = (
            deepeval_case(name.format(n), each == "b", input=each) for n, each in enumerate(inputs)
        )
        return statuses(load(scratch, deepeval_run(*cases)))

    before = found("a", "b")
    assert len(before) == 2
    assert before.items() < found("new", "a", "b").items()


def test_a_case_is_followed_when_a_namesake_is_added(scratch):
    def run(**scores):
        cases = (deepeval_case("a", score, input=asked) for asked, score in scores.items())
        return load(scratch, deepeval_run(*[*cases] * 10))

    result = judged(run(old=1), run(new=1, old=0))
    assert (result.changes.renamed, result.changes.new) == (["a (old)"], ["a (new)"])
    assert result.decision.broken_tasks == ["a (old)"]


def test_an_accent_has_one_spelling(scratch):
    cases = (deepeval_case("test_case_0", input=each) for each in ("Malm\u00f6", "Malmo\u0308"))
    assert statuses(load(scratch, deepeval_run(*cases))) == {"Malmö": "pp"}


@pytest.mark.parametrize("parameters", [("small", "large"), ("gpt4", "gpt5")])
def test_one_input_under_two_parameters_is_two_tasks(scratch, parameters):
    cases = (deepeval_case(f"test_a[{each}-{n}-2]") for each in parameters for n in (1, 2))
    assert list(statuses(load(scratch, deepeval_run(*cases))).values()) == ["pp", "pp"]


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({"metricsData": [{"name": "Tone", "score": 0.1}]}, "e"),
        ({"metricsData": [{"name": "Tone", "success": True, "flaky": True}]}, "e"),
        ({"success": False, "expectationsData": {"success": False, "reason": "rude"}}, "f"),
        ({"success": False, "expectationsData": {"success": False, "error": "no key"}}, "e"),
        ({"success": False, "trace": {"toolSpans": [{"error": "no such order"}]}}, "f"),
    ],
)
def test_only_what_was_decided_is_a_pass_or_a_failure(scratch, fields, status):
    assert statuses(load(scratch, deepeval_run(deepeval_case("a", **fields)))) == {"a": status}


def test_a_run_that_did_not_end_is_incomplete(scratch):
    run = load(scratch, deepeval_run(deepeval_case("a"), testPassed=None))
    assert run.header.incomplete == "the deepeval run did not end"


def test_the_link_of_an_uploaded_run_names_the_file_to_use(scratch):
    assert ".latest_run_full.json" in refusal(scratch, {"testRunLink": "https://example.com/1"})


def test_cases_that_differ_only_in_their_context_are_two_tasks(scratch):
    cases = (deepeval_case("a", score, context=[f"Page {score}"]) for score in (0, 1))
    assert sorted(statuses(load(scratch, deepeval_run(*cases))).values()) == ["f", "p"]
