"""Fill promptfoo's templates, which are Nunjucks.

Jinja parses them, as the syntax is the same. They are not given to its runtime: that prints and
compares values as Python does, and its sandbox limits neither time nor memory. Here a template can
reach nothing but the JSON values that it is given.
"""

import json
import operator
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from jinja2 import Environment, TemplateSyntaxError, nodes

from passgate.host.files import MEGABYTE

CHARACTER_LIMIT = 200 * MEGABYTE
STEP_LIMIT = 1_000_000
"""Both are for all templates of one config together."""

_TAG = re.compile(r"\{[{%#]")
_CLOSERS = {"{{": "}", "{%": "%", "{#": "#"}
_UNAVAILABLE = {
    "env": "it reads `env`, and no variable of the environment goes into a task; use `vars`",
    "_conversation": "it reads `_conversation`, and trials share nothing; use a task's `turns`",
}
_UNDEFINED: Any = object()
_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "lt": operator.lt,
    "lteq": operator.le,
    "gt": operator.gt,
    "gteq": operator.ge,
}


class TemplateMistake(ValueError):
    pass


def as_text(value: Any) -> str:
    """As JavaScript prints it in a template."""
    if value is None or value is _UNDEFINED:
        return ""
    if isinstance(value, list):
        return ",".join(map(as_text, value))
    if isinstance(value, dict):
        return "[object Object]"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value if isinstance(value, str) else json.dumps(value)


def as_json(value: Any, indent: int | None = None) -> str:
    indent = min(indent, 10) if indent else None
    separators = (",", ": " if indent else ":")
    return json.dumps(value, ensure_ascii=False, indent=indent, separators=separators)


def names_in(template: str) -> frozenset[str]:
    """The variables that it needs. One that cannot be parsed needs none."""
    try:
        return _parsed(template)[1]
    except TemplateMistake:
        return frozenset()


@lru_cache(maxsize=256)
def _parsed(template: str) -> tuple[list[nodes.Node], frozenset[str]]:
    # promptfoo takes a text with an unclosed tag as it stands.
    if not _TAG.search(template) or (_has_open_tag(template) and "endraw" not in template):
        return [nodes.TemplateData(template)], frozenset()
    try:
        tree = Environment(keep_trailing_newline=True).parse(template)
        found = list(tree.find_all(nodes.Name))
    except TemplateSyntaxError as error:
        raise TemplateMistake(f"{error.message}, in its line {error.lineno}") from error
    except (RecursionError, ValueError) as error:
        raise TemplateMistake("it is nested too deeply, or has too long a number") from error
    own = {each.name for each in found if each.ctx != "load"} | {"loop"}
    return tree.body, frozenset(each.name for each in found) - own


def _has_open_tag(template: str) -> bool:
    return any(
        opener in line and closer not in line.rpartition(opener)[2]
        for line in template.split("\n")
        for opener, closer in _CLOSERS.items()
    )


def _is_true(value: Any) -> bool:
    return value is not _UNDEFINED and (isinstance(value, list | dict) or bool(value))


