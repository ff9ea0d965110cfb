"""Files that the tools themselves wrote."""

import pytest

from passgate.errors import InputError
from passgate.importers import ImportOptions
from support.projects import SHARED, needs_shared
from support.results import counts, import_results

pytestmark = needs_shared
RESULTS = SHARED / "data/results"

# Tasks, passes, failures, errors; and a word of why it is incomplete.
EXPECTED = {
    "promptfoo/repeats.json": ((6, 10, 4, 4), None),
    "promptfoo/numbered.json": ((2, 3, 3, 0), None),
    "inspect/repeats-with-errors.json": ((6, 11, 4, 3), None),
    "inspect/two-epochs.eval": ((2, 3, 1, 0), None),
    "inspect/popularity.eval": ((10, 8, 2, 0), None),
    "inspect/same-log.eval": ((1, 0, 1, 0), None),
    "inspect/same-log.json": ((1, 0, 1, 0), None),
    "inspect/popularity-cancelled.json": ((3, 2, 1, 0), "cancelled"),
    "inspect/popularity-unscored.eval": ((10, 0, 0, 10), "unscored"),
    "inspect/no-samples.json": ((3, 0, 0, 0), "cancelled"),
    "harbor": ((89, 73, 15, 1), None),
    "junit/jest.xml": ((6, 1, 4, 0), None),
    "junit/pytest.xml": ((10, 6, 2, 0), None),
    "junit/pytest-reruns.xml": ((2, 1, 3, 0), None),
    "junit/pytest-quota-spent.xml": ((12, 0, 0, 12), "no trial"),
    "junit/surefire.xml": ((1, 0, 1, 0), None),
    "junit/unittest.xml": ((8, 4, 1, 1), None),
    "junit/empty.xml": ((0, 0, 0, 0), "no trial"),
}


def load(name, **options):
    return import_results(RESULTS / name, ImportOptions(**options))


@pytest.mark.parametrize("name", EXPECTED)
def test_counts(name):
    run, (expected, why) = load(name), EXPECTED[name]
    assert counts(run) == expected
    assert why in run.header.incomplete if why else run.header.incomplete is None


@pytest.mark.parametrize("name", ["numbered.jsonl", "numbered.junit.xml"])
def test_promptfoos_other_forms_point_to_its_json(name):
    with pytest.raises(InputError, match=r"--output results\.json"):
        load(f"promptfoo/{name}")


def test_both_forms_of_one_inspect_log_give_the_same_trials():
    assert load("inspect/same-log.eval").trials == load("inspect/same-log.json").trials


def test_harbors_tokens_add_up_to_the_jobs_own_total():
    usages = [trial.usage for trial in load("harbor").trials if trial.usage]
    assert sum(usage.input_tokens for usage in usages) == 101_037_021


def test_a_published_table():
    assert counts(load("../outcomes/tau-bench-airline.csv")) == (50, 84, 116, 0)
