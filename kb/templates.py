"""Fills an entry's text with what the log said.

Entries may come from strangers, so a template can only print values and choose between texts: with
no loops, calls, attributes or arithmetic, it can neither reach Python objects nor run for long.
"""

import json
from collections.abc import Collection, Mapping, Sequence
from functools import cache, lru_cache

from jinja2 import Template, TemplateError, TemplateSyntaxError, nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment

UNFILLABLE = "This part of the entry cannot be filled in: its template has a mistake."

_MOST_NESTED_ELIFS = 20
_FILTERS = ("lower", "upper", "int", "quote")
_ALLOWED = (
    *(nodes.Output, nodes.TemplateData, nodes.Name, nodes.Const, nodes.List, nodes.Tuple, nodes.Filter),
    *(nodes.If, nodes.CondExpr, nodes.Compare, nodes.Operand, nodes.And, nodes.Or, nodes.Not),
)

# Text; or a value's name, the values that pass (None: any), and the steps for when it passes (None prints
# it) and for when it does not.
_Step = str | tuple[str, tuple[str, ...] | None, "_Steps | None", "_Steps"]
_Steps = tuple[_Step, ...]


class _NeedsJinja(Exception):
    pass


class BadTemplate(ValueError):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


@cache
def _environment() -> ImmutableSandboxedEnvironment:
    environment = ImmutableSandboxedEnvironment()
    environment.globals.clear()
    environment.filters["quote"] = lambda value: json.dumps(str(value))
    return environment


def validate(source: str, names: Collection[str]) -> None:
    try:
        tree = _environment().parse(source)
    except TemplateSyntaxError as error:
        raise BadTemplate(error.lineno, f"bad template: {error.message}") from error
    except (RecursionError, ValueError) as error:
        raise BadTemplate(1, "bad template: an expression is too large") from error
    for node in tree.find_all(nodes.Node):
        line = node.lineno or 1
        if not isinstance(node, _ALLOWED):
            raise BadTemplate(line, f"templates may only use values and `if`, not {type(node).__name__}")
        if isinstance(node, nodes.Filter) and (
            node.name not in _FILTERS or node.args or not isinstance(node.node, nodes.Name)
        ):
            raise BadTemplate(line, f"a value may have one filter, out of {', '.join(_FILTERS)}")
        if isinstance(node, nodes.Name) and node.name not in names:
            raise BadTemplate(line, f"no phrase captures {node.name!r}; there are {', '.join(sorted(names))}")


@lru_cache(maxsize=16_384)
def _compile(source: str) -> _Steps | Template:
    tree = _environment().parse(source)
    try:
        return _steps(tree.body)
    except _NeedsJinja:
        return _environment().from_string(tree)


def _steps(body: Sequence[nodes.Node]) -> _Steps:
    """Most templates only print values and ask what they are, which Jinja is slow to compile and to run."""
    steps: list[_Step] = []
    for node in body:
        match node:
            case nodes.Output():
                steps += _steps(node.nodes)
            case nodes.TemplateData():
                steps.append(node.data)
            case nodes.Name():
                steps.append((node.name, None, None, ()))
            case nodes.Or(left=nodes.Name(name=name), right=nodes.Const(value=str(instead))):
                steps.append((name, None, None, (instead,)))
            case nodes.If() if len(node.elif_) < _MOST_NESTED_ELIFS:
                otherwise = _steps(node.else_)
                for branch in reversed([node, *node.elif_]):
                    otherwise = ((*_test(branch.test), _steps(branch.body), otherwise),)
                steps += otherwise
            case _:
                raise _NeedsJinja
    return tuple(steps)


def _test(test: nodes.Node) -> tuple[str, tuple[str, ...] | None]:
    match test:
        case nodes.Name(name=name):
            return name, None
        case nodes.Compare(expr=nodes.Name(name=name), ops=[nodes.Operand(op="eq", expr=only)]):
            return name, (_text(only),)
        case nodes.Compare(
            expr=nodes.Name(name=name), ops=[nodes.Operand(op="in", expr=nodes.List() as some)]
        ):
            return name, tuple(map(_text, some.items))
    raise _NeedsJinja


def _text(node: nodes.Node) -> str:
    if isinstance(node, nodes.Const) and isinstance(node.value, str):
        return node.value
    raise _NeedsJinja


def _filled(steps: _Steps, values: Mapping[str, str]) -> str:
    text = ""
    for step in steps:
        if isinstance(step, str):
            text += step
            continue
        name, passing, if_so, if_not = step
        value = values.get(name)
        passes = bool(value) if passing is None else value in passing
        if passes:
            text += values[name] if if_so is None else _filled(if_so, values)
        elif if_not:
            text += _filled(if_not, values)
    return text


def render(source: str, values: Mapping[str, str]) -> str:
    try:
        template = _compile(source) if "{" in source else (source,)
        if isinstance(template, tuple):
            return _filled(template, values).strip()
        # Not `Template.render`, which takes longer to copy the values and globals than to fill the text.
        return "".join(template.root_render_func(template.new_context(dict(values), shared=True))).strip()
    except (TemplateError, TypeError, OverflowError):  # Such as comparing a name with a number.
        return UNFILLABLE
