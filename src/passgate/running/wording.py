"""Ask each agent in the words of its own commit's template.

Were the base agent given the change's template, it would share any harm that the change did to it,
and the two would look alike.
"""

from passgate.errors import RunnerError, UsageError
from passgate.grading import CHECKS
from passgate.suite.loading import load_suite
from passgate.suite.suite import Project
from passgate.suite.tasks import Task

_WORDS = ("history", "prompt", "wording")


def worded_for(owner: Project, task: Task, project: Project) -> Task:
    """`task` is of `project`, and the agent of `owner`. Raises RunnerError."""
    if task.wording and owner.root != project.root:
        task = _as_it_was(task, owner)
    if not (task.wording and task.wording.system) or owner.config.agent.is_builtin:
        return task
    # Any other agent writes its own system prompt, and can be told something only by the user.
    system = task.wording.system
    if not task.history:
        return task.model_copy(update={"prompt": f"{system}\n\n{task.prompt}"})
    first, *rest = task.history
    first = first.model_copy(update={"content": f"{system}\n\n{first.content}"})
    return task.model_copy(update={"history": [first, *rest]})


def _as_it_was(task: Task, owner: Project) -> Task:
    assert task.wording
    if "worded" not in owner.memo:
        try:
            loaded = load_suite(owner, CHECKS).loaded
        except UsageError as error:
            raise RunnerError("the base commit's prompt templates cannot be read") from error
        owner.memo["worded"] = {each.id: each for each in loaded if each.wording}
    former: dict[str, Task] = owner.memo["worded"]

    def is_same_test(other: Task) -> bool:
        """Old words may not ask for what a new check wants."""
        assert task.wording and other.wording
        return (other.wording.inputs, other.outcome) == (task.wording.inputs, task.outcome)

    if (namesake := former.get(task.id)) and is_same_test(namesake):
        found = [namesake]
    elif not former or task.wording.template in {
        e.wording.template for e in former.values() if e.wording
    }:
        return task
    else:
        found = list(filter(is_same_test, former.values()))
    if len(found) != 1:
        raise RunnerError("the test and its template have both changed, so no base agent fits it")
    return task.model_copy(update={key: getattr(found[0], key) for key in _WORDS})
