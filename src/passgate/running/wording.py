"""Ask each agent in the words of its own commit's template.

Were the base agent given the change's template, it would share any harm that the change did to it,
and the two would look alike.
"""

from collections.abc import Mapping

from passgate.errors import RunnerError, UsageError
from passgate.grading import CHECKS
from passgate.suite.loading import load_suite
from passgate.suite.pairing import Prompted, paired
from passgate.suite.suite import Project
from passgate.suite.tasks import Task

_WORDS = ("history", "prompt", "wording")


def worded_for(owner: Project, task: Task, project: Project) -> Task:
    """`task` is of `project`, and the agent of `owner`. Raises RunnerError."""
    if task.wording and owner.root != project.root:
        task = _as_it_was(task, owner, project)
    if not (task.wording and task.wording.system) or owner.config.agent.is_builtin:
        return task
    # Any other agent writes its own system prompt, and can be told something only by the user.
    system = task.wording.system
    if not task.history:
        return task.model_copy(update={"prompt": f"{system}\n\n{task.prompt}"})
    first, *rest = task.history
    first = first.model_copy(update={"content": f"{system}\n\n{first.content}"})
    return task.model_copy(update={"history": [first, *rest]})


def _as_it_was(task: Task, owner: Project, project: Project) -> Task:
    if _as_it_was not in owner.memo:
        try:
            before, after = (_worded(each) for each in (owner, project))
        except UsageError as error:
            raise RunnerError("the base commit's prompt templates cannot be read") from error
        pairs = paired(_prompted(before), _prompted(after))
        templates = {each.template for each in _prompted(before).values()}
        owner.memo[_as_it_was] = (
            before | {new: before[old] for old, new in pairs.items()},
            templates,
        )
    former, templates = owner.memo[_as_it_was]
    assert task.wording
    old: Task | None = former.get(task.id)
    if not (old and old.wording):
        if not templates or task.wording.template in templates:
            return task
    elif old.wording.template == task.wording.template:
        return task
    # Old words may not ask for what a new check wants.
    elif (old.wording.inputs, old.outcome) == (task.wording.inputs, task.outcome):
        return task.model_copy(update={key: getattr(old, key) for key in _WORDS})
    raise RunnerError("the test and its template have both changed, so no base agent fits it")


def _worded(project: Project) -> dict[str, Task]:
    """Not from `whole_suite`, which gives the change's tasks where the base's cannot be read."""
    return {each.id: each for each in load_suite(project, CHECKS).loaded if each.wording}


def _prompted(tasks: Mapping[str, Task]) -> dict[str, Prompted]:
    found = ((name, each.wording) for name, each in tasks.items())
    return {name: Prompted(own.inputs, own.label, own.template) for name, own in found if own}
