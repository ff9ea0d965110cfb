import pytest

from passgate.errors import InputError
from passgate.importers import ImportOptions
from passgate.records import Usage
from support.results import harbor_job as job
from support.results import harbor_trial as trial
from support.results import import_results, statuses


def load(scratch, files, path="job", **options):
    return import_results(scratch.write(files).root / path, ImportOptions(**options))


@pytest.mark.parametrize("path", ["job", "job/result.json"])
def test_the_reward_decides_even_after_an_exception(scratch, path):
    files = job(
        trial("a", 1.0, "AgentTimeoutError"),
        trial("a", 0.0, "AgentTimeoutError"),
        trial("b", 0.5),
        trial("c", None, "VerifierTimeoutError"),
        trial("c", None, "EnvironmentStartTimeoutError"),
    )
    run = load(scratch, files, path)
    assert (statuses(run), run.header.incomplete) == ({"a": "pf", "b": "f", "c": "ee"}, None)
    failed = run.trials[1]
    assert failed.reasons == ["reward was 0 after AgentTimeoutError: late"]
    assert failed.usage == Usage(input_tokens=100, cached_tokens=40, output_tokens=7)
    assert failed.duration == 90
    assert [each.error.kind for each in run.trials[3:]] == ["grader", "runner"]


def test_a_reward_that_harbor_calls_invalid_is_an_error(scratch):
    steps = [{}, {"exception_info": {"exception_type": "ApiRateLimitError"}}]
    files = job(
        trial("a", 0.0, "ApiRateLimitError", reward_valid=False),
        trial("a", 1.0, reward_valid=False, step_results=steps),
        trial("a", 0.0, "AgentTimeoutError", reward_valid=True),
    )
    run = load(scratch, files)
    assert statuses(run) == {"a": "eef"}
    assert all("ApiRateLimitError" in each.error.message for each in run.trials[:2])


def test_tasks_of_one_name_in_two_datasets_stay_apart(scratch):
    run = load(scratch, job(trial("a"), trial("a", 0, source="other")))
    assert statuses(run) == {"bench/a": "p", "other/a": "f"}


def test_agents_and_their_models_need_a_choice(scratch):
    files = job(
        trial("a"), trial("a", 0, agent_info={"name": "coder", "model_info": {"name": "x"}})
    )
    with pytest.raises(InputError, match="--agent: 'coder', 'coder/x'"):
        load(scratch, files)
    run = load(scratch, files, agent="coder/x")
    assert (statuses(run), run.header.incomplete) == ({"a": "f"}, None)


def test_rewards_need_a_choice_unless_one_has_the_usual_name(scratch):
    files = job(trial("a", verifier_result={"rewards": {"style": 0, "tests": 1}}))
    with pytest.raises(InputError, match="--scorer: 'style', 'tests'"):
        load(scratch, files)
    assert statuses(load(scratch, files, scorer="style")) == {"a": "f"}
    usual = job(trial("a", verifier_result={"rewards": {"style": 0, "reward": 1}}))
    assert statuses(load(scratch, usual)) == {"a": "p"}


@pytest.mark.parametrize(
    ("files", "why"),
    [
        (job(trial("a"), finished_at=None), "was killed"),
        (job(trial("a"), stats={"n_cancelled_trials": 1}), "cancelled"),
        (job(trial("a"), n_total_trials=3), "only 1 of its 3 trials"),
        (job(trial("a", None)), "no trial in the file was graded"),
    ],
)
def test_an_incomplete_job_says_why(scratch, files, why):
    assert why in load(scratch, files).header.incomplete


def test_a_folder_of_jobs_is_not_pooled(scratch):
    with pytest.raises(InputError, match="name the folder of one job"):
        load(scratch, job(trial("a")), ".")


def test_a_damaged_trial_is_named(scratch):
    with pytest.raises(InputError, match=r"trial-1/result\.json:1: invalid JSON"):
        load(scratch, job(trial("a"), '{"task_name": "b'))
