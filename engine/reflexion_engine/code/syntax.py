"""Parsing, and small questions about the nodes of a syntax tree."""

import ast
import warnings
from collections.abc import Iterable, Iterator

from reflexion_engine.code.newer_syntax import parse_newer

Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = Function | ast.ClassDef
Import = ast.Import | ast.ImportFrom
Assignment = ast.Assign | ast.AnnAssign
Located = ast.expr | ast.stmt | ast.keyword | ast.arg | ast.alias


def parse(text: str) -> ast.Module | None:
    """A fresh tree of the text, or None if it does not parse. For whole files, use `view`."""
    tree = tree_or_error(text)
    return tree if isinstance(tree, ast.Module) else None


def expression(text: str) -> ast.expr | None:
    """The tree of a text that is a single expression."""
    match tree.body if (tree := parse(text)) else None:
        case [ast.Expr(value)]:
            return value
    return None


def tree_or_error(text: str) -> ast.Module | SyntaxError:
    """The tree of a text, which may be for a newer Python than this one, or its error."""
    try:
        with warnings.catch_warnings(action="ignore"):
            try:
                return ast.parse(text)
            except SyntaxError as error:
                try:
                    return parse_newer(text)
                except SyntaxError as later:
                    return max(error, later, key=lambda each: each.lineno or 0)
    except (ValueError, RecursionError, MemoryError) as error:
        return SyntaxError(str(error) or "too deeply nested")


def syntax_error(text: str) -> SyntaxError | None:
    """This interpreter's error on compiling the text. It finds more than parsing does."""
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(text, "<patch>", "exec", dont_inherit=True)
    except SyntaxError as error:
        return error
    except (ValueError, RecursionError, MemoryError) as error:
        return SyntaxError(str(error) or "too deeply nested")
    return None


def inner_statements(node: ast.AST) -> Iterator[ast.AST]:
    """The statements and clauses directly inside a node. Far quicker than walking expressions."""
    for block in ("body", "handlers", "cases", "orelse", "finalbody"):
        yield from getattr(node, block, ())


def first_line(node: Located) -> int:
    """The node's first line, decorators included."""
    decorators: list[ast.expr] = getattr(node, "decorator_list", [])
    return decorators[0].lineno if decorators else node.lineno


def last_line(node: Located) -> int:
    return node.end_lineno or node.lineno


def last_name(node: ast.AST | None) -> str:
    """The last part of a name: `c` for both `c` and `a.b.c`. Empty for any other node."""
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.id if isinstance(node, ast.Name) else ""


def is_docstring(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def parameters(function: Function | ast.Lambda) -> list[str]:
    spec = function.args
    every = [*spec.posonlyargs, *spec.args, spec.vararg, *spec.kwonlyargs, spec.kwarg]
    return [parameter.arg for parameter in every if parameter]


def names_in(node: ast.AST) -> list[str]:
    return list(dict.fromkeys(n.id for n in ast.walk(node) if isinstance(n, ast.Name)))


def stored(node: ast.AST) -> list[str]:
    names = (inner for inner in ast.walk(node) if isinstance(inner, ast.Name))
    return [name.id for name in names if isinstance(name.ctx, ast.Store)]


def bound_by(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def imported(node: Import) -> Iterator[tuple[str, str]]:
    """Each local name, with the dotted name of what is imported."""
    module = ""
    if isinstance(node, ast.ImportFrom):
        module = "." * node.level + (f"{node.module}." if node.module else "")
    return ((bound_by(alias), module + alias.name) for alias in node.names)


def bound_names(statements: Iterable[ast.stmt]) -> set[str]:
    """What the statements define, import or assign in the scope that they stand in."""
    names: set[str] = set()
    for statement in statements:
        if isinstance(statement, Definition):
            names.add(statement.name)
        elif isinstance(statement, Import):
            names.update(map(bound_by, statement.names))
        elif isinstance(statement, ast.Assign):
            names.update(*map(stored, statement.targets))
        elif isinstance(statement, ast.AnnAssign):
            names.update(stored(statement.target))
        elif isinstance(statement, ast.If | ast.Try):
            names |= bound_names(statement.body + statement.orelse)
    return names
