"""Follows an expected value back through names, tables and helpers to where it is written."""

import ast
import re
from dataclasses import dataclass, replace
from typing import Self

from reflexion_engine.code.bindings import Binding, attribute_binding, binding_of
from reflexion_engine.code.syntax import Function, last_line, last_name, parameters
from reflexion_engine.mutation.code.module import Module, Modules

_HARMLESS = re.compile(r"_?assert\w*|check\w*|print|approx|len|repr|str|format|dedent|subTest|fail")
"""Calls that may be given an expected value without making it an input."""


class NotWritten(Exception):
    """The value is not written down in a way that can be changed by itself."""


@dataclass(frozen=True)
class Moment:
    """Where a test stood when a comparison failed."""

    modules: Modules
    stack: tuple[tuple[str, int], ...]
    turns: dict[ast.AST | str, int]
    """The row that each loop, and each parameter of `parametrize`, had reached."""


@dataclass(frozen=True)
class Origin:
    """An expression in a test, from which the way leads back to where its value is written."""

    node: ast.expr
    module: Module
    moment: Moment

    def at(self, node: ast.expr) -> Self:
        return replace(self, node=node)

    def followed(self, as_expectation: bool = True) -> "Origin":
        """The expression that gives this one its value."""
        earlier = self._step()
        if earlier is None:
            return self
        if as_expectation and self._is_also_an_input():
            raise NotWritten
        return earlier.followed(as_expectation)

    def item(self, index: int) -> "Origin":
        """One row of a table, or one cell of a row."""
        table = self.followed(as_expectation=False)
        match table.node:
            case ast.List(items) | ast.Tuple(items):
                pass
            case ast.Call(function, items) if last_name(function) == "param":
                pass
            case ast.Call(ast.Attribute(owner, "items"), []):
                mapping = table.at(owner).followed(as_expectation=False)
                if not isinstance(pairs := mapping.node, ast.Dict) or None in pairs.keys:
                    raise NotWritten
                cells = [*filter(None, pairs.keys[index : index + 1]), *pairs.values[index:][:1]]
                return mapping.at(ast.Tuple(cells))
            case ast.Call(ast.Name("enumerate"), [rows]):
                row = table.at(rows).item(index)
                return row.at(ast.Tuple([ast.Constant(index), row.node]))
            case ast.Call(ast.Name("zip"), columns):
                return table.at(ast.Tuple([table.at(it).item(index).node for it in columns]))
            case _:
                raise NotWritten
        if index >= len(items) or any(isinstance(item, ast.Starred) for item in items[: index + 1]):
            raise NotWritten
        return table.at(items[index])

    def _step(self) -> "Origin | None":
        match self.node:
            case ast.Name() as name if binding := binding_of(self.module.file, name):
                return self._bound(name.id, binding)
            case ast.Attribute() as it if value := attribute_binding(self.module.file, it):
                return self.at(value)
            case ast.Attribute(ast.Name() as owner, attribute):
                row = self.at(owner).followed(as_expectation=False)
                keywords = getattr(row.node, "keywords", ())
                return next((row.at(it.value) for it in keywords if it.arg == attribute), None)
            case ast.Subscript(owner, key):
                table, at = (self.at(it).followed(as_expectation=False) for it in (owner, key))
                if isinstance(at.node, ast.Constant) and isinstance(table.node, ast.Dict):
                    keys = [getattr(it, "value", ...) for it in table.node.keys]
                    pairs = zip(keys, table.node.values, strict=True)
                    return next((table.at(it) for k, it in pairs if k == at.node.value), None)
                if isinstance(at.node, ast.Constant) and isinstance(at.node.value, int):
                    return table.item(at.node.value)
        return None

    def _bound(self, name: str, binding: Binding) -> "Origin | None":
        if isinstance(binding.by, Function):
            return self._argument(binding.by, name) or self._fixture(name)
        if binding.value is None or isinstance(binding.by, ast.AugAssign | ast.withitem):
            return None
        origin = self.at(binding.value)
        if isinstance(binding.by, ast.For | ast.Call):
            turn = self.moment.turns.get(binding.by if isinstance(binding.by, ast.For) else name)
            if turn is None:
                raise NotWritten
            origin = origin.item(turn)
            if not binding.column and last_name(getattr(origin.node, "func", None)) == "param":
                return origin.item(0)
        for index in binding.column:
            origin = origin.item(index)
        return origin

    def _argument(self, function: Function, name: str) -> "Origin | None":
        """What the caller of a helper gave it."""
        moment = replace(self.moment, stack=self.moment.stack[1:])
        for path, line in moment.stack[:1]:
            caller = moment.modules[path]
            for call in ast.walk(caller.tree):
                is_its = isinstance(call, ast.Call) and last_name(call.func) == function.name
                if is_its and isinstance(call, ast.Call) and call.lineno <= line <= last_line(call):
                    names = [it for it in parameters(function) if it not in ("self", "cls")]
                    given = dict(zip(names, call.args, strict=False))
                    given |= {keyword.arg or "": keyword.value for keyword in call.keywords}
                    return Origin(given[name], caller, moment) if name in given else None
        return None

    def _fixture(self, name: str) -> "Origin | None":
        for symbol in self.module.file.symbols:
            last = symbol.node.body[-1]
            if symbol.node.name == name and isinstance(last, ast.Return) and last.value:
                return self.at(last.value)
        return None

    def _is_also_an_input(self) -> bool:
        """Whether the test also passes it to the code, as in `assert tidy(text) == text`."""
        scope = next(iter(self.module.functions_around(self.node)), self.module.tree)
        kind, shape = type(self.node), ast.dump(self.node)
        twins = (n for n in ast.walk(scope) if type(n) is kind and ast.dump(n) == shape)
        for twin in (twin for twin in twins if twin is not self.node):
            calls = (up for up in self.module.ancestors(twin) if isinstance(up, ast.Call))
            if any(not _HARMLESS.fullmatch(last_name(call.func)) for call in calls):
                own = self.module.parents.get(self.node)
                is_alike = isinstance(own, ast.Call) and _is_same_argument(self, own, twin)
                if not is_alike and not self._is_compared(twin):
                    return True
        return False

    def _is_compared(self, twin: ast.AST) -> bool:
        """Whether the other use only has a method called on it, as in `expected.strip()`."""
        calls = [up for up in self.module.ancestors(twin) if isinstance(up, ast.Call)]
        return len(calls) == 1 and twin in ast.walk(calls[0].func)


def _is_same_argument(origin: Origin, own: ast.Call, twin: ast.AST) -> bool:
    """Whether the twin stands in the same place in another call of the same helper."""
    other = origin.module.parents.get(twin)
    if not isinstance(other, ast.Call) or origin.node not in own.args:
        return False
    place = own.args.index(origin.node)
    return ast.dump(other.func) == ast.dump(own.func) and other.args[place : place + 1] == [twin]
