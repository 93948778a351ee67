"""A suspected statement with what is in scope there."""

import ast
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from reflexion_engine.code.syntax import (
    Function,
    is_docstring,
    last_line,
    names_in,
    parameters,
    stored,
)
from reflexion_engine.mutation.code.hints import Hints
from reflexion_engine.mutation.code.kinds import Kind, infer_names, kind_of
from reflexion_engine.mutation.code.module import Module

_MOST_NAMES = 12
_NO_VALUE = (
    ast.Slice | ast.Starred | ast.FormattedValue | ast.Lambda | ast.GeneratorExp | ast.Yield
    | ast.YieldFrom
)  # fmt: skip
_COMPREHENSION = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


class Scope:
    """An outermost function, or one statement outside any: the material that edits draw on."""

    def __init__(self, module: Module, root: ast.stmt, seen: Mapping[str, str]) -> None:
        self.module = module
        self.root = root
        self.kinds = infer_names(root, seen)
        inside = (node for node in ast.walk(root) if isinstance(node, ast.stmt))
        self.statements = sorted(
            (node for node in inside if not is_docstring(node)), key=module.start
        )
        self.nodes = [node for item in self.statements for node in module.own_nodes(item)]
        names = [node for node in self.nodes if isinstance(node, ast.Name)]
        self.reads = Counter(name.id for name in names if isinstance(name.ctx, ast.Load))
        self.bound = {name.id for name in names if isinstance(name.ctx, ast.Store)}
        self.bound |= {node.arg for node in self.nodes if isinstance(node, ast.arg)}

    @cached_property
    def words(self) -> Counter[str]:
        """How often each word occurs in the code, apart from the docstring."""
        words = Counter(re.findall(r"\w+", self.module.source(self.root)))
        return words - Counter(re.findall(r"\w+", self.docstring))

    @cached_property
    def docstring(self) -> str:
        return (ast.get_docstring(self.root) or "") if isinstance(self.root, Function) else ""

    @cached_property
    def constants(self) -> Sequence[object]:
        values = (node.value for node in self.nodes if isinstance(node, ast.Constant))
        return list({repr(value): value for value in values}.values())[:20]

    @cached_property
    def phrases(self) -> Sequence[ast.expr]:
        """Short expressions such as `len(items)` or `row[i]`, one for each spelling."""
        found = {
            self.module.source(node): node
            for node in self.nodes
            if isinstance(node, ast.Call | ast.Subscript | ast.BinOp)
            and not isinstance(self.module.parents[node], ast.Expr)
        }
        return [node for text, node in found.items() if len(text) <= 24][:12]

    @cached_property
    def numbers(self) -> list[str]:
        """The numbers in the code, then those in the docstring."""
        own = [repr(value) for value in self.constants if type(value) in (int, float)]
        documented = re.findall(r"(?<![\w.])[1-9]\d{0,8}(?:\.\d+)?", self.docstring)
        return list(dict.fromkeys([*own, *documented]))[:12]

    def attributes(self, owner: str) -> list[tuple[str, bool]]:
        """The attributes used on a name, the nearest first, each with whether it is called."""
        uses = re.finditer(rf"(?<![\w.]){re.escape(owner)}\.(\w+)(\(?)", self.module.text)
        here = self.module.start(self.root)
        nearest = sorted(uses, key=lambda use: abs(use.start() - here))
        return list(dict.fromkeys((use[1], bool(use[2])) for use in nearest))[:_MOST_NAMES]


@dataclass(frozen=True)
class Site:
    module: Module
    statement: ast.stmt
    scope: Scope
    hints: Hints

    @cached_property
    def function(self) -> Function | None:
        return next(iter(self.module.functions_around(self.statement)), None)

    @cached_property
    def loops(self) -> list[ast.For | ast.While]:
        around = self.module.ancestors(self.statement)
        return [node for node in around if isinstance(node, ast.For | ast.While)]

    def kind(self, node: ast.AST) -> Kind:
        return kind_of(node, self.scope.kinds)

    def kind_of_name(self, name: str) -> Kind:
        return self.scope.kinds.get(name, "unknown")

    def parent(self, node: ast.AST) -> ast.AST:
        return self.module.parents[node]

    def variables(self, node: ast.AST, *kinds: Kind) -> list[str]:
        """Names that may hold a value where the node runs, and may be of one of these kinds."""
        names = list(self._statement_variables)
        for outer in self.module.ancestors(node):
            if isinstance(outer, _COMPREHENSION):
                names[:0] = [name for part in outer.generators for name in stored(part.target)]
            elif isinstance(outer, ast.Lambda):
                names[:0] = parameters(outer)
        fitting = (n for n in names if not kinds or self.kind_of_name(n) in (*kinds, "unknown"))
        return list(dict.fromkeys(fitting))[:_MOST_NAMES]

    def is_condition(self, node: ast.AST) -> bool:
        parent = self.parent(node)
        if isinstance(parent, ast.comprehension):
            return node in parent.ifs
        if isinstance(parent, ast.BoolOp):
            return True
        return isinstance(parent, ast.If | ast.While | ast.IfExp) and parent.test is node

    def is_value(self, node: ast.expr) -> bool:
        """Whether another expression could stand here: no target, callee or bare statement."""
        parent = self.parent(node)
        if isinstance(getattr(node, "ctx", None), ast.Store | ast.Del):
            return False
        if isinstance(node, _NO_VALUE) or getattr(parent, "func", None) is node:
            return False
        if isinstance(node, ast.Name):
            is_data = node.id in self.scope.bound or node.id.isupper()
            return is_data and node.id not in ("self", "cls")
        if isinstance(parent, ast.UnaryOp):
            return not isinstance(node, ast.Constant)
        return not isinstance(parent, ast.Expr | ast.Raise | ast.pattern)

    def is_literal_result(self, node: ast.AST) -> bool:
        """Whether it is a literal that is returned as it stands, alone or in a collection."""
        parent = self.parent(node)
        while isinstance(parent, ast.IfExp | ast.Tuple | ast.List | ast.Dict):
            parent = self.parent(parent)
        return isinstance(parent, ast.Return) and not names_in(node)

    @cached_property
    def _statement_variables(self) -> list[str]:
        """The variables in scope at the statement, the most recently bound first."""
        functions = self.module.functions_around(self.statement)
        names = [name for function in reversed(functions) for name in parameters(function)]
        for statement in self.scope.statements:
            owner = next(iter(self.module.functions_around(statement)), None)
            if owner not in functions:
                continue
            is_earlier = self.module.start(statement) < self.module.start(self.statement)
            if is_earlier or owner is not self.function:
                names += self._bound_by(statement)
            elif self.loops and statement.lineno <= last_line(self.loops[-1]):
                names[:0] = [n for n in self._bound_by(statement) if n in self._read_earlier]
        return [name for name in reversed(names) if name not in ("self", "cls", "_")]

    @cached_property
    def _read_earlier(self) -> set[str]:
        names = (node for node in self.scope.nodes if isinstance(node, ast.Name))
        return {name.id for name in names if name.lineno < self.statement.lineno}

    def _bound_by(self, statement: ast.stmt) -> Iterator[str]:
        for node in self.module.own_nodes(statement):
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                around = self.module.ancestors(node)
                if not any(isinstance(outer, ast.comprehension) for outer in around):
                    yield node.id
