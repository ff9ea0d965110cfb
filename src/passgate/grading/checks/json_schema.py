"""`type: json_schema`"""

from functools import cache
from importlib import import_module
from types import SimpleNamespace
from typing import Annotated, Any

from pydantic import AfterValidator, Field, JsonValue

from passgate.grading.check import HOLDS, Check, Context, Ruling, fails
from passgate.grading.json_objects import objects_in
from passgate.grading.json_text import NotJson, parse_json
from passgate.grading.quoting import clip
from passgate.host.patterns import finds


def _dialect(schema: dict[str, Any]) -> Any:
    from jsonschema.validators import Draft202012Validator, validator_for

    if not isinstance(schema.get("$schema", ""), str):
        raise ValueError("this is not a JSON Schema: $schema must be text")
    return validator_for(schema, default=Draft202012Validator)


def _usable(schema: dict[str, Any]) -> dict[str, Any]:
    from jsonschema import SchemaError
    from referencing import Registry, Resource
    from referencing.jsonschema import DRAFT202012

    try:
        _dialect(schema).check_schema(schema)
    except SchemaError as error:
        cause = f"{clip(error.message, 200)} at {error.json_path}"
        raise ValueError(f"this is not a JSON Schema: {cause}") from error
    resource = Resource.from_contents(schema, default_specification=DRAFT202012)
    _require_references(resource, Registry().resolver_with_root(resource))
    return schema


def _require_references(resource: Any, resolver: Any) -> None:
    from referencing.exceptions import Unresolvable

    if isinstance(resource.contents, dict) and (reference := resource.contents.get("$ref")):
        try:
            resolver.lookup(reference)
        except Unresolvable:
            cause = f"$ref {reference!r} is not in this schema, and nothing is fetched"
            raise ValueError(cause) from None
    for inner in resource.subresources():
        _require_references(inner, resolver.in_subresource(inner))


@cache
def _limit_match_time() -> None:
    """jsonschema has no setting for how it matches, and calls `re.search` for four keywords."""
    for name in ("_keywords", "_legacy_keywords", "_utils"):
        vars(import_module(f"jsonschema.{name}"))["re"] = SimpleNamespace(search=finds)


class JsonSchema(Check):
    """The whole response is JSON that is valid under `schema`."""

    definition: Annotated[dict[str, JsonValue], AfterValidator(_usable)] = Field(alias="schema")
    """A JSON Schema: draft 2020-12, unless its $schema names another. Its `format` is not enforced,
    and a $ref must point into the schema itself."""
    allow_fence: bool = False
    """Accept one Markdown code fence around the JSON."""
    anywhere: bool = False
    """Accept any one object within the response, even a loosely written one."""

    reads_response = True

    async def assess(self, context: Context) -> Ruling:
        from jsonschema.exceptions import best_match
        from referencing import Registry

        try:
            found = (
                objects_in(context.response)
                if self.anywhere
                else [parse_json(context.response, allow_fence=self.allow_fence)]
            )
        except NotJson as error:
            return fails(str(error))
        # With no registry of its own, the validator would fetch references from the network.
        validator = _dialect(self.definition)(self.definition, registry=Registry())
        _limit_match_time()
        for actual in found:
            if (worst := best_match(validator.iter_errors(actual))) is None:
                return HOLDS
        return fails(
            f"expected JSON that meets the schema's {worst.validator!r} at {worst.json_path}, "
            f"but {clip(worst.message, 300)}"
        )
