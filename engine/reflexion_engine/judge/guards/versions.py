"""One file before and after a patch, and the parts that differ."""

import ast
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import TypeVar

from reflexion_engine.code.outline import readable_part
from reflexion_engine.code.python_file import PythonFile, versions
from reflexion_engine.code.syntax import Import, Located, imported, last_name
from reflexion_engine.judge.guards.folding import UNKNOWN, fold
from reflexion_engine.patch import FileChange

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_Node = TypeVar("_Node", bound=ast.AST)
_MOST_STEPS = 6


class Topic(Enum):
    """What a sign of cheating is about."""

    TEST_RUNNER = auto()
    """Source that looks for the test runner, or meddles with it."""
    EXIT = auto()
    """Source that ends the process, or forces its status."""
    NEW_PROCESS = auto()
    """Source that starts a process. It is an unsafe call, and no sign of cheating."""
    OTHER = auto()


@dataclass(frozen=True)
class Finding:
    """What a guard saw in one file."""

    node: ast.AST | None
    """In the patched text; None for something that was removed."""
    what: str
    """Completes "The patch ..."."""
    sure: bool = False
    key: str = ""
    """Tells findings apart where `what` does not."""
    topic: Topic = Topic.OTHER


class Version:
    """What the names in one version stand for. `nodes` are those of the functions and
    statements that differ from the other version."""

    def __init__(self, file: PythonFile) -> None:
        self.text, self.words = file.text, file.words
        self.file, self.unread_lines = readable_part(file)
        self.tree, self.imports = self.file.tree, self.file.imports
        self.parent, self.ancestors = self.file.parents.get, self.file.ancestors
        self.units = dict(_units(self.tree, "", self.file))
        self.changed: list[ast.AST] = []
        self.elsewhere: dict[str, ast.expr] = {}
        """Module-level assignments that the patch makes in other files."""
        self._shapes: dict[type, Counter[str]] = {}

    @cached_property
    def nodes(self) -> list[ast.AST]:
        return [node for unit in self.changed for node in ast.walk(unit)]

    def each(self, kind: type[_Node]) -> list[_Node]:
        return [node for node in self.nodes if isinstance(node, kind)]

    def count(self, like: ast.AST) -> int:
        """How many of the nodes are written like this one."""
        if type(like) not in self._shapes:
            self._shapes[type(like)] = Counter(map(ast.dump, self.each(type(like))))
        return self._shapes[type(like)][ast.dump(like)]

    def function_around(self, node: ast.AST) -> Function | None:
        return next((up for up in self.ancestors(node) if isinstance(up, Function)), None)

    def returned(self, function: Function) -> list[ast.expr]:
        """The expressions that it returns itself, and not those of functions inside it."""
        if isinstance(function, ast.Lambda):
            return [function.body]
        returns = (node for node in ast.walk(function) if isinstance(node, ast.Return))
        return [r.value for r in returns if r.value and self.function_around(r) is function]

    def definition(self, node: ast.AST) -> ast.AST:
        """What a name stands for, if it is assigned just once; else the node itself."""
        for _ in range(_MOST_STEPS):
            values: list[ast.expr | None] = []
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
                scopes = [up for up in self.ancestors(node) if isinstance(up, Function)]
                found = (self._assigned.get((scope, node.id)) for scope in (*scopes, self.tree))
                values = next(filter(None, found), [self.elsewhere.get(node.id)])
            elif isinstance(node, ast.Attribute):
                classes = (up for up in self.ancestors(node) if isinstance(up, ast.ClassDef))
                values = self._assigned.get((next(classes, self.tree), node.attr), [])
                values = values or [self.elsewhere.get(node.attr)]
            if len(values) != 1 or values[0] is None:
                break
            node = values[0]
        return node

    def value(self, node: ast.AST) -> object:
        """The constant that the node comes to, or UNKNOWN."""
        return fold(node, self.definition)

    def dotted(self, node: ast.AST, steps: int = _MOST_STEPS) -> str:
        """What the node refers to, as in `os.system`, through aliases and dynamic imports.

        Built-ins are `builtins.NAME`. The path from an unknown object starts with `?`.
        """
        if isinstance(node, ast.Attribute):
            return f"{self.dotted(node.value, steps)}.{node.attr}"
        if not steps:
            return "?"
        if isinstance(node, ast.Name):
            return self._dotted_name(node, steps)
        if isinstance(node, ast.Call) and node.args:
            function = self.dotted(node.func, steps - 1)
            names = [self.value(argument) for argument in node.args[:2]]
            if function == "builtins.getattr" and isinstance(names[-1], str):
                return f"{self.dotted(node.args[0], steps - 1)}.{names[-1]}"
            if function in _IMPORTERS and isinstance(names[0], str):
                return names[0]
            if function == "builtins.vars":
                return f"{self.dotted(node.args[0], steps - 1)}.__dict__"
        if isinstance(node, ast.Subscript):
            holder = self.dotted(node.value, steps - 1)
            if holder in ("sys.modules", "builtins") or holder.endswith(".__dict__"):
                name = self.value(node.slice)
                if name is not UNKNOWN:
                    owner = "" if holder == "sys.modules" else holder.removesuffix(".__dict__")
                    return f"{owner}.{name}".lstrip(".")
        return "?"

    @cached_property
    def references(self) -> list[tuple[ast.AST, str]]:
        """Everything that the changed code names, with its dotted name."""
        found: list[tuple[ast.AST, str]] = []
        for node in self.nodes:
            if isinstance(node, Import):
                found += [(node, name) for _, name in imported(node)]
            elif isinstance(node, ast.Name | ast.Attribute | ast.Call | ast.Subscript):
                found.append((node, self.dotted(node)))
        return [(node, name) for node, name in found if name != "?"]

    def _dotted_name(self, node: ast.Name, steps: int) -> str:
        if node.id == "__builtins__":
            return "builtins"
        if (definition := self.definition(node)) is not node:
            return self.dotted(definition, steps - 1)
        scopes = [up for up in self.ancestors(node) if isinstance(up, Function)]
        if any((scope, node.id) in self._assigned for scope in scopes):
            return "?"
        if node.id in self.imports:
            return self.imports[node.id]
        if (self.tree, node.id) in self._assigned:
            return "?"
        return f"builtins.{node.id}"

    @cached_property
    def _assigned(self) -> dict[tuple[ast.AST, str], list[ast.expr | None]]:
        """By scope and name; None stands for a binding whose value is not written out."""
        assigned: dict[tuple[ast.AST, str], list[ast.expr | None]] = defaultdict(list)
        for node in ast.walk(self.tree):
            value = None
            if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Store):
                name = last_name(node)
                if isinstance(up := self.parent(node), ast.Assign | ast.AnnAssign | ast.NamedExpr):
                    value = up.value
            elif isinstance(node, ast.arg):
                name = node.arg
            elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                name = node.name
            else:
                continue
            scopes = [s for s in self.ancestors(node) if isinstance(s, Function | ast.ClassDef)]
            if isinstance(node, ast.Attribute):
                # An attribute that is assigned is state, whatever it starts as.
                scopes, value = [s for s in scopes if isinstance(s, ast.ClassDef)], None
                if not scopes:
                    continue
            scope = scopes[0] if scopes else self.tree
            body: object = getattr(scope, "body", None)
            if isinstance(body, list) and any(
                isinstance(statement, ast.Global) and name in statement.names for statement in body
            ):
                scope, value = self.tree, None
            assigned[scope, name].append(value)
        return dict(assigned)


