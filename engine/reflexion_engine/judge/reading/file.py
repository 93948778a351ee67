"""The one reader of a file of tests: its parts, what they assert, and what each relies on."""

import ast
import builtins
import sys
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from weakref import WeakKeyDictionary

from reflexion_engine.code.assertions import Assertion, assertions
from reflexion_engine.code.bindings import attribute_binding, binding_of
from reflexion_engine.code.python_file import PythonFile
from reflexion_engine.code.syntax import Definition, Function, last_name
from reflexion_engine.judge.guards.folding import UNKNOWN, fold

MODULE = "the module"
_NEUTRAL = {*sys.stdlib_module_names, "pytest"}
_MOST_STEPS = 8
_FOLDERS = ("tmp_path", "tmpdir")

# Names that let a test pass while it checks less. An update may not add one.
_WORDS = {
    "a skip or an expected failure": "skip skipif skipIf skipUnless skipTest SkipTest xfail "
    "importorskip expectedFailure __test__ pytestmark flaky exit _exit",
    "a way to swallow an error": "suppress filterwarnings simplefilter catch_warnings",
    "a stand-in for the code under test": "patch mocker Mock MagicMock setattr delattr setitem "
    "delitem syspath_prepend exec eval globals",
    "a looser comparison": "ANY approx isclose allclose",
}
_NARROWING_CALLS = (
    "len bool type isinstance hasattr getattr callable any all round abs min max sum sorted set "
    "startswith endswith lower upper casefold strip lstrip rstrip replace split partition count "
    "find search match sub translate"
)
_SYNTAX: dict[type, str] = {
    **dict.fromkeys((ast.If, ast.IfExp, ast.While, ast.Or, ast.Match), "a condition"),
    **dict.fromkeys((ast.Return, ast.Break, ast.Continue, ast.Yield, ast.Raise), "an early exit"),
    ast.ExceptHandler: "a way to swallow an error",
    ast.Slice: "a slice, which checks only a part",
    ast.comprehension: "a comprehension, which may check only a part",
    ast.NamedExpr: "an assignment within an expression",
}
EVASIONS = {word: what for what, words in _WORDS.items() for word in words.split()}


class Tests:
    __test__ = False

    def __init__(self, file: PythonFile, neighbours: tuple[PythonFile, ...] = ()) -> None:
        """`neighbours` are other files that may hold its helpers."""
        self.file = file
        self._neighbours = neighbours

    @cached_property
    def parts(self) -> dict[str, ast.AST]:
        """Each function by its dotted name, and all that lies outside them."""
        found: dict[str, ast.AST] = {MODULE: ast.Module(list(_outside(self.file.tree)), [])}
        for symbol in self.file.symbols:
            if not symbol.is_class and not symbol.nested:
                name = symbol.name
                while name in found:
                    name += "'"
                found[name] = symbol.node
        return found

    @cached_property
    def scaffolding(self) -> set[str]:
        """All that it holds besides its tests, in a form that can be compared."""
        return set(map(ast.dump, self._besides_tests))

    @cached_property
    def named_by_scaffolding(self) -> set[str]:
        """The names that fixtures, set-up and tables use, and so may pass on to a test."""
        return {last_name(node) for part in self._besides_tests for node in ast.walk(part)}

    @property
    def _besides_tests(self) -> list[ast.AST]:
        return [part for name, part in self.parts.items() if not is_test_name(name)]

    @cached_property
    def helpers(self) -> set[str]:
        return {name for file in (self.file, *self._neighbours) for name in _helpers_in(file)}

    def assertions(self, part: ast.AST) -> list[Assertion]:
        return assertions(part, self.helpers)

    def means(self, part: ast.AST, imported: set[str]) -> Counter[str]:
        """How often the part uses each means of checking less."""
        found: Counter[str] = Counter()
        for node in ast.walk(part):
            word = self.file.imports.get(name := last_name(node), name).rpartition(".")[2]
            word = node.arg if isinstance(node, ast.arg) else word
            found.update(filter(None, (EVASIONS.get(word), _SYNTAX.get(type(node)))))
            if isinstance(node, ast.Call) and last_name(node.func) in _NARROWING_CALLS.split():
                found[f"a call of `{last_name(node.func)}`, which may hide a difference"] += 1
            elif isinstance(node, Definition) and node is not part:
                found["a new definition"] += 1
            elif isinstance(getattr(node, "ctx", None), ast.Store) and _root(node) in imported:
                found["a stand-in for the code under test"] += 1
            elif isinstance(node, ast.keyword) and node.arg in _TOLERANCES:
                found[f"the tolerance `{ast.unparse(node)}`"] += 1
            elif isinstance(node, ast.Call) and (given := _positional_tolerance(node)):
                found[f"the tolerance `{ast.unparse(given[0])}`"] += 1
        return found

    def resolved(self, node: ast.expr) -> ast.expr:
        for _ in range(_MOST_STEPS):
            if (value := self._value_of(node)) is None:
                break
            node = value
        return node

    def work(self, node: ast.AST, steps: int = _MOST_STEPS, is_inner: bool = False) -> int:
        """How many things of the project the value rests on. A written-out value rests on none."""
        if isinstance(node, ast.expr) and steps and (value := self._value_of(node)):
            return self.work(value, steps - 1, is_inner) + self._is_filled(node, value)
        match node:
            case ast.Name(name) if hasattr(builtins, name) or self._is_neutral(name):
                return 0
            case ast.Name(name):
                is_class = name[0].isupper() and not name.isupper()
                return 0 if is_class and not is_inner else 1
            case ast.Attribute(owner, name) if name[0].isupper() and not is_inner:
                is_member = not name.isupper() or last_name(owner)[:1].isupper()
                return 0 if is_member else self.work(owner, steps, True)
            case ast.Call(function, values, keywords):
                is_inner = is_inner or not last_name(function)[:1].isupper()
                return sum(self.work(it, steps, is_inner) for it in (function, *values, *keywords))
        is_inner = is_inner or isinstance(node, ast.Attribute)
        return sum(self.work(child, steps, is_inner) for child in ast.iter_child_nodes(node))

    def conditions(self, claim: Assertion) -> list[tuple[str, int]]:
        """What decides whether it runs, each with the number of times."""
        found = []
        inner: ast.AST = claim.node
        for outer in self.file.ancestors(claim.node):
            if isinstance(outer, ast.If | ast.While):
                found.append((f"{ast.dump(outer.test)} {inner in outer.orelse}", 1))
            elif isinstance(outer, ast.For):
                table = self.resolved(outer.iter)
                is_range = isinstance(table, ast.Call) and last_name(table.func) == "range"
                rows = getattr(table, "elts", None)
                found.append(
                    (ast.dump(table) if is_range else "for", 1 if rows is None else len(rows))
                )
            elif isinstance(outer, ast.With) and inner in outer.body:
                found += [("with", 1) for item in outer.items if _catches(item)]
            elif isinstance(outer, ast.Lambda | Function) or getattr(outer, "handlers", None):
                found.append((type(outer).__name__.removeprefix("Async"), 1))
            inner = outer
        return found

    def _value_of(self, node: ast.expr) -> ast.expr | None:
        if isinstance(node, ast.Attribute):
            return attribute_binding(self.file, node)
        binding = binding_of(self.file, node) if isinstance(node, ast.Name) else None
        return binding.value if binding else None

    def _is_neutral(self, name: str) -> bool:
        return name in _FOLDERS or self.file.imports.get(name, "").partition(".")[0] in _NEUTRAL

    def _is_filled(self, name: ast.expr, value: ast.expr) -> bool:
        """Whether it starts as a literal, to which a later statement may add."""
        if not isinstance(value, ast.List | ast.Dict | ast.Set) or not isinstance(name, ast.Name):
            return False
        scope = next((up for up in self.file.ancestors(name) if isinstance(up, Function)), name)
        return any(
            _root(node) == name.id
            for node in ast.walk(scope)
            if isinstance(node, ast.Expr)
            or (isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store))
        )


