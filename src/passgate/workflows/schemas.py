"""JSON Schemas of the files that users write and read."""

import ast
import inspect
import json
import textwrap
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
_WIDTH = 100


def config_schema() -> Schema:
    return _document("passgate config", Config.model_json_schema(schema_generator=_Described))


def task_schema() -> Schema:
    refs, definitions = _definitions([Task, TaskTemplate, From, *CHECKS.values()])
    types = {lead + name: refs[each] for lead in ("", NOT) for name, each in CHECKS.items()}
    shared = definitions[CheckSpec.__name__]["properties"]
    check = definitions[CheckSpec.__name__] = _by_type(types)
    # Only described here, as each type validates them, and a mistake is to be reported once.
    for key, field in shared.items():
        check["properties"].setdefault(key, {})["description"] = field["description"]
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


def as_text(schema: Schema) -> str:
    """Each group of keys, and each key with its choices, its default and its description."""
    definitions = schema["$defs"]
    types: dict[str, str] = {}
    for holder in (schema, *definitions.values()):
        for choice in holder.get("allOf", ()):
            types.setdefault(_named(choice["then"]), choice["if"]["properties"]["type"]["const"])
    # The keys that all checks share are listed once, under the group that chooses among them.
    shared = definitions.get(CheckSpec.__name__, {}).get("properties", {})
    sections = []
    for name, group in {schema["title"]: schema, **definitions}.items():
        lines = [f"== type: {types[name]}" if name in types else f"== {name}"]
        lines += _wrapped(group.get("description", ""), indent="")
        for key, field in group.get("properties", {}).items():
            if name in types and key in shared:
                continue
            facts = list(_facts(field, definitions))
            facts += ["required"] if key in group.get("required", ()) else []
            lines.append(f"{key} ({'; '.join(facts)})" if facts else key)
            lines += _wrapped(field.get("description", ""), indent="    ")
        if "properties" in group:
            sections.append("\n".join(lines))
    return "\n\n".join(sections)


def _wrapped(text: str, *, indent: str) -> list[str]:
    lines = textwrap.wrap(" ".join(text.split()), _WIDTH - len(indent), break_on_hyphens=False)
    return [indent + line for line in lines]


def _facts(field: Schema, definitions: Schema) -> Iterator[str]:
    for form in field.get("anyOf", [field]):
        inner = form.get("items") or form.get("additionalProperties") or form
        if isinstance(inner, dict) and "$ref" in inner:
            form = definitions[_named(inner)]
            if "properties" in form:
                yield f"see {_named(inner)}"
        if "enum" in form:
            yield ", ".join(form["enum"])
    if field.get("default") is not None:
        yield f"default: {json.dumps(field['default'])}"


def _named(reference: Schema) -> str:
    return str(reference["$ref"]).rpartition("/")[2]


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
                        yield name, " ".join(text.split())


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
        "properties": {
            "type": {"enum": list(choices), "description": "It decides the other keys."}
        },
        "allOf": [
            {"if": {"required": ["type"], "properties": {"type": {"const": name}}}, "then": schema}
            for name, schema in choices.items()
        ],
    }
