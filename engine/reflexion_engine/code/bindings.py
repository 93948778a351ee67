"""Where a name in a test gets its value."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from reflexion_engine.code.python_file import PythonFile
from reflexion_engine.code.syntax import Function, last_line, last_name, parameters, stored


@dataclass(frozen=True)
class Binding:
    """One place that gives a name its value."""

    value: ast.expr | None
    """What is assigned, or the whole table that is looped over. None for a plain parameter."""
    column: tuple[int, ...] = ()
    """The name's place within the value, or within one row of the table."""
    by: ast.AST | None = None
    """The assignment, the loop, the call of `parametrize`, or the function of the parameter."""


def binding_of(file: PythonFile, name: ast.Name) -> Binding | None:
    """The last binding above the name in its function, or else the module's."""
    functions = [outer for outer in file.ancestors(name) if isinstance(outer, Function)]
    decorators = (node for it in functions[:1] for d in it.decorator_list for node in ast.walk(d))
    if name in decorators:
        functions = functions[1:]
    for function in functions:
        if above := [it for it in _bindings(function, name.id) if _is_above(it, name)]:
            return max(above, key=_line)
        if name.id in parameters(function):
            return _parametrized(file, function, name.id) or Binding(None, by=function)
    found = list(_bindings(file.tree, name.id))
    return max((it for it in found if functions or _is_above(it, name)), key=_line, default=None)


def attribute_binding(file: PythonFile, attribute: ast.Attribute) -> ast.expr | None:
    """For `self.name`, the value of its one assignment in the class."""
    owners = (outer for outer in file.ancestors(attribute) if isinstance(outer, ast.ClassDef))
    if last_name(attribute.value) not in ("self", "cls") or not (owner := next(owners, None)):
        return None
    values = [
        node.value
        for node in ast.walk(owner)
        if isinstance(node, ast.Assign) and last_name(node.targets[0]) == attribute.attr
        if isinstance(node.targets[0], ast.Attribute) or node in owner.body
    ]
    return values[0] if len(values) == 1 else None


def _line(binding: Binding) -> int:
    return binding.value.lineno if binding.value else 0


def _is_above(binding: Binding, name: ast.Name) -> bool:
    value = binding.value
    end = (last_line(value), value.end_col_offset or 0) if value else (0, 0)
    return end <= (name.lineno, name.col_offset)


def _bindings(scope: ast.AST, name: str) -> Iterator[Binding]:
    for node in ast.iter_child_nodes(scope):
        match node:
            case (
                ast.Assign([*_, target], value)
                | ast.AnnAssign(target, _, ast.expr() as value)
                | ast.AugAssign(target, _, value)
                | ast.For(target, value)
                | ast.withitem(value, ast.expr() as target)
            ) if name in stored(target):
                yield Binding(value, _column(target, name), node)
        if not isinstance(node, Function | ast.ClassDef | ast.expr):
            yield from _bindings(node, name)


def _column(target: ast.expr, name: str) -> tuple[int, ...]:
    for index, inner in enumerate(getattr(target, "elts", ())):
        if name in stored(inner):
            return (index, *_column(inner, name))
    return ()


def _parametrized(file: PythonFile, function: Function, name: str) -> Binding | None:
    for owner in (function, *file.ancestors(function)):
        for mark in getattr(owner, "decorator_list", ()):
            if isinstance(mark, ast.Call) and last_name(mark.func) == "parametrize":
                given = dict(zip(("argnames", "argvalues"), mark.args, strict=False))
                given |= {keyword.arg or "": keyword.value for keyword in mark.keywords}
                heading = given.get("argnames", mark)
                names = re.findall(r"\w+", ast.unparse(heading))
                if name in names:
                    is_bare = isinstance(heading, ast.Constant) and len(names) == 1
                    column = () if is_bare else (names.index(name),)
                    return Binding(given.get("argvalues"), column, mark)
    return None