class Renderer:
    def __init__(self) -> None:
        self._characters = self._steps = 0

    def render(self, template: str, values: Mapping[str, Any]) -> str:
        """Raises TemplateMistake."""
        try:
            return "".join(self._run(_parsed(template)[0], dict(values)))
        except TemplateMistake:
            raise
        except (ArithmeticError, RecursionError, TypeError, ValueError) as error:
            raise TemplateMistake(f"a value does not fit its use ({error})") from error

    def spend(self, characters: int) -> None:
        self._characters += characters
        self._steps += 1
        if self._characters > CHARACTER_LIMIT or self._steps > STEP_LIMIT:
            limits = f"{CHARACTER_LIMIT // MEGABYTE} MB of text or {STEP_LIMIT:,} steps"
            raise TemplateMistake(f"the config's templates are over the limit of {limits}")

    def _run(self, body: Iterable[nodes.Node], scope: dict[str, Any]) -> Iterator[str]:
        for node in body:
            match node:
                case nodes.Output():
                    yield from self._run(node.nodes, scope)
                case nodes.Expr():
                    yield self._text(self._value(node, scope))
                case nodes.If():
                    held = (e for e in (node, *node.elif_) if _is_true(self._value(e.test, scope)))
                    yield from self._run(next((e.body for e in held), node.else_), scope)
                case nodes.For(test=None, recursive=False):
                    yield from self._loop(node, dict(scope))
                case nodes.Assign(target=nodes.Name(name=name)):
                    scope[name] = self._value(node.node, scope)
                case _:
                    raise _unsupported(node)

    def _loop(self, node: nodes.For, scope: dict[str, Any]) -> Iterator[str]:
        over, target = self._value(node.iter, scope), node.target
        members = list(over.items() if isinstance(over, dict) else over) if _is_true(over) else []
        names = [each.name for each in target.find_all(nodes.Name)]
        for index, member in enumerate(members):
            self.spend(0)
            place = {"index": index + 1, "index0": index, "length": len(members)}
            scope["loop"] = place | {"first": index == 0, "last": index + 1 == len(members)}
            is_one = isinstance(target, nodes.Name)
            scope |= {target.name: member} if is_one else dict(zip(names, member, strict=True))  # type: ignore[attr-defined]
            yield from self._run(node.body, scope)
        if not members:
            yield from self._run(node.else_, scope)

    def _text(self, value: Any) -> str:
        text = as_text(value)
        self.spend(len(text))
        return text

    def _value(self, node: nodes.Node, scope: Mapping[str, Any]) -> Any:
        self.spend(0)

        def of(inner: nodes.Node | None) -> Any:
            return self._value(inner, scope) if inner else _UNDEFINED

        match node:
            case nodes.TemplateData(data=value) | nodes.Const(value=value):
                return value
            case nodes.Name(name=name) if name in _UNAVAILABLE and name not in scope:
                raise TemplateMistake(f"in its line {node.lineno}, {_UNAVAILABLE[name]}")
            case nodes.Name(name=name):
                return scope.get(name, None if name == "null" else _UNDEFINED)
            case nodes.List(items=items) if all(isinstance(e, nodes.Const) for e in items):
                self.spend(sum(len(as_text(of(each))) for each in items))
                return [of(each) for each in items]
            case nodes.Getattr():
                return _member(of(node.node), node.attr)
            case nodes.Getitem():
                return _member(of(node.node), of(node.arg))
            case nodes.Not():
                return not _is_true(of(node.node))
            case nodes.And() | nodes.Or():
                left = of(node.left)
                return of(node.right) if _is_true(left) == isinstance(node, nodes.And) else left
            case nodes.CondExpr():
                return of(node.expr1 if _is_true(of(node.test)) else node.expr2)
            case nodes.Concat():
                return "".join(self._text(of(each)) for each in node.nodes)
            case nodes.BinExpr(operator=sign) if sign in _OPERATORS:
                left, right = of(node.left), of(node.right)
                if sign == "+" and str in (type(left), type(right)):
                    return self._text(left) + self._text(right)
                return _OPERATORS[sign](float(left), float(right))
            case nodes.Compare(ops=[other]):
                return self._compare(of(node.expr), other.op, of(other.expr))
            case nodes.Test(name="defined" | "undefined"):
                return (of(node.node) is _UNDEFINED) == (node.name == "undefined")
            case nodes.Filter(kwargs=[], dyn_args=None, dyn_kwargs=None):
                return self._filter(node.name, of(node.node), [of(each) for each in node.args])
        raise _unsupported(node)

    def _compare(self, left: Any, sign: str, right: Any) -> bool:
        texts = self._text(left), self._text(right)
        if sign in ("in", "notin"):
            return (left in right) == (sign == "in")
        if sign not in ("eq", "ne"):
            are_texts = isinstance(left, str) and isinstance(right, str)
            return bool(_OPERATORS[sign](*(texts if are_texts else (float(left), float(right)))))
        # JavaScript's == takes 1 for "1", but not true for "true" or null for "".
        absent = [each is None or each is _UNDEFINED for each in (left, right)]
        if any(absent) or bool in (type(left), type(right)):
            return (all(absent) or left == right) == (sign == "eq")
        return (texts[0] == texts[1]) == (sign == "eq")

    def _filter(self, name: str, value: Any, args: list[Any]) -> Any:
        text = self._text(value)
        match name, args:
            case "safe" | "string", []:
                return text
            case "trim" | "upper" | "lower" | "capitalize", []:
                return getattr(text, "strip" if name == "trim" else name)()
            case "length", []:
                return len(value) if _is_true(value) else 0
            case "first" | "last", []:
                return _member(value, 0 if name == "first" else len(value) - 1)
            case "default" | "d", [other, *loosely]:
                is_absent = not _is_true(value) if any(loosely) else value is _UNDEFINED
                return other if is_absent else value
            case "join", [] | [str()]:
                members, between = value if _is_true(value) else [], "".join(args)
                self.spend(len(members) * len(between))
                return between.join(map(as_text, members))
            case "replace", [str(old), str(new)]:
                self.spend(text.count(old) * len(new))
                return text.replace(old, new)
            case "dump", [] | [int()]:
                return value if value is _UNDEFINED else self._text(as_json(value, *args))
            case "load", []:
                return json.loads(text)
        raise TemplateMistake(f"passgate does not read the filter {name!r} in this form")


def _member(value: Any, key: Any) -> Any:
    if isinstance(value, dict):
        return value.get(as_text(key), _UNDEFINED)
    if not isinstance(value, list | str):
        return _UNDEFINED
    if key == "length":
        return len(value)
    is_index = isinstance(key, int | float) and 0 <= key < len(value)
    return value[int(key)] if is_index else _UNDEFINED


def _unsupported(node: nodes.Node) -> TemplateMistake:
    kind = type(node).__name__.lower()
    return TemplateMistake(f"passgate does not read the `{kind}` in its line {node.lineno}")
