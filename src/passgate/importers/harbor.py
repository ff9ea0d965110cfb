"""A Harbor job: a folder with a `result.json`, and one more in a folder for each trial."""

from pathlib import Path

from pydantic import AwareDatetime, Field

from passgate.errors import InputError
from passgate.importers.imported import Amount, Count, Imported, ImportedGrade
from passgate.importers.options import ImportOptions, choose
from passgate.importers.reading import Results, read_json, shaped
from passgate.records import ErrorKind, Status, Usage
from passgate.suite.strict import Foreign

NAME = "harbor"
DESCRIPTION = "a Harbor job folder"

_RESULT = "result.json"
_USUAL_REWARD = "reward"


class _Stats(Foreign):
    n_cancelled_trials: int = 0


class _HarborJob(Foreign):
    finished_at: str | None = None
    n_total_trials: int
    stats: _Stats = Field(default_factory=_Stats)


class _ModelName(Foreign):
    name: str


class _AgentInfo(Foreign):
    name: str
    model_info: _ModelName | None = None

    def __str__(self) -> str:
        return f"{self.name}/{self.model_info.name}" if self.model_info else self.name


class _AgentResult(Foreign):
    n_input_tokens: Count | None = None
    n_cache_tokens: Count | None = None
    n_output_tokens: Count | None = None
    cost_usd: Amount | None = None

    def usage(self) -> Usage | None:
        if self.n_input_tokens is None or self.n_output_tokens is None:
            return None
        return Usage(
            input_tokens=self.n_input_tokens,
            output_tokens=self.n_output_tokens,
            cached_tokens=self.n_cache_tokens or 0,
            cost=self.cost_usd,
        )


class _Verifier(Foreign):
    rewards: dict[str, float] | None = None


class _Exception(Foreign):
    exception_type: str
    exception_message: str = ""

    def __str__(self) -> str:
        return f"{self.exception_type}: {self.exception_message}"


class _StepResult(Foreign):
    exception_info: _Exception | None = None


class _HarborTrial(Foreign):
    task_name: str
    source: str | None = None
    agent_info: _AgentInfo
    agent_result: _AgentResult | None = None
    verifier_result: _Verifier | None = None
    exception_info: _Exception | None = None
    step_results: list[_StepResult] | None = None
    reward_valid: bool = True
    """False after an exception that Harbor does not blame on the agent, such as a rate limit."""
    started_at: AwareDatetime | None = None
    finished_at: AwareDatetime | None = None

    @property
    def case(self) -> tuple[str, str]:
        """Two datasets can each have a task of the same name."""
        return self.task_name, f"{self.source}/{self.task_name}"

    @property
    def rewards(self) -> dict[str, float]:
        return (self.verifier_result and self.verifier_result.rewards) or {}

    @property
    def exception(self) -> _Exception | None:
        """A trial of several steps keeps it with the step."""
        of_steps = (step.exception_info for step in self.step_results or [])
        return self.exception_info or next(filter(None, of_steps), None)

    @property
    def seconds(self) -> float | None:
        start, end = self.started_at, self.finished_at
        return (end - start).total_seconds() if start and end else None


def recognises(results: Results) -> bool:
    if results.path.is_dir():
        return (results.path / _RESULT).is_file() or any(results.path.glob(f"*/{_RESULT}"))
    return results.mentions("n_total_trials") and "n_total_trials" in results.json


def read(results: Results, options: ImportOptions) -> Imported:
    summary = results.path / _RESULT if results.path.is_dir() else results.path
    folder = summary.parent
    if not summary.is_file():
        cause = f"a Harbor job has a {_RESULT} of its own beside its trials, and this has none"
        raise InputError(folder, f"{cause}; name the folder of one job")
    job = shaped(_HarborJob, read_json(summary), summary, "the summary of a Harbor job")
    trials = {
        path: shaped(_HarborTrial, read_json(path), path, "a Harbor trial")
        for path in sorted(folder.glob(f"*/{_RESULT}"))
    }
    incomplete = _incomplete(job, len(trials))
    agents = (str(trial.agent_info) for trial in trials.values())
    agent = choose(folder, "agent", agents, options.agent)
    trials = {path: trial for path, trial in trials.items() if str(trial.agent_info) == agent}
    rewards = [name for trial in trials.values() for name in trial.rewards]
    usual = _USUAL_REWARD if _USUAL_REWARD in rewards else None
    reward = choose(folder, "scorer", rewards, options.scorer or usual)
    started = min((trial.started_at for trial in trials.values() if trial.started_at), default=None)
    imported = Imported(agent, started, incomplete)
    ids = imported.name({trial.case: trial.case for trial in trials.values()})
    for path, trial in trials.items():
        usage = trial.agent_result and trial.agent_result.usage()
        grade = _grade(path, trial, reward)
        imported.add(ids[trial.case], grade, usage=usage, duration=trial.seconds)
    return imported


def _incomplete(job: _HarborJob, found: int) -> str | None:
    if job.stats.n_cancelled_trials:
        return "trials of the Harbor job were cancelled"
    if job.finished_at is None:
        return "the Harbor job was killed, or has not ended"
    if found < job.n_total_trials:
        return f"the Harbor job's folder holds only {found} of its {job.n_total_trials} trials"
    return None


def _grade(path: Path, trial: _HarborTrial, reward: str | None) -> ImportedGrade:
    """A valid reward has the last word: an agent that timed out may have done the task by then."""
    exception = trial.exception
    if reward in trial.rewards and trial.reward_valid:
        score = trial.rewards[reward]
        cause = f" after {exception}" if exception else ""
        return ImportedGrade.of_score(score, f"{reward} was {score:g}{cause}", path)
    if exception is None:
        return ImportedGrade(Status.ERROR, "the verifier gave no valid reward", ErrorKind.GRADER)
    in_verifier = exception.exception_type.startswith(("Verifier", "Reward"))
    kind = ErrorKind.GRADER if in_verifier else ErrorKind.RUNNER
    return ImportedGrade(Status.ERROR, str(exception), kind)
