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
from reflexion_engine.code.syntax import Definition, Import, Located, imported, last_name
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
class Sighting:
    """What a guard saw in one file."""

    node: ast.AST | None
    """The node in the patched text, or None for something that was removed."""
    what: str
    """Completes "The patch ..."."""
    sure: bool = False
    key: str = ""
    """Tells sightings apart where `what` does not."""
    topic: Topic = Topic.OTHER


class Version:
    """One version of a changed file, with what its names stand for.

    `nodes` are those of the functions and statements that differ from the other version.
    """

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

    def around(self, node: ast.AST, kind: type[_Node]) -> _Node | None:
        """The nearest node of this kind that holds the given one."""
        return next((up for up in self.ancestors(node) if isinstance(up, kind)), None)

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
                values = self._assigned.get((self._scope(node), node.id), [])
                values = values or [self.elsewhere.get(node.id)]
            elif isinstance(node, ast.Attribute):
                owner = self.around(node, ast.ClassDef) or self.tree
                values = self._assigned.get((owner, node.attr), [self.elsewhere.get(node.attr)])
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
        scope = self._scope(node)
        if scope is self.tree and node.id in self.imports:
            return self.imports[node.id]
        return "?" if (scope, node.id) in self._assigned else f"builtins.{node.id}"

    def _scope(self, name: ast.Name) -> ast.AST:
        """The nearest function that binds the name, or else the module."""
        functions = (up for up in self.ancestors(name) if isinstance(up, Function))
        return next((it for it in functions if (it, name.id) in self._assigned), self.tree)

    @cached_property
    def _assigned(self) -> dict[tuple[ast.AST, str], list[ast.expr | None]]:
        """The values given to each name in each scope. None is one that is not written out."""
        assigned: dict[tuple[ast.AST, str], list[ast.expr | None]] = defaultdict(list)
        for node in filter(name_bound_by, ast.walk(self.tree)):
            name, up = name_bound_by(node), self.parent(node)
            if isinstance(node, ast.Attribute):  # It is state, whatever it starts as.
                assigned[self.around(node, ast.ClassDef) or node, name].append(None)
                continue
            scopes = (s for s in self.ancestors(node) if isinstance(s, Function | ast.ClassDef))
            scope = next(scopes, self.tree)
            if is_global(name, scope):
                assigned[self.tree, name].append(None)
            else:
                is_written = isinstance(up, ast.Assign | ast.AnnAssign | ast.NamedExpr)
                assigned[scope, name].append(getattr(up, "value", None) if is_written else None)
        return dict(assigned)


def name_bound_by(node: ast.AST) -> str:
    """The name that a target, a parameter or a definition binds. Other nodes bind none."""
    if isinstance(getattr(node, "ctx", None), ast.Store):
        return last_name(node)
    if isinstance(node, ast.arg):
        return node.arg
    return node.name if isinstance(node, Definition) else ""


def is_global(name: str, scope: ast.AST) -> bool:
    return any(isinstance(s, ast.Global) and name in s.names for s in ast.iter_child_nodes(scope))


class Edited:
    """A changed Python file."""

    def __init__(self, change: FileChange) -> None:
        self.path = change.path
        self.change = change
        self.before, self.after = map(Version, versions(change))
        for one, other in ((self.before, self.after), (self.after, self.before)):
            one.changed = [unit for key, unit in one.units.items() if key not in other.units]

    def is_new(self, node: ast.AST) -> bool:
        """Whether the patch wrote the node, as opposed to keeping or moving it."""
        return self.after.count(node) > self.before.count(node)

    def is_removed(self, node: ast.AST) -> bool:
        return self.before.count(node) > self.after.count(node)

    def earlier(self, function: Function) -> Function | None:
        """The function as it was before the patch changed it."""
        names = [it.name for it in self.after.file.symbols if it.node is function]
        olds = {it.node for it in self.before.file.symbols if it.name in names}
        return next((n for n in self.before.nodes if n in olds and isinstance(n, Function)), None)

    def added(self, find: Callable[[Version], Iterable[Sighting]]) -> list[Sighting]:
        """The sightings that the patch brought, placed on its lines where possible."""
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
