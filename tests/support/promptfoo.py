"""A scratch project whose tasks come from a config of promptfoo."""

import pytest

from passgate.errors import InputError
from support.grading import suite_at

CONFIG = "promptfooconfig.yaml"
OK = [{"type": "contains", "value": "ok"}]


def case(q="Hi", checks=OK, **keys):
    return {"vars": {"q": q} | keys.pop("vars", {}), "assert": checks} | keys


def load(scratch, config, files=None, skip=()):
    """A list stands for the tests of a config whose prompt is the variable `q`."""
    config = {"tests": config} if isinstance(config, list) else config
    config = {"prompts": ["{{q}}"]} | config if isinstance(config, dict) else config
    entry = {"from": CONFIG, "skip": list(skip)}
    scratch.write({"passgate.yaml": {"agent": {}}, "tasks/a.yaml": [entry], CONFIG: config})
    return suite_at(scratch.write(files or {}))


def prompts(scratch, config, files=None):
    return [task.prompt for task in load(scratch, config, files).loaded]


def mistake(scratch, config, files=None, skip=()):
    with pytest.raises(InputError) as raised:
        load(scratch, config, files, skip)
    return str(raised.value).removeprefix(f"{scratch.root}/")
