"""Apply a task's checks to one trial. This is where a check's exceptions become data."""

from collections.abc import AsyncIterator, Collection
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from passgate.blame.trials import check_error
from passgate.errors import GraderError, PassgateError, UsageError
from passgate.grading.check import Check, Context, Ruling, Spent, checks_of, fails
from passgate.grading.grade import Grade
from passgate.grading.judging import Asks, Judge
from passgate.grading.quoting import clip, quote
from passgate.host.environment import child_environment
from passgate.host.files import with_place
from passgate.host.keys import without_url_passwords
from passgate.host.workers import Workers
from passgate.records import Aspect, CheckResult, CheckState, Evidence, TrialError, Usage
from passgate.suite.endpoints import endpoint
from passgate.suite.suite import Project
from passgate.suite.tasks import CheckSpec, Task

if TYPE_CHECKING:
    from passgate.models.asking import Asker

OFFLINE = "the judge is skipped offline"
NEEDS_VARIABLES = "a check with `env` is skipped offline"
NOT_NEEDED = "the judge is skipped, as the trial has already failed"
NO_WORKSPACE = "the trial's workspace is not available"
_REASON_LIMIT = 1000
_COMMON = set(CheckSpec.model_fields)


class Grader:
    def __init__(
        self, project: Project, given: Collection[frozenset[str]], asker: "Asker | None"
    ) -> None:
        """`given` has each set of variables that checks may be given. Close it with `aclose`."""
        self._project = project
        self._given = {*given, frozenset[str]()}
        self._workers: dict[object, Workers] = {}
        self.asker = asker

    async def aclose(self) -> None:
        for each in self._workers.values():
            await each.aclose()

    async def grade(
        self,
        task: Task,
        evidence: Evidence,
        workspace: Path | None,
        *,
        judge: bool = True,
        asker: Asks | None = None,
        spent: Spent | None = None,
        thorough: bool = False,
        worker: int = 0,
    ) -> Grade:
        """Never raises. Checks that need a missing workspace or judge are skipped.

        `judge=False` saves the judge's cost on a trial that is lost already, and `thorough` asks
        it even after another check has failed. `asker` takes the place of the live judge.
        """
        asker = asker or self.asker
        judging, plain = Judge(asker) if asker else None, self._pool((), worker)
        spent = spent or Spent()
        whole = Context(self._project, task, evidence, plain, workspace, judging, spent, worker)
        checks = list(checks_of(task))
        results: dict[int, CheckResult] = {}
        errors: list[TrialError] = []
        for position, (aspect, check) in sorted(enumerate(checks), key=lambda e: e[1][1].stage):
            # A score that only the passing trials had would flatter the agent.
            matters = thorough or bool(check.score) or _can_still_matter(aspect, results.values())
            is_given = frozenset(check.variables) in self._given
            workers = self._pool(check.variables, worker) if is_given else None
            obstacle = _obstacle(check, whole, judge_wanted=judge and matters)
            state, ruling = CheckState.SKIPPED, fails(obstacle if workers else NEEDS_VARIABLES)
            if workers and not obstacle:
                try:
                    ruling = await _assess_twice(check, replace(whole, workers=workers))
                    state = CheckState.HELD if ruling.holds else CheckState.FAILED
                except Exception as error:
                    errors.append(_as_data(check, error))
                    state, ruling = CheckState.ERROR, fails(errors[-1].message)
            results[position] = CheckResult(
                aspect=aspect,
                type=check.type,
                state=state,
                reason=clip(ruling.reason, _REASON_LIMIT),
                score=ruling.score,
                turn=ruling.turn,
            )
        return Grade(
            checks=[results[position] for position in sorted(results)],
            trouble=max(errors, key=lambda error: (error.fatal, error.repeats), default=None),
            judge_usage=judging.usage if judging else Usage(),
            names=[check.score for _, check in checks],
        )

    def _pool(self, names: Collection[str], worker: int) -> Workers:
        project, numbered = self._project, self._project.numbered(worker)
        if (key := (frozenset(names), *numbered.values())) not in self._workers:
            env = child_environment(project.environ, names) | numbered
            self._workers[key] = Workers(project.config.python, project.root, env)
        return self._workers[key]


