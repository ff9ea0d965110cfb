import pytest

from support.loading import load


class Drafts:
    """Drafts from a file with no suffix, since formats are told apart by content."""

    def __init__(self, scratch):
        self.scratch = scratch.write({"passgate.yaml": "agent: {}"})

    def tasks(self, content, *options, env=None):
        self.scratch.write({} if content is None else {"log": content})
        out = ["--out", "tasks/draft.yaml", "--overwrite"]
        self.warnings = self.scratch.passgate(
            "task", "from", "log", *out, *options, expect=0, env=env
        ).stderr
        self.text = (self.scratch.root / "tasks/draft.yaml").read_text()
        return list(load(self.scratch).tasks.values())

    def one(self, content, *options, env=None):
        [task] = self.tasks(content, *options, env=env)
        return task

    def story(self, content, *options):
        """What the user says, and the script with a call as its name."""
        return [
            (
                [task.prompt, *task.turns],
                [[step.text, *(call.name for call in step.calls)] for step in task.script],
            )
            for task in self.tasks(content, *options)
        ]

    def refusal(self, content, *options):
        self.scratch.write({} if content is None else {"log": content})
        done = self.scratch.passgate("task", "from", "log", *options, expect=2)
        assert done.stdout == ""
        return done.stderr


@pytest.fixture
def drafts(scratch):
    return Drafts(scratch)