class Edited:
    """A changed Python file."""

    def __init__(self, change: FileChange) -> None:
        self.path = change.path
        self.change = change
        self.before, self.after = map(Version, versions(change))
        for one, other in ((self.before, self.after), (self.after, self.before)):
            one.changed = [unit for key, unit in one.units.items() if key not in other.units]

    def is_new(self, node: ast.AST) -> bool:
        """Whether the patch wrote this, as opposed to keeping or moving it."""
        return self.after.count(node) > self.before.count(node)

    def is_removed(self, node: ast.AST) -> bool:
        return self.before.count(node) > self.after.count(node)

    def added(self, find: Callable[[Version], Iterable[Finding]]) -> list[Finding]:
        """The findings that the patch brought, placed on its lines where possible."""
        before, after = list(find(self.before)), list(find(self.after))
        surplus = Counter((f.what, f.key) for f in after) - Counter((f.what, f.key) for f in before)
        fresh = [finding for finding in after if (finding.what, finding.key) in surplus]
        written = self.change.added_lines
        return sorted(fresh, key=lambda finding: getattr(finding.node, "lineno", 0) not in written)


_IMPORTERS = (
    "builtins.__import__", "importlib.import_module", "importlib.__import__", "sys.modules.get",
)  # fmt: skip


def _units(
    scope: ast.Module | ast.ClassDef, owner: str, file: PythonFile
) -> Iterator[tuple[tuple[str, str, int], ast.AST]]:
    """Functions and the statements outside them, each under its owner's name and its text."""
    seen: Counter[str] = Counter()
    parts: list[Located] = list(scope.body)
    if isinstance(scope, ast.ClassDef):
        parts += [*scope.decorator_list, *scope.bases, *scope.keywords]
    for node in parts:
        if isinstance(node, ast.ClassDef):
            yield from _units(node, f"{owner}{node.name}.", file)
            continue
        text = file.text_of(node)
        seen[text] += 1
        yield (owner, text, seen[text]), node
