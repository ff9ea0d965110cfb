"""JSON Schemas of the files that users write and read."""

import ast
import inspect
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, models_json_schema
from pydantic_core.core_schema import ModelSchema

from passgate.grading import CHECKS
from passgate.records import Aspect, RunHeader, Trial
from passgate.suite.config import Config
from passgate.suite.foreign.source import From
from passgate.suite.tasks import NOT, CheckSpec, Task
from passgate.suite.templates import TaskTemplate

Schema = dict[str, Any]


def config_schema() -> Schema:
    return _document("passgate config", Config.model_json_schema(schema_generator=_Described))


def task_schema() -> Schema:
    refs, definitions = _definitions([Task, TaskTemplate, From, *CHECKS.values()])
    types = {lead + name: refs[each] for lead in ("", NOT) for name, each in CHECKS.items()}
    definitions[CheckSpec.__name__] = _by_type(types)
    definitions[Task.__name__]["anyOf"] = [
        {"required": [aspect], "properties": {aspect: {"minItems": 1}}}
        for aspect in map(str, Aspect)
    ]
    entry = {
        "if": {"anyOf": [{"required": [key]} for key in TaskTemplate.model_fields]},
        "then": refs[TaskTemplate],
        "else": {"if": {"required": ["from"]}, "then": refs[From], "else": refs[Task]},
    }
    file = {"if": {"type": "array"}, "then": {"items": entry}, "else": entry}
    return _document("passgate tasks", file | {"$defs": definitions})


def run_schema() -> Schema:
    refs, definitions = _definitions([RunHeader, Trial])
    line = _by_type({"run": refs[RunHeader], "trial": refs[Trial]})
    return _document("One line of a passgate run file", line | {"$defs": definitions})


SCHEMAS: dict[str, Callable[[], Schema]] = {
    "config": config_schema,
    "task": task_schema,
    "run": run_schema,
}


class _Described(GenerateJsonSchema):
    """Describes each key by the docstring under it.

    pydantic's `use_attribute_docstrings` would, but it parses the source at every start.
    """

    def model_schema(self, schema: ModelSchema) -> Schema:
        generated = super().model_schema(schema)
        model = schema["cls"]
        for name, text in _docstrings(model):
            key = model.model_fields[name].alias or name
            generated["properties"][key]["description"] = text
        return generated


def _docstrings(model: type[BaseModel]) -> Iterator[tuple[str, str]]:
    for owner in reversed(model.__mro__[: model.__mro__.index(BaseModel)]):
        [definition] = ast.parse(inspect.getsource(owner)).body
        assert isinstance(definition, ast.ClassDef)
        for pair in pairwise(definition.body):
            match pair:
                case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    if name in model.model_fields:
                        yield name, inspect.cleandoc(text)


def _document(title: str, schema: Schema) -> Schema:
    return {"$schema": GenerateJsonSchema.schema_dialect} | schema | {"title": title}


def _definitions(models: Iterable[type[BaseModel]]) -> tuple[dict[type, Schema], Schema]:
    refs, schema = models_json_schema(
        [(model, "validation") for model in models], schema_generator=_Described
    )
    return {model: ref for (model, _), ref in refs.items()}, schema["$defs"]


def _by_type(choices: dict[str, Schema]) -> Schema:
    """Not `oneOf`: with that, an editor reports a mistake against every type at once."""
    return {
        "type": "object",
        "required": ["type"],
        "properties": {"type": {"enum": list(choices)}},
        "allOf": [
            {"if": {"required": ["type"], "properties": {"type": {"const": name}}}, "then": schema}
            for name, schema in choices.items()
        ],
    }