@asynccontextmanager
async def open_grader(project: Project, live: Collection[Task] = ()) -> AsyncIterator[Grader]:
    """The checks of the `live` tasks may call models. Raises UsageError for what those lack."""
    config = project.config
    project.require_sandbox()
    given = {frozenset(check.variables) for task in live for _, check in task.checks()}
    for name in sorted(frozenset().union(*given)):
        if not project.environ.get(name, "").strip():
            raise UsageError(f"a check has {name} in its `env`, and that variable is not set")
    async with AsyncExitStack() as stack:
        asker = None
        if any(task.uses_judge for task in live):
            from passgate.models.asking import open_asker

            address = endpoint(config.judge, project.environ, "judge")
            asker = await stack.enter_async_context(open_asker(address, config.run.concurrency))
        yield await stack.enter_async_context(aclosing(Grader(project, given, asker)))


async def _assess_twice(check: Check, context: Context) -> Ruling:
    """A mishap passes. The judge has had its own attempts, and others that are paid get one."""
    if not check.is_paid:
        with suppress(Exception):
            return await apply(check, context)
    return await apply(check, context)


async def apply(check: Check, context: Context) -> Ruling:
    """With its `not` and its `turn`."""
    if check.stage.needs_workspace and not context.workspace.is_dir():
        return fails("expected files to check, but the agent removed its workspace")
    context = context.of_turn(check.turn) if check.turn else context
    ruling = await check.assess(context)
    calls = context.evidence.tools
    could_turn = check.forbids_calls if ruling.holds else check.lacks_calls(calls)
    if could_turn:
        context.require_all_calls()
    if check.negated:
        ruling = _negated(check, ruling, context)
    code = next((call.name for call in calls if call.is_code), None)
    if ruling.holds and code and could_turn:
        raise GraderError(
            f"the agent makes its calls inside code ({code}), so nothing shows that it made no "
            "forbidden one; check the files instead, or use a model that calls tools plainly"
        )
    last = len(context.evidence.turns)
    if ruling.holds or not last or not (turn := check.turn or ruling.turn):
        return ruling._replace(turn=None)
    where = f"in turn {turn}" + (", which never came" if turn > last else "")
    return ruling._replace(reason=f"{where}: {ruling.reason}", turn=min(turn, last))


def _negated(check: Check, ruling: Ruling, context: Context) -> Ruling:
    if ruling.either_way:
        return ruling
    # A metric is worse when it is lower, and here the higher number is the worse one.
    ruling = ruling._replace(score=ruling.score and -ruling.score)
    if not ruling.holds:
        return Ruling(True, score=ruling.score)
    keys = check.model_dump(mode="json", by_alias=True, exclude_defaults=True, exclude=_COMMON)
    got = f"; got {quote(context.response)}" if check.reads_response else ""
    usual = f"expected {check.type} {quote(keys)} not to hold, but it does{got}"
    return ruling._replace(holds=False, reason=ruling.reason or usual)


def _can_still_matter(aspect: Aspect, results: Collection[CheckResult]) -> bool:
    failed = {result.aspect for result in results if result.state is CheckState.FAILED}
    # A broken constraint blocks by itself, so it is worth knowing of in a failed trial too.
    return aspect not in failed if aspect is Aspect.CONSTRAINTS else not failed


def _obstacle(check: Check, context: Context, *, judge_wanted: bool) -> str:
    if check.uses_judge and context.judge is None:
        return OFFLINE
    if check.uses_judge and not judge_wanted:
        return NOT_NEEDED
    if check.stage.needs_workspace and context.folder is None:
        return NO_WORKSPACE
    return ""


def _as_data(check: Check, error: Exception) -> TrialError:
    cause = (
        str(error)
        if isinstance(error, PassgateError)
        else f"{type(error).__name__}: {with_place(error)}"
    )
    message = clip(f"{check.type} check: {without_url_passwords(cause)}", _REASON_LIMIT)
    return check_error(error, message, calls_out=bool(check.variables))