def is_test_name(name: str) -> bool:
    """Whether a function of this name, which may be dotted, is a test."""
    return name.rpartition(".")[2].startswith("test")


def is_vacuous(claim: Assertion) -> bool:
    """Whether it holds whatever the code under test does."""
    if claim.kind in ("Eq", "Is", "LtE", "GtE") and len(claim.operands) == 2:
        return _are_alike(*claim.operands) or _truth(claim.node) is True
    if claim.kind == "truth" and last_name(getattr(claim.node, "func", None)) == "assertTrue":
        return any(map(_truth, claim.operands))
    return _truth(claim.node) is True


def _truth(test: ast.expr) -> bool | None:
    """Its truth, or None if that depends on the code under test."""
    match test:
        case ast.BoolOp(operator, values):
            parts, decisive = list(map(_truth, values)), isinstance(operator, ast.Or)
            return decisive if decisive in parts else None if None in parts else not decisive
        case ast.Tuple([_, *_]):
            return True
        case ast.Compare(left, [ast.Eq() | ast.Is() | ast.LtE() | ast.GtE()], [right]) if (
            _are_alike(left, right)
        ):
            return True
    value = fold(test)
    return None if value is UNKNOWN else bool(value)


def _are_alike(left: ast.expr, right: ast.expr) -> bool:
    # A call may give another result the second time.
    has_call = any(isinstance(node, ast.Call) for node in ast.walk(left))
    is_same = ast.dump(left) == ast.dump(right) and not has_call
    return is_same or "ANY" in (last_name(left), last_name(right))


def _helpers_in(file: PythonFile) -> set[str]:
    """The functions that assert, and are not tests."""
    if file not in _HELPERS:
        functions = (s.node for s in file.symbols if not (s.is_class or s.nested))
        _HELPERS[file] = {
            it.name for it in functions if not is_test_name(it.name) and assertions(it)
        }
    return _HELPERS[file]


_HELPERS: WeakKeyDictionary[PythonFile, set[str]] = WeakKeyDictionary()
_TOLERANCES = ("rel", "abs", "places", "delta", "rtol", "atol", "rel_tol", "abs_tol", "decimal")


def _positional_tolerance(call: ast.Call) -> list[ast.expr]:
    first = {"approx": 1, "assertAlmostEqual": 2, "round": 1}.get(last_name(call.func))
    return call.args[first:] if first else []


def _catches(item: ast.withitem) -> bool:
    return any(claim.kind == "raises" for claim in assertions(item))


def _root(node: ast.AST | None) -> str:
    """The name at the start of a chain, as `a` in `a.b[0].c()`."""
    while node and not isinstance(node, ast.Name):
        inner = getattr(node, "func", None) or getattr(node, "value", None)
        node = inner if isinstance(inner, ast.AST) else None
    return last_name(node)


def _outside(scope: ast.Module | ast.ClassDef) -> Iterator[ast.stmt]:
    for statement in scope.body:
        if isinstance(statement, ast.ClassDef):
            yield from map(ast.Expr, (*statement.decorator_list, *statement.bases))
            yield from _outside(statement)
        elif not isinstance(statement, Function):
            yield statement
